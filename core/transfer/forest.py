"""A random forest, fitted by scikit-learn and kept as flat arrays that can be stored."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from ..arrays import Floats, Ints

_MOST_MARKERS_A_SPLIT = 10
"""Half of the markers are tried at each split, so that the trees find those that bound a gate."""
_BLOCK = 64
"""Events that descend a tree in step, so that the processor overlaps their loads."""


@dataclass(frozen=True)
class Forest:
    """Decision trees, one entry a node.

    Attributes
    ----------
    roots
        The first node of each tree.
    marker, threshold, children
        An event goes to ``children[node, 1]`` if it is above the threshold on the marker, and
        else to ``children[node, 0]``. A leaf is its own child.
    leaf, shares
        Each leaf's row of ``shares``: the part of its events in each class, over the number of
        trees. Most leaves are pure, so there are few rows.
    """

    roots: Ints
    marker: Ints
    threshold: Floats
    children: Ints
    leaf: Ints
    shares: Floats

    def probabilities(self, events: Floats) -> Floats:
        """Events × classes, from events × markers."""
        values = np.ascontiguousarray(events, dtype=np.float32)
        tree = (self.roots, self.marker, self.threshold, self.children)
        return _descend(values, *tree, self.leaf, self.shares)


def fit_forest(events: Floats, classes: Ints, weights: Floats, *, trees: int, seed: int) -> Forest:
    """Learn the class, from 0, of weighted events (events × markers)."""
    from sklearn.tree import DecisionTreeClassifier

    rng, (count, markers) = np.random.default_rng(seed), events.shape
    fitted = [
        DecisionTreeClassifier(
            max_features=max(min(markers, 2), min(markers // 2, _MOST_MARKERS_A_SPLIT)),
            min_samples_leaf=2,
            random_state=int(rng.integers(2**31)),
        )
        .fit(
            events,
            classes,
            weights * np.bincount(rng.integers(count, size=count), minlength=count),
            check_input=False,
        )
        .tree_
        for _ in range(trees)
    ]
    sizes = [tree.node_count for tree in fitted]
    roots = np.cumsum([0, *sizes[:-1]])
    marker = np.concatenate([tree.feature for tree in fitted])
    children = np.vstack([np.column_stack([t.children_left, t.children_right]) for t in fitted])
    children += np.repeat(roots, sizes)[:, None]
    leaves = np.flatnonzero(marker < 0)
    children[leaves] = leaves[:, None]
    values = np.vstack([tree.value[tree.feature < 0, 0] for tree in fitted])
    mixed, n_classes = values.max(axis=1) < 1, values.shape[1]
    leaf = np.zeros(len(marker), np.uint32)
    leaf[leaves] = np.where(mixed, n_classes + mixed.cumsum() - 1, values.argmax(axis=1))
    return Forest(
        roots=roots.astype(np.uint32),
        marker=marker.clip(min=0).astype(np.uint32),
        threshold=np.concatenate([tree.threshold for tree in fitted]).astype(np.float32),
        children=children.astype(np.uint32),
        leaf=leaf,
        shares=(np.vstack([np.eye(n_classes), values[mixed]]) / trees).astype(np.float32),
    )


@njit(cache=True, nogil=True)
def _descend(
    events: Floats,
    roots: Ints,
    marker: Ints,
    threshold: Floats,
    children: Ints,
    leaf: Ints,
    shares: Floats,
) -> Floats:
    n_classes = shares.shape[1]
    votes = np.zeros((len(events), n_classes), np.float32)
    nodes, moving = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.uint32)
    for start in range(0, len(events), _BLOCK):
        block, sums = events[start : start + _BLOCK], votes[start : start + _BLOCK]
        for root in roots:
            left = len(block)
            for row in range(left):
                nodes[row], moving[row] = root, row
            while left:
                kept = 0
                for place in range(left):
                    row = moving[place]
                    node = nodes[row]
                    child = children[node, np.uint32(block[row, marker[node]] > threshold[node])]
                    nodes[row], moving[np.uint32(kept)] = child, row
                    kept += child != node
                left = kept
            for row in range(len(block)):
                found = leaf[nodes[row]]
                if found < n_classes:
                    sums[row, found] += shares[found, found]
                else:
                    for column in range(n_classes):
                        sums[row, column] += shares[found, column]
    return votes
