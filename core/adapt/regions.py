"""The same region in other coordinates."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..cytometry.shapes import Axis, Polygon, Rectangle, Region


def with_coordinates(region: Region, change: Callable[[int, Floats], Floats]) -> Region:
    """The region with ``change(axis, positions)``, a rising function, applied on each axis.

    Open sides stay open. An ellipse keeps its tilt, and its extent follows the change.
    """
    if isinstance(region, Rectangle):
        bounds = np.array([region.low, region.high], float).T
        for axis, row in enumerate(bounds):
            row[np.isfinite(row)] = change(axis, row[np.isfinite(row)])
        return Rectangle(region.axes, tuple(bounds[:, 0].tolist()), tuple(bounds[:, 1].tolist()))
    if isinstance(region, Polygon):
        xs, ys = (change(at, row).tolist() for at, row in enumerate(np.array(region.vertices).T))
        return replace(region, vertices=tuple(zip(xs, ys, strict=True)))
    covariance = np.array(region.covariance)
    radii = np.sqrt(np.abs(np.diag(covariance)))
    extents = np.array(region.centre)[:, None] + radii[:, None] * (-1, 1)
    moved = np.array([change(axis, row) for axis, row in enumerate(extents)])
    scale = (moved[:, 1] - moved[:, 0]) / (2 * radii)
    rows = (covariance * np.outer(scale, scale)).tolist()
    return replace(
        region, centre=tuple(moved.mean(axis=1).tolist()), covariance=tuple(map(tuple, rows))
    )


def on_axes(region: Region, axes: tuple[Axis, ...]) -> Region:
    """The region at the same values of the instrument, on other scales of its markers."""

    def convert(place: int, positions: Floats) -> Floats:
        old, new = region.axes[place], axes[place]
        if old.transform == new.transform and old.limits == new.limits:
            return positions
        with np.errstate(all="ignore"):
            found = new.transform.apply(old.transform.invert(positions.clip(*old.limits)))
        # A corner on the edge of its plot takes in the events that pile up there, and still must.
        for beyond, limit in zip((np.less_equal, np.greater_equal), (0, 1), strict=True):
            if np.isfinite(new.limits[limit]):
                edge = new.limits[limit] + positions - old.limits[limit]
                found = np.where(beyond(positions, old.limits[limit]), edge, found)
        return np.where(np.isfinite(found), found, positions)

    return replace(with_coordinates(region, convert), axes=axes)  # type: ignore[arg-type]


def transposed(region: Region) -> Region:
    """The same region with its two axes exchanged."""
    if isinstance(region, Rectangle):
        return Rectangle(region.axes[::-1], region.low[::-1], region.high[::-1])
    if isinstance(region, Polygon):
        vertices = tuple((y, x) for x, y in region.vertices)
        return replace(region, axes=(region.axes[1], region.axes[0]), vertices=vertices)
    covariance = tuple(row[::-1] for row in region.covariance[::-1])
    return replace(
        region, axes=region.axes[::-1], centre=region.centre[::-1], covariance=covariance
    )
