"""The shapes of FlowJo's gates."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from ...cytometry.shapes import Axis, Ellipsoid, Not, Polygon, Rectangle, Region, Shape
from ...cytometry.transforms import Identity
from .document import number
from .flowjo_axes import PLOT, SampleAxes

OPEN = 1e9
"""Where FlowJo 11 needs the open side of a rectangle to be."""
_GRID = 256
_FINEST_GRID = 1024
# The workspace does not hold a curly quadrant's curve. CytoML's is taken: on a plot of 255 steps,
# an arm leaves its straight line by 0.001 times the square of its distance from the centre.
_CURL = 0.001 * 255
_CURL_CORNERS = 16  # on an arm, which keeps the polygon within 0.07 steps of the curve
_PAST_EDGE = 0.01  # of a plot: an outline this far out takes in the events piled on the edge
_BOXES = ("RectangleGate", "RangeGate")


def _side(axis: Axis, low: float, high: float, shift: float) -> Rectangle:
    bottom, top = axis.transform.invert(np.array(axis.limits)).tolist()
    if low > top or high < bottom:
        # The axis was rescaled after the gate was drawn, and piling up would lose the other bound.
        raw = replace(axis, transform=Identity(), limits=(-math.inf, math.inf))
        return Rectangle((raw,), *(((low,), (math.inf,)) if low > top else ((-math.inf,), (high,))))
    start, stop = axis.position(low) + shift, axis.position(high) + shift
    return Rectangle((axis,), (start,), (stop,)).open_at_edges()


def plot_rectangle(
    axes: Sequence[Axis], low: Sequence[float], high: Sequence[float], shifts: Sequence[float]
) -> Rectangle:
    """From bounds in instrument units, moved by ``shifts``, and open at the plot's edges."""
    sides = list(map(_side, axes, map(min, low, high), map(max, low, high), shifts))
    return Rectangle(
        tuple(side.axes[0] for side in sides),
        tuple(side.low[0] for side in sides),
        tuple(side.high[0] for side in sides),
    )


def plot_position(axis: Axis, value: float) -> float:
    """Where a vertex is drawn. On a logarithmic axis, zero and less are drawn at the edge."""
    position = axis.position(value)
    return axis.limits[0] if position == -math.inf else position


def ellipse_through(
    x: Axis, y: Axis, ends: Sequence[Sequence[float]], *, inset: float = 0.0
) -> Ellipsoid:
    """The ellipse whose two diameters end at these four positions, pair by pair, less ``inset``."""
    if len(ends) != 4 or not (np.abs(ends) < 1e30).all():
        raise ValueError("its ellipse does not have four points on its edge")
    points = np.array(ends)
    # The points are rounded, so FlowJo takes the centre and the angle from the first pair alone.
    along, across = points[1] - points[0], points[3] - points[2]
    angle = math.atan2(along[1], along[0])
    directions = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    lengths = np.maximum(np.linalg.norm([along, across], axis=1) / 2 - inset, 0)
    radii = directions * lengths[:, None]
    covariance = tuple(map(tuple, (radii.T @ radii).tolist()))
    return Ellipsoid((x, y), tuple(points[:2].mean(axis=0).tolist()), covariance)


def _parameter(dimension: Element) -> str:
    """The name on a ``dimension``, or on FlowJo 7.2's ``RangeGate``."""
    names = [child.get("name", "") for child in dimension if child.get("name")]
    if not names:
        raise ValueError("one of its axes names no channel")
    return names[0]


def _magnetic_move(gate: Element, axes: Sequence[Axis]) -> tuple[float, float]:
    """How far FlowJo moved a magnetic gate in this sample. It stores pixels, with y downwards."""
    move = number(gate, "adjustX", 0) / _GRID, -number(gate, "adjustY", 0) / _GRID
    if any(move) and any(axis.limits != PLOT for axis in axes):
        raise ValueError("it is a magnetic gate on a scale that is not read")
    return move


def _rectangle(gate: Element, sample: SampleAxes) -> Rectangle:
    dimensions = gate.findall("dimension") or list(gate.iter("RangeGate"))
    if len(dimensions) == 2 and -OPEN >= number(y := dimensions[1], "min", 0) == -number(
        y, "max", 0
    ):
        del dimensions[1]  # It holds every event, and only gives a range the second axis of a plot.
    axes = []
    for name in map(_parameter, dimensions):
        try:
            axes.append(sample.scaled(name))
        except ValueError:  # Any rising scale gives a rectangle the same events.
            axes.append(sample.unscaled(name))
    low = [number(dimension, "min", -math.inf) for dimension in dimensions]
    high = [number(dimension, "max", math.inf) for dimension in dimensions]
    move = (*_magnetic_move(gate, axes), *[0.0] * len(axes))
    shifts = [sample.tie_shift(axis) + step for axis, step in zip(axes, move, strict=False)]
    return plot_rectangle(axes, low, high, shifts)


