"""What a sample's keywords say about its spillover and its date."""

import datetime
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ...arrays import Floats
from ...cytometry.channels import Channel
from ...cytometry.dyes import are_spectral
from ...cytometry.markers import sample_markers, time_words
from ...cytometry.scales import is_transformed_in_r
from ...errors import InputError
from ..cells import date_readings
from ..events import EventSource
from .text import to_number

Spillover = tuple[tuple[str, ...], Floats]
SPILLOVER_KEYS = ("$SPILLOVER", "SPILL", "$SPILL", "SPILLOVER")
APPLIED_KEY = "GATESCOPE_COMPENSATED"
_COMPENSATED = re.compile(r"(FJ)?Comp[-_]|<.+>$", re.IGNORECASE)
_MAX_CONDITION = 1e10
_IDENTITY_TOLERANCE = 2e-6  # Cytek writes an identity with 0.000001 in places.
_ALREADY = "The channels are already compensated, and are not compensated again."
_REMEDY = "Correct the matrix and export the file again, or compensate it in a workspace."
_BD_SPECTRA = "BDSPECTRAL UNMIXED"
_IF_SHOWN = "not applied unless the events show its spillover"
NOTABLE_SPILLOVER = 0.01
_LARGEST_SIZE = 64  # the search grows with the fourth power of the size at worst
_LARGEST_SPILLOVER = 10  # times the diagonal: beyond it, no dye could be compensated
_WHOLE = re.compile(r"[+-]?(?:0|[1-9]\d{0,3}|[1-9]([eE][+-]?\d{1,2}))")
_DECIMALS = re.compile(r"\d+([eE][+-]?\d{1,2})?")


def acquired(source: EventSource) -> datetime.date | None:
    """The day of acquisition; None if it is not given, or could be read in two ways."""
    for key in ("$BEGINDATETIME", "$DATE", "@Y2KDATE"):
        dates = set(date_readings(source.keywords.get(key, "")).values())
        if len(dates) == 1:
            return dates.pop()
    return None


def spillover(source: EventSource) -> Spillover | None:
    """Channel names and the matrix whose row i is what dye i gives in each of those channels.

    None if there is nothing to compensate: no matrix, an identity, or compensated channels.
    A malformed or singular matrix is refused.
    """
    return read_spillover(source)[0]


def is_compensated(source: EventSource) -> bool:
    """Whether a keyword, the channels' names or a transform in R show compensated values."""
    return APPLIED_KEY in source.keywords or any(
        _COMPENSATED.match(channel.name)
        or channel.name.startswith("*")
        or (channel.label and is_transformed_in_r(channel, source.keywords))
        for channel in source.channels
    )


def read_spillover(source: EventSource) -> tuple[Spillover | None, list[str]]:
    """`spillover`, with notes on what was assumed."""
    if any(_COMPENSATED.match(channel.name) for channel in source.channels):
        return None, [_ALREADY]
    if (key := _named_key(source)) is None:
        unread = f"The $COMP matrix names no channels, and is {_IF_SHOWN}."
        return None, [unread] if source.keywords.get("$COMP", "").strip("0, ") else []
    listed, matrix, notes = _parse(source, key)
    if np.allclose(np.diag(matrix), 100):
        matrix = matrix / 100
        notes.append(f"The {key} matrix was read as percentages.")
    if np.abs(matrix - np.eye(len(matrix))).max() < _IDENTITY_TOLERANCE:
        return None, []
    # BD writes its dyes' spectra as the first rows of a square matrix.
    if are_spectral(listed) and (_BD_SPECTRA in source.keywords or not matrix.any(axis=1).all()):
        return None, [f"The {key} matrix holds the instrument's spectra, and is not applied."]
    found = match_channels(listed, source.channels)
    kept = [i for i, name in enumerate(found) if name]
    if not kept:
        return None, [f"The {key} matrix names none of the file's channels, and is {_IF_SHOWN}."]
    if any(name.startswith("*") for name in found):  # The Influx's compensated channels.
        return None, [_ALREADY]
    spilling = [channel for channel in source.channels if channel.name in found]
    if any(is_transformed_in_r(channel, source.keywords) for channel in spilling):
        return None, [
            "The values were transformed in R, so they are taken to be compensated as well. "
            f"The {key} matrix that is left in the file is not applied."
        ]
    names, matrix = tuple(found[i] for i in kept), matrix[np.ix_(kept, kept)]
    if len(set(names)) < len(names):
        raise InputError(
            source.path, f"Its spillover matrix ({key}) names a channel twice", _REMEDY
        )
    if not np.linalg.cond(matrix) < _MAX_CONDITION:
        raise InputError(source.path, f"Its spillover matrix ({key}) is singular", _REMEDY)
    return (names, matrix), notes


