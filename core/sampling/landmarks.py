"""A weighted subsample of a stream of events in which rare populations stay visible.

It looks at no gate: an event's importance is how unusual it is.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from .kmeans import kmeans
from .priority import highest, random_stream, rescaled
from .search import nearest_point

LANDMARKS = 30_000
"""Enough for a population of 0.05% to get a node of its own in the density tree."""
PILOT_EVENTS, PILOT_CLUSTERS = 40_000, 128
"""The events that show what is usual, and the clusters that they are cut into."""
SMALLEST_TAIL = 1e-3
"""Events further from their cluster's centre than all but this share are all equally unusual."""
EVEN_SHARE, CLUSTER_SHARE, TAIL_SHARE = 0.6, 0.15, 0.25
"""How the landmarks are shared between all events alike, small clusters, and remote events."""
FEWEST_EVENTS = 10
"""A cluster of fewer pilot events says little about its own size or width."""


@dataclass(frozen=True)
class Landmarks:
    """Distinct points, the events that each stands for, and how many were drawn on that spot."""

    points: Floats
    weights: Floats
    copies: Ints


@dataclass(frozen=True)
class _Rarity:
    """How unusual an event is, on a scale where the average event has 1."""

    centres: Floats
    cluster_boost: Floats
    spread: Floats
    remoteness: Floats
    tail_boost: Floats

    @property
    def most(self) -> float:
        return float(EVEN_SHARE + self.cluster_boost.max() + self.tail_boost.max())

    def of(self, events: Floats) -> tuple[Floats, Ints]:
        """Each event's importance, and its cluster."""
        clusters, squared = nearest_point(events, self.centres)
        tail = np.interp(squared / self.spread[clusters], self.remoteness, self.tail_boost)
        return EVEN_SHARE + self.cluster_boost[clusters] + tail, clusters


def _learn_rarity(pilot: Floats, seed: int) -> _Rarity:
    pilot = pilot[np.random.default_rng(seed).permutation(len(pilot))[:PILOT_EVENTS]]
    centres, clusters, squared = kmeans(pilot, PILOT_CLUSTERS, seed=seed)
    sizes = np.bincount(clusters)
    typical = max(float(np.median(squared)), 1e-12)
    spread = (np.bincount(clusters, squared) + FEWEST_EVENTS * typical) / (sizes + FEWEST_EVENTS)
    # The farthest 10%, 1% and 0.1% of the events get about as many landmarks each.
    tails = np.geomspace(1, SMALLEST_TAIL, 32)
    remoteness = np.quantile(squared / spread[clusters], 1 - tails)
    tail_boost = TAIL_SHARE / tails / (1 - np.log(SMALLEST_TAIL))
    cluster_boost = CLUSTER_SHARE * sizes.mean() / np.maximum(sizes, FEWEST_EVENTS / 2)
    return _Rarity(centres, cluster_boost, spread, remoteness, tail_boost)


def choose_landmarks(
    chunks: Iterable[Floats], pilot: Floats, *, count: int = LANDMARKS, seed: int = 0
) -> Landmarks:
    """At most ``count`` landmarks from one pass over ``chunks``, however they are cut.

    The chunks hold all the sample's events (events × markers), scaled and finite. The ``pilot`` is
    a uniform subsample of them, or all of them, which shows what is usual.
    """
    rng, rarity = random_stream(seed), _learn_rarity(pilot, seed)
    points, clusters = np.empty((0, pilot.shape[1]), np.float32), np.empty(0, int)
    importance, priorities, threshold = np.empty(0), np.empty(0), 0.0
    totals, seen = np.zeros(len(rarity.centres)), 0
    for chunk in chunks:
        luck = 1 - rng.random(len(chunk))
        # Most events of a large sample cannot be kept however unusual they are, and are skipped.
        # The clusters' sizes are counted on a share that depends on the place in the file alone.
        step = np.maximum(1, np.arange(seen, seen + len(chunk)) / (count * rarity.most))
        rows = np.flatnonzero(luck * np.minimum(threshold / rarity.most, step) <= 1)
        scores, own = rarity.of(chunk[rows])
        totals += np.bincount(own, step[rows] * (luck[rows] * step[rows] <= 1), len(totals))
        seen += len(chunk)
        passes = scores / luck[rows] > threshold
        points = np.concatenate([points, chunk[rows[passes]]], dtype=np.float32)
        clusters = np.concatenate([clusters, own[passes]])
        importance = np.concatenate([importance, scores[passes]])
        priorities = np.concatenate([priorities, (scores / luck[rows])[passes]])
        kept, left_out = highest(priorities, count)
        threshold = max(threshold, left_out)
        points, clusters = points[kept], clusters[kept]
        importance, priorities = importance[kept], priorities[kept]
    weights = rescaled(np.maximum(1, threshold / importance), clusters, totals)
    # Events piled on one spot become one heavy landmark, so that no distance is zero.
    points, which, copies = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    return Landmarks(points, np.bincount(which.ravel(), weights).astype(float), copies)
