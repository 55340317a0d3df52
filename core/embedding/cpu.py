"""Sums of features on the CPU's cores, by two kernels.

The direct one projects, takes sine and cosine, and sums, without an events × D matrix. Each lane
follows one direction, and four events pass at a time, so the sums stay in registers however few
events a stratum has. Phases are in cycles, which reduces their range in one step.

That of the sweep bins one vector of directions at a time, about the events' own centre, so that
the bins in use stay in the first-level cache and a small, tight stratum has few to transform.
"""

import threading
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numba import njit

from ..arrays import Floats, Ints
from ..kernels import kernel
from ..simd import LANES, add_to, fma, load, load_one, rint, splat, store
from ..threads import thread_count, thread_map
from .strata import (
    COUNT_BIT,
    DIRECT_PASSES,
    FRACTION_BITS,
    ONE_EVENT,
    REACH,
    STEPS,
    Strata,
    bin_width,
    fourier_table,
    safe_radius,
    to_steps,
)

# Events projected at a time: enough independent sums to hide the latency of a multiply-add.
ROWS = 4
_CACHE_LINE = 64
# Events whose sum float32 holds well, and which stay in the first-level cache with 40 markers.
_BLOCK = 128
# What only kernels call compiles sooner without the means to be called from Python.
_part: Any = partial(njit, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@dataclass(frozen=True)
class PackedDirections:
    """Directions as the kernels read them: blocks × markers × LANES, filled up with zeros."""

    values: Floats
    directions: int

    @classmethod
    def of(cls, directions: Floats) -> "PackedDirections":
        count, markers = directions.shape
        padded = np.pad(directions, ((0, -count % LANES), (0, 0)))
        values = aligned_zeros((len(padded) // LANES, markers, LANES), np.float32)
        values[:] = padded.reshape(-1, LANES, markers).transpose(0, 2, 1)
        return cls(values, count)

    @property
    def width(self) -> int:
        return len(self.values) * LANES


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, dtype=np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def gather(events: Floats, rows: Ints) -> Floats:
    """These rows of float32 events, and then zeros up to a multiple of ``ROWS``."""
    block = np.empty((len(rows) + -len(rows) % ROWS, events.shape[1]), dtype=np.float32)
    events.take(rows, axis=0, out=block[: len(rows)], mode="clip")
    block[len(rows) :] = 0
    return block


def add_direct(
    events: Floats, rows: Ints, packed: PackedDirections, sigmas: Floats, sums: Floats
) -> None:
    """Add Σcos and Σsin of these rows at each bandwidth to ``sums`` (sigmas × 2 × width)."""
    cycles = (1 / (2 * np.pi * sigmas)).astype(np.float32)
    block = gather(events, rows)
    for scale, total in zip(cycles, sums, strict=True):
        _sum_sincos(block.ravel() * scale, len(rows), block.shape[1], packed.values.ravel(), total)


@_part(forceinline=True)
def project(rows: Floats, at: int, stride: int, depth: int, matrix: Floats, start: int) -> Any:
    """Four rows, ``stride`` apart from flat index ``at``, times a matrix of depth × LANES.

    The arrays are always flat, so that this is compiled once.
    """
    a = b = c = d = splat(0.0)
    for k in range(depth):
        column = load(matrix, start + k * LANES)
        a = fma(load_one(rows, at + k), column, a)
        b = fma(load_one(rows, at + stride + k), column, b)
        c = fma(load_one(rows, at + 2 * stride + k), column, c)
        d = fma(load_one(rows, at + 3 * stride + k), column, d)
    return a, b, c, d


@_part(forceinline=True)
def add_sincos(cycles: Any, versine: Any, sine: Any) -> Any:
    """``versine + 1 − cos`` and ``sine + sin`` of a phase, to 3·10⁻⁶; a zero phase adds nothing.

    The polynomials are minimax fits of √2·sin and √2·cos of half the angle.
    """
    r = cycles - rint(cycles)
    z = r * r
    s = fma(z, splat(-0.784374033), splat(3.594788079))
    s = fma(z, s, splat(-7.307443421))
    s = fma(z, s, splat(4.442867903)) * r
    c = fma(z, splat(0.310698212), splat(-1.883562997))
    c = fma(z, c, splat(5.739461172))
    c = fma(z, c, splat(-6.978850988))
    c = fma(z, c, splat(1.414213497))
    return fma(s, s, versine), fma(s, c, sine)


@kernel()
def _sum_sincos(block: Floats, count: int, markers: int, packed: Floats, sums: Floats) -> None:
    width = sums.shape[1]
    for first in range(0, count, _BLOCK):
        size = count - first if count - first < _BLOCK else _BLOCK
        for lane in range(0, width, LANES):
            versine = sine = splat(0.0)
            for row in range(first, first + size, ROWS):
                a, b, c, d = project(block, row * markers, markers, markers, packed, lane * markers)
                versine, sine = add_sincos(a, versine, sine)
                versine, sine = add_sincos(b, versine, sine)
                versine, sine = add_sincos(c, versine, sine)
                versine, sine = add_sincos(d, versine, sine)
            add_to(sums, lane, splat(size) - versine)
            add_to(sums, width + lane, sine)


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
                block.ravel(),
                count,
                centre,
                self._packed.values.ravel(),
                self._table.ravel(),
                self._cycles,
                self._batch,
                self._bins,
                self._weights,
                self._folded,
                sums,
            )


@_part()
def _fill(
    block: Floats, count: int, markers: int, packed: Floats, at: int, batch: Ints, bins: Ints
) -> Any:
    """Bin one block's projections; returns how many bins on each side of the centre are in use."""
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
    return furthest + 2


@_part()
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


@kernel()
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
    markers = centre.size
    zero: Any = np.intp(0)  # A literal would have `project` compiled again.
    stride: Any = np.intp(REACH)
    for lane in range(0, width, LANES):
        used = _fill(block, count, markers, packed, lane * markers, batch, bins)
        _fold(bins, used, weights, folded)
        origin = project(centre, zero, zero, markers, packed, lane * markers)[0]
        for first in range(0, sigmas, ROWS):
            sines = cycles.size + first
            even = project(table, first * stride, stride, used, folded, zero)
            odd = project(table, sines * stride, stride, used, folded, stride * LANES)
            for row in range(ROWS if first + ROWS < sigmas else sigmas - first):
                # Turn the transform from the centre back to the origin.
                phase = origin * load_one(cycles, first + row)
                minus_cos, sin = add_sincos(phase, splat(-1.0), splat(0.0))
                at = (first + row) * 2 * width + lane
                add_to(sums, at, splat(0.0) - fma(even[row], minus_cos, odd[row] * sin))
                add_to(sums, at + width, even[row] * sin - odd[row] * minus_cos)


# Pieces do not depend on the number of threads, and so neither does any rounding.
_EVENTS_PER_JOB = 2**15
# For fewer events, direct passes at every bandwidth cost less than transforming the bins.
_FEWEST_TO_BIN = 24


def cpu_sums(strata: Strata, directions: Floats, sigmas: Floats) -> Floats:
    """Σφ of each stratum at each bandwidth: strata × sigmas × D."""
    packed = PackedDirections.of(directions)
    sums = np.zeros((len(strata), len(sigmas), 2 * len(directions)))
    # A stratum's first piece is written in place; its others are added afterwards, in order.
    jobs: list[tuple[int, Ints, Floats]] = []
    extra: list[tuple[int, Floats]] = []
    for stratum, rows in strata.pieces(_EVENTS_PER_JOB):
        if jobs and jobs[-1][0] == stratum:
            extra.append((stratum, np.zeros_like(sums[stratum])))
            jobs.append((stratum, rows, extra[-1][1]))
        else:
            jobs.append((stratum, rows, sums[stratum]))
    waiting = sorted(jobs, key=lambda job: len(job[1]))
    lock = threading.Lock()

    def work(_: int) -> None:
        binned = len(sigmas) > DIRECT_PASSES
        histograms = Histograms(directions, packed, sigmas) if binned else None
        while True:
            with lock:
                if not waiting:
                    return
                _, rows, target = waiting.pop()
            sincos = np.zeros((len(sigmas), 2, packed.width))
            if histograms and len(rows) >= _FEWEST_TO_BIN:
                histograms.add(strata.events, rows, sincos)
            else:
                add_direct(strata.events, rows, packed, sigmas, sincos)
            halves = target.reshape(len(sigmas), 2, -1)
            np.multiply(sincos[..., : len(directions)], len(directions) ** -0.5, out=halves)

    thread_map(work, range(min(thread_count(), len(jobs))))
    for stratum, part in extra:
        sums[stratum] += part
    return sums
