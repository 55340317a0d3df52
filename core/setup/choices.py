"""The settings that choose samples, markers and populations, and that fit the scaling again."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..cohort import (
    Cohort,
    Selection,
    Snapshot,
    asked_transforms,
    choose_markers,
    find_sample,
    saved_scalings,
)
from ..cytometry.markers import marker_key
from ..errors import InputError
from ..lookup import resolve
from ..notes import listing
from .changes import with_changes, without
from .channels import Layout, layouts


def sample_changes(
    snapshot: Snapshot, changes: dict[str, Any], added: list[str], removed: list[str]
) -> tuple[dict[str, Any], str]:
    """``changes`` with the settings that add and remove samples, and a remark on those left out."""
    if not added and not removed:
        return changes, ""
    find = partial(find_sample, samples=snapshot.inventory.samples.values())
    for name in ("include_samples", "exclude_samples"):
        changes[name] = without(getattr(snapshot.settings, name), (*added, *removed), find)
    # Only a sample that the rules would place otherwise needs to be named.
    aside = set_aside(with_changes(snapshot, changes))
    changes["include_samples"] += [name for name in added if name in aside]
    changes["exclude_samples"] += [name for name in removed if name not in aside]
    selection = usable_selection(with_changes(snapshot, changes))
    apart = [name for name in added if selection and name not in selection.samples]
    remark = f"Still not analysed, being of another panel: {listing(apart)}." if apart else ""
    return changes, remark


def usable_selection(snapshot: Snapshot) -> Selection | None:
    """The selection, if need be without a panel or a group that is not there any more."""
    for changes in ({}, {"panel": ""}, {"panel": "", "group": ""}):
        with suppress(InputError):
            return (with_changes(snapshot, changes) if changes else snapshot).selection
    return None


def set_aside(snapshot: Snapshot) -> Mapping[str, str]:
    """Why each sample is set aside, but for those that are of another panel."""
    if not (selection := usable_selection(snapshot)):
        return dict.fromkeys(snapshot.inventory.samples, "left out, or taken for a control")
    in_panels = {name for panel in selection.panels for name in panel.samples}
    return {name: why for name, why in selection.set_aside.items() if name not in in_panels}


def marker_changes(
    snapshot: Snapshot,
    added: list[str],
    removed: list[str],
    renames: Mapping[str, str],
    dropped_aliases: Collection[str],
) -> dict[str, Any]:
    """The settings that take markers in or leave them out, and give them new names."""
    changes = _ticked(snapshot, added, removed)
    if renames or dropped_aliases:
        before = with_changes(snapshot, changes)
        aliases = {k: v for k, v in snapshot.settings.aliases.items() if k not in dropped_aliases}
        for old, new in renames.items():
            aliases = _renamed(before, aliases, old, new)
        changes |= {"aliases": aliases, **_following(before, aliases)}
    return changes


def without_scaling(cohort: Cohort) -> dict[str, Any]:
    """The settings that forget the scaling of the markers in use, so that it is fitted again."""
    asked, _ = asked_transforms(cohort.markers, cohort.data.panel, cohort.settings)
    fits = partial(saved_scalings, asked, list(cohort.data.samples.values()), cohort.data.panel)
    return {"scaling": [scaling for scaling in cohort.settings.scaling if not fits([scaling])]}


def chosen_markers(snapshot: Snapshot) -> tuple[str, ...]:
    """The markers that are analysed; none while the choice is wrong."""
    try:
        return choose_markers(snapshot.selection, snapshot.settings)[0]
    except InputError:
        return ()


def _ticked(snapshot: Snapshot, added: list[str], removed: list[str]) -> dict[str, Any]:
    """Leaving a marker out is saved as that; only one beyond the default needs the whole list."""
    if not added and not removed:
        return {}
    find = snapshot.selection.panel.find
    excluded = without(snapshot.settings.exclude_markers, (*added, *removed), find)
    changes = {"exclude_markers": [*excluded, *removed]}
    if set(added) - set(chosen_markers(with_changes(snapshot, changes))):
        wanted = {*chosen_markers(snapshot), *added} - set(removed)
        changes["markers"] = [m for m in snapshot.selection.panel.markers if m in wanted]
    return changes


def _renamed(snapshot: Snapshot, aliases: dict[str, str], old: str, new: str) -> dict[str, str]:
    """The aliases under which exactly the channels of the row ``old`` are called ``new``."""
    found = layouts(snapshot)
    owners = [(layout, hit[0]) for layout in found if (hit := layout.find(old))]
    if marker_key(old) != marker_key(new) and any(layout.find(new) for layout, _ in owners):
        cause = f"a sample has both {old} and {new}, so they cannot be one marker"
        raise InputError("Not saved. Aliases", cause, "Choose another name.")
    moved = {k: new if marker_key(v) == marker_key(old) else v for k, v in aliases.items()}
    wanted = {(sample, channel.name) for layout, channel in owners for sample in layout.samples}
    wanted |= _called(snapshot, aliases, new)
    labels = {channel.label or channel.name for _, channel in owners}
    # An alias can name a marker, a label or a detector, and must catch no other channel.
    for keys in ((), (old,), sorted(labels), sorted({channel.name for _, channel in owners})):
        tried = moved | dict.fromkeys(keys, new)
        if _called(snapshot, tried, new) == wanted and new in tried.values():
            return tried
    cause = f"{old} cannot be named {new} without renaming other channels too"
    raise InputError("Not saved. Aliases", cause, "Leave out the samples that differ.")


def _called(snapshot: Snapshot, aliases: Mapping[str, str], marker: str) -> set[tuple[str, str]]:
    """The samples' channels that these aliases make the marker."""
    found = layouts(with_changes(snapshot, {"aliases": aliases, "panel": ""}))
    hits = ((layout, hit) for layout in found if (hit := layout.find(marker)))
    return {(s, hit[0].name) for layout, hit in hits if hit[1] != "skipped" for s in layout.samples}


