"""The sides of the gates on one plot, and how they move without tearing apart or crossing.

Coordinates are shares of the plot's width. A range on a histogram is a rectangle that is open
above and below.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..cytometry.redraw import with_coordinates
from ..cytometry.regions import outline_vertices
from ..cytometry.shapes import Polygon, Rectangle, Region

POINTS = 6
"""Points on each side, at which its movement is fitted."""
TOUCH = 0.012
"""Sides that run this close are one border: three channels of FlowJo's 256."""
UNLIMITED = np.array([[-np.inf, np.inf]] * 2)
_FREE_CORNERS, _ROUND_CORNERS = 24, 16
"""An ellipse, or a polygon with more corners than the first, is only shifted and stretched. It is
then measured at as many as the second."""
_OPEN = 50.0  # where an open side is taken to end
_IN_SIGHT = (-0.1, 1.1)
_STIFFNESS = 0.03  # holds a corner to the common shift where its sides do not place it
_SHORT = 0.015  # a side this short is often a slip of the mouse: it follows its neighbours
_GLUE = 1e4  # the weight that keeps a shared border together
_SAME_WAY = 0.6  # the least cosine between the normals of two gates' corresponding sides
_PARALLEL = 0.95
_OVERLAP = 0.002  # how much deeper than before a gate may reach into its neighbour
_SHORTEST = 0.25  # of its length: a side that shrinks further is about to turn over


