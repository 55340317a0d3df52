"""The HEADER and TEXT segments of one data set, and how they say each channel is stored."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from ...cytometry.channels import Channel
from ...cytometry.names import unique_names
from ...errors import InputError
from ..events import MAX_CHANNELS

MAX_TEXT_BYTES = 32 * 2**20
MAX_KEYWORDS = 200_000
HEADER_BYTES = 58
SIGNATURE = re.compile(rb"FCS\d\.\d")
EXPORT_AGAIN = "Export the file again from the acquisition software, as FCS 3.0 or 3.1."
_STANDARD_KEY = re.compile(
    r"\$(P\d+([A-Z]|DATATYPE)|(BEGIN|END)(DATA|STEXT|ANALYSIS)|BYTEORD|DATATYPE|MODE|NEXTDATA|PAR"
    r"|TOT|DATE|[BE]TIM|CYT|CYTSN|FIL|SRC|SYS|OP|INST|SMNO|SPILLOVER|TIMESTEP)",
    re.IGNORECASE,
)
_FLOAT_BITS = {"F": 32, "D": 64}
_MAX_DECADES = 30


@dataclass(frozen=True)
class Text:
    """A data set's description. Offsets count from ``base``, its first byte in the file."""

    path: Path
    base: int
    version: str
    text_span: tuple[int, int]
    data_span: tuple[int, int]
    keywords: Mapping[str, str]
    notes: tuple[str, ...]

    def number(self, key: str) -> float | None:
        """The keyword as a finite number, or None if it is missing or something else."""
        return to_number(self.keywords.get(key, ""))

    def count(self, key: str) -> int | None:
        """The keyword as a whole number from zero up, or None."""
        number = self.number(key)
        return int(number) if number is not None and number >= 0 and number % 1 == 0 else None

    def refusal(self, cause: str, remedy: str = EXPORT_AGAIN) -> InputError:
        return InputError(self.path, cause, remedy)


def to_number(text: str) -> float | None:
    """A finite number, written with a decimal point or comma, or None."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def read_text(file: BinaryIO, path: Path, base: int, size: int) -> Text:
    """Parse the data set that starts at byte ``base`` of a file of ``size`` bytes."""
    file.seek(base)
    header = file.read(HEADER_BYTES)
    if not SIGNATURE.match(header):
        cause = "It does not start as an FCS file does" if header else "The file is empty"
        raise InputError(path, cause, "Check that it is an FCS file, and that it was copied whole.")
    fields = [header[at : at + 8].strip(b" \0") for at in range(10, 42, 8)]
    begin, end, data_begin, data_end = (int(field) if field.isdigit() else 0 for field in fields)
    if not 0 < begin < end:
        raise InputError(path, "Its HEADER does not say where the keywords are", EXPORT_AGAIN)
    if end - begin >= MAX_TEXT_BYTES:
        cause = (
            f"Its TEXT segment claims {end - begin + 1:,} bytes; the limit is {MAX_TEXT_BYTES:,}"
        )
        raise InputError(path, cause, EXPORT_AGAIN)
    if base + end > size:
        cause = f"The file ends at byte {size:,}, before its keywords do (byte {base + end:,})"
        raise InputError(path, cause, "Copy the file again: it was cut short.")
    file.seek(base + begin)
    segment = file.read(end - begin + 1)
    delimiter = segment[:1]
    keywords, notes = _parse(path, segment, delimiter)

    first, last = (int(to_number(keywords.get(k, "")) or 0) for k in ("$BEGINSTEXT", "$ENDSTEXT"))
    if 0 < first < last and first != begin:
        if base + last > size or last - first >= MAX_TEXT_BYTES:
            notes.append("The supplemental keywords are out of reach, and were left out.")
        else:
            file.seek(base + first)
            extra = file.read(last - first + 1)
            # Partec and Miltenyi keep settings of their own here, which are not keywords.
            if extra.startswith((delimiter, b"$", b"SPILL")):
                keywords = _parse(path, extra, delimiter)[0] | keywords
    version = header[3:6].decode("ascii")
    return Text(path, base, version, (begin, end), (data_begin, data_end), keywords, tuple(notes))


def _parse(path: Path, segment: bytes, delimiter: bytes) -> tuple[dict[str, str], list[str]]:
    """Keywords and notes.

    A doubled delimiter is an empty value right after a key, and an escaped delimiter anywhere
    else. A standard key where a value should be shows that a delimiter went unescaped.
    """
    if segment.count(delimiter) > 2 * MAX_KEYWORDS + 1:
        raise InputError(
            path, f"It has more keywords than the limit, {MAX_KEYWORDS:,}", EXPORT_AGAIN
        )
    pieces = [_decode(piece) for piece in segment.removeprefix(delimiter).split(delimiter)]
    values: dict[str, list[str]] = {}
    repaired = set()
    previous, at = "", 0
    while at + 1 < len(pieces):
        key = pieces[at].strip().upper()
        if not key:
            at += 1
        elif _is_standard(pieces[at + 1]):
            if previous and not key.startswith("$"):
                values[previous].append(pieces[at])
                repaired.add(previous)
            at += 1
        else:
            value = [pieces[at + 1]]
            at += 2
            while at + 1 < len(pieces) and not pieces[at] and not _is_standard(pieces[at + 1]):
                value.append(pieces[at + 1])
                at += 2
            values[key], previous = value, key
    joint = _decode(delimiter)
    keywords = {key: joint.join(value).strip(" \0\t\r\n") for key, value in values.items()}
    listed = ", ".join(sorted(repaired)[:5])
    return keywords, [f"A stray delimiter was read as part of {listed}."] if repaired else []


def _is_standard(piece: str) -> bool:
    return _STANDARD_KEY.fullmatch(piece.strip()) is not None


def _decode(piece: bytes) -> str:
    try:
        return piece.decode("utf-8")
    except UnicodeDecodeError:
        return piece.decode("latin-1")


@dataclass(frozen=True)
class Parameter:
    """A stored value x means ``factor * 10 ** (x * log_step)``, or ``factor * x`` if linear."""

    floating: bool
    bits: int
    used_bits: int
    factor: float
    log_step: float

    @property
    def width(self) -> int:
        """Bytes in the file."""
        return -(-self.bits // 8)


def row_bits(parameters: tuple[Parameter, ...], packed: bool) -> int:
    """The bits that one event takes in the file."""
    return sum(parameter.bits if packed else 8 * parameter.width for parameter in parameters)


def is_time(name: str) -> bool:
    """Whether ``$TIMESTEP`` applies to the channel."""
    return name.casefold() == "time"


def read_parameters(text: Text) -> tuple[tuple[Channel, ...], tuple[Parameter, ...], list[str]]:
    """The data set's channels, their storage, and notes."""
    mode = text.keywords.get("$MODE", "").upper()
    if mode in ("C", "U"):
        raise text.refusal(f"It holds histograms ($MODE {mode}), not a list of events")
    count = text.count("$PAR")
    if not count:
        raise text.refusal("It does not say how many channels it has ($PAR)")
    if count > MAX_CHANNELS:
        raise text.refusal(f"It claims {count:,} channels; the limit is {MAX_CHANNELS:,}")
    numbers = range(1, count + 1)
    labels = [text.keywords.get(f"$P{n}S", "") for n in numbers]
    given = [text.keywords.get(f"$P{n}N") or labels[n - 1] or f"P{n}" for n in numbers]
    names = unique_names(given)
    notes = [
        f"Two channels are called {old}; the later one is shown as {new}."
        for old, new in zip(given, names, strict=True)
        if old != new
    ]
    channels, parameters = [], []
    for n, name, label in zip(numbers, names, labels, strict=True):
        parameter, top, remarks = _parameter(text, n, name)
        channels.append(Channel(name, label, top))
        parameters.append(parameter)
        notes += remarks
    return tuple(channels), tuple(parameters), notes


