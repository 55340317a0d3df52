"""The compiled loops of `search` and `partition`, which import them, and numba, only to run them.

Each holds one query in each lane of a vector, and measures them against four things at once.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types

from ..arrays import Floats, Ints
from ..kernels import kernel
from ..simd import LANES, fma, intrinsic, load, load_one, splat, store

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


def nearest_among(
    events: Floats, rows: Ints, points: Floats, candidates: Ints, index: Ints, squared: Floats
) -> None:
    """Write each of these rows' nearest candidate, and its squared distance."""
    block = np.zeros((events.shape[1], LANES), np.float32)
    scores, places = np.empty(LANES, np.float32), np.empty(LANES, np.int32)
    _nearest_among(events, rows, points, candidates, index, squared, block, scores, places)


@kernel()
def _nearest_among(
    events: Floats,
    rows: Ints,
    points: Floats,
    candidates: Ints,
    index: Ints,
    squared: Floats,
    block: Floats,
    scores: Floats,
    places: Ints,
) -> None:
    last = len(candidates) - 1
    zero, one = splat(np.float32(0)), splat(np.float32(1))
    for start in range(0, len(rows), LANES):
        size = LANES if start + LANES < len(rows) else len(rows) - start
        for lane in range(size):
            row = np.uintp(rows[start + lane])
            for m in range(events.shape[1]):
                block[m, lane] = events[row, m]
        best, winner, place = splat(np.float32(np.inf)), zero, zero
        for j in range(0, len(candidates), 4):
            a, b = candidates[j], candidates[j + 1 if j < last else last]
            c = candidates[j + 2 if j + 1 < last else last]
            d = candidates[j + 3 if j + 2 < last else last]
            for distance in _measure(block, points, a, b, c, d):
                winner = if_less(distance, best, place, winner)
                best = if_less(distance, best, distance, best)
                place = place + one
        store(scores, 0, best)
        store(places, 0, winner)
        for lane in range(size):
            index[rows[start + lane]] = candidates[places[lane]]
            squared[rows[start + lane]] = scores[lane]


@kernel()
def neighbours(points: Floats, first: int, index: Ints, squared: Floats) -> None:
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


@kernel()
def shortest(events: Floats, shapes: Floats, found: Ints, squared: Floats) -> None:
    """One event in each lane, and four rows of a lower triangular matrix at once."""
    count, rows, width = shapes.shape
    block, places = np.ones((width, LANES), np.float32), np.empty(LANES, np.int32)
    lengths, zero = np.empty(LANES, np.float32), splat(np.float32(0))
    for start in range(0, len(events), LANES):
        size = min(LANES, len(events) - start)
        for lane in range(size):
            for m in range(1, width):
                block[m, lane] = events[start + lane, m - 1]
        best, winner = splat(np.float32(np.inf)), zero
        for k in range(count):
            length = zero
            for row in range(0, rows, 4):
                at = (k * rows + row) * width
                a = b = c = d = zero
                for m in range(min(row + 4, width)):
                    values = load(block, m * LANES)
                    a = fma(values, load_one(shapes, at + m), a)
                    b = fma(values, load_one(shapes, at + width + m), b)
                    c = fma(values, load_one(shapes, at + 2 * width + m), c)
                    d = fma(values, load_one(shapes, at + 3 * width + m), d)
                length = length + fma(a, a, b * b) + fma(c, c, d * d)
            winner = if_less(length, best, splat(np.float32(k)), winner)
            best = if_less(length, best, length, best)
        store(places, 0, winner)
        store(lengths, 0, best)
        squared[start : start + size] = lengths[:size]
        found[start : start + size] = places[:size]
