"""What a study takes from its reference study: settings, samples' names, the sheet, decisions."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from ...store.decisions import DISCOVERY, GATE, LOCK, VERDICT
from ...store.settings import FROM_REFERENCE, Settings
from .decisions import Decisions, Placed
from .sample import Sample
from .sheets import filled_in

NO_REFERENCE = "none"
INHERITED = (
    *("markers", "exclude_markers", "aliases", "transform", "transforms"),
    *("populations", "parent", "parents", "matches", "sigma", "features", "seed"),
    *("state_markers", "type_markers", "trusted_samples"),
)
"""The settings that a study shares with its reference study, unless it has its own."""


def reference_path(folder: Path, settings: Settings) -> Path | None:
    """The reference study's folder or frozen file. The settings name it from the study's folder."""
    if settings.reference_study.casefold() in ("", NO_REFERENCE):
        return None
    return (folder / Path(settings.reference_study).expanduser()).resolve()


def inherited(own: Settings, theirs: Settings, names: Mapping[str, str]) -> Settings:
    """A study's settings, with the reference study's where it has left the default."""
    here = {name: renamed for renamed, name in names.items()}
    trusted = tuple(here.get(name, name) for name in theirs.trusted_samples)
    theirs = replace(theirs, trusted_samples=trusted)
    changes: dict[str, Any] = {}
    origins, usual = dict(own.origins), Settings()
    overridden = {"transforms": "transform", "exclude_markers": "markers"}
    overridden |= {"state_markers": "type_markers", "type_markers": "state_markers"}
    for name in INHERITED:
        ours, offered = getattr(own, name), getattr(theirs, name)
        if ours == offered or own.is_option(name) or own.is_option(overridden.get(name, name)):
            continue
        if ours == getattr(usual, name):
            changes[name], origins[name] = offered, f"{FROM_REFERENCE}, setting {name}"
        elif isinstance(ours, Mapping):
            changes[name] = {**offered, **ours}
    return replace(own, **changes, origins=origins)


def borrowed_names(own: Iterable[Sample], theirs: Mapping[str, Sample]) -> dict[str, str]:
    """Each reference sample by the name that it has here: its own, unless the study has that.

    One whose events the study has too is left out, so that no sample is judged by itself.
    """
    here = list(own)
    contents, names = {s.content for s in here} - {""}, {s.name.casefold() for s in here}
    taken, found = names | {name.casefold() for name in theirs}, {}
    for name in (name for name, sample in theirs.items() if sample.content not in contents):
        others = (f"{name} (reference{f' {number}' * (number > 1)})" for number in count(1))
        free = next(other for other in others if other.casefold() not in taken)
        found[free if name.casefold() in names else name] = name
    return found


def joint_sheet(own: pd.DataFrame, theirs: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """Both sheets as one. Columns of the same title are one column."""
    titles = {str(title).casefold(): title for title in own}
    rows = theirs.loc[list(names.values())].set_axis(pd.Index(list(names), name="sample"))
    rows = rows.rename(columns=lambda title: titles.get(title.casefold(), title))
    return filled_in(pd.concat([rows, own]).fillna(""), ())


def before_all(theirs: Decisions) -> Decisions:
    """The reference study's accepted populations, as steps before any of the study's own."""
    earlier = [
        replace(one, step=one.step - len(theirs.log) - 1, sample=one.sample and f"\0{one.sample}")
        for one in theirs.in_force(DISCOVERY, GATE)
    ]
    return replace(theirs, log=(), borrowed=earlier)


def joint_decisions(own: Decisions, theirs: Decisions, names: Mapping[str, str]) -> Decisions:
    """The study's decisions, after those that say what the reference study's gates may teach."""
    here = {"": ""} | {name: renamed for renamed, name in names.items()}
    borrowed: list[Placed] = [
        replace(one, sample=here[one.sample])
        for one in theirs.in_force(GATE, VERDICT, LOCK)
        if one.sample in here
    ]
    return replace(own, borrowed=borrowed, borrowed_samples=frozenset(names))
