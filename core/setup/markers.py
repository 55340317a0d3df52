"""The settings that choose and rename markers, and that fit their scaling again."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ..cohort import Cohort, Snapshot, asked_transforms, choose_markers, saved_scalings
from ..cytometry.markers import marker_key
from ..errors import InputError
from ..lookup import resolve
from .changes import with_changes, without
from .channels import Layout, layouts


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
