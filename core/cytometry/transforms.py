"""Scales on which events are shown and gated.

``apply`` takes instrument units to a position on the axis, and keeps float32 as float32. All but
`Identity` and `Arcsinh` put the axis between 0 and 1. Parameters that make no scale raise
`ValueError`.

Scales without a closed form are looked up in tables, indexed by the bits of ``1 + |x| / unit``: the
exponent and the first bits of the mantissa give intervals that are even near zero and geometric far
from it, as the scales are. Finding a value's interval takes neither a logarithm nor a search.
"""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Protocol

import numpy as np

from ..arrays import Floats, Ints
from ..kernels import kernel

_BITS_OF_ONE = 0x3FF0000000000000
_CUBIC_SHIFT = 52 - 6  # 64 intervals an octave: the cubic is then within 1e-9 of the curve
_CUBIC_OCTAVES = 96
_GUIDE_SHIFT = 52 - 9
_LN10 = math.log(10)
_MAX_DECADES = 30
_BIEX_CHANNELS = 4096
_FEW_VALUES = 4  # such as a gate's corner: not worth numba's start, and the same to the last bit


def _interval_edges(shift: int, intervals: int) -> Floats:
    """Where the intervals start, as values of ``|x| / unit``."""
    bits = _BITS_OF_ONE + (np.arange(intervals, dtype=np.int64) << shift)
    return bits.view(np.float64) - 1.0


def as_floats(values: Any) -> Floats:
    """``values`` as an array of float32 if it is one already, else of float64."""
    array = np.asarray(values)
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def _map(kernel: Any, values: Floats, *table: Any) -> Floats:
    result = np.array(as_floats(values), order="C")
    if result.size > _FEW_VALUES:
        kernel(result.reshape(-1), *table)
    else:
        with np.errstate(all="ignore"):
            kernel.__wrapped__(result.reshape(-1), *table)
    return result


@kernel(error_model="numpy")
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


@kernel(error_model="numpy")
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


class Transform(Protocol):
    """A rising map from instrument units to an axis."""

    def apply(self, x: Floats, /) -> Floats:
        """Positions on the axis of the values ``x``."""

    def invert(self, y: Floats, /) -> Floats:
        """Values, in instrument units, at the positions ``y``."""


def _require(condition: bool, scale: object) -> None:
    if not condition:
        raise ValueError(f"the scale {scale} has impossible parameters")


def _is_size(value: float) -> bool:
    return 1e-30 < value < 1e30


@dataclass(frozen=True)
class Identity:
    """Values as they are."""

    def apply(self, x: Floats, /) -> Floats:
        return as_floats(x)

    def invert(self, y: Floats, /) -> Floats:
        return as_floats(y)


@dataclass(frozen=True)
class Linear:
    """``low`` at 0 and ``high`` at 1."""

    low: float
    high: float

    def __post_init__(self) -> None:
        _require(_is_size(self.high - self.low), self)

    def apply(self, x: Floats, /) -> Floats:
        return (as_floats(x) - self.low) / (self.high - self.low)

    def invert(self, y: Floats, /) -> Floats:
        return as_floats(y) * (self.high - self.low) + self.low


@dataclass(frozen=True)
class Log:
    """``decades`` decades up to ``top``. Zero and negative values lie at minus infinity."""

    top: float
    decades: float

    def __post_init__(self) -> None:
        _require(_is_size(self.top) and 1e-3 < self.decades < _MAX_DECADES, self)

    def apply(self, x: Floats, /) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return np.log10(np.maximum(as_floats(x), 0) / self.top) / self.decades + 1

    def invert(self, y: Floats, /) -> Floats:
        with np.errstate(over="ignore"):
            return self.top * 10 ** ((as_floats(y) - 1) * self.decades)


@dataclass(frozen=True)
class Arcsinh:
    """``(asinh(x / cofactor) + shift) / span``."""

    cofactor: float
    shift: float = 0.0
    span: float = 1.0

    def __post_init__(self) -> None:
        _require(_is_size(self.cofactor) and _is_size(self.span) and abs(self.shift) < 1e3, self)

    @classmethod
    def from_decades(cls, top: float, decades: float, negative: float = 0.0) -> "Arcsinh":
        """Gating-ML's and FlowJo's ``fasinh``, with parameters T, M and A."""
        _require(1e-3 < decades < _MAX_DECADES, f"arcsinh of {decades} decades")
        return cls(top / math.sinh(decades * _LN10), negative * _LN10, (decades + negative) * _LN10)

    def apply(self, x: Floats, /) -> Floats:
        with np.errstate(over="ignore"):
            return (np.arcsinh(as_floats(x) / self.cofactor) + self.shift) / self.span

    def invert(self, y: Floats, /) -> Floats:
        with np.errstate(over="ignore"):
            return np.sinh(as_floats(y) * self.span - self.shift) * self.cofactor


def _negative_rate(rate: float, width: float) -> float:
    """The root d of 2 ln(d / b) + w (b + d), which makes a biexponential straightest at zero."""
    low, high = 0.0, rate
    for _ in range(100):
        middle = (low + high) / 2
        if 2 * math.log(middle / rate) + width * (rate + middle) < 0:
            low = middle
        else:
            high = middle
    return high