def absent_dyes(source: EventSource) -> dict[str, Floats]:
    """The matrix's dyes that have no channel in the file, and notably spill into `spillover`'s."""
    if not (key := _named_key(source)) or not spillover(source):
        return {}
    listed, matrix, _ = _parse(source, key)
    kept = np.array(match_channels(listed, source.channels)) != ""
    rows = zip(np.array(listed)[~kept], _with_unit_diagonal(matrix)[~kept][:, kept], strict=True)
    return {str(name): row for name, row in rows if row.max() >= NOTABLE_SPILLOVER}


def possible_spillovers(source: EventSource) -> list[Spillover]:
    """What a matrix may mean whose channels are not named as the file's. Only events can tell.

    It may be for the fluorescence channels in their order. ``$COMP`` may also be for all channels,
    be written by columns, or hold the inverse.
    """
    if is_compensated(source):
        return []
    with suppress(InputError, np.linalg.LinAlgError):
        if key := _named_key(source):
            listed, matrix, _ = _parse(source, key)
            names = _in_order(match_channels(listed, source.channels), source)
            return [(names, _with_unit_diagonal(matrix))] if names else []
        numbers = [
            to_number(piece)
            for piece in source.keywords.get("$COMP", "").split(",")
            if piece.strip()
        ]
        size = math.isqrt(max(len(numbers) - 1, 0))
        every = tuple(channel.name for channel in source.channels)
        names = every if size == len(every) else _in_order([""] * size, source)
        if names and None not in numbers and numbers[0] == size and len(numbers) == size**2 + 1:
            matrix = np.array(numbers[1:], np.float64).reshape(size, size)
            if not np.diag(matrix).any():  # Percentages, without a diagonal.
                matrix += 100 * np.eye(size)
            spills = matrix - np.diag(np.diag(matrix))
            mixed = np.flatnonzero(spills.any(axis=0) | spills.any(axis=1))
            names, matrix = tuple(names[at] for at in mixed), matrix[np.ix_(mixed, mixed)]
            matrix = np.linalg.inv(matrix) if spills.sum() < 0 else matrix
            return [(names, _with_unit_diagonal(one)) for one in (matrix, matrix.T) if names]
    return []


def _named_key(source: EventSource) -> str | None:
    """The keyword of a matrix with names. Some instruments write one under ``$COMP``."""
    named = re.match(r"\s*\d+\s*,[^,]*[a-df-z]", source.keywords.get("$COMP", ""), re.IGNORECASE)
    keys = (*SPILLOVER_KEYS, "$COMP") if named else SPILLOVER_KEYS
    return next((key for key in keys if source.keywords.get(key, "").strip("0, ")), None)


def _in_order(found: Sequence[str], source: EventSource) -> tuple[str, ...]:
    """The names with their gaps filled by the other fluorescence channels, if there are as many."""
    light = (m for m in sample_markers(source.channels, {}) if m.role in ("stain", "detector"))
    others = [name for m in light if (name := source.channels[m.column].name) not in found]
    if not others or len(others) != list(found).count(""):
        return ()
    return tuple(name or others.pop(0) for name in found)


