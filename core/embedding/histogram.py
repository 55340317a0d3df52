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
from .lanes import LANES, add_to, fma, largest, load_one, maximum, splat, store

# Positions are fixed-point numbers. A bin is one int64, so that an event costs one addition: its
# high half counts events, and its low half adds up how far past the bin's edge they lie.
_FRACTION_BITS = 12
_STEPS = 1 << _FRACTION_BITS
_ONE_EVENT = 1 << 32
_BATCH = 32


class Histograms:
    """One thread's working memory for sweeping pieces of up to 2¹⁹ events."""

    def __init__(self, directions: Floats, panels: Panels, sigmas: Floats) -> None:
        self._panels, self._sigmas = panels, sigmas
        self._bin = bin_width(sigmas)
        self._radius = safe_radius(directions)
        padded = np.pad(sigmas, (0, -len(sigmas) % ROWS), mode="edge")
        self._table = fourier_table(tuple(padded))
        self._turns = (1 / (2 * np.pi * padded)).astype(np.float32)
        self._bins = aligned_zeros((2 * REACH * LANES,), np.int64)
        self._positions = aligned_zeros((_BATCH * LANES,), np.int32)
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
                self._positions,
                self._bins,
                self._folded,
                sums,
            )


@njit(nogil=True)
def _fill(block: Floats, count: int, panels: Floats, at: int, positions: Ints, bins: Ints) -> int:
    """Bin one panel's projections; returns how many bins on each side of the centre are in use."""
    markers = block.shape[1]
    furthest = splat(0.0)
    for first in range(0, count, _BATCH):
        size = count - first if count - first < _BATCH else _BATCH
        for row in range(0, size, ROWS):
            a, b, c, d = project(block, (first + row) * markers, markers, markers, panels, at)
            furthest = maximum(furthest, maximum(maximum(a * a, b * b), maximum(c * c, d * d)))
            store(positions, row * LANES, a)
            store(positions, (row + 1) * LANES, b)
            store(positions, (row + 2) * LANES, c)
            store(positions, (row + 3) * LANES, d)
        for row in range(size):
            for lane in range(LANES):
                position = positions[np.uintp(row * LANES + lane)]
                slot = np.uintp(((position >> _FRACTION_BITS) + REACH) * LANES + lane)
                bins[slot] += _ONE_EVENT + (position & (_STEPS - 1))
    return (int(np.sqrt(largest(furthest)) + 2) >> _FRACTION_BITS) + 2


@njit(nogil=True, forceinline=True)
def _weight(bins: Ints, slot: int) -> Any:
    """The events at a bin's lower edge: their share from this bin and from the one below."""
    own, below = bins[np.uintp(slot)], bins[np.uintp(slot - LANES)]
    moved = np.float32(np.int32(below - own))
    return np.float32(np.int32(own >> 32)) + moved * np.float32(1 / _STEPS)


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
    positions: Ints,
    bins: Ints,
    folded: Floats,
    sums: Floats,
) -> None:
    sigmas, _, width = sums.shape
    markers, zero = len(centre), np.intp(0)
    for lane in range(0, width, LANES):
        used = _fill(block, count, panels, lane * markers, positions, bins)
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
