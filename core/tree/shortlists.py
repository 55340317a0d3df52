"""Shortlists of landmarks, so that an event is compared with a few hundred and not with all."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..sampling.search import nearest_in_cluster

OUTSIDERS = 320
"""Landmarks of other clusters on a shortlist: 99.97% of the events then get a right leaf."""


@dataclass(frozen=True)
class Shortlists:
    """For each cluster, the landmarks that an event inside it is compared with."""

    centres: Floats
    starts: Ints
    candidates: Ints

    def nearest(self, events: Floats, landmarks: Floats) -> Ints:
        """The nearest shortlisted landmark of each event."""
        return nearest_in_cluster(events, self.centres, landmarks, self.starts, self.candidates)


def shortlist(centres: Floats, clusters: Ints, neighbours: Ints) -> Shortlists:
    """List each cluster's own landmarks, and the outsiders that are most often their neighbours."""
    closeness = 1 / np.arange(1, neighbours.shape[1] + 1)
    lists = []
    for cluster in range(len(centres)):
        members = np.flatnonzero(clusters == cluster)
        near, which = np.unique(neighbours[members].ravel(), return_inverse=True)
        votes = np.bincount(which, np.tile(closeness, len(members)))
        ranked = near[np.argsort(-votes, kind="stable")]
        lists.append(np.concatenate([members, ranked[clusters[ranked] != cluster][:OUTSIDERS]]))
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return Shortlists(centres, starts, np.concatenate(lists).astype(np.int32))
