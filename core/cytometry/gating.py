"""Applying a gate set to a sample's events: their positions on its axes, then each gate."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import InputError
from ..kernels import kernel
from ..threads import thread_map
from .channels import Channel
from .compensation import Compensation, find_channel
from .gates import Gate, GateSet, skipped_note
from .regions import RegionTest, region_test
from .shapes import AllOf, AnyOf, Axis, GatePath, Listed, Member, Not, Region, Shape, axes_of, parts
from .transforms import as_floats

_BLOCK = 1 << 16  # events gated at a time: a block and its positions stay in the processor's cache


class Described(Protocol):
    """What gates need to know of a sample."""

    @property
    def channels(self) -> Sequence[Channel]: ...

    @property
    def keywords(self) -> Mapping[str, str]: ...


def _positive_keyword(keywords: Mapping[str, str], key: str) -> float:
    try:
        value = float(keywords.get(key, "1"))
    except ValueError:
        return 1.0
    return value if 0 < value < np.inf else 1.0


def is_log_amplified(keywords: Mapping[str, str], n: int) -> bool:
    """Whether channel ``n``, counted from 1, is stored as integers on a logarithmic scale."""
    integers = keywords.get(f"$P{n}DATATYPE", keywords.get("$DATATYPE", "I")).upper() == "I"
    return integers and re.match(r"\s*0*\.?0*[1-9]", keywords.get(f"$P{n}E", "")) is not None


def stored_unit(source: Described, column: int) -> float:
    """What one unit of the numbers in the file has become when a channel is read."""
    if source.channels[column].name.strip().casefold() == "time":
        return _positive_keyword(source.keywords, "$TIMESTEP")
    if is_log_amplified(source.keywords, column + 1):
        return 1.0
    return 1 / _positive_keyword(source.keywords, f"$P{column + 1}G")


@kernel()
def _weighted_sum(events: Floats, rows: Ints, columns: Ints, weights: Floats, out: Floats) -> None:
    for i in range(rows.size):
        row, total = np.uintp(rows[i]), 0.0
        for k in range(columns.size):
            total += events[row, np.uintp(columns[k])] * weights[k]
        out[i] = total


Solved = dict[Compensation, Floats]
"""Some events under each matrix that is `non_negative`, so that their axes share the work."""


@dataclass(frozen=True)
class _Mixture:
    """A channel as a weighted sum of the file's columns, or of those that a matrix gives."""

    columns: Ints
    weights: Floats
    matrix: Compensation | None = None
    names: tuple[str, ...] = ()

    def values(self, events: Floats, rows: Ints, solved: Solved) -> Floats:
        if self.matrix is not None:
            if self.matrix not in solved:
                solved[self.matrix] = self.matrix.apply(events, self.names)
            events = solved[self.matrix]
        result = np.empty(len(rows))
        _weighted_sum(events, rows, self.columns, self.weights, result)
        return result


def _mixture(name: str, axis: Axis, shared: Compensation | None, source: Described) -> _Mixture:
    own = axis.compensation
    matrix = own if isinstance(own, Compensation) else shared if own else None
    names = [channel.name for channel in source.channels]
    output = None if matrix is None else find_channel(name, matrix.outputs)
    solver = None
    if matrix is not None and output is not None:
        try:
            columns = np.array(matrix.columns(names))
        except InputError as error:
            raise ValueError(f"its compensation matrix does not fit: {error.cause}") from None
        weights = matrix.unmixing[:, output]
        if matrix.non_negative:
            weights, solver = 1.0 * (np.array(matrix.detectors) == matrix.places[output]), matrix
    elif matrix and matrix.unmixes and find_channel(name, matrix.detectors) is not None:
        raise ValueError(f"{name} is a raw detector, and none of the dyes that are unmixed")
    elif (column := find_channel(name, names)) is not None:
        columns, weights = np.array([column]), np.ones(1)
    elif own and (column := find_channel(f"Comp-{name}", names)) is not None:
        columns, weights = np.array([column]), np.ones(1)  # The file was exported compensated.
    else:
        raise ValueError(f"the sample has no channel {name}")
    if axis.gain is not None:
        weights = weights * [axis.gain / stored_unit(source, column) for column in columns]
    used = weights != 0
    return _Mixture(columns[used].astype(np.int64), weights[used], solver, tuple(names))


