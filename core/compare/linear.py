"""Weighted linear models of one value a unit, with variances that borrow from each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import scipy

from ..arrays import Floats
from .model import PERMUTATIONS, ROUNDING, Model, explained, same_groups, shuffled_designs

CONFIDENCE = 0.95
# A study's populations and markers are few and correlated, so the variance that they have in
# common never counts for more degrees of freedom than this.
_MOST_PRIOR_DF = 6.0
FEWEST_TO_MODERATE = 4
# Permutations × units for one check. A large study needs few: its t-tests are sound.
_PERMUTED_VALUES = 500_000


@dataclass(frozen=True)
class Fit:
    """A model of several values.

    ``values`` is the model's rows × values, adjusted; ``coefficients`` is tested columns × values.
    """

    model: Model
    values: Floats
    coefficients: Floats
    unscaled_covariance: Floats
    variances: Floats


@dataclass(frozen=True)
class Effect:
    """The clearest difference between two ``groups``, or the trend; and the test of them all.

    ``means`` holds each group's adjusted mean, less that of the first. An interaction has
    none, and four ``groups``, as in `Model.contrasts`. ``sizes`` holds the effect of each of those.
    """

    effect: float
    low: float
    high: float
    p_value: float
    groups: tuple[int, ...]
    means: Mapping[int, float] = field(default_factory=dict)
    sizes: Mapping[tuple[int, ...], float] = field(default_factory=dict)


def fit(model: Model, values: Floats) -> Fit:
    """Least squares for each column of ``values`` (the design's units × values)."""
    from statsmodels.regression.linear_model import OLS

    # Taking the pairs' means out first gives the same fit as a column for each pair.
    left, tested = model.adjusted(values[model.rows]), model.adjusted(model.tested)
    found = OLS(left, tested, hasconst=False).fit()
    coefficients = np.reshape(found.params, (tested.shape[1], -1))
    variances = np.square(left - tested @ coefficients).sum(axis=0) / model.df
    return Fit(model, left, coefficients, found.normalized_cov_params, variances)


def effects(
    fits: Sequence[Fit], floors: Sequence[float], *, permutations: int = PERMUTATIONS, seed: int = 0
) -> list[list[Effect]]:
    """Moderated F-tests (t-tests, with two groups or a trend) for each value of each fit.

    A few outlying patients who fall in one small group would fool such a test. So a p-value is
    never below the share of other groupings that differ more, and the interval is widened to match.
    ``floors`` holds each fit's least variance that is believed.

    References
    ----------
    The variances are moderated as in limma (Smyth, 2004). With more than two groups the interval
    is Scheffé's, which allows for having chosen the clearest pair.
    """
    variances = [np.maximum(f.variances, floor) for f, floor in zip(fits, floors, strict=True)]
    prior, prior_df = _prior(variances, [one.model.df for one in fits])
    found = []
    for one, own, floor in zip(fits, variances, floors, strict=True):
        df, tested = one.model.df + prior_df, len(one.coefficients)
        variance = np.maximum((one.model.df * own + prior_df * prior) / df, floor)
        squares = one.coefficients * np.linalg.solve(one.unscaled_covariance, one.coefficients)
        p_values = scipy.special.fdtrc(tested, df, squares.sum(axis=0) / tested / variance)
        critical = variance * tested * scipy.special.fdtri(tested, df, CONFIDENCE)
        least_p, least_critical = _by_permutation(one, permutations, seed)
        p_values, critical = np.maximum(p_values, least_p), np.maximum(critical, least_critical)
        found.append(_clearest(one, p_values, critical))
    return found


def _by_permutation(one: Fit, permutations: int, seed: int) -> tuple[Floats, Floats]:
    """The share of other groupings that explain more, and the sum of squares that 5% exceed."""
    count = min(permutations, _PERMUTED_VALUES // len(one.values))
    shuffled = shuffled_designs(one.model, count, seed)
    shares = explained(one.values, shuffled)
    others = np.where(same_groups(shuffled)[:, None], 0, shares)
    critical = np.quantile(others, CONFIDENCE, axis=0, method="higher") - ROUNDING
    more = (others > shares[0] + ROUNDING).mean(axis=0)
    return more, one.variances * one.model.df * critical / (1 - critical)


def _clearest(one: Fit, p_values: Floats, critical: Floats) -> list[Effect]:
    pairs, rows = one.model.contrasts()
    errors = np.sqrt(np.einsum("ci,ij,cj->c", rows, one.unscaled_covariance, rows))
    groups = pairs[0] if one.model.is_trend else one.model.groups.tolist()
    found = []
    for coefficients, p_value, square in zip(one.coefficients.T, p_values, critical, strict=True):
        sizes = rows @ coefficients
        best = int(np.abs(sizes / errors).argmax())
        size, margin = float(sizes[best]), float(errors[best] * np.sqrt(square))
        adjusted = zip(groups, [0.0, *coefficients.tolist()], strict=True)
        means = {} if one.model.second else dict(adjusted)
        ends, every = (size - margin, size + margin), dict(zip(pairs, sizes.tolist(), strict=True))
        found.append(Effect(size, *ends, float(p_value), pairs[best], means, every))
    return found


def _prior(variances: Sequence[Floats], dfs: Sequence[int]) -> tuple[float, float]:
    """The variance that the values have in common, and its degrees of freedom."""
    halves = np.repeat(dfs, list(map(len, variances))) / 2
    if len(halves) < FEWEST_TO_MODERATE:
        return 0.0, 0.0
    logs = np.log(np.concatenate(variances)) - scipy.special.digamma(halves) + np.log(halves)
    excess = logs.var(ddof=1) - scipy.special.polygamma(1, halves).mean()
    half = _MOST_PRIOR_DF / 2
    if excess > scipy.special.polygamma(1, half):
        half = scipy.optimize.brentq(lambda x: scipy.special.polygamma(1, x) - excess, 1e-6, half)
    return float(np.exp(logs.mean() + scipy.special.digamma(half) - np.log(half))), 2 * half
