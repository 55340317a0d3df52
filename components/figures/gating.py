"""A sample's events with its gates, as outlines or as colours."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core.arrays import Bools, Floats
from ...core.cytometry.gating import Outline
from ...core.cytometry.scales import axis_ticks
from ...core.study.cohort import Preview
from ...core.study.gating_steps import Dimension, Step
from ...core.study.passes.space import Space
from .density import BINS, EventPlot, Layer, Scale, marker_scale
from .theme import GREY, INK, plain, selects


def step_plot(
    step: Step, title: str, labels: Mapping[str, str], colours: Mapping[str, str], selected: str
) -> EventPlot:
    """The parent's events, and the outline of each gate drawn on them."""
    x, traces = _scale(step.x), []
    if step.y is None:
        y, layers = Scale("Events", 0, 1.15, [], []), []
        counts = np.bincount(x.bins(step.x.values), step.weights, BINS)
        curve = {
            "x": np.linspace(x.low, x.high, BINS).tolist(),
            "y": (counts / (counts.max() or 1)).tolist(),
        }
        traces.append({**curve, "fill": "tozeroy", "line": {"color": GREY, "width": 1}, **_SILENT})
    else:
        y, layers = _scale(step.y), [Layer(title, step.x.values, step.y.values, step.weights)]
    for place, (gate, outline) in enumerate(step.outlines.items()):
        xs, ys = _corners(outline, x, y, place)
        width = 3.5 if gate == selected else 1.8
        line = {
            "color": colours[gate],
            "width": width,
            "dash": "dash" if outline.outside else "solid",
        }
        traces.append(
            {"x": xs.tolist(), "y": ys.tolist(), "mode": "lines", "line": line, **_SILENT}
        )
        traces.append(_label(xs, ys, x, y, labels[gate], gate))
    return EventPlot(x, y, layers, title, traces)


def marker_plot(
    preview: Preview,
    space: Space,
    markers: tuple[str, str],
    title: str,
    groups: Sequence[tuple[str, Bools, str | None]],
) -> EventPlot:
    """Groups of events, each with its name and colour, on two markers."""
    x, y = (preview.events[:, space.markers.index(marker)] for marker in markers)
    layers = [Layer(name, x[rows], y[rows], preview.weights[rows], c) for name, rows, c in groups]
    across, up = (marker_scale(space, marker) for marker in markers)
    return EventPlot(across, up, layers, title)


_SILENT: dict[str, Any] = {"hoverinfo": "skip", "showlegend": False}


def _scale(dimension: Dimension) -> Scale:
    ends = dimension.low, dimension.high
    return Scale(dimension.title, *ends, *axis_ticks(dimension.axis.transform, *ends))


def _corners(outline: Outline, x: Scale, y: Scale, place: int) -> tuple[Floats, Floats]:
    xs = np.nan_to_num(outline.vertices[:, 0], neginf=x.low, posinf=x.high)
    if outline.y is None:
        ends = np.repeat(np.clip([xs.min(), xs.max()], x.low, x.high), 3)
        return ends, 1 - 0.17 * (place % 5) + np.array([0.03, -0.03, 0, 0, 0.03, -0.03])
    ys = np.nan_to_num(outline.vertices[:, 1], neginf=y.low, posinf=y.high)
    return np.append(xs, xs[0]), np.append(ys, ys[0])


def _label(xs: Floats, ys: Floats, x: Scale, y: Scale, text: str, gate: str) -> dict[str, Any]:
    """The gate's name at its top edge, kept inside the plot."""
    across = (np.clip([xs.min(), xs.max()], x.low, x.high).mean() - x.low) / (x.high - x.low)
    top = min(ys.max(), y.high)
    side = "right" if across < 0.2 else "left" if across > 0.8 else "center"
    across += {"right": -0.6 * across, "left": 0.6 * (1 - across), "center": 0}[side]
    below = top > y.high - 0.1 * (y.high - y.low) or (len(xs) == 5 and ys.min() <= y.low)
    return {
        "x": [x.low + across * (x.high - x.low)],
        "y": [float(top)],
        "text": [plain(text)],
        "mode": "markers+text",
        "marker": {"size": 2, "opacity": 0, "color": INK},
        "textposition": f"{'bottom' if below else 'top'} {side}",
        "textfont": {"size": 11, "weight": 600},
        "hovertemplate": f"{plain(gate)}<extra></extra>",
        "showlegend": False,
        "meta": selects(gate=gate),
    }
