"""The first pass over a sample: read, mask and gate every event, count, and keep a preview.

Events that belong to exactly the same gates form a *stratum*. Every gate, and every overlap of
gates, is a sum of strata.
"""

import hashlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, TypedDict

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...cytometry.channels import Channel
from ...cytometry.gates import Gate, refuse_too_many, skipped_note
from ...cytometry.gating import BoundGates, bind
from ...cytometry.shapes import GatePath, Listed, parts
from ...errors import InputError
from ...formats.events import EventSource, blocks
from ...notes import listing
from ...store.cache import Result
from ...store.decisions import DecisionFile
from ...threads import thread_map, thread_stream
from ..loading.edits import SAVED, apply_edits, found_leaves
from ..loading.gate_sources import DrawnGates, EventList, OpenGates, nest_labels
from ..loading.sample import Assignment, Sample
from ..results import Job
from .thresholds import Bound, find_bounds, with_bounds


@dataclass(frozen=True)
class CurrentGates:
    """``unused_edits`` are the places of the sample's edits that do not fit its file.

    ``mask`` holds the stretches that its labels mark as removed. ``found`` has the tree and the
    leaves of each population that was found across the cohort.
    """

    bound: BoundGates
    lists: Mapping[str, EventList]
    imported_paths: tuple[GatePath, ...]
    unused_edits: tuple[int, ...]
    mask: tuple[tuple[int, int], ...]
    found: Mapping[str, tuple[Assignment, list[int]]]
    bounds: tuple[Bound, ...]

    def apply(self, events: Floats, start: int) -> Bools:
        """Gates × events, for consecutive rows of the file from ``start``, as it holds them."""
        listed = {key: find(events, start) for key, find in self.lists.items()}
        leaves = {tree: tree.assign(events) for tree in {tree for tree, _ in self.found.values()}}
        listed |= {key: np.isin(leaves[tree], own) for key, (tree, own) in self.found.items()}
        return self.bound.apply(events, listed)


def open_gates(sample: Sample, decisions: DecisionFile) -> CurrentGates:
    """Import a sample's gates, and apply its edits. What cannot be applied is noted as skipped."""
    imported = sample.gates.open(sample.source) if sample.gates else OpenGates()
    mask, decisions = imported.mask, sample.attachments or decisions
    if sample.has_labels and not isinstance(sample.gates, DrawnGates):
        imported = nest_labels(imported, sample.parents)
    refuse_too_many(len(imported.gate_set.gates), sample.source.path)
    lists, unused = dict(imported.lists), {}
    for place, edit in enumerate(sample.edits):
        try:
            if edit.saved_events:
                rows = decisions.load_events(edit.saved_events, sample.source.n_events)
                lists[SAVED + edit.saved_events] = partial(_rows, rows)
        except InputError as error:
            unused[place] = (
                f"The node accepted as {'/'.join(edit.path)} is kept, but not used. {error}"
            )
    edits = (edit for place, edit in enumerate(sample.edits) if place not in unused)
    gate_set = apply_edits(imported.gate_set, edits)
    trees = {key: found_leaves(key) for gate in gate_set.gates for key in _keys(gate)}
    found = {
        k: (sample.assigners[t], own) for k, (t, own) in trees.items() if t in sample.assigners
    }
    lost = {gate.path for gate in gate_set.gates if _keys(gate).difference(lists, found)}
    # Accepting a node again settles the one that no longer fits.
    settled = {edit.path for place, edit in enumerate(sample.edits) if place not in unused}
    skipped = [text for place, text in unused.items() if sample.edits[place].path not in settled]
    skipped += [skipped_note(path, "its label is no longer in the file") for path in sorted(lost)]
    gate_set = replace(
        gate_set,
        compensation=gate_set.compensation or sample.compensation,
        gates=tuple(gate for gate in gate_set.gates if gate.path not in lost),
        notes=(*gate_set.notes, *["Its events labelled (removed) are left out."] * bool(mask)),
        skipped=(*gate_set.skipped, *skipped),
    )
    gate_set = with_bounds(gate_set, bounds := tuple(find_bounds(sample, gate_set)))
    return CurrentGates(
        bind(gate_set, _without_blank(sample)),
        {key: lists[key] for gate in gate_set.gates for key in _keys(gate) - found.keys()},
        tuple(gate.path for gate in imported.gate_set.gates),
        tuple(unused),
        mask,
        found,
        bounds,
    )


@dataclass(frozen=True)
class _Described:
    channels: tuple[Channel, ...]
    keywords: Mapping[str, str]


def _without_blank(sample: Sample) -> _Described:
    """The sample as if it lacked its blank channels: a gate on one is then skipped, and not 0."""
    channels = sample.source.channels
    named = (Channel("") if column in sample.blank else one for column, one in enumerate(channels))
    return _Described(tuple(named), sample.source.keywords)


def _keys(gate: Gate) -> set[str]:
    return {part.key for part in parts(gate.shape) if isinstance(part, Listed)}


