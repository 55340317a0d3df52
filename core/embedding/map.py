"""The t-SNE map of all gates."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..cohort import Cohort
from ..errors import CannotAnswer
from ..store.cache import Result, digest
from .distances import gate_distances
from .gates import gate_embeddings
from .heatmaps import require_gates
from .layout import sklearn_layout, tsne_layout
from .sample_pass import Embeddings, Features

DEFAULT_PERPLEXITY = 15.0
MOST_LIVE_GATES = 1500
"""A larger map takes too long to follow a slider, so it is cached like any costly result."""


@dataclass(frozen=True)
class GateMap:
    """A position for each gate."""

    gates: Embeddings
    positions: Floats


def gate_map(
    cohort: Cohort, sigma: float, perplexity: float, *, home_sigma: float, sklearn: bool = False
) -> GateMap:
    """The map at ``sigma``, which starts from the one at ``home_sigma`` so that points stay put.

    Every map is thus a function of its settings alone, whatever was shown before it. With
    ``sklearn`` it is scikit-learn's t-SNE, which starts afresh and is always a costly result.
    """
    require_gates(cohort)
    gates = gate_embeddings(cohort, sigma)
    if len(gates.counts) < 3:
        raise CannotAnswer("A map needs three gates that hold events. Add gates or gated samples.")
    at_home = (sigma, perplexity) == (home_sigma, DEFAULT_PERPLEXITY)

    def compute() -> Result:
        distances = gate_distances(gates.means, gates.counts).astype(np.float32)
        seed, start = cohort.settings.seed, None
        if sklearn:
            return {"positions": sklearn_layout(distances, perplexity=perplexity, seed=seed)}
        if not at_home:
            start = gate_map(
                cohort, home_sigma, DEFAULT_PERPLEXITY, home_sigma=home_sigma
            ).positions
        return {"positions": tsne_layout(distances, perplexity=perplexity, seed=seed, start=start)}

    key = digest(
        [(s, cohort.pipeline.sample_key(s)) for s in cohort.gated],
        Features.of(cohort),
        sigma,
        perplexity,
        home_sigma,
        sklearn,
    )
    if len(gates.counts) <= MOST_LIVE_GATES and not sklearn:
        result = cohort.results.memory.get(("map", key), compute)
    else:
        result = cohort.results.cached("map", key, compute, stage="Laying out the map")
    return GateMap(gates, result["positions"])
