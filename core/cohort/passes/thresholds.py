"""Where a sample's thresholds lie: at a percentile of its control, gated as the sample is."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Literal

import numpy as np

from ...arrays import Floats
from ...cytometry.gates import Gate, GateSet, skipped_note
from ...cytometry.gating import axis_column, bind, bind_axis
from ...cytometry.names import path_key
from ...cytometry.shapes import AllOf, Axis, GatePath, Listed, Rectangle, axes_of, parts
from ...cytometry.transforms import Identity
from ...errors import CannotAnswer, InputError
from ...formats.events import EventSource, blocks
from ..loading.edits import without_old_counts
from ..loading.sample import Sample, Threshold

State = Literal["follows", "skipped", "by hand", "no side"]
_FEWEST_EVENTS = 100
_ABOVE = 1e-6  # What a bound is raised by, so that events which pile up on it stay below it.


@dataclass(frozen=True)
class Bound:
    """What has become of a `Threshold` in one gate of a sample.

    Unless it ``follows``, the gate is ``skipped`` for a ``reason``, or stays as it is: it was moved
    ``by hand`` since, or has ``no side`` on the marker. ``value`` is on the linear scale, and
    ``events`` are the control's that it was taken of.
    """

    path: GatePath
    threshold: int
    state: State
    reason: str = ""
    axis: int = 0
    is_low: bool = True
    position: float = math.nan
    value: float = math.nan
    events: int = 0


def find_bounds(sample: Sample, gate_set: GateSet) -> Iterator[Bound]:
    """The bounds of a sample's gates as they stand, each after those that it depends on."""
    if not sample.thresholds:
        return
    current = gate_set

    @cache  # The parts of a quadrant share their thresholds.
    def measured(threshold: Threshold, within: GatePath, axis: Axis) -> tuple[float, int]:
        return _percentile(threshold, current, within, axis)

    for gate in bind(gate_set, sample.source).gates:
        for place, one in enumerate(sample.thresholds):
            now = next((own.shape for own in current.gates if own.path == gate.path), None)
            if now is None or path_key(gate.path) not in one.gates:
                continue
            columns = [axis_column(a, gate_set.compensation, sample.source) for a in axes_of(now)]
            if _moved_by_hand(sample, one):
                bound = Bound(gate.path, place, "by hand")
            elif not isinstance(now, Rectangle) or one.column not in columns:
                bound = Bound(gate.path, place, "no side")
            else:
                at, within = columns.index(one.column), gate.path[: -1 - one.above]
                try:
                    value, events = measured(replace(one, gates=(), side=""), within, now.axes[at])
                    told = at, one.side == "low", _position(now, at, one, value), value, events
                    bound = Bound(gate.path, place, "follows", "", *told)
                except CannotAnswer as reason:
                    bound = Bound(gate.path, place, "skipped", str(reason))
            current = with_bounds(current, [bound])
            yield bound


def with_bounds(gate_set: GateSet, bounds: Iterable[Bound]) -> GateSet:
    """The gates with their sides at the bounds, and without those that lack their control."""
    gates, skipped = {gate.path: gate for gate in gate_set.gates}, list(gate_set.skipped)
    for one in (acting := [one for one in bounds if one.state in ("follows", "skipped")]):
        gate = gates[one.path]
        if one.state == "skipped":
            kept = {path: g for path, g in gates.items() if path[: len(one.path)] != one.path}
            reason = f"its threshold follows a control, and {one.reason}"
            skipped.append(skipped_note(one.path, reason, below=len(gates) - len(kept) - 1))
            gates = kept
        elif isinstance(box := gate.shape, Rectangle):
            low, high = list(box.low), list(box.high)
            (low if one.is_low else high)[one.axis] = one.position
            origin = "edited" if gate.origin == "imported" else gate.origin
            gates[one.path] = replace(
                gate, shape=Rectangle(box.axes, (*low,), (*high,)), origin=origin
            )
    if not acting:
        return gate_set
    return replace(gate_set, gates=without_old_counts(gates), skipped=tuple(skipped))


def for_a_control(gate_set: GateSet) -> GateSet:
    """A sample's gates as they apply to another tube: not its lists of events, nor its times."""

    def carried(gate: Gate) -> Gate:
        timed = any(axis.channel.strip().casefold() == "time" for axis in axes_of(gate.shape))
        return Gate(gate.path, AllOf(()) if timed else gate.shape, origin=gate.origin)

    shaped = (g for g in gate_set.gates if not any(isinstance(p, Listed) for p in parts(g.shape)))
    return GateSet(tuple(map(carried, shaped)), gate_set.compensation, axes=gate_set.axes)


def _moved_by_hand(sample: Sample, threshold: Threshold) -> bool:
    later = (edit for edit in sample.edits[threshold.since :] if edit.action in ("set", "restore"))
    own = [edit for edit in later if path_key(edit.path) in threshold.gates]
    return bool(own) and own[-1].origin != "automatic"


def _position(box: Rectangle, at: int, threshold: Threshold, value: float) -> float:
    position = max(box.axes[at].position(value), box.axes[at].limits[0] + _ABOVE)
    if position >= box.high[at] if threshold.side == "low" else position <= box.low[at]:
        raise CannotAnswer(f"{threshold.tube} puts it beyond the gate's other side")
    return position


def _percentile(
    threshold: Threshold, gate_set: GateSet, within: GatePath, axis: Axis
) -> tuple[float, int]:
    """The least value that is above the control's percentile; and the events that tell it."""
    if not threshold.sources:
        raise CannotAnswer(threshold.reason)
    try:
        linear = replace(axis, transform=Identity(), limits=(-math.inf, math.inf))
        found = (_values(source, gate_set, within, linear) for source in threshold.sources)
        values = np.concatenate([np.empty(0), *chain(*found)])
    except (InputError, ValueError) as error:
        cause = error.cause if isinstance(error, InputError) else error
        raise CannotAnswer(
            f"{threshold.tube} cannot be gated as the sample is ({cause})"
        ) from error
    needed = max(_FEWEST_EVENTS, round(100 / (100 - threshold.percentile)))
    if len(values) < needed:
        where = f" in {within[-1]}" if within else ""
        raise CannotAnswer(f"{threshold.tube} has under {needed:,} events{where}")
    value = float(np.percentile(values, threshold.percentile))
    if (values == value).any():  # Ion counts of zero must not all be positive.
        value = (value + values[values > value].min(initial=value + max(abs(value), 1))) / 2
    return float(value), len(values)


def _values(
    source: EventSource, gate_set: GateSet, within: GatePath, axis: Axis
) -> Iterator[Floats]:
    gates = bind(for_a_control(gate_set), source)
    paths, channel = (
        [gate.path for gate in gates.gates],
        bind_axis(axis, gate_set.compensation, source),
    )
    if within and within not in paths:
        raise ValueError(f"{within[-1]} is a list of the sample's events, or on a channel it lacks")
    for rows in blocks(0, source.n_events):
        events = np.ascontiguousarray(source.read(*rows))
        inside = gates.apply(events)[paths.index(within)] if within else np.ones(len(events), bool)
        values = channel.positions(events, np.flatnonzero(inside))
        yield values[np.isfinite(values)]
