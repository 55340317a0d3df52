"""What is each cluster made of, and which one is the population?"""

from ..sampling.names import steady_choice
from ..study.trees.clusters import (
    Cluster,
    accepted_cluster,
    marker_profile,
    nodes_cluster,
    refined_cluster,
)
from ..study.trees.data import SampleTree, leaf_counts, manual_gates, sample_tree
from ..study.trees.decisions import (
    Choice,
    accept,
    accepted_gates,
    accepted_nodes,
    gate_name,
    open_populations,
    open_proposals,
    undo,
    withdraw,
)
from ..study.trees.estimates import chosen_nodes, node_proportions, observed_proportions
from ..study.trees.proposals import labelling, reference_samples
from ..study.trees.recovery import best_nodes_table, recovery_table, scored_samples
from ..study.trees.table import tree_table
from ..tree.agreement import RECOVERED_F1, agreement
from ..tree.dendrogram import Dendrogram
from ..tree.proposals import CONFIDENT, Labelling, Proposal

__all__ = [
    "CONFIDENT", "RECOVERED_F1", "Choice", "Cluster", "Dendrogram", "Labelling", "Proposal",
    "SampleTree", "accept", "accepted_cluster", "accepted_gates", "accepted_nodes", "agreement",
    "best_nodes_table", "chosen_nodes", "gate_name", "labelling", "leaf_counts", "manual_gates",
    "marker_profile", "node_proportions", "nodes_cluster", "observed_proportions",
    "open_populations", "open_proposals", "recovery_table", "reference_samples", "refined_cluster",
    "sample_tree", "scored_samples", "steady_choice", "tree_table", "undo", "withdraw",
]  # fmt: skip
