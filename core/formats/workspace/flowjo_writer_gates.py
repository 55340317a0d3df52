"""Writing one gate into the node of a FlowJo population."""

import math
from collections.abc import Sequence

import numpy as np

from ...cytometry.redraw import redraw
from ...cytometry.regions import ellipse_radii
from ...cytometry.shapes import (
    AllOf,
    AnyOf,
    Ellipsoid,
    Listed,
    Member,
    Not,
    Polygon,
    Rectangle,
    Region,
    Shape,
)
from .flowjo_shapes import OTHER_GRID
from .flowjo_writer_axes import Parameters
from .writing import Node, add, add_points, put, qualified

_PIXELS = 256
_LOOK = {
    "annoOffsetX": 0,
    "annoOffsetY": 0,
    "tint": "#000000",
    "isTinted": 0,
    "lineWeight": "Normal",
    "userDefined": 1,
}
"""How FlowJo shows a new gate. A gate that is moved keeps its own look."""


def drawable(parameters: Parameters, one: Region | Member | Listed) -> Shape:
    """A part of a shape as regions of one or two axes, or `ValueError` with the reason against."""
    if isinstance(one, Listed):
        raise ValueError("it is a list of events, without a shape")
    if isinstance(one, Member):
        return one
    if len(one.axes) > 2 and not isinstance(one, Rectangle):
        raise ValueError("it has more than two dimensions")
    for axis in one.axes:
        parameters.of(axis)
    if not isinstance(one, Rectangle) or len(one.axes) <= 2:
        return one
    pairs = (slice(at, at + 2) for at in range(0, len(one.axes), 2))
    return AllOf(tuple(Rectangle(one.axes[at], one.low[at], one.high[at]) for at in pairs))


def node_tag(shape: Shape) -> str:
    """The tag of the node for a region, its outside, or a Boolean combination of named gates."""
    if isinstance(shape, AllOf | AnyOf):
        return "AndNode" if isinstance(shape, AllOf) else "OrNode"
    return "NotNode" if isinstance(shape, Not) and isinstance(shape.shape, Member) else "Population"


def write_region(holder: Node, shape: Shape, parameters: Parameters) -> None:
    """Make a region, or its outside, the content of a ``Gate`` element."""
    drawn = shape.shape if isinstance(shape, Not) else shape
    if not isinstance(drawn, Region):
        raise TypeError(f"{shape} is not a region")
    own = [parameters.of(axis) for axis in drawn.axes]
    region = redraw(drawn, [parameter.change for parameter in own], grids=True)
    old = dict(holder[0].attrib) if len(holder) else {}
    del holder[:]
    element = add(holder, f"gating:{type(region).__name__}Gate", eventsInside=int(drawn is shape))
    put(element, **{key: old.get(key, value) for key, value in _LOOK.items()})
    if (identifier := qualified(holder, "gating:id")) in old:
        element.set(identifier, old[identifier])
    # Until 10.0.7, FlowJo followed a draft of Gating-ML.
    named = "parameter" if "/v1." in holder.nsmap.get("gating", "") else "fcs-dimension"
    dimensions = [add(element, "gating:dimension") for _ in own]
    for dimension, parameter in zip(dimensions, own, strict=True):
        add(dimension, f"data-type:{named}", "data-type:", name=parameter.name)
    if isinstance(region, Rectangle):
        put(element, percentX=0, percentY=0)
        for dimension, parameter, *ends in zip(
            dimensions, own, region.low, region.high, strict=True
        ):
            bounds = zip(("min", "max"), ends, strict=True)
            closed = {
                k: parameter.stored(at - parameter.shift) for k, at in bounds if math.isfinite(at)
            }
            put(dimension, "gating:", **closed)
        return
    spider = old.get("quadId", "-1") != "-1" and isinstance(region, Polygon) and not region.bins
    if isinstance(region, Polygon):
        put(element, quadId=old["quadId"] if spider else -1, gateResolution=region.bins or _PIXELS)
        add_points(element, ((own[0].stored(x), own[1].stored(y)) for x, y in region.vertices))
    else:
        _write_ellipse(element, region)
    if not spider and (region.truncated or not region.bins):
        element.set(OTHER_GRID, "truncated" if region.bins else "none")


def _write_ellipse(element: Node, region: Ellipsoid) -> None:
    centre, (major, minor) = np.array(region.centre) * _PIXELS, ellipse_radii(region).T * _PIXELS
    focus = major * math.sqrt(max(1 - (minor @ minor) / (major @ major), 0))
    put(element, "gating:", distance=2 * math.hypot(*major))
    add_points(add(element, "gating:foci"), [centre - focus, centre + focus])
    add_points(add(element, "gating:edge"), [centre + r for r in (-major, major, -minor, minor)])


def add_plot(node: Node, names: Sequence[str]) -> None:
    """Have a population open on these parameters, unless it has a plot already."""
    if node.find("Graph") is None:
        graph = add(node, "Graph", type="Pseudocolor" if len(names) > 1 else "Histogram")
        for dimension, name in zip("xy", (*names, ""), strict=False):
            add(graph, "Axis", dimension=dimension, name=name, label="", auto="auto")
        node.insert(0, graph)
