"""How two gates, or two groups of samples, differ on each marker."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .splits import PERMUTATIONS

EDGES = np.linspace(-0.25, 1.25, 97)
"""Bins of scaled values. Events beyond them count in the outermost."""


@dataclass(frozen=True)
class Contrast:
    """Two sets of events, marker by marker.

    Attributes
    ----------
    first, second
        Markers x bins: each side's histograms, in which all its samples weigh the same.
    shares
        Each marker's share of the difference; all zero where counting noise accounts for it.
    moves
        The first side's mean less the second's, as a share of the marker's range.
    p_values
        From permuting the samples between the sides, corrected for the number of markers. NaN
        unless both sides have several samples. Valid only for sides chosen beforehand.
    """

    first: Floats
    second: Floats
    shares: Floats
    moves: Floats
    p_values: Floats


def histograms(events: Floats, weights: Floats) -> Floats:
    """Markers x bins: the share of these events in each bin."""
    bins = np.searchsorted(EDGES[1:-1], events.T)
    return np.array([np.bincount(row, weights, len(EDGES) - 1) for row in bins]) / weights.sum()


def contrast(
    first: Floats, second: Floats, events: tuple[Floats, Floats], *, seed: int = 0
) -> Contrast:
    """Compare histograms (samples x markers x bins) made of these numbers of ``events``.

    A marker's part is the Cramér distance between the sides' distributions, which is the squared
    MMD of the energy kernel, less what the finite number of events adds to it.
    """
    curves = [side.cumsum(axis=2) for side in (first, second)]
    gap = curves[0].mean(axis=0) - curves[1].mean(axis=0)
    noise = sum(
        (curve * (1 - curve) / np.maximum(count - 1, 1)[:, None, None]).sum(axis=(0, 2))
        / len(curve) ** 2
        for curve, count in zip(curves, events, strict=True)
    )
    parts = np.maximum(np.square(gap).sum(axis=1) - noise, 0)
    several = min(len(first), len(second)) > 1
    return Contrast(
        first=first.mean(axis=0),
        second=second.mean(axis=0),
        shares=parts / max(parts.sum(), 1e-12),
        moves=-gap.sum(axis=1) * (EDGES[1] - EDGES[0]),
        p_values=_p_values(curves[0], curves[1], seed) if several else np.full(len(gap), np.nan),
    )


def _p_values(first: Floats, second: Floats, seed: int) -> Floats:
    curves = np.concatenate([first, second])
    curves -= curves.mean(axis=0)
    sides = np.tile(np.arange(len(curves)) < len(first), (PERMUTATIONS + 1, 1))
    sides[1:] = np.random.default_rng(seed).permuted(sides[1:], axis=1)
    sums = (sides @ curves.reshape(len(curves), -1)).reshape(len(sides), *curves.shape[1:])
    between = np.square(sums).sum(axis=2) / (np.square(curves).sum(axis=(0, 2)) + 1e-12)
    return (between.max(axis=1)[:, None] >= between[0] - 1e-9).mean(axis=0)
