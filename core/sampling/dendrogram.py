"""A binary tree of clusters, and sums over its nodes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Dendrogram:
    """Leaves ``0 .. L - 1`` from left to right, then one node for each merge; the root is last.

    Attributes
    ----------
    children
        Row ``i`` holds the two nodes that merge into node ``L + i``, the one with the higher peak
        first.
    prominence
        How far the lower peak of each merge stands above the pass between the two, in natural
        logarithms of density. It never decreases, and is infinite where nothing joins them.
    """

    children: Ints
    prominence: Floats

    @property
    def n_leaves(self) -> int:
        return len(self.children) + 1

    @property
    def n_nodes(self) -> int:
        return 2 * len(self.children) + 1

    @property
    def root(self) -> int:
        return self.n_nodes - 1

    @cached_property
    def parents(self) -> Ints:
        """Each node's parent, and -1 for the root."""
        parents = np.full(self.n_nodes, -1)
        parents[self.children] = np.arange(self.n_leaves, self.n_nodes)[:, None]
        return parents

    @cached_property
    def end_prominence(self) -> Floats:
        """For each node, the prominence of the merge that ends it; NaN for the root."""
        end_prominence = np.full(self.n_nodes, np.nan)
        end_prominence[self.children] = self.prominence[:, None]
        return end_prominence

    @cached_property
    def spans(self) -> Ints:
        """For each node, its first leaf and the one after its last."""
        spans = np.arange(self.n_nodes)[:, None] + np.array([0, 1])
        for node, (left, right) in enumerate(self.children, self.n_leaves):
            spans[node] = spans[left, 0], spans[right, 1]
        return spans

    def sum_up(self, by_leaf: NDArray[Any]) -> NDArray[Any]:
        """Sums for every node, from one row for each leaf."""
        sums = np.concatenate([by_leaf, np.empty_like(by_leaf[1:])])
        for node, (left, right) in enumerate(self.children, self.n_leaves):
            sums[node] = sums[left] + sums[right]
        return sums

    def leaves_of(self, nodes: tuple[int, ...]) -> Bools:
        """Which leaves lie under any of ``nodes``."""
        inside = np.zeros(self.n_leaves, bool)
        for node in nodes:
            inside[slice(*self.spans[node])] = True
        return inside

    def cover(self, leaves: Bools) -> tuple[int, ...]:
        """The fewest nodes that hold exactly the marked leaves."""
        whole = self.sum_up((~leaves).astype(np.int64)) == 0
        topmost = whole & ~(whole[self.parents] & (self.parents >= 0))
        return tuple(np.flatnonzero(topmost).tolist())

    def path_to(self, node: int) -> list[int]:
        """The nodes from the root down to ``node``."""
        path = [node]
        while path[-1] != self.root:
            path.append(int(self.parents[path[-1]]))
        return path[::-1]


def from_merges(children: Ints, prominence: Floats, *, max_leaves: int) -> tuple[Dendrogram, Ints]:
    """Renumber a complete list of merges, and make leaves of the first if there are too many.

    Returns the hierarchy, and its leaf for each of the original leaves.
    """
    n_modes = len(children) + 1
    folded = max(0, n_modes - max_leaves)
    number = np.empty(2 * n_modes - 1, np.int64)
    number[n_modes + folded :] = np.arange(n_modes - folded, 2 * (n_modes - folded) - 1)
    pending, next_leaf = [2 * n_modes - 2], 0
    while pending:
        node = pending.pop()
        if node >= n_modes + folded:
            pending.extend(children[node - n_modes][::-1])
        else:
            number[node] = next_leaf
            next_leaf += 1
    for merge in reversed(range(folded)):
        number[children[merge]] = number[n_modes + merge]
    return Dendrogram(number[children[folded:]], prominence[folded:]), number[:n_modes]
