"""A tree of populations that gives every event a leaf."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..kernels import kernel
from ..threads import thread_map
from .dendrogram import Dendrogram
from .search import EVENTS_A_TASK


@dataclass(frozen=True)
class PopulationTree:
    """A binary tree of populations. An event goes to its likeliest component, which is a node,
    and from there down by thresholds to a leaf.

    Attributes
    ----------
    shapes, components
        Each component as `likeliest` takes it, and its node.
    children, prominence
        As in `Dendrogram`, but the prominence is the score of the split.
    markers, thresholds
        For each row of ``children`` below a component: an event that is above the threshold on
        this marker goes to the second child.
    count
        The number of populations that the data suggest.
    """

    shapes: Floats
    components: Ints
    children: Ints
    prominence: Floats
    markers: Ints
    thresholds: Floats
    count: int

    @cached_property
    def hierarchy(self) -> Dendrogram:
        return Dendrogram(self.children, self.prominence)

    def assign(self, events: Floats) -> Ints:
        """The leaf of each scaled event."""
        events = np.require(events, np.float32, ["C", "W"])
        nodes = self.components.astype(np.int16)[likeliest(events, self.shapes)[0]]
        _descend(events, nodes, self.children, self.markers, self.thresholds)
        return nodes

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
        """The nodes that have a component of their own, from left to right."""
        return self.cut(len(self.components))


@kernel()
def _descend(
    events: Floats, nodes: Ints, children: Ints, markers: Ints, thresholds: Floats
) -> None:
    """Move each event from its node down to a leaf."""
    leaves = len(children) + 1
    for row in range(len(nodes)):
        while nodes[row] >= leaves:
            split = nodes[row] - leaves
            nodes[row] = children[split, int(events[row, markers[split]] > thresholds[split])]


def likeliest(events: Floats, shapes: Floats) -> tuple[Ints, Floats]:
    """For each event ``x``, the ``k`` for which ``shapes[k] @ (1, x)`` is shortest, and its
    squared length. The matrices are lower triangular."""
    from .lanes import shortest

    padded = np.pad(shapes, ((0, 0), (0, -shapes.shape[1] % 4), (0, 0))).astype(np.float32)
    events = np.require(events, np.float32, ["C", "W"])
    found, squared = np.empty(len(events), np.int32), np.empty(len(events), np.float32)
    parts = [slice(start, start + EVENTS_A_TASK) for start in range(0, len(events), EVENTS_A_TASK)]
    thread_map(lambda part: shortest(events[part], padded, found[part], squared[part]), parts)
    return found, squared
