"""Each window of events as the mean of its Fourier features, on the markers' ranks.

On ranks u from 0 to 1, the features √2·cos(kπu) have mean 0 and variance 1 and are uncorrelated,
whatever the marker's scale or shape. Their squared means add up to Neyman's smooth test of fit, so
a distance has both a known noise and a meaning: for a plain shift, it is in standard deviations.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from ..arrays import Bools, Floats, Ints
from .windows import Windows

FREQUENCIES = 4
"""Features of one marker. They follow its level, its spread, its skew and its tails."""
_RIDGE = 0.1  # Keeps markers that nearly copy each other from magnifying their noise.
_COUNTER_SHARE = 0.9  # A marker with this much of its variance between windows counts or times.
_CHANCE_PER_TEST = 2e-7
"""Over all the intervals of a run, this lets about one steady run in a hundred be cut in parts."""


@dataclass(frozen=True)
class Embedding:
    """A run's windows in feature space.

    Attributes
    ----------
    means
        Windows x markers x `FREQUENCIES`.
    whitening
        A square matrix that takes the correlations between markers out of the flattened features.
    counters
        The markers that only rise or fall with the event number. Their features are zero.
    """

    means: Floats
    whitening: Floats
    counters: Bools

    def whitened(self, features: Floats) -> Floats:
        """The features (... x markers x `FREQUENCIES`), less what other markers predict."""
        flat = features.reshape(*features.shape[:-2], -1)
        return (flat @ self.whitening).reshape(features.shape)

    def both(self, features: Floats) -> Floats:
        """The features and their whitened form, flattened, as `beyond_chance` takes them."""
        joined = np.concatenate([features, self.whitened(features)], axis=-2)
        return joined.reshape(*features.shape[:-2], -1)

    def direction(self, difference: Floats, events: int) -> Floats:
        """The unit weights on whitened features that best tell so many events from the rest."""
        whitened = self.whitened(difference)
        squares = events * (whitened**2).sum(axis=1, keepdims=True)
        # Markers that differ by no more than their noise would only blur the projection.
        weights = whitened * np.clip(1 - 2 * FREQUENCIES / np.maximum(squares, 1e-9), 1e-3, 1)
        return weights / max(float(np.linalg.norm(weights)), 1e-12)


def embed_windows(windows: Windows) -> Embedding:
    """Embed each window, from its histograms."""
    shares = windows.counts.sum(axis=0) / windows.bounds[-1]
    ranks = shares.cumsum(axis=1) - shares / 2
    basis = np.sqrt(2) * np.cos(np.pi * ranks[..., None] * np.arange(1, FREQUENCIES + 1))
    basis -= np.einsum("mb,mbk->mk", shares, basis)[:, None]
    # Where many events tie, the features are correlated. No direction may have a variance above 1.
    variances, axes = np.linalg.eigh(np.einsum("mb,mbk,mbl->mkl", shares, basis, basis))
    basis = basis @ (axes / np.sqrt(np.maximum(variances, 1))[:, None]) @ axes.transpose(0, 2, 1)
    sums = windows.counts.transpose(1, 0, 2).astype(np.float32) @ basis.astype(np.float32)
    means = sums.transpose(1, 0, 2) / windows.sizes[:, None, None].astype(np.float32)

    levels = means[..., 0]
    counters = levels.var(axis=0) > _COUNTER_SHARE
    basis[counters], means[:, counters] = 0, 0
    examples = basis[np.arange(len(basis)), windows.examples].reshape(len(windows.examples), -1)
    examples = examples.astype(np.float32)
    variances, axes = np.linalg.eigh(examples.T @ examples / len(examples))
    whitening = (axes / np.sqrt(variances + _RIDGE)) @ axes.T
    return Embedding(means, whitening.astype(np.float32), counters)


def beyond_chance(differences: Floats, share: Floats | float = 1.0) -> Floats:
    """Above 1 where one marker, or all together, differ by more than their noise allows.

    ``differences`` are ... x features as `Embedding.both` gives them, in units of their noise.
    A stretch with a small ``share`` of the run was picked from as many more, so it must be as much
    less likely. With that, one steady run in some thousands has a stretch that passes.
    """
    chance = _CHANCE_PER_TEST * share
    grouped = differences.reshape(*differences.shape[:-1], -1, FREQUENCIES)
    squares = np.einsum("...k,...k->...", grouped, grouped)
    groups = squares.shape[-1]
    single = squares.max(axis=-1) / scipy.special.chdtri(FREQUENCIES, chance / groups * 10)
    freedom = FREQUENCIES * groups / 2
    excess = squares[..., groups // 2 :].sum(axis=-1) - freedom
    return np.maximum(single, excess / (scipy.special.chdtri(freedom, chance) - freedom))


def distances(differences: Floats, events: Floats | Ints) -> Floats:
    """Each marker's distance (... x markers), without the part that is the noise of few events."""
    noise = FREQUENCIES / np.asarray(events)[..., None]
    return np.sqrt(np.maximum((differences**2).sum(axis=-1) - noise, 0))
