"""Joining a mixture's components into a tree, the least distinct first."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..sampling.partition import likeliest
from .mixture import FREEDOM, Mixture
from .thresholds import Pool

SIZE, VALLEY, MIXING = 0.12, 0.7, 0.7
"""The powers of these factors of a pair's score. That of the gap is 1."""
SOFTNESS, FLOOR, SPARE = 1.4, 0.03, 0.6
"""How wide a border is, in logarithms of the odds; the valley that is as good as empty; and the
landmarks that are added to each border, so that a chance gap counts for little."""
ISLAND = 0.4
"""The share of an island's border that counts, since its neighbours have shown that it is clear."""


class Join(NamedTuple):
    """The components that go with ``smaller`` join those that go with ``larger``.

    ``clarity`` is the ``score`` without the factor for size.
    """

    larger: int
    smaller: int
    score: float
    clarity: float


def join(pool: Pool, mixture: Mixture, first_island: int) -> list[Join]:
    """Join the two groups of components with the lowest score, until one is left."""
    count, cells, groups = len(mixture.shapes), mixture.cells, pool.groups.max() + 1

    def total(codes: Ints, values: Floats | Ints, length: int = count) -> Floats:
        return np.bincount(codes, values, length).astype(float)

    copies, borders = total(cells, pool.copies), _borders(pool, mixture)
    sums = np.column_stack([total(cells, pool.weights * marker) for marker in pool.points.T])
    sizes = total(cells * groups + pool.groups, pool.weights, count * groups).reshape(count, groups)
    islands = np.arange(count) >= first_island
    borders[islands[:, None] | islands] *= ISLAND
    left, joins = np.flatnonzero(copies), []
    while len(left) > 1:
        clarity = _clarity(copies[left], sums[left], sizes[left], borders[np.ix_(left, left)])
        scores = clarity + SIZE * np.log(_paired(sizes[left].sum(axis=1)) / pool.weights.sum())
        pair = left[list(divmod(best := scores.argmin(), len(left)))]
        smaller, larger = sorted(pair.tolist(), key=lambda cell: sizes[cell].sum())
        for table in (copies, sums, sizes, borders, borders.T):
            table[larger] += table[smaller]
        joins.append(Join(larger, smaller, float(scores.flat[best]), float(clarity.flat[best])))
        left = left[left != smaller]
    return joins


def _borders(pool: Pool, mixture: Mixture) -> Floats:
    """For each pair of components, the weight of the landmarks that could be in either."""
    count, alive = len(mixture.shapes), np.unique(mixture.cells)
    borders, power = np.zeros((count, count)), (FREEDOM + pool.points.shape[1]) / 2 / SOFTNESS
    for cell in alive if len(alive) > 1 else ():
        rows, others = np.flatnonzero(mixture.cells == cell), alive[alive != cell]
        second, remoteness = likeliest(pool.points[rows], mixture.shapes[others])
        odds = (mixture.remoteness[rows] / remoteness) ** power
        doubt = odds / (1 + odds) ** 2 / SOFTNESS
        borders[cell] = np.bincount(others[second], pool.weights[rows] * doubt, count)
    return borders + borders.T


def _paired(sizes: Floats) -> Floats:
    """Of each pair: about the smaller one's size."""
    return sizes[:, None] * sizes / (sizes[:, None] + sizes + 1e-9)


def _clarity(copies: Floats, sums: Floats, by_sample: Floats, borders: Floats) -> Floats:
    """Of each pair, as a logarithm; docs/method/discover.md explains the factors."""
    sizes = by_sample.sum(axis=1)
    means, size, each = sums / sizes[:, None], _paired(sizes), sizes / copies
    spare = SPARE * np.where(sizes[:, None] < sizes, each[:, None], each)
    scores = (
        np.log(np.square(means[:, None] - means).sum(axis=2) + 1e-12) / 2
        - VALLEY * np.log((borders + spare) / size + FLOOR)
        + MIXING * np.log(_paired(by_sample).sum(axis=2) / size + 0.05)
    )
    np.fill_diagonal(scores, np.inf)
    return scores
