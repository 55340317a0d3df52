"""A weighted subsample of a stream of events in which rare populations stay visible.

This is priority sampling (Duffield, Lund and Thorup, 2007): an event is kept with a chance in
proportion to how unusual it is, and stands for the inverse of that chance.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from .cells import coarse_cells
from .search import nearest_point

LANDMARKS = 30_000
PILOT_EVENTS = 40_000
PILOT_CELLS = 128
SMALLEST_TAIL = 1e-3
# How the landmarks are shared between all events alike, small cells, and events far from a centre.
EVEN_SHARE, CELL_SHARE, TAIL_SHARE = 0.6, 0.15, 0.25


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
    cell_boost: Floats
    spread: Floats
    remoteness: Floats
    tail_boost: Floats

    @property
    def highest(self) -> float:
        return float(EVEN_SHARE + self.cell_boost.max() + self.tail_boost.max())

    def of(self, events: Floats) -> Floats:
        cells, squared = nearest_point(events, self.centres)
        tail = np.interp(squared / self.spread[cells], self.remoteness, self.tail_boost)
        return EVEN_SHARE + self.cell_boost[cells] + tail


def _learn_rarity(pilot: Floats, rng: np.random.Generator) -> _Rarity:
    pilot = pilot[rng.permutation(len(pilot))[:PILOT_EVENTS]]
    centres, cells, squared = coarse_cells(pilot, PILOT_CELLS)
    sizes = np.bincount(cells)
    typical = max(float(np.median(squared)), 1e-12)
    spread = (np.bincount(cells, squared) + 10 * typical) / (sizes + 10)
    # The farthest 10%, 1% and 0.1% of the events get about as many landmarks each.
    tails = np.geomspace(1, SMALLEST_TAIL, 32)
    remoteness = np.quantile(squared / spread[cells], 1 - tails)
    tail_boost = TAIL_SHARE / tails / (1 - np.log(SMALLEST_TAIL))
    cell_boost = CELL_SHARE * sizes.mean() / np.maximum(sizes, 5)
    return _Rarity(centres, cell_boost, spread, remoteness, tail_boost)


def choose_landmarks(
    chunks: Iterable[Floats], pilot: Floats, *, count: int = LANDMARKS, seed: int = 0
) -> Landmarks:
    """At most ``count`` landmarks from one pass over ``chunks``, however they are cut.

    Parameters
    ----------
    chunks
        All the sample's events, scaled and finite.
    pilot
        A uniform subsample of them, or all of them, which shows what is usual.
    """
    rng = np.random.default_rng(seed)
    rarity = _learn_rarity(pilot, rng)
    points = np.empty((0, pilot.shape[1]), np.float32)
    scores, priorities, threshold = np.empty(0), np.empty(0), 0.0
    for chunk in chunks:
        luck = 1 - rng.random(len(chunk))
        hopeful = np.flatnonzero(luck * threshold < rarity.highest)
        score = rarity.of(chunk[hopeful])
        passes = score / luck[hopeful] > threshold
        points = np.concatenate([points, chunk[hopeful[passes]]], dtype=np.float32)
        scores = np.concatenate([scores, score[passes]])
        priorities = np.concatenate([priorities, score[passes] / luck[hopeful[passes]]])
        if len(points) > count:
            threshold = float(np.partition(priorities, -count - 1)[-count - 1])
            kept = priorities > threshold
            points, scores, priorities = points[kept], scores[kept], priorities[kept]
    # Events piled on one spot become one heavy landmark, so that no distance is zero.
    points, which, copies = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    weights = np.bincount(which.ravel(), np.maximum(1, threshold / scores)).astype(float)
    return Landmarks(points, weights, copies)
