"""Shapes carried from one sample's axes to another's."""

from dataclasses import replace

from ..cohort import Cohort
from ..cytometry.redraw import on_axes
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
    pairs = zip(region.axes, axes, strict=True)
    factors = [
        axis_unit(cohort, target, new) / axis_unit(cohort, source, old) for old, new in pairs
    ]
    region = on_axes(region, axes, factors)
    if isinstance(region, Rectangle):
        return region.open_at_edges()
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
