"""The work that a device does on events, and the test that it must pass before it is trusted.

Each test compares with the float64 definition, on as many markers as the real work has: KeOps
compiles another kernel for each number.
"""

from typing import Protocol

import numpy as np

from ..arrays import Floats, Ints
from .features import draw_directions, feature_map
from .strata import Strata

# Sound float32 arithmetic stays ten times below this, and TF32 or half precision far above it.
_TOLERANCE = 1e-5
# Twice what the histograms may lose at the smallest bandwidth; see `strata`.
_SWEEP_TOLERANCE = 7e-3
# Squared distances and sums over hundreds of events gather more rounding error than one feature.
_DISTANCE_TOLERANCE = 1e-4
# Two strata that are each large enough to be binned.
_EVENTS, _STRATA, _FEATURES = 512, 2, 256
_SIGMA, _GRID = 0.25, (0.125, 0.25, 0.5, 1.0, 2.0)


class Engine(Protocol):
    """One way to do the work on events."""

    name: str
    description: str
    on_gpu: bool

    def sums(self, strata: Strata, directions: Floats, sigmas: Floats) -> Floats:
        """Σφ of each stratum at each bandwidth: strata × sigmas × D."""

    def nearest(self, events: Floats, landmarks: Floats) -> Ints:
        """The index of each event's nearest landmark."""

    def kernel_sums(
        self, events: Floats, others: Floats, weights: Floats, sigma: float | None
    ) -> Floats:
        """For each event, Σ weight × k(event, other): a Gaussian, or −‖x − y‖ without a σ."""


def check_sums(engine: Engine, markers: int) -> None:
    """Raise `ArithmeticError` unless the engine embeds rightly at one bandwidth."""
    found, right = _embeddings(engine, markers, (_SIGMA,))
    _require("embedding", np.abs(found - right).max(), _TOLERANCE)


def check_sweep(engine: Engine, markers: int) -> None:
    """The same over a grid. Small strata are embedded directly, so that is checked too."""
    check_sums(engine, markers)
    found, right = _embeddings(engine, markers, _GRID)
    errors = np.linalg.norm(found - right, axis=-1) / np.linalg.norm(right, axis=-1)
    _require("bandwidth sweep", errors.max(), _SWEEP_TOLERANCE)


def check_nearest(engine: Engine, markers: int) -> None:
    """Raise `ArithmeticError` unless the engine finds the nearest landmarks, near ties apart."""
    events, landmarks, squares = _two_sets(markers)
    found = squares[np.arange(len(events)), engine.nearest(events, landmarks)]
    _require("nearest-neighbour search", (found - squares.min(axis=1)).max(), _DISTANCE_TOLERANCE)


def check_gaussian(engine: Engine, markers: int) -> None:
    """Raise `ArithmeticError` unless the engine sums the Gaussian kernel rightly."""
    events, others, squares = _two_sets(markers)
    weights, sigma = np.linspace(0, 2 / len(others), len(others)), float(np.sqrt(squares.mean()))
    found = engine.kernel_sums(events, others, weights, sigma)
    right = np.exp(-squares / (2 * sigma**2)) @ weights
    _require("Gaussian kernel", np.abs(found / right - 1).max(), _DISTANCE_TOLERANCE)


def check_energy(engine: Engine, markers: int) -> None:
    """Raise `ArithmeticError` unless the engine sums distances rightly."""
    events, others, squares = _two_sets(markers)
    weights = np.linspace(0, 2 / len(others), len(others))
    found, right = engine.kernel_sums(events, others, weights, None), -np.sqrt(squares) @ weights
    _require("energy kernel", np.abs(found / right - 1).max(), _DISTANCE_TOLERANCE)


def _events(markers: int) -> Floats:
    return np.random.default_rng(0).random((_EVENTS, markers), dtype=np.float32)


def _two_sets(markers: int) -> tuple[Floats, Floats, Floats]:
    events, others = np.split(_events(markers), 2)
    return events, others, ((events[:, None].astype(np.float64) - others) ** 2).sum(axis=-1)


def _embeddings(engine: Engine, markers: int, sigmas: tuple[float, ...]) -> tuple[Floats, Floats]:
    events, directions = _events(markers), draw_directions(markers, _FEATURES)
    size = _EVENTS // _STRATA
    strata = Strata.of(events, np.arange(_EVENTS) // size, _STRATA)
    features = np.stack([feature_map(events, directions, sigma) for sigma in sigmas], axis=1)
    right = features.reshape(_STRATA, size, len(sigmas), -1).mean(axis=1)
    return engine.sums(strata, directions, np.array(sigmas)) / size, right


def _require(work: str, error: float, tolerance: float) -> None:
    if not error < tolerance:
        raise ArithmeticError(f"its {work} of a test problem was off by {error:.1g}")
