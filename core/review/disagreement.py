"""Where a sample's own gates and the references' vote part, event by event."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats
from ..transfer import GatedSample, GateHierarchy, Transfer
from .quantiles import expected_quantiles, gate_quantiles

MARGIN, LEAST_MARGIN = 0.25, 0.03
"""How far beyond a gate's span an event can still belong to it: a share of the span, and more."""
UNANIMITY = 40
"""The power that leaves only sure disputes: a vote of 99% counts half, and one of 95% nothing."""


@dataclass(frozen=True)
class Disputes:
    """The events in dispute, added up for each gate.

    Attributes
    ----------
    size
        Events in the gate that could be judged.
    drawn
        The events of the subsample that stand for the gate, held or lost.
    extra, sure_extra
        Those judged that most, and that all, of the references would leave out.
    lost, sure_lost
        Events outside the gate that they would put in, whatever other gate holds them.
    beyond
        Gates × markers × 2: the lost events below and above the gate's range on each marker.
    """

    size: Floats
    drawn: Floats
    extra: Floats
    sure_extra: Floats
    lost: Floats
    sure_lost: Floats
    beyond: Floats


@dataclass(frozen=True)
class Disagreement:
    """A sample's gates against the vote. The tables of events × gates run from 0 to 1.

    Attributes
    ----------
    own, expected
        Gates × markers × levels: each gate's quantiles, and where the references would have it.
    votes
        The share of the vote for putting an event in a gate.
    judged
        The gate's events that they too put in its parent, so that a wrong parent leaves no trace
        on its children.
    extra, lost
        How surely they would take an event out of the gate, or add it. A split vote counts little.
    """

    sample: GatedSample
    hierarchy: GateHierarchy
    own: Floats
    expected: Floats
    votes: Floats
    judged: Floats
    extra: Floats
    lost: Floats

    @cached_property
    def disputes(self) -> Disputes:
        weights = self.sample.weights
        return Disputes(
            size=weights @ self.judged,
            drawn=(self.judged + self.lost).sum(axis=0),
            extra=weights @ (self.judged * self.extra),
            sure_extra=weights @ (self.judged * sure(self.extra)),
            lost=weights @ self.lost,
            sure_lost=weights @ sure(self.lost),
            beyond=self._beyond(),
        )

    def _beyond(self) -> Floats:
        beyond = np.zeros((*self.own.shape[:2], 2))
        for gate, levels in enumerate(self.own):
            rows = np.flatnonzero(self.lost[:, gate])
            lost, events = (
                self.lost[rows, gate] * self.sample.weights[rows],
                self.sample.events[rows],
            )
            # Negated, so that everything is beyond an empty gate, whose range is NaN.
            beyond[gate, :, 0] = lost @ ~(events >= levels[:, 0])
            beyond[gate, :, 1] = lost @ ~(events <= levels[:, -1])
        return beyond


def find_disagreement(sample: GatedSample, transfer: Transfer) -> Disagreement:
    """Compare a sample's gates with a transfer that was fitted to it."""
    # A mixture has no sharp edge, so it would dispute every boundary.
    votes = transfer.as_cast().probabilities(sample.events)
    hierarchy = transfer.hierarchy
    own = gate_quantiles(sample.events, sample.weights, sample.membership)
    expected, inside = expected_quantiles(transfer), sample.membership.T
    parents = hierarchy.parents_among(sample.drawn)
    in_parent = inside[:, parents] | (parents < 0)
    claimed = _majority(votes.gates)
    judged = inside * _majority(votes.parents)
    extra = (judged > 0) * _majority(1 - votes.gates / np.maximum(votes.parents, 1e-6))
    lost = (in_parent & ~inside) * claimed
    confirmed = inside * claimed
    # One gate is apart from another if they share no event, and not merely because one is empty.
    wanted = claimed * sample.weights[:, None]
    apart = (confirmed.T @ inside == 0) & (confirmed.T @ wanted < wanted.sum(axis=0) / 2)
    for gate in range(inside.shape[1]):
        rows = np.flatnonzero(lost[:, gate])
        # References without a population gate its events by guesswork: where those that have it
        # confirm this sample's gate, or where no sample's gate has such events, nothing is lost.
        elsewhere = (confirmed[rows] * apart[:, gate]).max(axis=1) > 0
        near = _in_range(sample.events[rows], own[gate], expected[gate])
        lost[rows[elsewhere | ~near], gate] = 0
    return Disagreement(sample, hierarchy, own, expected, votes.gates, judged, extra, lost)


def sure(disputed: Floats) -> Floats:
    """What is left of ``extra`` or ``lost`` where the references are unanimous."""
    found, near = np.zeros_like(disputed), disputed > 0.5
    found[near] = disputed[near] ** UNANIMITY
    return found


def _majority(votes: Floats) -> Floats:
    """Zero up to half of the vote, rising to one for all of it."""
    return np.clip(2 * votes - 1, 0, 1)


def _in_range(events: Floats, own: Floats, expected: Floats) -> Bools:
    """Whether events lie near the span of the gate, here or in the references, on every marker."""
    low, high = np.fmin(own[:, 0], expected[:, 0]), np.fmax(own[:, -1], expected[:, -1])
    margin = MARGIN * (high - low) + LEAST_MARGIN
    return ((events >= low - margin) & (events <= high + margin)).all(axis=1)
