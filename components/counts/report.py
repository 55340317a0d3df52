"""The report on the counts."""

from collections.abc import Iterator

import pandas as pd

from ...core.cohort import Cohort
from ...core.counts import (
    column_titles,
    measure_table,
    stored_counts_table,
    unsteady,
    unsteady_note,
)
from ...core.embedding import require_gates
from ...core.notes import Note
from ..plots.theme import gate_colours
from ..report_parts import Group, Notes, Part, Picture, Table, Text, percent, wide_tables
from .figures import strip_figure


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
