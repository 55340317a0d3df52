"""How many of a sample's events look like each population."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..sampling.priority import random_stream
from ..transfer import Transfer

LEVELS = np.array([0.1, 0.5, 0.7, 0.9])
"""Chances at which events are counted. Those between the first and another are its surroundings."""
EVENTS_AT_LARGE = 30_000
"""Events labelled evenly, which is plenty for a common population."""
EVENTS_NEARBY = 20_000
"""Events labelled around each rare population: all of them, unless it lies in a crowd."""
RARE_SHARE = 0.05
"""A population whose neighbourhood holds more of the sample is seen well in the even draw."""
NEARBY_WIDTHS = 2.0
"""The root mean square distance, in a population's own widths, that holds nearly all of it."""
_LEAST_WIDTH = 0.02  # of a marker's range: a gate of a few events seems narrower than it is
SMALL_SHIFT, LARGE_SHIFT = 0.03, 0.08
"""Of a marker's range. Between them, the gates as drawn lose their say: the cells have left."""


@dataclass(frozen=True)
class Evidence:
    """A sample's events by how much they look like each population.

    Attributes
    ----------
    like
        Populations × `LEVELS`: the events whose chance of the population is above the level.
    seen
        The same, but none stands for more than its population's ``grain``. Else one stray event of
        the even draw would pass for dozens.
    hits, sizes
        Those of ``like`` that the sample's own gates put in it, and all that those gates hold.
    grain
        For each population, how many events one labelled event near it stands for.
    total, unfamiliar
        The sample's events, and those of them that are unlike any reference's.
    """

    like: Floats
    seen: Floats
    hits: Floats
    sizes: Floats
    grain: Floats
    total: float
    unfamiliar: float


def gather_evidence(
    transfer: Transfer,
    gates: Ints,
    chunks: Iterable[tuple[Floats, Ints]],
    points: Floats,
    weights: Floats,
    *,
    seed: int = 0,
) -> Evidence:
    """Label a sample's events: some of the crowd, and all that lie where a rare population would.

    Only the references' gates have a say. A mixture would hand the place of a missing population to
    its neighbour's tail.

    Parameters
    ----------
    gates
        Each population's place among the transfer's gates.
    chunks
        All the sample's scaled events (events × markers), each with its own label or -1.
    points, weights
        Events that stand for the sample, such as its landmarks.
    """
    centres, widths = (part[gates] for part in transfer.positions())
    precisions, total = widths.clip(min=_LEAST_WIDTH) ** -2, float(weights.sum())

    def nearby(events: Floats) -> Floats:
        squares = np.square(events) @ precisions.T - 2 * events @ (centres * precisions).T
        squares += (np.square(centres) * precisions).sum(axis=1)
        return (squares < NEARBY_WIDTHS**2 * events.shape[1]).astype(np.float32)

    crowds, even = weights @ nearby(points), min(EVENTS_AT_LARGE / total, 1)
    rates = np.where(crowds < RARE_SHARE * total, EVENTS_NEARBY / crowds.clip(min=1), 0).clip(
        even, 1
    )
    voters, rng = transfer.as_cast(_say_as_drawn(transfer)), random_stream(seed)
    like, seen, hits = np.zeros((3, len(gates), len(LEVELS)))
    sizes, unfamiliar = np.zeros(len(gates)), 0.0
    for events, labels in chunks:
        chance = (nearby(events) * rates).max(axis=1, initial=even)
        rows = np.flatnonzero(rng.random(len(events)) < chance)
        found, stands_for = voters.probabilities(events[rows]), 1 / chance[rows]
        above = found.labels[:, : len(gates), None] > LEVELS
        own = (labels[rows, None] == np.arange(len(gates))) * stands_for[:, None]
        like += np.einsum("e,epl->pl", stands_for, above)
        seen += np.einsum("ep,epl->pl", np.minimum(stands_for[:, None], 1 / rates), above)
        hits += np.einsum("ep,epl->pl", own, above)
        sizes += own.sum(axis=0)
        unfamiliar += float(stands_for @ ~found.familiar)
    return Evidence(like, seen, hits, sizes, 1 / rates, total, unfamiliar)


def _say_as_drawn(transfer: Transfer) -> float:
    shift = np.abs(transfer.alignments[0].shift).max()
    return float(np.interp(shift, [SMALL_SHIFT, LARGE_SHIFT], [1, 0]))
