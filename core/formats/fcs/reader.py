"""Opening an FCS file: its chain of data sets, without touching the events."""

import re
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from ...cytometry.channels import Channel
from ...errors import InputError
from .data import FcsData, is_packed, locate_events
from .keywords import read_spillover
from .text import (
    EXPORT_AGAIN,
    HEADER_BYTES,
    SIGNATURE,
    Text,
    is_big_endian,
    read_parameters,
    read_text,
    to_number,
)

MAX_DATA_SETS = 2_000
_SHARED_KEYS = ("$DATE", "$BTIM", "$ETIM", "$FIL", "$CYT", "$SRC", "$SMNO", "$INST", "$OP")
_PULSES = {"INT": "A", "PEAK": "H", "TOF": "W"}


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


def is_lmd(sets: list[FcsData]) -> bool:
    """Whether the data sets are one acquisition at two resolutions, as Beckman Coulter writes it.

    The first is a compensated 10-bit copy that carries the stains, the date and the compensation
    settings. The second has the full resolution, uncompensated, and few keywords.
    """
    if len(sets) != 2:
        return False
    first, second = sets
    if first.path.suffix.lower() == ".lmd":
        return first.n_events == second.n_events or _resolution(first) != _resolution(second)
    return first.n_events == second.n_events and first.version < "3" <= second.version


def full_resolution(sets: list[FcsData]) -> FcsData:
    """The finer data set, with the stains and settings that only the coarser one has."""
    coarse, fine = sorted(sets, key=_resolution)
    stains = {_detector(c.name): c.label for c in coarse.channels if c.label not in ("", c.name)}
    channels = tuple(
        replace(c, label=c.label or stains.get(_detector(c.name), "")) for c in fine.channels
    )
    borrowed = {key: coarse.keywords[key] for key in _SHARED_KEYS if key in coarse.keywords}
    if matrix := _spillover(coarse, channels):
        borrowed["$SPILLOVER"] = matrix
    note = "The file holds its events twice; the full-resolution copy is used."
    keywords = borrowed | dict(fine.keywords)
    return replace(fine, channels=channels, keywords=keywords, notes=(*fine.notes, note))


def _resolution(data: FcsData) -> int:
    bits = sorted(parameter.used_bits for parameter in data.parameters)
    return bits[len(bits) // 2]


def _detector(name: str) -> tuple[str, str]:
    """``FL1 Log``, ``FL1 INT LOG``, ``FL1`` and ``FL1-A`` are all ("FL1", "A")."""
    stem, *rest = re.split(r"[ -]+", name.upper())
    pulses = [_PULSES.get(word, word) for word in rest if word not in ("LIN", "LOG")]
    return stem, pulses[0] if pulses else "A"


def _spillover(coarse: FcsData, channels: tuple[Channel, ...]) -> str:
    """A ``$SPILLOVER`` value from ``$DFCiTOj``, the percentage of FLi that is seen in FLj."""
    names = {_detector(channel.name): channel.name for channel in channels}
    numbers = [n for n in range(1, 17) if (f"FL{n}", "A") in names]
    percent = {
        (i, j): to_number(coarse.keywords.get(f"$DFC{i}TO{j}", "")) or 0.0
        for i in numbers
        for j in numbers
    }
    if not any(percent.values()):
        return ""
    entries = [str(1.0 if i == j else value / 100) for (i, j), value in percent.items()]
    return ",".join([str(len(numbers)), *(names[f"FL{n}", "A"] for n in numbers), *entries])
