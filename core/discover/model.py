"""The tree of a cohort's populations, on plain arrays."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import linkage

from ..sampling.dendrogram import from_merges
from ..sampling.kmeans import kmeans
from ..sampling.landmarks import Landmarks
from ..sampling.partition import PopulationTree

COHORT_LANDMARKS, FEWEST_LANDMARKS = 120_000, 500
"""The landmarks of all samples together, and the fewest that a sample is given."""
FEWEST_EVENTS = 200
"""Fewer distinct events than this have no density to speak of."""
LEAVES = 200


def landmarks_a_sample(n_samples: int) -> int:
    """How many landmarks to choose in each sample."""
    return max(COHORT_LANDMARKS // n_samples, FEWEST_LANDMARKS)


def fit(samples: Sequence[Landmarks], *, seed: int = 0) -> PopulationTree:
    """Grow the tree from each sample's landmarks."""
    points = np.concatenate([one.points for one in samples])
    centres = kmeans(points, min(LEAVES, len(points) // 20), seed=seed, spread=True)[0]
    merges = linkage(centres, "average")
    tree, leaves = from_merges(merges[:, :2].astype(int), merges[:, 2], max_leaves=LEAVES)
    count = min(12, tree.n_leaves)
    return PopulationTree(centres, leaves.astype(np.int16), tree.children, tree.prominence, count)
