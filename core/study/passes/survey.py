"""The first pass over a sample: gate every event, count, and keep a preview.

Events that belong to exactly the same gates form a *cell*. Every gate, and every overlap of gates,
is a sum of cells.
"""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...errors import InputError
from ...formats.events import EventSource
from ...threads import thread_count, thread_map
from ..loading.gate_sources import NO_GATES, GatePath, Gater
from ..loading.samples import Sample
from ..storage.cache import Cache, Entry, Result

BLOCK = 1 << 16
PREVIEW_EVENTS = 100_000
EVENTS_A_CELL = 3000


@dataclass(frozen=True)
class Survey:
    """What the first pass learnt. ``members`` is cells × gates.

    A gate's fingerprint changes exactly when its events do.
    """

    paths: tuple[GatePath, ...]
    members: Bools
    cell_counts: Ints
    stored_counts: tuple[int | None, ...]
    fingerprints: tuple[str, ...]
    notes: tuple[str, ...]
    skipped: tuple[str, ...]

    @property
    def n_events(self) -> int:
        return int(self.cell_counts.sum())

    @cached_property
    def counts(self) -> Ints:
        return self.cell_counts @ self.members

    @cached_property
    def shared(self) -> Ints:
        """Gates × gates: the events that are in both."""
        return (self.members.T * self.cell_counts) @ self.members


@dataclass(frozen=True)
class SurveyEntries:
    """Where a survey's three results are kept."""

    summary: Entry
    cells: Entry
    preview: Entry

    @classmethod
    def of(cls, cache: Cache, sample: Sample) -> "SurveyEntries":
        key = (sample.events_key, sample.gates_key)
        return cls(*(cache.entry(kind, key) for kind in ("survey", "cells", "preview")))

    def load_cells(self, sample: Sample) -> Ints:
        """Each event's cell, or -1 for an event that is left out; surveyed again if it was lost."""
        for _ in range(2):
            if result := self.cells.load():
                return result["cells"]
            run_survey(sample, self)
        raise InputError(sample.source.path, "changed while it was read", "Try again.")


def read_survey(result: Result) -> Survey | InputError:
    """The survey in a cached result, or the reason why the sample was refused."""
    if "refused" in result:
        return InputError(*result["refused"])
    lists = (tuple(result[name]) for name in ("stored_counts", "fingerprints", "notes", "skipped"))
    paths = tuple(map(tuple, result["paths"]))
    return Survey(paths, result["members"], result["cell_counts"], *lists)


def run_survey(sample: Sample, entries: SurveyEntries) -> None:
    """Gate a sample and save the results. A refusal is a result too, so the others still load."""
    try:
        summary, cells = _gate(sample.source, _open_gates(sample))
        preview = _preview(sample.source, cells, summary["cell_counts"])
    except InputError as error:
        # A file that was only out of reach may be back, unchanged, at the next start.
        passing = time.time() if isinstance(error.__cause__, OSError) else None
        refusal = [error.source, error.cause, error.remedy]
        entries.summary.save({"refused": refusal, "out of reach at": passing})
        return
    entries.cells.save({"cells": cells})
    entries.preview.save(preview)
    entries.summary.save(summary)


def blocks(start: int, stop: int) -> list[tuple[int, int]]:
    """Ranges of rows that are small enough to stay in the processor's cache."""
    return [(first, min(first + BLOCK, stop)) for first in range(start, stop, BLOCK)]


