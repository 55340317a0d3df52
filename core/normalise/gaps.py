"""How much of the batch, and of the differences between specimens, is left."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Bools, Floats

_LEVELS = (np.arange(200) + 0.5) / 200


def marker_quantiles(samples: Sequence[Floats]) -> Floats:
    """Samples × markers × 200 even levels, of arrays of events × markers."""
    return np.array([np.sort(x.T)[:, (_LEVELS * len(x)).astype(int)] for x in samples], np.float64)


def mean_gap(quantiles: Floats, pairs: Bools) -> Floats:
    """Each marker's Wasserstein distance, averaged over pairs of samples; NaN without a pair.

    ``quantiles`` come from `marker_quantiles`, and ``pairs`` is samples × samples.
    """
    pairs, total = np.triu(pairs, 1), np.zeros(quantiles.shape[1])
    for own, others in zip(quantiles, pairs, strict=True):
        total += np.abs(quantiles[others] - own).mean(axis=2).sum(axis=0)
    return total / pairs.sum() if pairs.any() else total * np.nan
