"""Quadrants. Their parts are separate gates, which are found by their shapes."""

import math
from collections.abc import Mapping
from typing import TypeVar

from .shapes import Axis, Polygon, Rectangle, Shape

Name = TypeVar("Name")
_SAME_BOUND = 1e-6  # Workspaces round their numbers, each part's by itself.
_SPIDER_PARTS = 4


def quadrants_at(x: Axis, y: Axis, across: float, up: float) -> dict[str, Rectangle]:
    """The four parts around a position, by their signs on the two axes, such as ``+-``."""

    def side(sign: str, at: float) -> tuple[float, float]:
        return (at, math.inf) if sign == "+" else (-math.inf, at)

    return {
        a + b: Rectangle((x, y), *zip(side(a, across), side(b, up), strict=True))
        for a, b in ("-+", "++", "+-", "--")
    }


def quadrant_of(shapes: Mapping[Name, Shape], gate: Name) -> list[Name]:
    """The gates that move with ``gate``, itself included; ``shapes`` are its parent's children.

    They are rectangles that are open to different corners of one plot and meet along a divider,
    which may be staggered; or four polygons that share a corner, as in FlowJo's spider gate.
    """
    own = shapes[gate]
    if not isinstance(own, Rectangle | Polygon):
        return [gate]
    alike = {n: s for n, s in shapes.items() if type(s) is type(own) and _axes(s) == own.axes}
    if isinstance(own, Polygon):
        return _spider({n: s for n, s in alike.items() if isinstance(s, Polygon)}, gate)
    corners = {n: s for n, s in alike.items() if isinstance(s, Rectangle) and _open_corner(s)}
    found = [gate]
    for member in found if gate in corners else ():
        for name, other in corners.items():
            taken = {_open_corner(corners[one]) for one in found}
            if _open_corner(other) not in taken and _meet(corners[member], other):
                found.append(name)
    return [name for name in shapes if name in found]


def _axes(shape: Shape) -> tuple[Axis, ...]:
    return shape.axes if isinstance(shape, Rectangle | Polygon) else ()


def _open_corner(box: Rectangle) -> tuple[bool, ...]:
    """For each axis whether it is open upwards; empty unless it has one bound on each of two."""
    sides = [(math.isinf(a), math.isinf(b)) for a, b in zip(box.low, box.high, strict=True)]
    return tuple(b for _, b in sides) if [a != b for a, b in sides] == [True, True] else ()


def _meet(one: Rectangle, other: Rectangle) -> bool:
    facing = (*zip(one.low, other.high, strict=True), *zip(one.high, other.low, strict=True))
    return any(_same(a, b) for a, b in facing)


def _spider(polygons: Mapping[Name, Polygon], gate: Name) -> list[Name]:
    for x, y in polygons[gate].vertices if len(polygons) >= _SPIDER_PARTS else ():
        sharing = [
            name
            for name, other in polygons.items()
            if any(_same(x, a) and _same(y, b) for a, b in other.vertices)
        ]
        if len(sharing) == _SPIDER_PARTS:
            return sharing
    return [gate]


def _same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=_SAME_BOUND, abs_tol=_SAME_BOUND)
