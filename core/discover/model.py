"""Growing the tree of a cohort's populations, on plain arrays. Nothing in it is left to chance."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Ints
from ..sampling.dendrogram import from_merges
from ..sampling.landmarks import Landmarks
from ..sampling.partition import PopulationTree
from .islands import SEEDS, isolation, seed_islands, whitened
from .mixture import Mixture, refine
from .thresholds import FEWEST, SAMPLE_GROUPS, Pool, Split, divide

COHORT_LANDMARKS, FEWEST_LANDMARKS = 240_000, 500
"""The landmarks of all samples together, and the fewest that a sample is given."""
FEWEST_EVENTS = 200
"""Fewer distinct events than this have no density to speak of."""
CONVINCING = -3.1
"""The score from which a split is made without being asked for."""
CELLS, SMALL_CELLS, LARGE_CELLS = 24, 28, 48
"""The first cells always become components. Convincing ones do up to these ranks."""
LARGE = 0.02
"""The share of the events from which a cell is large."""
CAUTION = 0.1
"""Of the splits that do not convince, the larger wait longer: by this power of their size."""
ISOLATED, MOST_ISLANDS = 0.6, 10
"""The `isolation` from which a small population is suggested, and how many are at most."""
ROUNDS, ISLAND_ROUNDS = 10, 4
SPLITS_A_COMPONENT, SPLITS_BY_SHARE = 2, 60
"""The further splits that are kept ready: for each component, and for all by their sizes."""
_RANGE = (-1, 3)


def landmarks_a_sample(n_samples: int) -> int:
    """How many landmarks to choose in each sample."""
    return max(COHORT_LANDMARKS // n_samples, FEWEST_LANDMARKS)


def fit(samples: Sequence[Landmarks]) -> PopulationTree:
    """Grow the tree from each sample's landmarks."""
    pool = _pooled(samples)
    splits, cells = _first_cells(pool)
    mixture, scores, parents = _with_islands(pool, refine(pool, cells, ROUNDS), splits)
    sizes = np.bincount(mixture.cells, pool.weights, len(scores))
    scores -= (scores < CONVINCING) * CAUTION * np.log1p(sizes)
    order = [cell for cell in np.argsort(-scores, kind="stable").tolist() if sizes[cell]]
    upper = [
        Split(_forebear(cell, parents, order[:place]), float(scores[cell]))
        for place, cell in enumerate(order[1:], 1)
    ]
    count = 1 + sum(split.score >= CONVINCING for split in upper)
    return _tree(mixture.shapes[order], upper, _finer(pool, mixture.cells, order), count)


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


def _first_cells(pool: Pool) -> tuple[list[Split], Ints]:
    """The splits by thresholds, with the cells that get no component given back."""
    splits, cells = divide(pool, np.arange(len(pool.points)), LARGE_CELLS - 1)
    for cell in range(len(splits), CELLS - 1, -1):
        split, members = splits[cell - 1], cells == cell
        large = pool.weights[members].sum() >= LARGE * pool.weights.sum()
        if split.score < CONVINCING or not (large or cell < SMALL_CELLS):
            cells[members] = split.cell
    return splits[: cells.max()], cells


def _with_islands(pool: Pool, first: Mixture, splits: list[Split]) -> tuple[Mixture, Floats, Ints]:
    """Give each island a component, and a score that just convinces.

    Returns the mixture, and for each cell the score of its split and the cell that it left.
    """
    points, known = whitened(pool, first), len(splits) + 1
    cells = refine(pool, seed_islands(pool, first, points), ISLAND_ROUNDS).cells
    scores, parents = np.full(known + SEEDS, -np.inf), np.zeros(known + SEEDS, int)
    scores[:known] = np.inf, *(split.score for split in splits)
    parents[1:known] = [split.cell for split in splits]
    counts = np.bincount(cells, pool.copies, len(scores))
    islands = []
    for cell in np.flatnonzero((scores < CONVINCING) & (counts >= FEWEST)):
        share = isolation(pool, cells == cell, points)
        if cell >= known and share >= ISOLATED:
            parents[cell] = np.bincount(first.cells[cells == cell]).argmax()
            # Part of an island that has a component already is no new one.
            share *= share > isolation(pool, first.cells == parents[cell], points)
        if share >= ISOLATED:
            islands.append((share, cell))
    for share, cell in sorted(islands, reverse=True)[:MOST_ISLANDS]:
        scores[cell] = CONVINCING + (share - ISOLATED) / 10
    stays = (scores > -np.inf) & (counts >= min(FEWEST / 2, counts.max()))
    return refine(pool, np.where(stays[cells], cells, -1), ISLAND_ROUNDS), scores, parents


def _forebear(cell: int, parents: Ints, earlier: list[int]) -> int:
    """The place in ``earlier`` of the nearest cell that this one descends from."""
    while cell and cell not in earlier:
        cell = parents[cell]
    return earlier.index(cell) if cell else 0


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
