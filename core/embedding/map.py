"""The t-SNE map of all gates."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..cohort import Cohort, cached
from ..errors import CannotAnswer
from ..store.cache import digest
from .distances import gate_distances
from .gates import Embeddings, Features, gate_embeddings
from .heatmaps import require_gates
from .layout import sklearn_layout, tsne_layout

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
    lay_out = _live if len(gates.counts) <= MOST_LIVE_GATES and not sklearn else _stored
    return GateMap(gates, lay_out(cohort, sigma, perplexity, home_sigma, sklearn))


def _layout(
    cohort: Cohort, sigma: float, perplexity: float, home_sigma: float, sklearn: bool
) -> Floats:
    gates, seed, start = gate_embeddings(cohort, sigma), cohort.settings.seed, None
    distances = gate_distances(gates.means, gates.counts).astype(np.float32)
    if sklearn:
        return sklearn_layout(distances, perplexity=perplexity, seed=seed)
    if (sigma, perplexity) != (home_sigma, DEFAULT_PERPLEXITY):
        start = gate_map(cohort, home_sigma, DEFAULT_PERPLEXITY, home_sigma=home_sigma).positions
    return tsne_layout(distances, perplexity=perplexity, seed=seed, start=start)


def _key(cohort: Cohort, *asked: object) -> str:
    samples = [cohort.pipeline.sample_key(sample) for sample in cohort.gated]
    return digest(samples, cohort.gates, cohort.index.columns, Features.of(cohort), asked)


_live, _stored = cached(key=_key)(_layout), cached(key=_key, stage="Laying out the map")(_layout)
