"""The settings that take samples in or leave them out."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ..cohort import Selection, Snapshot, find_sample
from ..errors import InputError
from ..notes import listing
from .changes import with_changes, without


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
