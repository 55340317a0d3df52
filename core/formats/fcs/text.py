"""The HEADER and TEXT segments of one data set."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from ...errors import InputError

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
