"""Export: the gates, events, tables and the report, for use elsewhere."""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

from dash import html

from ...core.cohort import Cohort
from ...core.editing import gate_changes
from ...core.export import export, own_workspaces, workspace_notes
from ..counts.tiles import counts_download
from ..figures.page import SAVE_FIGURE
from ..page import Action, Block, Children, Download, Outcome, Page, Press, View, result
from ..widgets import (
    button,
    download_name,
    facts,
    muted,
    note_list,
    row,
    segmented,
)
from ..wording import on_screen

_FILES = {"flowjo": ".wsp", "gatingml": ".xml"}
_EVENTS = {
    "fcs": ("FCS files", "Copies, with a channel that numbers the populations."),
    "labels": ("Labels", "A CSV file a sample, with the population of each event."),
    "anndata": ("AnnData", "The events, their populations and the sample sheet, for scanpy."),
    "embeddings": ("Embeddings", "Each gate's embedding, and what it takes to embed alike."),
}
_TABLES = {
    "wide": ("A row a sample", "For Excel and Prism, with the sample sheet."),
    "long": ("A row a gate", "For R and pivot tables."),
}
_WITH = {"accepted": "The gates as they stand", "proposed": "Also the Tree page's proposals"}
_MOST_NOTES = 3
_NOTES_FILE = "notes.txt"


def _workspace(cohort: Cohort, view: View) -> Children:
    names = [path.name for path in own_workspaces(cohort)]
    what = (
        f"A copy of {' and of '.join(names)} with your changes. The original stays as it is, and "
        "the copy keeps its groups, layouts and tables."
        if names
        else "A new FlowJo 10 workspace with every sample and its gates."
    )
    tally = Counter(kind for change in gate_changes(cohort) for kind in change.changes)
    changed = {
        f"Gates {kind}".replace("automatic", "set automatically"): f"{count:,}"
        for kind, count in tally.items()
    }
    return [
        muted(what),
        facts(changed) if changed else muted("No gate has been changed here."),
        note_list(workspace_notes(cohort)),
        row(
            button("FlowJo workspace", "export", argument="flowjo", primary=True),
            button("Gating-ML", "export", argument="gatingml"),
            button("Gating-ML, a file a sample", "export", argument="gatingml-each"),
        ),
    ]


def _choices(action: str, choices: dict[str, tuple[str, str]]) -> Children:
    """A button for each argument of the action, beside what it gives."""
    cells = [
        cell
        for argument, (label, text) in choices.items()
        for cell in (button(label, action, argument=argument), html.Span(text))
    ]
    return html.Div(cells, className="choices")


def _events(cohort: Cohort, view: View) -> Children:
    return [_choices("export", _EVENTS), segmented(view, "with", "Populations", _WITH)]


def _tables(cohort: Cohort, view: View) -> Children:
    return _choices("table", _TABLES)


def _report(cohort: Cohort, view: View) -> Children:
    text = (
        "One HTML file that opens anywhere and prints: what was loaded, flagged, decided and "
        "edited, the counts, and how to get the same numbers again."
    )
    return html.Div([button("Write the report", "report"), html.Span(text)], className="choices")


def _export(cohort: Cohort, press: Press) -> Outcome:
    kind, store = press.argument.removesuffix("-each"), cohort.data.snapshot.store.folder
    name = download_name(cohort, kind)
    proposed = kind in _EVENTS and press.view.get("with") == "proposed"
    with tempfile.TemporaryDirectory(dir=store) as scratch:
        folder = Path(scratch, "export")
        output = folder / f"{name}{_FILES[kind]}" if press.argument in _FILES else folder
        done = export(cohort, kind, output, proposed=proposed, portable=True)
        texts = list(map(on_screen, done.notes))
        if done.files == [output] and len(texts) <= _MOST_NOTES:
            download = Download(output.name, output.read_bytes())
        else:
            if texts:
                (folder / _NOTES_FILE).write_text("\n".join([*texts, ""]), encoding="utf-8")
            download = Download(f"{name}.zip", Path(shutil.make_archive(scratch, "zip", folder)))
    more = [f"{_NOTES_FILE} has all {len(texts)} notes."] * (len(texts) > _MOST_NOTES)
    return Outcome(
        " ".join(["The export is ready.", *texts[:_MOST_NOTES], *more]), download=download
    )


def _download_table(cohort: Cohort, press: Press) -> Outcome:
    return counts_download(cohort, press.argument, "xlsx")


EXPORT_ACTIONS = {"export": Action(_export, heavy=True), "strategy": SAVE_FIGURE}

PAGE = Page(
    name="export",
    title="Export",
    question="How do I take the gates and the results with me?",
    reading="Each button saves a file. None changes your own files.",
    tiles=(
        Block(
            "workspace",
            _workspace,
            "Gates, for FlowJo and other programs",
            needs=(result(gate_changes),),
            span=6,
        ),
        Block("events", _events, "Events", reads=("with",), span=6),
        Block("tables", _tables, "Counts, percentages and medians", span=6),
        Block("report", _report, "Report", span=6),
    ),
    actions={**EXPORT_ACTIONS, "table": Action(_download_table)},
)
