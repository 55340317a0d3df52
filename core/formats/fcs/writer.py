"""Writing FCS 3.1, a chunk of events at a time."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from ...arrays import Floats
from ..events import Channel
from .parameters import is_time
from .text import HEADER_BYTES

_STORAGE_KEY = re.compile(
    r"\$(P\d+([BEGNRS]|DATATYPE)|(BEGIN|END)(DATA|STEXT|ANALYSIS)"
    r"|BYTEORD|DATATYPE|MODE|NEXTDATA|PAR|TOT|TIMESTEP)"
)
_OFFSET_DIGITS = 16


def write_fcs(
    path: str | PathLike[str],
    channels: Sequence[Channel],
    chunks: Iterable[Floats],
    n_events: int,
    keywords: Mapping[str, str] | None = None,
) -> None:
    """Write linear values, with time in seconds, as float32. The file appears whole or not at all.

    Of ``keywords``, those that describe storage and scaling are replaced, so that a source's own
    keywords can be passed along with the events that it gave.
    """
    path = Path(path)
    described = _describe(channels, n_events, keywords or {})
    begin = HEADER_BYTES + len(text_segment(described, 0, 0))
    end = begin + 4 * len(channels) * n_events - 1
    span = (begin, end) if n_events else (0, 0)
    offsets = (HEADER_BYTES, begin - 1, *(span if end <= 99_999_999 else (0, 0)), 0, 0)
    header = "FCS3.1    " + "".join(f"{offset:>8}" for offset in offsets)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(header.encode("ascii") + text_segment(described, *span))
            written = 0
            for chunk in chunks:
                if chunk.ndim != 2 or chunk.shape[1] != len(channels):
                    raise ValueError(f"A chunk of shape {chunk.shape} for {len(channels)} channels")
                file.write(np.ascontiguousarray(chunk, "<f4").data)
                written += len(chunk)
            if written != n_events:
                raise ValueError(f"{written} events were given, and {n_events} announced")
            file.write(b"00000000")  # The standard's way to give no checksum.
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _describe(
    channels: Sequence[Channel], n_events: int, keywords: Mapping[str, str]
) -> dict[str, str]:
    described = dict.fromkeys(
        ("$BEGINANALYSIS", "$ENDANALYSIS", "$BEGINSTEXT", "$ENDSTEXT", "$NEXTDATA"), "0"
    )
    described |= {"$BYTEORD": "1,2,3,4", "$DATATYPE": "F", "$MODE": "L"}
    described |= {"$PAR": str(len(channels)), "$TOT": str(n_events)}
    for n, channel in enumerate(channels, 1):
        described |= {f"$P{n}N": channel.name, f"$P{n}S": channel.label, f"$P{n}B": "32"}
        described |= {f"$P{n}E": "0,0", f"$P{n}R": str(max(1, math.ceil(channel.range)))}
        if is_time(channel.name):
            described["$TIMESTEP"] = "1"
    described |= {
        k.upper(): v for k, v in keywords.items() if not _STORAGE_KEY.fullmatch(k.upper())
    }
    return {key: value for key, value in described.items() if key and value}


def text_segment(described: Mapping[str, str], begin: int, end: int) -> bytes:
    words = ["$BEGINDATA", f"{begin:0{_OFFSET_DIGITS}}", "$ENDDATA", f"{end:0{_OFFSET_DIGITS}}"]
    words += [word for pair in described.items() for word in pair]
    # Readers differ on escaped delimiters, so take one that needs no escaping where there is one.
    used = set("".join(words))
    delimiter = next((mark for mark in "|/\\\f!\x1e" if mark not in used), "|")
    escaped = (word.replace(delimiter, delimiter * 2) for word in words)
    return f"{delimiter}{delimiter.join(escaped)}{delimiter}".encode()
