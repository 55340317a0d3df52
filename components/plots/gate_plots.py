"""A `GatePlot` for Plotly, or as a picture for the Gates page's scripts; and events by markers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import Bools, Floats
from ...core.cohort import Cohort
from ...core.cytometry.scales import axis_ticks
from ...core.editing import PEAK, GatePlot, Outline, outlines
from .density import BINS, EventPlot, Layer, Scale, density_image, marker_scale
from .theme import GREY, HIGHLIGHT, INK, SILENT, gate_colours, joined, plain, selects

STEP_PIXELS = 220
"""The side of one step's plot on a laptop, for which its labels are laid out."""


def scales(plot: GatePlot) -> list[Scale]:
    return [
        Scale(name, *ends, *axis_ticks(axis.transform, *ends))
        for axis, name, ends in zip(plot.axes, plot.names, plot.ranges, strict=True)
    ]


def picture(plot: GatePlot, bins: int) -> dict[str, Any]:
    """A density ``image``, or a histogram's ``curves``, without the outlines."""
    if len(plot.axes) == 2:
        x, y = scales(plot)
        return {"image": density_image(EventPlot(x, y, _layers(plot)), bins)}
    pairs = zip(_layers(plot), plot.heights(bins).round(3).tolist(), strict=True)
    return {"curves": [{"colour": layer.colour or GREY, "heights": h} for layer, h in pairs]}


def outlined_plot(plot: GatePlot, title: str, selected: str = "") -> EventPlot:
    """The events with the outlines of their gates, the ``selected`` one's in bold."""
    x, y = [*scales(plot), Scale("Events", 0, 1, [], [])][:2]
    layers, colours, traces = _layers(plot), gate_colours(plot.gates.cohort), []

    def placed(shares: Floats) -> dict[str, list[float]]:
        sides = zip("xy", (x, y), np.atleast_2d(shares).T, strict=True)
        return {name: (one.low + own * (one.high - one.low)).tolist() for name, one, own in sides}

    if len(plot.axes) == 1:
        for layer, heights in zip(layers, PEAK * plot.heights(BINS), strict=True):
            curve = placed(np.c_[(np.arange(BINS) + 0.5) / BINS, heights])
            look = {"color": layer.colour or GREY, "width": 1}
            traces.append({**curve, "fill": "tozeroy", "line": look, **SILENT})
    for one in outlines(plot, STEP_PIXELS, "■\N{NO-BREAK SPACE}"):
        colour = colours.get(one.gate, INK)
        line = {"color": colour, "width": 1.8, "dash": "dash" if one.outside else "solid"}
        traces.append({**placed(one.corners), "mode": "lines", "line": line, **SILENT})
        if one.gate == selected:
            traces.append({**traces[-1], "line": {**line, "width": 3.5}, **HIGHLIGHT})
        traces.append({**placed(one.centre), **_label(one, colour)})
    if len(plot.axes) == 1:
        return EventPlot(x, y, [], title, traces, plot.counts(BINS))
    return EventPlot(x, y, layers, title, traces)


def marker_plot(
    cohort: Cohort,
    sample: str,
    markers: tuple[str, str],
    title: str,
    groups: Sequence[tuple[str, Bools, str | None]],
) -> EventPlot:
    """Groups of the preview's events, each with its name and colour, as they are embedded."""
    preview, space = cohort.pipeline.preview(sample), cohort.pipeline.space
    x, y = (preview.events[:, space.markers.index(marker)] for marker in markers)
    layers = [Layer(name, x[rows], y[rows], preview.weights[rows], c) for name, rows, c in groups]
    across, up = (marker_scale(space, marker) for marker in markers)
    return EventPlot(across, up, layers, title)


def _layers(plot: GatePlot) -> list[Layer]:
    x, y, name = plot.values[0], plot.values[-1], plot.parent or "all events"
    if (own := plot.marked_events) is None:
        return [Layer(name, x, y, plot.weights)]
    colour = gate_colours(plot.gates.cohort)[plot.marked]
    return [
        Layer(name, x, y, plot.weights, GREY),
        Layer(plot.marked, x[own], y[own], plot.weights[own], colour),
    ]


def _label(outline: Outline, colour: str) -> dict[str, Any]:
    return {
        "text": [joined(outline.lines).replace("■", f'<span style="color:{colour}">■</span>', 1)],
        "mode": "markers+text",
        "marker": {"size": 14, "opacity": 0, "color": INK},
        "textfont": {"size": 11, "weight": 600},
        "cliponaxis": False,
        "hovertemplate": f"{plain(outline.gate)}<extra></extra>",
        "showlegend": False,
        "meta": selects(gate=outline.gate),
    }