def _with_unit_diagonal(matrix: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return matrix / np.diag(matrix)[:, None]


def _parse(source: EventSource, key: str) -> tuple[list[str], Floats, list[str]]:
    first, *pieces = (piece.strip() for piece in source.keywords[key].strip(", ").split(","))
    size = int(to_number(first) or 0)
    numbers = [to_number(piece) for piece in pieces[size:]]
    if len(pieces) == size > 0:  # Miltenyi lists the names alone when nothing is compensated.
        return pieces, np.eye(size), []
    match matrix_readings(pieces[size:], size) if size > 0 else []:
        case [only]:
            note = f"The {key} matrix is written with decimal commas, and was read so."
            return pieces[:size], np.reshape(only, (size, size)), [note]
        case [_, _]:
            cause = f"Its spillover matrix ({key}) has decimal commas, and can be read in two ways"
            raise InputError(source.path, cause, _REMEDY)
    if size < 1 or len(numbers) != size * size or None in numbers:
        cause = f"Its spillover matrix ({key}) is not a size n, then n names and n x n numbers"
        raise InputError(source.path, cause, _REMEDY)
    return pieces[:size], np.array(numbers, np.float64).reshape(size, size), []


def match_channels(listed: Sequence[str], channels: Sequence[Channel]) -> list[str]:
    """The channel that each name means, or ``""``: by detector, by stain, or by its number."""

    def fold(name: str) -> str:
        return re.sub(r"[\W_]", "", name).casefold()

    exact = {channel.name: channel.name for channel in channels}
    loose: dict[str, set[str]] = {}
    for channel in channels:
        loose.setdefault(fold(channel.name), set()).add(channel.name)
    detectors = set(loose)
    for number, channel in enumerate(channels, 1):
        for other in {fold(channel.label), str(number)} - detectors - {""}:
            loose.setdefault(other, set()).add(channel.name)
    only = {key: min(names) for key, names in loose.items() if len(names) == 1}
    return [exact.get(name) or only.get(fold(name), "") for name in listed]


def read_timed(source: EventSource, start: int, stop: int) -> Floats:
    """`EventSource.read`, with the whole time in `time_column` where it is stored in two words."""
    events = source.read(start, stop)
    if words := time_words(source.channels):
        high, low = words
        word = 2.0 ** math.ceil(math.log2(source.channels[low].range))
        step = to_number(source.keywords.get("$TIMESTEP", "")) or 1.0
        events = events.astype(float)
        events[:, low] = (events[:, high] * word + events[:, low]) * step
    return events


def matrix_readings(pieces: Sequence[str], size: int) -> list[tuple[float, ...]]:
    """The matrices, at most two, that a keyword can mean whose commas also part decimals.

    A reading has 1 (or 100) all along its diagonal, and no whole part with a leading zero.
    """
    if size > _LARGEST_SIZE or not size**2 < len(pieces) <= 2 * size**2:
        return []
    return [*_readings(pieces, size, 1), *_readings(pieces, size, 100)][:2]


def _readings(pieces: Sequence[str], size: int, diagonal: float) -> list[tuple[float, ...]]:
    begun: dict[int, list[tuple[float, ...]]] = {0: [()]}  # by the number of pieces used
    for entry in range(size**2):
        longer: dict[int, list[tuple[float, ...]]] = {}
        for used, readings in begun.items():
            for value, end in _numbers(pieces, used):
                on_diagonal = entry % (size + 1) == 0
                if value == diagonal if on_diagonal else abs(value) < _LARGEST_SPILLOVER * diagonal:
                    known = [*longer.get(end, ()), *((*one, value) for one in readings)]
                    longer[end] = list(dict.fromkeys(known))[:2]
        begun = longer
    return begun.get(len(pieces), [])


def _numbers(pieces: Sequence[str], at: int) -> Iterator[tuple[float, int]]:
    """The numbers that can start at a piece, each with the place of the piece after it."""
    if at < len(pieces) and (whole := _WHOLE.fullmatch(pieces[at])):
        yield float(pieces[at]), at + 1
        if not whole[1] and at + 1 < len(pieces) and (rest := _DECIMALS.fullmatch(pieces[at + 1])):
            value = float(f"{pieces[at]}.{pieces[at + 1]}")
            if not (rest[1] and value) or 1 <= abs(int(pieces[at])) <= 9:  # as in 1,5e-05
                yield value, at + 2
