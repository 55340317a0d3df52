"""A sample's density tree, what its nodes are made of, and the nodes that become gates."""

from .clusters import Cluster, accepted_cluster, marker_profile, nodes_cluster, refined_cluster
from .data import SampleTree, leaf_counts, leaf_sums, manual_gates, sample_tree
from .decisions import (
    Choice,
    accept,
    accepted_gates,
    accepted_nodes,
    gate_name,
    node_events,
    open_populations,
    open_proposals,
    withdraw,
)
from .dendrogram import Dendrogram
from .estimates import chosen_nodes, node_proportions, observed_proportions
from .labels import labelling, reference_samples
from .proposals import CONFIDENT, Labelling, ProposedNodes
from .recovery import best_nodes_table, recovery_table, scored_samples
from .scores import RECOVERED_F1, agreement
from .table import tree_table
