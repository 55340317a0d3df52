"""Embeddings at every bandwidth of a grid, from one pass over the events."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints
from .backends import Backend, choose_backend
from .strata import Strata

# The bandwidth of the thesis, which the lattice holds.
_ANCHOR = 0.25
# Steps of 12%, which is finer than the criterion's peak is sharp.
_STEPS_PER_OCTAVE = 6
# Steps below and above the typical distance: from a sixteenth of it to two and a half times.
_BELOW, _ABOVE = 24, 8


def bandwidth_grid(typical_distance: float) -> Floats:
    """33 ascending bandwidths for events that typically lie this far apart.

    They come from one geometric lattice, so the grids of similar studies share their values.
    """
    if not (math.isfinite(typical_distance) and typical_distance > 0):
        typical_distance = 1.0  # Events that coincide have no scale: use that of the markers.
    middle = round(math.log2(typical_distance / _ANCHOR) * _STEPS_PER_OCTAVE)
    steps = range(middle - _BELOW, middle + _ABOVE + 1)
    return np.array([float(f"{_ANCHOR * 2 ** (step / _STEPS_PER_OCTAVE):.3g}") for step in steps])


def sweep_sums(
    events: Floats,
    strata: Ints,
    n_strata: int,
    directions: Floats,
    sigmas: ArrayLike,
    backend: Backend | None = None,
) -> Floats:
    """Σφ over each stratum's events at each bandwidth.

    Large strata go through histograms, whose relative error is below 0.4% at the smallest bandwidth
    and falls with the square of the bandwidth. Small strata and far outliers are embedded directly.

    Parameters
    ----------
    events, strata, n_strata, directions, backend
        As in `stratum_sums`.
    sigmas
        The bandwidths, such as those of `bandwidth_grid`.

    Returns
    -------
    ndarray
        ``n_strata`` × sigmas × D, in float64.
    """
    grouped = Strata.of(events, strata, n_strata)
    grid = np.asarray(sigmas, dtype=np.float64)
    return (backend or choose_backend("cpu")).sums(grouped, directions, grid)
