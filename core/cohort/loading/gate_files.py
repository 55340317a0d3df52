"""Gates that were exported as one FCS file each, ``<sample>/<population>.fcs``.

Such files carry no event numbers, so an event is known by its values. One that appears in a
parent's file and again in a child's is one event, in both gates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Bools, Floats, Ints
from ...cytometry.channels import Channel
from ...cytometry.gates import GateSet
from ...errors import InputError
from ...formats.events import EventSource
from ...store.cache import file_state
from .discovery import stem
from .gate_sources import OpenGates, listed_gates

_BLOCK = 1 << 18


@dataclass(frozen=True)
class JoinedFiles:
    """The events of several files, each event once."""

    path: Path
    parts: tuple[EventSource, ...]

    def __post_init__(self) -> None:
        for part in self.parts:
            _columns(part, self.channels)

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path, "parts": self.parts}

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self.parts[0].channels

    @property
    def keywords(self) -> Mapping[str, str]:
        return self.parts[0].keywords

    @property
    def notes(self) -> tuple[str, ...]:
        own = (
            "Only the exported gates' events are known, so percentages of the total refer to them."
        )
        return tuple(dict.fromkeys([own, *(note for part in self.parts for note in part.notes)]))

    @property
    def n_events(self) -> int:
        return sum(map(len, self._new_rows))

    def read(self, start: int, stop: int) -> Floats:
        pieces, offset = [np.empty((0, len(self.channels)), np.float32)], 0
        for part, new in zip(self.parts, self._new_rows, strict=True):
            rows = new[max(start - offset, 0) : max(stop - offset, 0)]
            if len(rows):
                events = part.read(int(rows[0]), int(rows[-1]) + 1)
                pieces.append(events[rows - rows[0]][:, _columns(part, self.channels)])
            offset += len(new)
        return np.concatenate(pieces)

    @cached_property
    def _new_rows(self) -> list[Ints]:
        seen = np.empty(0, np.uint64)
        rows: list[Ints] = []
        for part in self.parts:
            hashes = _file_hashes(part, self.channels)
            rows.append(np.flatnonzero(~_among(hashes, seen)))
            seen = np.union1d(seen, hashes)
        return rows


@dataclass(frozen=True)
class GateFiles:
    """One exported file for each gate."""

    files: tuple[EventSource, ...]
    origin: str = "one FCS file a gate"

    def key(self) -> object:
        return [(file.path.name, file_state(file.path)) for file in self.files]

    def open(self, source: EventSource) -> OpenGates:
        everything = np.sort(_file_hashes(source, source.channels))
        gates = [np.sort(_file_hashes(file, source.channels)) for file in self.files]
        for file, hashes in zip(self.files, gates, strict=True):
            if strangers := int((~_among(hashes, everything)).sum()):
                raise InputError(
                    file.path,
                    f"{strangers:,} of its {len(hashes):,} events are not in {source.path.name}",
                    "Export the gate with uncompensated values, or move the whole sample's file "
                    "out of the study.",
                )

        paths = [(stem(file.path.name),) for file in self.files]
        counted = zip(listed_gates(paths).gates, self.files, strict=True)
        gate_set = GateSet(tuple(replace(gate, stored_count=f.n_events) for gate, f in counted))
        lists = {name: partial(_exported, own) for (name,), own in zip(paths, gates, strict=True)}
        return OpenGates(gate_set, lists)


def _exported(hashes: Ints, events: Floats, start: int) -> Bools:
    return _among(_hashes(events), hashes)


def _columns(source: EventSource, channels: Sequence[Channel]) -> list[int]:
    names = [channel.name for channel in source.channels]
    if missing := [channel.name for channel in channels if channel.name not in names]:
        cause = f"lacks {', '.join(missing)}, which the sample's other files have"
        remedy = "Export every gate of a sample with the same channels."
        raise InputError(source.path, cause, remedy)
    return [names.index(channel.name) for channel in channels]


def _hashes(events: Floats) -> Ints:
    return pd.util.hash_pandas_object(pd.DataFrame(events.astype(np.float32)), index=False).values


def _file_hashes(source: EventSource, channels: Sequence[Channel]) -> Ints:
    hashes: list[Ints] = [np.empty(0, np.uint64)]
    for start in range(0, source.n_events, _BLOCK):
        events = source.read(start, min(start + _BLOCK, source.n_events))
        hashes.append(_hashes(events[:, _columns(source, channels)]))
    return np.concatenate(hashes)


def _among(values: Ints, ordered: Ints) -> Bools:
    if not len(ordered):
        return np.zeros(len(values), np.bool_)
    return ordered[np.searchsorted(ordered, values).clip(max=len(ordered) - 1)] == values
