"""Writing one gate into the node of a FlowJo population, in forms that FlowJo 11 imports too."""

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
from .flowjo_shapes import OPEN
from .flowjo_writer_axes import PIXELS, Parameter, Parameters
from .writing import Node, add, add_points, put, qualified

_LOOK = {
    "annoOffsetX": 0,
    "annoOffsetY": 0,
    "tint": "#000000",
    "isTinted": 0,
    "lineWeight": "Normal",
    "userDefined": 1,
}
"""How FlowJo shows a new gate. A gate that is moved keeps its own look."""
# A plot as FlowJo 10 makes it.
_GRAPH = {"smoothing": 0, "backColor": "#ffffff", "foreColor": "#000000", "type": "Pseudocolor"}
_GRAPH_SETTINGS = {
    "level": "5%",
    "smoothingHighResolution": 1,
    "contourHighResolution": 1,
    "histogramSmoothingCount": 0,
    "graphResolution": PIXELS,
    "showOutliers": 0,
    "drawLargeDots": 0,
    "dotsToDraw": 8000,
    "tint": "le.chartfill.tinted.40",
    "lineWeight": "le.lineweight.normal",
    "lineStyle": "le.linestyle.solid",
}
_GRAPH_ENVIRONMENT = {
    "showGrid": 0,
    "showAxes": "tnlTNL",
    "showGates": 1,
    "showFreqOnPlots": 1,
    "showGateNameOnPlots": 1,
    "showMedians": 0,
    "showUncomped": 0,
    "addEventParam": 0,
    "lastYAxisName": "",
}
_TEXT_SIZES = {"Labels": 11, "LayoutGates": 11, "Numbers": 9, "Legend": 9}
_TEXT = {
    "font": "SansSerif",
    "style": "plain",
    "color": "#000000",
    "background": "#00ffffff",
    "just": "left",
}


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


def write_region(holder: Node, shape: Shape, parameters: Parameters, *, quadrant: bool) -> None:
    """Make a region, or its outside, the content of a ``Gate`` element.

    Only a rectangle that is part of a ``quadrant`` keeps its open sides.
    """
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
    names = [parameter.name for parameter in own]
    if len(names) == 1 and (second := parameters.beside(names[0])):
        names.append(second)  # A gate on one axis would come out empty.
    dimensions = [add(element, "gating:dimension") for _ in names]
    for dimension, name in zip(dimensions, names, strict=True):
        add(dimension, f"data-type:{named}", "data-type:", name=name)
    if isinstance(region, Rectangle):
        put(element, percentX=0, percentY=0)
        for dimension, parameter, *ends in zip(
            dimensions, own, region.low, region.high, strict=False
        ):
            put(dimension, "gating:", **_bounds(parameter, ends, quadrant=quadrant))
        for unbounded in dimensions[len(own) :]:
            put(unbounded, "gating:", min=-OPEN, max=OPEN)
        return
    spider = old.get("quadId", "-1") != "-1" and isinstance(region, Polygon) and not region.bins
    if isinstance(region, Polygon):
        put(element, quadId=old["quadId"] if spider else -1, gateResolution=region.bins or PIXELS)
        add_points(element, ((own[0].stored(x), own[1].stored(y)) for x, y in region.vertices))
    else:
        _write_ellipse(element, region)


def _bounds(parameter: Parameter, ends: Sequence[float], *, quadrant: bool) -> dict[str, float]:
    far = max(OPEN, 2 * abs(parameter.stored(1.0)))  # Some instruments count up to 2**31.
    return {
        key: parameter.stored(at - parameter.shift) if math.isfinite(at) else math.copysign(far, at)
        for key, at in zip(("min", "max"), ends, strict=True)
        if math.isfinite(at) or not quadrant
    }


def _write_ellipse(element: Node, region: Ellipsoid) -> None:
    centre, (major, minor) = np.array(region.centre) * PIXELS, ellipse_radii(region).T * PIXELS
    focus = major * math.sqrt(max(1 - (minor @ minor) / (major @ major), 0))
    put(element, "gating:", distance=2 * math.hypot(*major))
    add_points(add(element, "gating:foci"), [centre - focus, centre + focus])
    add_points(add(element, "gating:edge"), [centre + r for r in (-major, major, -minor, minor)])


def complete_plot(node: Node) -> None:
    """Give a node a whole ``Graph``, without which FlowJo 11 crashes. What it has stays.

    A new plot opens on the axes of the node's first child, or else on those of its own gate.
    """
    if (graph := node.find("Graph")) is None:
        node.insert(0, graph := add(node, "Graph", **_GRAPH, fast=1))
        holders = (*node.iterfind("Subpopulations/*/Gate"), *node.iterfind("Gate"))
        found = holders[0].iterfind("*/{*}dimension/*") if holders else ()
        names = [one.get(qualified(one, "data-type:name"), "") for one in found]
        for dimension, name in zip("xy", (*names, "", ""), strict=False):
            add(graph, "Axis", dimension=dimension, name=name, label="", auto="auto")
    if graph.find("GraphSettings") is None:
        graph.insert(len(graph.findall("Axis")), add(graph, "GraphSettings", **_GRAPH_SETTINGS))
    if graph.find("GraphEnvironment") is None:
        environment = add(graph, "GraphEnvironment", **_GRAPH_ENVIRONMENT)
        for name, size in _TEXT_SIZES.items():
            add(environment, "TextTraits", name=name, size=size, **_TEXT)
