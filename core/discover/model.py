"""Growing the tree of a cohort's populations, on plain arrays. Nothing in it is left to chance."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Ints
from ..sampling.dendrogram import from_merges
from ..sampling.landmarks import Landmarks
from ..sampling.partition import PopulationTree
from .islands import with_islands
from .joining import join
from .mixture import refine
from .thresholds import FEWEST, SAMPLE_GROUPS, Pool, Split, divide

COHORT_LANDMARKS, FEWEST_LANDMARKS = 240_000, 500
"""The landmarks of all samples together, and the fewest that a sample is given."""
FEWEST_EVENTS = 200
"""Fewer distinct events than this have no density to speak of."""
CELLS, ROUNDS, LAST_ROUNDS = 40, 8, 2
"""The cells that become components, and how often those are fitted before and after the islands."""
BY_MARKERS, DOUBT, PLENTY = 0.25, 0.2, 50_000
"""Chance gaps are wider with more markers, and where the landmarks fall short of `PLENTY`. So the
clarity from which a split is suggested rises with the logarithms of both."""
SPLITS_A_COMPONENT, SPLITS_BY_SHARE = 2, 60
"""The further splits that are kept ready: for each component, and for all by their sizes."""
_RANGE = (-1, 3)


def landmarks_a_sample(n_samples: int) -> int:
    """How many landmarks to choose in each sample."""
    return max(COHORT_LANDMARKS // n_samples, FEWEST_LANDMARKS)


def fit(samples: Sequence[Landmarks]) -> PopulationTree:
    """Grow the tree from each sample's landmarks."""
    pool = _pooled(samples)
    cells = divide(pool, np.arange(len(pool.points)), CELLS - 1)[1]
    first = refine(pool, cells, ROUNDS)
    cells = with_islands(pool, first)
    for _ in range(2):
        counts = np.bincount(cells + 1, pool.copies)[cells + 1]
        enough = counts >= min(FEWEST, counts.max())
        mixture = refine(pool, np.where(enough, cells, -1), LAST_ROUNDS)
        cells = mixture.cells
    joins = join(pool, mixture, len(first.shapes))[::-1]
    order = [joins[0].larger if joins else int(cells[0]), *(one.smaller for one in joins)]
    upper = [Split(order.index(one.larger), one.score) for one in joins]
    bar = BY_MARKERS * np.log(pool.points.shape[1])
    bar += DOUBT * max(np.log(PLENTY / pool.copies.sum()), 0)
    count = max((at for at, one in enumerate(joins, 2) if one.clarity >= bar), default=1)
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
