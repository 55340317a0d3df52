"""Which positions lie in a rectangle, a polygon or an ellipsoid."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..kernels import kernel
from .shapes import Axis, Ellipsoid, Polygon, Rectangle, Region
from .transforms import Biex, Linear, Log

RegionTest = Callable[[Sequence[Floats]], Bools]
MAX_CORNERS = 10_000
_OUTLINE_POINTS = 180
_TIE = 2e-5  # of a bin: a value that float32 leaves just short of a bin's edge is on that edge


def region_test(region: Region) -> RegionTest:
    """A function from the positions on each of the region's axes to the verdicts.

    Raises `ValueError` for a region that encloses nothing definite.
    """
    if isinstance(region, Rectangle):
        if not region.axes or np.isnan([region.low, region.high]).any():
            raise ValueError("its bounds are missing")
        return partial(_in_rectangle, region)
    if isinstance(region, Polygon):
        return _polygon_test(region)
    form = _quadratic_form(region)
    if region.bins is None:
        return partial(_in_ellipsoid, region.centre, form)
    corners = np.floor(outline_vertices(region) * region.bins + 0.5)
    return _GridPolygon(region.axes, corners, region.bins, grid_offsets(region))


def _in_rectangle(region: Rectangle, positions: Sequence[Floats]) -> Bools:
    inside = np.ones(len(positions[0]), dtype=bool)
    for values, low, high in zip(positions, region.low, region.high, strict=True):
        inside &= (values >= low) & (values < high)
    return inside


def _quadratic_form(region: Ellipsoid) -> Floats:
    """The inverse of the covariance.

    Gating-ML's own examples in three dimensions are neither symmetric nor positive definite, so
    only an ellipse that is drawn has to be.
    """
    covariance, size = np.array(region.covariance), len(region.axes)
    fits = size > 1 and covariance.shape == (size, size) and len(region.centre) == size
    if fits and (np.abs([*covariance.flat, *region.centre]) < 1e100).all():
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            form = np.linalg.inv(covariance)
            form = (form + form.T) / 2
            if (np.abs(form) < 1e100).all() and (size > 2 or np.linalg.eigvalsh(form)[0] > 0):
                return form
    raise ValueError("its ellipse has no area")


def ellipse_radii(region: Ellipsoid) -> Floats:
    """An ellipse's two radii, as columns, the longer first."""
    strengths, directions = np.linalg.eigh(_quadratic_form(region))
    return directions / np.sqrt(strengths)


def _in_ellipsoid(centre: Sequence[float], form: Floats, positions: Sequence[Floats]) -> Bools:
    offsets = [values - middle for values, middle in zip(positions, centre, strict=True)]
    distance = np.zeros(len(offsets[0]))
    for row, offset in zip(form, offsets, strict=True):
        distance += offset * sum(weight * other for weight, other in zip(row, offsets, strict=True))
    return distance <= 1


@kernel(error_model="numpy")
def _in_polygon(xs: Floats, ys: Floats, vertices: Floats, state: Ints, inside: Bools) -> None:
    """Even-odd rule, one side at a time over runs of events, so that the loop is vectorised.

    In a run's ``state``, bit 0 says inside, and bit 1 on a side.
    """
    for start in range(0, xs.size, state.size):
        size = state.size if start + state.size < xs.size else xs.size - start
        for k in range(vertices.shape[0]):
            x0, y0, x1, y1 = vertices[k - 1, 0], vertices[k - 1, 1], vertices[k, 0], vertices[k, 1]
            if y0 > y1:  # a side that two polygons share must round alike in both
                x0, y0, x1, y1 = x1, y1, x0, y0
            left, right = (x0, x1) if x0 < x1 else (x1, x0)
            for i in range(size):
                x, y = xs[np.uintp(start + i)], ys[np.uintp(start + i)]
                side = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
                crosses = (y0 <= y) & (y < y1) & (side > 0)
                on = (side == 0) & (y0 <= y) & (y <= y1) & (left <= x) & (x <= right)
                state[i] = (state[i] ^ np.int64(crosses)) | (np.int64(on) << 1)
        for i in range(size):
            inside[start + i], state[i] = state[i] != 0, 0


