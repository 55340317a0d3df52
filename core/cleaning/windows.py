"""One pass over a run, which leaves its clock and each marker's histogram in each window of events.

The number of windows is bounded, so memory does not grow with the file. The time channel may tick
coarsely, wrap around, stand still or be out of order.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..kernels import kernel
from ..threads import thread_stream

_JITTER = 0.01
"""A step back by less than this share of the clock's span is the electronics' jitter."""
_MOST_RESTARTS = 0.01
"""A clock that steps back at more than this share of the events is not wrapping around."""


class Clock:
    """Reads the times of consecutive blocks of events, and makes them run forwards.

    The ``examples`` are times from all over the run, for the clock's span.
    """

    def __init__(self, examples: Floats) -> None:
        known = examples[np.isfinite(examples)]
        self._jitter = _JITTER * float(np.ptp(known)) if len(known) else 0.0
        self._stored = self._now = float(known[0]) if len(known) else 0.0
        self.events = self.restarts = self.ticks = 0

    def advance(self, stored: Floats) -> Floats:
        """The next events' times. Where the clock starts again, they carry on from before."""
        times = np.concatenate([[self._stored], stored], dtype=np.float64)
        if not (known := np.isfinite(times)).all():
            times = times[np.maximum.accumulate(np.where(known, np.arange(len(times)), 0))]
        steps = np.diff(times)
        restarts = steps < -self._jitter
        steps[restarts] = 0
        forwards = self._now + np.cumsum(steps)
        self._stored, self._now = times[-1], forwards[-1]
        self.events += len(stored)
        self.restarts += int(restarts.sum())
        self.ticks += int(np.count_nonzero(steps))
        return forwards

    @property
    def in_order(self) -> bool:
        """Whether the events so far are in the order of acquisition."""
        return self.restarts <= max(_MOST_RESTARTS * self.events, 1)


