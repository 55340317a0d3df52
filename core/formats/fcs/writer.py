"""Writing FCS 3.1, a chunk of events at a time.

FlowIO's writer needs all events at once, and always divides keywords by ``/``, so that a value that
starts with one, such as a path, hides the keywords after it from other readers.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...cytometry.channels import Channel
from .offsets import HEADER_OVERFLOW
from .parameters import is_time
from .text import HEADER_BYTES

NO_CHECKSUM = b"00000000"
MODIFIED = {"$ORIGINALITY": "DataModified", "$LAST_MODIFIER": "gatescope"}
_STORAGE_KEY = re.compile(r"\$?(P\d+([BEGNRS]|DATATYPE)|BYTEORD|DATATYPE|MODE|PAR|TOT|TIMESTEP)")
_LAYOUT_KEY = re.compile(r"\$?((BEGIN|END)(DATA|STEXT|ANALYSIS)|NEXTDATA)")
_TYPE_KEY = re.compile(r"\$P\d+DATATYPE")
_NO_SEGMENT = ("$BEGINANALYSIS", "$ENDANALYSIS", "$BEGINSTEXT", "$ENDSTEXT", "$NEXTDATA")
_DELIMITERS = "|/\\\f!\x1e"
_OFFSET_DIGITS = 16


def write_fcs(
    path: str | PathLike[str],
    channels: Sequence[Channel],
    chunks: Iterable[Floats],
    n_events: int,
    keywords: Mapping[str, str] | None = None,
) -> None:
    """Write events as float32. The file appears whole or not at all.

    Parameters
    ----------
    path
        The file to write.
    channels
        One for each column.
    chunks
        Arrays of shape (events, channels), on the linear scale and with time in seconds.
    n_events
        The number of rows in all the chunks together.
    keywords
        Those that describe storage and scaling are replaced, so that a source's own keywords can
        be passed along with the events that it gave. The file then says that it was modified.
    """
    path = Path(path)
    given = {key.upper(): value for key, value in (keywords or {}).items()}
    if "$PAR" in given:
        given |= MODIFIED
    words = {key: value for key, value in given.items() if not _STORAGE_KEY.fullmatch(key)}
    words |= {"$BYTEORD": "1,2,3,4", "$DATATYPE": "F", "$MODE": "L"}
    words |= {"$PAR": str(len(channels)), "$TOT": str(n_events)}
    for n, channel in enumerate(channels, 1):
        words |= {f"$P{n}N": channel.name, f"$P{n}S": channel.label, f"$P{n}B": "32"}
        words |= {f"$P{n}E": "0,0", f"$P{n}R": str(max(1, math.ceil(channel.range)))}
        if is_time(channel.name):
            words["$TIMESTEP"] = "1"
    partial, written = path.with_name(f".{path.name}.partial"), 0
    try:
        with partial.open("wb") as file:
            file.write(header_and_text(words, 4 * n_events * len(channels)))
            for chunk in chunks:
                if chunk.shape[1:] != (len(channels),):
                    raise ValueError(f"A chunk of shape {chunk.shape} for {len(channels)} channels")
                file.write(np.ascontiguousarray(chunk, "<f4").data)
                written += len(chunk)
            if written != n_events:
                raise ValueError(f"{written} events were given, and {n_events} announced")
            file.write(NO_CHECKSUM)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def header_and_text(keywords: Mapping[str, str], data_bytes: int) -> bytes:
    """All that comes before so many bytes of DATA. Keywords without a value are left out."""
    # Some readers ignore the $ of a key, so the standard's keys come last and win over namesakes.
    keys = sorted(keywords, key=lambda key: key.startswith("$"))
    words = {k: keywords[k] for k in keys if k and keywords[k] and not _LAYOUT_KEY.fullmatch(k)}
    words |= dict.fromkeys(_NO_SEGMENT, "0")
    begin = HEADER_BYTES + len(_text_segment(words, 0, 0))
    span = (begin, begin + data_bytes - 1) if data_bytes else (0, 0)
    offsets = (HEADER_BYTES, begin - 1, *(span if span[1] <= HEADER_OVERFLOW else (0, 0)), 0, 0)
    version = "FCS3.2" if any(map(_TYPE_KEY.fullmatch, words)) else "FCS3.1"
    header = f"{version:<10}{''.join(f'{offset:>8}' for offset in offsets)}"
    return header.encode("ascii") + _text_segment(words, *span)


def _text_segment(described: Mapping[str, str], begin: int, end: int) -> bytes:
    words = ["$BEGINDATA", f"{begin:0{_OFFSET_DIGITS}}", "$ENDDATA", f"{end:0{_OFFSET_DIGITS}}"]
    words += [word for pair in described.items() for word in pair]
    # Readers differ on escaped delimiters, so take one that needs no escaping where there is one.
    used = set("".join(words))
    mark = next((mark for mark in _DELIMITERS if mark not in used), "/")
    # No word may start or end with the delimiter; a space, which readers drop, keeps it inside.
    padded = (" " * word.startswith(mark) + word + " " * word.endswith(mark) for word in words)
    return f"{mark}{mark.join(word.replace(mark, mark * 2) for word in padded)}{mark}".encode()
