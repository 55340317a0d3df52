"""Cutting a series of windows where its mean changes, and finding where a departure begins.

The cuts are those of circular binary segmentation (Olshen, Venkatraman, Lucito and Wigler,
Biostatistics, 2004): take out the interval that differs most from the rest, and repeat.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ..arrays import Floats, Ints

Score = Callable[[Floats], Floats]
"""Of differences (... x features) in units of their noise: above 1 where one is beyond chance."""

_LENGTH_RATIO = 1.5  # Each length of interval that is tried, over the one before.
_STARTS_PER_LENGTH = 3  # Intervals of one length overlap by two thirds; the best is then refined.
_TRACE = 0.02
"""Noise, in standard deviations of one event, that no number of events averages away. Without it a
run of millions would be cut at changes that nobody could see."""
_SLOPE_PENALTY = 8.0  # The gain in chi-square for which an edge may have both a jump and a slope.


def segment(means: Floats, sizes: Ints, score: Score, shortest: int = 1) -> Ints:
    """The first window of each segment, and at the end the number of windows.

    Parameters
    ----------
    means
        Windows x features, in units in which one event has a standard deviation of 1.
    sizes
        The events in each window.
    score
        Says when a difference is beyond chance.
    shortest
        The fewest windows of an interval that is tried.
    """
    sums = _running(means * sizes[:, None]).astype(np.float32)
    events = _running(sizes).astype(np.float32)
    cuts, waiting = {0, len(means)}, [(0, len(means))]
    while waiting:
        first, stop = waiting.pop()
        part = slice(first, stop + 1)
        if found := _most_different(sums[part] - sums[first], events[part], score, shortest):
            ends = sorted({first, first + found[0], first + found[1], stop})
            cuts.update(ends)
            waiting += pairwise(ends)
    return np.array(sorted(cuts))


def _most_different(
    sums: Floats, events: Floats, score: Score, shortest: int
) -> tuple[int, int] | None:
    windows, events = len(events) - 1, events - events[0]
    if windows < 2 * shortest:
        return None
    excess = sums - events[:, None] * (sums[-1] / events[-1])

    def scores(starts: Ints, stops: Ints) -> Floats:
        inside = events[stops] - events[starts]
        effective = np.maximum(inside * (1 - inside / events[-1]), 1)
        noise = np.sqrt(effective * (1 + effective * _TRACE**2))
        return score((excess[stops] - excess[starts]) / noise[:, None])

    starts, stops = _intervals(windows, shortest)
    best = int(scores(starts, stops).argmax())
    start, stop = starts[best : best + 1], stops[best : best + 1]
    reach = int(stop[0] - start[0]) // 2 + 1
    starts = np.arange(max(start[0] - reach, 0), min(start[0] + reach, stop[0] - shortest) + 1)
    start = starts[[scores(starts, stop).argmax()]]
    stops = np.arange(max(stop[0] - reach, start[0] + shortest), min(stop[0] + reach, windows) + 1)
    found = scores(start, stops)
    ends = int(start[0]), int(stops[found.argmax()])
    return ends if found.max() > 1 and ends != (0, windows) else None


@lru_cache(maxsize=256)
def _intervals(windows: int, shortest: int) -> tuple[Ints, Ints]:
    """Up to half of the windows, since a longer interval is found by its complement's parts."""
    starts, stops, length = [], [], shortest
    while length <= max(windows // 2, shortest):
        stride = -(-length // _STARTS_PER_LENGTH)
        starts.append(np.append(np.arange(0, windows - length, stride), windows - length))
        stops.append(starts[-1] + length)
        length = max(int(length * _LENGTH_RATIO), length + 1)
    return np.concatenate(starts), np.concatenate(stops)


def departure_length(values: Floats, size: float) -> int:
    """How many leading windows lie above zero, where the series then steps or slopes down to it.

    ``values`` are in standard deviations of one event, and windows hold ``size`` events. For each
    length, least squares fits a level, a slope that ends at zero, and a slope that ends in a step.
    """
    lengths = np.arange(1.0, len(values) + 1)
    total, moment = np.cumsum(values), np.cumsum(values * (lengths - 0.5))
    level = np.maximum(total, 0) ** 2 / lengths
    slope = np.maximum(lengths * total - moment, 0) ** 2 / (lengths**3 / 3 - lengths / 12)
    tilt, spread = moment - total * lengths / 2, np.maximum(lengths**3 - lengths, 1) / 12
    ends_above = total / lengths + tilt / spread * lengths / 2 > 0
    both = ends_above * (level + tilt**2 / spread) - _SLOPE_PENALTY / size
    return int(np.max([level, slope, both], axis=0).argmax()) + 1


def _running(values: Floats | Ints) -> Floats:
    return np.concatenate([np.zeros_like(values[:1]), np.cumsum(values, axis=0)], dtype=np.float64)
