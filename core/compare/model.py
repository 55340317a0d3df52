"""The linear model of a design, for the units in which a population is known."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

from ..arrays import Bools, Floats, Ints
from .design import FEWEST_IN_GROUP, Design

ROUNDING = 1e-8
"""What is left of a column, as a share of its length, when others explain it exactly."""


@dataclass(frozen=True)
class Model:
    """A design, cut down to the units that have a value.

    Attributes
    ----------
    rows, weights, blocks
        Those units, their weights (with a mean of 1), and their pairs.
    groups
        The groups that are left, as places in the design's levels.
    tested
        Rows × columns: each group but the first, or the trend; before any adjustment.
    covariates
        Orthonormal columns that span the weighted covariates, less their pairs' means.
    df
        The residual degrees of freedom.
    """

    rows: Ints
    weights: Floats
    blocks: Ints
    groups: Ints
    is_trend: bool
    tested: Floats
    covariates: Floats
    df: int

    @classmethod
    def of(cls, design: Design, known: Bools, weights: Floats | None = None) -> "Model | None":
        """The model, or None where these units cannot tell the groups apart."""
        rows = _comparable(design, np.flatnonzero(known))
        groups = np.unique(design.groups[rows])
        if len(groups) < 2 or len(rows) < 2 * FEWEST_IN_GROUP:  # A trend takes as many as groups.
            return None
        mass = np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].mean()
        blocks = np.unique(design.blocks[rows], return_inverse=True)[1]
        if design.trend is None:
            tested = (design.groups[rows, None] == groups[1:]).astype(float)
        else:
            tested = design.trend[rows, None]
        left, sizes, _ = np.linalg.svd(_centred(design.covariates[rows], blocks, mass), False)
        covariates = left[:, sizes > ROUNDING]
        df = len(rows) - int(blocks.max()) - 1 - covariates.shape[1] - tested.shape[1]
        model = cls(rows, mass, blocks, groups, design.trend is not None, tested, covariates, df)
        least = linalg.svdvals(model.adjusted(tested)).min()
        return model if df > 0 and least > ROUNDING * np.ptp(tested) else None

    def adjusted(self, values: Floats) -> Floats:
        """Rows × columns, weighted, less all that the pairs and the covariates explain."""
        centred = _centred(values, self.blocks, self.weights)
        return centred - self.covariates @ (self.covariates.T @ centred)

    def contrasts(self) -> tuple[list[tuple[int, int]], Floats]:
        """Every two groups (earlier, later), and the rows that give later less earlier."""
        if self.is_trend:
            return [(int(self.groups[0]), int(self.groups[-1]))], np.ones((1, 1))
        means = np.eye(len(self.groups))[:, 1:]
        pairs = list(combinations(range(len(self.groups)), 2))
        names = [(int(self.groups[a]), int(self.groups[b])) for a, b in pairs]
        return names, np.array([means[b] - means[a] for a, b in pairs])


def _comparable(design: Design, rows: Ints) -> Ints:
    """Without the units that are alone in their pair or in their group."""
    while True:
        kept = np.bincount(design.blocks[rows])[design.blocks[rows]] > 1
        if design.trend is None:
            kept &= np.bincount(design.groups[rows])[design.groups[rows]] >= FEWEST_IN_GROUP
        if kept.all():
            return rows
        rows = rows[kept]


def _centred(values: Floats, blocks: Ints, weights: Floats) -> Floats:
    shares = weights / np.bincount(blocks, weights)[blocks]
    if blocks.any():
        means = (csr_array((shares, (blocks, np.arange(len(blocks))))) @ values)[blocks]
    else:
        means = shares @ values
    return (values - means) * np.sqrt(weights)[:, None]
