"""Opening an FCS file: its chain of data sets, without touching the events."""

from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from ...errors import InputError
from .data import FcsData
from .keywords import read_spillover
from .lmd import full_resolution, is_lmd
from .offsets import is_packed, locate_events
from .parameters import is_big_endian, read_parameters
from .text import EXPORT_AGAIN, HEADER_BYTES, SIGNATURE, Text, read_text

MAX_DATA_SETS = 2_000


def is_fcs(path: str | PathLike[str]) -> bool:
    """Whether the file starts as an FCS file does, whatever its extension."""
    try:
        with Path(path).open("rb") as file:
            head = file.read(10)
    except OSError:
        return False
    return SIGNATURE.match(head) is not None and not head[6:].strip(b" \0")


def open_fcs(path: str | PathLike[str]) -> list[FcsData]:
    """The samples in a file: one a data set, except that an LMD file gives its finer copy.

    A data set that cannot be read becomes a note on the others; if none can, it is refused.

    Parameters
    ----------
    path
        An FCS 2.0 to 3.2 file, or an LMD file.

    Returns
    -------
    list of FcsData
        Their keywords are parsed; their events are read on demand.
    """
    path = Path(path)
    try:
        with path.open("rb") as file:
            sets, refusals = _read_chain(file, path, path.stat().st_size)
    except OSError as error:
        cause = f"The file cannot be opened ({error.strerror})"
        raise InputError(path, cause, "Check that it exists and that you may read it.") from error
    if not sets:
        raise refusals[1]
    if is_lmd(sets):
        sets = [full_resolution(sets)]
    skipped = [f"Data set {n} of the file was skipped. {e.cause}." for n, e in refusals.items()]
    return [replace(data, notes=(*data.notes, *_spillover_notes(data), *skipped)) for data in sets]


def _read_chain(
    file: BinaryIO, path: Path, size: int
) -> tuple[list[FcsData], dict[int, InputError]]:
    sets: list[FcsData] = []
    refusals: dict[int, InputError] = {}
    base = 0
    for number in range(1, MAX_DATA_SETS + 1):
        step = 0
        try:
            text = read_text(file, path, base, size)
            step = text.count("$NEXTDATA") or 0
            sets.append(_data_set(file, size, text))
        except InputError as refusal:
            refusals[number] = refusal
        if not step:
            return sets, refusals
        following = _next_data_set(file, size, text, step)
        if following is None:
            refusals[number + 1] = text.refusal("It is not where $NEXTDATA says")
            return sets, refusals
        base = following
    raise InputError(path, f"It has more data sets than the limit, {MAX_DATA_SETS:,}", EXPORT_AGAIN)


def _next_data_set(file: BinaryIO, size: int, text: Text, step: int) -> int | None:
    """``$NEXTDATA`` should count from this data set; some writers count from the file's start."""
    for base in (text.base + step, step):
        if text.base + text.text_span[1] <= base <= size - HEADER_BYTES:
            file.seek(base)
            if SIGNATURE.match(file.read(6)):
                return base
    return None


def _data_set(file: BinaryIO, size: int, text: Text) -> FcsData:
    channels, parameters, channel_notes = read_parameters(text)
    packed = is_packed(text, parameters, size)
    big_endian = is_big_endian(text) and not packed
    offset, n_events, offset_notes = locate_events(
        file, size, text, parameters, big_endian=big_endian, packed=packed
    )
    return FcsData(
        path=text.path,
        channels=channels,
        n_events=n_events,
        keywords=text.keywords,
        notes=(*text.notes, *channel_notes, *offset_notes),
        version=text.version,
        parameters=parameters,
        big_endian=big_endian,
        packed=packed,
        offset=offset,
    )


def _spillover_notes(data: FcsData) -> list[str]:
    # A bad matrix is refused only when it is asked for: a workspace may bring its own.
    with suppress(InputError):
        return read_spillover(data)[1]
    return []
