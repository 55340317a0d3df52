"""The report on what was loaded, the counts, and the gates seen together."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ...core.attention import cohort_notes, scaling_notes
from ...core.cohort import Cohort
from ...core.counts import (
    column_titles,
    measure_table,
    stored_counts_table,
    unsteady,
    unsteady_note,
)
from ...core.embedding import current_sigma, curve_notes, curves, require_gates, suggested_bandwidth
from ...core.notes import Note, merged
from ...core.review import flagged_gates
from ..embedding.bandwidth import curve_chart
from ..embedding.distances import heatmap_chart, thumbnails_chart
from ..embedding.gate_map import map_chart
from ..page import View
from ..plots.theme import gate_colours
from ..report_parts import (
    Facts,
    Group,
    Notes,
    Part,
    Picture,
    Table,
    Text,
    counted,
    finding,
    gathered,
    percent,
    picture,
    wide_tables,
    words,
)
from .figures import strip_figure

_MOST_SHEET_COLUMNS = 5
_MOST_HEATMAPS = 4


def loaded(cohort: Cohort) -> Iterator[Part]:
    notes = [
        _local(cohort, note) for note in merged([*cohort_notes(cohort), *scaling_notes(cohort)])
    ]
    events = sum(summary.n_events for summary in cohort.gating.summaries.values())
    skipped = sum(note.level == "skipped" for note in notes)
    aside = cohort.data.snapshot.selection.set_aside
    yield finding(
        f"{counted(len(cohort.samples), 'sample')} with {counted(events, 'event')}; "
        f"{len(cohort.gated)} with gates."
        + (f" {counted(len(aside), 'sample')} set aside." if aside else "")
        + (" Some files or gates were skipped." if skipped else " Nothing was skipped.")
    )
    origins = (gates.origin for name in cohort.gated if (gates := cohort.data.samples[name].gates))
    sources = (Path(origin).name if Path(origin).is_absolute() else origin for origin in origins)
    populations = ", ".join(cohort.index.short[gate] for gate in cohort.populations)
    yield Facts(
        {
            "Markers": ", ".join(cohort.markers),
            "Gates from": ", ".join(dict.fromkeys(sources)) or "nowhere",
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


def counts(cohort: Cohort) -> Iterator[Part]:
    cohort = cohort.of_all_panels()
    require_gates(cohort)
    short, nested = cohort.index.short, any(cohort.index.parents.values())
    shares = measure_table(cohort, "percent_of_parent" if nested else "percent_of_total")
    events, titles = measure_table(cohort, "count"), column_titles(cohort, shares)
    figure = strip_figure(
        shares, titles, gate_colours(cohort), title="%", log=False, groups=None, selected=""
    )
    yield Picture(figure, "Each dot is one sample's gate.")
    automatic = {name: cohort.gating.automatic(name) for name in shares.index}
    star = " A star marks an automatic gate." * any(automatic.values())
    yield Text(f"Events, and their share. A dash is a missing gate or parent.{star}")
    if len(percents := unsteady(cohort)):
        yield Notes([Note("warning", unsteady_note(percents))])

    def cell(sample: str, gate: str, share: float) -> str | None:
        count, mark = events.at[sample, (gate, "count")], "*" * (gate in automatic[sample])
        return None if pd.isna(count) else f"{count:,}{mark} ({percent(share / 100)})"

    cells = {
        title: [cell(sample, gate, share) for sample, share in own.items()]
        for title, ((gate, _), own) in zip(titles, shares.items(), strict=True)
    }
    marks = {name: f"{name} ({share:.0f}% unsteady)" for name, share in percents.items()}
    yield from wide_tables(pd.DataFrame(cells, shares.index).rename(index=marks), {})
    if len(far := stored_counts_table(cohort).query("far")):
        titles = ["Sample", "Gate", "Here", "In the workspace"]
        rows = [
            (row.sample, short[row.population], f"{row.count:,}", f"{row.stored_count:,}")
            for row in far.itertuples()
        ]
        title = "Counts that differ from the workspace's by over 2%"
        yield Group(title, [Table(titles, rows, titles[2:])])


def bandwidth(cohort: Cohort) -> Iterator[Part]:
    chart, suggested = curve_chart(cohort, View()), suggested_bandwidth(cohort)
    how = f"chosen by hand; the curves suggest {suggested.sigma:g}"
    how = how if cohort.settings.sigma else "the median of the samples' own best"
    yield finding(f"σ = {current_sigma(cohort):g}, {how}.")
    caption = "Higher is better. The pooled curve is in colour, and each sample's in grey."
    yield picture(chart, caption)
    yield Notes(merged([*suggested.notes, *curve_notes(cohort, curves(cohort))]))


def gate_map(cohort: Cohort) -> Iterator[Part]:
    chart = map_chart(cohort, View())
    yield picture(
        chart,
        "Each point is one sample's gate, and gates that hold similar cells lie together (t-SNE). "
        f"Gaps between islands mean little. {words(chart.caption)}",
    )


def distances(cohort: Cohort) -> Iterator[Part]:
    yield picture(
        thumbnails_chart(cohort, View(), columns=5),
        "Distances between the samples, in order of name, with a colour scale for each gate. Dark "
        "is alike. A bright cross is one odd sample, and a block is a batch.",
    )
    # Only a heatmap at full size names its samples.
    suspect = [*dict.fromkeys(gate for _, gate in flagged_gates(cohort))][:_MOST_HEATMAPS]
    for gate in suspect or (cohort.populations or cohort.gates)[:1]:
        yield Group(cohort.index.short[gate], gathered(_heatmap(cohort, gate)))


def _heatmap(cohort: Cohort, gate: str) -> Iterator[Part]:
    yield picture(heatmap_chart(cohort, View(gate=gate)))


def _local(cohort: Cohort, note: Note) -> Note:
    """The note with paths from the study's folder: a reader has no use for the author's disk."""
    prefix = f"{cohort.data.folder}{os.sep}"
    subjects = tuple(subject.removeprefix(prefix) for subject in note.subjects)
    return replace(note, text=note.text.replace(prefix, ""), subjects=subjects)
