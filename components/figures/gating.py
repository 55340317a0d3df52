"""A sample's events with its gates, as outlines or as colours."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core.facade.cohort import Bools, Floats
from ...core.facade.events import Dimension, Outline, Preview, Space, Step, axis_ticks
from .density import BINS, EventPlot, Layer, Scale, marker_scale
from .labels import Label, joined, lines_of, spread_out
from .theme import GREY, INK, plain, selects

_GRID = 44  # Squares along a side, in which labels look for room.
STEP_PIXELS = 220
"""The side of one step's plot on a laptop, for which its labels are laid out."""


def step_plot(
    step: Step, title: str, labels: Mapping[str, str], colours: Mapping[str, str], selected: str
) -> EventPlot:
    """The parent's events, and the outline of each gate drawn on them."""
    x, traces, counts, boxes = axis_scale(step.x), [], None, []
    if step.y is None:
        y, layers = Scale("Events", 0, 1.15, [], []), []
        counts = np.bincount(x.bins(step.x.values), step.weights, BINS).astype(float)
        curve = {
            "x": np.linspace(x.low, x.high, BINS).tolist(),
            "y": (counts / (counts.max() or 1)).tolist(),
        }
        traces.append({**curve, "fill": "tozeroy", "line": {"color": GREY, "width": 1}, **_SILENT})
    else:
        y, layers = axis_scale(step.y), [Layer(title, step.x.values, step.y.values, step.weights)]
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
        corners = (
            np.interp([c.min(), c.max()], [s.low, s.high], [0, 1]) for c, s in ((xs, x), (ys, y))
        )
        boxes.append(np.concatenate(list(corners)))
    clutter = np.zeros((_GRID, _GRID))
    if layers:
        clutter = np.log1p(EventPlot(x, y, layers).counts(layers[0], _GRID))
        clutter = np.sqrt(clutter / (clutter.max() or 1))  # A few events matter too.
    wanted = [_label(labels[gate], boxes, own, clutter) for own, gate in enumerate(step.outlines)]
    places = spread_out(wanted, STEP_PIXELS, STEP_PIXELS) / STEP_PIXELS
    for gate, label, (across, up) in zip(step.outlines, wanted, places, strict=True):
        if not np.isnan(across):
            at = x.low + across * (x.high - x.low), y.low + up * (y.high - y.low)
            traces.append(_label_trace(label, at, gate, colours[gate]))
    return EventPlot(x, y, layers, title, traces, counts)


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


def axis_scale(dimension: Dimension) -> Scale:
    ends = dimension.low, dimension.high
    return Scale(dimension.title, *ends, *axis_ticks(dimension.axis.transform, *ends))


def _corners(outline: Outline, x: Scale, y: Scale, place: int) -> tuple[Floats, Floats]:
    xs = np.nan_to_num(outline.vertices[:, 0], neginf=x.low, posinf=x.high)
    if outline.y is None:
        ends = np.repeat(np.clip([xs.min(), xs.max()], x.low, x.high), 3)
        return ends, 1 - 0.17 * (place % 5) + np.array([0.03, -0.03, 0, 0, 0.03, -0.03])
    ys = np.nan_to_num(outline.vertices[:, 1], neginf=y.low, posinf=y.high)
    return np.append(xs, xs[0]), np.append(ys, ys[0])


def _label(text: str, boxes: Sequence[Floats], own: int, events: Floats) -> Label:
    """The gate's name, near its middle but off the events, and off the gates beside it.

    Each of ``boxes`` is a gate's left, right, bottom and top, as shares of the plot.
    """
    areas = np.zeros((len(boxes), _GRID, _GRID), np.bool_)
    for area, box in zip(areas, boxes, strict=True):
        first, last, lowest, highest = (box * _GRID).round().astype(int)
        area[lowest:highest, first:last] = True
    others = areas.any(axis=0) & ~areas[own]
    left, right, bottom, top = boxes[own] * STEP_PIXELS
    lines = lines_of(f"■\N{NO-BREAK SPACE}{text}", max(right - left, STEP_PIXELS / 2))
    return Label(lines, (left + right) / 2, (bottom + top) / 2, np.maximum(events, others))


def _label_trace(label: Label, at: tuple[float, float], gate: str, colour: str) -> dict[str, Any]:
    swatch = f'<span style="color:{colour}">■</span>'
    return {
        "x": [float(at[0])],
        "y": [float(at[1])],
        "text": [joined(label.lines).replace("■", swatch, 1)],
        "mode": "markers+text",
        "marker": {"size": 14, "opacity": 0, "color": INK},
        "textfont": {"size": 11, "weight": 600},
        "cliponaxis": False,
        "hovertemplate": f"{plain(gate)}<extra></extra>",
        "showlegend": False,
        "meta": selects(gate=gate),
    }
