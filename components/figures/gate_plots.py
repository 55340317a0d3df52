"""The pictures of the Gates page: a plot's events without its outlines, and with them."""

from collections.abc import Sequence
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
    layers = _layers(plot, coloured, plot.gates.members(coloured) if coloured else None)
    scales = [axis_scale(one) for one in plot.dimensions]
    if len(scales) == 2:
        return {"image": density_image(EventPlot(scales[0], scales[1], layers), bins)}
    heights = _heights(scales[0], layers, bins)
    pairs = zip(layers, heights.round(3).tolist(), strict=True)
    return {"curves": [{"colour": layer.colour or GREY, "heights": h} for layer, h in pairs]}


def outlined_plot(
    plot: GatePlot, title: str, outlined: Sequence[str], gate: str, inside: Bools | None
) -> EventPlot:
    """A plot with the outlines of some gates, and the preview's events ``inside`` ``gate``."""
    cohort, outlines = plot.gates.cohort, {}
    for name in outlined:
        if region := drawn_region(shape := plot.gates.shapes[name]):
            second = region.axes[1] if len(region.axes) == 2 else None
            corners = outline_vertices(region)
            outlines[name] = Outline(region.axes[0], second, corners, isinstance(shape, Not))
    y = plot.dimensions[1] if len(plot.axes) == 2 else None
    step = Step(plot.parent, plot.dimensions[0], y, plot.weights, outlines)
    labels = {name: cohort.index.paths[name][-1] for name in outlines}
    drawn = step_plot(step, title, labels, gate_colours(cohort), "")
    if inside is None:
        return drawn
    layers = _layers(plot, gate, inside)
    if y is not None:
        return replace(drawn, layers=layers)
    counts = np.bincount(drawn.x.bins(layers[1].x), layers[1].weights, BINS)
    top = drawn.histogram.max() if drawn.histogram is not None else 0
    line = {"color": layers[1].colour, "width": 1}
    curve = {**drawn.traces[0], "y": (counts / (top or 1)).tolist(), "line": line}
    return replace(drawn, traces=[*drawn.traces, curve])


def _layers(plot: GatePlot, gate: str, inside: Bools | None) -> list[Layer]:
    x, y = plot.dimensions[0].values, plot.dimensions[-1].values
    if inside is None:
        return [Layer(plot.parent or "all events", x, y, plot.weights)]
    own, colour = inside[plot.rows], gate_colours(plot.gates.cohort)[gate]
    return [
        Layer(plot.parent or "all events", x, y, plot.weights, GREY),
        Layer(gate, x[own], y[own], plot.weights[own], colour),
    ]


def _heights(scale: Scale, layers: list[Layer], bins: int) -> Floats:
    """Layers × bins. Events that pile up at an edge do not set the scale."""
    counts = np.array([np.bincount(scale.bins(one.x, bins), one.weights, bins) for one in layers])
    return np.minimum(counts / (counts[0, 1:-1].max() or counts.max() or 1), 1.1)
