"""Set-up: the group, the panel, and the samples that are analysed."""

from ...core.cohort import Sample
from ...core.notes import listing
from ...core.setup import sample_changes, set_aside, usable_selection
from ..form import Edits, Form, saving, section
from ..page import Children, Outcome, Press, View
from ..widgets import muted, row
from ..wording import on_screen
from ..workbench import OpenStudy


def samples(study: OpenStudy, view: View) -> Children:
    snapshot, form = study.snapshot(), Form(study.request.folder)
    known, selection = snapshot.inventory.samples, usable_selection(snapshot)
    panels = selection.panels if selection else ()
    groups = {"": "All samples"} | {
        name: f"{name} ({len(members)})"
        for name, members in snapshot.groups.items()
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
    for name, reason in set_aside(snapshot).items():
        lists.setdefault((f"Set aside: {on_screen(reason)}", "Tick one to take it in."), []).append(
            name
        )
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
    return saving(snapshot, *sample_changes(snapshot, changes, *edits.ticked("samples")))


def _label(sample: Sample) -> str:
    return (
        f"{sample.name} · {sample.source.n_events:,} events{'' if sample.gates else ', no gates'}"
    )
