"""Writing FCS 3.1 with FlowIO, a chunk of events at a time."""

import math
import re
from array import array
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import flowio
import numpy as np

from ...arrays import Floats
from ...cytometry.channels import Channel
from .parameters import is_time

NO_CHECKSUM = b"00000000"
MODIFIED = {"$ORIGINALITY": "DataModified", "$LAST_MODIFIER": "gatescope"}
_STORAGE_KEY = re.compile(
    r"\$?(P\d+([BEGNRS]|DATATYPE)|(BEGIN|END)(DATA|STEXT|ANALYSIS)"
    r"|BYTEORD|DATATYPE|MODE|NEXTDATA|PAR|TOT|TIMESTEP)"
)


class _Streamed(array):  # type: ignore[type-arg]
    """Stands in for the array of all values, of which FlowIO needs the length and `tofile`."""

    chunks: Iterable[Floats]
    shape: tuple[int, int]

    def __new__(cls, chunks: Iterable[Floats], shape: tuple[int, int]) -> Self:
        streamed: Any = super().__new__(cls, "f")
        streamed.chunks, streamed.shape = chunks, shape
        return streamed

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __iter__(self) -> Any:
        raise TypeError("This version of FlowIO asks for all the events at once")

    def tofile(self, file: Any, /) -> None:
        (events, channels), written = self.shape, 0
        for chunk in self.chunks:
            if chunk.ndim != 2 or chunk.shape[1] != channels:
                raise ValueError(f"A chunk of shape {chunk.shape} for {channels} channels")
            file.write(np.ascontiguousarray(chunk, "<f4").data)
            written += len(chunk)
        if written != events:
            raise ValueError(f"{written} events were given, and {events} announced")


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
    given = {key.upper(): value for key, value in (keywords or {}).items() if key and value}
    if "$PAR" in given:
        given |= MODIFIED
    # FlowIO ignores the $ of a key, so the standard's keys come last and win over namesakes.
    kept = sorted(given, key=lambda key: key.startswith("$"))
    described = {key: given[key] for key in kept if not _STORAGE_KEY.fullmatch(key)}
    for n, channel in enumerate(channels, 1):
        described[f"$P{n}R"] = str(max(1, math.ceil(channel.range)))
        if is_time(channel.name):
            described["$TIMESTEP"] = "1"
    names, labels = [c.name for c in channels], [c.label for c in channels]
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            values = _Streamed(chunks, (n_events, len(channels)))
            flowio.create_fcs(file, values, names, labels, described)
            file.write(NO_CHECKSUM)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
