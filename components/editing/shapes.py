"""Shapes as `assets/gates_shapes.js` has them. All numbers are positions on the shape's axes."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...core.cytometry.regions import grid_offsets, grid_size
from ...core.cytometry.shapes import Axis, Ellipsoid, Not, Polygon, Rectangle, Region, Shape
from ...core.editing import drawn_region

Json = dict[str, Any]


def shape_json(shape: Shape) -> Json | None:
    """A shape that can be drawn. An open side of a rectangle is ``null``."""
    region, outside = drawn_region(shape), isinstance(shape, Not)
    if isinstance(region, Rectangle):
        low, high = (
            [b if math.isfinite(b) else None for b in s] for s in (region.low, region.high)
        )
        return {"kind": "rectangle", "low": low, "high": high, "outside": outside}
    if isinstance(region, Polygon):
        grid = region.bins and {
            "bins": region.bins,
            "offsets": grid_offsets(region).tolist(),
            "last": [size - 1 for size in grid_size(region.axes, region.bins)],
        }
        return {"kind": "polygon", "vertices": region.vertices, "grid": grid, "outside": outside}
    if isinstance(region, Ellipsoid):
        place = {"centre": region.centre, "covariance": region.covariance}
        return {"kind": "ellipse", **place, "outside": outside}
    return None


def drawn_shape(drawn: Mapping[str, Any], axes: tuple[Axis, ...]) -> Region:
    """The region that was drawn on a plot with these axes."""
    if drawn["kind"] == "rectangle":
        low = tuple(-math.inf if bound is None else float(bound) for bound in drawn["low"])
        high = tuple(math.inf if bound is None else float(bound) for bound in drawn["high"])
        return Rectangle(axes[: len(low)], low, high).open_at_edges()
    if drawn["kind"] == "polygon":
        return Polygon(
            (axes[0], axes[1]), tuple((float(x), float(y)) for x, y in drawn["vertices"])
        )
    covariance = tuple(tuple(map(float, row)) for row in drawn["covariance"])
    return Ellipsoid(axes, tuple(map(float, drawn["centre"])), covariance)


def moved_shape(drawn: Mapping[str, Any], old: Shape, axes: tuple[Axis, ...]) -> Shape:
    """A gate's shape after a drag. It stays on its grid, and on its side of the outline."""
    region, before = drawn_shape(drawn, axes), drawn_region(old)
    if isinstance(region, Polygon | Ellipsoid) and isinstance(before, Polygon | Ellipsoid):
        region = replace(region, bins=before.bins, truncated=before.truncated)
    return Not(region) if isinstance(old, Not) else region
