"""A copy of an FCS data set with one more channel, in which the stored values keep their bytes."""

import re
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import numpy as np

from ...arrays import Ints
from ..events import Channel
from .data import Bytes, FcsData
from .text import HEADER_BYTES
from .writer import NO_CHECKSUM

_LAYOUT_KEY = re.compile(r"\$(BEGIN|END)DATA")
_NO_SEGMENT = ("$BEGINANALYSIS", "$ENDANALYSIS", "$BEGINSTEXT", "$ENDSTEXT", "$NEXTDATA")
_BYTES_A_STEP = 1 << 25
_OFFSET_DIGITS = 16


def write_extended(
    stream: BinaryIO, data: FcsData, channel: Channel, values: Ints, keywords: Mapping[str, str]
) -> None:
    """Write ``data``, which is not bit-packed, with whole ``values`` as its last channel.

    Only the keywords that locate and count things change; ``keywords`` are added.
    """
    kind, first = data.keywords.get("$DATATYPE", "F").upper(), data.parameters[0]
    alike = first.width in (1, 2, 4, 8) and first.used_bits >= 8 and channel.range <= 2**first.bits
    width = {"F": 4, "D": 8}.get(kind, first.width if alike else 2)
    stored = np.dtype(f"{'>' if data.big_endian else '<'}{'u' if kind == 'I' else 'f'}{width}")
    n = len(data.channels) + 1
    words = {key: value for key, value in data.keywords.items() if not _LAYOUT_KEY.fullmatch(key)}
    # An LMD file's finer copy borrows its stains from the other one.
    words |= {f"$P{at}S": own.label for at, own in enumerate(data.channels, 1) if own.label}
    words |= dict.fromkeys(_NO_SEGMENT, "0") | {"$PAR": str(n), "$TOT": str(data.n_events)}
    words |= {f"$P{n}N": channel.name, f"$P{n}S": channel.label, f"$P{n}B": str(8 * width)}
    words |= {f"$P{n}E": "0,0", f"$P{n}R": f"{channel.range:.0f}", f"P{n}DISPLAY": "LIN"}
    words.pop(f"$P{n}G", None)
    words = {key: value for key, value in {**words, **keywords}.items() if key and value}

    row = sum(parameter.width for parameter in data.parameters)
    begin = HEADER_BYTES + len(_text_segment(words, 0, 0))
    end = begin + (row + width) * data.n_events - 1
    offsets = (HEADER_BYTES, begin - 1, *((begin, end) if end <= 99_999_999 else (0, 0)), 0, 0)
    version = "FCS3.2" if data.version.endswith("3.2") else "FCS3.1"
    stream.write(f"{version:<10}{''.join(f'{offset:>8}' for offset in offsets)}".encode("ascii"))
    stream.write(_text_segment(words, begin, end))
    for start, rows in _stored_rows(data, row):
        added = values[start : start + len(rows), None].astype(stored).view(np.uint8)
        stream.write(np.hstack([rows, added]).data)
    stream.write(NO_CHECKSUM)


def _stored_rows(data: FcsData, row: int) -> Iterator[tuple[int, Bytes]]:
    step = max(_BYTES_A_STEP // row, 1)
    with data.path.open("rb") as file:
        file.seek(data.offset)
        for start in range(0, data.n_events, step):
            count = min(step, data.n_events - start)
            yield start, np.frombuffer(file.read(count * row), np.uint8).reshape(count, row)


def _text_segment(described: Mapping[str, str], begin: int, end: int) -> bytes:
    words = ["$BEGINDATA", f"{begin:0{_OFFSET_DIGITS}}", "$ENDDATA", f"{end:0{_OFFSET_DIGITS}}"]
    words += [word for pair in described.items() for word in pair]
    # Readers differ on escaped delimiters, so take one that needs no escaping where there is one.
    used = set("".join(words))
    delimiter = next((mark for mark in "|/\\\f!\x1e" if mark not in used), "|")
    escaped = (word.replace(delimiter, delimiter * 2) for word in words)
    return f"{delimiter}{delimiter.join(escaped)}{delimiter}".encode()
