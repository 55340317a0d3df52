"""The report on proportions and accepted nodes."""

from collections.abc import Iterator

import pandas as pd

from ...core.study.cohort import Cohort
from ...core.study.notes import Note
from ...core.study.proportions.sources import manual_proportions, row_names
from ...core.study.proportions.tables import quantify_table
from ...core.study.storage.decisions import NODE
from ..page import View
from ..pages.proportions import agreement_chart, chosen_hold_out
from .parts import (
    Group,
    Notes,
    Part,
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


def proportions(cohort: Cohort) -> Iterator[Part]:
    names, short = list(row_names(cohort)), cohort.index.short
    whole = short[cohort.partition.parent] if cohort.partition.parent else "all events"
    if ungated := len(cohort.samples) - len(cohort.gated):
        table = quantify_table(cohort)
        yield finding(f"Estimated for {counted(ungated, 'sample')} without gates.")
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
    manual = {name: [*map(percent, manual_proportions(cohort, name))] for name in cohort.gated}
    tables = wide_tables(pd.DataFrame.from_dict(manual, orient="index", columns=names), short)
    remark = Text(f"Shares of {whole}. A dash is a gate that is rejected or was never drawn.")
    yield Group("Counted, in the gated samples", [remark, *tables])
    yield Group("How far an estimate can be trusted", gathered(_tested(cohort)), whole=True)


def accepted_nodes(cohort: Cohort) -> Iterator[Part]:
    nodes, shown, rows = cohort.decided(NODE), cohort.with_accepted, []
    for (sample, gate), decision in sorted(nodes.items()):
        value = decision.value or {}
        if sample not in cohort.samples or gate not in shown.automatic(sample):
            use = "Not in use: its sample is left out or has changed"
        else:
            use = "Replaces the manual gate" if gate in cohort.counts(sample) else "A new gate"
        how = "Event by event" if value.get("refined") else "Whole nodes"
        events = f"{value['count']:,}" if "count" in value else "–"
        rows.append(
            (sample, shown.index.short.get(gate, gate), events, how, use, decision.time[:10])
        )
    if not rows:
        yield Text("No node of a sample's tree has been accepted as a gate.")
        return
    yield finding(f"{counted(len(rows), 'automatic gate')} accepted by a person.")
    yield Text("They show in the counts, the map and the heatmaps, but serve as no reference.")
    yield Table(["Sample", "Gate", "Events", "Made of", "Use", "Date (UTC)"], rows, ["Events"])


def _tested(cohort: Cohort) -> Iterator[Part]:
    chart, hidden = agreement_chart(cohort, View()), chosen_hold_out(cohort, View())
    whose = "it had no gates" if hidden == "sample" else f"no sample of its {hidden} had gates"
    yield picture(chart, f"Each gated sample is estimated as if {whose}. {words(chart.caption)}")
    yield Notes([Note("info", text) for text in chart.data().attrs.get("notes", ())])


def _estimate(row: pd.Series) -> str:
    interval = f"\n{percent(row['low'])} to {percent(row['high'])}"
    return percent(row["estimate"]) + ("" if pd.isna(row["low"]) else interval)
