"""One sample gated again by its references: all that the review keeps of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from ..arrays import Bools
from ..transfer import GatedSample, ReferenceEnsemble, thin
from .disagreement import Disagreement, Disputes, find_disagreement
from .reasons import Reason, Reasons
from .scores import in_doubt

FEWEST_VOTERS = 2
"""With one reference, nothing tells whose gate is the wrong one."""
EVENTS_AT_LARGE, EVENTS_A_GATE = 20_000, 1000
"""A sample in doubt is judged on so many events that it hardly matters which are drawn."""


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


def averaged(draws: Sequence[Comparison]) -> Comparison:
    """The mean disputes of several draws, in the words of the first that found any."""
    if len(draws) == 1:
        return draws[0]

    def words(side: str) -> list[Reason]:
        told = zip(*(getattr(one, side) for one in draws), strict=True)
        return [next((reason for reason in own if reason[1]), own[0]) for own in told]

    names = [field.name for field in fields(Disputes)]
    means = {name: np.mean([getattr(one, name) for one in draws], axis=0) for name in names}
    return replace(draws[0], **means, excess=words("excess"), loss=words("loss"))


def regate(
    ensemble: ReferenceEnsemble,
    place: int,
    candidates: Sequence[int],
    quorum: int = FEWEST_VOTERS,
    sample: GatedSample | None = None,
) -> tuple[Disagreement, list[list[str]]]:
    """Gate a reference's subsample, or another ``sample`` of it, by the ``candidates``.

    Also gives each gate's voters.
    """
    target = ensemble.target(place)
    transfer = ensemble.fit(target, candidates=candidates, validate=False, quorum=quorum)
    gates = range(len(ensemble.hierarchy.names))
    voters = [[transfer.references[at].name for at in transfer.voters(gate)] for gate in gates]
    return find_disagreement(sample or ensemble.references[place].sample(), transfer), voters


def compare(
    ensemble: ReferenceEnsemble,
    place: int,
    candidates: Sequence[int],
    markers: Sequence[str],
    quorum: int,
    whole: Callable[[int], GatedSample],
    draw: int | None,
) -> Comparison:
    """Add up and describe the disputed events of the reference at ``place``.

    Without a ``draw`` this is a glance at its subsample. A draw takes more of the ``whole``
    sample's events, and each after draw 0 learns the references afresh, with other luck.
    """
    gates, silent = range(len(ensemble.hierarchy.names)), Reason(0, "", ())
    if not candidates:
        none, beyond = np.zeros(len(gates)), np.zeros((len(gates), 2 * len(markers)))
        nobody, nothing = [()] * len(gates), [silent] * len(gates)
        orders = [list(range(len(markers)))] * len(gates)
        return Comparison(none, none, none, none, none, beyond, nobody, nothing, nothing, orders)
    ensemble = ensemble.redrawn(draw, whole) if draw else ensemble
    many = replace(
        ensemble.parameters, events_at_large=EVENTS_AT_LARGE, events_a_gate=EVENTS_A_GATE
    )
    sample = None if draw is None else thin(whole(place), many)
    found, voters = regate(ensemble, place, candidates, quorum, sample)
    reasons = Reasons(found, markers)
    told = doubts(found.disputes, found.sample.drawn, voters) & (draw is not None)
    return Comparison(
        **vars(found.disputes),
        voters=voters,
        excess=[reasons.excess(gate) if told[gate] else silent for gate in gates],
        loss=[reasons.loss(gate) if told[gate] else silent for gate in gates],
        defining=[reasons.defining_markers(gate, voted=bool(voters[gate])) for gate in gates],
    )


def doubts(disputes: Disputes, drawn: Bools, voters: Sequence[Sequence[str]]) -> Bools:
    """The gates that could be flagged."""
    return in_doubt(disputes) & drawn & np.array(list(map(bool, voters)))
