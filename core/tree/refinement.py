"""Label events one by one, for the populations whose edges do not follow the density."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from .density_tree import DensityTree
from .proposals import likeliest
from .search import nearest_neighbours, nearest_point
from .transfer import Transfer

NEIGHBOURS = 12
SURE = 0.9


@dataclass(frozen=True)
class Refiner:
    """The teachers vote on an event, unless it lies among landmarks of which they are all sure."""

    tree: DensityTree
    transfer: Transfer
    landmark_labels: Ints
    settled: Bools

    def labels(self, events: Floats) -> Ints:
        """Each event's population, or -1."""
        nearest = self.tree.shortlists.nearest(events, self.tree.landmarks.points)
        labels = self.landmark_labels[nearest]
        doubtful = np.flatnonzero(~self.settled[nearest])
        if len(doubtful):
            labels[doubtful] = likeliest(self.transfer.vote(events[doubtful])[0])
        return labels


def refiner(tree: DensityTree, transfer: Transfer) -> Refiner:
    """Prepare to label any chunk of the tree's sample."""
    points = tree.landmarks.points
    chances, _ = transfer.vote(points)
    labels = likeliest(chances).astype(np.int16)
    sure = np.maximum(chances.max(axis=1), 1 - chances.sum(axis=1)) >= SURE
    cells, _ = nearest_point(points, tree.shortlists.centres)
    near, _ = nearest_neighbours(points, min(NEIGHBOURS, len(points)), cells)
    return Refiner(tree, transfer, labels, (sure[near] & (labels[near] == labels[:, None])).all(1))
