"""The axes on which a sample is plotted, and shapes carried to another sample's.

An axis is named by its marker, so that it is found in samples whose detectors differ.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints
from ..cohort import DEFAULT_TOP, Cohort, DrawnGates, cached
from ..cytometry.compensation import Compensation, find_channel
from ..cytometry.gating import axis_column, bind_axis, stored_unit
from ..cytometry.markers import is_scatter
from ..cytometry.redraw import on_axes
from ..cytometry.scales import default_transform, parse_transform
from ..cytometry.shapes import (
    Axis,
    Ellipsoid,
    Listed,
    Member,
    Polygon,
    Rectangle,
    Region,
    Shape,
    axes_of,
    parts,
    with_parts,
)
from ..cytometry.transforms import Arcsinh, Identity, Linear, Transform
from ..errors import CannotAnswer

WHOLE_PLOT = (0.0, 1.0)
_SAMPLES_FOR_A_SCALE = 6  # spread over the cohort; each costs the reading of a preview
_EVENTS_FOR_A_SCALE = 10_000  # of each sample
_SHOWN_PERCENTILES = (0.05, 99.95)
_MARGIN = 0.06  # of the span of those percentiles, on each side
_FLOWJO_GRID = 256


@cached
def channel_names(cohort: Cohort, sample: str) -> dict[str, int]:
    """Every column of a sample by its marker, or by its own name if it has none, such as Time."""
    markers = {column: name for name, column in cohort.data.panel.columns[sample].items()}
    channels = cohort.data.samples[sample].channels
    return {
        markers.get(column, one.name): column for column, one in enumerate(channels) if one.name
    }


def axis_name(cohort: Cohort, sample: str, axis: Axis) -> str:
    """The marker that one of a sample's axes shows."""
    if axis.ratio:
        return f"{axis.channel} / {axis.ratio.denominator}"
    column, names = _column(cohort, sample, axis), channel_names(cohort, sample)
    if column is not None and cohort.data.samples[sample].channels[column].unmixed:
        shared = axis.compensation in (True, shared_matrix(cohort, sample))
        if not shared or find_channel(axis.channel, [_outputs(cohort, sample)[column]]) is None:
            return axis.channel  # A raw detector is not the dye that has taken its column.
    return next((name for name in names if names[name] == column), axis.channel)


@cached
def workspace_axes(cohort: Cohort, sample: str) -> dict[str, list[Axis]]:
    """A sample's axes by marker: first those of its gates, then the others of its workspace."""
    gate_set, found = cohort.gating.gate_set(sample), dict[str, list[Axis]]()
    used = (axis for gate in gate_set.gates for axis in axes_of(gate.shape))
    others = sorted(gate_set.axes, key=lambda axis: not axis.compensation)
    for axis in dict.fromkeys([*used, *others]):
        if _column(cohort, sample, axis) is not None:
            found.setdefault(axis_name(cohort, sample, axis), []).append(axis)
    return found


def marker_axis(cohort: Cohort, sample: str, marker: str) -> Axis:
    """The axis on which a marker is plotted.

    It is the sample's own, or else that of another sample, or else one that fits the events.
    """
    if own := workspace_axes(cohort, sample).get(marker):
        return own[0]
    for other in (*spread(cohort.gated), *spread(cohort.borrowed)):
        if axes := workspace_axes(cohort.joint, other).get(marker):
            return same_scale(cohort.joint, axes[0], other, sample)
    transform = _fitted_scale(cohort, marker, sample)
    return replace(bare_axis(cohort, sample, marker), transform=transform, limits=WHOLE_PLOT)


def same_scale(cohort: Cohort, axis: Axis, source: str, target: str) -> Axis:
    """An axis of ``source`` for the same marker in ``target``, with that sample's matrix."""
    if source == target:
        return axis
    marker = axis_name(cohort, source, axis)
    if axis.ratio:
        if _column(cohort, target, axis) is None:
            raise _lacks(target, marker)
        return replace(axis, compensation=bool(axis.compensation))
    bare = bare_axis(cohort, target, marker, compensated=not is_raw(cohort, source, axis))
    return replace(axis, channel=bare.channel, compensation=bare.compensation)


def positions(cohort: Cohort, sample: str, axis: Axis, rows: Ints) -> Floats:
    """Where these rows of the sample's preview lie on one of its axes."""
    return event_positions(cohort, sample, axis, cohort.gating.raw_preview(sample)["events"], rows)


def event_positions(cohort: Cohort, sample: str, axis: Axis, events: Floats, rows: Ints) -> Floats:
    """As `positions`, for rows of any events as the sample's file holds them."""
    source, matrix = cohort.data.samples[sample].source, shared_matrix(cohort, sample)
    with np.errstate(all="ignore"):
        return bind_axis(axis, matrix, source).positions(np.ascontiguousarray(events), rows)


def shown_range(cohort: Cohort, sample: str, axis: Axis) -> tuple[float, float]:
    """The ends of a plot: the axis's own, or else such that the cohort's events are in sight."""
    if np.isfinite(axis.limits).all():
        return axis.limits
    return _ends(np.concatenate(list(_pooled(cohort, sample, axis).values())))


