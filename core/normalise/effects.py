"""How far each batch lies from the goal, estimated from the quantiles of the samples' clusters."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from .parameters import Parameters

_TINY = 1e-12
# A slight penalty on batches leaves to the groups whatever the design cannot tell apart.
_BATCH_RIDGE, _GROUP_RIDGE = 1e-4, 1e-9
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
        Its group of the biology to keep, numbered from 0. Batches are compared within groups.
    anchors
        Whether it is a run of the control specimen.
    fixed
        For each batch, whether it stays as it is. Those that do are the goal; if none does, the
        goal is the mean of all samples.
    """

    batches: Ints
    kept: Ints
    anchors: Bools
    fixed: Bools

    @property
    def groups(self) -> Ints:
        """The kept groups, with the anchors as one more."""
        return np.where(self.anchors, self.kept.max() + 1, self.kept)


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
    effects, support = _additive_fit(quantiles, weights, design)
    residuals, freedom = _residuals(quantiles - effects[design.batches], weights, design)
    effects = _without_specimens(effects, residuals, weights, design, parameters, freedom)
    if not design.anchors.any():
        return effects, support
    anchored, anchor_support = _additive_fit(quantiles, weights * design.anchors[:, None], design)
    has_anchor = np.isin(np.arange(len(effects)), design.batches[design.anchors])
    # A batch without an anchor is placed against those with one, by the other samples.
    placed = effects + (anchored - effects)[has_anchor].mean(axis=0)
    others = weights * ~design.anchors[:, None]
    levelled = quantiles - _additive_fit(quantiles, others, design)[0][design.batches]
    squares = np.mean(_residuals(levelled, others, design)[0] ** 2, axis=-1, keepdims=True)
    variance = squares.sum(axis=0) / max(freedom - design.anchors.sum() + 1, 1)
    gaps = np.mean((placed - anchored) ** 2, axis=-1, keepdims=True)
    agrees = 1 / (1 + (gaps / (parameters.agreement**2 * variance + _TINY)) ** 2)
    agrees[~has_anchor] = 1
    refined = anchored + agrees * (placed - anchored)
    if design.fixed.any():
        refined -= refined[design.fixed].mean(axis=0)
    return refined, np.where(has_anchor[:, None], anchor_support, support)


def precisions(quantiles: Floats, weights: Floats, shares: Floats, design: Design) -> Floats:
    """Clusters × markers × levels: 1 ÷ the variance between the samples of one batch and group.

    A quantile in which specimens differ much says little about the batch. A cluster that one sample
    of each batch holds shows no variance, and gets the marker's usual one: the mean over the
    clusters, by their ``shares``.
    """
    levelled = quantiles - _additive_fit(quantiles, weights, design)[0][design.batches]
    residuals, freedom = _residuals(levelled, weights, design)
    if freedom < 1:
        return np.ones(quantiles.shape[1:])
    squares = np.einsum("scml,sc->cml", np.square(residuals), 1 / (weights + _TINY))
    in_batch = (design.batches[:, None] == design.batches) @ weights
    freedoms = np.sum(weights * (1 - weights / (in_batch + _TINY)), axis=0)
    usual = (shares @ squares.mean(axis=-1))[:, None] / (shares @ freedoms + _TINY)
    variances = (squares + _USUAL_SAMPLES * usual) / (freedoms[:, None, None] + _USUAL_SAMPLES)
    return 1 / (variances + _LEAST_VARIANCE * usual + _TINY)


def _additive_fit(quantiles: Floats, weights: Floats, design: Design) -> tuple[Floats, Floats]:
    """Weighted least squares of quantile = batch + group, for each cluster."""
    n_batches, n_groups = len(design.fixed), design.groups.max() + 1
    columns = np.hstack([np.eye(n_batches)[design.batches], np.eye(n_groups)[design.groups]])
    ridge = np.diag(np.repeat([_BATCH_RIDGE, _GROUP_RIDGE], [n_batches, n_groups]))
    effects = np.zeros((n_batches, *quantiles.shape[1:]))
    support = np.zeros(effects.shape[:2])
    for cluster, own in enumerate(weights.T):
        gram, values = (columns.T * own) @ columns, quantiles[:, cluster].reshape(len(own), -1)
        fitted = np.linalg.solve(gram + ridge, (columns.T * own) @ values)[:n_batches]
        amounts = gram.diagonal()[:n_batches]
        goal = amounts * design.fixed if design.fixed.any() else amounts
        if goal.sum() > 0:
            found = fitted - goal @ fitted / goal.sum()
            effects[:, cluster] = found.reshape(n_batches, *quantiles.shape[2:])
            support[:, cluster] = np.minimum(amounts, 1) * np.minimum(goal.sum() - goal, 1)
    return effects, support


def _residuals(levelled: Floats, weights: Floats, design: Design) -> tuple[Floats, int]:
    """How each sample differs from its group once the batch is out, and the degrees of freedom."""
    own, members = weights[..., None, None], np.eye(design.groups.max() + 1)[:, design.groups]
    means = np.tensordot(members, levelled * own, 1) / (np.tensordot(members, own, 1) + _TINY)
    freedom = len(levelled) - len(design.fixed) - len(np.unique(design.groups)) + 1
    return (levelled - means[design.groups]) * own, freedom


def _without_specimens(
    effects: Floats,
    residuals: Floats,
    weights: Floats,
    design: Design,
    parameters: Parameters,
    freedom: int,
) -> Floats:
    """The effects, less what the mix of specimens in each batch explains.

    Specimens of one batch differ in patterns that span clusters and markers. A batch's mean holds
    some of each pattern by chance, and the fewer its samples, the more. This is the posterior mean
    of a Gaussian effect under noise with the residuals' covariance, by Woodbury's identity.
    """
    if freedom < 1:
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
