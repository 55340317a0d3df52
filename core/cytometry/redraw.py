"""A region on other scales of its channels: `on_axes` keeps its corners, and `redraw` its events.

Programs differ in their scales, in whether events pile up at a plot's edge, and in whether a
polygon is applied on a grid. A rectangle fits them all. A straight side of a polygon is a curve
on another scale. Off its grid, a polygon keeps its corners, and not each event on its outline.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..arrays import Bools, Floats
from .regions import MAX_CORNERS, ellipse_radii, grid_offsets, grid_size
from .shapes import Axis, Ellipsoid, Polygon, Rectangle, Region

_BEYOND_EVENTS = 1e12  # in instrument units; no cytometer stores more than 32 bits
_PAST_EDGE = 0.01  # of a plot's width: far enough to take in the events piled up on its edge
_TOLERANCE = 0.5 / 256  # half a step of FlowJo's grid, for a polygon that fills the plot
_LEVEL = 1e-9  # a side that rises less runs along an axis, and is straight on any scale
_TIE = 1e-14
_MOST_HALVINGS = 30


@dataclass(frozen=True)
class AxisChange:
    """An axis and the one that replaces it, whose unit is ``factor`` times smaller."""

    old: Axis
    new: Axis
    factor: float = 1.0

    @property
    def same_scale(self) -> bool:
        return self.old.transform == self.new.transform and math.isclose(self.factor, 1)

    @property
    def limits(self) -> tuple[float, float]:
        """Where events pile up on the old axis, unless they do so on the new one too."""
        alike = self.same_scale and self.old.limits == self.new.limits
        return (-math.inf, math.inf) if alike else self.old.limits

    def convert(self, positions: Floats) -> Floats:
        """Finite positions on the old axis, as those of the same values on the new one."""
        if self.same_scale:
            return positions
        with np.errstate(all="ignore"):
            values = self.old.transform.invert(np.ascontiguousarray(positions))
            return self.new.transform.apply(values * self.factor)

    def corners(self, positions: Floats) -> Floats:
        """As `convert`. A corner on its plot's edge still holds the events that pile up there."""
        found, (low, high), (first, last) = (
            self.convert(positions),
            self.old.limits,
            self.new.limits,
        )
        if math.isfinite(low + first):
            found = np.where(positions <= low, np.fmin(found, first + (positions - low)), found)
        if math.isfinite(high + last):
            found = np.where(positions >= high, np.fmax(found, last + (positions - high)), found)
        # On a logarithmic scale, zero and less have no position.
        found = np.where(np.isneginf(found), first if math.isfinite(first) else -1.0, found)
        return np.where(np.isfinite(found), found, positions)

    def move(self, positions: Floats) -> Floats:
        """Positions on the old axis, on the new one. Infinite ones end up beyond all events."""
        moved = self.convert(np.where(np.isfinite(positions), positions, 0))
        with np.errstate(all="ignore"):
            far = self.new.transform.apply(np.array([-_BEYOND_EVENTS, _BEYOND_EVENTS]))
        edges = np.array(self.new.limits) + np.array([-_PAST_EDGE, _PAST_EDGE])
        low, high = np.nan_to_num(np.where(np.isfinite(edges), edges, far), neginf=-_BEYOND_EVENTS)
        moved = np.where(np.isfinite(positions), moved, positions)
        return np.nan_to_num(moved, neginf=low, posinf=high)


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


def on_axes(region: Region, axes: tuple[Axis, ...], factors: Sequence[float] = ()) -> Region:
    """The region with its corners at the same values of the instrument, on other axes.

    ``factors`` are those of `AxisChange`, where the units differ.
    """
    changes = list(map(AxisChange, region.axes, axes, factors or [1.0] * len(axes)))
    if not all(one.same_scale and one.old.limits == one.new.limits for one in changes):
        region = with_coordinates(region, lambda at, positions: changes[at].corners(positions))
    return replace(region, axes=axes)  # type: ignore[arg-type]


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


def redraw(
    region: Region, changes: Sequence[AxisChange], *, grids: bool, tolerance: float = _TOLERANCE
) -> Region:
    """The region with the same events on other axes.

    Parameters
    ----------
    changes
        One for each of the region's axes.
    grids
        Whether the result may be applied on a grid, as `Polygon` describes.
    tolerance
        How far a side may lie from the curve that it replaces, as a share of the region's size.

    Raises
    ------
    ValueError
        For an ellipsoid of three or more dimensions that the change would bend.
    """
    axes = tuple(change.new for change in changes)
    if isinstance(region, Rectangle):
        low, high = zip(*map(_bounds, changes, region.low, region.high), strict=True)
        return Rectangle(axes, low, high)
    if region.bins and grids and all(change.same_scale for change in changes):
        return replace(region, axes=(axes[0], axes[1]))
    if region.bins:  # Events pile up at the edge of a grid, as at that of a plot.
        changes = [replace(one, old=replace(one.old, limits=(0.0, 1.0))) for one in changes]
    if isinstance(region, Polygon):
        outline = _onto_edges(region)
    elif ellipsoid := _stretched(region, changes, tolerance):
        return ellipsoid
    elif len(axes) == 2:
        angles = np.linspace(0, 2 * np.pi, math.ceil(np.pi / tolerance**0.5), endpoint=False)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        outline = region.centre + circle @ ellipse_radii(region).T
    else:
        raise ValueError("it is an ellipsoid on scales that cannot be kept")
    corners = _curves(_past_limits(outline, changes), changes, tolerance)
    return Polygon((axes[0], axes[1]), tuple((x, y) for x, y in corners.tolist()))


