"""How far each batch lies from the goal, estimated from the quantiles of the samples' clusters."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from .parameters import Parameters

_TINY = 1e-12
# A slight penalty on batches leaves to the biology whatever the design cannot tell apart.
_BATCH_RIDGE, _BIOLOGY_RIDGE = 1e-6, 1e-10
# Beside an anchor, a batch's other samples weigh so little that they only fill in what it lacks.
_BESIDE_ANCHOR = 0.01
# A marker's usual variance counts as so many samples, and this share of it is always added.
_USUAL_SAMPLES, _LEAST_VARIANCE = 2, 0.05


@dataclass(frozen=True)
class Design:
    """What is known of each sample.

    Attributes
    ----------
    batches
        Each sample's batch, numbered from 0.
    kept
        Its group, numbered from 0, such as a patient who was run in several batches. Batches are
        compared within groups.
    anchors
        Whether it is a run of a control specimen. Anchors of one group are one specimen.
    fixed
        For each batch, whether it stays as it is. Those that do are the goal; if none does, the
        goal is the mean of all samples.
    covariates
        Samples × terms: more biology to keep, whose effects add to the group's.
    """

    batches: Ints
    kept: Ints
    anchors: Bools
    fixed: Bools
    covariates: Floats | None = None

    @property
    def biology(self) -> Floats:
        """Samples × terms: all that is not to be taken for the batch."""
        groups = np.unique(2 * self.kept + self.anchors, return_inverse=True)[1]
        more = [] if self.covariates is None else [self.covariates * ~self.anchors[:, None]]
        return np.hstack([np.eye(groups.max() + 1)[groups], *more])

    @property
    def terms(self) -> Floats:
        """Samples × terms: the batches, then the biology."""
        return np.hstack([np.eye(len(self.fixed))[self.batches], self.biology])

    def freedom(self, rows: Bools) -> int:
        """The degrees of freedom that these samples have left."""
        return int(rows.sum() - np.linalg.matrix_rank(self.terms * rows[:, None]))

    def is_linked(self, rows: Bools) -> bool:
        """Whether these samples tell every difference between their batches from biology."""
        whole, biology = (
            np.linalg.matrix_rank(x * rows[:, None]) for x in (self.terms, self.biology)
        )
        return bool(whole - biology >= len(np.unique(self.batches[rows])) - 1)


def batch_effects(
    quantiles: Floats, weights: Floats, design: Design, parameters: Parameters
) -> tuple[Floats, Floats]:
    """What each batch adds to each quantile of each cluster, and how well that is known.

    Parameters
    ----------
    quantiles
        Samples × clusters × markers × levels.
    weights
        Samples × clusters, from 0 where a sample lacks the cluster to 1 where it has plenty.

    Returns
    -------
    effects
        Batches × clusters × markers × levels.
    support
        Batches × clusters, from 0 to 1.
    """
    effects, support, residuals = _additive_fit(quantiles, weights, design)
    effects = _without_specimens(effects, residuals, weights, design, parameters)
    anchors = design.anchors[:, None]
    if anchors.all() or not anchors.any():
        return effects, support
    slight = _BESIDE_ANCHOR / np.bincount(design.batches)[design.batches, None]
    anchored = _additive_fit(quantiles, weights, design, np.maximum(anchors, slight))[0]
    others = _additive_fit(quantiles, weights * ~anchors, design)[2]
    squares = np.mean(others**2, axis=-1, keepdims=True).sum(axis=0)
    variance = squares / max(design.freedom(~design.anchors & weights.any(axis=1)), 1)
    gaps = np.mean((effects - anchored) ** 2, axis=-1, keepdims=True)
    agrees = 1 / (1 + (gaps / (parameters.agreement**2 * variance + _TINY)) ** 2)
    refined = anchored + agrees * (effects - anchored)
    if design.fixed.any():
        refined -= refined[design.fixed].mean(axis=0)
    seen = _additive_fit(quantiles, weights * anchors, design)[1]
    return refined, np.maximum(seen, parameters.unanchored * support)


def precisions(quantiles: Floats, weights: Floats, shares: Floats, design: Design) -> Floats:
    """Clusters × markers × levels: 1 ÷ the variance between the samples of one batch and group.

    A quantile in which specimens differ much says little about the batch. A cluster that one sample
    of each batch holds shows no variance, and gets the marker's usual one: the mean over the
    clusters, by their ``shares``.
    """
    if design.freedom(weights.sum(axis=1) > 0) < 1:
        return np.ones(quantiles.shape[1:])
    residuals = _additive_fit(quantiles, weights, design)[2]
    squares = np.einsum("scml,sc->cml", np.square(residuals), 1 / (weights + _TINY))
    in_batch = (design.batches[:, None] == design.batches) @ weights
    freedoms = np.sum(weights * (1 - weights / (in_batch + _TINY)), axis=0)
    usual = (shares @ squares.mean(axis=-1))[:, None] / (shares @ freedoms + _TINY)
    variances = (squares + _USUAL_SAMPLES * usual) / (freedoms[:, None, None] + _USUAL_SAMPLES)
    return 1 / (variances + _LEAST_VARIANCE * usual + _TINY)


def _additive_fit(
    quantiles: Floats, weights: Floats, design: Design, trust: Floats | float = 1.0
) -> tuple[Floats, Floats, Floats]:
    """Weighted least squares of quantile = batch + biology, for each cluster.

    ``trust`` scales the samples' weights in the fit, and leaves the goal where it is. Returns the
    effects and support, as `batch_effects` does, and the residuals times their weights.
    """
    n_batches, terms = len(design.fixed), design.terms
    ridge = np.diag(np.where(np.arange(terms.shape[1]) < n_batches, _BATCH_RIDGE, _BIOLOGY_RIDGE))
    effects, residuals = np.zeros((n_batches, *quantiles.shape[1:])), np.zeros_like(quantiles)
    support, members = np.zeros(effects.shape[:2]), terms[:, :n_batches]
    # Every cluster has the same goal. If each went to where most of it is, they would drift apart.
    sizes = weights.any(axis=1) @ members * (design.fixed | ~design.fixed.any())
    for cluster, own in enumerate((weights * trust).T):
        weighted, values = terms.T * own, quantiles[:, cluster].reshape(len(own), -1)
        solved = np.linalg.solve(weighted @ terms + ridge, weighted)
        misses = (values - terms @ (solved @ values)) * own[:, None]
        residuals[:, cluster] = misses.reshape(len(own), *quantiles.shape[2:])
        amounts = weights[:, cluster] @ members
        goal = sizes * np.minimum(2 * amounts, 1)
        if goal.sum() > 0:
            contrasts = solved[:n_batches] - goal @ solved[:n_batches] / goal.sum()
            effects[:, cluster] = (contrasts @ values).reshape(n_batches, *quantiles.shape[2:])
            # The share of a batch's shift that this would find: none, if the cluster is only in
            # groups that the other batches lack.
            found = np.einsum("bs,sb->b", contrasts, members).clip(min=0)
            found /= np.maximum(1 - goal / goal.sum(), _TINY)
            others = amounts @ (goal > 0) - amounts * (goal > 0)
            support[:, cluster] = found * np.minimum(amounts, 1) * np.minimum(others, 1)
    return effects, support, residuals


def _without_specimens(
    effects: Floats, residuals: Floats, weights: Floats, design: Design, parameters: Parameters
) -> Floats:
    """The effects, less what the mix of specimens in each batch explains.

    Specimens of one batch differ in patterns that span clusters and markers. A batch's mean holds
    some of each pattern by chance, and the fewer its samples, the more. This is the posterior mean
    of a Gaussian effect under noise with the residuals' covariance, by Woodbury's identity.
    """
    if (freedom := design.freedom(weights.sum(axis=1) > 0)) < 1:
        return effects
    sizes = weights.mean(axis=0)[:, None, None]
    squares = np.mean(np.sum((effects * sizes) ** 2, axis=(1, 3), keepdims=True), axis=0)
    whitening = sizes / np.sqrt(squares / parameters.freedom + _TINY)
    patterns = (residuals * whitening).reshape(len(residuals), -1)
    strengths, directions = np.linalg.eigh(patterns @ patterns.T)
    loadings = (effects * whitening).reshape(len(effects), -1) @ patterns.T @ directions
    counts = np.bincount(design.batches, minlength=len(effects))[:, None]
    shares = loadings / (np.maximum(strengths, 0) + counts * freedom) @ directions.T
    return effects - np.tensordot(shares, residuals, 1)
