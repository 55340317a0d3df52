"""The say of each reference on each gate and population, and the outcome of their vote."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .alignment import Tally
from .parameters import Parameters
from .reference import UNGATED, Reference

LEAST_SAY = 0.02
"""The part of its say that a reference keeps on an event unlike any of its own."""
STRAY = (0.1, 0.3)
"""Beside the leading vote on an event, one below the first share is dropped, and one above the
second kept whole. Added up over a common population, stray votes swell a rare one several times."""


@dataclass(frozen=True)
class Vote:
    """Some references' joint view of a sample's probe.

    Attributes
    ----------
    weights
        References × columns: each one's say. A column adds up to 1, or to 0 if none knows it.
    shares
        Predictors × columns: shares of the sample.
    spread
        How much references and predictors disagree on each column, on the scale of `angle`.
    distance
        From the nearest reference.
    """

    weights: Floats
    shares: Floats
    spread: Floats
    distance: float


def angle(proportions: Floats) -> Floats:
    """arcsin √p, on which rare and common populations have errors of like size."""
    return np.arcsin(np.sqrt(np.clip(proportions, 0, 1)))


def vote(
    references: Sequence[Reference],
    tallies: Sequence[Tally],
    parameters: Parameters,
    *,
    quorum: int = 1,
) -> Vote:
    """Weigh references: on each column, those in which it lies most alike count most.

    Parameters
    ----------
    quorum
        A gate needs this many voters, and none has more say than the last of them.
    """
    votes = np.array([tally.shares for tally in tallies])
    local = np.array([tally.distances**2 for tally in tallies])
    overall = np.array([[tally.distance**2] for tally in tallies])
    squared = parameters.local_share * local + (1 - parameters.local_share) * overall
    support = np.array([one.counts * one.valid for one in references])
    weights = support / (support + parameters.half_support)
    weights /= (squared + parameters.same_distance**2) ** (parameters.distance_power / 2)

    weights *= _agreement(votes.mean(axis=1), weights, parameters)
    weights = _normalised(_capped(weights, quorum))

    totals = votes.sum(axis=2)
    shares = np.einsum("rc,rpc->pc", weights, totals)
    departures = np.square(angle(totals) - angle(shares.mean(axis=0))).mean(axis=1)
    spread = np.sqrt((weights * departures).sum(axis=0))
    return Vote(weights, shares, spread, float(np.sqrt(overall.min())))


def attention(densities: Floats, focus: float) -> Floats:
    """The part of its say that each reference keeps on each event, from their log densities.

    Both tables are references × events. Those that have the most events like it keep all.
    """
    return np.exp(focus * (densities - densities.max(axis=0))).clip(min=LEAST_SAY)


def reconcile(votes: Floats, sharpness: float = 1) -> Floats:
    """Chances that add up to 1, from votes (... × labels) in which each label had its own voters.

    A reference without a population calls it ungated, so that vote only fills what is left. An
    average of votes is less sure than it should be, so it is raised to the power ``sharpness``,
    and loses its `STRAY` votes. A sharpness of 1 leaves the vote as it was cast.
    """
    votes = votes.copy()
    others = votes.sum(axis=-1) - votes[..., UNGATED]
    votes[..., UNGATED] = np.minimum(votes[..., UNGATED], 1 - others).clip(min=0)
    if sharpness != 1:
        votes /= votes.max(axis=-1, keepdims=True).clip(min=1e-30)
        kept = votes > STRAY[0]
        left = votes[kept]
        votes *= kept
        votes[kept] = left**sharpness * ((left - STRAY[0]) / (STRAY[1] - STRAY[0])).clip(max=1)
    votes[..., UNGATED] += 1e-30
    return votes / votes.sum(axis=-1, keepdims=True)


def sharpen(chances: Floats, sharpness: float) -> Floats:
    """The same power for the chance of one gate against that of its complement."""
    inside = chances.clip(0, 1)
    powers = inside**sharpness
    return powers / (powers + (1 - inside) ** sharpness)


def _capped(weights: Floats, rank: int) -> Floats:
    """No weight above the ``rank``-th largest of its column, which is 0 if there are fewer."""
    return np.minimum(weights, np.sort(np.pad(weights, ((0, rank), (0, 0))), axis=0)[-rank])


def _normalised(weights: Floats) -> Floats:
    return weights / weights.sum(axis=0).clip(min=1e-300)


def _agreement(votes: Floats, weights: Floats, parameters: Parameters) -> Floats:
    """References × columns, from references × clusters × columns: near 0 for a misplaced gate."""
    roots = np.sqrt(votes)
    # However near it is, one reference cannot be the median against all the others.
    says = np.where((weights > 0).sum(axis=0) > 2, np.sqrt(_capped(weights, 2)), weights > 0)
    usual = _weighted_median(roots, np.broadcast_to(says[:, None], roots.shape))
    gaps = np.linalg.norm(roots - usual, axis=1)
    scale = _weighted_median(gaps, (weights > 0).astype(float)) + parameters.least_gap
    return 1 / (1 + (gaps / (parameters.outlier_gaps * scale)) ** 4)


def _weighted_median(values: Floats, weights: Floats) -> Floats:
    order = values.argsort(axis=0)
    ordered = np.take_along_axis(values, order, axis=0)
    below = np.take_along_axis(weights, order, axis=0).cumsum(axis=0)
    middle = np.array([(below >= below[-1] / 2).argmax(0), (below > below[-1] / 2).argmax(0)])
    return np.take_along_axis(ordered, middle, axis=0).mean(axis=0)
