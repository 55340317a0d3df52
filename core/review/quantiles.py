"""Where a gate lies on each marker, as a few quantiles."""

import numpy as np
import scipy

from ..arrays import Bools, Floats
from ..transfer import Transfer, weighted_quantiles

LEVELS = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
"""The quantiles by which a gate is summarised on each marker."""
MEDIAN = 3
FEWEST_EVENTS = 10
"""A gate with fewer events says too little about where it lies to be compared with."""


def gate_quantiles(events: Floats, weights: Floats, membership: Bools) -> Floats:
    """Gates × markers × levels, from gates × events; NaN for an empty gate."""
    return weighted_quantiles(events, membership * weights, LEVELS)


def expected_quantiles(transfer: Transfer) -> Floats:
    """The same for the references' gates, once moved with the sample's drift."""
    means, widths = transfer.positions()
    return means[..., None] + widths[..., None] * scipy.special.ndtri(LEVELS)
