"""Writing FCS 3.1, a chunk of events at a time.

FlowIO's writer needs all events at once, and always divides keywords by ``/``, so that a value that
starts with one, such as a path, hides the keywords after it from other readers.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...cytometry.channels import Channel
from ...store.atomic import atomic_write
from .data import HEADER_OVERFLOW, Bytes, FcsData
from .text import HEADER_BYTES, is_time, to_number

NO_CHECKSUM = b"00000000"
MODIFIED = {"$ORIGINALITY": "DataModified", "$LAST_MODIFIER": "gatescope"}
_STORAGE_KEY = re.compile(r"\$?(P\d+([BEGNRS]|DATATYPE)|BYTEORD|DATATYPE|MODE|PAR|TOT|TIMESTEP)")
_LAYOUT_KEY = re.compile(r"\$?((BEGIN|END)(DATA|STEXT|ANALYSIS)|NEXTDATA)")
_TYPE_KEY = re.compile(r"\$P\d+DATATYPE")
_NO_SEGMENT = ("$BEGINANALYSIS", "$ENDANALYSIS", "$BEGINSTEXT", "$ENDSTEXT", "$NEXTDATA")
_DELIMITERS = "|/\\\f!\x1e"
_OFFSET_DIGITS = 16
_BYTES_A_STEP = 1 << 25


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
    written = 0
    with atomic_write(Path(path), durable=False) as file:
        file.write(header_and_text(words, 4 * n_events * len(channels)))
        for chunk in chunks:
            if chunk.shape[1:] != (len(channels),):
                raise ValueError(f"A chunk of shape {chunk.shape} for {len(channels)} channels")
            file.write(np.ascontiguousarray(chunk, "<f4").data)
            written += len(chunk)
        if written != n_events:
            raise ValueError(f"{written} events were given, and {n_events} announced")
        file.write(NO_CHECKSUM)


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


def write_extended(
    stream: BinaryIO,
    data: FcsData,
    channel: Channel,
    values: Ints,
    keywords: Mapping[str, str],
    kept: Bools | None = None,
) -> None:
    """Write ``data``, which is not bit-packed, with whole ``values`` as its last channel.

    `write_fcs` writes only float32, which would round doubles and large integers. The keywords that
    say how events are stored are made to conform to the standard, and ``keywords`` are added.
    ``kept`` flags the events to write; by default all.
    """
    kept = np.ones(data.n_events, np.bool_) if kept is None else kept
    n_events = int(kept.sum())
    kind, first = data.keywords.get("$DATATYPE", "F").upper(), data.parameters[0]
    alike = first.width in (1, 2, 4, 8) and first.used_bits >= 8 and channel.range <= 2**first.bits
    width = {"F": 4, "D": 8}.get(kind, first.width if alike else 2)
    stored = np.dtype(f"{'>' if data.big_endian else '<'}{'u' if kind == 'I' else 'f'}{width}")
    n = len(data.channels) + 1
    words = {**data.keywords, **_conforming(data), "$PAR": str(n), "$TOT": str(n_events)}
    words |= {f"$P{n}N": channel.name, f"$P{n}S": channel.label, f"$P{n}B": str(8 * width)}
    words |= {f"$P{n}E": "0,0", f"$P{n}R": f"{channel.range:.0f}", f"P{n}DISPLAY": "LIN"}
    words.pop(f"$P{n}G", None)

    row = sum(parameter.width for parameter in data.parameters)
    stream.write(header_and_text({**words, **keywords}, (row + width) * n_events))
    for start, rows in _stored_rows(data, row):
        added = values[start : start + len(rows), None].astype(stored).view(np.uint8)
        stream.write(np.hstack([rows, added])[kept[start : start + len(rows)]].data)
    stream.write(NO_CHECKSUM)


def _conforming(data: FcsData) -> dict[str, str]:
    """The required keywords as FCS 3.1 spells what was read. An empty value removes its key."""
    given = data.keywords
    words = MODIFIED | {"$MODE": "L", "$BYTEORD": "4,3,2,1" if data.big_endian else "1,2,3,4"}
    words["$DATATYPE"] = given.get("$DATATYPE", "F").upper()
    for n, (channel, stored) in enumerate(zip(data.channels, data.parameters, strict=True), 1):
        stated = to_number(given.get(f"$P{n}R", "")) or 0
        top = stated if stated > 0 else channel.range / stored.factor
        # An LMD file's finer copy borrows its stains from the other one.
        words |= {f"$P{n}N": channel.name, f"$P{n}S": channel.label, f"$P{n}E": "0,0"}
        words |= {f"$P{n}B": str(8 * stored.width), f"$P{n}R": str(math.ceil(top))}
        if stored.log_step:
            decades = stored.log_step * math.ceil(top)
            words |= {f"$P{n}E": f"{decades:.12g},{stored.factor:.12g}", f"$P{n}G": ""}
        elif stored.factor == 1 and to_number(given.get(f"$P{n}G", "1")) != 1:
            words[f"$P{n}G"] = ""  # It was not applied, and other readers must not apply it.
    return words


def _stored_rows(data: FcsData, row: int) -> Iterator[tuple[int, Bytes]]:
    step = max(_BYTES_A_STEP // row, 1)
    with data.path.open("rb") as file:
        file.seek(data.offset)
        for start in range(0, data.n_events, step):
            count = min(step, data.n_events - start)
            yield start, np.frombuffer(file.read(count * row), np.uint8).reshape(count, row)
