"""A small forest that imitates how one sample was gated, so that it can gate another."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from ..arrays import Floats, Ints
from .samples import GatedSample

TREES = 6


@dataclass(frozen=True)
class Imitation:
    """Decision trees as flat arrays, one entry a node.

    A leaf has the ``marker`` -1, and its ``children[0]`` is its row of ``shares``: the share of
    its events that lie in each gate.
    """

    roots: Ints
    marker: Ints
    threshold: Floats
    children: Ints
    shares: Floats

    def apply(self, events: Floats) -> Floats:
        """How surely each event would have been put in each gate (events x gates, 0 to 1)."""
        values = np.ascontiguousarray(events, dtype=np.float32)
        return _descend(values, self.roots, self.marker, self.threshold, self.children, self.shares)


def imitate(sample: GatedSample, *, seed: int = 0) -> Imitation:
    """Learn a thinned sample's gates.

    Trees split only on the markers that bound the gates, so a difference on any other marker,
    which is biology or a batch, does not change how they gate.
    """
    from sklearn.tree import DecisionTreeClassifier

    packed = np.ascontiguousarray(np.packbits(sample.membership, axis=0).T)
    patterns = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, cells = np.unique(patterns, return_index=True, return_inverse=True)
    gates_of_cell = sample.membership[:, first].T
    random = np.random.default_rng(seed)
    trees = []
    for index in range(TREES):
        rows = random.permutation(len(cells))[: max(len(cells) // 2, min(len(cells), 1000))]
        model = DecisionTreeClassifier(max_features=0.6, min_samples_leaf=2, random_state=index)
        tree = model.fit(sample.events[rows], cells[rows]).tree_
        trees.append((tree, gates_of_cell[model.classes_]))

    roots = np.cumsum([0] + [tree.node_count for tree, _ in trees[:-1]])
    marker = np.concatenate([tree.feature for tree, _ in trees]).clip(min=-1)
    children = np.vstack(
        [
            np.column_stack([tree.children_left, tree.children_right]) + root
            for (tree, _), root in zip(trees, roots, strict=True)
        ]
    )
    children[marker < 0, 0] = np.arange((marker < 0).sum())
    shares = np.vstack([tree.value[tree.feature < 0, 0] @ gates for tree, gates in trees])
    return Imitation(
        roots=roots.astype(np.int32),
        marker=marker.astype(np.int32),
        threshold=np.concatenate([tree.threshold for tree, _ in trees]).astype(np.float32),
        children=children.astype(np.int32),
        shares=shares.astype(np.float32),
    )


@njit(cache=True, nogil=True)
def _descend(
    events: Floats, roots: Ints, marker: Ints, threshold: Floats, children: Ints, shares: Floats
) -> Floats:
    votes = np.zeros((len(events), shares.shape[1]), np.float32)
    for root in roots:
        for event in range(len(events)):
            node = root
            while marker[node] >= 0:
                node = children[node, int(events[event, marker[node]] > threshold[node])]
            leaf = children[node, 0]
            for gate in range(shares.shape[1]):
                votes[event, gate] += shares[leaf, gate]
    return votes / np.float32(len(roots))
