"""The CPU kernel of the one-pass sweep: histograms of the projections, and their transform.

One vector of directions is binned at a time, about the events' own centre, so that the bins in use
stay in the first-level cache and a small, tight stratum has few of them to transform.
"""

from typing import Any

import numpy as np
from numba import njit

from ..arrays import Floats, Ints
from ..simd import LANES, add_to, fma, load, load_one, rint, splat, store
from .binning import (
    COUNT_BIT,
    FRACTION_BITS,
    ONE_EVENT,
    REACH,
    STEPS,
    bin_width,
    fourier_table,
    safe_radius,
    to_steps,
)
from .kernel import ROWS, PackedDirections, add_direct, add_sincos, aligned_zeros, gather, project

# Events whose bin numbers are computed together, in vectors, before they are counted one by one.
_BATCH = 16


class Histograms:
    """One thread's working memory for sweeping pieces of up to ``MOST_EVENTS`` events."""

    def __init__(self, directions: Floats, packed: PackedDirections, sigmas: Floats) -> None:
        self._packed, self._sigmas = packed, sigmas
        self._bin = bin_width(sigmas)
        self._radius = safe_radius(directions)
        padded = np.pad(sigmas, (0, -len(sigmas) % ROWS), mode="edge")
        self._table = fourier_table(tuple(padded))
        self._cycles = (1 / (2 * np.pi * padded)).astype(np.float32)
        self._bins = aligned_zeros((2 * REACH * LANES,), np.int64)
        self._batch = aligned_zeros((2 * _BATCH * LANES,), np.int32)
        self._weights = aligned_zeros((2 * REACH * LANES,), np.float32)
        self._folded = aligned_zeros((2 * REACH * LANES,), np.float32)

    def add(self, events: Floats, rows: Ints, sums: Floats) -> None:
        """Add Σcos and Σsin of these rows at each bandwidth to ``sums`` (sigmas × 2 × width)."""
        block = gather(events, rows)
        # Transforming a bin costs a fraction of embedding an event, so few events earn few bins.
        centre, near = to_steps(block[: len(rows)], self._bin, min(self._radius, len(rows)))
        count = int(np.count_nonzero(near))
        if count < len(rows):
            add_direct(events, rows[~near], self._packed, self._sigmas, sums)
            block = gather(block, np.flatnonzero(near))
        if count:
            _add_histograms(
                block,
                count,
                centre,
                self._packed.values,
                self._table,
                self._cycles,
                self._batch,
                self._bins,
                self._weights,
                self._folded,
                sums,
            )


@njit(nogil=True)
def _fill(block: Floats, count: int, packed: Floats, at: int, batch: Ints, bins: Ints) -> int:
    """Bin one block's projections; returns how many bins on each side of the centre are in use."""
    markers = block.shape[1]
    furthest = np.int32(0)
    for first in range(0, count, _BATCH):
        size = count - first if count - first < _BATCH else _BATCH
        for row in range(0, size, ROWS):
            a, b, c, d = project(block, (first + row) * markers, markers, markers, packed, at)
            store(batch, row * LANES, rint(a))
            store(batch, (row + 1) * LANES, rint(b))
            store(batch, (row + 2) * LANES, rint(c))
            store(batch, (row + 3) * LANES, rint(d))
        # Whatever can be vectorised is done apart, which leaves the scalar loop one addition.
        for i in range(size * LANES):
            position = batch[i]
            number = np.int32(position >> FRACTION_BITS)
            distance = np.int32(number if number >= 0 else -number)
            furthest = distance if distance > furthest else furthest
            batch[i] = (number + REACH) * LANES + (i & (LANES - 1))
            batch[_BATCH * LANES + i] = ONE_EVENT + (position & (STEPS - 1))
        for row in range(size):
            for i in range(LANES):
                slot = np.uint32(batch[np.uintp(row * LANES + i)])
                bins[slot] += np.uint32(batch[np.uintp((_BATCH + row) * LANES + i)])
    return int(furthest) + 2


@njit(nogil=True)
def _fold(bins: Ints, used: int, weights: Floats, folded: Floats) -> None:
    """Share the events between the bins' edges, split that into even and odd, empty the bins."""
    middle = REACH * LANES
    start, size = np.uintp(middle - used * LANES), np.uintp(2 * used * LANES)
    for i in range(size):
        below, own = bins[start + i], bins[start + i + np.uintp(LANES)]
        moved = np.float32(np.int32((below & (ONE_EVENT - 1)) - (own & (ONE_EVENT - 1))))
        weights[i] = np.float32(np.int32(own >> COUNT_BIT)) + moved * np.float32(1 / STEPS)
    for i in range(size):
        bins[start + i] = 0
    centre = (used - 1) * LANES
    for offset in range(0, used * LANES, LANES):
        right = load(weights, centre + offset)
        left = load(weights, centre - offset) if offset else splat(0.0)
        store(folded, offset, right + left)
        store(folded, middle + offset, right - left)


@njit(cache=True, nogil=True)
def _add_histograms(
    block: Floats,
    count: int,
    centre: Floats,
    packed: Floats,
    table: Floats,
    cycles: Floats,
    batch: Ints,
    bins: Ints,
    weights: Floats,
    folded: Floats,
    sums: Floats,
) -> None:
    sigmas, _, width = sums.shape
    markers = len(centre)
    zero: Any = np.intp(0)  # A literal 0 would have `project` compiled again.
    for lane in range(0, width, LANES):
        used = _fill(block, count, packed, lane * markers, batch, bins)
        _fold(bins, used, weights, folded)
        origin = project(centre, zero, zero, markers, packed, lane * markers)[0]
        for first in range(0, sigmas, ROWS):
            stride, sines = table.shape[2], table.shape[1] + first
            even = project(table, first * stride, stride, used, folded, zero)
            odd = project(table, sines * stride, stride, used, folded, stride * LANES)
            for row in range(ROWS if first + ROWS < sigmas else sigmas - first):
                # Turn the transform from the centre back to the origin.
                phase = origin * load_one(cycles, first + row)
                minus_cos, sin = add_sincos(phase, splat(-1.0), splat(0.0))
                at = (first + row) * 2 * width + lane
                add_to(sums, at, splat(0.0) - fma(even[row], minus_cos, odd[row] * sin))
                add_to(sums, at + width, even[row] * sin - odd[row] * minus_cos)
