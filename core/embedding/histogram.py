"""The CPU kernel of the one-pass sweep: histograms of the projections, and their transform.

One panel of directions is binned at a time, about the events' own centre, so that the bins in use
stay in the first-level cache and a small, tight cell has few of them to transform.
"""

from typing import Any

import numpy as np
from numba import njit

from ..arrays import Floats, Ints
from .binning import REACH, bin_width, fourier_table, robust_centre, safe_radius
from .kernel import ROWS, Panels, add_direct, aligned_zeros, gather, project, wave
from .lanes import LANES, add_to, fma, load_one, splat, store

# Positions are fixed-point numbers. A bin is one int64, so that an event costs one addition: its
# high bits count events, and its low bits add up how far past the bin's edge they lie.
_FRACTION_BITS = 12
_STEPS = 1 << _FRACTION_BITS
_COUNT_BIT = 30
_ONE_EVENT = 1 << _COUNT_BIT
_BATCH = 16


class Histograms:
    """One thread's working memory for sweeping pieces of up to 2¹⁸ events."""

    def __init__(self, directions: Floats, panels: Panels, sigmas: Floats) -> None:
        self._panels, self._sigmas = panels, sigmas
        self._bin = bin_width(sigmas)
        self._radius = safe_radius(directions)
        padded = np.pad(sigmas, (0, -len(sigmas) % ROWS), mode="edge")
        self._table = fourier_table(tuple(padded))
        self._turns = (1 / (2 * np.pi * padded)).astype(np.float32)
        self._bins = aligned_zeros((2 * REACH * LANES,), np.int64)
        self._batch = aligned_zeros((2 * _BATCH * LANES,), np.int32)
        self._folded = aligned_zeros((2 * REACH * LANES,), np.float32)

    def add(self, events: Floats, rows: Ints, sums: Floats) -> None:
        """Add Σcos and Σsin of these rows at each bandwidth to ``sums`` (sigmas × 2 × width)."""
        block = gather(events, rows)
        centre = robust_centre(block[: len(rows)])
        with np.errstate(over="ignore", invalid="ignore"):
            block[: len(rows)] -= centre
            block *= np.float32(_STEPS / self._bin)
            # Transforming a bin costs about a third of embedding an event, so few events earn few.
            radius = min(self._radius, len(rows)) * _STEPS
            near = np.einsum("ij,ij->i", block, block)[: len(rows)] <= radius**2
        count = int(np.count_nonzero(near))
        if count < len(rows):
            add_direct(events, rows[~near], self._panels, self._sigmas, sums)
            block = gather(block, np.flatnonzero(near))
        if count:
            _add_histograms(
                block,
                count,
                centre,
                self._panels.values,
                self._table,
                self._turns,
                self._batch,
                self._bins,
                self._folded,
                sums,
            )


@njit(nogil=True)
def _fill(block: Floats, count: int, panels: Floats, at: int, batch: Ints, bins: Ints) -> int:
    """Bin one panel's projections; returns how many bins on each side of the centre are in use."""
    markers = block.shape[1]
    furthest = np.int32(0)
    for first in range(0, count, _BATCH):
        size = count - first if count - first < _BATCH else _BATCH
        for row in range(0, size, ROWS):
            a, b, c, d = project(block, (first + row) * markers, markers, markers, panels, at)
            store(batch, row * LANES, a)
            store(batch, (row + 1) * LANES, b)
            store(batch, (row + 2) * LANES, c)
            store(batch, (row + 3) * LANES, d)
        # Whatever can be vectorised is done apart, which leaves the scalar loop one addition.
        for i in range(size * LANES):
            position = batch[i]
            number = np.int32(position >> _FRACTION_BITS)
            distance = np.int32(number if number >= 0 else -number)
            furthest = distance if distance > furthest else furthest
            batch[i] = (number + REACH) * LANES + (i & (LANES - 1))
            batch[_BATCH * LANES + i] = _ONE_EVENT + (position & (_STEPS - 1))
        for row in range(size):
            for i in range(LANES):
                slot = np.uint32(batch[np.uintp(row * LANES + i)])
                bins[slot] += np.uint32(batch[np.uintp((_BATCH + row) * LANES + i)])
    return furthest + 2


@njit(nogil=True, forceinline=True)
def _weight(bins: Ints, slot: int) -> Any:
    """The events at a bin's lower edge: their share from this bin and from the one below."""
    own, below = bins[np.uintp(slot)], bins[np.uintp(slot - LANES)]
    moved = np.int32((below & (_ONE_EVENT - 1)) - (own & (_ONE_EVENT - 1)))
    return np.float32(np.int32(own >> _COUNT_BIT)) + np.float32(moved) * np.float32(1 / _STEPS)


@njit(nogil=True)
def _fold(bins: Ints, used: int, folded: Floats) -> None:
    """Split the histograms into their even and odd parts, and empty the bins."""
    middle = REACH * LANES
    for offset in range(0, used * LANES, LANES):
        for lane in range(LANES):
            right = _weight(bins, middle + offset + lane)
            left = _weight(bins, middle - offset + lane) if offset else np.float32(0)
            folded[np.uintp(offset + lane)] = right + left
            folded[np.uintp(middle + offset + lane)] = right - left
    for slot in range(middle - used * LANES, middle + used * LANES):
        bins[np.uintp(slot)] = 0


@njit(cache=True, nogil=True)
def _add_histograms(
    block: Floats,
    count: int,
    centre: Floats,
    panels: Floats,
    table: Floats,
    turns: Floats,
    batch: Ints,
    bins: Ints,
    folded: Floats,
    sums: Floats,
) -> None:
    sigmas, _, width = sums.shape
    markers, zero = len(centre), np.intp(0)
    for lane in range(0, width, LANES):
        used = _fill(block, count, panels, lane * markers, batch, bins)
        _fold(bins, used, folded)
        origin = project(centre, zero, zero, markers, panels, lane * markers)[0]
        for first in range(0, sigmas, ROWS):
            stride, sines = table.shape[2], table.shape[1] + first
            even = project(table, first * stride, stride, used, folded, zero)
            odd = project(table, sines * stride, stride, used, folded, stride * LANES)
            for row in range(ROWS if first + ROWS < sigmas else sigmas - first):
                # Turn the transform from the centre back to the origin.
                phase = origin * load_one(turns, first + row)
                minus_cos, sin = wave(phase, splat(-1.0), splat(0.0))
                at = (first + row) * 2 * width + lane
                add_to(sums, at, splat(0.0) - fma(even[row], minus_cos, odd[row] * sin))
                add_to(sums, at + width, even[row] * sin - odd[row] * minus_cos)
