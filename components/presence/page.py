"""Rare cells: is a population there at all, and is there one that nobody has gated?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...core.cohort import Cohort
from ...core.errors import CannotAnswer
from ...core.notes import counted, listing
from ...core.presence import (
    CANNOT_TELL,
    DETECTED_FROM,
    NOT_DETECTED,
    PRESENT,
    presence_table,
    unexplained_table,
)
from ..page import Block, Chart, Children, Figure, Page, Plot, View, result
from ..plots.theme import GREY, INK, axis, each, figure, gate_colours, plain, points, selects
from ..report_parts import Group, Part, Table, Text, finding, percent, wide_tables
from ..widgets import button, csv_action, gate_picker, grid, muted, row

_SYMBOLS = {PRESENT: "circle", NOT_DETECTED: "circle-open", CANNOT_TELL: "x"}
_MOST_NAMED = 60
_RARE_SHARE = 0.01  # A population this small in some sample is listed, whatever its calls.
_TITLES = {
    "sample": "Sample",
    "call": "Call",
    "events": "Events like it",
    "background": "Background",
    "limit": "Limit of detection",
    "quantification_limit": "Limit of quantification",
    "gate_count": "In its own gate",
    "reason": "Why",
}
_OF_GATE: dict[str, Any] = {
    "needs": (result(presence_table),),
    "uses": ("gate",),
    "prefetch": False,
}


def presence_figure(rows: pd.DataFrame, colour: str) -> Figure:
    """``rows`` are those of `presence_table` for one population, with a number of events."""
    rows = rows.assign(place=range(len(rows)), needed=(rows["critical"] + 1).clip(DETECTED_FROM))
    dash = {"symbol": "line-ew", "size": 14, "line": {"width": 2, "color": INK}}
    traces = [_points(rows, "needed", "Fewest that count as present", dash)]
    for call, symbol in _SYMBOLS.items():
        look = {"symbol": symbol, "size": 10, "color": GREY if call == CANNOT_TELL else colour}
        traces.append(_points(rows[rows["call"] == call], "events", call.capitalize(), look))
    top = max(rows["events"].max(), rows["needed"].max())
    ticks = [0, *(10**power for power in range(int(np.log10(top)) + 2))]
    named = rows.iloc[:: 1 + len(rows) // _MOST_NAMED]
    return figure(
        traces,
        showlegend=True,
        legend={"orientation": "h", "y": 1.12},
        xaxis=axis(tickvals=named["place"].tolist(), ticktext=[*map(plain, named["sample"])]),
        yaxis=axis(
            "Events that look like it",
            tickvals=np.arcsinh(ticks).tolist(),
            ticktext=[f"{tick:,}" for tick in ticks],
            range=[-0.3, float(np.arcsinh(top)) + 0.5],
        ),
    )


def _points(rows: pd.DataFrame, column: str, name: str, marker: dict[str, object]) -> Figure:
    texts = [
        f"{plain(row.sample)}: {row.call}<br>{row.events:,} events; the background gives up to "
        f"{row.critical:,}<br>Detected from {row.limit:,} events, and quantified from "
        f"{row.quantification_limit:,}"
        for row in rows.itertuples()
    ]
    meta = selects(page="tree", sample=each(rows["sample"]), gate=each(rows["population"]))
    heights = np.arcsinh(rows[column].to_numpy(float))
    return points(
        rows["place"], heights, marker, name=name, text=texts, hoverinfo="text", meta=meta
    )


def rare_cells(cohort: Cohort) -> Iterator[Part]:
    table, short = presence_table(cohort), cohort.index.short
    few = (table["call"] == PRESENT) & ~table["quantifiable"]
    table["call"] = table["call"].mask(few, "present but too few to quantify")
    tally = ", ".join(f"{count:,} {call}" for call, count in table["call"].value_counts().items())
    yield finding(f"{counted(len(table), 'call')} on whether a population is there: {tally}.")
    sizes = table["sample"].map(lambda name: cohort.gating.summaries[name].n_events)
    listed = ~table["quantifiable"] | (table["events"] < _RARE_SHARE * sizes)
    if listed.any():
        yield Text(
            "Populations under 1%, or not quantifiable, in some sample. Each call comes with the "
            "events that look like the population, and the sample's limits of detection (LOD) and "
            "quantification (LOQ) in events: 20 and 50, or more where there is a background."
        )
        table["cell"] = [_reported_call(row) for _, row in table.iterrows()]
        cells = table.pivot(index="sample", columns="population", values="cell")
        shown = table.loc[listed, "population"].unique()
        yield from wide_tables(cells.loc[list(cohort.samples), shown], short)
    for reason, rows in table[table["call"] == CANNOT_TELL].groupby("reason"):
        names = listing(short[name] for name in rows["population"].unique())
        yield Text(f"Where the test cannot tell, for {names}: {reason}")
    if len(clusters := unexplained_table(cohort)):
        titles = ["Sample", "Events", "Of the sample", "Nearest population", "It has"]
        lines = [
            (sample, f"{events:,}", percent(share / 100), short.get(nearest, nearest), difference)
            for sample, events, share, nearest, _, difference in clusters.itertuples(index=False)
        ]
        yield Group("Clusters that no gated sample explains", [Table(titles, lines, titles[1:3])])


def _reported_call(row: pd.Series) -> str:
    if pd.isna(row["events"]):
        return str(row["call"])
    limits = f"LOD {row['limit']:,}, LOQ {row['quantification_limit']:,}"
    return f"{row['call']}: {row['events']:,}\n{limits}"


def _population(cohort: Cohort, view: View) -> str:
    """By default the rarest."""
    sizes = dict.fromkeys(cohort.populations, 0)
    for sample in cohort.joint.references:
        counts = cohort.joint.gating.counts(sample)
        sizes = {gate: size + counts.get(gate, 0) for gate, size in sizes.items()}
    return view.choice("gate", sorted(sizes, key=sizes.__getitem__))


def _rows(cohort: Cohort, view: View) -> pd.DataFrame:
    table = presence_table(cohort)
    return table[table["population"] == _population(cohort, view)]


def _controls(cohort: Cohort, view: View) -> Children:
    gates = gate_picker(cohort, cohort.populations, _population(cohort, view))
    return row(gates, button("Download all calls", "download")) if cohort.populations else None


def _chart(cohort: Cohort, view: View) -> Chart:
    rows = _rows(cohort, view)
    if (tested := rows.dropna(subset="events")).empty:
        raise CannotAnswer(f"This population cannot be tested. {rows['reason'].iloc[0]}")
    figure = presence_figure(tested, gate_colours(cohort)[_population(cohort, view)])
    return Chart(figure, lambda: rows, "Click a sample to see these events in its tree.")


def _calls(cohort: Cohort, view: View) -> Children:
    rows = _rows(cohort, view)
    views = [{"page": "tree", "sample": r.sample, "gate": r.population} for r in rows.itertuples()]
    detected = map(_limit, rows["limit"], rows["limit_percent"])
    quantified = map(_limit, rows["quantification_limit"], rows["quantification_percent"])
    rows = rows.assign(limit=list(detected), quantification_limit=list(quantified))
    shown = rows[list(_TITLES)].rename(columns=_TITLES)
    return grid(shown, formats={"Background": ",.0f"}, views=views)


def _limit(events: float, percent: float) -> str:
    """A limit in events, and as a share of the sample."""
    share = np.format_float_positional(percent, 2, fractional=False, trim="-")
    return "" if pd.isna(events) else f"{events:,.0f} ({share}%)"


def _unexplained(cohort: Cohort, view: View) -> Children:
    table = unexplained_table(cohort)
    if table.empty:
        return muted("None: every cluster is like some events of the other, gated samples.")
    views = [
        {"page": "samples", "sample": sample, **dict(zip("xy", markers.split(";"), strict=False))}
        for sample, markers in zip(table["sample"], table["markers"], strict=True)
    ]
    shown = {
        "Sample": table["sample"],
        "Events": table["events"],
        "% of events": table["percent"],
        "Nearest population": [cohort.index.short.get(name, name) for name in table["nearest"]],
        "It has": table["difference"],
    }
    return [
        grid(pd.DataFrame(shown), formats={"Events": ",.0f", "% of events": ".2~r"}, views=views),
        muted("A new population, or debris, doublets or a clog. Click one to see its markers."),
    ]


PAGE = Page(
    name="presence",
    title="Rare cells",
    question="Is this population there at all, and how few cells could I have seen?",
    reading=(
        "A population is present when 20 events or more look like it, and more than the background "
        "can give. Its size takes 50 or more. Each sample is judged by the other samples' gates."
    ),
    mathematics=(
        "A gated sample without one gate's events is a blank for that population. The blanks' "
        "false calls, scaled by this sample's size and by the events around the population, give "
        "the background. It is detected from the size that passes the background 19 times in 20, "
        "and quantified from the size that varies by 20%; never from under 20 and 50 events."
    ),
    tiles=(
        Block("controls", _controls, reads=("gate",)),
        Plot("events", _chart, "Events against background", **_OF_GATE),
        Block("calls", _calls, "Calls", **_OF_GATE),
        Block(
            "unexplained",
            _unexplained,
            "Clusters that no gated sample explains",
            needs=(result(unexplained_table),),
            prefetch=False,
        ),
    ),
    actions={"download": csv_action("presence", presence_table)},
)
