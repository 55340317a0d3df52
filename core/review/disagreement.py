"""Where a sample's own gates and the references' vote part, event by event."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats
from ..transfer import GatedSample, GateHierarchy, Transfer
from .quantiles import expected_quantiles, gate_quantiles

MARGIN, LEAST_MARGIN = 0.25, 0.03
"""How far beyond a gate's span an event can still belong to it: a share of the span, and more."""
MOST, ALL = 4, 20
"""An event counts as these powers of the vote against it, so half at a vote of 84% and of 97%.
Unlike a count of the events past some majority, such a sum hardly moves when the vote does."""
_STRAY = 0.05
"""A smaller vote adds nothing to either power."""


@dataclass(frozen=True)
class Disputes:
    """The events in dispute, added up for each gate.

    Attributes
    ----------
    size
        Events in the gate that could be judged.
    extra, sure_extra
        Those that `MOST`, and that `ALL`, of the references would leave out.
    lost, sure_lost
        Events outside the gate that they would put in, whatever other gate holds them.
    beyond
        Gates × 2 markers: the lost events below, and then above, the gate's range on each marker.
    """

    size: Floats
    extra: Floats
    sure_extra: Floats
    lost: Floats
    sure_lost: Floats
    beyond: Floats


@dataclass(frozen=True)
class Disagreement:
    """A sample's gates against the vote. The tables of gates × events run from 0 to 1.

    Attributes
    ----------
    own, expected
        Gates × markers × levels: each gate's quantiles, and where the references would have it.
    votes
        The share of the vote for putting an event in a gate.
    judged
        How clearly both sides put it in the gate's parent, so that a wrong parent leaves no trace
        on its children.
    against
        The share of the vote for taking it out of the gate, or for adding it.
    """

    sample: GatedSample
    hierarchy: GateHierarchy
    own: Floats
    expected: Floats
    votes: Floats
    judged: Floats
    against: Floats

    def extra(self, gate: int) -> Bools:
        """The events that a majority would take out of a gate."""
        return (self.against[gate] > 0.5) & self.sample.membership[gate]

    def lost(self, gate: int) -> Bools:
        """Those that it would add."""
        return (self.against[gate] > 0.5) & ~self.sample.membership[gate]

    @cached_property
    def disputes(self) -> Disputes:
        sums = zip(*map(self._sums, range(len(self.own))), strict=True)
        return Disputes(*map(np.array, sums))

    def _sums(self, gate: int) -> tuple[Floats, ...]:
        weights, inside = self.sample.weights * self.judged[gate], self.sample.membership[gate]
        rows = np.flatnonzero(self.against[gate])
        counted = weights[rows] * self.against[gate, rows].astype(float) ** [[MOST], [ALL]]
        extra, lost = counted * inside[rows], counted * ~inside[rows]
        events, (low, *_, high) = self.sample.events[rows], self.own[gate].T
        # Negated, so that everything is beyond an empty gate, whose range is NaN.
        beyond = lost[0] @ ~np.hstack([events >= low, events <= high])
        return weights @ inside, *extra.sum(axis=1), *lost.sum(axis=1), beyond


def find_disagreement(sample: GatedSample, transfer: Transfer) -> Disagreement:
    """Compare a sample's gates with a transfer that was fitted to it."""
    found = transfer.as_cast(each=0).probabilities(sample.events)
    votes, in_parent = np.ascontiguousarray(found.gates.T), np.ascontiguousarray(found.parents.T)
    hierarchy, inside = transfer.hierarchy, sample.membership
    own = gate_quantiles(sample.events, sample.weights, inside)
    expected, parents = expected_quantiles(transfer), hierarchy.parents_among(sample.drawn)
    judged = (inside[parents] | (parents < 0)[:, None]) * _majority(in_parent)
    against = np.abs(inside - (votes / in_parent.clip(min=1e-6)).clip(max=1))
    against *= (judged > 0) & (against > _STRAY)
    claimed = _majority(votes)
    confirmed, wanted = inside * claimed, claimed * sample.weights.astype(np.float32)
    # One gate is apart from another if they share no event, and not merely because one is empty.
    apart = (confirmed @ inside.T == 0) & (confirmed @ wanted.T < wanted.sum(axis=1) / 2)
    # References without a population gate its events by guesswork: where those that have it
    # confirm this sample's gate, or where no sample's gate has such events, nothing is lost.
    against *= inside | (apart.T @ confirmed == 0)
    for gate, row in enumerate(against):
        rows = np.flatnonzero(row * ~inside[gate])
        row[rows] *= _in_range(sample.events[rows], own[gate], expected[gate])
    return Disagreement(sample, hierarchy, own, expected, votes, judged, against)


def _majority(votes: Floats) -> Floats:
    """Zero up to half of the vote, rising to one for all of it."""
    return np.clip(2 * votes - 1, 0, 1)


def _in_range(events: Floats, own: Floats, expected: Floats) -> Bools:
    """Whether events lie near the span of the gate, here or in the references, on every marker."""
    low, high = np.fmin(own[:, 0], expected[:, 0]), np.fmax(own[:, -1], expected[:, -1])
    margin = MARGIN * (high - low) + LEAST_MARGIN
    return ((events >= low - margin) & (events <= high + margin)).all(axis=1)
