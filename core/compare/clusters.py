"""Clusters that all samples share, to stand in for gates. They are made without the groups."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..sampling.kmeans import kmeans
from ..sampling.search import nearest_point

TRAINING_EVENTS = 40_000
"""From all samples together, equally many of each: 200 events of a cell type of 0.5%."""
# About as many as a panel has lineages. More would part a lineage by its state, and then a marker
# that rose would read as one cluster replacing another.
_MOST_CLUSTERS, _FEWEST_CLUSTERS = 12, 2
# The mean cluster has at least this many events in a typical sample, so that it has medians.
_EVENTS_A_CLUSTER = 60
_RESTARTS, _ROUNDS = 8, 50
# A cluster is named after markers whose median is this share of their range from the cohort's.
_NAMING_GAP, _NAMING_MARKERS = 0.15, 3


@dataclass(frozen=True)
class Clusters:
    """``centres`` and ``gaps`` are clusters × markers, the largest cluster first.

    A gap is how far the cluster's median lies above that of all events.
    """

    centres: Floats
    gaps: Floats

    def assign(self, events: Floats) -> Ints:
        """The cluster of each event (events × markers)."""
        return nearest_point(events, self.centres)[0]

    def defining(self, cluster: int) -> list[tuple[int, bool]]:
        """The markers that set a cluster apart and whether each is high, the high ones first."""
        gaps = self.gaps[cluster]
        order = np.lexsort((-np.abs(gaps), gaps < 0))
        named = order[np.abs(gaps[order]) >= _NAMING_GAP][:_NAMING_MARKERS]
        return [(int(marker), bool(gaps[marker] > 0)) for marker in named]


def find_clusters(events: Floats, typical_size: float, *, seed: int = 0) -> Clusters:
    """k-means of pooled events × markers, for samples that typically have this many events."""
    count = np.clip(round(typical_size / _EVENTS_A_CLUSTER), _FEWEST_CLUSTERS, _MOST_CLUSTERS)
    tries = (
        kmeans(events, count, seed=seed + start, spread=True, rounds=_ROUNDS)
        for start in range(_RESTARTS)
    )
    centres, labels, _ = min(tries, key=lambda found: found[2].sum())
    order = np.argsort(-np.bincount(labels), kind="stable")
    medians = np.array([np.median(events[labels == one], axis=0) for one in order])
    return Clusters(centres[order], medians - np.median(events, axis=0))