def _bounds(change: AxisChange, low: float, high: float) -> tuple[float, float]:
    first, last = change.old.limits
    if low > last or high <= first:  # Nothing lies beyond the events that pile up.
        low = high = last if low > last else first
    else:
        low, high = -math.inf if low <= first else low, math.inf if high > last else high
    start, stop = change.move(np.array([low, high])).tolist()
    if not change.same_scale:  # Events exactly on a bound must not cross it by rounding.
        start, stop = (at - _TIE * abs(at) for at in (start, stop))
    return start if math.isfinite(low) else low, stop if math.isfinite(high) else high


def _moved(corners: Floats, changes: Sequence[AxisChange]) -> Floats:
    return np.column_stack([change.move(corners[:, at]) for at, change in enumerate(changes)])


def _onto_edges(region: Polygon) -> Floats:
    """The corners. Those in the outer squares of a grid go to its edge, whose events they hold."""
    corners = np.array(region.vertices)
    if not region.bins:
        return corners
    squares = np.floor(corners * region.bins + grid_offsets(region))
    last = np.array(grid_size(region.axes, region.bins)) - 1
    corners = np.where(squares <= 0, np.minimum(corners, 0), corners)
    return np.where(squares >= last, np.maximum(corners, 1), corners)


def _stretched(
    region: Ellipsoid, changes: Sequence[AxisChange], tolerance: float
) -> Ellipsoid | None:
    """The ellipsoid on the new axes, if it stays one."""
    centre, slopes = [], []
    for at, change in enumerate(changes):
        reach = math.sqrt(abs(region.covariance[at][at])) or 1.0
        old = region.centre[at] + reach * np.linspace(-1, 1, 5)
        new = change.move(old)
        piled_up = old[0] <= change.limits[0] or old[-1] >= change.limits[1]
        if piled_up or np.abs(np.diff(new, 2)).max() > tolerance * (new[-1] - new[0]):
            return None
        centre.append(float(new[2]))
        slopes.append(1.0 if change.same_scale else (new[-1] - new[0]) / (2 * reach))
    covariance = np.array(region.covariance) * np.outer(slopes, slopes)
    axes = tuple(change.new for change in changes)
    return Ellipsoid(axes, tuple(centre), tuple(map(tuple, covariance.tolist())))


def _past_limits(corners: Floats, changes: Sequence[AxisChange]) -> Floats:
    """The polygon drawn out to infinity wherever it holds events that pile up on a limit."""
    low, high = np.array([change.limits for change in changes]).T
    low, high = low + 1e-12, high - 1e-12  # A side on the limit holds those events.
    if ((corners > low) & (corners < high)).all():
        return corners
    path = []
    for start, stop in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        with np.errstate(all="ignore"):
            crossings = ((np.array([low, high]) - start) / (stop - start)).ravel()
        for shares in pairwise(sorted({0.0, 1.0, *crossings[(crossings > 0) & (crossings < 1)]})):
            piece = start + np.array(shares)[:, None] * (stop - start)
            middle = piece.mean(axis=0)
            path += list(np.where(middle < low, -np.inf, np.where(middle > high, np.inf, piece)))
    points = np.array(path)
    distinct = ~np.isclose(points, np.roll(points, 1, axis=0), rtol=0, atol=1e-14).all(axis=1)
    return points[distinct] if distinct.sum() >= 3 else points


def _curves(corners: Floats, changes: Sequence[AxisChange], tolerance: float) -> Floats:
    """The polygon on the new axes, with its sides halved until they follow their curves."""
    moved = _moved(corners, changes)
    back = [AxisChange(change.new, change.old, 1 / change.factor) for change in changes]
    for _ in range(_MOST_HALVINGS):
        bent = _bent(corners, moved, back, tolerance) | _bent(moved, corners, changes, tolerance)
        sides, following = np.flatnonzero(bent), np.roll(corners, -1, axis=0)
        if not len(sides) or len(corners) + len(sides) > MAX_CORNERS:
            break
        corners = np.insert(corners, sides + 1, (corners[sides] + following[sides]) / 2, axis=0)
        moved = _moved(corners, changes)
    return moved


def _bent(own: Floats, other: Floats, back: Sequence[AxisChange], tolerance: float) -> Bools:
    """Which of a polygon's sides leave their line on one pair of axes if straight on the other."""
    bounded = np.where(np.isfinite(own + other), own, np.nan)
    size = np.fmax(np.fmax.reduce(bounded) - np.fmin.reduce(bounded), 1e-30)
    bent = np.zeros(len(own), np.bool_)
    with np.errstate(invalid="ignore"):
        along = (np.roll(bounded, -1, axis=0) - bounded) / size
        chords = np.roll(other, -1, axis=0) - other
        for share in (0.25, 0.5, 0.75):  # An S-shaped curve meets its chord in the middle.
            off = (_moved(other + share * chords, back) - own) / size
            area = np.abs(along[:, 0] * off[:, 1] - along[:, 1] * off[:, 0])
            bent |= area > tolerance * np.hypot(*along.T)
        return bent & (np.abs(along) > _LEVEL).all(axis=1)
