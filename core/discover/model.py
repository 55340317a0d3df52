"""The tree of a cohort's populations, on plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import linkage

from ..arrays import Floats, Ints
from ..sampling.dendrogram import Dendrogram, from_merges
from ..sampling.kmeans import kmeans
from ..sampling.landmarks import Landmarks
from ..sampling.search import nearest_point

COHORT_LANDMARKS, FEWEST_LANDMARKS = 120_000, 500
"""The landmarks of all samples together, and the fewest that a sample is given."""
FEWEST_EVENTS = 200
"""Fewer distinct events than this have no density to speak of."""
LEAVES = 200


def landmarks_a_sample(n_samples: int) -> int:
    """How many landmarks to choose in each sample."""
    return max(COHORT_LANDMARKS // n_samples, FEWEST_LANDMARKS)


@dataclass(frozen=True)
class PopulationTree:
    """A binary tree of populations, and the points that mark out its leaves.

    Attributes
    ----------
    centres, centre_leaves
        An event belongs to the leaf of its nearest centre.
    children, prominence
        As in `Dendrogram`.
    count
        The number of populations that the data suggest.
    """

    centres: Floats
    centre_leaves: Ints
    children: Ints
    prominence: Floats
    count: int

    @cached_property
    def hierarchy(self) -> Dendrogram:
        return Dendrogram(self.children, self.prominence)

    def assign(self, events: Floats) -> Ints:
        """The leaf of each scaled event."""
        return self.centre_leaves[nearest_point(events, self.centres)[0]]

    def cut(self, count: int | None = None) -> tuple[int, ...]:
        """``count`` nodes that hold every leaf once, from left to right; at most all the leaves."""
        tree = self.hierarchy
        end = tree.n_nodes + 1 - min(max(count or self.count, 1), tree.n_leaves)
        nodes = np.flatnonzero((tree.parents[:end] >= end) | (tree.parents[:end] < 0))
        return tuple(nodes[np.argsort(tree.spans[nodes, 0])].tolist())

    def places(self, nodes: Sequence[int]) -> Ints:
        """For each leaf, the place in ``nodes`` of the one that holds it, or -1."""
        places = np.full(self.hierarchy.n_leaves, -1)
        for place, node in enumerate(nodes):
            places[slice(*self.hierarchy.spans[node])] = place
        return places

    def distinct(self) -> tuple[int, ...]:
        """The populations that a deep valley parts from all others, from left to right."""
        return self.cut()


def fit(samples: Sequence[Landmarks], *, seed: int = 0) -> PopulationTree:
    """Grow the tree from each sample's landmarks."""
    points = np.concatenate([one.points for one in samples])
    centres = kmeans(points, min(LEAVES, len(points) // 20), seed=seed, spread=True)[0]
    merges = linkage(centres, "average")
    tree, leaves = from_merges(merges[:, :2].astype(int), merges[:, 2], max_leaves=LEAVES)
    count = min(12, tree.n_leaves)
    return PopulationTree(centres, leaves.astype(np.int16), tree.children, tree.prominence, count)
