"""Choose whole nodes for each population, so that no two populations share an event."""

import numpy as np

from ..agreement import f1
from ..arrays import Floats, Ints
from .dendrogram import Dendrogram

NODE_COST = 0.01
"""A further node must remove this share of the remaining disagreement, so proposals stay short."""
LEAST_SHORTFALL = 0.03
"""A nearly perfect proposal counts as this far from perfect, or it would take every stray leaf."""
ROUNDS = 8
"""The most times that the nodes are chosen again with the F1 of the last choice."""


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
