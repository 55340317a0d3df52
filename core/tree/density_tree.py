"""A sample's density tree: built on landmarks, with a leaf for every event."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..sampling.dendrogram import Dendrogram, from_merges
from ..sampling.kmeans import kmeans
from ..sampling.landmarks import Landmarks
from ..sampling.search import nearest_in_cluster, nearest_neighbours
from .tomato import join_islands, log_density, tomato

OUTSIDERS = 320
"""Landmarks of other clusters on a shortlist: 99.97% of the events then get a right leaf."""
GRAPH_NEIGHBOURS, DENSITY_NEIGHBOURS = 7, 10
"""Few neighbours give many small leaves, with which a proposal can follow a gate's edge."""
SHORTLIST_NEIGHBOURS = 24
"""The neighbours that show which landmarks of other clusters belong on a shortlist."""
MAX_LEAVES = 500
"""Further splits are noise, and would only slow the page."""
LANDMARKS_A_CLUSTER = 128
"""Balances the search among the clusters against that within one."""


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


@dataclass(frozen=True)
class DensityTree:
    """A hierarchy of clusters, and the landmarks that mark out its leaves."""

    hierarchy: Dendrogram
    landmarks: Landmarks
    landmark_leaves: Ints
    shortlists: Shortlists

    def assign(self, events: Floats) -> Ints:
        """The leaf of each event, which is that of its nearest shortlisted landmark."""
        return self.landmark_leaves[self.shortlists.nearest(events, self.landmarks.points)]


def grow_tree(
    landmarks: Landmarks,
    *,
    graph_neighbours: int = GRAPH_NEIGHBOURS,
    density_neighbours: int = DENSITY_NEIGHBOURS,
    max_leaves: int = MAX_LEAVES,
) -> DensityTree:
    """Estimate the density at the landmarks and cluster them with ToMATo."""
    points = landmarks.points
    centres, clusters, _ = kmeans(points, -(-len(points) // LANDMARKS_A_CLUSTER))
    k = min(max(graph_neighbours, density_neighbours, SHORTLIST_NEIGHBOURS), len(points))
    neighbours, squared = nearest_neighbours(points, k, clusters)
    density = log_density(
        squared[:, :density_neighbours],
        landmarks.weights[neighbours[:, :density_neighbours]],
        points.shape[1],
    )
    # A pile has no width. Given a typical one, it is a peak even when its neighbours are far away.
    piles = np.flatnonzero(landmarks.copies >= graph_neighbours)
    typical = np.median(squared[:, :density_neighbours], axis=0, keepdims=True)
    piled = log_density(typical, landmarks.weights[piles, None], points.shape[1])
    density[piles] = np.maximum(density[piles], piled)
    modes = join_islands(tomato(neighbours[:, :graph_neighbours], density), points)
    hierarchy, leaf_of_mode = from_merges(modes.children, modes.prominence, max_leaves=max_leaves)
    leaves = leaf_of_mode[modes.basin].astype(np.int16)
    return DensityTree(hierarchy, landmarks, leaves, shortlist(centres, clusters, neighbours))
