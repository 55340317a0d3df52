"""Set-up: the group, the panel, and the samples that are analysed."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from ....core.errors import InputError
from ....core.study.loading.folder import Snapshot
from ....core.study.loading.sample import Sample
from ....core.study.loading.samples import find_sample
from ....core.study.loading.selection import Selection
from ....core.study.notes import listing
from ...page import Children, Outcome, Press, View
from ...widgets import muted, row
from ...workbench import OpenStudy
from .checks import saving, with_changes
from .form import Edits, Form, section, without


def samples(study: OpenStudy, view: View) -> Children:
    snapshot, form = study.snapshot(), Form(study.request.folder)
    known, selection = snapshot.inventory.samples, _selection(snapshot)
    panels = selection.panels if selection else ()
    groups = {"": "All samples"} | {
        name: f"{name} ({len(members)})"
        for name, members in snapshot.inventory.groups().items()
        if len(members) > 1 or "=" not in name
    }
    titles = {"": "The one with the most gated samples"} | {
        panel.name: f"{panel.name} ({len(panel.samples)} samples)" for panel in panels
    }
    controls = row(
        form.choice("group", groups, snapshot.settings.group, label="Group", w=260),
        form.choice("panel", titles, snapshot.settings.panel, label="Panel", w=320),
    )
    analysed = list(selection.samples) if selection else []
    lists = {("Analysed", "Untick a sample to leave it out."): analysed}
    for name, reason in _set_aside(snapshot).items():
        lists.setdefault((f"Set aside: {reason}", "Tick one to take it in."), []).append(name)
    parts = [
        section(
            f"{title} ({len(names)})",
            hint,
            form.ticks(f"samples:{place}", {n: _label(known[n]) for n in names}, analysed),
        )
        for place, ((title, hint), names) in enumerate(lists.items())
        if names
    ]
    others = [
        section(
            f"Another panel: {panel.name} ({len(panel.samples)})",
            "Choose it above, or give its markers the same names under Markers.",
            muted(listing(panel.samples, 30)),
        )
        for panel in panels
        if selection and panel is not selection.panel
    ]
    return [controls, *parts, *others, form.save("samples")]


def save_samples(study: OpenStudy, press: Press) -> Outcome:
    snapshot, edits = study.snapshot(), Edits.of(press)
    changes = edits.settings("group", "panel")
    added, removed = edits.ticked("samples")
    if not added and not removed:
        return saving(snapshot, changes)
    find = partial(find_sample, samples=snapshot.inventory.samples.values())
    for name in ("include_samples", "exclude_samples"):
        changes[name] = without(getattr(snapshot.settings, name), (*added, *removed), find)
    # Only a sample that the rules would place otherwise needs to be named.
    aside = _set_aside(with_changes(snapshot, changes))
    changes["include_samples"] += [name for name in added if name in aside]
    changes["exclude_samples"] += [name for name in removed if name not in aside]
    selection = _selection(with_changes(snapshot, changes))
    apart = [name for name in added if selection and name not in selection.samples]
    remark = f"Still not analysed, being of another panel: {listing(apart)}." if apart else ""
    return saving(snapshot, changes, remark)


def _selection(snapshot: Snapshot) -> Selection | None:
    """The selection, if need be without a panel or a group that is not there any more."""
    for changes in ({}, {"panel": ""}, {"panel": "", "group": ""}):
        with suppress(InputError):
            return (with_changes(snapshot, changes) if changes else snapshot).selection
    return None


def _set_aside(snapshot: Snapshot) -> Mapping[str, str]:
    """Why each sample is set aside, but for those that are of another panel."""
    if not (selection := _selection(snapshot)):
        return dict.fromkeys(snapshot.inventory.samples, "left out, or taken for a control")
    in_panels = {name for panel in selection.panels for name in panel.samples}
    return {name: why for name, why in selection.set_aside.items() if name not in in_panels}


def _label(sample: Sample) -> str:
    return (
        f"{sample.name} · {sample.source.n_events:,} events{'' if sample.gates else ', no gates'}"
    )
