"""Each marker's own distribution in a set of events: histograms, and quantiles from them.

Histograms add up as sums of features do, so they are gathered in the same pass over the events.
"""

import numpy as np

from ..arrays import Floats, Ints
from ..kernels import kernel

# Scaled markers span 0 to 1, and a rare population can lie as far again outside that. A bin is
# under 1% of the span, a fifth of a tight population's standard deviation.
LOW, HIGH, BINS = -1.0, 2.0, 384
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def marker_histograms(events: Floats, strata: Ints, n_strata: int) -> Ints:
    """Strata × markers × `BINS` counts of scaled events; those of stratum −1 are skipped."""
    histograms = np.zeros((n_strata, events.shape[1], BINS), np.int64)
    _count(np.ascontiguousarray(events, np.float32), strata.astype(np.int64), histograms)
    return histograms


def histogram_quantiles(histograms: Floats | Ints) -> Floats:
    """The `QUANTILES` (last axis) of histograms, taking events to be spread evenly in a bin."""
    running = histograms.cumsum(axis=-1, dtype=np.float64)
    wanted = running[..., -1:] * np.array(QUANTILES)
    bins = (running[..., None, :] < wanted[..., None]).sum(axis=-1)
    inside = np.take_along_axis(histograms, bins, -1)
    beyond = np.take_along_axis(running, bins, -1) - wanted
    with np.errstate(invalid="ignore"):
        return LOW + (bins + 1 - beyond / inside) * (HIGH - LOW) / BINS


@kernel()
def _count(events: Floats, strata: Ints, histograms: Ints) -> None:
    for row in range(len(strata)):
        if strata[row] >= 0:
            for marker in range(events.shape[1]):
                place = (events[row, marker] - LOW) * (BINS / (HIGH - LOW))
                place = (place if place < BINS - 1 else BINS - 1.0) if place > 0 else 0.0
                histograms[np.uintp(strata[row]), marker, np.uintp(place)] += 1
