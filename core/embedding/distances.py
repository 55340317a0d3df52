"""Distances between gates, from their embeddings."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from .features import unbiased_norm2


def gate_distances(means: Floats, counts: ArrayLike) -> Floats:
    """The distance (MMD) between every two gates, so that a small gate is not far for being small.

    Parameters
    ----------
    means
        Gates × D. The correction supposes that no two of the gates share events.
    counts
        Events in each gate. An empty gate's row and column are NaN.

    Returns
    -------
    ndarray
        Gates × gates, symmetric, from 0 to about √2.

    References
    ----------
    Dussap, *A unified framework for label shift quantification* (thesis, 2024), section 3.4.1.
    """
    rows = np.asarray(means, dtype=np.float64)
    norm2 = unbiased_norm2(rows, counts)
    squared = rows @ rows.T
    squared *= -2
    for row, own in zip(squared, norm2, strict=True):
        row += own + norm2  # One rounding for both halves keeps the matrix exactly symmetric.
    np.fill_diagonal(squared, 0 * norm2)
    return np.sqrt(np.maximum(squared, 0, out=squared), out=squared)
