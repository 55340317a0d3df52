"""A tree of populations that gives every event a leaf."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from .dendrogram import Dendrogram
from .search import nearest_point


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
