"""From the transfer's probabilities to each leaf's make-up and each population's nodes."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..transfer import UNGATED
from .density_tree import DensityTree
from .scores import agreement
from .selection import select_nodes

CONFIDENT = 0.85
"""No proposal this confident had an F1 below 0.6 on the public cohorts."""
LEAST_CONFIDENCE, FEWEST_EVENTS = 0.2, 5
"""With less than either, a population is not found."""
DEPLETED, DEPLETED_CONFIDENCE, DEPLETED_EVENTS = 0.2, 0.8, 20
"""The edge of a neighbour always draws some votes. So a population that is this much rarer than in
any reference counts as found only if it has a convincing node of its own."""


@dataclass(frozen=True)
class Proposal:
    """Where a population is in a sample.

    A confidence is the F1 with a manual gate that the references' votes lead one to expect. A
    population that is ``found`` but has no ``nodes`` lies along a continuum: only its refinement,
    event by event, can be offered.
    """

    found: bool
    nodes: tuple[int, ...] = ()
    confidence: float = 0.0
    refined_confidence: float = 0.0


@dataclass(frozen=True)
class Labelling:
    """What the references make of a tree.

    Attributes
    ----------
    sums
        Leaves × labels: the sums of the landmarks' weighted probabilities. Over all leaves they
        are the sample's proportions.
    unfamiliar
        The events in each leaf that are unlike any of the references'.
    """

    sums: Floats
    unfamiliar: Floats
    proposals: tuple[Proposal, ...]


def population_chances(labels: Floats, familiar: Bools) -> Floats:
    """Events × populations, for proposals: these take no event that is unlike the references'."""
    return labels[:, :UNGATED] * familiar[:, None]


def likeliest(chances: Floats) -> Ints:
    """Each event's likeliest population, or -1 where that is none of them."""
    return np.column_stack([1 - chances.sum(axis=1), chances]).argmax(axis=1) - 1


def label_tree(
    tree: DensityTree, leaf_sizes: Ints, labels: Floats, familiar: Bools, least_shares: Floats
) -> Labelling:
    """Sum the probabilities over the leaves, and propose nodes that do not overlap.

    Parameters
    ----------
    leaf_sizes
        The events in each leaf.
    labels, familiar
        The transfer's `Probabilities` of the tree's landmarks.
    least_shares
        Each population's smallest share of a reference that has it.
    """
    leaves, n_leaves = tree.landmark_leaves, tree.hierarchy.n_leaves

    def by_leaf(values: Floats, weights: Floats) -> Floats:
        return np.column_stack([np.bincount(leaves, one * weights, n_leaves) for one in values.T])

    sums = by_leaf(labels, tree.landmarks.weights)
    weights = tree.landmarks.weights * (leaf_sizes / sums.sum(axis=1))[leaves]
    chances = population_chances(labels, familiar)
    expected, chosen = by_leaf(chances, weights), likeliest(chances)
    totals = expected.sum(axis=0)

    proposals = []
    for population, nodes in enumerate(select_nodes(tree.hierarchy, expected, leaf_sizes)):
        inside, taken = tree.hierarchy.leaves_of(nodes), chosen == population
        sizes = np.array([leaf_sizes[inside].sum(), weights[taken].sum()])
        shared = [expected[inside, population].sum(), weights[taken] @ chances[taken, population]]
        whole, refined = agreement(np.array(shared), sizes, totals[population]).f1.tolist()
        if sizes[1] < DEPLETED * least_shares[population] * leaf_sizes.sum():
            found = whole >= DEPLETED_CONFIDENCE and sizes[0] >= DEPLETED_EVENTS
        else:
            found = max(whole, refined) >= LEAST_CONFIDENCE and sizes[1] >= FEWEST_EVENTS
        if not found:
            proposals.append(Proposal(False))
        elif whole < LEAST_CONFIDENCE:
            proposals.append(Proposal(True, refined_confidence=refined))
        else:
            proposals.append(Proposal(True, nodes, whole, refined))
    unfamiliar = np.bincount(leaves, weights * ~familiar, n_leaves).astype(float)
    return Labelling(sums, unfamiliar, tuple(proposals))
