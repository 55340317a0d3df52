"""A sample's density tree, what its nodes are made of, and the nodes that become gates."""

from .data import SampleTree, leaf_counts, leaf_sums, manual_gates, sample_tree
from .decisions import (
    Choice,
    Cluster,
    accept,
    accepted_cluster,
    accepted_gates,
    accepted_nodes,
    gate_name,
    marker_profile,
    node_events,
    nodes_cluster,
    open_populations,
    open_proposals,
    refined_cluster,
    withdraw,
)
from .estimates import (
    chosen_nodes,
    labelling,
    node_proportions,
    observed_proportions,
    reference_samples,
)
from .matching import RECOVERED_F1, agreement
from .outlines import Offer, give_shape, shape_offers
from .proposals import CONFIDENT, Labelling, ProposedNodes
from .tables import best_nodes_table, recovery_table, scored_samples, tree_table
