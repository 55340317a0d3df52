"""From votes on the landmarks to each leaf's composition and each population's nodes."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from .agreement import agreement
from .density_tree import DensityTree
from .selection import select_nodes
from .transfer import Transfer

CONFIDENT = 0.85
LEAST_CONFIDENCE = 0.2
FEWEST_EVENTS = 5
# The edge of a neighbour always draws some votes. So a population that is this much rarer than in
# any teacher counts as found only if it has a convincing node of its own.
DEPLETED, DEPLETED_CONFIDENCE, DEPLETED_EVENTS = 0.2, 0.8, 20


@dataclass(frozen=True)
class Proposal:
    """Where a population is in a sample.

    A confidence is the F1 with a manual gate that the teachers' votes lead one to expect. A
    population that is ``found`` but has no ``nodes`` lies along a continuum: only its refinement,
    event by event, can be offered.
    """

    found: bool
    nodes: tuple[int, ...] = ()
    confidence: float = 0.0
    refined_confidence: float = 0.0


@dataclass(frozen=True)
class Labelling:
    """What the teachers make of a tree.

    Attributes
    ----------
    expected
        The events of each population in each leaf (leaves × populations).
    unfamiliar
        The events in each leaf that are unlike any of the teachers'.
    """

    expected: Floats
    unfamiliar: Floats
    proposals: tuple[Proposal, ...]


def likeliest(chances: Floats) -> Ints:
    """Each event's likeliest population, or -1 where that is none of them."""
    return np.column_stack([1 - chances.sum(axis=1), chances]).argmax(axis=1) - 1


def label_tree(tree: DensityTree, leaf_sizes: Ints, transfer: Transfer) -> Labelling:
    """Let the teachers vote on the landmarks, and propose nodes that do not overlap."""
    chances, familiar = transfer.vote(tree.landmarks.points)
    leaves, n_leaves = tree.landmark_leaves, tree.hierarchy.n_leaves
    weights = tree.landmarks.weights
    weights = weights * (leaf_sizes / np.bincount(leaves, weights, n_leaves))[leaves]
    votes = np.column_stack([chances, ~familiar]) * weights[:, None]
    sums = np.zeros((n_leaves, votes.shape[1]))
    np.add.at(sums, leaves, votes)
    expected, unfamiliar = sums[:, :-1], sums[:, -1]
    totals = expected.sum(axis=0)
    labels = likeliest(chances)

    proposals = []
    selected = select_nodes(tree.hierarchy, expected, leaf_sizes)
    for population, nodes in enumerate(selected):
        inside: Bools = tree.hierarchy.leaves_of(nodes)
        taken = labels == population
        sizes = np.array([leaf_sizes[inside].sum(), weights[taken].sum()])
        shared = [expected[inside, population].sum(), weights[taken] @ chances[taken, population]]
        whole, refined = agreement(np.array(shared), sizes, totals[population]).f1.tolist()
        if sizes[1] < DEPLETED * transfer.least_shares[population] * leaf_sizes.sum():
            found = whole >= DEPLETED_CONFIDENCE and sizes[0] >= DEPLETED_EVENTS
        else:
            found = max(whole, refined) >= LEAST_CONFIDENCE and sizes[1] >= FEWEST_EVENTS
        if not found:
            proposals.append(Proposal(False))
        elif whole < LEAST_CONFIDENCE:
            proposals.append(Proposal(True, refined_confidence=refined))
        else:
            proposals.append(Proposal(True, nodes, whole, refined))
    return Labelling(expected, unfamiliar, tuple(proposals))
