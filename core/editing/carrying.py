"""Shapes carried from one sample's axes to another's."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..cohort import Cohort
from ..cytometry.shapes import (
    Axis,
    Ellipsoid,
    Listed,
    Member,
    Polygon,
    Rectangle,
    Region,
    Shape,
    parts,
    with_parts,
)
from ..errors import CannotAnswer
from .axes import WHOLE_PLOT, axis_name, axis_unit, same_scale, workspace_axes

_FLOWJO_GRID = 256


def own_axis(cohort: Cohort, axis: Axis, source: str, target: str) -> Axis:
    """The axis that ``target`` has for the marker of an axis of ``source``; else `same_scale`."""
    borrowed = same_scale(cohort, axis, source, target)
    own = workspace_axes(cohort, target).get(axis_name(cohort, source, axis), [])
    fitting = [one for one in own if bool(one.compensation) == bool(borrowed.compensation)]
    return borrowed if borrowed in own else next(iter(fitting), borrowed)


def convert(
    cohort: Cohort, positions: Floats, source: tuple[str, Axis], target: tuple[str, Axis]
) -> Floats:
    """Positions on one sample's axis as those of equal values on another's. An edge stays one."""
    old, new = source[1], target[1]
    ratio = axis_unit(cohort, *target) / axis_unit(cohort, *source)
    if (old.transform, old.limits, ratio) == (new.transform, new.limits, 1):
        return positions
    finite = np.isfinite(positions)
    moved = new.transform.apply(old.transform.invert(np.where(finite, positions, 0.0)) * ratio)
    if np.isfinite([*old.limits, *new.limits]).all():
        moved = np.where(positions <= old.limits[0], np.minimum(moved, new.limits[0]), moved)
        moved = np.where(positions >= old.limits[1], np.maximum(moved, new.limits[1]), moved)
    # On a logarithmic scale, zero and less have no position.
    floor = new.limits[0] if math.isfinite(new.limits[0]) else -1.0
    return np.where(finite, np.where(np.isneginf(moved), floor, moved), positions)


def carry(cohort: Cohort, shape: Shape, source: str, target: str) -> Shape:
    """A shape of one sample as a shape of another, on that sample's own axes.

    Corners keep their values in the instrument's units, as when a gate is copied in FlowJo.

    Raises
    ------
    CannotAnswer
        If ``target`` lacks a marker, or the shape is a list of the events of ``source``.
    """
    if source == target:
        return shape

    def move(part: Region | Member | Listed) -> Shape:
        if isinstance(part, Listed):
            raise CannotAnswer(f"The gate has no shape: it is a list of the events of {source}.")
        if isinstance(part, Member):
            names = {cohort.gating.own_path(source, gate): gate for gate in cohort.gates}
            return Member(cohort.gating.own_path(target, names[part.path]))
        axes = tuple(own_axis(cohort, axis, source, target) for axis in part.axes)
        return carried_to(cohort, part, source, target, axes)

    return with_parts(shape, move)


def carried_to(
    cohort: Cohort, region: Region, source: str, target: str, axes: tuple[Axis, ...]
) -> Region:
    """A region of ``source`` on these axes of ``target``, which show the same markers."""

    def moved(points: Sequence[Sequence[float]] | Floats) -> Floats:
        columns = zip(np.array(points, float).T, region.axes, axes, strict=True)
        return np.column_stack(
            [convert(cohort, c, (source, a), (target, b)) for c, a, b in columns]
        )

    if isinstance(region, Rectangle):
        low, high = moved([region.low, region.high]).tolist()
        return Rectangle(axes, tuple(low), tuple(high)).open_at_edges()
    if isinstance(region, Polygon):
        corners = tuple(map(tuple, moved(region.vertices).tolist()))
        region = replace(region, axes=(axes[0], axes[1]), vertices=corners)
    elif [a.transform for a in axes] == [a.transform for a in region.axes]:
        region = replace(region, axes=axes)
    else:
        # It keeps its extent along each axis, and its tilt.
        reach = np.sqrt(np.diag(region.covariance))
        low, high = moved(np.array([region.centre - reach, region.centre + reach]))
        stretch = (high - low) / (2 * reach)
        covariance = tuple(map(tuple, (np.outer(stretch, stretch) * region.covariance).tolist()))
        centre = tuple(((low + high) / 2).tolist())
        region = replace(region, axes=axes, centre=centre, covariance=covariance)
    bounded = all(axis.limits == WHOLE_PLOT for axis in axes)
    return region if bounded else replace(region, bins=None)


def as_in_workspace(cohort: Cohort, sample: str, region: Region) -> Region:
    """A new region, gated on the grid that the sample's program would gate it on."""
    gate_set = cohort.gating.imported_gates(sample)
    if isinstance(region, Rectangle) or any(axis.limits != WHOLE_PLOT for axis in region.axes):
        return region
    others = (part for gate in gate_set.gates for part in parts(gate.shape))
    grids = [(p.bins, p.truncated) for p in others if isinstance(p, Polygon | Ellipsoid)]
    usual = (_FLOWJO_GRID if gate_set.axes else None, False)
    bins, truncated = max(grids, key=grids.count, default=usual)
    return replace(region, bins=bins, truncated=truncated)
