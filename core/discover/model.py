"""Growing the tree of a cohort's populations, on plain arrays. Nothing in it is left to chance."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Ints
from ..sampling.dendrogram import from_merges
from ..sampling.landmarks import Landmarks
from ..sampling.partition import PopulationTree
from .islands import isolation, seed_islands, whitened
from .mixture import Mixture, refine
from .thresholds import FEWEST, SAMPLE_GROUPS, Pool, Split, divide

COHORT_LANDMARKS, FEWEST_LANDMARKS = 240_000, 500
"""The landmarks of all samples together, and the fewest that a sample is given."""
FEWEST_EVENTS = 200
"""Fewer distinct events than this have no density to speak of."""
CONVINCING = -3.1
"""The score from which a split is made without being asked for."""
FEWEST_CELLS, MOST_CELLS = 24, 32
"""The cells that become components, however few or many splits are convincing."""
ISOLATED, MOST_ISLANDS = 0.7, 8
ROUNDS, ISLAND_ROUNDS = 10, 4
SPLITS_A_COMPONENT, SPLITS_BY_SHARE = 2, 60
"""The further splits that are kept ready: for each component, and for all by their sizes."""
CAUTION = 0.1
_RANGE = (-1, 3)


def landmarks_a_sample(n_samples: int) -> int:
    """How many landmarks to choose in each sample."""
    return max(COHORT_LANDMARKS // n_samples, FEWEST_LANDMARKS)


def fit(samples: Sequence[Landmarks]) -> PopulationTree:
    """Grow the tree from each sample's landmarks."""
    pool = _pooled(samples)
    rows = np.arange(len(pool.points))
    splits, cells = divide(pool, rows, MOST_CELLS - 1)
    bar = max(CONVINCING, splits[-1].score) if splits else CONVINCING
    kept = max(sum(split.score >= bar for split in splits), FEWEST_CELLS - 1)
    for cell in range(len(splits), kept, -1):
        cells[cells == cell] = splits.pop().cell
    mixture, splits = _with_islands(pool, refine(pool, cells, ROUNDS), splits, bar)
    sizes = np.bincount(mixture.cells, pool.weights, len(splits) + 1)
    splits = [
        one._replace(score=one.score - (one.score < bar) * CAUTION * np.log1p(size))
        for one, size in zip(splits, sizes[1:], strict=True)
    ]
    alive = np.unique(mixture.cells).tolist()
    order = sorted(alive, key=lambda cell: -splits[cell - 1].score if cell else -np.inf)
    upper = _lineage(splits, order)
    lower = _finer(pool, mixture.cells, order)
    count = 1 + sum(bool(split.score >= bar) for split in upper)
    return _tree(mixture.shapes[order], upper, lower, count)


def _pooled(samples: Sequence[Landmarks]) -> Pool:
    """Each sample weighs as much as it has landmarks, so that a huge one does not rule."""
    weights = [one.weights * one.copies.sum() / one.weights.sum() for one in samples]
    groups = np.arange(len(samples)) * min(SAMPLE_GROUPS, len(samples)) // len(samples)
    return Pool(
        np.concatenate([one.points for one in samples], dtype=np.float32).clip(*_RANGE),
        np.concatenate(weights, dtype=np.float64),
        np.concatenate([one.copies for one in samples], dtype=np.int64),
        np.repeat(groups, [len(one.points) for one in samples]),
    )


def _with_islands(
    pool: Pool, first: Mixture, splits: list[Split], bar: float
) -> tuple[Mixture, list[Split]]:
    """Give each island a component, and a split from its host that just passes the ``bar``."""
    points, known = whitened(pool, first), len(splits) + 1
    cells = refine(pool, seed_islands(pool, first, points), ISLAND_ROUNDS).cells
    shares = isolation(pool, cells, points)
    shares[: 1 + sum(split.score >= bar for split in splits)] = 0
    islands = [int(c) for c in np.argsort(-shares)[:MOST_ISLANDS] if shares[c] >= ISOLATED]
    splits = splits + [Split(0, -np.inf)] * (len(shares) - known)
    for cell in islands:
        host = int(np.bincount(first.cells[cells == cell]).argmax())
        split = splits[cell - 1] if cell < known else Split(host, -np.inf)
        splits[cell - 1] = split._replace(score=bar + shares[cell] - ISOLATED)
    stays = (cells < known) | np.isin(cells, islands)
    stays &= np.bincount(cells, pool.copies)[cells] >= FEWEST / 2
    return refine(pool, np.where(stays, cells, -1), ISLAND_ROUNDS), splits


def _lineage(splits: list[Split], order: list[int]) -> list[Split]:
    """The splits that make the cells of ``order`` in that order, each from its nearest forebear."""
    lineage = []
    for place, cell in enumerate(order[1:], 1):
        parent = splits[cell - 1].cell
        while parent and parent not in order[:place]:
            parent = splits[parent - 1].cell
        lineage.append(Split(order.index(parent) if parent else 0, splits[cell - 1].score))
    return lineage


def _finer(pool: Pool, cells: Ints, order: list[int]) -> list[Split]:
    """Splits within the components, the best first, numbered on from them."""
    shares, found = np.bincount(cells, pool.weights) / pool.weights.sum(), []
    for place, cell in enumerate(order):
        most = SPLITS_A_COMPONENT + round(SPLITS_BY_SHARE * shares[cell])
        own = divide(pool, np.flatnonzero(cells == cell), most)[0]
        found += [(place, made, split) for made, split in enumerate(own, 1)]
    found.sort(key=lambda one: -one[2].score)
    number = {(place, made): at for at, (place, made, _) in enumerate(found, len(order))}
    return [one._replace(cell=number.get((place, one.cell), place)) for place, _, one in found]


def _tree(shapes: Floats, upper: list[Split], lower: list[Split], count: int) -> PopulationTree:
    """Read backwards, the splits are merges."""
    splits = [*upper, *lower]
    leaves = len(splits) + 1
    nodes, merges = list(range(leaves)), np.empty((len(splits), 2), np.int64)
    components = nodes[: len(shapes)]
    for merge, split in enumerate(reversed(splits)):
        pair = nodes[split.cell], nodes.pop()
        merges[merge], nodes[split.cell] = pair if split.above else pair[::-1], leaves + merge
        if merge < len(lower):
            components = nodes[: len(shapes)]
    scores = np.minimum.accumulate([split.score for split in splits])[::-1]
    hierarchy, renumbered = from_merges(merges, scores, max_leaves=leaves)
    own = np.append(renumbered, np.arange(leaves, 2 * leaves - 1))[components]
    markers = np.array([split.marker for split in reversed(splits)], np.int64)
    thresholds = np.array([split.threshold for split in reversed(splits)])
    return PopulationTree(shapes, own, hierarchy.children, scores, markers, thresholds, count)
