"""The pictures of the Gates page: a plot's events without its outlines, and back-gating."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core.facade.cohort import Bools, Floats
from ...core.facade.editor import GatePlot, drawn_region
from ...core.facade.events import Not, Outline, Step, outline_vertices
from .density import BINS, EventPlot, Layer, Scale, density_image
from .gating import axis_scale, step_plot
from .theme import GREY, gate_colours


def picture(plot: GatePlot, coloured: str, bins: int) -> dict[str, Any]:
    """A density ``image``, or a histogram's ``curves``, with the gate ``coloured`` on top."""
    layers, scales = _layers(plot, coloured), [axis_scale(one) for one in plot.dimensions]
    if len(scales) == 2:
        return {"image": density_image(EventPlot(scales[0], scales[1], layers), bins)}
    heights = _heights(scales[0], layers, bins)
    pairs = zip(layers, heights.round(3).tolist(), strict=True)
    return {"curves": [{"colour": layer.colour or GREY, "heights": h} for layer, h in pairs]}


def back_gating_plot(plot: GatePlot, outlined: str, gate: str) -> EventPlot:
    """The plot of the gate ``outlined``, with the events of ``gate`` in colour."""
    cohort, shape = plot.gates.cohort, plot.gates.shapes[outlined]
    y = plot.dimensions[1] if len(plot.axes) == 2 else None
    outlines = {}
    if region := drawn_region(shape):
        corners = outline_vertices(region)
        outlines[outlined] = Outline(region.axes[0], y and y.axis, corners, isinstance(shape, Not))
    title = cohort.index.short[plot.parent] if plot.parent else "All events"
    step = Step(plot.parent, plot.dimensions[0], y, plot.weights, outlines)
    labels = {outlined: cohort.index.paths[outlined][-1]}
    drawn, layers = step_plot(step, title, labels, gate_colours(cohort), ""), _layers(plot, gate)
    if y is not None:
        return replace(drawn, layers=layers)
    curve = {
        **drawn.traces[0],
        "y": _heights(drawn.x, layers, BINS)[1].tolist(),
        "line": {"color": layers[1].colour, "width": 1},
    }
    return replace(drawn, traces=[*drawn.traces, curve])


def _layers(plot: GatePlot, coloured: str) -> list[Layer]:
    x, y = plot.dimensions[0].values, plot.dimensions[-1].values
    if not coloured:
        return [Layer(plot.parent or "all events", x, y, plot.weights)]
    inside: Bools = plot.gates.members(coloured)[plot.rows]
    colour = gate_colours(plot.gates.cohort)[coloured]
    return [
        Layer(plot.parent or "all events", x, y, plot.weights, GREY),
        Layer(coloured, x[inside], y[inside], plot.weights[inside], colour),
    ]


def _heights(scale: Scale, layers: list[Layer], bins: int) -> Floats:
    """Layers × bins. Events that pile up at an edge do not set the scale."""
    counts = np.array([np.bincount(scale.bins(one.x, bins), one.weights, bins) for one in layers])
    return np.minimum(counts / (counts[0, 1:-1].max() or counts.max() or 1), 1.1)
