"""One sample gated again by its references: all that the review keeps of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..transfer.ensemble import ReferenceEnsemble
from .disagreement import Disagreement, find_disagreement
from .reasons import Reasons

FEWEST_VOTERS = 2
"""With one reference, nothing tells whose gate is the wrong one."""


@dataclass(frozen=True)
class Comparison:
    """Events in dispute and the words for them, for each gate.

    Attributes
    ----------
    size
        Events in the gate that could be judged.
    extra
        Those of them that the references would leave out.
    taken
        Gates × gates: the extra events that the references would put in each other gate.
    lost
        Events outside the gate that the references would put in, whatever other gate holds them.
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
    extra: Floats
    taken: Floats
    lost: Floats
    beyond: Floats
    voters: Sequence[Sequence[str]]
    excess: Sequence[tuple[float, str, Sequence[int]]]
    loss: Sequence[tuple[float, str, Sequence[int]]]
    defining: Sequence[Sequence[int]]


def regate(
    ensemble: ReferenceEnsemble, place: int, candidates: Sequence[int]
) -> tuple[Disagreement, list[list[str]]]:
    """Gate a reference again by the ``candidates``; also gives each gate's voters."""
    transfer = ensemble.fit(
        ensemble.target(place), candidates=candidates, validate=False, quorum=FEWEST_VOTERS
    )
    gates = range(len(ensemble.hierarchy.names))
    voters = [[transfer.references[at].name for at in transfer.voters(gate)] for gate in gates]
    return find_disagreement(ensemble.references[place].sample(), transfer), voters


def compare(
    ensemble: ReferenceEnsemble, place: int, candidates: Sequence[int], markers: Sequence[str]
) -> Comparison:
    """Add up and describe the disputed events of one reference."""
    gates = range(len(ensemble.hierarchy.names))
    if not candidates:
        none, silent = np.zeros(len(gates)), [(0.0, "", ())] * len(gates)
        beyond, order = np.zeros((len(gates), len(markers), 2)), [range(len(markers))] * len(gates)
        return Comparison(
            none,
            none,
            np.diag(none),
            none,
            beyond,
            [[]] * len(gates),
            silent,
            silent,
            [*map(list, order)],
        )
    found, voters = regate(ensemble, place, candidates)
    reasons, weights = Reasons(found, markers), found.sample.weights
    return Comparison(
        size=weights @ found.judged,
        extra=weights @ found.extra,
        taken=(found.extra * weights[:, None]).T @ found.claimed,
        lost=weights @ found.lost,
        beyond=found.beyond(),
        voters=voters,
        excess=[reasons.excess(gate) for gate in gates],
        loss=[reasons.loss(gate) for gate in gates],
        defining=[reasons.defining_markers(gate, voted=bool(voters[gate])) for gate in gates],
    )
