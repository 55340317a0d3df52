"""What a few events of a file show: channels that are blank, or rise as a clock does."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ...arrays import Floats
from ...cytometry.panel import Panel
from ...errors import InputError
from ...formats.events import EventSource
from ...notes import Note, listing
from ...store.cache import Cache, digest
from .sample import Sample

# A few short runs of events, spread over the file, are enough, and quick to read in any sample.
_RUNS, _RUN_EVENTS = 16, 16
_READ_WHOLE_VALUES = 1 << 18  # Up to here, one read costs less than one for each run.
_LEAST_CORRELATION = 0.97  # of ranks; a file sorted into a few populations stays below it
_LEAST_RISING = 0.97  # of the steps within runs, for a clock that starts again when it is full
_LEAST_VALUES = 8  # different ones: a flag, or a number of the file, is no clock

T = TypeVar("T")


class Probes:
    """What was found in a few events of each file. A file is probed once, until it changes."""

    def __init__(self, cache: Cache) -> None:
        self._entry = cache.entry("cohort.probes", ())
        self._known: dict[str, Any] = self._entry.load() or {}
        self._asked: dict[str, Any] = {}

    def ask(self, sample: Sample, question: Callable[..., T], *arguments: object) -> T:
        """``question(sample.source, *arguments)``, whose answer is plain data."""
        key = digest(sample.file, sample.state, question.__name__, arguments)
        answer: T | None = self._asked.get(key, self._known.get(key))
        if answer is None:
            answer = question(sample.source, *arguments)
            if answer == "" or not os.access(sample.source.path, os.R_OK):
                return answer  # The file may be readable the next time.
        self._asked[key] = answer
        return answer

    def save(self) -> None:
        if self._asked != self._known:
            self._entry.save(self._asked)


def odd_columns(source: EventSource) -> list[list[int]]:
    """The blank columns and the rising ones."""
    runs = probe(source)
    return [sorted(blank_columns(runs)), sorted(rising_columns(runs))]


def probe(source: EventSource, run_events: int = _RUN_EVENTS) -> Floats:
    """Runs × events × channels; none from a file that cannot be read, which gating reports."""
    length = min(run_events, source.n_events)
    count = min(_RUNS, max(source.n_events // run_events, 1))
    starts = np.linspace(0, source.n_events - length, count).astype(int).tolist()
    try:
        if source.n_events * len(source.channels) <= _READ_WHOLE_VALUES:
            events = source.read(0, source.n_events)
            runs = [events[at : at + length] for at in starts]
        else:
            runs = [source.read(at, at + length) for at in starts]
    except InputError:
        runs = []
    return np.array(runs, float).reshape(len(runs), length, len(source.channels))


def blank_columns(runs: Floats) -> frozenset[int]:
    """The channels that lack a number in most of the events that have one in another channel."""
    finite = np.isfinite(runs).reshape(-1, runs.shape[2])
    finite = finite[finite.any(axis=1)]
    return frozenset(np.flatnonzero(2 * finite.sum(axis=0) < len(finite)).tolist())


def rising_columns(runs: Floats) -> frozenset[int]:
    """The channels whose values rise with the event number."""
    if len(runs) < _RUNS:
        return frozenset()
    runs = np.nan_to_num(runs)
    values = runs.reshape(-1, runs.shape[2])
    rising = (runs[:, 1:] >= runs[:, :-1]).mean(axis=(0, 1)) >= _LEAST_RISING
    found = set()
    for column, own in enumerate(values.T):
        distinct, ranks = np.unique(own, return_inverse=True)
        if len(distinct) >= _LEAST_VALUES:
            correlation = np.corrcoef(ranks, np.arange(len(own)))[0, 1]
            if correlation >= _LEAST_CORRELATION or (rising[column] and len(distinct) >= _RUNS):
                found.add(column)
    return frozenset(found)


def without_clocks(panel: Panel, rising: Mapping[str, frozenset[int]]) -> Panel:
    """The panel, whose default markers lack those that rise in most of its samples."""
    clocks = [
        marker
        for marker in panel.default_markers
        if 2 * sum(own[marker] in rising[s] for s, own in panel.columns.items())
        > len(panel.samples)
    ]
    rest = tuple(marker for marker in panel.default_markers if marker not in clocks)
    if not clocks or not rest:
        return panel
    text = "Not used as a marker by default, for rising with the event number as a clock does."
    note = Note("warning", text, about=listing(clocks))
    return replace(panel, default_markers=rest, notes=(*panel.notes, note))