def _names(found: list[Layout]) -> dict[tuple[str, str], str]:
    """The marker of each sample's channels."""
    return {
        (sample, channel.name): marker
        for layout in found
        for marker, channel in layout.markers.items()
        for sample in layout.samples
    }


def _following(snapshot: Snapshot, aliases: Mapping[str, str]) -> dict[str, Any]:
    """The settings that name markers, under the names that new aliases give them."""
    settings, panel = snapshot.settings, snapshot.selection.panel
    after = _names(layouts(with_changes(snapshot, {"aliases": aliases, "panel": ""})))
    usual = layouts(snapshot)[0]
    now = {m: after.get((usual.samples[0], c.name), m) for m, c in usual.markers.items()}

    def follow(typed: str) -> str:
        return now.get(panel.find(typed) or "", typed)

    changes: dict[str, Any] = {"transforms": {follow(k): v for k, v in settings.transforms.items()}}
    renamed = (replace(scaling, marker=follow(scaling.marker)) for scaling in settings.scaling)
    changes["scaling"] = list(dict.fromkeys([*settings.scaling, *renamed]))
    for name in ("markers", "exclude_markers"):
        known, unknown = resolve(getattr(settings, name), panel.find)
        changes[name] = [*map(follow, known), *unknown]
    return changes


_SOURCE = "Not saved. Populations"


def population_changes(
    snapshot: Snapshot, changes: dict[str, Any], added: list[str], removed: list[str]
) -> dict[str, Any]:
    """``changes`` with the new list of populations. Refused if they overlap or leave the parent."""
    cohort = Cohort.of(snapshot)
    if not cohort.gating.is_read:
        cause = "the samples have changed and are being read"
        raise InputError(_SOURCE, cause, "Try again afterwards.")
    if added or removed:
        now = {*cohort.populations, *added} - set(removed)
        changes["populations"] = [gate for gate in cohort.gates if gate in now]
        if not now:
            remedy = "Tick at least one, or press Choose automatically."
            raise InputError(_SOURCE, "none is ticked", remedy)
    _refuse_unusable(Cohort.of(with_changes(snapshot, changes)))
    return changes


def _refuse_unusable(trial: Cohort) -> None:
    index, names = trial.index, trial.populations
    if not names:
        raise InputError(_SOURCE, "no gate below this parent holds events", "Choose another.")
    for outer in names:
        if inner := [index.short[gate] for gate in names if index.is_within(gate, outer)]:
            cause = f"{index.short[outer]} holds {listing(inner)}, and populations must not overlap"
            raise InputError(_SOURCE, cause, "Untick the one or the other.")
    if parent := trial.gating.populations.parent:
        counts = np.sum([trial.gating.label_counts(sample) for sample in trial.gated], axis=0)
        outside = [
            index.short[gate]
            for place, gate in enumerate(names)
            if not index.is_within(gate, parent)
            and (not counts[place] or gate == parent or index.is_within(parent, gate))
        ]
        if outside:
            cause = f"not within {index.short[parent]}: {listing(outside)}"
            raise InputError(_SOURCE, cause, "Untick them, or choose another parent.")
