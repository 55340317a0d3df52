"""The evidence on one gate, for the Review page and the report.

A ``finding`` is a row of `core.review.findings`.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from ...core.arrays import Floats
from ...core.cohort import Cohort
from ...core.editing import SampleGates, gate_plot
from ...core.errors import CannotAnswer
from ...core.review import disputed_examples
from ...core.shifts import Side, compare
from ..page import Chart
from ..plots.density import EventPlot, event_data, event_plots
from ..plots.gate_plots import marker_plot, outlined_plot
from ..plots.theme import FLAG, GREY, gate_colours, points, showing
from ..shifts.compare import contrast_chart, contrast_data

_MOST_DOTS = 150


def events_chart(cohort: Cohort, finding: pd.Series) -> Chart:
    """The gate's events beside a typical sample's, on the two markers that tell most."""
    sample, gate, typical = finding["sample"], finding["population"], finding["typical_sample"]
    cohort, markers = cohort.joint, (finding["marker"], finding["second_marker"])
    plots = [_gate_plot(cohort, sample, gate, markers, "This sample")]
    parent = cohort.index.parents[gate]
    caption = f"In grey, the rest of {cohort.index.short[parent] if parent else 'the sample'}."
    if finding["peers"]:
        extra, lost = disputed_examples(cohort, sample, gate, finding["peers"])
        columns = [cohort.markers.index(marker) for marker in markers]
        dots = [
            _dots(extra[:, columns], "Similar samples would leave these out", "x-thin"),
            _dots(lost[:, columns], "Similar samples would take these in", "circle-open"),
        ]
        plots = [replace(plots[0], traces=dots)]
        caption += " The marks are examples, not all the events in dispute."
    if typical:
        plots.append(_gate_plot(cohort, typical, gate, markers, "Typical"))
    figure = event_plots(plots, columns=2, row_height=270, width=840)
    figure = showing(figure, sample, cohort.index.short[gate], "events")
    legend = {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom"}
    layout = figure["layout"]
    layout |= {"legend": legend, "showlegend": True, "height": layout["height"] + 26}
    layout["margin"]["b"] += 26
    return Chart(figure, partial(event_data, plots), caption)


def drawn_chart(cohort: Cohort, finding: pd.Series) -> Chart:
    """The gate's outline on the plot where it was drawn, beside a typical sample's."""
    gate, plots = finding["population"], []
    for role, sample in (
        ("This sample", finding["sample"]),
        ("Typical", finding["typical_sample"]),
    ):
        if sample:
            gates = SampleGates(cohort.joint, sample)
            plot, title = gate_plot(gates, gate), f"{role}: {sample}, {gates.count(gate):,} events"
            plots.append(outlined_plot(plot.showing(gate), title))
    figure = event_plots(plots, columns=2, row_height=296, width=840)
    figure = showing(figure, finding["sample"], cohort.index.short[gate], "as drawn")
    caption = "The events of the gate's parent, with all the gates that are drawn on this plot."
    return Chart(figure, partial(event_data, plots), caption)


def histograms_chart(cohort: Cohort, finding: pd.Series) -> Chart:
    """The gate's histograms over a typical sample's, on the four markers that differ most."""
    sample, gate, typical = finding["sample"], finding["population"], finding["typical_sample"]
    if not typical:
        raise CannotAnswer(
            "Too few other samples have events in this gate to choose a typical one."
        )
    if not finding["events"]:
        raise CannotAnswer(f"This gate holds no events in {sample}, so it has no histograms.")
    contrast, _ = compare(cohort.joint, Side((sample,), gate), Side((typical,), gate))
    table = contrast_data(contrast, cohort.markers)
    named = [finding["marker"]] if finding["flagged"] else []
    shown = [*dict.fromkeys([*named, *table["marker"]])][:4]
    names, colour = (sample, f"{typical} (typical)"), gate_colours(cohort)[gate]
    rows = table.set_index("marker").loc[shown].reset_index()
    chart = contrast_chart(contrast, rows, cohort.pipeline.space, names, colour=colour)
    return Chart(showing(chart.figure, sample, cohort.index.short[gate], "histograms"), chart.data)


def _gate_plot(
    cohort: Cohort, sample: str, gate: str, markers: tuple[str, str], role: str
) -> EventPlot:
    preview = cohort.pipeline.preview(sample)
    members = dict(zip(preview.gates, preview.members, strict=True))
    everything = preview.weights > 0
    inside = members.get(gate, ~everything)
    around = members.get(cohort.index.parents[gate] or "", everything) & ~inside
    groups = [("outside the gate", around, GREY), (gate, inside, gate_colours(cohort)[gate])]
    title = f"{role}: {sample}, {cohort.gating.counts(sample).get(gate, 0):,} events"
    return marker_plot(cohort, sample, markers, title, groups)


def _dots(events: Floats, name: str, symbol: str) -> dict[str, Any]:
    x, y = events[:: -(-len(events) // _MOST_DOTS) or 1].astype(float).round(3).T.tolist()
    marker = {"symbol": symbol, "size": 4, "color": FLAG, "line": {"width": 1, "color": FLAG}}
    return points(x, y, marker, name=name, hoverinfo="skip")