def content_id(source: EventSource) -> str:
    """Tells a file's events from another's, wherever the file is copied to."""
    n = source.n_events
    places = sorted({0, n // 2, max(n - 256, 0)})
    hasher = hashlib.sha256(str(n).encode())
    for first in places:
        hasher.update(source.read(first, min(first + 256, n)).astype("<f4").tobytes())
    return hasher.hexdigest()[:24]


def _open_gates(sample: Sample) -> Gater:
    if sample.source.n_events == 0:
        raise InputError(sample.source.path, "holds no events", "Export the sample again.")
    return sample.gates.open(sample.source) if sample.gates else NO_GATES


def _gate(source: EventSource, gater: Gater) -> tuple[Result, Ints]:
    known: dict[bytes, int] = {}
    counts: list[int] = []
    cells: Ints = np.empty(source.n_events, np.int16)
    identity = content_id(source).encode()
    hashers = [hashlib.sha256(identity) for _ in gater.paths]
    for (start, stop), (codes, patterns, bits) in _gated_blocks(source, gater):
        ids = np.array([*(known.setdefault(row.tobytes(), len(known)) for row in patterns), -1])
        if len(known) > np.iinfo(cells.dtype).max:
            cells = cells.astype(np.int32)
        cells[start:stop] = ids[codes]
        counts += [0] * (len(known) - len(counts))
        for cell, count in zip(ids[:-1], np.bincount(codes + 1)[1:], strict=True):
            counts[cell] += int(count)
        for hasher, row in zip(hashers, bits, strict=True):
            hasher.update(row)
    if not counts:
        raise InputError(
            source.path, "has no event whose values are all numbers", "Export it again."
        )
    notes = [*source.notes, *gater.notes]
    if dropped := source.n_events - sum(counts):
        notes.append(f"{dropped:,} events with a missing or infinite value are left out.")
    members = np.frombuffer(b"".join(known), np.bool_).reshape(len(known), len(gater.paths))
    summary = {
        "paths": gater.paths,
        "members": members,
        "cell_counts": np.array(counts, np.int64),
        "stored_counts": [gater.stored_counts.get(path) for path in gater.paths],
        "fingerprints": [hasher.hexdigest()[:24] for hasher in hashers],
        "notes": notes,
        "skipped": gater.skipped,
    }
    return summary, cells


_Gated = tuple[Ints, Bools, Ints]


def _gated_blocks(source: EventSource, gater: Gater) -> Iterator[tuple[tuple[int, int], _Gated]]:
    def gate(rows: tuple[int, int]) -> _Gated:
        events = source.read(*rows)
        finite = np.isfinite(events)
        usable = None if finite.all() else finite.all(axis=1)
        if usable is None:
            members = gater.apply(events, rows[0])
            return (*_distinct(members), np.packbits(members, axis=1))
        with np.errstate(all="ignore"):
            members = gater.apply(events, rows[0]) & usable
        codes = np.full(len(events), -1)
        codes[usable], patterns = _distinct(members[:, usable])
        return codes, patterns, np.packbits(members, axis=1)

    ranges, step = blocks(0, source.n_events), 4 * thread_count()
    for first in range(0, len(ranges), step):
        batch = ranges[first : first + step]
        yield from zip(batch, thread_map(gate, batch), strict=True)


def _distinct(members: Bools) -> tuple[Ints, Bools]:
    """Number the distinct columns of gates × events, eight gates at a time and without sorting."""
    n = members.shape[1]
    codes = np.zeros(n, np.intp)
    for first in range(0, len(members), 8):
        byte = np.zeros(n, np.uint8)
        for bit, row in enumerate(members[first : first + 8]):
            byte += row.view(np.uint8) * np.uint8(1 << bit)
        keys = codes * 256 + byte
        codes = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
    examples = np.empty(codes.max(initial=-1) + 1, np.intp)
    examples[codes] = np.arange(n)
    return codes, np.ascontiguousarray(members[:, examples].T)


def _preview(source: EventSource, cells: Ints, cell_counts: Ints) -> Result:
    """A uniform subsample, plus more events of the small cells, so that rare gates show.

    The uniform part depends on the file alone, never on its gates.
    """
    share = min(1.0, PREVIEW_EVENTS / source.n_events)
    quota = min(EVENTS_A_CELL, max(PREVIEW_EVENTS // len(cell_counts), 50))
    shares = np.append(np.maximum(share, quota / cell_counts), -1.0).astype(np.float32)

    def pick(rows: tuple[int, int]) -> tuple[Ints, Bools, Floats]:
        draws = np.random.default_rng(rows[0]).random(rows[1] - rows[0], np.float32)
        kept = np.flatnonzero(draws < shares[cells[slice(*rows)]])
        return kept + rows[0], draws[kept] < np.float32(share), source.read(*rows)[kept]

    parts = zip(*thread_map(pick, blocks(0, source.n_events)), strict=True)
    rows, uniform, events = map(np.concatenate, parts)
    kept = np.bincount(cells[rows], minlength=len(cell_counts))
    weights = (cell_counts / np.maximum(kept, 1))[cells[rows]]
    return {
        "rows": rows,
        "uniform": uniform,
        "events": events,
        "cells": cells[rows],
        "weights": weights,
    }
