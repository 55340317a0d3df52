"""Where a marker has no signal, so that any curve would invent values."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from ..arrays import Bools, Floats, Ints

_EXTREMES = (0.001, 0.999)
_CONSTANT = 0.01  # of a marker's range
# Of the usual span: too little for the steepest curve, and little enough to be negatives alone.
_FLAT, _NARROW = 0.2, 0.7
# Correlations with the other markers count from this length, and are lost below this share of it.
_PATTERN, _LOST = 0.3, 0.25


def signals(samples: Sequence[Floats], batches: Ints) -> Bools:
    """Samples × markers: whether there is anything for a curve to move.

    There is not in a sample whose values are constant, nor in a batch whose stain failed. That
    batch's values span less than usual, and do not go with the other markers as they usually do.
    A dim stain still does.
    """
    pooled = [
        np.concatenate(list(compress(samples, batches == batch))).clip(-0.5, 1.5)
        for batch in range(batches.max() + 1)
    ]
    spans = np.array([np.ptp(np.quantile(events, _EXTREMES, axis=0), axis=0) for events in pooled])
    patterns = np.array([_correlations(events) for events in pooled])
    usual = np.argsort(spans, axis=0)[len(spans) // 2], np.arange(spans.shape[1])
    strength = np.sum(patterns[usual] ** 2, axis=-1)
    lost = (strength > _PATTERN**2) & (np.sum(patterns * patterns[usual], -1) < _LOST * strength)
    failed = spans < np.where(lost, _NARROW, _FLAT) * spans[usual].clip(max=1)
    return np.array([np.ptp(events, axis=0) > _CONSTANT for events in samples]) & ~failed[batches]


def _correlations(events: Floats) -> Floats:
    """Markers × markers, with 0 on the diagonal and for a constant marker."""
    standard = (events - events.mean(axis=0)) / events.std(axis=0).clip(min=_CONSTANT)
    return standard.T @ standard / len(events) * (1 - np.eye(events.shape[1]))
