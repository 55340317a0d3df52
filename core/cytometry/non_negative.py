"""Non-negative least squares for many events and one matrix, by coordinate descent.

Ions spill by a few percent, so each sweep over the metals gains about two digits. Most of a cell's
metals stay at zero, and cost nothing.
"""

import numpy as np

from ..arrays import Floats
from ..kernels import kernel

_TOLERANCE = 1e-9  # of an event's highest count
_MOST_SWEEPS = 10_000


def non_negative_amounts(counts: Floats, matrix: Floats) -> Floats:
    """Events × dyes: the amounts, none below zero, whose spillover is nearest to ``counts``.

    ``counts`` is events × detectors and ``matrix`` dyes × detectors. An event that lacks a number
    gets NaN.
    """
    with np.errstate(invalid="ignore"):
        amounts: Floats = counts @ np.ascontiguousarray(matrix.T, np.float64)
    _descend(amounts, matrix @ matrix.T)
    return amounts


@kernel()
def _descend(events: Floats, gram: Floats) -> None:
    """Replace each event's products with the rows by its amounts."""
    size = len(gram)
    slopes, steps = np.empty(size), 1 / np.diag(gram)
    for event in events:
        enough = _TOLERANCE * np.abs(event).max()
        if not np.isfinite(event.sum()):
            event[:] = np.nan
            continue
        slopes[:] = event
        event[:] = 0
        for _ in range(_MOST_SWEEPS):
            moved = False
            for dye in range(size):
                step = max(slopes[dye] * steps[dye], -event[dye])
                if abs(step) > enough or (step < 0 and step == -event[dye]):
                    moved = True
                    event[dye] += step
                    for other in range(size):
                        slopes[other] -= step * gram[dye, other]
            if not moved:
                break
