"""Nodes against gates: by their events, and by their embeddings as in the thesis."""

from dataclasses import dataclass

import numpy as np
import scipy

from ..agreement import f1
from ..arrays import Floats, Ints
from ..quantify import solve
from ..sampling.dendrogram import Dendrogram

RECOVERED_F1 = 0.6
"""Below this a population counts as not recovered, as in the thesis (section 5.3)."""


@dataclass(frozen=True)
class Agreement:
    """Precision, recall and F1, each zero where nothing is shared."""

    precision: Floats
    recall: Floats
    f1: Floats


def agreement(shared: Floats | Ints, chosen: Floats | Ints, gated: Floats | Ints) -> Agreement:
    """From the events in both, in the chosen set and in the gate; the three broadcast."""
    precision, recall = (shared / np.maximum(whole, 1e-12) for whole in (chosen, gated))
    return Agreement(precision, recall, f1(shared, chosen, gated))


def node_agreement(node_counts: Floats | Ints, node_sizes: Floats | Ints) -> Agreement:
    """Each node against each gate, from the gates' events in each node, with the root last."""
    return agreement(node_counts, node_sizes[:, None], node_counts[-1])


def count_by_leaf(leaves: Ints, labels: Ints, n_leaves: int, n_populations: int) -> Ints:
    """The events of each population in each leaf. The label -1 is in no population."""
    width = n_populations + 1
    pairs = leaves.astype(np.int64) * width + labels + 1
    return np.bincount(pairs, minlength=n_leaves * width).reshape(n_leaves, width)[:, 1:]


def node_embeddings(hierarchy: Dendrogram, leaf_sums: Floats, leaf_sizes: Floats | Ints) -> Floats:
    """Each node's mean embedding, from the sums of the leaves' features."""
    sizes = np.maximum(hierarchy.sum_up(leaf_sizes), 1)
    means = hierarchy.sum_up(np.asarray(leaf_sums, np.float64))
    means /= sizes[:, None]
    return means


def nearest_nodes(nodes: Floats, references: Floats) -> Ints:
    """For each population, the node whose embedding is nearest to its reference."""
    return scipy.spatial.distance.cdist(nodes, references).argmin(axis=0)


def hybrid_nodes(
    nodes: Floats, references: Floats, scores: Floats, *, floor: float = RECOVERED_F1
) -> Ints:
    """The nearest node among those whose score against the manual gate reaches ``floor``.

    ``scores`` is the F1 or the precision (nodes × populations). Where no node reaches the floor,
    the one with the best score is taken.
    """
    allowed = scores >= np.minimum(floor, scores.max(axis=0))
    return np.where(allowed, scipy.spatial.distance.cdist(nodes, references), np.inf).argmin(axis=0)


def matched_proportions(
    nodes: Floats, references: Floats, *, soft: bool, ungated: Floats | None = None
) -> Floats:
    """Each node's share of each population, by distribution feature matching.

    What a row lacks of 1 is ungated. Soft matching leaves that to unknown cells; hard matching
    must explain every event, with the embedding of the ``ungated`` events where there is one.
    """
    if soft or ungated is None:
        return solve(references, nodes, soft=soft)
    return solve(np.vstack([references, ungated]), nodes, soft=False)[:, :-1]
