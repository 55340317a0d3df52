"""One sample gated again by its references: all that the review keeps of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..transfer.ensemble import ReferenceEnsemble
from .disagreement import Disagreement, find_disagreement, sure
from .reasons import Reason, Reasons

FEWEST_VOTERS = 2
"""With one reference, nothing tells whose gate is the wrong one."""


@dataclass(frozen=True)
class Comparison:
    """Events in dispute and the words for them, for each gate.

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
    voters
        The names of the references that voted, those with the most say first.
    excess, loss
        What the gate holds and should not, and what it lacks.
    defining
        The markers that set the gate apart from the rest of its parent, the clearest first.
    """

    size: Floats
    drawn: Floats
    extra: Floats
    sure_extra: Floats
    lost: Floats
    sure_lost: Floats
    beyond: Floats
    voters: Sequence[Sequence[str]]
    excess: Sequence[tuple[float, str, Sequence[int]]]
    loss: Sequence[tuple[float, str, Sequence[int]]]
    defining: Sequence[Sequence[int]]


def regate(
    ensemble: ReferenceEnsemble, place: int, candidates: Sequence[int], quorum: int = FEWEST_VOTERS
) -> tuple[Disagreement, list[list[str]]]:
    """Gate a reference again by the ``candidates``; also gives each gate's voters."""
    target = ensemble.target(place)
    transfer = ensemble.fit(target, candidates=candidates, validate=False, quorum=quorum)
    gates = range(len(ensemble.hierarchy.names))
    voters = [[transfer.references[at].name for at in transfer.voters(gate)] for gate in gates]
    return find_disagreement(ensemble.references[place].sample(), transfer), voters


def compare(
    ensemble: ReferenceEnsemble,
    place: int,
    candidates: Sequence[int],
    markers: Sequence[str],
    quorum: int = FEWEST_VOTERS,
) -> Comparison:
    """Add up and describe the disputed events of the reference at ``place``."""
    gates = range(len(ensemble.hierarchy.names))
    if not candidates:
        none, silent = np.zeros(len(gates)), [Reason(0, "", ())] * len(gates)
        beyond, order = np.zeros((len(gates), len(markers), 2)), list(range(len(markers)))
        nobody, orders = [()] * len(gates), [order] * len(gates)
        return Comparison(
            none, none, none, none, none, none, beyond, nobody, silent, silent, orders
        )
    found, voters = regate(ensemble, place, candidates, quorum)
    reasons, weights = Reasons(found, markers), found.sample.weights
    return Comparison(
        size=weights @ found.judged,
        drawn=(found.judged + found.lost).sum(axis=0),
        extra=weights @ (found.judged * found.extra),
        sure_extra=weights @ (found.judged * sure(found.extra)),
        lost=weights @ found.lost,
        sure_lost=weights @ sure(found.lost),
        beyond=found.beyond(),
        voters=voters,
        excess=[reasons.excess(gate) for gate in gates],
        loss=[reasons.loss(gate) for gate in gates],
        defining=[reasons.defining_markers(gate, voted=bool(voters[gate])) for gate in gates],
    )