def _rows(members: Bools, events: Floats, start: int) -> Bools:
    return members[start : start + len(events)]


PREVIEW_EVENTS = 100_000
"""Enough for a density plot, and few enough to transform between two clicks."""
EVENTS_A_STRATUM = 3000
"""What the preview keeps of a small stratum, so that a rare gate shows its shape."""
_FEWEST_A_STRATUM = 50  # however many strata there are
_DENSE_PRODUCTS = 10**6  # So few take less time than importing sparse matrices.
_SKETCH = 64  # sums, which tell a number of changed events to within about a sixth


@dataclass(frozen=True)
class SampleSummary:
    """What the first pass learnt of a sample's gates, in the order of ``paths``.

    Attributes
    ----------
    members
        Strata × gates.
    stored_counts, unmasked_counts
        The workspace's counts, and ours with the removed stretches put back.
    fingerprints
        Each changes exactly when its gate's events do. Removing a stretch does not change it.
    sketches
        Gates × sums: see `_sketches`.
    imported_paths, unused_edits
        The gates before any edit, and the places of the edits that do not fit the file.
    bounds
        Where the thresholds that follow a control have come to lie.
    """

    paths: tuple[GatePath, ...]
    members: Bools
    stratum_counts: Ints
    stored_counts: tuple[int | None, ...]
    unmasked_counts: Ints
    fingerprints: tuple[str, ...]
    sketches: Ints
    origins: tuple[str, ...]
    imported_paths: tuple[GatePath, ...]
    unused_edits: tuple[int, ...]
    notes: tuple[str, ...]
    skipped: tuple[str, ...]
    bounds: tuple[Bound, ...] = ()

    @property
    def n_events(self) -> int:
        return int(self.stratum_counts.sum())

    @cached_property
    def counts(self) -> Ints:
        return self.stratum_counts @ self.members

    @cached_property
    def shared(self) -> tuple[Ints, Ints, Ints]:
        """Every two gates that share events, and how many. Most pairs of many gates share none."""
        members: Any = self.members
        if members.size * len(self.paths) > _DENSE_PRODUCTS:
            from scipy.sparse import csr_array

            members = csr_array(members)
        both = (members * self.stratum_counts[:, None]).T @ members
        first, second = both.nonzero()
        return first, second, both[first, second] if len(first) else first


class Gated(TypedDict, total=False):
    """The parts of the first pass's result, which load one by one.

    A sample that is ``refused`` has none but that and, if its file was only out of reach, when.
    """

    summary: SampleSummary
    strata: Ints
    preview: Result
    refused: list[str]
    out_of_reach_at: float


@dataclass(frozen=True)
class GatingPass:
    """A sample and its first pass. It pickles, for a worker."""

    sample: Sample
    job: Job[Gated]

    @property
    def key(self) -> str:
        """Changes with the sample's events or its gates."""
        return self.job.entry.path.stem

    def load_strata(self) -> Ints:
        """Each event's stratum, or -1 for an event that is left out; gated again if it was lost."""
        found = self.job.result(("strata", "refused"))
        if "refused" in found:
            raise InputError(*found["refused"])
        return found["strata"]


def run_gating(sample: Sample, decisions: DecisionFile) -> Gated:
    """Gate a sample. A refusal is a result too, so the others still load."""
    try:
        if sample.source.n_events == 0:
            raise InputError(sample.source.path, "holds no events", "Export the sample again.")
        current = open_gates(sample, decisions)
        summary, strata = _gate(replace(sample, mask=(*sample.mask, *current.mask)), current)
        preview = _preview(sample.source, strata, summary.stratum_counts)
    except InputError as error:
        # A file that was only out of reach may be back, unchanged, at the next start.
        passing = time.time() if isinstance(error.__cause__, OSError) else 0
        return {"refused": [error.source, error.cause, error.remedy], "out_of_reach_at": passing}
    return {"summary": summary, "strata": strata, "preview": preview}


@dataclass(frozen=True)
class _Block:
    """Gated rows: each one's place among ``patterns`` (or -1), and gates × packed bits.

    ``unusable`` events lack a number, in the ``faulty`` channels.
    """

    rows: slice
    codes: Ints
    patterns: Bools
    bits: Ints
    unusable: int
    faulty: Bools


