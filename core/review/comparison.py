"""One sample gated again by its references: all that the review keeps of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..transfer import ReferenceEnsemble
from .disagreement import Disagreement, Disputes, find_disagreement
from .reasons import Reason, Reasons
from .scores import is_undisputed

FEWEST_VOTERS = 2
"""With one reference, nothing tells whose gate is the wrong one."""


@dataclass(frozen=True)
class Comparison(Disputes):
    """Events in dispute and the words for them, for each gate.

    Attributes
    ----------
    voters
        The names of the references that voted, those with the most say first.
    excess, loss
        What the gate holds and should not, and what it lacks.
    defining
        The markers that set the gate apart from the rest of its parent, the clearest first.
    """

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
    """Add up and describe the disputed events of the reference at ``place``.

    The few most alike vote first. Where they dispute nothing, the others are not asked.
    """
    gates = range(len(ensemble.hierarchy.names))
    if not candidates:
        none, silent = np.zeros(len(gates)), [Reason(0, "", ())] * len(gates)
        beyond, order = np.zeros((len(gates), len(markers), 2)), list(range(len(markers)))
        nobody, orders = [()] * len(gates), [order] * len(gates)
        return Comparison(
            none, none, none, none, none, none, beyond, nobody, silent, silent, orders
        )
    few = ensemble.fewest(ensemble.references[place].quantiles, candidates)
    found, voters = regate(ensemble, place, few, quorum)
    if len(few) < len(candidates) and not is_undisputed(found.disputes):
        found, voters = regate(ensemble, place, candidates, quorum)
    reasons = Reasons(found, markers)
    return Comparison(
        **vars(found.disputes),
        voters=voters,
        excess=[reasons.excess(gate) for gate in gates],
        loss=[reasons.loss(gate) for gate in gates],
        defining=[reasons.defining_markers(gate, voted=bool(voters[gate])) for gate in gates],
    )
