"""Set-up: opening another folder, and uploading files."""

import os
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import dash_mantine_components as dmc
from dash import html

from ...core.cytometry.names import natural_key
from ...core.errors import InputError
from ...core.notes import counted
from ...core.store.location import STORE_MARK
from ..form import cells, table
from ..page import Children, View
from ..widgets import badge, data_attributes, go, kept, link, muted, row, select
from ..workbench import OpenStudy, below_root, recent_studies
from .upload import MOST_UPLOAD_BYTES, gigabytes

Offer = Callable[[Path], Children]

_MOST_FOLDERS = 200
_MOST_ENTRIES = 5000
_MOST_RECENT = 6
_KINDS = {
    "FCS file": (".fcs", ".lmd"),
    "FlowJo file": (".wsp",),
    "table": (".csv", ".tsv", ".parquet"),
}


def browser(study: OpenStudy, view: View) -> Children:
    offer = partial(_open_button, study)
    return [
        _recent(study),
        *folder_list(study, view, offer, partial(offer, label="Open this folder")),
    ]


def folder_list(study: OpenStudy, view: View, offer: Offer, offer_shown: Offer) -> list[Children]:
    """The folders in the one that is shown, each with a button. Looking writes nothing in them."""
    root, shown = study.root, _shown(study, view)
    places = [place for place in reversed(shown.parents) if place.is_relative_to(root)]
    trail = [link(_title(place), browse=_relative(root, place)) for place in places]
    folders = _folders(root, shown)
    rows = []
    for folder in folders[:_MOST_FOLDERS]:
        name = link(folder.name, browse=_relative(root, folder))
        rows.append(cells(name, _contents(folder), offer(folder)))
    here = [html.Nav([*trail, html.B(_title(shown))], className="trail"), muted(_contents(shown))]
    cut_short = muted(f"Only the first {_MOST_FOLDERS} of {len(folders):,} folders are listed.")
    return [
        html.Div([*here, offer_shown(shown)], className="here"),
        table(("Folder", "Holds", ""), rows) if rows else None,
        cut_short if len(folders) > _MOST_FOLDERS else None,
        muted(f"Folders outside {root} are closed. To reach them, start gatescope with --root."),
    ]


def _recent(study: OpenStudy) -> Children:
    """The studies opened last, as far as they still exist and may be opened from here."""
    folders = [
        folder
        for folder in recent_studies()
        if folder != study.request.folder
        and _is_reachable(study.root, folder)
        and os.path.isdir(folder)  # noqa: PTH112 (Path.is_dir can raise)
    ]
    rows = [
        cells(folder.name, str(folder.parent), _open_button(study, folder))
        for folder in folders[:_MOST_RECENT]
    ]
    return table(("Recent studies", "In", ""), rows) if rows else None


def uploader(study: OpenStudy, view: View) -> Children:
    """The form that `assets/upload.js` reads."""
    shown, own = _shown(study, view), study.request.folder
    targets = {"new": f"A new folder in {_title(shown)}", "shown": f"{_title(shown)} itself"}
    if _is_reachable(study.root, own) and own != shown:
        targets["study"] = f"The open study, {own.name}"
    into = view.choice("into", list(targets))
    name = dmc.TextInput(
        id="upload-name",
        label="Name of the new folder",
        placeholder="That of the uploaded folder",
        value="",
        size="xs",
        w=200,
        **kept(shown),
    )
    folder = _relative(study.root, own if into == "study" else shown)
    buttons = [
        html.Button(label, className="button", **data_attributes(upload=kind))
        for label, kind in (("Choose files", "files"), ("Choose a folder", "folder"))
    ]
    zone = [html.P("Drop files or a folder here, or"), row(*buttons)]
    return [
        row(select("into", "Copy into", targets, into, width=220), name if into == "new" else None),
        html.Div(zone, id="upload-zone", **data_attributes(folder=folder, into=into)),
        muted(
            "FCS files, workspaces, label files and the sample sheet, up to "
            f"{gigabytes(MOST_UPLOAD_BYTES)} a file. A file that is there already is replaced "
            "only if it is cut short or damaged. Hidden files are not copied, nor are the "
            "verdicts kept in them."
        ),
    ]


def _shown(study: OpenStudy, view: View) -> Path:
    beside = study.request.folder.parent
    start = beside if _is_reachable(study.root, beside) and beside.is_dir() else study.root
    try:
        asked = below_root(study.root, view["browse"]) if view.get("browse") else start
    except InputError:
        return start
    return asked if os.path.isdir(asked) else start  # noqa: PTH112 (Path.is_dir can raise)


def _is_reachable(root: Path, folder: Path) -> bool:
    if not folder.is_relative_to(root):
        return False
    return not any(part.startswith(".") for part in folder.relative_to(root).parts)


def _relative(root: Path, folder: Path) -> str:
    return folder.relative_to(root).as_posix()


def _title(folder: Path) -> str:
    return folder.name or str(folder)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as scan:
        found = islice(scan, _MOST_ENTRIES)
        return [e for e in found if not e.name.startswith(".") and e.name.isprintable()]


def _folders(root: Path, folder: Path) -> list[Path]:
    try:
        folders = [Path(entry.path) for entry in _entries(folder) if entry.is_dir()]
    except OSError:
        return []
    inside = [place for place in folders if place.resolve().is_relative_to(root)]
    studies = [place for place in inside if not os.path.lexists(place / STORE_MARK)]
    return sorted(studies, key=lambda place: natural_key(place.name))


def _contents(folder: Path) -> str:
    try:
        entries = _entries(folder)
        folders = sum(entry.is_dir() for entry in entries)
    except OSError:
        return "cannot be read"
    counts = {k: sum(e.name.lower().endswith(ends) for e in entries) for k, ends in _KINDS.items()}
    counts |= {"folder": folders, "other file": len(entries) - folders - sum(counts.values())}
    parts = [counted(n, kind) for kind, n in counts.items() if n > 0]
    return ", ".join(parts) or "nothing"


def _open_button(study: OpenStudy, folder: Path, label: str = "Open") -> Children:
    if folder.resolve() == study.request.folder:
        return badge("Open now", "good")
    return go(label, page="overview", study=_relative(study.root, folder))