@dataclass(frozen=True)
class BoundAxis:
    """An axis whose channels have been found in one sample."""

    axis: Axis
    numerator: _Mixture
    denominator: _Mixture | None

    def positions(self, events: Floats, rows: Ints, solved: Solved | None = None) -> Floats:
        """Where ``rows`` of ``events`` lie on the axis, in float64."""
        solved = {} if solved is None else solved
        values = self.numerator.values(events, rows, solved)
        if self.denominator is not None and (ratio := self.axis.ratio) is not None:
            below = self.denominator.values(events, rows, solved) - ratio.denominator_offset
            values = np.clip(ratio.factor * (values - ratio.offset) / below, *ratio.limits)
        values = self.axis.transform.apply(values)
        if self.axis.limits != (-np.inf, np.inf):
            np.clip(values, *self.axis.limits, out=values)
        return values


def bind_axis(axis: Axis, shared: Compensation | None, source: Described) -> BoundAxis:
    """Find an axis's channels in a sample, or raise `ValueError` with the reason.

    ``shared`` is the gate set's matrix. A channel that the matrix leaves out is taken as it is.
    """
    axis.position(0.0)  # builds the transform's table, which may prove impossible
    below = _mixture(axis.ratio.denominator, axis, shared, source) if axis.ratio else None
    return BoundAxis(axis, _mixture(axis.channel, axis, shared, source), below)


def axis_column(axis: Axis, shared: Compensation | None, source: Described) -> int | None:
    """The column whose marker an axis shows, if the sample has it."""
    own = axis.compensation
    matrix = own if isinstance(own, Compensation) else shared if own else None
    names = [channel.name for channel in source.channels]
    if matrix and (output := find_channel(axis.channel, matrix.outputs)) is not None:
        return find_channel(matrix.places[output], names)
    found = find_channel(axis.channel, names)
    return find_channel(f"Comp-{axis.channel}", names) if found is None and own else found


