"""Random Fourier features of labelled, weighted events, and the bandwidth that parts them best."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..embedding import (
    bandwidth_grid,
    choose_backend,
    delta_min,
    draw_directions,
    stratum_sums,
    sweep_sums,
)
from ..errors import InputError
from ..gpus import device_for

BANDWIDTH_EVENTS = 4000
"""Events of each population that choose σ; the criterion allows for their noise."""
# With more distinct weights than this, grouping events by weight no longer pays.
WEIGHT_LEVELS = 256
CHUNK = 4096


@dataclass(frozen=True)
class FourierMap:
    """φ, taken about the references' centre so that float32 phases keep their precision."""

    centre: Floats
    directions: Floats
    sigma: float
    device: str

    @classmethod
    def around(
        cls, events: Floats, sigma: float, features: int, seed: int, device: str
    ) -> "FourierMap":
        directions = draw_directions(events.shape[1], features, seed)
        return cls(np.median(events[:100_000], axis=0), directions, checked_sigma(sigma), device)

    def each(self, events: Floats) -> Floats:
        """φ of each event, in float32, whose sines are several times quicker."""
        phases = ((events - self.centre) @ self.directions.T / self.sigma).astype(np.float32)
        return np.hstack([np.cos(phases), np.sin(phases)]) / len(self.directions) ** 0.5

    def means(self, events: Floats, codes: Ints, weights: Floats) -> Floats:
        """The weighted mean of φ over each class."""
        classes = int(codes.max()) + 1
        levels, level = np.unique(weights, return_inverse=True)
        if len(levels) <= WEIGHT_LEVELS:
            cells = stratum_sums(
                events - self.centre,
                codes * len(levels) + level,
                classes * len(levels),
                self.directions,
                self.sigma,
                choose_backend(device_for(self.device, len(events))),
            )
            sums = levels @ cells.reshape(classes, len(levels), -1)
        else:
            sums = np.zeros((classes, 2 * len(self.directions)))
            for start in range(0, len(events), CHUNK):
                rows = slice(start, start + CHUNK)
                members = (np.arange(classes)[:, None] == codes[rows]) * weights[rows]
                sums += members @ self.each(events[rows])
        return sums / np.bincount(codes, weights)[:, None]


def checked_sigma(sigma: float) -> float:
    if not 0 < sigma < np.inf:
        raise InputError("sigma", f"{sigma} is not a positive number", "Leave it out, or try 0.25.")
    return float(sigma)


def best_bandwidth(events: Floats, codes: Ints, *, features: int = 1000, seed: int = 0) -> float:
    """The σ that maximises Δ_min, with the noise of small populations taken off."""
    rng = np.random.default_rng(seed)
    classes = int(codes.max()) + 1
    rows = np.concatenate(
        [rng.permutation(np.flatnonzero(codes == k))[:BANDWIDTH_EVENTS] for k in range(classes)]
    )
    events, codes = events[rows] - np.median(events[rows], axis=0), codes[rows]
    gaps = np.linalg.norm(events - rng.permutation(events), axis=1)
    typical = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
    if classes == 1:
        return typical / 2
    sigmas, counts = bandwidth_grid(typical), np.bincount(codes)
    directions = draw_directions(events.shape[1], features, seed)
    means = sweep_sums(events, codes, classes, directions, sigmas) / counts[:, None, None]
    curve = delta_min(means.swapaxes(0, 1), counts=counts)
    return float(sigmas[curve.argmax()]) if curve.max() > 1e-9 else typical / 2
