"""Gate a sample again, the way in which its most similar samples were gated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from .hierarchy import Hierarchy
from .portraits import FEWEST_EVENTS, Portrait, alignment
from .samples import GatedSample

CANDIDATES, VOTERS, FEWEST_VOTERS = 8, 6, 2


@dataclass(frozen=True)
class Regating:
    """The peers' opinion of one sample's events.

    Attributes
    ----------
    votes
        Events x gates: the share of the vote for putting the event in the gate.
    parent_votes
        The same voters on the gate's parent; one for a gate without a parent.
    expected
        Gates x markers x levels: the peers' quantiles, on this sample's scale.
    weights
        Peers x gates: each peer's part in the vote. All zero for a gate with too few voters.
    """

    votes: Floats
    parent_votes: Floats
    expected: Floats
    weights: Floats


def choose_peers(others: Ints, usable: Bools) -> Ints:
    """The first of ``others``, which are in order of likeness, and more for gates that those lack.

    ``usable`` (samples x gates) says which gates can serve as references.
    """
    able = usable[others]
    needed = (able & (able.cumsum(axis=0) <= VOTERS // 2 + 1)).any(axis=1)
    nearest = np.arange(len(others)) < CANDIDATES
    return others[(nearest | needed) & able.any(axis=1)]


def regate(
    sample: GatedSample,
    own: Portrait,
    peers: Sequence[Portrait],
    usable: Bools,
    hierarchy: Hierarchy,
) -> Regating:
    """Let each peer gate the sample, after allowing for the overall shift between the two."""
    events, gates = len(sample.events), len(sample.membership)
    opinions = np.empty((len(peers), events, gates), np.float32)
    quantiles = np.empty((len(peers), *own.quantiles.shape))
    for index, peer in enumerate(peers):
        # A parent is a mixture, whose quantiles move with its make-up; so only the leaves count.
        shared = usable[index] & (own.counts >= FEWEST_EVENTS)
        slope, offset = alignment(own, peer, shared & ~(shared @ hierarchy.within))
        opinions[index] = peer.imitation.apply(sample.events * slope + offset)
        quantiles[index] = (np.nan_to_num(peer.quantiles) - offset[:, None]) / slope[:, None]
    counts = np.array([peer.counts for peer in peers]).reshape(len(peers), gates)
    weights = _voting_weights(sample, opinions, usable, counts).astype(np.float32)
    parent_votes = np.einsum("pg,peg->eg", weights, opinions[:, :, hierarchy.parents])
    parent_votes[:, hierarchy.parents < 0] = 1
    return Regating(
        votes=np.einsum("pg,peg->eg", weights, opinions),
        parent_votes=parent_votes,
        expected=np.einsum("pg,pgml->gml", weights, quantiles),
        weights=weights,
    )


def _voting_weights(sample: GatedSample, opinions: Floats, usable: Bools, counts: Ints) -> Floats:
    """More say for peers that agree on most gates, and that have enough events in this one."""
    if len(opinions) < FEWEST_VOTERS:
        return np.zeros(usable.shape)
    weights = sample.weights.astype(np.float32)
    inside = sample.membership.T * weights[:, None]
    shared = np.einsum("peg,eg->pg", opinions, inside)
    errors = 1 - 2 * shared / (weights @ opinions + inside.sum(axis=0) + 1)
    error = np.ones(len(opinions))
    for peer, compared in enumerate(usable & (sample.counts > 0)):
        # The worst gates are left out, or samples with the same fault would choose each other.
        ranked = np.sort(errors[peer, compared])
        if len(ranked) > 1:
            error[peer] = ranked[: -max(1, len(ranked) // 4)].mean() + 0.01
    say = usable * counts / (counts + 20) / np.square(error)[:, None]
    ranked = -np.sort(-say, axis=0)
    say[say < ranked[min(VOTERS, len(say)) - 1]] = 0
    say = np.minimum(say, ranked[FEWEST_VOTERS - 1])  # no peer decides alone
    return say / np.maximum(say.sum(axis=0), 1e-12)
