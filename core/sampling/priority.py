"""Subsamples by priority (Duffield, Lund and Thorup, 2007): of events, and of samples.

An event is kept with a chance in proportion to its importance, and stands for the inverse of that
chance. Weighted sums over the kept events are then unbiased, whatever the importance.
"""

import hashlib
import zlib
from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Ints


def steady_choice(names: Sequence[str], most: int) -> list[str]:
    """Up to ``most`` of the names, as if at random, in their own order.

    One more name replaces at most one of those chosen, and a smaller choice is part of a larger
    one, so results that were computed for them stay in use.
    """
    ranked = sorted(names, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
    chosen = set(ranked[:most])
    return [name for name in names if name in chosen]


def lot_of(name: str, seed: int) -> int:
    """A sample's place in a random order, from 0 to 2³². No other sample changes it."""
    return zlib.crc32(f"{name} {seed}".encode())


_STREAM = 2**31 - 1
"""Keeps the draws apart from those of events that were simulated with the same seed."""


def random_stream(seed: int) -> np.random.Generator:
    """The generator of a subsample's draws."""
    return np.random.default_rng([seed, _STREAM])


def highest(priorities: Floats, size: int) -> tuple[Ints, float]:
    """The rows of the ``size`` highest priorities, and the highest that was left out, or 0."""
    if len(priorities) <= size:
        return np.arange(len(priorities)), 0.0
    threshold = float(np.partition(priorities, -size - 1)[-size - 1])
    return np.flatnonzero(priorities > threshold), threshold


def rescaled(weights: Floats, groups: Ints, totals: Floats) -> Floats:
    """Weights that add up to each group's known total, which removes most sampling noise."""
    return weights * totals[groups] / np.bincount(groups, weights)[groups]


def subsample(
    weights: Floats,
    size: int,
    *,
    importance: Floats | None = None,
    groups: Ints | None = None,
    seed: int = 0,
) -> tuple[Ints, Floats]:
    """Draw about ``size`` events.

    Parameters
    ----------
    weights
        The number of events that each stands for already.
    importance
        Positive; by default the weights, so that the drawn events weigh about the same.
    groups
        A number from 0 for each event. Every group keeps an event, and its exact total weight.

    Returns
    -------
    The rows that were drawn, in order, and the number of events that each now stands for.
    """
    importance = weights if importance is None else importance
    priorities = importance / (1 - random_stream(seed).random(len(weights)))
    rows, threshold = highest(priorities, size)
    if groups is not None:
        absent = np.bincount(groups[rows], minlength=groups.max() + 1) == 0
        spare = np.flatnonzero(absent[groups])
        rows = np.union1d(rows, spare[np.unique(groups[spare], return_index=True)[1]])
    drawn = weights[rows] * np.maximum(1, threshold / importance[rows])
    if groups is None:
        return rows, drawn * (weights.sum() / drawn.sum())
    return rows, rescaled(drawn, groups[rows], np.bincount(groups, weights).astype(float))