def spread(samples: Sequence[str]) -> list[str]:
    """A few samples from all over a cohort."""
    places = np.linspace(0, len(samples) - 1, min(len(samples), _SAMPLES_FOR_A_SCALE))
    return [samples[round(place)] for place in places]


def bare_axis(cohort: Cohort, sample: str, marker: str, *, compensated: bool = True) -> Axis:
    """A marker's values in the instrument's units."""
    if (column := channel_names(cohort, sample).get(marker)) is None:
        own = cohort.data.samples[sample]
        if own.unmixed and marker in (channel.name for channel in own.source.channels):
            return Axis(marker)
        raise _lacks(sample, marker)
    dye = cohort.data.samples[sample].channels[column].unmixed  # It has no raw values of its own.
    output = _outputs(cohort, sample).get(column) if compensated or dye else None
    if output is None:
        return Axis(cohort.data.samples[sample].source.channels[column].name)
    return Axis(output, compensation=True)


def is_raw(cohort: Cohort, sample: str, axis: Axis) -> bool:
    """Whether the axis does without a matrix that there is for its channel."""
    return not axis.compensation and _column(cohort, sample, axis) in _outputs(cohort, sample)


def shared_matrix(cohort: Cohort, sample: str) -> Compensation | None:
    """The matrix that the sample's compensated axes use."""
    own = cohort.data.samples[sample]
    drawn_with = own.gates.gate_set.compensation if isinstance(own.gates, DrawnGates) else None
    return drawn_with or own.compensation


def axis_unit(cohort: Cohort, sample: str, axis: Axis) -> float:
    """What the axis shows for a value of 1, as the channel is read."""
    column = _column(cohort, sample, axis)
    if axis.gain is None or column is None:
        return 1.0
    return axis.gain / stored_unit(cohort.data.samples[sample].source, column)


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


def _pooled(cohort: Cohort, sample: str, axis: Axis) -> dict[str, Floats]:
    """Some positions in each of a few samples that have the marker. No gate changes them."""
    marker = axis_name(cohort, sample, axis)
    holders = [one for one in cohort.samples if marker in channel_names(cohort, one)]
    return {
        name: _some_positions(cohort, name, same_scale(cohort, axis, sample, name))
        for name in spread(holders or [sample])
    }


@cached(key=lambda cohort, sample, axis: (cohort.data.samples[sample].events_key, axis))
def _some_positions(cohort: Cohort, sample: str, axis: Axis) -> Floats:
    rows = np.flatnonzero(cohort.gating.raw_preview(sample)["uniform"])
    values = positions(cohort, sample, axis, rows[:: len(rows) // _EVENTS_FOR_A_SCALE + 1])
    return values[np.isfinite(values)]


def _ends(values: Floats) -> tuple[float, float]:
    low, high = np.percentile(values if len(values) else [0], _SHOWN_PERCENTILES).tolist()
    margin = _MARGIN * ((high - low) or 1.0)
    digits = 1 - math.floor(math.log10(margin))
    return round(low - margin, digits), round(high + margin, digits)


def _fitted_scale(cohort: Cohort, marker: str, sample: str) -> Transform:
    """The marker's transform in the analysis, stretched so that the events lie from 0 to 1."""
    pooled = _pooled(cohort, sample, bare_axis(cohort, sample, marker))
    values, first = np.concatenate(list(pooled.values())), next(iter(pooled))
    source = cohort.data.samples[first].source
    if marker in cohort.markers:
        text = cohort.pipeline.space.scalings[cohort.markers.index(marker)].transform
    elif marker not in cohort.data.panel.columns[first] or cohort.settings.transform == "none":
        text = "none"
    else:
        channel = source.channels[channel_names(cohort, first)[marker]]
        scatter = is_scatter(marker)
        text = default_transform(values, channel=channel, keywords=source.keywords, scatter=scatter)
    transform = parse_transform(text, top=DEFAULT_TOP)
    low, high = _ends(transform.apply(values))
    if isinstance(transform, Arcsinh):
        return Arcsinh(transform.cofactor, -min(low, 0.0), max(high, 1.0) - min(low, 0.0))
    if isinstance(transform, Identity):
        return Linear(0.0 if is_scatter(marker) and high > 0 else low, high)
    return transform


def _lacks(sample: str, marker: str) -> CannotAnswer:
    return CannotAnswer(f"{sample} has no channel for {marker}.")


@cached
def _outputs(cohort: Cohort, sample: str) -> dict[int, str]:
    """The output of the sample's matrix that takes each column."""
    own = cohort.data.samples[sample]
    used = shared_matrix(cohort, sample)
    names = [channel.name for channel in own.source.channels]
    pairs = zip(used.places, used.outputs, strict=True) if used else ()
    return {c: output for place, output in pairs if (c := find_channel(place, names)) is not None}


def _column(cohort: Cohort, sample: str, axis: Axis) -> int | None:
    return axis_column(axis, shared_matrix(cohort, sample), cohort.data.samples[sample].source)
