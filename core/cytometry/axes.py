"""From a sample's events to their positions on a gate's axis."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numba import njit

from ..arrays import Floats, Ints
from ..errors import InputError
from .compensation import Compensation, find_channel
from .shapes import Axis


class Named(Protocol):
    """A channel."""

    @property
    def name(self) -> str: ...


class Described(Protocol):
    """What gates need to know of a sample."""

    @property
    def channels(self) -> Sequence[Named]: ...

    @property
    def keywords(self) -> Mapping[str, str]: ...


def _positive_keyword(keywords: Mapping[str, str], key: str) -> float:
    try:
        value = float(keywords.get(key, "1"))
    except ValueError:
        return 1.0
    return value if 0 < value < np.inf else 1.0


def is_log_amplified(keywords: Mapping[str, str], n: int) -> bool:
    """Whether channel ``n``, counted from 1, is stored as integers on a logarithmic scale."""
    integers = keywords.get(f"$P{n}DATATYPE", keywords.get("$DATATYPE", "I")).upper() == "I"
    return integers and re.match(r"\s*0*\.?0*[1-9]", keywords.get(f"$P{n}E", "")) is not None


def stored_unit(source: Described, column: int) -> float:
    """What one unit of the numbers in the file has become when a channel is read."""
    if source.channels[column].name.strip().casefold() == "time":
        return _positive_keyword(source.keywords, "$TIMESTEP")
    if is_log_amplified(source.keywords, column + 1):
        return 1.0
    return 1 / _positive_keyword(source.keywords, f"$P{column + 1}G")


@njit(cache=True, nogil=True)
def _weighted_sum(events: Floats, rows: Ints, columns: Ints, weights: Floats, out: Floats) -> None:
    for i in range(rows.size):
        event = events[rows[i]]
        total = 0.0
        for k in range(columns.size):
            total += event[np.uint64(columns[k])] * weights[k]
        out[i] = total


@dataclass(frozen=True)
class _Mixture:
    """A channel as a weighted sum of the file's columns."""

    columns: Ints
    weights: Floats

    def values(self, events: Floats, rows: Ints) -> Floats:
        result = np.empty(len(rows))
        _weighted_sum(events, rows, self.columns, self.weights, result)
        return result


def _mixture(name: str, axis: Axis, shared: Compensation | None, source: Described) -> _Mixture:
    own = axis.compensation
    matrix = own if isinstance(own, Compensation) else shared if own else None
    names = [channel.name for channel in source.channels]
    output = None if matrix is None else find_channel(name, matrix.outputs)
    if matrix is not None and output is not None:
        try:
            columns = np.array(matrix.columns(names))
        except InputError as error:
            raise ValueError(f"its compensation matrix does not fit: {error.cause}") from None
        weights = matrix.unmixing[:, output]
    elif (column := find_channel(name, names)) is not None:
        columns, weights = np.array([column]), np.ones(1)
    elif own and (column := find_channel(f"Comp-{name}", names)) is not None:
        columns, weights = np.array([column]), np.ones(1)  # The file was exported compensated.
    else:
        raise ValueError(f"the sample has no channel {name}")
    if axis.gain is not None:
        weights = weights * [axis.gain / stored_unit(source, column) for column in columns]
    return _Mixture(columns[weights != 0].astype(np.int64), weights[weights != 0])


@dataclass(frozen=True)
class BoundAxis:
    """An axis whose channels have been found in one sample."""

    axis: Axis
    numerator: _Mixture
    denominator: _Mixture | None

    def positions(self, events: Floats, rows: Ints) -> Floats:
        """Where ``rows`` of ``events`` lie on the axis, in float64."""
        values = self.numerator.values(events, rows)
        if self.denominator is not None and (ratio := self.axis.ratio) is not None:
            below = self.denominator.values(events, rows) - ratio.denominator_offset
            values = np.clip(ratio.factor * (values - ratio.offset) / below, *ratio.limits)
        values = self.axis.transform.apply(values)
        if self.axis.limits != (-np.inf, np.inf):
            np.clip(values, *self.axis.limits, out=values)
        return values


def bind_axis(axis: Axis, shared: Compensation | None, source: Described) -> BoundAxis:
    """Find an axis's channels in a sample, or raise `ValueError` with the reason.

    ``shared`` is the gate set's matrix. A channel that the matrix leaves out is taken as it is.
    """
    axis.position(0.0)  # builds the transform's table, which may prove impossible
    below = _mixture(axis.ratio.denominator, axis, shared, source) if axis.ratio else None
    return BoundAxis(axis, _mixture(axis.channel, axis, shared, source), below)
