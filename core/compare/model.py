"""A design's linear model: with its labels shuffled, and whether a batch could pass for it."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations, product

import numpy as np
import scipy

from ..arrays import Bools, Floats, Ints
from ..columns import Column
from .design import FEWEST_IN_GROUP, Design, Factor

ROUNDING = 1e-8
"""What is left of a column, as a share of its length, when others explain it exactly."""
PERMUTATIONS = 9999
"""The least p-value is then 0.0001, which is a finding among 150 populations."""
# A batch that tells half of how the groups were assigned has the power to pass for them.
_CONFOUNDED_SHARE = 0.5
# A weaker association counts where it is beyond chance.
_NOTICEABLE_SHARE, _LEVEL = 0.15, 0.01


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
        Rows × columns: each group but the first, or the trend; before any adjustment. For an
        interaction, the products of the two factors' columns, less what the factors explain alone.
    covariates
        Orthonormal columns that span the weighted covariates, less their pairs' means.
    df
        The residual degrees of freedom.
    second
        The ``groups`` of an interaction's second factor, and whether that is a trend.
    """

    rows: Ints
    weights: Floats
    blocks: Ints
    groups: Ints
    is_trend: bool
    tested: Floats
    covariates: Floats
    df: int
    second: tuple[Ints, bool] | None = None

    @classmethod
    def of(cls, design: Design, known: Bools, weights: Floats | None = None) -> "Model | None":
        """The model, or None where these units cannot tell the groups apart."""
        rows = _comparable(design, np.flatnonzero(known))
        groups = np.unique(design.groups[rows])
        if len(groups) < 2 or len(rows) < 2 * FEWEST_IN_GROUP:  # A trend takes as many as groups.
            return None
        mass = np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].mean()
        blocks = np.unique(design.blocks[rows], return_inverse=True)[1]
        tested, others, second = _columns(design, rows), design.covariates[rows], None
        if design.second:
            own = _columns(design.second, rows)
            others = np.hstack([others, tested, own])
            tested = (tested[:, :, None] * own[:, None]).reshape(len(rows), -1)
            second = np.unique(design.second.groups[rows]), design.second.trend is not None
        left, sizes, _ = np.linalg.svd(_centred(others, blocks, mass), False)
        covariates, is_trend = left[:, sizes > ROUNDING], design.trend is not None
        df = len(rows) - int(blocks.max()) - 1 - covariates.shape[1] - tested.shape[1]
        model = cls(rows, mass, blocks, groups, is_trend, tested, covariates, df, second)
        rest = model.adjusted(tested)
        if (
            df <= 0
            or not rest.size
            or scipy.linalg.svdvals(rest).min() <= ROUNDING * np.ptp(tested)
        ):
            return None
        # Shuffling the raw products would mostly shuffle the main effects, which are not tested.
        return replace(model, tested=rest / np.sqrt(mass)[:, None]) if second else model

    def adjusted(self, values: Floats) -> Floats:
        """Rows × columns, weighted, less all that the pairs and the covariates explain."""
        centred = _centred(values, self.blocks, self.weights)
        return centred - self.covariates @ (self.covariates.T @ centred)

    def contrasts(self) -> tuple[list[tuple[int, ...]], Floats]:
        """Every two groups (earlier, later), and the rows that give later less earlier.

        For an interaction, two groups of the second factor follow, and a row gives by how much that
        difference is larger in the later of those.
        """
        names, rows = _contrasts(self.groups, self.is_trend)
        if not self.second:
            return names, rows
        others, across = _contrasts(*self.second)
        return [(*one, *other) for one, other in product(names, others)], np.kron(rows, across)


def _columns(factor: Design | Factor, rows: Ints) -> Floats:
    """The trend, or a column for each group but the first."""
    if factor.trend is not None:
        return factor.trend[rows, None]
    return (factor.groups[rows, None] == np.unique(factor.groups[rows])[1:]).astype(float)


def _contrasts(groups: Ints, is_trend: bool) -> tuple[list[tuple[int, ...]], Floats]:
    if is_trend:
        return [(int(groups[0]), int(groups[-1]))], np.ones((1, 1))
    means = np.eye(len(groups))[:, 1:]
    pairs = list(combinations(range(len(groups)), 2))
    rows = np.array([means[b] - means[a] for a, b in pairs])
    return [(int(groups[a]), int(groups[b])) for a, b in pairs], rows


