"""Compensation of spillover, and unmixing of spectra."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from .transforms import as_floats

_WORST_CONDITION = 1e10
_REMEDY = "Correct the matrix in the program that wrote it, and save the file again."


def find_channel(name: str, channels: Sequence[str]) -> int | None:
    """The column that a workspace or a matrix means by ``name``, if exactly one fits.

    FlowJo writes ``/`` as ``_``. Only the file's names are rewritten, never ``name``, since ``_``
    is also an ordinary letter of names.
    """
    if name in channels:
        return channels.index(name)
    folded = name.strip().casefold()
    fits = [
        column
        for column, channel in enumerate(channels)
        if folded in (channel.strip().casefold(), channel.strip().casefold().replace("/", "_"))
    ]
    return fits[0] if len(fits) == 1 else None


@dataclass(frozen=True)
class Compensation:
    """A spillover matrix: one row for each output (a dye), one column for each detector.

    With more detectors than outputs, events are unmixed by least squares. If it is
    ``non_negative``, as for counts of ions, no output may fall below zero, and `unmixing` does not
    give them. Build one with `from_spillover`, which checks it.
    """

    detectors: tuple[str, ...]
    outputs: tuple[str, ...]
    matrix: tuple[tuple[float, ...], ...]
    non_negative: bool = False

    @property
    def unmixes(self) -> bool:
        """Whether its rows are spectra, over more detectors than there are dyes."""
        return len(self.outputs) < len(self.detectors)

    @cached_property
    def unmixing(self) -> Floats:
        """Detectors × outputs: the detectors' values times this are the outputs."""
        matrix = np.array(self.matrix)
        return np.linalg.pinv(matrix) if self.unmixes else np.linalg.inv(matrix)

    @cached_property
    def places(self) -> tuple[str, ...]:
        """For each output, the detector whose column it takes: its namesake, else its brightest."""
        if set(self.outputs) <= set(self.detectors):
            return self.outputs
        from scipy.optimize import linear_sum_assignment

        spectra = np.abs(self.matrix)
        _, chosen = linear_sum_assignment(spectra / spectra.max(axis=1)[:, None], maximize=True)
        return tuple(self.detectors[column] for column in chosen)

    def columns(self, channel_names: Sequence[str]) -> list[int]:
        """Where each detector is among a sample's channels."""
        found = [find_channel(name, channel_names) for name in self.detectors]
        if None in found:
            raise InputError(
                "compensation matrix",
                f"it needs the channel {self.detectors[found.index(None)]}, which the sample lacks",
                "Use the matrix that belongs to this sample.",
            )
        return [column for column in found if column is not None]

    def apply(self, events: Floats, channel_names: Sequence[str]) -> Floats:
        """A copy of ``events`` in which each output has replaced its detector (see `places`)."""
        events = as_floats(events)
        columns = self.columns(channel_names)
        places = [columns[self.detectors.index(name)] for name in self.places]
        if self.non_negative:
            from .non_negative import non_negative_amounts

            solved = events.copy()
            solved[:, places] = non_negative_amounts(events[:, columns], np.array(self.matrix))
            return solved
        # One product over all columns is several times faster than gathering and scattering some.
        weights = np.eye(events.shape[1])
        weights[:, places] = 0
        weights[np.ix_(columns, places)] = self.unmixing
        with np.errstate(invalid="ignore", over="ignore"):
            result: Floats = events @ weights.astype(events.dtype)
            if not np.isfinite(events).all():  # 0 × NaN must not reach the other channels
                rows = np.flatnonzero(~np.isfinite(events).all(axis=1))
                result[rows] = events[rows]
                result[rows[:, None], places] = events[rows][:, columns] @ self.unmixing
        return result

    @cached_property
    def _digest(self) -> str:
        fields = self.detectors, self.outputs, self.matrix, *["non-negative"] * self.non_negative
        return hashlib.sha256(repr(fields).encode()).hexdigest()

    def __hash__(self) -> int:
        return hash(self._digest)

    def __repr__(self) -> str:
        return f"Compensation({len(self.outputs)}x{len(self.detectors)}, {self._digest[:24]})"


def from_spillover(
    names: Sequence[str],
    matrix: Floats,
    source: str | PathLike[str],
    *,
    outputs: Sequence[str] | None = None,
) -> Compensation:
    """Check a spillover matrix.

    Parameters
    ----------
    names
        The detectors, one for each column.
    matrix
        Shape (dyes, detectors): the share of each dye's light that each detector gets.
    source
        The file that holds the matrix, for messages.
    outputs
        One name for each row, where they are not the detectors' names.
    """
    rows = tuple(names if outputs is None else outputs)
    values = np.asarray(matrix, dtype=np.float64)
    if not rows or values.shape != (len(rows), len(names)) or not (np.abs(values) < 1e30).all():
        cause = f"its compensation matrix is not a table of {len(rows)} × {len(names)} numbers"
        raise InputError(source, cause, _REMEDY)
    if len(set(names)) < len(names) or len(set(rows)) < len(rows):
        raise InputError(source, "its compensation matrix names a channel twice", _REMEDY)
    strengths = np.linalg.svd(values, compute_uv=False)
    if len(rows) > len(names) or strengths[-1] <= max(strengths[0] / _WORST_CONDITION, 1e-30):
        cause = "its compensation matrix is singular, so the dyes cannot be told apart"
        raise InputError(source, cause, _REMEDY)
    return Compensation(tuple(names), rows, tuple(map(tuple, values.tolist())))
