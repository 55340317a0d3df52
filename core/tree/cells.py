"""Coarse cells of marker space, which tell crowded places from empty ones and shorten searches."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from .search import nearest_in_cell, nearest_point

ROUNDS = 4
OUTSIDERS = 320


def coarse_cells(points: Floats, count: int) -> tuple[Floats, Ints, Floats]:
    """A few rounds of k-means: the centres, and each point's centre and squared distance to it.

    No cell is empty, so there may be fewer than ``count``.
    """
    first = np.random.default_rng(0).permutation(len(points))[:count]
    centres = points[first].astype(np.float32)
    for _ in range(ROUNDS):
        cells, _ = nearest_point(points, centres)
        sizes = np.bincount(cells)
        sums = np.column_stack([np.bincount(cells, marker) for marker in points.T])
        centres = (sums[sizes > 0] / sizes[sizes > 0, None]).astype(np.float32)
    cells, squared = nearest_point(points, centres)
    used, cells = np.unique(cells, return_inverse=True)
    return centres[used], cells, squared


@dataclass(frozen=True)
class Shortlists:
    """For each cell, the landmarks that an event inside it is compared with."""

    centres: Floats
    starts: Ints
    candidates: Ints

    def nearest(self, events: Floats, landmarks: Floats) -> Ints:
        """The nearest shortlisted landmark of each event."""
        return nearest_in_cell(events, self.centres, landmarks, self.starts, self.candidates)


def shortlist(centres: Floats, cells: Ints, neighbours: Ints) -> Shortlists:
    """List each cell's own landmarks, and the outsiders that are most often their neighbours."""
    closeness = 1 / np.arange(1, neighbours.shape[1] + 1)
    lists = []
    for cell in range(len(centres)):
        members = np.flatnonzero(cells == cell)
        near, which = np.unique(neighbours[members].ravel(), return_inverse=True)
        votes = np.bincount(which, np.tile(closeness, len(members)))
        ranked = near[np.argsort(-votes, kind="stable")]
        lists.append(np.concatenate([members, ranked[cells[ranked] != cell][:OUTSIDERS]]))
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return Shortlists(centres, starts, np.concatenate(lists).astype(np.int32))
