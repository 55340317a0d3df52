"""One data set's events: where they are, although offsets may be wrong, and decoding them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints
from ...cytometry.channels import Channel
from ...errors import InputError
from .text import HEADER_BYTES, Parameter, Text, row_bits

Bytes = NDArray[np.uint8]
HEADER_OVERFLOW = 99_999_999
_CHECKSUM_BYTES = 8
_PROBE_BYTES = 2**16  # of DATA, to judge whether it is what it should be
_LEAST_LINE_ENDS = 3  # each is a chance of 1 in 256 that a sound file has CR before its LF
_PLAUSIBLE = 1e12  # no instrument writes a float larger than this, or smaller than its inverse
_EXACT, _OFF_BY_ONE, _NO_END, _TOO_LONG = range(4)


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
        events = np.empty((stop - first, len(self.channels)), precision)
        # Blocks that stay in the processor's cache, since columns are visited one at a time.
        step = 8 * max(8, 2**19 // row)
        with self._opened(first * row // 8) as file, np.errstate(over="ignore", invalid="ignore"):
            for at in range(0, len(events), step):
                block = events[at : at + step]
                data = np.empty(-(-len(block) * row // 8), np.uint8)
                if file.readinto(data.data) < len(data):
                    raise EOFError
                if self.packed:
                    data = _unpack(data, len(block), self.parameters)
                self._decode(data.reshape(len(block), -1), block)
        return events[start - first :]

    @contextmanager
    def _opened(self, skipped: int) -> Iterator[BufferedReader]:
        try:
            with self.path.open("rb") as file:
                file.seek(self.offset + skipped)
                yield file
        except (OSError, EOFError) as error:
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


def is_packed(text: Text, parameters: tuple[Parameter, ...], size: int) -> bool:
    """Whether integers of, say, 10 bits follow one another without filling whole bytes."""
    if not any(parameter.bits % 8 for parameter in parameters):
        return False
    padded = (text.count("$TOT") or 0) * row_bits(parameters, packed=False) // 8
    if any(_fit(span, padded, size - text.base) in (_EXACT, _OFF_BY_ONE) for span in _spans(text)):
        return False
    # Writers differ on the order of the bits, whatever $BYTEORD says. FlowJo's is known.
    if not text.keywords.get("CREATOR", "").startswith("FlowJo"):
        raise text.refusal(
            "Its integers are bit-packed ($PnB is no multiple of 8), which is not read"
        )
    return True


def locate_events(
    file: BinaryIO,
    size: int,
    text: Text,
    parameters: tuple[Parameter, ...],
    *,
    big_endian: bool,
    packed: bool,
) -> tuple[int, int, list[str]]:
    """The position of the first event in the file, the number of events, and notes."""
    bits = row_bits(parameters, packed)
    row = row_bits(parameters, packed=False) // 8
    room = size - text.base
    spans = _spans(text)
    total, notes = _total(text, spans, bits, room)
    if total == 0:
        return text.base, 0, ["The sample has no events."]
    if not spans:
        raise text.refusal("Neither its HEADER nor its keywords say where the events are")
    needed = -(-total * bits // 8)
    fits = {span: fit for span in spans if (fit := _fit(span, needed, room)) is not None}
    if not fits:
        held = max(min(end + 1 if end > begin else room, room) - begin for begin, end in spans)
        there = 8 * max(held, 0) // bits
        cause = f"It should hold {total:,} events ($TOT), but only {there:,} are there"
        raise text.refusal(cause, "Copy or export the file again: it was cut short.")

    def misfit(span: tuple[int, int]) -> tuple[int, int]:
        file.seek(text.base + span[0])
        head = file.read(row * min(total, max(1, _PROBE_BYTES // row)))
        return fits[span], _implausible_values(head, parameters, big_endian)

    begin, end = min(fits, key=fits.__getitem__ if packed or len(fits) == 1 else misfit)
    file.seek(text.base + begin)
    if _has_rewritten_line_ends(file.read(min(needed, _PROBE_BYTES)), room - begin - needed):
        raise text.refusal(
            "It was copied as text: line ends were rewritten among its events, which makes the "
            "file too long and their values wrong",
            "Copy the original again in binary mode, or inside a zip file.",
        )
    if len({span[0] for span in spans}) > 1:
        notes.append(
            f"HEADER and TEXT disagree on where the events start; byte {begin:,} was used."
        )
    if fits[begin, end] == _TOO_LONG and end + 1 - begin >= needed + row:
        notes.append(f"The DATA segment has room for more than the {total:,} events of $TOT.")
    elif fits[begin, end] != _EXACT:
        notes.append("The stated end of the DATA segment is off; $TOT was used to find it.")
    return text.base + begin, total, notes


def _has_rewritten_line_ends(data: bytes, spare: int) -> bool:
    """Whether each LF byte has a CR before it, and the file is longer by at least that many."""
    return _LEAST_LINE_ENDS <= data.count(b"\n") == data.count(b"\r\n") <= spare


def _spans(text: Text) -> list[tuple[int, int]]:
    """The stated first and last bytes of DATA that could be right, the HEADER's first."""
    in_text = (text.count("$BEGINDATA") or 0, text.count("$ENDDATA") or 0)
    text_begin, text_end = text.text_span
    return [
        (begin, end)
        for begin, end in dict.fromkeys((text.data_span, in_text))
        if begin >= HEADER_BYTES and begin != HEADER_OVERFLOW and not text_begin <= begin < text_end
    ]


def _total(text: Text, spans: list[tuple[int, int]], bits: int, room: int) -> tuple[int, list[str]]:
    total = text.count("$TOT")
    if total:
        return total, []
    if total is None and text.keywords.get("$TOT"):
        raise text.refusal(f"Its number of events ($TOT '{text.keywords['$TOT']}') is not a count")
    for begin, end in spans:
        count, rest = divmod(8 * (end + 1 - begin), bits)
        if begin < end <= room and count > 0 and rest <= 8:
            return count, [f"$TOT gives no number of events; the DATA segment holds {count:,}."]
    if total is None:
        raise text.refusal("It does not say how many events it has ($TOT)")
    return 0, []


def _fit(span: tuple[int, int], needed: int, room: int) -> int | None:
    """How well the span fits the bytes that the events need; None if it cannot hold them."""
    begin, end = span
    spare = room - begin - needed
    surplus = end + 1 - begin - needed
    if spare < 0:
        return None
    if abs(surplus) <= 1:
        return _OFF_BY_ONE if surplus else _EXACT
    # The events end with the file, and are not made to by taking its checksum for one of them.
    ends_file = spare in (0, _CHECKSUM_BYTES) and surplus < -_CHECKSUM_BYTES
    if end <= begin or end == HEADER_OVERFLOW or ends_file:
        return _NO_END
    return _TOO_LONG if surplus > 0 else None


def _implausible_values(head: bytes, parameters: tuple[Parameter, ...], big_endian: bool) -> int:
    """How many values no instrument would write: many, if the rows were cut at the wrong byte."""
    rows = np.frombuffer(head, np.uint8).reshape(-1, sum(p.width for p in parameters))
    count = 0
    columns = stored_columns(rows, parameters, big_endian)
    with np.errstate(invalid="ignore"):
        for parameter, values in zip(parameters, columns, strict=True):
            size = np.abs(values.astype(np.float64))
            top = _PLAUSIBLE if parameter.floating else 2.0**parameter.used_bits
            count += int(np.count_nonzero((size != 0) & ~((size > 1 / _PLAUSIBLE) & (size < top))))
    return count
