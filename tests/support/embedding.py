"""The float64 definition of the embedding, and events to try it on."""

import numpy as np


def exact_sums(events, strata, n_strata, directions, sigma):
    sincos = np.exp(1j * (events.astype(np.float64) @ directions.T) / sigma)
    sums = np.array([sincos[strata == stratum].sum(axis=0) for stratum in range(n_strata)])
    return np.hstack([sums.real, sums.imag]) * np.sqrt(2 / (2 * len(directions)))


def clusters(sizes, markers, *, spread=0.08, skipped=0, seed=0):
    """Shuffled events of one Gaussian stratum for each size, and some of stratum -1."""
    rng = np.random.default_rng(seed)
    strata = rng.permutation(np.repeat(np.arange(-1, len(sizes)), [skipped, *sizes]))
    centres = rng.random((len(sizes), markers))
    events = centres[strata] + spread * rng.standard_normal((len(strata), markers))
    return events.astype(np.float32), strata


def relative_errors(found, right):
    return np.linalg.norm(found - right, axis=-1) / np.maximum(np.linalg.norm(right, axis=-1), 1e-9)
