"""Splitting events in two on one marker, where the density between the halves is low."""

import heapq
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..kernels import kernel

LOW, STEP, BINS = -0.3, 0.0125, 128
"""The thresholds that are tried, on the scale where most events lie between 0 and 1."""
FEWEST = 10
"""Landmarks on either side of a threshold."""
SAMPLE_GROUPS = 32
"""The samples of a larger cohort are tallied in this many runs."""
_COUNT, _WEIGHT, _SUMS = 0, 1, 2


class Scoring(NamedTuple):
    """The powers of the five factors of a split's score, and how its valley is measured.

    ``bandwidth`` smooths the histogram, ``spare`` landmarks are added to the valley so that a
    chance gap counts for little, and a valley below ``floor`` is as good as empty.
    """

    gap: float = 1.0
    size: float = 0.2
    valley: float = 0.6
    shape: float = 0.3
    mixing: float = 0.3
    bandwidth: float = 0.035
    spare: float = 8.0
    floor: float = 0.5
    bell: float = 1.3


SCORING = Scoring()


@dataclass(frozen=True)
class Pool:
    """The landmarks of all samples. ``weights`` average 1 a copy, and ``groups`` are samples."""

    points: Floats
    weights: Floats
    copies: Ints
    groups: Ints


class Split(NamedTuple):
    """The events of ``cell`` on one side of a threshold, ``above`` it or not, become a new cell."""

    cell: int
    score: float
    marker: int = -1
    threshold: float = 0.0
    above: bool = True


def divide(pool: Pool, rows: Ints, most: int) -> tuple[list[Split], Ints]:
    """Split these landmarks up to ``most`` times, always where the score is highest.

    They start as cell 0, and split ``i`` makes cell ``i + 1`` of the smaller side. Each split is
    given a lower score than the one before it. Returns the splits, and each landmark's cell.
    """
    total, n_groups = float(pool.weights.sum()), int(pool.groups.max()) + 1
    waiting: list[tuple[float, int, int, int, Ints, Floats]] = []

    def tally(own: Ints) -> Floats:
        return _tally(pool.points, pool.weights, pool.copies, pool.groups, n_groups, own)

    def offer(cell: int, own: Ints, sums: Floats) -> None:
        score, marker, last = _best_threshold(sums, total, SCORING)
        if marker >= 0:
            heapq.heappush(waiting, (-score, cell, marker, last, own, sums))

    splits: list[Split] = []
    cells = np.zeros(len(pool.points), np.int32)
    offer(0, rows, tally(rows))
    while waiting and len(splits) < most:
        cost, cell, marker, last, own, sums = heapq.heappop(waiting)
        threshold = LOW + STEP * (last + 1)
        high = pool.points[own, marker] > np.float64(threshold)
        above = bool(2 * sums[marker, : last + 1, _WEIGHT].sum() > sums[marker, :, _WEIGHT].sum())
        score = min(-cost, splits[-1].score - 1e-9) if splits else -cost
        splits.append(Split(cell, score, marker, threshold, above))
        leaving = own[high == above]
        cells[leaving], part = len(splits), tally(leaving)
        offer(len(splits), leaving, part)
        offer(cell, own[high != above], sums - part)
    return splits, cells[rows]


@kernel(fastmath=True)
def _tally(
    points: Floats, weights: Floats, copies: Ints, groups: Ints, n_groups: int, rows: Ints
) -> Floats:
    """For each marker and bin: landmarks, weight, sums on all markers, and weight by group."""
    markers = points.shape[1]
    sums = np.zeros((markers, BINS, _SUMS + markers + n_groups), np.float32)
    own = np.empty(_SUMS + markers, np.float32)
    for row in rows:
        own[_COUNT], own[_WEIGHT] = copies[row], weights[row]
        for m in range(markers):
            own[_SUMS + m] = weights[row] * points[row, m]
        for m in range(markers):
            place = min(max(int(np.ceil((points[row, m] - LOW) / STEP)) - 1, 0), BINS - 1)
            into = sums[m, place]
            for j in range(len(own)):
                into[j] += own[j]
            into[len(own) + groups[row]] += own[_WEIGHT]
    return sums


@kernel(fastmath=True)
def _best_threshold(sums: Floats, total: float, scoring: Scoring) -> tuple[float, int, int]:
    """The highest score, its marker (-1 if nothing can be split), and the last bin below."""
    markers, both = len(sums), sums[0].astype(np.float64).sum(axis=0)
    best = (-1e30, -1, 0)
    for marker in range(markers):
        low, high = np.zeros(len(both)), both.copy()
        for last in range(BINS - 1):
            if sums[marker, last, _COUNT]:
                for j in range(len(both)):
                    low[j] += sums[marker, last, j]
                    high[j] -= sums[marker, last, j]
            if min(low[_COUNT], high[_COUNT]) >= FEWEST and min(low[_WEIGHT], high[_WEIGHT]) > 0:
                score = _score(sums, marker, last, low, high, total, scoring)
                if score > best[0]:
                    best = (score, marker, last)
    return best


@kernel(inline="always")
def _score(
    sums: Floats, marker: int, last: int, low: Floats, high: Floats, total: float, by: Scoring
) -> float:
    """The logarithm of a split's score; docs/method/discover.md explains the factors."""
    below, above, markers = low[_WEIGHT], high[_WEIGHT], len(sums)
    size, squared, within = below * above / (below + above), 1e-12, 0.0
    for j in range(_SUMS, _SUMS + markers):
        squared += (high[j] / above - low[j] / below) ** 2
    for j in range(_SUMS + markers, len(low)):
        within += abs(low[j] * high[j]) / (abs(low[j] + high[j]) + 1e-3)
    smaller = low if below < above else high
    reach = 3 * by.bandwidth * (size / total * 100) ** -0.2 / STEP
    near = by.spare * smaller[_WEIGHT] / smaller[_COUNT]
    for place in range(max(0, last - int(reach)), min(BINS, last + int(reach) + 2)):
        near += sums[marker, place, _WEIGHT] * max(1 - ((place - last - 0.5) / reach) ** 2, 0) ** 3
    valley = max(near, 0) / (32 / 35 * reach * STEP) / size
    apart = high[_SUMS + marker] / above - low[_SUMS + marker] / below
    # About what ``valley * apart`` is in a normal distribution that is cut into these shares.
    normal = 2.55 * (4 * size / (below + above)) ** -0.3
    dip = np.log1p(np.exp(10 * (by.bell - valley * abs(apart) / normal))) / 10
    return float(
        by.gap * np.log(squared) / 2
        + by.size * np.log(size / total)
        - by.valley * np.log(valley + by.floor)
        + by.shape * np.log(dip + 0.01)
        + by.mixing * np.log(min(within / size, 1) + 0.05)
    )