@dataclass(frozen=True)
class Borders:
    """The sides of some regions, as linear functions of the coordinates that may change.

    Attributes
    ----------
    limits
        2 × 2: where events pile up on each axis. A corner on or beyond a limit stays there.
    ends
        Sides × 2 × 2: each side's first and last point.
    normals, owners
        Each side's outward direction, and the place of its region.
    """

    regions: tuple[Region, ...]
    limits: Floats
    ends: Floats
    normals: Floats
    owners: Ints
    _corner_bases: tuple[Floats, ...]
    _end_bases: Floats
    _shifts: Floats

    @classmethod
    def of(
        cls, regions: Sequence[Region], limits: Floats = UNLIMITED, *, rigid: bool = False
    ) -> "Borders":
        """The borders of regions on one or two axes. Equal bounds of rectangles stay equal.

        With ``rigid``, a polygon can only be shifted and stretched.
        """
        keys: dict[_Key, int] = {}
        outlines = [_outline(one, place, limits, keys, rigid) for place, one in enumerate(regions)]
        bases, sides = [], []
        for place, (corners, terms) in enumerate(outlines):
            basis = np.zeros((len(corners), 2, len(keys)))
            for corner, axis, column, factor in terms:
                basis[corner, axis, column] = factor
            bases.append(basis)
            sides.append(_sides(corners, basis, place))
        ends, normals, owners, end_bases = map(np.concatenate, zip(*sides, strict=True))
        shifts = np.array([[key[0] == "x", key[0] == "y"] for key in keys], float)
        return cls(
            tuple(regions),
            limits,
            ends,
            normals,
            owners,
            tuple(bases),
            end_bases,
            shifts.reshape(-1, 2),
        )

    @cached_property
    def points(self) -> Floats:
        """Sides × `POINTS` × 2, spread over the part of each side that is in sight."""
        return self._along(self.ends)

    def moved(self, offsets: Floats, weights: Floats) -> "Borders":
        """The regions whose sides have come nearest to moving outwards by ``offsets``.

        Shared borders stay shared. Where neighbours would come to overlap, or an outline would
        turn over, all the regions keep closer to their common shift.

        Parameters
        ----------
        offsets, weights
            For each side (sides × 1), or for each of its `points`.
        """
        shape, count = self.points.shape[:2], len(self._shifts)
        if not count:
            return self
        rows = np.einsum("sd,skdp->skp", self.normals, self._along(self._end_bases))
        rows, wanted = rows.reshape(-1, count), np.broadcast_to(offsets, shape).ravel()
        lengths = np.hypot(*(self.ends[:, 1] - self.ends[:, 0]).T)[:, None]
        weights = weights * np.minimum(lengths / (2 * _SHORT), 1) ** 2
        weighted = rows.T * (np.broadcast_to(weights, shape).ravel() / POINTS)
        normal, pull = weighted @ rows, weighted @ wanted
        rigid = self._shifts.T @ normal @ self._shifts + 1e-9 * np.eye(2)
        common = self._shifts @ np.linalg.solve(rigid, self._shifts.T @ pull)
        gaps = self._contact_rows(rows)
        strains = (
            np.diff(self._end_bases, axis=1)[:, 0] * (_SHORT / lengths.clip(min=1e-4))[..., None]
        )
        strains = strains.reshape(-1, count)
        normal += _STIFFNESS * np.eye(count) + _GLUE * gaps.T @ gaps + strains.T @ strains
        free = np.linalg.solve(normal, pull + _STIFFNESS * common)
        for share in (1.0, 0.7, 0.4):
            change = share * free + (1 - share) * common
            if self._keeps_outlines(change) and self._keeps_apart(found := self._changed(change)):
                return found
        return self._changed(common) if self._keeps_outlines(common) else self

    def offsets_to(self, other: "Borders", partners: Ints) -> Floats:
        """How far outwards each of the `points` lies from the corresponding side of ``other``.

        ``partners`` has the place in ``other`` of each region, or -1. NaN marks a point without
        a corresponding side.
        """
        if not len(other.owners):
            return np.full(self.points.shape[:2], np.nan)
        across, beyond = other._distances(self.points)
        cosines = self.normals @ other.normals.T
        alike = (partners[self.owners][:, None] == other.owners) & (cosines > _SAME_WAY)
        distances = np.hypot(across, beyond) + (1 - cosines[:, None]) * TOUCH * 10
        nearest = np.where(alike[:, None], distances, np.inf).argmin(axis=2)[..., None]
        offsets = np.take_along_axis(-across / cosines.clip(min=_SAME_WAY)[:, None], nearest, 2)
        return np.where(alike.any(axis=1)[:, None], offsets[..., 0], np.nan)

    @cached_property
    def shared(self) -> Floats:
        """For each side, the share of it along which another region lies on its outside."""
        side, point, other = self._contacts
        facing = (self.normals[side] * self.normals[other]).sum(axis=1) < 0
        found = np.zeros(self.points.shape[:2])
        found[side[facing], point[facing]] = 1
        return found.mean(axis=1)

    @cached_property
    def depths(self) -> Floats:
        """Regions × regions: how far the outline of one reaches into the other."""
        found = np.zeros((len(self.regions),) * 2)
        for place in np.unique(self.owners) if len(self.regions) > 1 else ():
            own = self.owners == place
            across, beyond = (part[..., own] for part in self._own_distances)
            distances = np.hypot(across, beyond)
            # At a corner two sides are equally near; the one that is faced more squarely tells.
            nearest = (distances + 1e-6 * beyond).argmin(axis=2)[..., None]
            depth = np.take_along_axis(np.where(across < 0, distances, 0), nearest, 2)
            np.maximum.at(found[:, place], self.owners, depth.max(axis=(1, 2)))
        return np.maximum(found, found.T)

    @cached_property
    def _fractions(self) -> Floats:
        start, step = self.ends[:, 0], self.ends[:, 1] - self.ends[:, 0]
        crossings = (np.array(_IN_SIGHT)[:, None, None] - start) / np.where(step, step, 1e-12)
        first = crossings.min(axis=0).max(axis=1).clip(0, 1)
        last = crossings.max(axis=0).min(axis=1).clip(0, 1)
        first, last = np.where(first < last, first, 0), np.where(first < last, last, 1)
        return first[:, None] + (last - first)[:, None] * (np.arange(POINTS) + 0.5) / POINTS

    def _along(self, at_ends: Floats) -> Floats:
        """What is given at the two ends of each side, at its points."""
        shares = self._fractions.reshape(-1, POINTS, *[1] * (at_ends.ndim - 2))
        return (1 - shares) * at_ends[:, :1] + shares * at_ends[:, 1:]

    def _distances(self, points: Floats) -> tuple[Floats, Floats]:
        """Points × sides: how far outside each side's line a point lies, and beyond its ends."""
        start, step = self.ends[:, 0], self.ends[:, 1] - self.ends[:, 0]
        lengths = np.hypot(*step.T)
        tangents = step / lengths[:, None]
        along = points @ tangents.T - (start * tangents).sum(axis=1)
        across = points @ self.normals.T - (start * self.normals).sum(axis=1)
        return across, np.maximum(-along, along - lengths).clip(min=0)

    @cached_property
    def _own_distances(self) -> tuple[Floats, Floats]:
        return self._distances(self.points)

    @cached_property
    def _contacts(self) -> tuple[Ints, ...]:
        """The side and the point that touch a side of another region, and that side."""
        across, beyond = self._own_distances
        parallel = np.abs(self.normals @ self.normals.T) > _PARALLEL
        pairs = parallel & (self.owners[:, None] != self.owners)
        return np.nonzero((np.abs(across) < TOUCH) & (beyond == 0) & pairs[:, None])

    def _contact_rows(self, rows: Floats) -> Floats:
        """For each contact, how the coordinates open a gap in it."""
        side, point, other = self._contacts
        start, step = self.ends[other, 0], self.ends[other, 1] - self.ends[other, 0]
        share = ((self.points[side, point] - start) * step).sum(axis=1) / (step**2).sum(axis=1)
        at_ends = np.einsum("cd,cedp->ecp", self.normals[side], self._end_bases[other])
        theirs = (1 - share[:, None]) * at_ends[0] + share[:, None] * at_ends[1]
        return rows[side * POINTS + point] - theirs

    def _keeps_outlines(self, change: Floats) -> bool:
        step, moves = self.ends[:, 1] - self.ends[:, 0], self._end_bases @ change
        lengths = (step**2).sum(axis=1)
        kept = ((step + moves[:, 1] - moves[:, 0]) * step).sum(axis=1) / lengths
        boxes = [one for one in self._regions_after(change) if isinstance(one, Rectangle)]
        ordered = all(np.less(box.low, box.high).all() for box in boxes)
        return ordered and bool((kept > _SHORTEST)[lengths > TOUCH**2].all())

    def _keeps_apart(self, after: "Borders") -> bool:
        apart = self.depths < TOUCH
        return bool((after.depths <= self.depths + _OVERLAP)[apart].all())

    def _changed(self, change: Floats) -> "Borders":
        return Borders.of(self._regions_after(change), self.limits)

    def _regions_after(self, change: Floats) -> list[Region]:
        return [
            _displaced(region, basis @ change)
            for region, basis in zip(self.regions, self._corner_bases, strict=True)
        ]


