"""Growing the tree of a cohort's populations, on plain arrays. Nothing in it is left to chance."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Ints
from ..sampling.dendrogram import from_merges
from ..sampling.landmarks import Landmarks
from ..sampling.partition import PopulationTree
from .islands import find_islands
from .mixture import refine
from .thresholds import FEWEST, SAMPLE_GROUPS, Pool, Split, divide

COHORT_LANDMARKS, FEWEST_LANDMARKS = 240_000, 500
"""The landmarks of all samples together, and the fewest that a sample is given."""
FEWEST_EVENTS = 200
"""Fewer distinct events than this have no density to speak of."""
CONVINCING, PLENTY, DOUBT, SURE = -3.1, 80_000, 0.35, -1.8
"""The score from which a split is suggested. It rises by `DOUBT` times the logarithm of how far
the landmarks fall short of `PLENTY`, up to `SURE`."""
CELLS, LARGE_CELLS, LARGE = 24, 48, 0.02
"""The first cells become components. So do later ones that convince and hold this share."""
CAUTION = 0.1
"""Of the splits that do not convince, the larger wait longer: by this power of their size."""
ROUNDS, LAST_ROUNDS = 8, 2
SPLITS_A_COMPONENT, SPLITS_BY_SHARE = 2, 60
"""The further splits that are kept ready: for each component, and for all by their sizes."""
_RANGE = (-1, 3)


def landmarks_a_sample(n_samples: int) -> int:
    """How many landmarks to choose in each sample."""
    return max(COHORT_LANDMARKS // n_samples, FEWEST_LANDMARKS)


def fit(samples: Sequence[Landmarks]) -> PopulationTree:
    """Grow the tree from each sample's landmarks."""
    pool = _pooled(samples)
    bar = min(CONVINCING + DOUBT * max(np.log(PLENTY / pool.copies.sum()), 0), SURE)
    splits, cells = _first_cells(pool, bar)
    doubtful = np.array([split.score < bar for split in splits])
    cells, islands = find_islands(pool, refine(pool, cells, ROUNDS), doubtful)
    for cell, host, isolation in islands:
        splits += [Split(0, -np.inf)] * (cell + 1 - len(splits))
        splits[cell] = Split(host if host >= 0 else splits[cell].cell, bar + isolation / 100)
    for _ in range(2):
        counts = np.bincount(cells + 1, pool.copies)[cells + 1]
        mixture = refine(
            pool, np.where(counts >= min(FEWEST, counts.max()), cells, -1), LAST_ROUNDS
        )
        cells = mixture.cells
    order, upper = _ranked(splits, np.bincount(cells, pool.weights, len(splits)), bar)
    count = 1 + sum(bool(split.score >= bar) for split in upper)
    return _tree(mixture.shapes[order], upper, _finer(pool, cells, order), count)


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


def _first_cells(pool: Pool, bar: float) -> tuple[list[Split], Ints]:
    """The split that made each cell, and the landmarks' cells. Those not kept are given back."""
    splits, cells = divide(pool, np.arange(len(pool.points)), LARGE_CELLS - 1)
    splits.insert(0, Split(0, np.inf))
    for cell in range(len(splits) - 1, CELLS - 1, -1):
        members = cells == cell
        if splits[cell].score < bar or pool.weights[members].sum() < LARGE * pool.weights.sum():
            cells[members] = splits[cell].cell
    return splits[: cells.max() + 1], cells


def _ranked(splits: list[Split], sizes: Floats, bar: float) -> tuple[list[int], list[Split]]:
    """The cells that still have events, the best first, and the splits that make them so."""
    parents = np.array([split.cell for split in splits])
    scores = np.array([split.score for split in splits])
    for empty in np.flatnonzero(sizes == 0)[::-1]:
        # The last to have left an emptied cell takes its place, and the valley that set it apart.
        left = np.flatnonzero((parents == empty) & (sizes > 0))
        if len(left):
            heir = left[::-1][scores[left][::-1].argmin()]
            parents[left] = heir
            parents[heir], scores[heir] = parents[empty], scores[empty]
    scores -= (scores < bar) * CAUTION * np.log1p(sizes)
    order = [cell for cell in np.argsort(-scores, kind="stable").tolist() if sizes[cell]]
    ranked = []
    for place, cell in enumerate(order[1:], 1):
        forebear = cell
        while forebear not in order[:place]:
            forebear = parents[forebear]
        ranked.append(Split(order.index(forebear), float(scores[cell])))
    return order, ranked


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
