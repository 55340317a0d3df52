"""Compiled nearest-neighbour searches.

Each kernel holds one query in each lane of a vector, and measures them against four points at once.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types

from ..arrays import Floats, Ints
from ..simd import LANES, fma, intrinsic, load, load_one, splat, store
from ..threads import thread_map

EVENTS_A_TASK = 131_072
POINTS_A_TASK = 64 * LANES


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``then`` in the lanes where ``a < b``, and ``otherwise`` in the rest."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return then(a, b, then, otherwise), build


@intrinsic
def any_less(typing: Any, a: Any, b: Any) -> Any:
    """Whether ``a < b`` in some lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(values[0].type.count)
        less = builder.bitcast(builder.fcmp_ordered("<", *values), bits)
        return builder.icmp_unsigned("!=", less, bits(0))

    return types.boolean(a, b), build


def nearest_point(events: Floats, points: Floats) -> tuple[Ints, Floats]:
    """Each event's nearest point and its squared distance, by comparing with all of them."""
    events, points = _plain(events), _plain(points)
    index = np.empty(len(events), np.int32)
    squared = np.empty(len(events), np.float32)
    everyone = np.arange(len(points), dtype=np.int32)

    def search(start: int) -> None:
        rows = np.arange(start, min(start + EVENTS_A_TASK, len(events)), dtype=np.int32)
        _nearest_among(events, rows, points, everyone, index, squared)

    thread_map(search, range(0, len(events), EVENTS_A_TASK))
    return index, squared


def nearest_in_cluster(
    events: Floats, centres: Floats, points: Floats, starts: Ints, candidates: Ints
) -> Ints:
    """Each event's nearest point among the candidates of its nearest centre.

    The candidates of centre ``c`` are ``candidates[starts[c]:starts[c + 1]]``.
    """
    centres, points = _plain(centres), _plain(points)
    everyone = np.arange(len(centres), dtype=np.int32)
    found = np.empty(len(events), np.int32)

    def search(start: int) -> None:
        part = _plain(events[start : start + EVENTS_A_TASK])
        index, squared = found[start : start + len(part)], np.empty(len(part), np.float32)
        rows = np.arange(len(part), dtype=np.int32)
        _nearest_among(part, rows, centres, everyone, index, squared)
        rows = np.argsort(index.astype(np.uint16), kind="stable").astype(np.int32)
        ends = np.cumsum(np.bincount(index, minlength=len(centres)))
        for cluster, inside in enumerate(np.split(rows, ends[:-1])):
            near = candidates[starts[cluster] : starts[cluster + 1]]
            _nearest_among(part, inside, points, near, index, squared)

    thread_map(search, range(0, len(events), EVENTS_A_TASK))
    return found


def nearest_neighbours(points: Floats, k: int, clusters: Ints) -> tuple[Ints, Floats]:
    """The exact ``k`` nearest of each point, itself first, and their squared distances.

    ``clusters`` groups points that lie close together. It only sets the order of the search.
    """
    order = np.argsort(clusters, kind="stable")
    grouped = _plain(points[order])
    index = np.zeros((len(points), k), np.int32)
    squared = np.full((len(points), k), np.inf, np.float32)
    thread_map(
        lambda start: _neighbours(grouped, start, index, squared),
        range(0, len(points), POINTS_A_TASK),
    )
    back = np.argsort(order)
    return order[index[back]], squared[back]


def _plain(values: Floats) -> Floats:
    return np.require(values, np.float32, ["C", "W"])


@njit(inline="always")
def _measure(block: Floats, points: Floats, a: int, b: int, c: int, d: int) -> Any:
    """Squared distances from the queries in ``block`` (markers × lanes) to four points."""
    markers = len(block)
    to_a = to_b = to_c = to_d = splat(np.float32(0))
    for m in range(markers):
        queries = load(block, m * LANES)
        gap_a = queries - load_one(points, a * markers + m)
        gap_b = queries - load_one(points, b * markers + m)
        gap_c = queries - load_one(points, c * markers + m)
        gap_d = queries - load_one(points, d * markers + m)
        to_a, to_b = fma(gap_a, gap_a, to_a), fma(gap_b, gap_b, to_b)
        to_c, to_d = fma(gap_c, gap_c, to_c), fma(gap_d, gap_d, to_d)
    return to_a, to_b, to_c, to_d


@njit(cache=True, nogil=True)
def _nearest_among(
    events: Floats, rows: Ints, points: Floats, candidates: Ints, index: Ints, squared: Floats
) -> None:
    block = np.zeros((events.shape[1], LANES), np.float32)
    scores, places = np.empty(LANES, np.float32), np.empty(LANES, np.int32)
    last = len(candidates) - 1
    zero, one = splat(np.float32(0)), splat(np.float32(1))
    for start in range(0, len(rows), LANES):
        size = min(LANES, len(rows) - start)
        for lane in range(size):
            for m in range(events.shape[1]):
                block[m, lane] = events[rows[start + lane], m]
        best, winner, place = splat(np.float32(np.inf)), zero, zero
        for j in range(0, len(candidates), 4):
            a, b = candidates[j], candidates[min(j + 1, last)]
            c, d = candidates[min(j + 2, last)], candidates[min(j + 3, last)]
            for distance in _measure(block, points, a, b, c, d):
                winner = if_less(distance, best, place, winner)
                best = if_less(distance, best, distance, best)
                place = place + one
        store(scores, 0, best)
        store(places, 0, winner)
        for lane in range(size):
            index[rows[start + lane]] = candidates[places[lane]]
            squared[rows[start + lane]] = scores[lane]


@njit(cache=True, nogil=True)
def _neighbours(points: Floats, first: int, index: Ints, squared: Floats) -> None:
    n, k = index.shape
    block = np.zeros((points.shape[1], LANES), np.float32)
    limit, found = np.empty(LANES, np.float32), np.empty((4, LANES), np.float32)
    for start in range(first, min(first + POINTS_A_TASK, n), LANES):
        size = min(LANES, n - start)
        for lane in range(LANES):
            limit[lane] = np.inf if lane < size else -1
            for m in range(points.shape[1]):
                block[m, lane] = points[min(start + lane, n - 1), m]
        # Starting among the block's own points tightens the limits at once.
        for low, high in ((start, n), (0, start)):
            for j in range(low, high, 4):
                last = high - 1
                a, b, c, d = _measure(
                    block, points, j, min(j + 1, last), min(j + 2, last), min(j + 3, last)
                )
                now = load(limit, 0)
                if not (any_less(a, now) | any_less(b, now) | any_less(c, now) | any_less(d, now)):
                    continue
                for row, distance in enumerate((a, b, c, d)):
                    store(found, row * LANES, distance)
                for row in range(min(4, high - j)):
                    for lane in range(size):
                        if found[row, lane] < limit[lane]:
                            _insert(index, squared, start + lane, j + row, found[row, lane])
                            limit[lane] = squared[start + lane, k - 1]


@njit(inline="always")
def _insert(index: Ints, squared: Floats, query: int, point: int, distance: float) -> None:
    """Put a point in its place among a query's sorted neighbours, dropping the farthest."""
    place = index.shape[1] - 1
    while place > 0 and squared[query, place - 1] > distance:
        squared[query, place] = squared[query, place - 1]
        index[query, place] = index[query, place - 1]
        place -= 1
    squared[query, place], index[query, place] = distance, point
