"""Running what a button asks for, and the buttons that every page has."""

import secrets
import shutil
from pathlib import Path
from typing import Any

from ...core.cohort import Cohort, workspace_name
from ...core.embedding import current_sigma
from ...core.errors import InputError
from ...core.store.atomic import atomic_write
from ...core.store.decisions import step_named
from ..history.page import UNDO
from ..page import Action, Download, Outcome, Press, View
from ..widgets import csv_download
from ..workbench import OpenStudy
from .menu import PAGES


def find_action(page: str, name: str) -> Action:
    return {**_EVERYWHERE, **PAGES[page].actions}[name]


def perform(action: Action, study: OpenStudy, press: Press) -> dict[str, Any]:
    """Run an action, and return its outcome as JSON for the browser."""
    if press.step_id and any(one.step_id == press.step_id for one in study.snapshot().log()):
        return {"message": "Saved.", "view": {}}
    with step_named(press.step_id):
        outcome = action.run(study if action.on_folder else study.cohort(press.view), press)
    if outcome.settings:
        study.save(outcome.settings)
    file = outcome.download and _offer(study, outcome.download)
    told = {"message": outcome.message, "view": dict(outcome.view), "data": outcome.data}
    return {**told, "download": file}


def _offer(study: OpenStudy, download: Download) -> str:
    name = "".join(c if c.isalnum() or c in " .-_+" else "_" for c in download.name)
    path = study.downloads / secrets.token_hex(8) / name
    with atomic_write(path, durable=False) as stream:
        if isinstance(download.content, Path):
            with download.content.open("rb") as source:
                shutil.copyfileobj(source, stream)
            download.content.unlink()
        else:
            content = download.content
            stream.write(content.encode() if isinstance(content, str) else content)
    return f"{path.parent.name}/{name}"


def _figure_data(cohort: Cohort, press: Press) -> Outcome:
    page, name = press.view["page"], press.argument
    tile = PAGES[page].tile(name)
    chart = tile.render(cohort, tile.own_view(press.view))
    shows = chart.figure["layout"].get("meta", {}).get("shows") or f"{page} {tile.title.lower()}"
    return Outcome(download=csv_download(cohort, shows, chart.data()))


def _report(cohort: Cohort, press: Press) -> Outcome:
    from ..report import report_html

    name = f"{cohort.data.folder.name}-report.html"
    return Outcome("The report is ready.", download=Download(name, report_html(cohort)))


def _save_sigma(cohort: Cohort, press: Press) -> Outcome:
    sigma = None if press.argument == "auto" else current_sigma(cohort)
    message = f"Saved: σ = {sigma:g}." if sigma else "Saved: the curves choose the bandwidth."
    return Outcome(message, {"sigma": None}, {"sigma": sigma})


def _save_without(study: OpenStudy, press: Press) -> Outcome:
    whole, fewer = study.cohort(View()), study.cohort(press.view)
    names = [marker for marker in whole.markers if marker not in fewer.markers]
    settings = {"exclude_markers": [*whole.settings.exclude_markers, *names]}
    return Outcome(f"Saved: {', '.join(names)} left out.", {"without": None}, settings)


def _take_markers_in(study: OpenStudy, press: Press) -> Outcome:
    names = ", ".join(study.snapshot().settings.exclude_markers)
    return Outcome(f"Saved: {names} put back.", {"without": None}, {"exclude_markers": []})


def _choose_workspace(study: OpenStudy, press: Press) -> Outcome:
    folder, names = study.request.folder, study.snapshot().files.workspaces
    if press.argument not in [workspace_name(path, folder) for path in names]:
        raise InputError(
            str(press.argument), "is not a workspace of this study", "Reload the page."
        )
    return Outcome(f"Using {press.argument}.", settings={"workspace": [press.argument]})


_EVERYWHERE = {
    "figure-data": Action(_figure_data),
    "report": Action(_report, heavy=True),
    "undo": UNDO,
    "save-sigma": Action(_save_sigma),
    "save-without": Action(_save_without, on_folder=True),
    "take-markers-in": Action(_take_markers_in, on_folder=True),
    "choose-workspace": Action(_choose_workspace, on_folder=True),
}
