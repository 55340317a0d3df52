"""ToMATo (Chazal, Guibas, Oudot and Skraba, 2013): climb to the modes, merge by prominence."""

from dataclasses import dataclass

import numpy as np
import scipy

from ..arrays import Floats, Ints


@dataclass(frozen=True)
class Modes:
    """The peaks of a density on a graph, numbered from the highest, and how they merge.

    Attributes
    ----------
    basin
        The mode that each point climbs to.
    children
        Row ``i`` holds the clusters that form cluster ``n_modes + i``, the higher peak first.
    prominence
        Of the lower peak of each merge, in increasing order.
    """

    basin: Ints
    children: Ints
    prominence: Floats


def log_density(squared: Floats, weights: Floats, markers: int) -> Floats:
    """The distance-to-measure estimate, up to a constant.

    ``squared`` and ``weights`` hold, in one row a point, its neighbours' squared distances and the
    events that they stand for.
    """
    radius2 = np.maximum(squared.mean(axis=1, dtype=np.float64), 1e-30)
    return np.log(weights.sum(axis=1)) - markers / 2 * np.log(radius2)


def tomato(neighbours: Ints, density: Floats) -> Modes:
    """Cluster a directed graph, given as one row of neighbours a point. Ties go to the first point.

    Parts of the graph that nothing connects are left apart: see `join_islands`.
    """
    order = np.argsort(-density, kind="stable")
    rank = np.argsort(order)
    points = np.arange(len(order))
    # From here on a point is its rank. Only edges that lead uphill count.
    uphill = np.minimum(rank[neighbours[order]], points[:, None])
    top = uphill.min(axis=1)
    while not np.array_equal(top, top[top]):
        top = top[top]
    peaks, basin = np.unique(top, return_inverse=True)
    height = density[order]

    passes, columns = np.nonzero(basin[uphill] != basin[:, None])
    here, there = basin[passes], basin[uphill[passes, columns]]
    # Of all the passes between two basins, only the highest can join them.
    first = np.sort(np.unique(here * len(peaks) + there, return_index=True)[1])
    across: dict[int, list[int]] = {}
    for point, own, other in np.column_stack([passes, here, there])[first].tolist():
        across.setdefault(point, [own]).append(other)
    near, far, absorbed, level = _lower_the_level(across, len(peaks)).T
    prominence = height[peaks[absorbed]] - height[level]
    by_prominence = np.argsort(prominence, kind="stable")
    children = _number_merges(near[by_prominence], far[by_prominence], len(peaks))
    return Modes(basin[rank], children, prominence[by_prominence])


class _Groups:
    """Disjoint sets of modes, united by rank, each of which knows its highest mode."""

    def __init__(self, n_modes: int) -> None:
        self.parent, self.rank = list(range(n_modes)), [0] * n_modes
        self.summit = list(range(n_modes))

    def find(self, mode: int) -> int:
        while self.parent[mode] != mode:
            mode = self.parent[mode]
        return mode

    def unite(self, one: int, two: int) -> int:
        small, large = (two, one) if self.rank[one] > self.rank[two] else (one, two)
        self.parent[small] = large
        self.rank[large] += self.rank[small] == self.rank[large]
        self.summit[large] = min(self.summit[one], self.summit[two])
        return large


def _lower_the_level(across: dict[int, list[int]], n_modes: int) -> Ints:
    """One row a merge: the two basins that touch, the mode that is absorbed, and the pass.

    ``across`` gives, for each pass from the highest down, its own basin and then those beyond.
    """
    groups, merges = _Groups(n_modes), []
    for point, (own, *others) in across.items():
        home = groups.find(own)
        beyond = {groups.find(other): other for other in reversed(others)}
        # Where three clusters meet the order is free. This one is also gudhi's.
        for group in sorted(beyond.keys() - {home}):
            absorbed = max(groups.summit[home], groups.summit[group])
            merges.append((own, beyond[group], absorbed, point))
            home = groups.unite(home, group)
    return np.array(merges, np.int64).reshape(-1, 4)


def _number_merges(first: Ints, second: Ints, n_modes: int) -> Ints:
    """Merges of basins as merges of the clusters that hold them at that time."""
    groups, cluster = _Groups(n_modes), list(range(n_modes))
    children = np.empty((len(first), 2), np.int64)
    for merge, pair in enumerate(zip(first.tolist(), second.tolist(), strict=True)):
        high, low = sorted(map(groups.find, pair), key=groups.summit.__getitem__)
        children[merge] = cluster[high], cluster[low]
        cluster[groups.unite(high, low)] = n_modes + merge
    return children


def join_islands(modes: Modes, points: Floats) -> Modes:
    """Complete the tree: unconnected clusters merge last, those with the closest centres first."""
    n_modes = int(modes.basin.max()) + 1
    n_clusters = n_modes + len(modes.children)
    top = np.arange(n_clusters)
    for merge in reversed(range(len(modes.children))):
        top[modes.children[merge]] = top[n_modes + merge]
    islands, summits = np.unique(top[:n_modes], return_index=True)
    if len(islands) == 1:
        return modes
    island_of = top[modes.basin]
    centres = np.array([points[island_of == island].mean(axis=0) for island in islands])
    cluster = [*islands, *range(n_clusters, 2 * n_modes - 1)]
    summit, joins = list(summits), []
    for pair in scipy.cluster.hierarchy.linkage(centres, "average")[:, :2].astype(int):
        high, low = sorted(pair, key=summit.__getitem__)
        joins.append((cluster[high], cluster[low]))
        summit.append(summit[high])
    return Modes(
        modes.basin,
        np.concatenate([modes.children, joins]),
        np.concatenate([modes.prominence, np.full(len(joins), np.inf)]),
    )
