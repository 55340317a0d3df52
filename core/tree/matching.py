"""The thesis's use of the tree: label nodes and estimate their proportions from embeddings."""

import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import Floats, Ints
from ..quantify import solve
from .dendrogram import Dendrogram
from .scores import RECOVERED_F1


def node_embeddings(hierarchy: Dendrogram, leaf_sums: Floats, leaf_sizes: Floats | Ints) -> Floats:
    """Each node's mean embedding, from the sums of the leaves' features."""
    sizes = np.maximum(hierarchy.sum_up(leaf_sizes), 1)
    means = hierarchy.sum_up(np.asarray(leaf_sums, np.float64))
    means /= sizes[:, None]
    return means


def nearest_nodes(nodes: Floats, references: Floats) -> Ints:
    """For each population, the node whose embedding is nearest to its reference."""
    return cdist(nodes, references).argmin(axis=0)


def hybrid_nodes(
    nodes: Floats, references: Floats, scores: Floats, *, floor: float = RECOVERED_F1
) -> Ints:
    """The nearest node among those whose score against the manual gate reaches ``floor``.

    ``scores`` is the F1 or the precision (nodes × populations). Where no node reaches the floor,
    the one with the best score is taken.
    """
    allowed = scores >= np.minimum(floor, scores.max(axis=0))
    return np.where(allowed, cdist(nodes, references), np.inf).argmin(axis=0)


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
