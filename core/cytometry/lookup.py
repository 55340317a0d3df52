"""Table look-up for the transforms that have no closed form.

Both tables are indexed by the bits of ``1 + |x| / unit``: the exponent and the first bits of the
mantissa split the axis into intervals that are even near zero and geometric far from it, as the
transforms are. Finding a value's interval therefore takes neither a logarithm nor a search.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from ..arrays import Floats, Ints

_BITS_OF_ONE = 0x3FF0000000000000
_CUBIC_SHIFT = 52 - 6  # 64 intervals an octave: the cubic is then within 1e-9 of the curve
_CUBIC_OCTAVES = 96
_GUIDE_SHIFT = 52 - 9


def _interval_edges(shift: int, intervals: int) -> Floats:
    """Where the intervals start, as values of ``|x| / unit``."""
    bits = _BITS_OF_ONE + (np.arange(intervals, dtype=np.int64) << shift)
    return bits.view(np.float64) - 1.0


def as_floats(values: Any) -> Floats:
    """``values`` as an array of float32 if it is one already, else of float64."""
    array = np.asarray(values)
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def _map(kernel: Callable[..., None], values: Floats, *table: Any) -> Floats:
    array = as_floats(values)
    result = np.array(array, order="C")
    kernel(result.reshape(-1), *table)
    return result


@njit(cache=True, nogil=True, error_model="numpy")
def _odd_cubic(values: Floats, per_unit: float, centre: float, intervals: Floats) -> None:
    last = intervals.shape[0] - 1
    for i in range(values.size):
        x = np.float64(values[i])
        size = abs(x) * per_unit
        interval = (np.float64(size + 1.0).view(np.int64) - _BITS_OF_ONE) >> _CUBIC_SHIFT
        if 0 <= interval <= last:  # NaN, infinities and values past the table stay as they are
            t = size - intervals[interval, 0]
            rise = intervals[interval, 1] + t * (
                intervals[interval, 2] + t * (intervals[interval, 3] + t * intervals[interval, 4])
            )
            values[i] = centre + np.copysign(rise, x)


@dataclass(frozen=True)
class OddCurve:
    """A smooth rising curve that is odd about ``(0, centre)``, as piecewise cubics."""

    unit: float
    centre: float
    intervals: Floats

    @classmethod
    def inverse_of(
        cls, value: Callable[[Floats], Floats], slope: Callable[[Floats], Floats], centre: float
    ) -> "OddCurve":
        """Tabulate the inverse of ``value``, which rises from ``value(0) = 0``."""
        unit = float(slope(np.zeros(1))[0]) / 64
        edges = _interval_edges(_CUBIC_SHIFT, (_CUBIC_OCTAVES << (52 - _CUBIC_SHIFT)) + 1)
        low, high = np.zeros_like(edges), np.ones_like(edges)
        with np.errstate(over="ignore"):
            while (short := value(high) < edges * unit).any():
                high[short] *= 2
            for _ in range(64):
                middle = (low + high) / 2
                below = value(middle) < edges * unit
                low, high = np.where(below, middle, low), np.where(below, high, middle)
        gradient = unit / slope(low)
        width = np.diff(edges)
        secant = np.diff(low) / width
        square = (3 * secant - 2 * gradient[:-1] - gradient[1:]) / width
        cube = (gradient[:-1] + gradient[1:] - 2 * secant) / width**2
        intervals = np.column_stack([edges[:-1], low[:-1], gradient[:-1], square, cube])
        return cls(unit, centre, intervals)

    def __call__(self, values: Floats) -> Floats:
        return _map(_odd_cubic, values, 1 / self.unit, self.centre, self.intervals)


@njit(cache=True, nogil=True, error_model="numpy")
def _broken_line(values: Floats, per_unit: float, guide: Ints, knots: Floats) -> None:
    steps = knots.size - 1
    last = guide.shape[1] - 1
    for i in range(values.size):
        x = np.float64(values[i])
        if x <= knots[0]:
            values[i] = 0.0
        elif x >= knots[steps]:
            values[i] = 1.0
        elif x == x:
            interval = (
                np.float64(abs(x) * per_unit + 1.0).view(np.int64) - _BITS_OF_ONE
            ) >> _GUIDE_SHIFT
            k = guide[int(x < 0), min(interval, last)]
            k += knots[k + 1] <= x  # the usual single step, without a branch to mispredict
            while knots[k + 1] <= x:
                k += 1
            values[i] = (k + (x - knots[k]) / (knots[k + 1] - knots[k])) / steps


@dataclass(frozen=True)
class BrokenLine:
    """The line that takes rising knots to even steps from 0 to 1, and is flat past its ends."""

    knots: Floats
    unit: float
    guide: Ints

    @classmethod
    def through(cls, knots: Floats) -> "BrokenLine":
        """Index ``knots``, which must be finite and strictly rising."""
        if len(knots) < 2 or not np.isfinite(knots).all() or not (np.diff(knots) > 0).all():
            raise ValueError("the scale's table does not rise")
        reach = float(np.abs(knots).max())
        unit = max(float(np.diff(knots).min()) * 256, reach * 1e-12)
        octaves = int(np.log2(reach / unit + 1)) + 1
        edges = _interval_edges(_GUIDE_SHIFT, (octaves << (52 - _GUIDE_SHIFT)) + 1) * unit
        starts = np.stack([edges[:-1], -edges[1:]])
        guide = np.clip(np.searchsorted(knots, starts) - 1, 0, len(knots) - 2)
        return cls(knots, unit, guide.astype(np.int32))

    def __call__(self, values: Floats) -> Floats:
        return _map(_broken_line, values, 1 / self.unit, self.guide, self.knots)

    def invert(self, positions: Floats) -> Floats:
        """The values at ``positions`` between 0 and 1."""
        return np.interp(positions, np.linspace(0, 1, len(self.knots)), self.knots)