def first_ticks(times: Floats, size: int) -> Ints:
    """For each window of ``size`` events in which the clock moves, the first event after that."""
    moved = np.flatnonzero(np.diff(times) > 0) + 1
    return moved[np.diff(moved // size, prepend=-1) > 0]


BINS = 24
"""Bins of a marker's histogram. Each holds an equal share of the run's events, ties apart."""
_LEAST_WINDOW = 16  # A stretch's ends are found to about this many events at best.
_MOST_WINDOWS = 2048
_EXAMPLE_BLOCKS, _EXAMPLE_BLOCK = 32, 128  # 4,096 events place the bins' edges well enough.
_VALUES_PER_READ = 1 << 19  # A block of this many stays in the processor's cache.
_DROPPED_BITS = 19  # What is left of a float32 is its sign, exponent and four binary digits.

Read = Callable[[int, int], Floats]
"""Events ``start`` to ``stop`` of a run, as events x channels."""


@dataclass(frozen=True)
class Windows:
    """A run, summed over consecutive windows of events.

    Attributes
    ----------
    bounds
        Each window's first event, and at the end the number of events.
    counts
        Windows x markers x `BINS`: the events in each bin.
    edges
        Markers x (`BINS` + 1): the bins' edges, in the units of the events.
    examples
        Events x markers: the bins of some events from all over the run.
    times
        The time at each of the ``bounds``; ``None`` without a clock that runs.
    ticks, restarts
        How often the clock moved on, and how often it started again.
    in_order
        False if the times show that the events are not in the order of acquisition.
    highest, at_highest
        Each marker's highest value, and the events that have exactly that value.
    """

    bounds: Ints
    counts: Ints
    edges: Floats
    examples: Ints
    times: Floats | None
    ticks: int
    restarts: int
    in_order: bool
    highest: Floats
    at_highest: Ints

    @property
    def sizes(self) -> Ints:
        return np.diff(self.bounds)


class _Binning:
    """Finds a value's bin by looking up the leading bits of its distance from the median.

    That is several times faster than a search, and as fine as one at any scale of the values.
    """

    def __init__(self, examples: Floats) -> None:
        ordered = np.sort(np.nan_to_num(examples.T, posinf=0, neginf=0), axis=1)
        self._centres = ordered[:, ordered.shape[1] // 2, None].astype(np.float32)
        n_codes = 1 << (32 - _DROPPED_BITS)
        self._offsets = n_codes * np.arange(len(ordered))[:, None]
        seen = np.bincount(self._codes(examples).ravel(), minlength=n_codes * len(ordered))
        # Negative floats have the high bit set, and grow more negative as their bits count up.
        rising = np.r_[n_codes - 1 : n_codes // 2 - 1 : -1, : n_codes // 2]
        seen = seen.reshape(-1, n_codes)[:, rising]
        ranks = (2 * seen.cumsum(axis=1) - seen) * BINS // (2 * len(examples))
        self._table = np.empty(seen.shape, np.uint8)
        self._table[:, rising] = np.minimum(ranks, BINS - 1)
        in_bins = np.array([np.bincount(row, minlength=BINS) for row in self.bins(examples)])
        places = np.pad(in_bins.cumsum(axis=1), ((0, 0), (1, 0))).clip(max=len(examples) - 1)
        self.edges = np.take_along_axis(ordered, places, axis=1).astype(np.float64)

    def _codes(self, events: Floats) -> Ints:
        with np.errstate(over="ignore", invalid="ignore"):
            centred = np.subtract(events.T, self._centres, dtype=np.float32, order="C")
        return (centred.view(np.uint32) >> _DROPPED_BITS) + self._offsets

    def bins(self, events: Floats) -> Ints:
        """Markers x events."""
        return self._table.ravel().take(self._codes(events))

    def count(
        self, block: Floats, columns: Sequence[int], size: int, counts: Ints
    ) -> tuple[Floats, Ints]:
        """Add a block to its windows' ``counts``. Gives its highest values, and how often each."""
        tops, at_top = np.full(len(columns), -np.inf), np.zeros(len(columns), np.int64)
        block, places = np.require(block, None, ["C", "W"]), np.array(columns, np.uintp)
        _count(block, places, self._centres.ravel(), self._table, size, counts, tops, at_top)
        return tops, at_top


@kernel()
def _count(
    block: Floats,
    columns: Ints,
    centres: Floats,
    table: Ints,
    size: int,
    counts: Ints,
    tops: Floats,
    at_top: Ints,
) -> None:
    for row in range(block.shape[0]):
        window = np.uintp(row // size)
        for marker in range(columns.size):
            value = block[row, columns[marker]]
            bits = np.float32(np.float32(value) - centres[marker]).view(np.uint32)
            counts[window, marker, table[marker, np.uintp(bits >> _DROPPED_BITS)]] += 1
            if value >= tops[marker]:
                at_top[marker] = at_top[marker] + 1 if value == tops[marker] else 1
                tops[marker] = value


def sum_windows(read: Read, n_events: int, columns: Sequence[int], time: int | None) -> Windows:
    """Read a run of at least one event once, on any scale that keeps the values' order.

    ``columns`` are the channels of the markers, and ``time`` is that of the clock, if any.
    """
    size = max(_LEAST_WINDOW, -(-n_events // _MOST_WINDOWS))
    bounds = np.append(np.arange(0, n_events, size), n_events)
    examples, markers = _examples(read, n_events), list(columns)
    binning = _Binning(examples[:, markers])
    clock = Clock(examples[:, time] if time is not None else np.empty(0))
    counts = np.zeros((len(bounds) - 1, len(markers), BINS), np.int32)
    highest, at_highest = np.full(len(markers), -np.inf), np.zeros(len(markers), np.int64)
    step = size * max(_VALUES_PER_READ // (size * examples.shape[1]), 1)

    def count(start: int) -> tuple[int, Floats | None, Floats, Ints]:
        block = read(start, min(start + step, n_events))
        stored = None if time is None else block[:, time].copy()
        return start, stored, *binning.count(block, markers, size, counts[start // size :])

    ticked: list[Floats] = []
    for start, stored, tops, at_top in thread_stream(count, range(0, n_events, step)):
        at_highest = at_highest * (highest >= tops) + at_top * (tops >= highest)
        highest = np.maximum(highest, tops)
        if stored is not None:
            times = clock.advance(stored)
            rows = np.r_[[0] * (start == 0), first_ticks(times, size)].astype(np.intp)
            ticked.append(np.column_stack([start + rows, times[rows]]))
    return Windows(
        bounds=bounds,
        counts=counts,
        edges=binning.edges,
        examples=binning.bins(examples[:, markers]).T,
        times=_times(np.concatenate(ticked), bounds) if clock.ticks and clock.in_order else None,
        ticks=clock.ticks,
        restarts=clock.restarts,
        in_order=clock.in_order,
        highest=highest,
        at_highest=at_highest,
    )


def _examples(read: Read, n_events: int) -> Floats:
    if n_events <= _EXAMPLE_BLOCKS * _EXAMPLE_BLOCK:
        return read(0, n_events)
    starts = np.linspace(0, n_events - _EXAMPLE_BLOCK, _EXAMPLE_BLOCKS).astype(int)
    return np.concatenate([read(start, start + _EXAMPLE_BLOCK) for start in starts.tolist()])


def _times(ticks: Floats, bounds: Ints) -> Floats | None:
    """The events between two ticks are spread evenly, and the last ones at the usual rate."""
    events, times = ticks[:, 0], np.maximum.accumulate(ticks[:, 1])
    if times[-1] <= times[0]:
        return None
    end = times[-1] + (bounds[-1] - events[-1]) * np.median(np.diff(times) / np.diff(events))
    return np.interp(bounds, np.append(events, bounds[-1]), np.append(times, end))
