"""Errors of proportions, and the thesis's way of comparing methods (section 2.4)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints


@dataclass(frozen=True)
class MethodRank:
    """A method's errors over many trials, and a paired Wilcoxon test against the best method."""

    geometric_mean: float
    median_rank: float
    p_value: float

    @property
    def among_best(self) -> bool:
        return self.p_value >= 0.01


def absolute_error(estimate: ArrayLike, truth: ArrayLike) -> Floats:
    """The mean over populations, the last axis, of |estimate − truth|.

    >>> print(absolute_error([0.5, 0.5], [0.75, 0.25]))
    0.25
    """
    return np.abs(np.asarray(estimate) - np.asarray(truth)).mean(axis=-1)


def relative_error(estimate: ArrayLike, truth: ArrayLike, *, events: int) -> Floats:
    """The mean of |estimate − truth| / truth, with half of one event added to each population.

    >>> print(relative_error([0.75, 0.25], [0.5, 0.5], events=1000).round(2))
    0.5
    """
    gaps = np.abs(np.asarray(estimate) - np.asarray(truth))
    return (gaps / (np.asarray(truth) + 0.5 / events)).mean(axis=-1)


def dirichlet_shift(labels: Ints, *, tau: float, size: int, rng: np.random.Generator) -> Ints:
    """Rows drawn with replacement, at proportions from Dirichlet(τ × the labels' own).

    The smaller τ is, the further the proportions move.

    >>> dirichlet_shift(np.arange(90) % 3, tau=10, size=500, rng=np.random.default_rng(0)).shape
    (500,)
    """
    names, counts = np.unique(labels, return_counts=True)
    drawn = rng.multinomial(size, rng.dirichlet(tau * (counts / len(labels))))
    rows = [
        rng.choice(np.flatnonzero(labels == name), count)
        for name, count in zip(names, drawn, strict=True)
    ]
    return rng.permutation(np.concatenate(rows))


def compare_methods(errors: Mapping[str, ArrayLike]) -> dict[str, MethodRank]:
    """Rank methods by their errors in the same trials.

    >>> compare_methods({"a": [1, 2, 4], "b": [2, 3, 5]})["b"].median_rank
    2.0
    """
    from scipy.stats import rankdata, wilcoxon

    table = np.array(list(errors.values()), dtype=float)
    means = np.exp(np.log(table.clip(min=1e-12)).mean(axis=1))
    ranks, best = np.median(rankdata(table, axis=0), axis=1), table[means.argmin()]
    return {
        name: MethodRank(
            float(mean),
            float(rank),
            float(wilcoxon(row, best, alternative="greater").pvalue) if any(row != best) else 1.0,
        )
        for name, row, mean, rank in zip(errors, table, means, ranks, strict=True)
    }