def shuffled_designs(model: Model, permutations: int, seed: int) -> Floats:
    """The tested columns as they are, and then permuted within pairs: 1 + B × columns × rows.

    Each is adjusted as the model's values are, and made orthonormal (Draper and Stoneman's scheme).
    """
    rows, columns = model.tested.shape
    permuted = model.tested[_orders(tuple(model.blocks.tolist()), permutations, seed)]
    adjusted = model.adjusted(permuted.reshape(rows, -1)).reshape(rows, -1, columns)
    shuffled = np.ascontiguousarray(adjusted.transpose(1, 2, 0))
    for column in range(columns):
        for earlier in range(column):
            overlap = (shuffled[:, column] * shuffled[:, earlier]).sum(axis=1, keepdims=True)
            shuffled[:, column] -= overlap * shuffled[:, earlier]
        lengths = np.linalg.norm(shuffled[:, column], axis=1, keepdims=True)
        shuffled[:, column] /= np.where(lengths > ROUNDING * lengths.max(), lengths, np.inf)
    return shuffled


def explained(values: Floats, shuffled: Floats) -> Floats:
    """Permutations × values: the share of an adjusted value's variance that the groups explain."""
    lengths = np.linalg.norm(values, axis=0)
    products = shuffled.reshape(-1, len(values)) @ (
        values / np.where(lengths > ROUNDING, lengths, np.inf)
    )
    return np.square(products).reshape(*shuffled.shape[:2], -1).sum(axis=1).clip(max=1 - ROUNDING)


def same_groups(shuffled: Floats) -> Bools:
    """The permutations that part the patients as they really are parted, under whatever names."""
    overlaps = shuffled.reshape(-1, shuffled.shape[2]) @ shuffled[0].T
    return np.square(overlaps).reshape(len(shuffled), -1).sum(axis=1) > shuffled.shape[1] - ROUNDING


def is_confounded(design: Design, batch: Column) -> bool:
    """Whether the batch goes with the groups, beyond what the design pairs by and adjusts for.

    A batch that the covariates account for cannot. Dates are tried as batches and as a drift.
    """
    values = np.array(batch.values)
    levels = np.unique(values[(design.units >= 0) & (values != "")])
    tables = [np.where(values[:, None] != "", values[:, None] == levels, np.nan)]
    if (days := batch.days()) is not None:
        ranks = scipy.stats.rankdata(days, nan_policy="omit")
        tables.append(ranks[:, None] / len(days))
    return len(levels) > 1 and any(_explains(design, design.average(table)) for table in tables)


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
        averaging = scipy.sparse.csr_array((shares, (blocks, np.arange(len(blocks)))))
        means = (averaging @ values)[blocks]
    else:
        means = shares @ values
    return (values - means) * np.sqrt(weights)[:, None]


@lru_cache(maxsize=2)  # Most populations are known in the same units.
def _orders(blocks: tuple[int, ...], permutations: int, seed: int) -> Ints:
    """Rows × (1 + B): each row's stand-in, which is of the same pair."""
    keys = np.random.default_rng(seed).random((permutations + 1, len(blocks)))
    keys[0] = np.arange(len(blocks)) / len(blocks)
    orders = np.empty(keys.shape[::-1], np.int32)
    orders[np.argsort(blocks, kind="stable")] = np.argsort(np.array(blocks) + keys, axis=1).T
    return orders


def _explains(design: Design, batches: Floats) -> bool:
    model = Model.of(design, np.isfinite(batches.sum(axis=1)))
    if model is None:
        return False
    axes, sizes, _ = np.linalg.svd(model.adjusted(batches[model.rows]), full_matrices=False)
    axes, tested = axes[:, sizes > 1e-8], model.adjusted(model.tested)
    used, left = axes.shape[1], model.df + tested.shape[1] - axes.shape[1]
    if not used or 3 * left < used:  # Nearly every sample is then a batch of its own.
        return False
    contrasts = tested @ np.linalg.solve(tested.T @ tested, model.contrasts()[1].T)
    share = (np.square(axes.T @ contrasts).sum(axis=0) / np.square(contrasts).sum(axis=0)).max()
    beyond_chance = 1 - (1 - share) * (used + left) / left
    p_value = scipy.special.betaincc(used / 2, left / 2, min(share, 1)) * contrasts.shape[1]
    clear = beyond_chance >= _NOTICEABLE_SHARE and p_value < _LEVEL
    return bool(clear or (beyond_chance >= _CONFOUNDED_SHARE and (share > 0.99 or p_value < 0.05)))