@dataclass(frozen=True)
class _LinearThenLog:
    """A scale that is linear around zero and logarithmic far from it, given by its inverse."""

    top: float
    width: float
    decades: float
    negative: float = 0.0

    def __post_init__(self) -> None:
        sized = _is_size(self.top) and 0.1 < self.decades < _MAX_DECADES
        linear = 0 <= self.width < self.decades and -self.width <= self.negative < _MAX_DECADES
        _require(sized and linear, self)

    @property
    def _total(self) -> float:
        return self.decades + self.negative

    @property
    def _zero(self) -> float:
        return (self.width + self.negative) / self._total

    def _growth(self, past_zero: Floats) -> tuple[Floats, Floats]:
        """Up to one factor, the value and the slope at a distance above the position of zero."""
        raise NotImplementedError

    def _value_and_slope(self, past_zero: Floats) -> tuple[Floats, Floats]:
        factor = self.top / float(self._growth(np.array(1 - self._zero))[0])
        value, slope = self._growth(past_zero)
        return value * factor, slope * factor

    def apply(self, x: Floats, /) -> Floats:
        return _tabulate(self)(x)

    def invert(self, y: Floats, /) -> Floats:
        offset = as_floats(y) - self._zero
        with np.errstate(over="ignore"):
            return np.copysign(self._value_and_slope(np.abs(offset))[0], offset)


@lru_cache(maxsize=128)
def _tabulate(scale: _LinearThenLog) -> OddCurve:
    curve = scale._value_and_slope
    return OddCurve.inverse_of(lambda y: curve(y)[0], lambda y: curve(y)[1], scale._zero)


class Logicle(_LinearThenLog):
    """The logicle scale of Parks, Roederer and Moore (2006), with parameters T, W, M and A."""

    def _growth(self, past_zero: Floats) -> tuple[Floats, Floats]:
        up = self._total * _LN10
        down = _negative_rate(up, self.width / self._total)
        weight = (up / down) ** 2
        value = np.expm1(up * past_zero) - weight * np.expm1(-down * past_zero)
        return value, up * np.exp(up * past_zero) + weight * down * np.exp(-down * past_zero)


class Hyperlog(_LinearThenLog):
    """Bagwell's hyperlog scale (2005), with Gating-ML's parameters T, W, M and A."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.width > 1e-6, self)

    def _growth(self, past_zero: Floats) -> tuple[Floats, Floats]:
        up = self._total * _LN10
        linear = 10**self.width * self._total / self.width
        return np.expm1(up * past_zero) + linear * past_zero, up * np.exp(up * past_zero) + linear


@dataclass(frozen=True)
class Biex:
    """FlowJo's biexponential: a table, beyond whose ends events pile up.

    ``width`` is FlowJo's width basis, such as -10. Zero falls on a whole channel of the table,
    which is why this is not quite a logicle.
    """

    top: float = 262144.0
    width: float = -10.0
    decades: float = 4.418539922
    negative: float = 0.0

    def __post_init__(self) -> None:
        _require(
            _is_size(self.top)
            and self.width <= -1
            and math.log10(-self.width) / 2 + 0.1 < self.decades < _MAX_DECADES
            and abs(self.negative) < _MAX_DECADES,
            self,
        )

    def apply(self, x: Floats, /) -> Floats:
        return _biex_table(self)(x)

    def invert(self, y: Floats, /) -> Floats:
        return _biex_table(self).invert(y)


@lru_cache(maxsize=128)
def _biex_table(scale: Biex) -> BrokenLine:
    half_width = math.log10(-scale.width) / 2
    below, above = max(scale.negative, 0) + half_width, scale.decades - half_width
    zero = min(int(_BIEX_CHANNELS * below / (below + above)), _BIEX_CHANNELS // 2)
    decades = below * _BIEX_CHANNELS / zero if zero else above
    up = decades * _LN10
    down = _negative_rate(up, half_width / decades)
    position = np.arange(zero, _BIEX_CHANNELS + 1) / (_BIEX_CHANNELS + 1)
    weight = math.exp((up + down) * (half_width + below) / decades)
    curve = np.exp(up * position) - weight * np.exp(-down * position)
    positive = (curve - curve[0]) * scale.top / math.exp(up)
    return BrokenLine.through(np.concatenate([-positive[zero:0:-1], positive]))


@dataclass(frozen=True)
class Tabulated:
    """A scale given by its values at even steps along the axis, as FlowJo 9 stores it."""

    values: tuple[float, ...]

    def __post_init__(self) -> None:
        self.apply(np.zeros(1))

    @cached_property
    def _line(self) -> BrokenLine:
        return BrokenLine.through(np.array(self.values))

    def apply(self, x: Floats, /) -> Floats:
        return self._line(x)

    def invert(self, y: Floats, /) -> Floats:
        return self._line.invert(y)

    def __repr__(self) -> str:
        digest = hashlib.sha256(np.array(self.values, dtype="<f8").tobytes()).hexdigest()
        return f"Tabulated({digest[:24]})"
