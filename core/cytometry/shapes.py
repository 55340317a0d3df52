"""The regions that gates enclose, and the axes on which they are drawn."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .compensation import Compensation
from .transforms import Identity, Transform

GatePath = tuple[str, ...]
_AS_IT_IS = Identity()
_TOUCH = 0.5 / 4096  # of a plot's width: half a channel at FlowJo's finest resolution


@dataclass(frozen=True)
class Ratio:
    """``factor * (channel - offset) / (denominator - denominator_offset)``."""

    denominator: str
    factor: float = 1.0
    offset: float = 0.0
    denominator_offset: float = 0.0
    limits: tuple[float, float] = (-math.inf, math.inf)


@dataclass(frozen=True)
class Axis:
    """One dimension of a gate: a channel, compensated, divided, transformed and limited, in turn.

    Attributes
    ----------
    compensation
        False for none, True for the gate set's matrix, or a matrix of the axis's own.
    limits
        Positions at which events beyond them pile up.
    gain
        If set, the axis shows the numbers stored in the file times this, in place of the scaling
        by ``$PnG`` or ``$TIMESTEP``.
    """

    channel: str
    transform: Transform = _AS_IT_IS
    compensation: Compensation | bool = False
    limits: tuple[float, float] = (-math.inf, math.inf)
    gain: float | None = None
    ratio: Ratio | None = None

    def position(self, value: float) -> float:
        """Where a value in instrument units lies on the axis; infinities stay."""
        return value if math.isinf(value) else float(self.transform.apply(np.array([value]))[0])


@dataclass(frozen=True)
class Rectangle:
    """``low <= position < high`` on each axis; an open side is infinite. A range has one axis."""

    axes: tuple[Axis, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]

    @classmethod
    def in_units(
        cls, axes: Sequence[Axis], low: Sequence[float], high: Sequence[float]
    ) -> "Rectangle":
        """From bounds in instrument units."""
        return cls(
            tuple(axes),
            tuple(axis.position(value) for axis, value in zip(axes, low, strict=True)),
            tuple(axis.position(value) for axis, value in zip(axes, high, strict=True)),
        )

    def open_at_edges(self) -> "Rectangle":
        """With each side that touches the edge of its plot opened, to take in what lies beyond."""
        low, high = list(self.low), list(self.high)
        for index, (start, stop) in enumerate(axis.limits for axis in self.axes):
            touch = _TOUCH * (stop - start) if math.isfinite(stop - start) else 0.0
            low[index] = -math.inf if low[index] <= start + touch else low[index]
            high[index] = math.inf if high[index] >= stop - touch else high[index]
        return Rectangle(self.axes, tuple(low), tuple(high))


@dataclass(frozen=True)
class Polygon:
    """A polygon with straight sides on its axes, by the even-odd rule, boundary included.

    With ``bins``, events and vertices are first moved to a grid of that many steps between 0 and 1
    on each axis, as FlowJo does, usually with 256. FlowJo 10 rounds on the scales that it
    calculates and truncates on those that it looks up; ``truncated`` truncates on all of them.
    """

    axes: tuple[Axis, Axis]
    vertices: tuple[tuple[float, float], ...]
    bins: int | None = None
    truncated: bool = False

    @classmethod
    def in_units(
        cls, x: Axis, y: Axis, vertices: Sequence[Sequence[float]], *, bins: int | None = None
    ) -> "Polygon":
        """From vertices in instrument units."""
        return cls((x, y), tuple((x.position(a), y.position(b)) for a, b in vertices), bins)


@dataclass(frozen=True)
class Ellipsoid:
    """Positions within a Mahalanobis distance of 1 from ``centre``.

    With ``bins``, an ellipse is gated as the `Polygon` that its outline makes on that grid.
    """

    axes: tuple[Axis, ...]
    centre: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]
    bins: int | None = None
    truncated: bool = False


@dataclass(frozen=True)
class Member:
    """The events of another gate, within that gate's own ancestors."""

    path: GatePath


@dataclass(frozen=True)
class Listed:
    """Events that are given row by row under ``key``: a label's, or an accepted node's.

    A gate of this shape alone holds exactly those events, whatever its parent holds; unless it is
    ``in_parent``, as a population that was found across the cohort is.
    """

    key: str
    in_parent: bool = False


@dataclass(frozen=True)
class Not:
    """The events outside a shape."""

    shape: "Shape"


@dataclass(frozen=True)
class AllOf:
    """The events that are in each of the shapes."""

    shapes: tuple["Shape", ...]


@dataclass(frozen=True)
class AnyOf:
    """The events that are in at least one of the shapes."""

    shapes: tuple["Shape", ...]


Region = Rectangle | Polygon | Ellipsoid
Shape = Region | Member | Listed | Not | AllOf | AnyOf


def parts(shape: Shape) -> Iterator[Region | Member | Listed]:
    """The regions, the lists and the other gates that a shape is made of."""
    if isinstance(shape, Not):
        yield from parts(shape.shape)
    elif isinstance(shape, AllOf | AnyOf):
        for operand in shape.shapes:
            yield from parts(operand)
    else:
        yield shape


def axes_of(shape: Shape) -> list[Axis]:
    """The axes of all of a shape's regions."""
    return [axis for part in parts(shape) if isinstance(part, Region) for axis in part.axes]


def with_parts(shape: Shape, change: Callable[[Region | Member | Listed], Shape]) -> Shape:
    """The shape with ``change`` made to each of its `parts`."""
    if isinstance(shape, Not):
        return Not(with_parts(shape.shape, change))
    if isinstance(shape, AllOf | AnyOf):
        return type(shape)(tuple(with_parts(operand, change) for operand in shape.shapes))
    return change(shape)
