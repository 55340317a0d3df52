"""Whether a population comes back when the tree is grown again from other events."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats
from ..sampling.landmarks import Landmarks
from .model import PopulationTree, fit

RESAMPLES = 5


@dataclass(frozen=True)
class Resamples:
    """``shared[r, leaf, node]`` is the events in both a leaf and a node of the ``r``-th tree."""

    shared: Floats

    def stability(self, leaves: Bools) -> float:
        """The mean Jaccard index of these leaves with the best node of each tree (Hennig, 2007)."""
        both, theirs = self.shared[:, leaves].sum(axis=1), self.shared.sum(axis=1)
        either = both.max(axis=1, keepdims=True) + theirs - both
        return float((both / either.clip(min=1e-9)).max(axis=1).mean())


def resample(tree: PopulationTree, samples: Sequence[Landmarks], *, seed: int = 0) -> Resamples:
    """Grow the tree again, each time from a random half of each sample's landmarks."""
    rng = np.random.default_rng(seed)
    points = np.concatenate([one.points for one in samples])
    weights = np.concatenate([one.weights for one in samples])
    leaves, tables = tree.assign(points), []
    for _ in range(RESAMPLES):
        other = fit([_half(one, rng) for one in samples])
        table = np.zeros((other.hierarchy.n_leaves, tree.hierarchy.n_leaves), np.float32)
        np.add.at(table, (other.assign(points), leaves), weights)
        tables.append(other.hierarchy.sum_up(table).T)
    most = max(table.shape[1] for table in tables)
    return Resamples(np.array([np.pad(t, ((0, 0), (0, most - t.shape[1]))) for t in tables]))


def _half(landmarks: Landmarks, rng: np.random.Generator) -> Landmarks:
    rows = np.sort(rng.permutation(len(landmarks.points))[::2])
    return Landmarks(landmarks.points[rows], 2 * landmarks.weights[rows], landmarks.copies[rows])