_Key = tuple[object, ...]
"""Names a coordinate that may change. It begins with x or y if it is a position."""
_Term = tuple[int, int, int, float]
"""A corner, an axis, a coordinate that may change, and how far that moves the corner."""


def _is_round(region: Region) -> bool:
    if isinstance(region, Polygon):
        return len(region.vertices) > _FREE_CORNERS
    return not isinstance(region, Rectangle)


def _corners(region: Region) -> Floats:
    corners = outline_vertices(region)
    if _is_round(region):
        return corners[np.linspace(0, len(corners), _ROUND_CORNERS, endpoint=False).astype(int)]
    return corners


def _outline(
    region: Region, place: int, limits: Floats, keys: dict[_Key, int], rigid: bool
) -> tuple[Floats, list[_Term]]:
    """A region's corners and how they move. New coordinates are numbered in ``keys``."""
    corners, terms = _corners(region), list[_Term]()
    whole = _is_round(region) or (rigid and isinstance(region, Polygon))
    centre = corners.mean(axis=0) if whole else None
    for at, corner in enumerate(corners.tolist()):
        for axis, (name, value) in enumerate(zip("xy", corner, strict=True)):
            moves: dict[_Key, float]
            if centre is not None:
                moves = {(name, place): 1.0, ("stretch", name, place): value - centre[axis]}
            elif not limits[axis, 0] < value < limits[axis, 1]:
                moves = {}
            elif isinstance(region, Rectangle):
                moves = {(name, "bound", round(value, 6)): 1.0}
            else:
                moves = {(name, *corner): 1.0}
            terms += [(at, axis, keys.setdefault(k, len(keys)), by) for k, by in moves.items()]
    return corners, terms


def _sides(corners: Floats, basis: Floats, place: int) -> tuple[Floats, Floats, Ints, Floats]:
    pairs = np.column_stack(
        [np.arange(len(corners)), np.arange(1, len(corners) + 1) % len(corners)]
    )
    exact = corners[pairs]
    ends = np.where(np.isinf(exact), np.sign(exact) * _OPEN, exact)
    steps = ends[:, 1] - ends[:, 0]
    turn = np.sum(ends[:, 0, 0] * ends[:, 1, 1] - ends[:, 1, 0] * ends[:, 0, 1])
    lengths = np.hypot(*steps.T)
    real = (lengths > 1e-9) & ~(np.isinf(exact[:, 0]) & (exact[:, 0] == exact[:, 1])).any(axis=1)
    normals = steps[real, ::-1] * (1, -1) / lengths[real, None] * (1 if turn >= 0 else -1)
    return ends[real], normals, np.full(real.sum(), place), basis[pairs[real]]


def _displaced(region: Region, moves: Floats) -> Region:
    """The region with each of its `_corners` moved."""
    before = _corners(region)
    after = before + moves
    if _is_round(region):
        scale = np.ptp(after, axis=0) / np.ptp(before, axis=0).clip(min=1e-12)
        shift = after.mean(axis=0) - scale * before.mean(axis=0)
        return with_coordinates(region, lambda axis, values: values * scale[axis] + shift[axis])
    if isinstance(region, Polygon):
        return replace(region, vertices=tuple(map(tuple, after.tolist())))
    size = len(region.axes)
    return Rectangle(region.axes, tuple(after[0, :size].tolist()), tuple(after[2, :size].tolist()))
