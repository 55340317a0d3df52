"""Random Fourier features of the Gaussian kernel.

An event maps to φ(x) = √(2/D)·[cos(ωᵀx), sin(ωᵀx)] with ω = u/σ: all cosines, then all sines.
The directions u come from the seed alone, so every bandwidth and every device shares them.
"""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import InputError


def draw_directions(markers: int, features: int = 1000, seed: int = 0) -> Floats:
    """The D/2 × markers standard normal directions u."""
    if features < 2 or features % 2:
        raise InputError(
            "features",
            f"{features} is not a positive even number",
            "Features come in pairs of a cosine and a sine: give, for example, 1000.",
        )
    if seed < 0:
        raise InputError("seed", f"{seed} is negative", "Give a whole number from 0 upwards.")
    return np.random.default_rng(seed).standard_normal((features // 2, markers))


def feature_map(events: Floats, directions: Floats, sigma: float) -> Floats:
    """φ of each event in float64 (events × D): the definition, for a few events at a time."""
    phases = np.asarray(events, dtype=np.float64) @ directions.T / sigma
    return np.concatenate([np.cos(phases), np.sin(phases)], axis=-1) / np.sqrt(len(directions))


def translate(embedding: Floats, shift: Floats, directions: Floats, sigma: float) -> Floats:
    """The embedding (... × D) that the same events would have if each moved by ``shift``."""
    cosines, sines = np.split(embedding, 2, axis=-1)
    moved = (cosines + 1j * sines) * np.exp(1j * (shift @ directions.T) / sigma)
    return np.concatenate([moved.real, moved.imag], axis=-1)


def unbiased_norm2(means: Floats, counts: ArrayLike) -> Floats:
    """‖mean‖² (``means`` is ... × D) without the part that is only the noise of few events.

    Since ‖φ‖ = 1, this is (n‖mean‖² − 1)/(n − 1). One event says nothing about the noise and keeps
    its plain norm; no events give NaN.
    """
    n = np.asarray(counts, dtype=np.float64)
    norm2 = np.einsum("...d,...d->...", means, means, dtype=np.float64)
    corrected = np.where(n > 1, (n * norm2 - 1) / np.where(n > 1, n - 1, 1), norm2)
    return np.where(n > 0, corrected, np.nan)