def _exact_polygon(vertices: Floats, positions: Sequence[Floats]) -> Bools:
    inside = np.empty(len(positions[0]), dtype=bool)
    _in_polygon(positions[0], positions[1], vertices, np.zeros(1024, np.int64), inside)
    return inside


def grid_size(axes: Sequence[Axis], bins: int) -> list[int]:
    """The steps along each axis. The last entry of a biexponential's table is one of its own."""
    return [bins + isinstance(axis.transform, Biex) for axis in axes]


def grid_offsets(region: Polygon | Ellipsoid) -> Floats:
    """For each axis, what is added to a position on the grid before it is truncated."""
    rounds = (
        isinstance(axis.transform, Linear | Log) and not region.truncated for axis in region.axes
    )
    return np.array([0.5 * rounded + _TIE for rounded in rounds])


@kernel()
def _look_up(
    xs: Floats, ys: Floats, bins: int, offsets: Floats, mask: Bools, inside: Bools
) -> None:
    last_x, last_y = mask.shape[0] - 1.0, mask.shape[1] - 1.0
    for i in range(xs.size):
        x, y = xs[i] * bins + offsets[0], ys[i] * bins + offsets[1]
        known = (x == x) & (y == y)
        x, y = x if x > 0 else 0.0, y if y > 0 else 0.0
        x, y = x if x < last_x else last_x, y if y < last_y else last_y
        inside[i] = known & mask[np.int32(x), np.int32(y)]


@dataclass(frozen=True)
class _GridPolygon:
    """A polygon with whole numbers for corners, in which events are looked up by their bin."""

    axes: tuple[Axis, ...]
    corners: Floats
    bins: int
    offsets: Floats

    @cached_property
    def mask(self) -> Bools:
        mask = np.zeros(grid_size(self.axes, self.bins), dtype=bool)
        ends = np.clip([self.corners.min(axis=0), self.corners.max(axis=0) + 1], 0, mask.shape)
        box = tuple(map(slice, *ends.astype(int)))
        squares = np.mgrid[box].astype(np.float64)
        verdicts = _exact_polygon(self.corners, [axis.ravel() for axis in squares])
        mask[box] = verdicts.reshape(squares.shape[1:])
        return mask

    def __call__(self, positions: Sequence[Floats]) -> Bools:
        inside = np.empty(len(positions[0]), dtype=bool)
        _look_up(positions[0], positions[1], self.bins, self.offsets, self.mask, inside)
        return inside


def _polygon_test(region: Polygon) -> RegionTest:
    vertices = np.array(region.vertices, dtype=np.float64)
    if len(vertices) < 3:
        raise ValueError("its polygon has fewer than three corners")
    if len(vertices) > MAX_CORNERS:
        raise ValueError(f"its polygon has more than {MAX_CORNERS:,} corners")
    if not (np.abs(vertices) < 1e100).all():
        raise ValueError("a corner of its polygon is off the scale")
    if region.bins is None:
        return partial(_exact_polygon, vertices)
    offsets = grid_offsets(region)
    return _GridPolygon(
        region.axes, np.floor(vertices * region.bins + offsets), region.bins, offsets
    )


def outline_vertices(region: Region) -> Floats:
    """The corners of a region of one or two axes, in turn. Open sides are infinite."""
    if isinstance(region, Polygon):
        return np.array(region.vertices)
    if isinstance(region, Rectangle):
        left, bottom = (*region.low, -math.inf)[:2]
        right, top = (*region.high, math.inf)[:2]
        return np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
    radii = ellipse_radii(region)
    major, minor = np.linalg.norm(radii, axis=0)
    # Even angles seen from the centre, which is how FlowJo turns an ellipse into a polygon.
    angles = np.linspace(0, 2 * np.pi, _OUTLINE_POINTS, endpoint=False)
    on_circle = np.column_stack([np.cos(angles) / major, np.sin(angles) / minor])
    return region.centre + on_circle / np.linalg.norm(on_circle, axis=1, keepdims=True) @ radii.T
