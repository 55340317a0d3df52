"""The report on proportions."""

from collections.abc import Iterator

import pandas as pd

from ...core.cohort import Cohort
from ...core.notes import Note, counted
from ...core.quantify import counted_proportions, quantify_table, row_names
from ..page import View
from ..report_parts import (
    Group,
    Notes,
    Part,
    Text,
    finding,
    gathered,
    percent,
    picture,
    wide_tables,
    words,
)
from .page import agreement_chart, chosen_hold_out


def proportions(cohort: Cohort) -> Iterator[Part]:
    names, short = list(row_names(cohort)), cohort.index.short
    whole = (
        short[cohort.gating.populations.parent]
        if cohort.gating.populations.parent
        else "all events"
    )
    if ungated := len(cohort.samples) - len(cohort.references):
        table = quantify_table(cohort)
        yield finding(f"Estimated for {counted(ungated, 'sample')} that nobody gated by hand.")
        cells = table.assign(cell=[_estimate(row) for _, row in table.iterrows()])
        wide = cells.pivot(index="sample", columns="population", values="cell")
        parts: list[Part] = [
            Text(f"Shares of {whole} by the automatic method, each with its 90% interval."),
            *wide_tables(wide.reindex(index=table["sample"].unique(), columns=names), short),
            Notes([Note("warning", text) for text in table.attrs["notes"]]),
        ]
        yield Group("Estimated, in the samples without gates", parts)
    else:
        yield finding("Every sample has gates, so none is estimated.")
    manual = {
        name: [*map(percent, counted_proportions(cohort, name))] for name in cohort.references
    }
    tables = wide_tables(pd.DataFrame.from_dict(manual, orient="index", columns=names), short)
    remark = Text(f"Shares of {whole}. A dash is a gate that is rejected or was never drawn.")
    yield Group("Counted, in the gated samples", [remark, *tables])
    yield Group("How far an estimate can be trusted", gathered(_tested(cohort)), whole=True)


def _tested(cohort: Cohort) -> Iterator[Part]:
    chart, hidden = agreement_chart(cohort, View()), chosen_hold_out(cohort, View())
    whose = "it had no gates" if hidden == "sample" else f"no sample of its {hidden} had gates"
    yield picture(chart, f"Each gated sample is estimated as if {whose}. {words(chart.caption)}")
    yield Notes([Note("info", text) for text in chart.data().attrs.get("notes", ())])


def _estimate(row: pd.Series) -> str:
    if row["counted"]:
        return f"{percent(row['estimate'])}\nin an accepted gate"
    interval = f"\n{percent(row['low'])} to {percent(row['high'])}"
    return percent(row["estimate"]) + ("" if pd.isna(row["low"]) else interval)
