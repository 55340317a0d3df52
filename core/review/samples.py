"""A gated sample as the review sees it, and its thinning to a few thousand telling events."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, Ints

LEVELS = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
"""The quantiles by which a gate is summarised on each marker."""
MEDIAN = 3

INSIDE, AROUND, ANYWHERE = 300, 100, 600
"""Events kept within each gate, for each e-fold of distance rank outside it, and at large."""


@dataclass(frozen=True)
class GatedSample:
    """Scaled events of one sample, or a weighted subsample of them, and its gates.

    Attributes
    ----------
    events
        Events x markers.
    weights
        How many of the sample's events each row stands for.
    membership
        Gates x events, in the cohort's order of gates. A child's events are also its parent's.
    counts
        Events in each gate, in the whole sample.
    drawn
        Whether the sample has each gate at all. A gate can be drawn and empty.
    total
        Events in the whole sample.
    """

    events: Floats
    weights: Floats
    membership: Bools
    counts: Ints
    drawn: Bools
    total: int

    @classmethod
    def from_membership(cls, events: Floats, membership: Bools) -> "GatedSample":
        """A whole sample, in which a gate without events counts as not drawn."""
        counts = membership.sum(axis=1)
        return cls(events, np.ones(len(events)), membership, counts, counts > 0, len(events))


def weighted_quantiles(events: Floats, weights: Floats) -> Floats:
    """The quantiles ``LEVELS`` of each marker (markers x levels); NaN without events."""
    if not len(events):
        return np.full((events.shape[1], len(LEVELS)), np.nan)
    return np.quantile(events, LEVELS, axis=0, weights=weights, method="inverted_cdf").T


def gate_quantiles(sample: GatedSample) -> Floats:
    """Gates x markers x levels."""
    return np.array(
        [
            weighted_quantiles(sample.events[rows], sample.weights[rows])
            for rows in sample.membership
        ]
    )


def thin(sample: GatedSample, *, seed: int = 0) -> GatedSample:
    """A weighted subsample that is rich in each gate's events and in those just outside it.

    Those are the events on which two ways of gating disagree. Weighted sums over the result are
    unbiased, whatever the size of the gate.
    """
    by_marker = np.ascontiguousarray(sample.events.T, dtype=np.float32)
    # The events that an empty gate should hold could lie anywhere.
    at_large = ANYWHERE * (1 if sample.membership.any(axis=1).all() else 8)
    chance = at_large * sample.weights / sample.total
    for inside in sample.membership:
        if inside.any():
            np.maximum(chance, _chance_for_gate(by_marker, inside), out=chance)
    # A stream of its own: events simulated from the same seed would follow the same draws.
    draws = np.random.default_rng([seed, 2**31 - 1]).random(len(chance))
    rows = np.flatnonzero(draws < chance)
    return replace(
        sample,
        events=np.ascontiguousarray(sample.events[rows], dtype=np.float32),
        weights=sample.weights[rows] / np.minimum(chance[rows], 1),
        membership=sample.membership[:, rows],
    )


def _chance_for_gate(by_marker: Floats, inside: Bools) -> Floats:
    """Even within the gate; outside, falling as one over the rank of the distance from it."""
    members = np.flatnonzero(inside)
    size = len(members)
    some = by_marker[:, members[:: max(1, size // 2000)]]
    distance = np.zeros(len(inside), np.float32)
    for values, centre, spread in zip(by_marker, some.mean(axis=1), some.std(axis=1), strict=True):
        # The logarithm keeps events near that differ from the gate on one marker only.
        distance += np.log1p(np.square((values - centre) / max(spread, np.float32(0.02))))
    distance[members] = np.inf
    chance = np.empty(len(inside))
    chance[np.argsort(distance)] = AROUND / np.maximum(np.arange(len(inside)), size)
    chance[members] = INSIDE / size
    return chance