def _gate(sample: Sample, current: CurrentGates) -> tuple[SampleSummary, Ints]:
    source, gates = sample.source, current.bound.gates
    known: dict[bytes, int] = {}
    counts: list[int] = []
    strata: Ints = np.empty(source.n_events, np.int16)
    identity, unusable = sample.content.encode(), 0
    hashers = [hashlib.sha256(identity) for _ in gates]
    unmasked, faulty = np.zeros(len(gates), np.int64), np.zeros(len(source.channels), np.bool_)
    sketches = np.zeros((len(gates), _SKETCH), np.int64)
    for block in _gated_blocks(sample, current):
        sketches += _sketches(block.bits, block.rows.start)
        ids = [known.setdefault(row.tobytes(), len(known)) for row in block.patterns]
        if len(known) > np.iinfo(strata.dtype).max:
            strata = strata.astype(np.int32)
        strata[block.rows] = np.array([*ids, -1])[block.codes]
        counts += [0] * (len(known) - len(counts))
        for stratum, count in zip(ids, np.bincount(block.codes + 1)[1:], strict=True):
            counts[stratum] += int(count)
        for hasher, row in zip(hashers, block.bits, strict=True):
            hasher.update(row)
        unmasked += np.bitwise_count(block.bits).sum(axis=1, dtype=np.int64)
        unusable += block.unusable
        faulty |= block.faulty
    where = listing(channel.name for channel in compress(source.channels, faulty))
    if unusable == source.n_events:
        cause = f"has no event whose values are all numbers (missing in {where})"
        raise InputError(source.path, cause, "Export it again.")
    if not counts:
        raise InputError(source.path, "has all its events removed", "Put a stretch back.")
    notes = [*source.notes, *current.bound.notes]
    if unusable:
        notes.append(
            f"{unusable:,} events with a missing or infinite value are left out ({where})."
        )
    summary = SampleSummary(
        paths=tuple(gate.path for gate in gates),
        members=np.frombuffer(b"".join(known), np.bool_).reshape(len(known), len(gates)),
        stratum_counts=np.array(counts, np.int64),
        stored_counts=tuple(gate.stored_count for gate in gates),
        unmasked_counts=unmasked,
        fingerprints=tuple(hasher.hexdigest()[:24] for hasher in hashers),
        sketches=sketches,
        origins=tuple(gate.origin for gate in gates),
        imported_paths=current.imported_paths,
        unused_edits=current.unused_edits,
        notes=tuple(notes),
        skipped=current.bound.skipped,
        bounds=current.bounds,
    )
    return summary, strata


def _gated_blocks(sample: Sample, current: CurrentGates) -> Iterator[_Block]:
    def gate(rows: tuple[int, int]) -> _Block:
        events = sample.source.read(*rows)
        finite = np.isfinite(events)
        finite[:, sorted(sample.blank)] = True
        usable = np.ones(len(events), np.bool_) if finite.all() else finite.all(axis=1)
        with np.errstate(all="ignore"):
            members = current.apply(events, rows[0])
        kept = usable & sample.kept(*rows)
        if kept.all():
            codes, patterns = _distinct(members)
        else:
            members &= usable
            codes = np.full(len(events), -1)
            codes[kept], patterns = _distinct(members[:, kept])
        bits = np.packbits(members, axis=1)
        faulty = np.logical_not(finite[~usable].all(axis=0))
        return _Block(slice(*rows), codes, patterns, bits, int((~usable).sum()), faulty)

    return thread_stream(gate, blocks(0, sample.source.n_events))


def _sketches(bits: Ints, start: int) -> Ints:
    """A count sketch (Charikar et al., 2002) of each gate's rows in the block from ``start``.

    Each row adds +1 or -1, at random, to one sum. So the squared distance between two sketches
    estimates how many events only one of the gates holds. Verdicts store them, so the signs and
    sums must stay the same from one version to the next.
    """
    bits = np.pad(bits, ((0, 0), (0, -bits.shape[1] % _SKETCH)))
    signs = np.frombuffer(hashlib.shake_128(b"%d" % start).digest(bits.shape[1]), np.uint8)
    net = np.bitwise_count(bits & signs).astype(np.int8) - np.bitwise_count(bits & ~signs)
    return net.reshape(len(bits), len(signs) // _SKETCH, _SKETCH).sum(axis=1, dtype=np.int64)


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


def _preview(source: EventSource, strata: Ints, stratum_counts: Ints) -> Result:
    """A uniform subsample, plus more events of the small strata, so that rare gates show.

    The uniform part depends on the file alone, never on its gates.
    """
    share = min(1.0, PREVIEW_EVENTS / source.n_events)
    quota = min(EVENTS_A_STRATUM, max(PREVIEW_EVENTS // len(stratum_counts), _FEWEST_A_STRATUM))
    shares = np.append(np.maximum(share, quota / stratum_counts), -1.0).astype(np.float32)

    def pick(rows: tuple[int, int]) -> tuple[Ints, Bools, Floats]:
        draws = np.random.default_rng(rows[0]).random(rows[1] - rows[0], np.float32)
        kept = np.flatnonzero(draws < shares[strata[slice(*rows)]])
        return kept + rows[0], draws[kept] < np.float32(share), source.read(*rows)[kept]

    parts = zip(*thread_map(pick, blocks(0, source.n_events)), strict=True)
    rows, uniform, events = map(np.concatenate, parts)
    kept = np.bincount(strata[rows], minlength=len(stratum_counts))
    weights = (stratum_counts / np.maximum(kept, 1))[strata[rows]]
    return {
        "rows": rows,
        "uniform": uniform,
        "events": events,
        "strata": strata[rows],
        "weights": weights,
    }
