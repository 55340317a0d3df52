"""Edits as `Study.edit` takes them: gates by the names that are typed, in instrument units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..cohort import Cohort, Proposal
from ..cytometry.quadrants import quadrants_at
from ..cytometry.shapes import Axis, Ellipsoid, Polygon, Rectangle, Region, Shape
from ..errors import InputError
from ..lookup import not_found
from . import changes, hierarchy
from .axes import as_in_workspace, axis_unit, channel_names
from .plots import SampleGates, plot_on

_SOURCE = "edit"
_FORMS = {
    "bounds": "one or two markers, each with (low, high)",
    "polygon": "two markers, each with its values at the same three or more corners",
    "ellipse": "two markers, each with (low, high)",
    "quadrants": "two markers, each with one value",
}


def typed_change(
    cohort: Cohort, population: str, samples: Sequence[str], asked: Mapping[str, Any]
) -> Proposal:
    """The change that the one given entry of ``asked`` describes."""
    given = {name: value for name, value in asked.items() if value not in (None, False)}
    if len(given) != 1 or not samples:
        remedy = f"Name at least one sample, and give one of {', '.join(asked)}."
        raise InputError(_SOURCE, "it must say what to change, and where", remedy)
    ((what, value),) = given.items()
    if what in _FORMS:
        return _shaped(cohort, population, samples, what, value)
    if what in hierarchy.BOOLEAN:
        return _combined(cohort, population, samples, what, value)
    gate = _find(cohort, population)
    match what:
        case "copy_from":
            source = cohort.gating.find_sample(value, "copy_from")
            return changes.copy_gate(cohort, source, gate, samples)
        case "rename":
            return changes.rename(cohort, gate, value, samples)
        case "swap":
            return changes.swap(cohort, gate, _find(cohort, value), samples)
        case "parent":
            parent = _find(cohort, value) if value.strip("/") else None
            return hierarchy.reparent(cohort, gate, parent, samples)
        case "delete":
            return hierarchy.delete(cohort, gate, samples)
    return changes.restore(cohort, gate, samples)


def _find(cohort: Cohort, typed: str) -> str:
    return cohort.gating.find_gate(typed, _SOURCE)


def _combined(
    cohort: Cohort, population: str, samples: Sequence[str], how: str, typed: str | Sequence[str]
) -> Proposal:
    """``population`` is the parent of combinations, or else the path or the name of the gate."""
    operands = [_find(cohort, gate) for gate in ([typed] if isinstance(typed, str) else typed)]
    above, slash, name = population.rpartition("/")
    if how == "combinations":
        above, slash = population.strip("/"), population
    parent = _find(cohort, above) if above else None
    parent = parent if slash else hierarchy.common_parent(cohort, operands)
    return hierarchy.combine(cohort, how, operands, parent, name, samples)


def _shaped(
    cohort: Cohort, population: str, samples: Sequence[str], kind: str, values: Mapping[str, Any]
) -> Proposal:
    gates = SampleGates(cohort, samples[0])
    names = list(channel_names(cohort, gates.sample))
    markers = [cohort.data.panel.find(typed, names) or "" for typed in values]
    if "" in markers:
        raise not_found(_SOURCE, "marker", list(values)[markers.index("")], names)
    if kind == "quadrants":
        return _quadrants(gates, population, samples, markers, values)
    gate, (above, _, name) = cohort.index.find(population), population.strip("/").rpartition("/")
    parent = gates.parent(gate) if gate else _find(cohort, above) if above else None
    region = _region(gates, kind, plot_on(gates, parent, markers).axes, values)
    if gate is None:
        return changes.draw(cohort, gates.sample, parent, {name: region}, samples)
    if gate in gates.shapes and len(changes.moving_together(cohort, gates.sample, gate)) > 1:
        raise InputError(_SOURCE, f"{gate} is a part of a quadrant", "Move it with quadrants=.")
    return changes.reshape(cohort, gates.sample, {gate: region}, samples, how="redrawn")


def _quadrants(
    gates: SampleGates,
    population: str,
    samples: Sequence[str],
    markers: list[str],
    values: Mapping[str, Any],
) -> Proposal:
    """Move the quadrant that ``population`` is a part of, or else divide ``population``."""
    cohort, gate = gates.cohort, _find(gates.cohort, population) if population else None
    if gate in gates.shapes:
        plot = plot_on(gates, gates.parent(gate), markers)
        together = changes.moving_together(cohort, gates.sample, gate)
        boxes = {g: s for g, s in plot.drawn.items() if g in together and isinstance(s, Rectangle)}
        if len(boxes) > 1:
            at = _positions(gates, "quadrants", plot.axes, values)[:, 0].tolist()
            moved = {name: _meeting_at(box, at) for name, box in boxes.items()}
            return changes.reshape(cohort, gates.sample, moved, samples)
    axes = plot_on(gates, gate, markers).axes
    across, up = _positions(gates, "quadrants", axes, values)[:, 0].tolist()
    parts = quadrants_at(axes[0], axes[1], across, up)
    shapes: dict[str, Shape] = {
        f"{markers[0]}{s[0]} {markers[1]}{s[1]}": p for s, p in parts.items()
    }
    return changes.draw(cohort, gates.sample, gate, shapes, samples)


def _meeting_at(box: Rectangle, at: Sequence[float]) -> Rectangle:
    low, high = (
        tuple(old if math.isinf(old) else new for old, new in zip(side, at, strict=True))
        for side in (box.low, box.high)
    )
    return replace(box, low=low, high=high)


def _region(
    gates: SampleGates, kind: str, axes: tuple[Axis, ...], values: Mapping[str, Any]
) -> Region:
    places = _positions(gates, kind, axes, values)
    region: Region
    if kind == "bounds":
        low, high = places.T.tolist()
        region = Rectangle(axes, tuple(low), tuple(high)).open_at_edges()
    elif kind == "polygon":
        region = Polygon((axes[0], axes[1]), tuple(map(tuple, places.T.tolist())))
    else:
        covariance = np.diag((np.diff(places)[:, 0] / 2) ** 2).tolist()
        region = Ellipsoid(axes, tuple(places.mean(axis=1).tolist()), tuple(map(tuple, covariance)))
    return as_in_workspace(gates.cohort, gates.sample, region)


def _positions(
    gates: SampleGates, kind: str, axes: tuple[Axis, ...], values: Mapping[str, Any]
) -> Floats:
    """Axes × values."""
    refusal = InputError(_SOURCE, f"{kind} cannot be read", f"Give {_FORMS[kind]}.")
    try:
        table = np.array([np.atleast_1d(row) for row in values.values()], float, ndmin=2)
    except (TypeError, ValueError):
        raise refusal from None
    width = {"quadrants": 1, "polygon": table.shape[-1]}.get(kind, 2)
    fits = table.shape == (2, width) or (kind == "bounds" and table.shape == (1, 2))
    if not fits or np.isnan(table).any() or (kind != "bounds" and np.isinf(table).any()):
        raise refusal
    units = (axis_unit(gates.cohort, gates.sample, axis) for axis in axes)
    rows = zip(axes, units, table.tolist(), strict=True)
    return np.array([[axis.position(unit * v) for v in row] for axis, unit, row in rows])
