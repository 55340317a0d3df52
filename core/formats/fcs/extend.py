"""A copy of an FCS data set with one more channel, in which the stored values keep their bytes."""

import math
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import numpy as np

from ...arrays import Bools, Ints
from ...cytometry.channels import Channel
from .data import Bytes, FcsData
from .text import to_number
from .writer import MODIFIED, NO_CHECKSUM, header_and_text

_BYTES_A_STEP = 1 << 25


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