@dataclass
class _Events:
    """One parent's events in a block, with their positions on the axes that its children use."""

    block: Floats
    rows: Ints
    listed: Callable[[str], Bools]
    solved: Solved
    positions: dict[Axis, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class BoundGates:
    """The gates that can be applied to one sample, parents first. Made by `bind`."""

    gates: tuple[Gate, ...]
    notes: tuple[str, ...]
    skipped: tuple[str, ...]
    _axes: Mapping[Axis, BoundAxis] = field(repr=False)
    _tests: Mapping[Region, RegionTest] = field(repr=False)
    _rows: Mapping[GatePath, int] = field(repr=False)
    _channels: int = field(repr=False)

    def apply(self, events: Floats, listed: Mapping[str, Bools] | None = None) -> Bools:
        """Gates × events: whether each event is in each gate and in all of its ancestors.

        ``events`` are any rows of the sample, uncompensated and with all channels. An event is in
        no region on whose axes it is NaN. ``listed`` has one flag an event for each `Listed` key.
        """
        events = self._checked(events)
        inside = np.zeros((len(self.gates), len(events)), dtype=bool)

        def gate(start: int) -> None:
            block = slice(start, start + _BLOCK)
            self._gate_block(
                events[block], lambda key: (listed or {})[key][block], inside[:, block]
            )

        thread_map(gate, range(0, len(events), _BLOCK))
        return inside

    def _checked(self, events: Floats) -> Floats:
        if events.ndim != 2 or events.shape[1] != self._channels:
            raise ValueError(f"expected events × {self._channels} channels, got {events.shape}")
        return np.ascontiguousarray(as_floats(events))

    def _gate_block(self, block: Floats, listed: Callable[[str], Bools], inside: Bools) -> None:
        last_child = {gate.path[:-1]: row for row, gate in enumerate(self.gates)}
        solved: Solved = {}
        parents: dict[GatePath, _Events] = {
            (): _Events(block, np.arange(len(block)), listed, solved)
        }
        with np.errstate(all="ignore"):
            for row, gate in enumerate(self.gates):
                if isinstance(gate.shape, Listed) and not gate.shape.in_parent:
                    inside[row] = listed(gate.shape.key)
                else:
                    parent = parents[gate.path[:-1]]
                    inside[row][parent.rows.compress(self._test(gate.shape, parent, inside))] = True
                if gate.path in last_child:
                    parents[gate.path] = _Events(block, np.flatnonzero(inside[row]), listed, solved)
                if last_child[gate.path[:-1]] == row:
                    parents.pop(gate.path[:-1], None)

    def _test(self, shape: Shape, events: _Events, inside: Bools) -> Bools:
        if isinstance(shape, Member):
            return inside[self._rows[shape.path]][events.rows]
        if isinstance(shape, Listed):
            return events.listed(shape.key)[events.rows]
        if isinstance(shape, Not):
            return ~self._test(shape.shape, events, inside)
        if isinstance(shape, AllOf | AnyOf):
            combine = np.logical_and if isinstance(shape, AllOf) else np.logical_or
            verdicts = np.full(len(events.rows), isinstance(shape, AllOf))
            for operand in shape.shapes:
                combine(verdicts, self._test(operand, events, inside), out=verdicts)
            return verdicts
        for axis in shape.axes:
            if axis not in events.positions:
                events.positions[axis] = self._axes[axis].positions(
                    events.block, events.rows, events.solved
                )
        return self._tests[shape]([events.positions[axis] for axis in shape.axes])


def needs(gate: Gate) -> set[GatePath]:
    """The gates that have to be applied before this one."""
    if isinstance(gate.shape, Listed) and not gate.shape.in_parent:
        return set()
    others = {part.path for part in parts(gate.shape) if isinstance(part, Member)}
    return others | ({gate.path[:-1]} if len(gate.path) > 1 else set())


def _in_order(gates: Mapping[GatePath, Gate]) -> list[Gate]:
    """The gates whose needs can be met, in the order given unless they have to wait."""
    done: dict[GatePath, Gate] = {}
    waiting: dict[GatePath, list[GatePath]] = defaultdict(list)
    unmet: dict[GatePath, set[GatePath]] = {}
    for path, gate in gates.items():
        unmet[path] = {need for need in needs(gate) if need not in done}
        for need in unmet[path]:
            waiting[need].append(path)
        ready = deque([] if unmet[path] else [path])
        while ready:
            finished = ready.popleft()
            done[finished] = gates[finished]
            for other in waiting.pop(finished, []):
                unmet[other].discard(finished)
                if not unmet[other]:
                    ready.append(other)
    return list(done.values())


def _skipped_notes(
    gates: Mapping[GatePath, Gate], applied: Mapping[GatePath, int], faults: Mapping[GatePath, str]
) -> list[str]:
    """One note for the top of each branch that is not applied."""
    below: dict[GatePath, int] = {}
    for path in (path for path in gates if path not in applied):
        lineage = (path[:depth] for depth in range(1, len(path) + 1))
        top = next(one for one in lineage if one in gates and one not in applied)
        below[top] = below.get(top, 0) + (top != path)
    notes = []
    for path, count in below.items():
        unmet = "/".join(min(needs(gates[path]) - applied.keys(), default=()))
        reason = faults.get(path, f"it is built on the gate {unmet}, which is not applied")
        notes.append(skipped_note(path, reason, below=count))
    return notes


def bind(gate_set: GateSet, source: Described) -> BoundGates:
    """Fit gates to a sample's channels.

    A gate that cannot be applied is left out, with those that depend on it: ``skipped`` says why.
    ``notes`` and ``skipped`` include the gate set's own.

    Parameters
    ----------
    gate_set
        The gates, in any order.
    source
        The sample's channels and FCS keywords. No event is read.
    """
    gates = {gate.path: gate for gate in gate_set.gates}
    if len(gates) < len(gate_set.gates):
        raise ValueError("two gates have the same path")
    axes: dict[Axis, BoundAxis] = {}
    tests: dict[Region, RegionTest] = {}
    faults: dict[GatePath, str] = {}
    for gate in gate_set.gates:
        try:
            for axis in axes_of(gate.shape):
                if axis not in axes:
                    axes[axis] = bind_axis(axis, gate_set.compensation, source)
            for part in parts(gate.shape):
                if isinstance(part, Region) and part not in tests:
                    tests[part] = region_test(part)
        except ValueError as error:
            faults[gate.path] = str(error)
    ordered = _in_order({path: gate for path, gate in gates.items() if path not in faults})
    rows = {gate.path: row for row, gate in enumerate(ordered)}
    skipped = (*gate_set.skipped, *_skipped_notes(gates, rows, faults))
    return BoundGates(
        tuple(ordered), gate_set.notes, skipped, axes, tests, rows, len(source.channels)
    )
