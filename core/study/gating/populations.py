"""Populations: gates that do not overlap, as the bandwidth criterion and the proportions need."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ...arrays import Floats, Ints
from ..lookup import not_found, resolve
from ..notes import Note, listing
from ..passes.gating import SampleSummary
from ..storage.settings import Settings
from .index import GateIndex

FEWEST_EVENTS = 20
"""A gate with fewer events says too little about its population's shape."""
MOST_OVERLAP = 0.05
"""The share of the smaller gate that two populations may have in common, in a typical sample."""
_REPORTED_OVERLAP = 0.01


@dataclass(frozen=True)
class Populations:
    """The populations, and the gate that holds them, if one was chosen.

    An event's label is its population's place in ``names``, or `ungated`, or `outside`.
    """

    names: tuple[str, ...]
    parent: str | None
    notes: tuple[Note, ...]

    @property
    def ungated(self) -> int:
        """The label of the parent's events that are in no population."""
        return len(self.names)

    @property
    def outside(self) -> int:
        """The label of the events outside the parent."""
        return self.ungated + 1

    @property
    def n_labels(self) -> int:
        return self.outside + 1

    def stratum_labels(self, summary: SampleSummary, columns: Mapping[str, int]) -> Ints:
        """Each stratum's label. An event in two populations counts for the smaller."""
        labels = np.full(len(summary.stratum_counts), self.ungated)
        present = [(label, columns[n]) for label, n in enumerate(self.names) if n in columns]
        for label, column in sorted(present, key=lambda item: -summary.counts[item[1]]):
            labels[summary.members[:, column]] = label
        if self.parent and self.parent in columns:
            labels[~summary.members[:, columns[self.parent]]] = self.outside
        return labels


def choose_populations(
    index: GateIndex,
    summaries: Mapping[str, SampleSummary],
    settings: Settings,
    drawn: Mapping[str, Collection[str]],
) -> Populations:
    """The user's choice, or else the deepest disjoint gates that are large enough.

    ``drawn`` has the gates that a person drew in each sample. They alone decide, if there are any.
    """
    gates = list(index.paths)
    parent = index.find(settings.parent) if settings.parent else None
    if settings.parent and not parent:
        raise not_found(settings.origin("parent"), "gate", settings.parent, gates)
    names, unknown = resolve(settings.populations, index.find)
    if unknown:
        raise not_found(settings.origin("populations"), "gate", unknown[0], gates)
    gated = {sample: summary for sample, summary in summaries.items() if summary.paths}
    notes: list[Note] = []
    if not names and gated:
        candidates = [gate for gate in gates if parent is None or index.is_within(gate, parent)]
        if among := {gate for own in drawn.values() for gate in own}:
            candidates = [gate for gate in candidates if gate in among]
        names, notes = _deepest_disjoint(candidates, index, {s: gated[s] for s in drawn or gated})
    names = [gate for gate in gates if gate in names]
    return Populations(tuple(names), parent, (*notes, *_overlaps(names, index, gated)))


def _shared(gates: Sequence[str], summary: SampleSummary, columns: Mapping[str, int]) -> Floats:
    """Gates × gates counts in the cohort's order, NaN for a gate that the sample lacks."""
    places = [columns.get(gate, -1) for gate in gates]
    padded = np.pad(summary.shared.astype(float), (0, 1), constant_values=np.nan)
    return padded[np.ix_(places, places)]


def _deepest_disjoint(
    gates: list[str], index: GateIndex, summaries: Mapping[str, SampleSummary]
) -> tuple[list[str], list[Note]]:
    if not gates:
        return [], []
    shared = np.stack(
        [_shared(gates, summary, index.columns[s]) for s, summary in summaries.items()]
    )
    counts = np.diagonal(shared, axis1=1, axis2=2)
    sizes = np.median(np.nan_to_num(counts), axis=0)
    # A gate with no parent to stand in for it is kept wherever some samples can describe it.
    top = [index.parents[gate] not in gates for gate in gates]
    large = np.where(top, np.nansum(counts, axis=0), sizes) >= FEWEST_EVENTS

    def overlap(a: int, b: int) -> bool:
        if index.is_within(gates[b], gates[a]):
            return True
        smaller = np.minimum(counts[:, a], counts[:, b])
        both = smaller > 0
        return bool(both.any() and np.median(shared[both, a, b] / smaller[both]) > MOST_OVERLAP)

    def holds_others(a: int) -> bool:
        """A label file or an export can hold a parent without saying that it is one."""
        inside = np.nansum(shared[:, a], axis=0) >= 0.99 * np.nansum(counts, axis=0)
        return bool((inside & large & (sizes < 0.99 * sizes[a])).any())

    order = sorted(
        np.flatnonzero(large).tolist(),
        key=lambda g: (-len(index.paths[gates[g]]), holds_others(g), -sizes[g]),
    )
    chosen: list[int] = []
    for gate in order:
        if not any(overlap(gate, other) for other in chosen):
            chosen.append(gate)
    notes = []
    if small := [index.short[gate] for gate, ok in zip(gates, large, strict=True) if not ok]:
        text = (
            f"Not taken as populations, because a typical sample has fewer than {FEWEST_EVENTS} "
            f"events in them: {listing(small)}. They still show on the map and in the heatmaps."
        )
        notes.append(Note("info", text))
    return [gates[gate] for gate in chosen], notes


def _overlaps(
    names: list[str], index: GateIndex, summaries: Mapping[str, SampleSummary]
) -> list[Note]:
    notes = []
    shared = {s: _shared(names, summary, index.columns[s]) for s, summary in summaries.items()}
    for a, b in combinations(range(len(names)), 2):
        shares = {s: m[a, b] / min(m[a, a], m[b, b]) for s, m in shared.items() if m[a, b] > 0}
        if where := tuple(s for s, share in shares.items() if share >= _REPORTED_OVERLAP):
            text = (
                f"The populations {index.short[names[a]]} and {index.short[names[b]]} overlap, by "
                f"up to {max(shares.values()):.0%} of the smaller. In proportions, the shared "
                "events count for the smaller one."
            )
            notes.append(Note("warning", text, where))
    return notes
