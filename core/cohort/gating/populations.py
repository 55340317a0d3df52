"""Populations: gates that do not overlap, as the bandwidth criterion and the proportions need."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints
from ...lookup import not_found, resolve
from ...notes import Level, Note, listing
from ...store.settings import Settings
from ..passes.gating import SampleSummary
from .index import GateIndex

FEWEST_EVENTS = 20
"""A gate with fewer events says too little about its population's shape."""
MOST_OVERLAP = 0.05
"""The share of the smaller gate that two populations may have in common, in a typical sample."""
_REPORTED_OVERLAP, _GRAVE_OVERLAP = 0.01, 0.05
_MOST_REPORTED = 50  # pairs in a sample, the worst first
_ALL = 0.99  # of a gate's events, but for a few on its boundary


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
    """The user's choice, or else the deepest gates that do not overlap.

    ``drawn`` has the gates that a person drew in each sample. They alone decide, if there are any.
    """
    gates = list(index.paths)
    parent = index.find(settings.parent) if settings.parent else None
    if not parent and settings.parent.casefold() not in ("", "/"):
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
    names = list(filter(set(names).__contains__, gates))
    return Populations(tuple(names), parent, (*notes, *_overlaps(names, index, gated)))


def _places(gates: Sequence[str], summary: SampleSummary, columns: Mapping[str, int]) -> Ints:
    """For each of a sample's gates, its place among ``gates``, or -1."""
    places = np.full(len(summary.paths), -1)
    for place, gate in enumerate(gates):
        if gate in columns:
            places[columns[gate]] = place
    return places


def _pairs(summary: SampleSummary, places: Ints) -> tuple[Ints, Ints, Ints, Floats]:
    """Every two gates that share events: their places, how many, and their share of the smaller."""
    first, second, events = summary.shared
    among = (places[first] >= 0) & (places[second] >= 0)
    first, second, events = first[among], second[among], events[among]
    smaller = np.minimum(summary.counts[first], summary.counts[second])
    return places[first], places[second], events, events / np.maximum(smaller, 1)


def _deepest_disjoint(
    gates: list[str], index: GateIndex, summaries: Mapping[str, SampleSummary]
) -> tuple[list[str], list[Note]]:
    counts = np.zeros((len(summaries), len(gates)))
    drawn = np.zeros(len(gates))
    shared, overlapping = np.zeros((2, len(gates), len(gates)))
    for row, (sample, summary) in zip(counts, summaries.items(), strict=True):
        places = _places(gates, summary, index.columns[sample])
        row[places[places >= 0]] = summary.counts[places >= 0]
        drawn[places[places >= 0]] += 1
        first, second, events, share = _pairs(summary, places)
        shared[first, second] += events
        overlapping[first, second] += share > MOST_OVERLAP
    sizes, totals, filled = np.median(counts, axis=0), counts.sum(axis=0), np.sign(counts)
    place_of = {index.paths[gate]: place for place, gate in enumerate(gates)}
    # However small it is; but a gate that few samples have does not take its parent's place.
    top = [path[:-1] not in place_of for path in place_of]
    usual = (totals > 0) & (np.array(top, bool) | (2 * drawn >= len(summaries)))
    # A label file or an export can hold a parent without saying that it is one.
    inside = (shared >= _ALL * totals) & usual & (sizes < _ALL * sizes[:, None])
    overlap, holds_others = 2 * overlapping > filled.T @ filled, inside.any(axis=1)
    depths, free, chosen = np.array([len(path) for path in place_of]), usual.copy(), []
    for gate in np.lexsort((-sizes, holds_others, -depths)):
        if free[gate]:
            chosen.append(gates[gate])
            path = index.paths[gates[gate]]
            free &= ~overlap[gate]
            free[[place_of[path[:d]] for d in range(len(path)) if path[:d] in place_of]] = False
    notes = []
    if left := [index.short[gate] for gate, ok in zip(gates, usual, strict=True) if not ok]:
        text = (
            "Not taken as populations, because most samples lack them or all are empty. They are "
            "still counted and checked."
        )
        notes.append(Note("info", text, about=listing(left)))
    return chosen, notes


def _overlaps(
    names: list[str], index: GateIndex, summaries: Mapping[str, SampleSummary]
) -> list[Note]:
    shares: defaultdict[tuple[int, int], dict[str, float]] = defaultdict(dict)
    for sample, summary in summaries.items():
        first, second, _, share = _pairs(summary, _places(names, summary, index.columns[sample]))
        found = np.flatnonzero((first < second) & (share >= _REPORTED_OVERLAP))
        for pair in found[np.argsort(-share[found])[:_MOST_REPORTED]]:
            shares[first[pair], second[pair]][sample] = share[pair]
    notes = []
    for (a, b), own in sorted(shares.items()):
        most, pair_name = (
            float(max(own.values())),
            f"{index.short[names[a]]} and {index.short[names[b]]}",
        )
        text = (
            f"These populations overlap, by up to {most:.0%} of the smaller. In proportions, the "
            "shared events count for the smaller one."
        )
        level: Level = "warning" if most >= _GRAVE_OVERLAP else "info"
        notes.append(Note(level, text, tuple(own), pair_name, effect=most))
    return notes
