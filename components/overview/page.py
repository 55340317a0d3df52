"""Overview: what was loaded, what needs attention, and the events in each gate."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dash import html

from ...core.attention import cohort_notes, detector_notes, scaling_notes
from ...core.cleaning import check_runs
from ...core.cohort import Cohort
from ...core.notes import Note, counted, merged
from ...core.quantify import unlike_notes
from ...core.reference import reference_state
from ...core.review import check_table
from ..counts.tiles import COUNTS, download_chosen
from ..page import Action, Block, Children, Page, View, result
from ..report_parts import Facts, Group, Notes, Part, Table, finding
from ..widgets import facts, note_list
from .attention import ATTENTION, next_steps

_MOST_SHEET_COLUMNS = 5
_MADE_HERE = {"edited": "edits made here", "automatic": "accepted proposals"}


def loaded(cohort: Cohort) -> Iterator[Part]:
    notes = [*cohort_notes(cohort), *scaling_notes(cohort), *unlike_notes(cohort)]
    notes += detector_notes(cohort)
    notes = [_local(cohort, note) for note in merged(notes)]
    events = sum(summary.n_events for summary in cohort.gating.summaries.values())
    skipped = sum(note.level == "skipped" for note in notes)
    aside = cohort.data.snapshot.selection.set_aside
    yield finding(
        f"{counted(len(cohort.samples), 'sample')} with {counted(events, 'event')}; "
        f"{len(cohort.gated)} with gates."
        + (f" {counted(len(aside), 'sample')} set aside." if aside else "")
        + (" Some files or gates were skipped." if skipped else " Nothing was skipped.")
    )
    populations = ", ".join(cohort.index.short[gate] for gate in cohort.populations)
    yield Facts(
        {
            **_names(cohort),
            "Populations": populations or "none",
            "Within": cohort.gating.populations.parent or "all events",
        }
    )
    if notes:
        yield Group("Skipped, doubtful or assumed", [Notes(notes)])
    sheet = cohort.sheet.iloc[:, :_MOST_SHEET_COLUMNS]
    rows = [
        (name, f"{summary.n_events:,}", str(len(summary.paths)), *sheet.loc[name])
        for name, summary in cohort.gating.summaries.items()
    ]
    titles = ["Sample", "Events", "Gates", *map(str, sheet.columns)]
    yield Group("Samples", [Table(titles, rows, ("Events", "Gates"))])


def _names(cohort: Cohort) -> dict[str, str]:
    """The markers, and where the gates come from. What there is none of is not listed."""
    files = (gates.origin for name in cohort.gated if (gates := cohort.data.samples[name].gates))
    sources = [Path(origin).name if Path(origin).is_absolute() else origin for origin in files]
    origins = {origin for name in cohort.gated for origin in cohort.gating.origins(name).values()}
    sources += [words for origin, words in _MADE_HERE.items() if origin in origins]
    usual = cohort.data.panel.default_markers
    names = {
        "Markers": cohort.markers,
        "Markers left out": [marker for marker in usual if marker not in cohort.markers],
        "Gates from": sources,
        "Reference study": [str(found)] if (found := reference_state(cohort)) else [],
    }
    return {title: ", ".join(dict.fromkeys(own)) for title, own in names.items() if own}


def _local(cohort: Cohort, note: Note) -> Note:
    """The note with paths from the study's folder: a reader has no use for the author's disk."""
    prefix = f"{cohort.data.folder}{os.sep}"
    subjects = tuple(subject.removeprefix(prefix) for subject in note.subjects)
    return replace(note, text=note.text.replace(prefix, ""), subjects=subjects)


def _loaded(cohort: Cohort, view: View) -> Children:
    events = sum(summary.n_events for summary in cohort.gating.summaries.values())
    numbers = {
        "Samples": len(cohort.samples),
        "With gates": len(cohort.gated),
        "Events": events,
        "Gates": len(cohort.own_gates),
        "Populations": len(cohort.populations),
    }
    notes = cohort_notes(cohort)
    grave = [note for note in notes if note.level != "info"]
    mild = [note for note in notes if note.level == "info"]
    return [
        facts({name: f"{number:,}" for name, number in numbers.items()}),
        facts(_names(cohort), small=True),
        note_list(grave),
        html.Details([html.Summary(f"What was assumed ({len(mild)})"), note_list(mild)])
        if mild
        else None,
    ]


PAGE = Page(
    name="overview",
    title="Overview",
    question="What was loaded, and what needs my attention?",
    reading="Each dot is one sample's gate. Click a dot or a cell to see the events behind it.",
    tiles=(
        Block("steps", next_steps, needs=(result(check_table), result(check_runs)), prefetch=False),
        Block("loaded", _loaded, "Loaded", span=6, partial=True),
        ATTENTION,
        *COUNTS,
    ),
    actions={"download": Action(download_chosen)},
)
