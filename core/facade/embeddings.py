"""Which gates are alike? The bandwidth, the distances and the map."""

from ..study.bandwidth import (
    bandwidth_table,
    current_sigma,
    curve_notes,
    curves,
    suggested_bandwidth,
)
from ..study.distances import (
    BY_CLUSTER,
    BY_DATE,
    BY_NAME,
    FEW_EVENTS,
    clustered,
    distances_table,
    gate_matrix,
    nearest_gates,
    orderings,
    require_several,
    sorted_samples,
)
from ..study.gate_embeddings import device_report, embed_samples, gate_embeddings
from ..study.gate_map import DEFAULT_PERPLEXITY, MOST_LIVE_GATES, GateMap, gate_map

__all__ = [
    "BY_CLUSTER", "BY_DATE", "BY_NAME", "DEFAULT_PERPLEXITY", "FEW_EVENTS", "MOST_LIVE_GATES",
    "GateMap", "bandwidth_table", "clustered", "current_sigma", "curve_notes", "curves",
    "device_report", "distances_table", "embed_samples", "gate_embeddings", "gate_map",
    "gate_matrix", "nearest_gates", "orderings", "require_several", "sorted_samples",
    "suggested_bandwidth",
]  # fmt: skip
