"""Which column of the sample sheet, date or instrument goes with a group of samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats
from ..columns import Column
from .splits import PERMUTATIONS, largest_of_many

LEAST_AGREEMENT = 0.7


@dataclass(frozen=True)
class Explanation:
    """A column whose values tell a group from the other samples.

    ``agreement`` is the share of the group with the ``values``, less that share of the others.
    """

    column: str
    values: str
    agreement: float
    p_value: float


@dataclass(frozen=True)
class _Column:
    name: str
    levels: list[str]
    indicator: Floats
    ordered: bool

    def agreement(self, contrasts: Floats) -> Floats:
        """Youden's index of the best set of levels; of ordered ones, a run or all but a run."""
        by_level = contrasts @ self.indicator
        if not self.ordered:
            return by_level.clip(min=0).sum(axis=-1)
        outside = by_level.sum(axis=-1) + _run_sums(-by_level).max(axis=-1)
        return np.maximum(_run_sums(by_level).max(axis=-1), outside)

    def values(self, contrast: Floats) -> str:
        """The levels that go with the group, in words."""
        by_level = contrast @ self.indicator
        if not self.ordered:
            chosen = [level for level, sum_ in zip(self.levels, by_level, strict=True) if sum_ > 0]
            return ", ".join(chosen[:5]) + (f" and {len(chosen) - 5} more" if chosen[5:] else "")
        inside = np.isclose(_run_sums(by_level).max(), self.agreement(contrast))
        sums = _run_sums(by_level if inside else -by_level).round(9)
        last = int(sums.argmax())
        first = max((at + 1 for at in range(last) if sums[at] == 0), default=0)
        span = " to ".join(dict.fromkeys([self.levels[first], self.levels[last]]))
        return span if inside else f"all but {span}"


def _run_sums(by_level: Floats) -> Floats:
    """For each level, the largest sum of a run that ends with it; 0 where none is positive."""
    running = by_level.cumsum(axis=-1)
    return running - np.minimum.accumulate(running, axis=-1).clip(max=0)


def explain(
    groups: Bools, columns: Mapping[str, Sequence[str]], *, seed: int = 0
) -> list[list[Explanation]]:
    """For each group (groups x samples), the columns that agree with it, the best first.

    The groups must have been found without these columns. Permuting the samples then gives exact
    p-values, here corrected for the number of groups and columns. An empty text is no value.
    """
    readings = [one for name, values in columns.items() for one in _read(name, values)]
    if not readings:
        return [[] for _ in groups]
    samples = groups.shape[1]
    size = groups.sum(axis=1, keepdims=True)
    contrasts = np.where(groups, 1 / size, -1 / (samples - size))
    orders = np.tile(np.arange(samples), (PERMUTATIONS + 1, 1))
    orders[1:] = np.random.default_rng(seed).permuted(orders[1:], axis=1)
    agreement = np.array(
        [[column.agreement(contrast[orders]) for column in readings] for contrast in contrasts]
    ).transpose(2, 0, 1)
    p_values = largest_of_many(agreement)
    chance = agreement.mean(axis=0)
    beyond_chance = (agreement[0] - chance) / np.maximum(1 - chance, 1e-6)

    result = []
    for group, contrast in enumerate(contrasts):
        found: dict[str, Explanation] = {}
        # Of columns that agree equally well, the one that would do so least by chance comes first.
        for index in np.lexsort((chance[group], -beyond_chance[group].round(6))):
            column, observed = readings[index], float(agreement[0, group, index])
            if observed >= LEAST_AGREEMENT and beyond_chance[group, index] >= 0.5:
                p_value = float(p_values[group, index])
                explanation = Explanation(column.name, column.values(contrast), observed, p_value)
                found.setdefault(column.name, explanation)
        result.append(list(found.values()))
    return result


def _read(name: str, values: Sequence[str]) -> list[_Column]:
    """A column as categories, if values repeat, and as a sequence, if they are dates or numbers."""
    column = Column(name, tuple(values))
    levels = column.levels
    indicator = (np.array(values)[:, None] == np.array(levels, dtype=str)).astype(float)
    readings = []
    if 1 < len(levels) < indicator.sum():
        readings.append(_Column(name, levels, indicator, ordered=False))
    if len(levels) > 2 and column.kind in ("number", "date"):
        readings.append(_Column(name, levels, indicator, ordered=True))
    return readings
