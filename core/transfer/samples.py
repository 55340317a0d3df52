"""A cohort's gates and a gated sample as arrays, and the few events that show the gates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..sampling.priority import subsample
from .parameters import Parameters

_DESCRIBING_EVENTS = 2000
"""Events of a gate that give its centre and width."""


@dataclass(frozen=True)
class GateHierarchy:
    """Gates in the cohort's order.

    Attributes
    ----------
    names
        What each gate is called in a sentence.
    parents
        The position of each gate's parent, or -1.
    """

    names: tuple[str, ...]
    parents: Ints

    @classmethod
    def flat(cls, names: tuple[str, ...]) -> "GateHierarchy":
        """Gates without parents."""
        return cls(names, np.full(len(names), -1))

    @cached_property
    def within(self) -> Bools:
        """Gates × gates: ``within[a, b]`` says that ``a`` is a descendant of ``b``."""
        within, above = np.zeros((len(self.names),) * 2, bool), self.parents
        while (above >= 0).any():
            within[np.flatnonzero(above >= 0), above[above >= 0]] = True
            above = np.where(above >= 0, self.parents[above], -1)
        return within

    def parents_among(self, drawn: Bools) -> Ints:
        """Each gate's nearest ancestor among the gates that a sample has, or -1."""
        parents = self.parents
        while (skipped := (parents >= 0) & ~drawn[parents]).any():
            parents = np.where(skipped, self.parents[parents], parents)
        return parents

    def with_descendants(self, marked: Bools) -> Bools:
        """Marks (... × gates) passed down to everything within a marked gate."""
        return marked | (marked @ self.within.T)


@dataclass(frozen=True)
class GatedSample:
    """Scaled events of one sample, or a weighted subsample of them, and its gates.

    A *stratum* is the set of events that are in exactly the same gates.

    Attributes
    ----------
    events
        Events × markers, each scaled to span about 0 to 1.
    weights
        How many of the sample's events each row stands for.
    strata
        Each event's stratum.
    members
        Strata × gates. A child's events are also its parent's.
    drawn
        Whether the sample has each gate at all. A gate can be drawn and empty.
    """

    events: Floats
    weights: Floats
    strata: Ints
    members: Bools
    drawn: Bools

    @classmethod
    def from_membership(cls, events: Floats, membership: Bools) -> "GatedSample":
        """A whole sample from gates × events. A gate without events counts as not drawn."""
        packed = np.ascontiguousarray(np.packbits(membership, axis=0).T)
        patterns = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, strata = np.unique(patterns, return_index=True, return_inverse=True)
        members = membership[:, first].T
        return cls(events, np.ones(len(events)), strata, members, members.sum(axis=0) > 0)

    @cached_property
    def membership(self) -> Bools:
        """Gates × events."""
        return self.members.T[:, self.strata]

    @cached_property
    def sizes(self) -> Floats:
        """The events in each stratum of the whole sample."""
        return np.bincount(self.strata, self.weights, len(self.members)).astype(float)

    @cached_property
    def counts(self) -> Ints:
        """The events in each gate of the whole sample."""
        return (self.sizes @ self.members).round().astype(int)


def weighted_quantiles(events: Floats, weights: Floats, levels: Floats) -> Floats:
    """Sets × markers × levels, for sets of events given as weights (sets × events).

    An empty set has NaN.
    """
    markers = np.arange(events.shape[1])[:, None]
    found = np.full((len(weights), len(markers), len(levels)), np.nan)
    for own, row in zip(weights, found, strict=True):
        if len(members := np.flatnonzero(own)):
            values, shares = events[members].T.copy(), own[members] / own[members].sum(dtype=float)
            if shares.min() == shares.max():  # Sorting values is much quicker than ordering them.
                row[:] = np.sort(values)[:, (levels * len(members)).astype(int)]
                continue
            order = values.argsort(axis=1)
            # The shares add up to 1, so one running sum passes through all the markers in turn.
            places = np.searchsorted(shares[order].cumsum(), markers + levels)
            row[:] = values[markers, order.ravel()[places]]
    return found


def thin(sample: GatedSample, parameters: Parameters) -> GatedSample:
    """A weighted subsample that is rich in each gate's events and in those just outside it.

    Those are the events that place a boundary, and on which two ways of gating disagree. Every
    stratum keeps its exact total weight, however small it is.
    """
    by_marker = np.ascontiguousarray(sample.events.T, dtype=np.float32)
    chance = parameters.events_at_large * sample.weights / sample.weights.sum()
    if chance.min() < 1:
        for column in sample.members.T[sample.counts > 0][: parameters.most_strata]:
            ranks = _distance_ranks(by_marker, column[sample.strata], parameters)
            np.maximum(chance, parameters.events_a_gate / ranks, out=chance)
    size = round(float(chance.clip(max=1).sum()))
    rows, weights = subsample(
        sample.weights, size, importance=chance, groups=sample.strata, seed=parameters.seed
    )
    events = np.ascontiguousarray(sample.events[rows], dtype=np.float32)
    return replace(sample, events=events, weights=weights, strata=sample.strata[rows])


def _distance_ranks(by_marker: Floats, inside: Bools, parameters: Parameters) -> Floats:
    """Each event's rank by distance from a gate, but at least the gate's size.

    So events on both sides of the boundary are kept alike, which leaves the boundary unbiased.
    """
    members = np.flatnonzero(inside)
    ranks = np.full(len(inside), float(max(len(members), 1)))
    if len(members) / len(inside) > parameters.events_a_gate / parameters.events_at_large:
        return ranks  # the even draw keeps more of such a gate than it asks for
    some = by_marker[:, members[:: 1 + len(members) // _DESCRIBING_EVENTS]]
    widths = some.std(axis=1).clip(min=parameters.least_width / 2)
    # The logarithm keeps events near that differ from the gate on one marker only.
    distance = np.log1p(np.square((by_marker - some.mean(axis=1)[:, None]) / widths[:, None])).sum(
        0
    )
    distance[members] = np.inf
    ranks[np.argsort(distance)] = np.maximum(np.arange(len(inside)), len(members))
    ranks[members] = len(members)
    return ranks