def is_big_endian(text: Text) -> bool:
    """The byte order that ``$BYTEORD`` gives."""
    given = text.keywords.get("$BYTEORD", "")
    order = given.replace(",", "").replace(" ", "")
    if order and "12345678".startswith(order):
        return False
    if order and "87654321".endswith(order):
        return True
    raise text.refusal(f"Its byte order ($BYTEORD '{given}') is neither little- nor big-endian")


def _storage(text: Text, n: int, name: str) -> tuple[bool, int]:
    kind = (text.keywords.get(f"$P{n}DATATYPE") or text.keywords.get("$DATATYPE", "")).upper()
    if kind == "A":
        raise text.refusal("Its events are ASCII text ($DATATYPE A), which is not read")
    if kind not in ("I", "F", "D"):
        raise text.refusal(f"Its data type ($DATATYPE '{kind}') is not I, F or D")
    bits = text.count(f"$P{n}B")
    if bits is None or not (1 <= bits <= 64 if kind == "I" else bits == _FLOAT_BITS[kind]):
        given = text.keywords.get(f"$P{n}B", "")
        raise text.refusal(f"Channel {name} has no width that fits type {kind} ($P{n}B '{given}')")
    return kind != "I", bits


def _parameter(text: Text, n: int, name: str) -> tuple[Parameter, float, list[str]]:
    floating, bits = _storage(text, n, name)
    decades, at_zero = _amplification(text, n, name)
    stated = text.number(f"$P{n}R") or 0.0
    top = stated if stated > 0 else 262144.0 if floating else 2.0**bits
    used_bits = bits if floating else min(bits, max(1, (math.ceil(top) - 1).bit_length()))
    factor, log_step, notes = 1.0, 0.0, []
    if decades and floating:
        notes.append(f"{name} holds floating-point values, so its log setting ($PnE) is ignored.")
    elif decades:
        if stated < 1:
            raise text.refusal(f"The logarithmic channel {name} has no range ($P{n}R)")
        # Many instruments write 4,0, which the standard says to read as 4,1.
        factor, log_step = at_zero or 1.0, decades / top
        top = 10.0**decades
    elif is_time(name):
        # BD repeats the time step as the channel's gain, which must not be applied as well.
        factor = _scale(text, "$TIMESTEP", notes)
    else:
        factor = 1 / _scale(text, f"$P{n}G", notes)
    return Parameter(floating, bits, used_bits, factor, log_step), min(top * factor, 1e38), notes


def _amplification(text: Text, n: int, name: str) -> tuple[float, float]:
    given = text.keywords.get(f"$P{n}E") or "0,0"
    parts = given.split(",")
    if len(parts) == 4:  # Written with decimal commas.
        parts = [".".join(parts[:2]), ".".join(parts[2:])]
    decades, at_zero = to_number(parts[0]), to_number(parts[1]) if len(parts) > 1 else 0.0
    if decades is None or at_zero is None or len(parts) > 2:
        raise text.refusal(f"The amplification of {name} ($P{n}E '{given}') is not two numbers")
    if not (0 <= decades <= _MAX_DECADES and 0 <= at_zero <= 10.0**_MAX_DECADES):
        raise text.refusal(f"The amplification of {name} ($P{n}E '{given}') is out of range")
    return decades, at_zero


def _scale(text: Text, key: str, notes: list[str]) -> float:
    scale = text.number(key)
    if scale is not None and 1e-15 <= scale <= 1e15:
        return scale
    if text.keywords.get(key) and scale != 0:
        notes.append(f"{key} is '{text.keywords[key]}', which is no scale; 1 is assumed.")
    return 1.0
