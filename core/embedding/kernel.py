"""The fused CPU kernel: project, take sine and cosine, and sum, without an events × D matrix.

Each lane follows one direction, and four events pass at a time, so the sums stay in registers
however few events a stratum has. Phases are in cycles, which reduces their range in one step.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from ..arrays import Floats, Ints
from ..simd import LANES, add_to, fma, load, load_one, rint, splat

# Events projected at a time: enough independent sums to hide the latency of a multiply-add.
ROWS = 4
_CACHE_LINE = 64
# Events whose sum float32 holds well, and which stay in the first-level cache with 40 markers.
_BLOCK = 128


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
        _sum_sincos(block * scale, len(rows), packed.values, total)


@njit(nogil=True, forceinline=True)
def project(rows: Floats, at: int, stride: int, depth: int, matrix: Floats, start: int) -> Any:
    """Four rows, ``stride`` apart from flat index ``at``, times a matrix of depth × LANES."""
    a = b = c = d = splat(0.0)
    for k in range(depth):
        column = load(matrix, start + k * LANES)
        a = fma(load_one(rows, at + k), column, a)
        b = fma(load_one(rows, at + stride + k), column, b)
        c = fma(load_one(rows, at + 2 * stride + k), column, c)
        d = fma(load_one(rows, at + 3 * stride + k), column, d)
    return a, b, c, d


@njit(nogil=True, forceinline=True)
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


@njit(cache=True, nogil=True)
def _sum_sincos(block: Floats, count: int, packed: Floats, sums: Floats) -> None:
    markers, width = block.shape[1], sums.shape[1]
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
