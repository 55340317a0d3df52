"""A random forest, kept as flat arrays that can be stored.

The trees are scikit-learn's (Gini splits, two events a leaf), but are grown here: with each marker
sorted once for the whole forest, they take a tenth of the time.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..kernels import kernel

_MOST_MARKERS_A_SPLIT = 10
"""Half of the markers are tried at each split, so that the trees find those that bound a gate."""
_LEAF_EVENTS = 2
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
        votes = np.zeros((len(values), self.shares.shape[1]), np.float32)
        _descend(values, *tree, self.leaf, self.shares, *np.empty((2, _BLOCK), np.uint32), votes)
        return votes


def fit_forest(events: Floats, classes: Ints, weights: Floats, *, trees: int, seed: int) -> Forest:
    """Learn the class, from 0, of weighted events (events × markers)."""
    rng, count = np.random.default_rng(seed), len(events)
    draws = [np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(trees)]
    return grow_trees(events, classes, weights * np.array(draws), rng)


def grow_trees(events: Floats, classes: Ints, weights: Floats, rng: np.random.Generator) -> Forest:
    """One tree for each row of ``weights`` (trees × events), on the events that have any."""
    values, classes = np.ascontiguousarray(events.T, np.float32), classes.astype(np.uint32)
    order, markers = values.argsort(axis=1).astype(np.uint32), len(values)
    tried = max(min(markers, 2), min(markers // 2, _MOST_MARKERS_A_SPLIT))
    n_classes, grown = int(classes.max()) + 1, []
    for own in weights.astype(float):
        rows = order[(own > 0)[order]].reshape(markers, -1)
        size = rows.shape[1]
        nodes = np.zeros(size, np.uint32), np.zeros(size, np.float32), np.zeros(size, np.uint32)
        totals, luck = np.zeros((size, n_classes)), rng.random((size, markers))
        shuffled, below = np.arange(markers, dtype=np.uint32), np.empty(n_classes)
        room = *np.empty((3, size), np.uint32), shuffled, below
        used = _grow(values, classes, own, rows, tried, luck, *nodes, totals, *room)
        grown.append([part[:used] for part in (*nodes, totals)])
    marker, threshold, lower, totals = map(np.concatenate, zip(*grown, strict=True))
    sizes = [len(tree[0]) for tree in grown]
    roots, leaves = np.cumsum([0, *sizes[:-1]]), np.flatnonzero(lower == 0)
    children = (lower + np.repeat(roots, sizes))[:, None] + [0, 1]
    children[leaves] = leaves[:, None]
    shares = totals[leaves] / totals[leaves].sum(axis=1, keepdims=True)
    mixed, leaf = shares.max(axis=1) < 1, np.zeros(len(marker), np.uint32)
    leaf[leaves] = np.where(mixed, n_classes + mixed.cumsum() - 1, shares.argmax(axis=1))
    return Forest(
        roots=roots.astype(np.uint32),
        marker=marker,
        threshold=threshold,
        children=children.astype(np.uint32),
        leaf=leaf,
        shares=(np.vstack([np.eye(n_classes), shares[mixed]]) / len(grown)).astype(np.float32),
    )


@kernel(error_model="numpy")
def _grow(
    values: Floats,
    classes: Ints,
    weights: Floats,
    rows: Ints,
    tried: int,
    luck: Floats,
    marker: Ints,
    threshold: Floats,
    lower: Ints,
    totals: Floats,
    starts: Ints,
    ends: Ints,
    spare: Ints,
    shuffled: Ints,
    below: Floats,
) -> int:
    """Fill in each node's split, its lower child and its classes' weights; give the nodes' number.

    ``rows`` lists the events in the order of each marker. A node owns one stretch of every list.
    The last five arrays are room to work in: a kernel that makes none compiles much sooner.
    """
    markers, size = rows.shape
    starts[0], ends[0], node, used = 0, size, -1, 1
    while (node := node + 1) < used:
        start, end, own = starts[node], ends[node], totals[node]
        whole, squares, kinds = 0.0, 0.0, 0
        for row in rows[0, start:end]:
            own[classes[row]] += weights[row]
        for weight in own:
            whole, squares, kinds = whole + weight, squares + weight * weight, kinds + (weight > 0)
        best, count = 0.0, 0
        for turn in range(markers if kinds > 1 and end - start >= 2 * _LEAF_EVENTS else 0):
            if turn >= tried and count:
                break
            place = turn + int(luck[node, turn] * (markers - turn))
            shuffled[turn], shuffled[place] = shuffled[place], shuffled[turn]
            ordered, levels = rows[shuffled[turn], start:end], values[shuffled[turn]]
            for column in range(below.size):
                below[column] = 0
            mass, low, high = 0.0, 0.0, squares
            for taken in range(1, len(ordered) - _LEAF_EVENTS + 1):
                row = ordered[taken - 1]
                kind, weight = classes[row], weights[row]
                low += weight * (2 * below[kind] + weight)
                high -= weight * (2 * (own[kind] - below[kind]) - weight)
                below[kind] += weight
                mass += weight
                purity = low / mass + high / (whole - mass)
                if purity > best and taken >= _LEAF_EVENTS:
                    last, following = levels[row], levels[ordered[taken]]
                    if last < following:
                        best, count, marker[node] = purity, taken, shuffled[turn]
                        middle = np.float32((last + following) / 2)
                        threshold[node] = middle if middle < following else last
        if not count:
            continue
        levels, limit = values[marker[node]], threshold[node]
        for place in range(markers):
            ordered, kept, moved = rows[place, start:end], np.uint32(0), np.uint32(0)
            for row in ordered:
                ordered[kept], spare[moved] = row, row
                above = np.uint32(levels[row] > limit)
                kept, moved = kept + np.uint32(1) - above, moved + above
            for at in range(len(ordered) - count):
                ordered[count + at] = spare[at]
        lower[node], starts[used], ends[used + 1] = used, start, end
        ends[used] = starts[used + 1] = start + count
        used += 2
    return used


@kernel()
def _descend(
    events: Floats,
    roots: Ints,
    marker: Ints,
    threshold: Floats,
    children: Ints,
    leaf: Ints,
    shares: Floats,
    nodes: Ints,
    moving: Ints,
    votes: Floats,
) -> None:
    n_classes = shares.shape[1]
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
