"""Set-up: which files are samples, and where their gates come from."""

from collections import Counter
from typing import Any

from ...core.cohort import NO_WORKSPACE, Snapshot, WorkspaceChoice, workspace_name
from ...core.errors import InputError
from ...core.notes import merged
from ..form import Edits, Form, saving, section
from ..page import Children, Outcome, Press, View
from ..widgets import facts, muted, note_list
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
    return [
        section(
            "Workspace",
            "Tick one, or several that gate different samples. With none, label files are used.",
            form.ticks("workspace", labels, used),
        )
        if labels
        else section("Workspace", "This folder holds no FlowJo, Gating-ML or FACSDiva file."),
        section("Other forms", "", form.ticks("forms", _FORMS, ticked)),
        form.save("sources"),
    ]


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
