"""Intervals from the errors made on held-out samples."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from ..arrays import Floats
from .voting import angle

LEVEL = 0.9
NORMAL = float(ndtri(0.5 + LEVEL / 2))
# A population's own errors count for half of its width once this many samples were held out.
POOLING = 15
INDEPENDENT_POPULATIONS = 3
"""The errors of one sample's populations go together: at most this many count as independent."""
FEWEST_ERRORS = 4
"""Fewer held-out errors give no interval."""


def half_widths(scores: Sequence[Floats], independent: int) -> Floats | None:
    """For each population, the size that 90% of new errors stay below; None if too few are known.

    Parameters
    ----------
    scores
        One row of absolute errors for each held-out sample, NaN where the truth is unknown.
    independent
        How many patients or batches those samples come from. With few, the size of the errors is
        itself uncertain, and Student's t widens the interval accordingly.
    """
    errors = np.array(scores, dtype=float)
    known = np.isfinite(errors)
    if independent < 2 or known.sum() < FEWEST_ERRORS:
        return None
    errors = np.where(known, errors, 0)
    typical = errors.sum() / known.sum() + 1e-12
    totals, counts = errors.sum(axis=0) + POOLING * typical, known.sum(axis=0) + POOLING
    ratios = (errors / ((totals - errors) / (counts - 1)))[known]
    freedom = (independent - 1) * np.clip(errors.shape[1] - 1, 1, INDEPENDENT_POPULATIONS)
    allowance = stdtrit(freedom, 0.5 + LEVEL / 2) / NORMAL
    return np.quantile(ratios, LEVEL) * allowance * totals / counts


def sampling_width(seen: float, total: float) -> float:
    """The half-width, as an angle, that comes from looking at only some of a sample's events."""
    return NORMAL * float(np.sqrt(max(1 / seen - 1 / total, 0))) / 2


def limits(proportions: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """The interval whose half-width is the given angle."""
    centre = angle(proportions)
    low, high = (np.sin(np.clip(centre + side, 0, np.pi / 2)) ** 2 for side in (-widths, widths))
    return np.minimum(low, proportions), np.maximum(high, proportions)
