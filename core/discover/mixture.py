"""Cells as heavy-tailed ellipsoids, which mend the straight edges that thresholds leave."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..kernels import kernel
from ..sampling.partition import likeliest
from .thresholds import Pool

FREEDOM = 10.0
"""The degrees of freedom of each component's t distribution."""
LEAST_WIDTH = 0.05
"""Added in every direction, so that a pile of events on zero is no population of its own."""
PRIOR_SHARE, PRIOR_LANDMARKS = 0.015, 50
"""Imaginary events of the typical shape, which keep a small component from sprawling."""


@dataclass(frozen=True)
class Mixture:
    """Components as `likeliest` takes them, and the covariance of a typical one.

    ``cells`` are the landmarks' components, and ``remoteness`` rises as their density falls.
    """

    shapes: Floats
    typical: Floats
    cells: Ints
    remoteness: Floats


def refine(pool: Pool, cells: Ints, rounds: int) -> Mixture:
    """Fit a component to each cell and move each landmark to its likeliest, ``rounds`` times.

    Landmarks of cell -1 have no say in the first fit. A component that empties stays empty.
    """
    cells = cells.astype(np.int32)
    width = pool.points.shape[1] + 1
    moments, before = np.zeros((cells.max() + 1, width, width)), np.full(len(cells), -1, np.int32)
    for _ in range(rounds):
        _move(pool.points, pool.weights, before, cells, moments)
        counts = np.bincount(cells + 1, pool.copies, len(moments) + 1)[1:].astype(float)
        shapes, typical = _shapes(moments, counts)
        alive, before = np.flatnonzero(counts).astype(np.int32), cells
        places, remoteness = likeliest(pool.points, shapes[alive])
        cells = alive[places]
    return Mixture(shapes, typical, cells, remoteness)


def _shapes(moments: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """A t density is a falling power of a quadratic form, so its root can be compared instead."""
    markers, moments = moments.shape[1] - 1, moments * (counts > 0)[:, None, None]
    sizes = moments[:, 0, 0].clip(min=1e-9)
    means = moments[:, 0, 1:] / sizes[:, None]
    own = moments[:, 1:, 1:] / sizes[:, None, None] - means[:, :, None] * means[:, None]
    own += LEAST_WIDTH**2 * np.eye(markers)
    typical = np.average(own, axis=0, weights=sizes)
    trust = (sizes / (sizes + max(PRIOR_SHARE * sizes.sum(), PRIOR_LANDMARKS)))[:, None, None]
    whiten = np.linalg.inv(np.linalg.cholesky(trust * own + (1 - trust) * typical))
    heights = np.log(sizes) + np.log(whiten.diagonal(axis1=1, axis2=2)).sum(axis=1)
    shapes = np.zeros_like(moments)
    shapes[:, 0, 0], shapes[:, 1:, 1:] = np.sqrt(FREEDOM), np.tril(whiten)
    shapes[:, 1:, 0] = -np.einsum("kij,kj->ki", whiten, means)
    shapes *= np.exp((heights.max() - heights) / (FREEDOM + markers))[:, None, None]
    return shapes.astype(np.float32), typical


@kernel(fastmath=True)
def _move(points: Floats, weights: Floats, before: Ints, after: Ints, moments: Floats) -> None:
    """Update each cell's sum of ``(1, x)(1, x)ᵀ`` for the landmarks that have changed cell."""
    terms = np.ones(points.shape[1] + 1)
    for row in np.flatnonzero(before != after):
        for m in range(points.shape[1]):
            terms[m + 1] = points[row, m]
        for cell, weight in ((before[row], -weights[row]), (after[row], weights[row])):
            if cell >= 0:
                for i in range(len(terms)):
                    into, factor = moments[cell, i], weight * terms[i]
                    for j in range(len(terms)):
                        into[j] += factor * terms[j]
