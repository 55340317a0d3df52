"""From the transfer's probabilities to each population's nodes, or to its events one by one."""

from dataclasses import dataclass

import numpy as np

from ..agreement import f1
from ..arrays import Bools, Floats, Ints
from ..embedding import Backend
from ..sampling.dendrogram import Dendrogram
from ..sampling.search import nearest_neighbours, nearest_point
from ..transfer import UNGATED, Labeller
from .density_tree import DensityTree
from .matching import agreement

NODE_COST = 0.01
"""A further node must remove this share of the remaining disagreement, so proposals stay short."""
LEAST_SHORTFALL = 0.03
"""A nearly perfect proposal counts as this far from perfect, or it would take every stray leaf."""
ROUNDS = 8
"""The most times that the nodes are chosen again with the F1 of the last choice."""
CONFIDENT = 0.85
"""No proposal this confident had an F1 below 0.6 on the public cohorts."""
LEAST_CONFIDENCE, FEWEST_EVENTS = 0.2, 5
"""With less than either, a population is not found."""
DEPLETED, DEPLETED_CONFIDENCE, DEPLETED_EVENTS = 0.2, 0.8, 20
"""The edge of a neighbour always draws some votes. So a population that is this much rarer than in
any reference counts as found only if it has a convincing node of its own."""
NEIGHBOURS, SURE = 12, 0.9
"""Among this many landmarks that all have one label with this chance, no vote is needed."""


def select_nodes(
    hierarchy: Dendrogram, expected: Floats, sizes: Floats | Ints, *, node_cost: float = NODE_COST
) -> list[tuple[int, ...]]:
    """For each population, the nodes that together have the best expected F1.

    Parameters
    ----------
    expected
        The events of each population that each leaf is thought to hold (leaves × populations).
    sizes
        All the events of each leaf.
    node_cost
        The share of a population's shortfall from an F1 of 1 that a further node must remove.
    """
    hits, sizes = hierarchy.sum_up(expected), hierarchy.sum_up(sizes)
    totals = np.maximum(hits[-1], 1e-9)
    scores, denominators = np.full(len(totals), 0.6), 2 * totals
    best: list[tuple[int, ...]] = [()] * len(totals)
    best_value = 0.0
    # F1 is a ratio, not a sum over nodes: each round solves its linear approximation exactly.
    for _ in range(ROUNDS):
        costs = node_cost * np.maximum(1 - scores, LEAST_SHORTFALL)
        gains = (2 * hits - scores * sizes[:, None]) / denominators - costs
        nodes, owners = _best_disjoint(hierarchy, gains)
        chosen = [nodes[owners == population] for population in range(len(totals))]
        held = np.bincount(owners, sizes[nodes], len(totals))
        reached = f1(np.bincount(owners, hits[nodes, owners], len(totals)), held, totals)
        value = reached.sum() - node_cost * np.maximum(1 - reached, LEAST_SHORTFALL)[owners].sum()
        if value > best_value:
            best, best_value = [tuple(own.tolist()) for own in chosen], value
        scores = 0.3 * scores + 0.7 * reached
        denominators = 0.3 * denominators + 0.7 * (held + totals)
    return best


@dataclass(frozen=True)
class ProposedNodes:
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
    proposals: tuple[ProposedNodes, ...]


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
            proposals.append(ProposedNodes(False))
        elif whole < LEAST_CONFIDENCE:
            proposals.append(ProposedNodes(True, refined_confidence=refined))
        else:
            proposals.append(ProposedNodes(True, nodes, whole, refined))
    unfamiliar = np.bincount(leaves, weights * ~familiar, n_leaves).astype(float)
    return Labelling(sums, unfamiliar, tuple(proposals))


@dataclass(frozen=True)
class Refiner:
    """The references vote on an event, unless it lies among landmarks of which they are sure."""

    tree: DensityTree
    labeller: Labeller
    landmark_labels: Ints
    settled: Bools

    def labels(self, events: Floats, backend: Backend | None = None) -> Ints:
        """Each event's population, or -1."""
        nearest = self.tree.shortlists.nearest(events, self.tree.landmarks.points)
        labels = self.landmark_labels[nearest]
        unsettled = np.flatnonzero(~self.settled[nearest])
        if len(unsettled):
            labels[unsettled] = likeliest(_chances(self.labeller, events[unsettled], backend))
        return labels


def refiner(tree: DensityTree, labeller: Labeller, backend: Backend | None = None) -> Refiner:
    """Prepare to label any chunk of the tree's sample."""
    points = tree.landmarks.points
    chances = _chances(labeller, points, backend)
    labels = likeliest(chances).astype(np.int16)
    sure = np.maximum(chances.max(axis=1), 1 - chances.sum(axis=1)) >= SURE
    clusters, _ = nearest_point(points, tree.shortlists.centres)
    near, _ = nearest_neighbours(points, min(NEIGHBOURS, len(points)), clusters)
    return Refiner(tree, labeller, labels, (sure[near] & (labels[near] == labels[:, None])).all(1))


def _best_disjoint(hierarchy: Dendrogram, gains: Floats) -> tuple[Ints, Ints]:
    """The nodes, none inside another, and their populations, with the largest sum of gains."""
    whole = gains.max(axis=1, initial=0).tolist()
    value, children = list(whole), hierarchy.children.tolist()
    for node, (left, right) in enumerate(children, hierarchy.n_leaves):
        value[node] = max(whole[node], value[left] + value[right])
    nodes, pending = [], [hierarchy.root]
    while pending:
        node = pending.pop()
        if value[node] > whole[node]:
            pending += children[node - hierarchy.n_leaves]
        elif whole[node] > 0:
            nodes.append(node)
    found = np.array(sorted(nodes, reverse=True), np.int64)
    return found, np.array([gains[node].argmax() for node in found], np.int64)


def _chances(labeller: Labeller, events: Floats, backend: Backend | None) -> Floats:
    found = labeller.probabilities(events, backend)
    return population_chances(found.labels, found.familiar)
