"""Where a sample's own gates and its peers' opinion part, as numbers of events."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats
from .hierarchy import Hierarchy
from .regating import Regating
from .samples import GatedSample


@dataclass(frozen=True)
class Disputed:
    """Events x gates, 0 to 1: how surely the peers would take an event out of a gate, or add it.

    Only events that both sides put in the gate's parent are ``judged``, so a wrong parent leaves
    no trace on its children. ``claimed`` is how surely the peers put an event in a gate.
    """

    judged: Floats
    extra: Floats
    lost: Floats
    claimed: Floats


@dataclass(frozen=True)
class Disagreement:
    """Events in dispute, for each gate. A split vote counts for little.

    Attributes
    ----------
    size
        Events in the gate that could be judged.
    extra
        Those of them that the peers would leave out.
    taken
        Gates x gates: the extra events that the peers would put in each other gate.
    lost
        Events outside the gate that the peers would put in, whatever other gate holds them.
    beyond
        Gates x markers x 2: the lost events below and above the gate's range on each marker.
    """

    size: Floats
    extra: Floats
    taken: Floats
    lost: Floats
    beyond: Floats


def disputed_events(
    sample: GatedSample, quantiles: Floats, regating: Regating, hierarchy: Hierarchy
) -> Disputed:
    """Compare a sample's gates, whose ``quantiles`` are given, with the peers' votes."""
    inside = sample.membership.T
    in_parent = inside[:, hierarchy.parents] | (hierarchy.parents < 0)
    claimed = _majority(regating.votes)
    judged = inside * _majority(regating.parent_votes)
    extra = judged * _majority(1 - regating.votes / np.maximum(regating.parent_votes, 1e-6))
    lost = (in_parent & ~inside) * claimed
    confirmed = inside * claimed
    # One gate is apart from another if they share no event, and not merely because one is empty.
    expected = claimed * sample.weights[:, None]
    apart = (confirmed.T @ inside == 0) & (confirmed.T @ expected < 0.5 * expected.sum(axis=0))
    for gate in range(inside.shape[1]):
        rows = np.flatnonzero(lost[:, gate])
        # Peers without a population gate its events by guesswork: where those that have it
        # confirm this sample's gate, or where no sample's gate has such events, nothing is lost.
        elsewhere = (confirmed[rows] * apart[:, gate]).max(axis=1) > 0
        familiar = _in_range(sample.events[rows], quantiles[gate], regating.expected[gate])
        lost[rows[elsewhere | ~familiar], gate] = 0
    return Disputed(judged, extra, lost, claimed)


def tally(sample: GatedSample, quantiles: Floats, disputed: Disputed) -> Disagreement:
    """Add up the disputed events."""
    weights = sample.weights
    lost = disputed.lost * weights[:, None]
    beyond = np.zeros((*quantiles.shape[:2], 2))
    for gate, levels in enumerate(quantiles):
        rows = np.flatnonzero(lost[:, gate])
        # Negated, so that everything is beyond an empty gate, whose range is NaN.
        beyond[gate, :, 0] = lost[rows, gate] @ ~(sample.events[rows] >= levels[:, 0])
        beyond[gate, :, 1] = lost[rows, gate] @ ~(sample.events[rows] <= levels[:, -1])
    return Disagreement(
        size=weights @ disputed.judged,
        extra=weights @ disputed.extra,
        taken=(disputed.extra * weights[:, None]).T @ disputed.claimed,
        lost=lost.sum(axis=0),
        beyond=beyond,
    )


def _majority(votes: Floats) -> Floats:
    """Zero up to half of the vote, rising to one for all of it."""
    return np.clip(2 * votes - 1, 0, 1)


def _in_range(events: Floats, own: Floats, expected: Floats) -> Bools:
    """Whether events lie near the span of the gate, here or in the peers, on every marker."""
    low, high = np.fmin(own[:, 0], expected[:, 0]), np.fmax(own[:, -1], expected[:, -1])
    margin = 0.25 * (high - low) + 0.03
    return ((events >= low - margin) & (events <= high + margin)).all(axis=1)
