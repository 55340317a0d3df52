"""One data set's events, decoded from a memory map of the rows that are asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints
from ...cytometry.channels import Channel
from ...errors import InputError
from .parameters import Parameter, row_bits

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class FcsData:
    """One data set of an FCS file, as an `EventSource`."""

    path: Path
    channels: tuple[Channel, ...]
    n_events: int
    keywords: Mapping[str, str] = field(repr=False)
    notes: tuple[str, ...]
    version: str
    parameters: tuple[Parameter, ...] = field(repr=False)
    big_endian: bool
    packed: bool
    offset: int

    def read(self, start: int, stop: int) -> Floats:
        """Events ``start`` to ``stop`` on the linear scale, with time in seconds."""
        start, stop, _ = slice(start, stop).indices(self.n_events)
        precision = np.float32 if all(map(_fits_float32, self.parameters)) else np.float64
        if stop <= start:
            return np.empty((0, len(self.channels)), precision)
        row = row_bits(self.parameters, self.packed)
        first = start - start % 8 if self.packed else start  # Eight events end on a whole byte.
        stored = self._map(first * row // 8, -(-(stop - first) * row // 8))
        events = np.empty((stop - first, len(self.channels)), precision)
        # Blocks that stay in the processor's cache, since columns are visited one at a time.
        step = 8 * max(8, 2**19 // row)
        with np.errstate(over="ignore", invalid="ignore"):
            for at in range(0, len(events), step):
                block, data = events[at : at + step], stored[at * row // 8 : (at + step) * row // 8]
                if self.packed:
                    data = _unpack(data, len(block), self.parameters)
                self._decode(data.reshape(len(block), -1), block)
        return events[start - first :]

    def _map(self, skipped: int, size: int) -> Bytes:
        try:
            return np.asarray(np.memmap(self.path, np.uint8, "r", self.offset + skipped, size))
        except (OSError, ValueError) as error:
            cause = "The file was moved or changed after it was opened"
            raise InputError(self.path, cause, "Open the study again.") from error

    def _decode(self, rows: Bytes, events: Floats) -> None:
        first = self.parameters[0]
        if all(p.floating and p.bits == first.bits for p in self.parameters):
            events[:] = rows.view(f"{'>' if self.big_endian else '<'}f{first.width}")
        else:
            for column, values in enumerate(stored_columns(rows, self.parameters, self.big_endian)):
                parameter = self.parameters[column]
                mask = 2**parameter.used_bits - 1
                events[:, column] = values if parameter.floating else values & mask
        for column, parameter in enumerate(self.parameters):
            if parameter.log_step:
                events[:, column] = 10.0 ** (events[:, column] * parameter.log_step)
            if parameter.factor != 1:
                events[:, column] *= np.float64(parameter.factor)


def stored_columns(
    rows: Bytes, parameters: tuple[Parameter, ...], big_endian: bool
) -> list[Floats | Ints]:
    """Each channel's values as they are stored, neither masked nor scaled."""
    columns, at = [], 0
    for parameter in parameters:
        width = parameter.width
        stored = rows[:, at : at + width]
        at += width
        if width not in (1, 2, 4, 8):
            stored = np.pad(stored, ((0, 0), (8 - width, 0) if big_endian else (0, 8 - width)))
        kind = f"{'>' if big_endian else '<'}{'f' if parameter.floating else 'u'}{stored.shape[1]}"
        columns.append(stored.view(kind)[:, 0])
    return columns


def _unpack(data: Bytes, count: int, parameters: tuple[Parameter, ...]) -> Bytes:
    """A stream of bits, the least significant first, as rows of little-endian whole bytes."""
    edges = np.cumsum([parameter.bits for parameter in parameters])
    bits = np.unpackbits(data, count=count * edges[-1], bitorder="little").reshape(count, -1)
    columns = np.split(bits, edges[:-1], axis=1)
    return np.hstack([np.packbits(column, axis=1, bitorder="little") for column in columns])


def _fits_float32(parameter: Parameter) -> bool:
    if parameter.floating:
        return parameter.bits == 32
    return parameter.used_bits <= 24 and parameter.factor == 1 and not parameter.log_step