def _plane(gate: Element, sample: SampleAxes) -> tuple[Axis, Axis]:
    older = sorted(gate.findall("Axis"), key=lambda axis: axis.get("dimension", ""))
    names = [_parameter(one) for one in gate.findall("dimension")]
    names = names or [axis.get("name", "") for axis in older]
    if len(names) != 2:
        raise ValueError("it does not have two axes")
    return sample.scaled(names[0]), sample.scaled(names[1])


def _points(holder: Element | None) -> list[tuple[float, float]]:
    if holder is None:
        return []
    points = [(number(point, "x"), number(point, "y")) for point in holder.findall("Point")]
    for vertex in holder.findall("vertex"):
        if len(coordinates := vertex.findall("coordinate")) != 2:
            raise ValueError("one of its corners does not have two coordinates")
        points.append((number(coordinates[0], "value"), number(coordinates[1], "value")))
    return points


def _polygon(gate: Element, sample: SampleAxes) -> Polygon:
    x, y = _plane(gate, sample)
    dx, dy = _magnetic_move(gate, (x, y))
    vertices = tuple((plot_position(x, a) + dx, plot_position(y, b) + dy) for a, b in _points(gate))
    bins = number(gate, "gateResolution", _GRID)
    # The four parts of a spider gate would overlap on the grid, and FlowJo's do not.
    spider = gate.get("quadId", "-1") != "-1"
    if spider or (7, 5) <= sample.version < (10,) or not 2 <= bins <= _FINEST_GRID:
        return Polygon((x, y), vertices)
    return Polygon((x, y), vertices, int(bins), truncated=sample.version < (10,))


def _ellipse(gate: Element, sample: SampleAxes) -> Ellipsoid:
    """Unlike other gates, an ellipse is stored in the plot's pixels."""
    x, y = _plane(gate, sample)
    edge = gate.find("edge") if gate.tag == "EllipsoidGate" else gate.find("EdgePoints")
    dx, dy = _magnetic_move(gate, (x, y))
    ends = [(a / _GRID + dx, b / _GRID + dy) for a, b in _points(edge)]
    return replace(ellipse_through(x, y, ends), bins=_GRID, truncated=sample.version < (10,))


def _curly_quadrant(gate: Element, sample: SampleAxes) -> Polygon:
    """A quadrant whose right arm bends upwards, and whose upper arm bends to the right."""
    x, y = _plane(gate, sample)
    sides = gate.findall("dimension")
    if len(sides) != 2 or any(("min" in one.attrib) == ("max" in one.attrib) for one in sides):
        raise ValueError("its curly quadrant does not have one bound on each axis")
    right, upper = ("min" in one.attrib for one in sides)
    a, b = (
        plot_position(axis, number(one, "min" if "min" in one.attrib else "max"))
        for axis, one in zip((x, y), sides, strict=True)
    )
    low, high = min(a, b, 0) - _PAST_EDGE, max(a, b, 1) + _PAST_EDGE
    steps = np.linspace(0, 1, _CURL_CORNERS + 1)[1:]
    across = [(a + d, b + _CURL * d**2) for d in (steps * (high - a)).tolist()]
    up = [(a + _CURL * d**2, b + d) for d in (steps * (high - b)).tolist()]
    horizontal, vertical = across if right else [(low, b)], up if upper else [(a, low)]
    corner = (high if right else low, high if upper else low)
    return Polygon((x, y), ((a, b), *horizontal, corner, *reversed(vertical)))


def find_gate(node: Element) -> Element | None:
    """The element that holds a population's shape."""
    holder = node.find("Gate")
    if holder is not None:
        return next(iter(holder), None)
    return next((child for child in node if child.tag.endswith("Gate")), None)


def read_shape(gate: Element, sample: SampleAxes) -> Shape:
    """A gate's shape, or `ValueError` with the reason why it cannot be applied."""
    region: Region
    if gate.tag in _BOXES:
        region = _rectangle(gate, sample)
    elif gate.tag == "PolygonGate":
        region = _polygon(gate, sample)
    elif gate.tag in ("EllipsoidGate", "EllipseGate"):
        region = _ellipse(gate, sample)
    elif gate.tag == "CurlyQuad":
        region = _curly_quadrant(gate, sample)
    else:
        raise ValueError(f"FlowJo's {gate.tag} is not a kind of gate that is read")
    axes: Any = tuple(
        replace(axis, transform=sample.spread_as_log(axis) or axis.transform)
        for axis in region.axes
    )
    region = replace(region, axes=axes)
    return Not(region) if gate.get("eventsInside") == "0" else region
