"""Background subtraction: a sample's value less that of its matched, unstimulated tubes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..cohort import (
    Cohort,
    cached,
    find_column,
    found_patients,
    group_members,
    known_columns,
    sheet_columns,
)
from ..column_roles import is_replicate
from ..columns import Column, is_control
from ..errors import CannotAnswer, InputError
from ..lookup import resolve
from ..notes import listing

LESS = "less background"
_NONE = "none"
_UNSTIMULATED = re.compile(r"(?i)0[.0]*$|un ?stim|no ?stim|ns$|us$|medi(um|a)$|nil$|basal$")


@dataclass(frozen=True)
class Background:
    """The unstimulated samples, as ``COLUMN=VALUE``, and the columns that a sample's share."""

    tubes: str = ""
    match: tuple[str, ...] = ()

    @classmethod
    def of(cls, tubes: str | None, match: tuple[str, ...]) -> "Background | None":
        if match and not tubes:
            remedy = "Name the unstimulated samples (`background`)."
            raise InputError("`match`", "only a background is matched", remedy)
        return cls(tubes, match) if tubes else None


@dataclass(frozen=True)
class Matched:
    """Each stimulated sample's unstimulated ones, and what a reader must be told."""

    tubes: Mapping[str, list[str]]
    unstimulated: tuple[str, ...]
    notes: tuple[str, ...]


def likely_backgrounds(cohort: Cohort) -> list[str]:
    """Each ``COLUMN=VALUE`` of the sheet that may mean unstimulated."""
    return [
        f"{column.name}={level}"
        for column in sheet_columns(cohort)
        for level in column.levels[: 2 * (len(column.levels) > 1)]
        if is_control(level) or _UNSTIMULATED.match(level)
    ]


@cached
def matched(cohort: Cohort, background: Background) -> Matched:
    members = group_members(cohort.data.snapshot, background.tubes, "`background`")
    blank = np.isin(cohort.samples, members)
    if blank.all() or not blank.any():
        which = "Every" if blank.any() else "No"
        raise CannotAnswer(f"{which} analysed sample has {background.tubes}. Choose another value.")
    columns = _columns(cohort, background, blank)
    panels = [cohort.data.panel_of(name).name for name in cohort.samples]
    keys = dict(
        zip(cohort.samples, zip(panels, *(c.values for c in columns), strict=True), strict=True)
    )
    unstimulated = tuple(name for name in cohort.samples if name in members)
    tubes = {
        name: [other for other in unstimulated if all(key) and keys[other] == key]
        for name, key in keys.items()
        if name not in unstimulated
    }
    same = " of the same " + " and ".join(one.name for one in columns) if columns else ""
    if not any(tubes.values()):
        raise CannotAnswer(f"No sample has one of {background.tubes}{same}. Choose how to `match`.")
    mean = "the mean of the samples" if max(map(len, tubes.values())) > 1 else "the sample"
    notes = [f"The background is {mean} with {background.tubes}{same}."]
    if alone := [name for name, own in tubes.items() if not own]:
        notes.append(f"{listing(alone)}: No unstimulated sample{same}, and so no value.")
    return Matched(tubes, unstimulated, tuple(notes))


def backgrounds(cohort: Cohort, table: pd.DataFrame, background: Background) -> pd.DataFrame:
    """What to subtract from samples × gates, or × (gate, what). A rejected gate gives nothing."""
    known = table.astype(float).reindex(cohort.samples)
    for sample, gate in cohort.gating.rejected:
        known.loc[known.index == sample, known.columns.get_level_values(0) == gate] = np.nan
    means = {name: known.loc[own].mean() for name, own in matched(cohort, background).tubes.items()}
    return pd.DataFrame(means).T.reindex(index=table.index, columns=table.columns)


def _columns(cohort: Cohort, background: Background, blank: np.ndarray) -> list[Column]:
    """Those that were named; or the patient, and all else that tells one's backgrounds apart."""
    if background.match:
        names, unknown = resolve(background.match, {n: n for n in known_columns(cohort)}.get)
        typed = [name for name in (*names, *unknown) if name.casefold() != _NONE]
        return [find_column(cohort, name, "`match`") for name in typed]
    stimulus = background.tubes.partition("=")[0].strip().casefold()
    found = [one for one in [found_patients(cohort)] if one and one.name.casefold() != stimulus]

    def keys(columns: list[Column], rows: np.ndarray) -> list[tuple[str, ...]]:
        return [tuple(one.values[row] for one in columns) for row in np.flatnonzero(rows)]

    for column in sheet_columns(cohort):
        if column in found or is_replicate(column.name):
            continue
        more = [*found, column]
        theirs = set(keys(more, blank))
        shared = np.mean([key in theirs for key in keys(more, ~blank)])
        if len(theirs) > len(set(keys(found, blank))) and shared > 0.5:
            found = more
    if not found and blank.sum() > 1:
        raise CannotAnswer(
            f"Nothing says which sample with {background.tubes} belongs to which other. Name the "
            f"column of donors (`match`), or take the mean of them all (`match={_NONE}`)."
        )
    return found
