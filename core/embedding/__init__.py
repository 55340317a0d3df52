"""Sets of events as the means of their random Fourier features."""

from typing import TYPE_CHECKING

from .backends import (
    Backend,
    bandwidth_grid,
    choose_backend,
    describe_device,
    device_key,
    embed,
    nearest,
    stratum_sums,
    sweep_sums,
)
from .bandwidth import (
    bandwidth_table,
    current_sigma,
    curve_notes,
    curves,
    own_curves,
    suggested_bandwidth,
)
from .distances import choose_sigma, delta_min, gate_distances, lambda_min
from .features import draw_directions, feature_map
from .gates import (
    Features,
    array_name,
    device_report,
    embed_samples,
    gate_embeddings,
    gate_quantiles,
    gate_sweep,
    label_embeddings,
    sample_embedding,
    sigma_grid,
)
from .heatmaps import (
    BY_CLUSTER,
    BY_NAME,
    FEW_EVENTS,
    clustered,
    distances_table,
    gate_matrix,
    nearest_gates,
    orderings,
    require_gates,
    require_several,
    sorted_samples,
)
from .map import DEFAULT_PERPLEXITY, MOST_LIVE_GATES, GateMap, gate_map
from .marginals import BINS, HIGH, LOW, QUANTILES, histogram_quantiles, marker_histograms

if TYPE_CHECKING:  # It imports torch, which is optional and slow to load.
    from .torch_device import Device

__all__ = ["delta_min", "embed", "gate_distances", "lambda_min"]
