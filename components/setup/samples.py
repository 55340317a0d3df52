"""Set-up: which files are samples, where their gates come from, and which are analysed."""

from collections import Counter
from typing import Any

from ...core.cohort import NO_WORKSPACE, Sample, Snapshot, WorkspaceChoice, workspace_name
from ...core.errors import InputError
from ...core.notes import listing, merged
from ...core.setup import sample_changes, set_aside, usable_selection
from ..form import Edits, Form, saving, section
from ..page import Children, Outcome, Press, View
from ..widgets import facts, muted, note_list, row
from ..wording import on_screen
from ..workbench import OpenStudy

_FORMS = {
    "event_tables": "Read event tables (CSV, TSV, Parquet) as samples, even beside FCS files",
    "gate_files": "Each gate is an exported FCS file, named sample/population.fcs",
}


def sources(study: OpenStudy, view: View) -> Children:
    snapshot, form = study.snapshot(), Form(study.request.folder)
    used, covered = _in_use(study), _covered(snapshot)
    labels = {
        name: f"{name} (gates {covered[name]} of the samples)" if covered[name] else name
        for name in (*_offered(study), *used)
    }
    ticked = [name for name in _FORMS if getattr(snapshot.settings, name)]
    if labels:
        hint = "Tick one, or several that gate different samples. With none, label files are used."
        workspace = section("Workspace", hint, form.ticks("workspace", labels, used))
    else:
        workspace = section("Workspace", "This folder holds no FlowJo, Gating-ML or FACSDiva file.")
    forms = section("Other forms", "", form.ticks("forms", _FORMS, ticked))
    return [workspace, forms, form.save("sources")]


def found(study: OpenStudy, view: View) -> Children:
    """The files by kind, and what was said while they were opened."""
    snapshot = study.snapshot()
    files = snapshot.files
    kinds = {
        "FCS files": len(files.fcs),
        "Workspaces": len(files.workspaces),
        "Label files": len(files.labels),
        "Other tables": len(files.tables),
        "Sample sheets": len(files.sheets),
    }
    try:
        notes = merged(snapshot.inventory.notes)
    except InputError:
        return facts(kinds)
    return [facts(kinds), note_list(notes) if notes else muted("Every file opened.")]


def save_sources(study: OpenStudy, press: Press) -> Outcome:
    edits = Edits.of(press)
    on, off = edits.ticked("forms")
    changes: dict[str, Any] = {name: name in on for name in _FORMS if name in (*on, *off)}
    added, removed = edits.ticked("workspace")
    if strangers := [name for name in added if name not in _offered(study)]:
        raise InputError(strangers[0], "is not a workspace of this study", "Reload the page.")
    if added or removed:
        kept = [name for name in _in_use(study) if name not in (*removed, *added)]
        changes["workspace"] = [*kept, *added] or [NO_WORKSPACE]
    return saving(study.snapshot(), changes)


def _offered(study: OpenStudy) -> list[str]:
    """The folder's workspaces, but for links that lead out of the root."""
    folder = study.request.folder
    return [
        workspace_name(path, folder)
        for path in study.snapshot().files.workspaces
        if any(path.resolve().is_relative_to(place) for place in (folder, study.root))
    ]


def _in_use(study: OpenStudy) -> list[str]:
    snapshot, offered = study.snapshot(), _offered(study)
    if named := snapshot.settings.workspace:
        by_file = {name.rpartition("/")[2].casefold(): name for name in offered}
        spelled = (n if n in offered else by_file.get(n.casefold(), n) for n in named)
        return [name for name in spelled if name != NO_WORKSPACE]
    try:
        snapshot.inventory  # noqa: B018
    except WorkspaceChoice:
        return []
    except InputError:
        return offered
    return [name for name in offered if name in _covered(snapshot) or len(offered) == 1]


def _covered(snapshot: Snapshot) -> Counter[str]:
    try:
        return Counter(s.gates.origin for s in snapshot.inventory.samples.values() if s.gates)
    except InputError:
        return Counter()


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
        heading = f"Set aside: {on_screen(reason)}", "Tick one to take it in."
        lists.setdefault(heading, []).append(name)
    parts = []
    for place, ((title, hint), names) in enumerate(lists.items()):
        if names:
            ticks = form.ticks(f"samples:{place}", {n: _label(known[n]) for n in names}, analysed)
            parts.append(section(f"{title} ({len(names)})", hint, ticks))
    for panel in panels:
        if selection and panel is not selection.panel:
            title = f"Another panel: {panel.name} ({len(panel.samples)})"
            hint = "Choose it above, or give its markers the same names under Markers."
            parts.append(section(title, hint, muted(listing(panel.samples, 30))))
    return [controls, *parts, form.save("samples")]


def save_samples(study: OpenStudy, press: Press) -> Outcome:
    snapshot, edits = study.snapshot(), Edits.of(press)
    changes = edits.settings("group", "panel")
    return saving(snapshot, *sample_changes(snapshot, changes, *edits.ticked("samples")))


def _label(sample: Sample) -> str:
    ungated = "" if sample.gates else ", no gates"
    return f"{sample.name} · {sample.source.n_events:,} events{ungated}"
