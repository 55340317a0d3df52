"""Search for a split of the samples in two, and tests that allow for the search."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy

from ..arrays import Bools, Floats

PERMUTATIONS, PERMUTATIONS_OF_MANY, MANY_SAMPLES = 999, 199, 100
"""The smallest p-value is then 0.001; in a large study, where each search is slow, 0.005."""
POWER_STEPS = 12
"""Enough for the main axis wherever it stands out, which is where it matters."""
CLEAR_GAIN = 0.05
"""With less log-likelihood a sample than this, the groups overlap."""


@dataclass(frozen=True)
class Splits:
    """The best split on each marker alone and, last, on all markers together.

    Attributes
    ----------
    members
        Searches x samples: the smaller side.
    gain
        The log-likelihood, per sample, of two groups over one.
    separation
        The distance between the groups, in standard deviations within them.
    explained
        The share of the searched columns' variance that lies between the groups.
    """

    members: Bools
    gain: Floats
    separation: Floats
    explained: Floats


def search(table: Floats) -> Splits:
    """Split a centred table (samples x gates x markers x values) along its main axes."""
    samples, _, markers, _ = table.shape
    alone = table.transpose(2, 0, 1, 3).reshape(markers, samples, -1)
    tables = [alone, table.reshape(1, samples, -1)]
    members, gain, between = _cut(np.vstack([_main_axis(one) for one in tables]))
    size = members.sum(axis=1)
    balance = size * (samples - size) / samples
    sides = np.split(members.astype(table.dtype)[:, None], [markers])
    explained = [
        np.square(side @ one).sum(axis=(1, 2)) / (np.square(one).sum(axis=(1, 2)) + 1e-12)
        for side, one in zip(sides, tables, strict=True)
    ]
    separation = np.sqrt(between / balance * (samples - 2) / (1 - between))
    return Splits(members, gain, separation, np.concatenate(explained) / balance)


def permutation_p_values(table: Floats, *, seed: int) -> Floats:
    """For each search: could gates that have nothing in common agree this well on a split?

    Samples are permuted in each gate separately, and every search is run again on each
    permutation. The best of the searches is the yardstick, so neither finding the groups in the
    data nor trying many markers makes a p-value too small.
    """
    random = np.random.default_rng(seed)
    samples, gates = table.shape[:2]
    rows = np.tile(np.arange(samples)[:, None], gates)
    count = PERMUTATIONS if samples < MANY_SAMPLES else PERMUTATIONS_OF_MANY
    permuted = (table[random.permuted(rows, axis=0), np.arange(gates)] for _ in range(count))
    explained = [search(table).explained, *(search(one).explained for one in permuted)]
    return largest_of_many(np.array(explained))


def largest_of_many(statistics: Floats) -> Floats:
    """Family-wise p-values of the first row of statistics; the other rows are permutations."""
    z = (statistics - statistics.mean(axis=0)) / (statistics.std(axis=0) + 1e-4)
    largest = np.sort(z.reshape(len(z), -1).max(axis=1))
    return 1 - np.searchsorted(largest, z[0] - 1e-6) / len(z)


def continuum_p_values(splits: Splits) -> Floats:
    """For each search: could one bell-shaped spread of samples show as wide a gap?

    Staining varies a little from tube to tube, in all gates at once. That defeats permutation
    alone, since the brighter half of any cohort differs from the dimmer half.
    """
    null = _gains_without_groups(splits.members.shape[1])
    exceeding = len(null) - np.searchsorted(null, splits.gain)
    return np.minimum(len(splits.gain) * (exceeding + 1) / (len(null) + 1), 1)


@lru_cache(maxsize=4)
def _gains_without_groups(samples: int) -> Floats:
    # The main axis of normal data, whatever its covariance, is distributed like a normal sample.
    random = np.random.default_rng(0)
    batches = [_cut(random.normal(size=(1000, samples)))[1] for _ in range(20)]
    return np.sort(np.concatenate(batches))


def _main_axis(tables: Floats) -> Floats:
    """Each sample's place on the first principal component of each table, by power iteration."""
    # A start that favours no sample, or the result would lean towards outliers.
    loadings = (0.5 + np.cos(np.arange(tables.shape[2], dtype=tables.dtype) ** 2))[:, None]
    for _ in range(POWER_STEPS):
        loadings = tables.transpose(0, 2, 1) @ (tables @ loadings)
        loadings /= np.linalg.norm(loadings, axis=1, keepdims=True) + 1e-12
    return (tables @ loadings)[:, :, 0]


def _cut(places: Floats) -> tuple[Bools, Floats, Floats]:
    """For each row: the smaller side of its best cut, the gain, and the variance between sides."""
    samples = places.shape[1]
    places = places - places.mean(axis=1, keepdims=True)
    places = places.astype(np.float64) / (places.std(axis=1, keepdims=True) + 1e-12)
    ranked = np.sort(places, axis=1)
    sums, squares = ranked.cumsum(axis=1)[:, :-1], np.square(ranked).cumsum(axis=1)[:, :-1]
    below = np.arange(1, samples)
    between = np.minimum(np.square(sums) / (below * (samples - below)), 0.9999)
    entropy = scipy.special.entr(below / samples) + scipy.special.entr(1 - below / samples)
    likelihood = -0.5 * np.log1p(-between) - entropy
    # The likelihood finds small groups, but where groups overlap it only trims a tail.
    best = np.where(likelihood.max(axis=1) > CLEAR_GAIN, likelihood.argmax(1), between.argmax(1))
    rows = np.arange(len(places))
    sums, squares, between = sums[rows, best], squares[rows, best], between[rows, best]
    gain = -entropy[best]
    for size, side_squares in ((best + 1, squares), (samples - best - 1, samples - squares)):
        # Each side has its own variance, drawn towards the common one as if by two more samples.
        within = np.maximum(side_squares - np.square(sums) / size, 0)
        gain -= 0.5 * size / samples * np.log((within + 2 * (1 - between)) / (size + 2))
    upper = places > ranked[rows, best][:, None]
    upper[~upper.any(axis=1), -1] = True
    twice = 2 * upper.sum(axis=1)
    flip = (twice > samples) | ((twice == samples) & upper[:, 0])
    return upper ^ flip[:, None], gain, between
