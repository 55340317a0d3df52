"""Combine the references' opinions of a sample, and blend the ingredients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .atlas import Opinion
from .intervals import angle
from .solver import solve

# Below this distance two samples differ by sampling alone.
SAME = 0.015
# A reference's weight falls with this power of its distance.
POWER = 3
# The blends that hold until cross-validation says otherwise, in the order of the ingredients.
# Far from every reference, populations that move alone are apt to take each other's place.
NEAR_BLEND = np.array([0.25, 0.25, 0.3, 0.1, 0.1])
FAR_BLEND = np.array([0.0, 0.65, 0.1, 0.2, 0.05])
# The number of trials that those blends are worth.
PRIOR = 1.5
# A vote this many usual gaps from the median loses half its weight.
ROBUST = 3.0


@dataclass(frozen=True)
class Consensus:
    """The references' joint view of a sample.

    Attributes
    ----------
    proportions
        Ingredients × populations.
    spread
        How much references and ingredients disagree on each population, on the angular scale.
    distance
        From the nearest reference.
    counted
        The share of the sample that the proportions are shares of.
    """

    proportions: Floats
    spread: Floats
    distance: float
    counted: float = 1.0

    def without(self, population: int) -> "Consensus":
        """The other populations, as shares of what is left without this one."""
        rest = self.proportions * (np.arange(len(self.spread)) != population)
        counted = max(float(rest.sum(axis=1).mean()), 1e-6)
        spread = self.spread / np.sqrt(counted)
        return Consensus(_normalised(rest.T).T, spread, self.distance, counted)

    @property
    def doubt(self) -> Floats:
        """The relative size of the error to expect; held-out errors supply the factor."""
        return 0.5 * self.spread + 0.05 * self.distance + 0.006


def fuse(opinions: Sequence[Opinion], support: Floats, ungated: int | None) -> Consensus:
    """For each population, a mean of the opinions that favours references where it lies alike.

    Parameters
    ----------
    support
        The events that each reference has of each population. One with none has no say in it.
    ungated
        The population, if any, that holds whatever a reference has no gate for.
    """
    votes = np.array([opinion.proportions for opinion in opinions])
    votes, unlabelled = votes[:, :, :-1], votes[:, :, -1]
    overall = np.array([opinion.distance for opinion in opinions])
    local = np.array([opinion.distances[:-1] for opinion in opinions])
    gaps = np.sqrt(0.7 * local**2 + 0.3 * overall[:, None] ** 2 + SAME**2)
    weights = support / (support + 10) / gaps**POWER
    # Cells that a reference cannot name make its other populations too large or too small.
    missing = support == 0
    unnamed = unlabelled.mean(axis=1) + missing @ (_normalised(weights) * votes.mean(axis=1)).sum(
        axis=0
    )
    weights /= 1 + unnamed[:, None] / 0.01
    weights = _normalised(weights * _agreement(angle(votes.mean(axis=1)), weights))

    if ungated is not None:
        missing[:, ungated] = False
        others = np.einsum("rp,rip->ip", weights, votes)
        votes[:, :, ungated] = (votes[:, :, ungated] + unlabelled - missing @ others.T).clip(min=0)
    proportions = _normalised(np.einsum("rp,rip->ip", weights, votes).T).T
    departures = (angle(votes) - angle(proportions.mean(axis=0))) ** 2
    spread = np.sqrt((weights * departures.mean(axis=1)).sum(axis=0))
    return Consensus(proportions, spread, float(overall.min()))


def _normalised(values: Floats) -> Floats:
    return values / values.sum(axis=0).clip(min=1e-300)


def _agreement(votes: Floats, weights: Floats) -> Floats:
    """Near 0 for a vote far from the others, as that of a misplaced gate is."""
    gaps = np.abs(votes - _weighted_median(votes, np.sqrt(weights)))
    usual = _weighted_median(gaps, (weights > 0).astype(float)) + 0.003
    return 1 / (1 + (gaps / (ROBUST * usual)) ** 4)


def _weighted_median(values: Floats, weights: Floats) -> Floats:
    order = values.argsort(axis=0)
    ordered = np.take_along_axis(values, order, axis=0)
    below = np.take_along_axis(weights, order, axis=0).cumsum(axis=0)
    half, columns = below[-1] / 2, np.arange(values.shape[1])
    lower, upper = (below >= half).argmax(axis=0), (below > half).argmax(axis=0)
    return (ordered[lower, columns] + ordered[upper, columns]) / 2


def choose_blend(trials: Sequence[tuple[Consensus, Floats]], distance: float) -> Floats:
    """The weights of the ingredients that did best on held-out samples about as far away.

    Parameters
    ----------
    trials
        The consensus on each held-out reference, and its manual proportions (NaN if unknown).
    distance
        From the sample to be estimated to its nearest reference.
    """
    prior = NEAR_BLEND + (FAR_BLEND - NEAR_BLEND) * np.interp(distance, [0.05, 0.25], [0, 1])
    rows = [np.sqrt(PRIOR) * (np.eye(len(prior)) - prior[:, None]).T]
    for consensus, truth in trials:
        errors = (consensus.proportions - truth)[:, np.isfinite(truth)]
        likeness = np.exp(-(np.log((consensus.distance + SAME) / (distance + SAME)) ** 2) / 0.25)
        # Each trial counts once, however large its errors.
        size = np.sqrt((errors**2).sum(axis=1).mean()) + 1e-4
        rows.append(errors * np.sqrt(likeness) / size)
    design = np.hstack(rows)
    return solve(design, np.zeros(design.shape[1]), soft=False)
