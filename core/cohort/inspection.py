"""What one file holds, channel by channel."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..errors import InputError
from ..formats.event_table import open_event_table
from ..formats.events import EventSource, blocks
from ..formats.fcs import is_fcs, open_fcs
from .loading.discovery import TABLE_SUFFIXES
from .loading.probe import blank_columns, probe

_COLUMNS = ["channel", "marker", "events", "min", "median", "max", "data_set"]
_VALUES_AT_A_TIME = 1 << 25


def inspect(file: str | PathLike[str]) -> pd.DataFrame:
    """One row a channel, on the linear scale and before compensation.

    Events with a missing or infinite value are left out. ``attrs["notes"]`` of the result lists
    what was repaired or assumed.

    >>> "FSC-A" in inspect(next(Path("demo").rglob("P01.fcs")))["channel"].tolist()
    True
    """
    path = Path(file)
    if not path.is_file():
        cause = "is a folder, not a file" if path.is_dir() else "there is no such file"
        raise InputError(path, cause, "Give the path of an FCS file or an event table.")
    is_table = path.suffix.lower() in TABLE_SUFFIXES and not is_fcs(path)
    sources: list[EventSource] = [open_event_table(path)] if is_table else [*open_fcs(path)]
    rows = []
    notes: list[str] = []
    for number, source in enumerate(sources, 1):
        ranges = blocks(0, source.n_events)
        blank = sorted(blank_columns(probe(source)))
        usable: list[Any] = [
            np.isfinite(np.delete(source.read(*b), blank, axis=1)).all(axis=1) for b in ranges
        ]
        notes += [f"The channel {source.channels[c].name} holds hardly any number." for c in blank]
        events = sum(int(keep.sum()) for keep in usable)
        notes += source.notes
        if events < source.n_events:
            left = source.n_events - events
            notes.append(f"{left:,} events with a missing or infinite value are left out.")
        if not events:
            notes.append("The file holds no events.")
        for channel, summary in zip(source.channels, _summaries(source, usable), strict=True):
            rows.append((channel.name, channel.label or channel.name, events, *summary, number))
    table = pd.DataFrame(rows, columns=_COLUMNS)
    table.attrs["notes"] = list(dict.fromkeys(notes))
    return table


def _summaries(source: EventSource, usable: list[Bools]) -> Floats:
    """Channels × (minimum, median, maximum), a few channels at a time in a large file."""
    result = np.full((len(source.channels), 3), np.nan)
    if not any(keep.any() for keep in usable):
        return result
    step = max(_VALUES_AT_A_TIME // source.n_events, 1)
    for first in range(0, len(result), step):
        pieces = zip(blocks(0, source.n_events), usable, strict=True)
        parts = [source.read(*block)[keep, first : first + step] for block, keep in pieces]
        for column in range(parts[0].shape[1]):
            values = np.concatenate([part[:, column] for part in parts], dtype=np.float64)
            result[first + column] = values.min(), np.median(values), values.max()
    return result
