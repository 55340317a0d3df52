"""Label events one by one, for the populations whose edges do not follow the density."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..embedding import Backend
from ..sampling.search import nearest_neighbours, nearest_point
from ..transfer import Labeller
from .density_tree import DensityTree
from .proposals import likeliest, population_chances

NEIGHBOURS, SURE = 12, 0.9
"""Among this many landmarks that all have one label with this chance, no vote is needed."""


@dataclass(frozen=True)
class Refiner:
    """The references vote on an event, unless it lies among landmarks of which they are sure."""

    tree: DensityTree
    labeller: Labeller
    landmark_labels: Ints
    settled: Bools

    def labels(self, events: Floats, backend: Backend | None = None) -> Ints:
        """Each event's population, or -1."""
        nearest = self.tree.shortlists.nearest(events, self.tree.landmarks.points)
        labels = self.landmark_labels[nearest]
        unsettled = np.flatnonzero(~self.settled[nearest])
        if len(unsettled):
            labels[unsettled] = likeliest(_chances(self.labeller, events[unsettled], backend))
        return labels


def refiner(tree: DensityTree, labeller: Labeller, backend: Backend | None = None) -> Refiner:
    """Prepare to label any chunk of the tree's sample."""
    points = tree.landmarks.points
    chances = _chances(labeller, points, backend)
    labels = likeliest(chances).astype(np.int16)
    sure = np.maximum(chances.max(axis=1), 1 - chances.sum(axis=1)) >= SURE
    clusters, _ = nearest_point(points, tree.shortlists.centres)
    near, _ = nearest_neighbours(points, min(NEIGHBOURS, len(points)), clusters)
    return Refiner(tree, labeller, labels, (sure[near] & (labels[near] == labels[:, None])).all(1))


def _chances(labeller: Labeller, events: Floats, backend: Backend | None) -> Floats:
    found = labeller.probabilities(events, backend)
    return population_chances(found.labels, found.familiar)
