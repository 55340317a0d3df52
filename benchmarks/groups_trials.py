"""Trials for `groups.py`: a cohort in two random halves, with or without a planted difference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import statsmodels.api as sm
from scipy import stats

from gatescope.core.arrays import Bools, Floats, Ints
from gatescope.core.columns import Column
from gatescope.core.compare.design import make_design
from gatescope.core.compare.findings import ABUNDANCE, compare_groups
from gatescope.core.compare.measures import FEWEST_EVENTS, Measures, describe_events
from gatescope.core.embedding.features import draw_directions

PERMUTATIONS = 1999
Plant = Callable[[Floats, int, np.random.Generator], Floats]
Tests = list[tuple[int, int | None, float]]
"""Each test's population, its marker (None for an abundance) and its q-value."""


def thinned(kept: float) -> Plant:
    return lambda events, marker, rng: events[rng.random(len(events)) < kept]


def _changing(change: Callable[[Floats, np.random.Generator], Floats]) -> Plant:
    """``change`` acts on one marker's distances from its median."""

    def plant(events: Floats, marker: int, rng: np.random.Generator) -> Floats:
        changed, median = events.copy(), np.median(events[:, marker])
        changed[:, marker] = median + change(events[:, marker] - median, rng)
        return changed

    return plant


def shifted(deviations: float) -> Plant:
    return _changing(lambda values, rng: values + deviations * values.std())


def widened(factor: float) -> Plant:
    return _changing(lambda values, rng: values * factor)


def with_subset(share: float, deviations: float) -> Plant:
    """A share of the events, all from above the median, becomes brighter."""

    def change(values: Floats, rng: np.random.Generator) -> Floats:
        moved = (values > 0) & (rng.random(len(values)) < 2 * share)
        return values + moved * deviations * values.std()

    return _changing(change)


@dataclass(frozen=True)
class Trials:
    """A cohort's events with their populations (−1 for none), and their measures."""

    events: Sequence[Floats]
    labels: Sequence[Ints]
    measures: Measures

    @classmethod
    def of(
        cls, events: Sequence[Floats], labels: Sequence[Ints], sigmas: tuple[float, ...]
    ) -> "Trials":
        directions, count = draw_directions(events[0].shape[1]), max(map(np.max, labels)) + 1
        rows = [
            describe_events(own, names, count, directions, sigmas)
            for own, names in zip(events, labels, strict=True)
        ]
        arrays = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        parents = np.array([[len(own)] * count for own in events], float)
        fixed = {"parents": parents, "errors": 0 * parents, "directions": directions}
        return cls(events, labels, Measures(**arrays, **fixed, sigmas=sigmas))

    def draw(self, plant: Plant | None, seed: int) -> tuple[Measures, Bools, int, int]:
        """The measures, the half that was changed, and the population and marker."""
        rng, old = np.random.default_rng(seed), self.measures
        second = rng.permutation(len(self.events)) < len(self.events) // 2
        population = int(rng.choice(np.flatnonzero(np.median(old.counts, axis=0) >= 50)))
        marker = int(rng.integers(old.medians.shape[2]))
        names = ("counts", "parents", "medians", "quantiles", "embeddings")
        new = {name: getattr(old, name).copy() for name in names}
        for sample in np.flatnonzero(second & (old.counts[:, population] > 0)) if plant else ():
            before = self.events[sample][self.labels[sample] == population]
            after = plant(before, marker, rng)
            row = describe_events(after, np.zeros(len(after), int), 1, old.directions, old.sigmas)
            for name, values in row.items():
                new[name][sample, population] = values[0]
            new["parents"][sample] -= len(before) - len(after)
        return replace(old, **new), second, population, marker


def gatescope(measures: Measures, second: Bools) -> Tests:
    design = make_design(Column.of("group", np.where(second, "B", "A")))
    return [
        (one.population, None if one.kind == ABUNDANCE else one.markers[0], one.q_value)
        for one in compare_groups(measures, design, permutations=PERMUTATIONS)
    ]


def _wilcoxon_shares(measures: Measures, second: Bools) -> Tests:
    shares = measures.counts / measures.parents
    p_values = stats.mannwhitneyu(shares[second], shares[~second], method="exact").pvalue
    return [(population, None, p) for population, p in enumerate(p_values)]


def _wilcoxon_medians(measures: Measures, second: Bools) -> Tests:
    tests: Tests = []
    for population, counts in enumerate(measures.counts.T):
        sides = [
            measures.medians[s & (counts >= FEWEST_EVENTS), population] for s in (second, ~second)
        ]
        if min(map(len, sides)) >= 2:
            p_values = stats.mannwhitneyu(*sides, method="exact").pvalue
            tests += [(population, marker, p) for marker, p in enumerate(p_values)]
    return tests


def _negative_binomial(measures: Measures, second: Bools) -> Tests:
    """A GLM of the counts with the parent as offset, and the deviance's quasi-likelihood F-test."""
    tests: Tests = []
    table, df = np.column_stack([np.ones(len(second)), second]), len(second) - 2
    for population, (counts, parents) in enumerate(
        zip(measures.counts.T, measures.parents.T, strict=True)
    ):
        if not (counts[second].any() and counts[~second].any()):
            continue
        shares = counts / parents
        means = parents * np.where(second, shares[second].mean(), shares[~second].mean())
        dispersion = max((((counts - means) ** 2 - means) / means**2).sum() / df, 1e-6)
        family = sm.families.NegativeBinomial(alpha=dispersion)
        first = np.log(shares[~second].mean())
        starts = [first, np.log(shares[second].mean()) - first], [np.log(shares.mean())]
        full, null = (
            sm.GLM(counts, table[:, : len(start)], family, exposure=parents).fit(start, tol=1e-4)
            for start in starts
        )
        ratio = max(null.deviance - full.deviance, 0) / (full.deviance / df)
        tests.append((population, None, stats.f.sf(ratio, 1, df)))
    return tests


def peers(measures: Measures, second: Bools) -> dict[str, Tests]:
    """Each peer's tests, with Benjamini and Hochberg's q-values over all of them."""
    shares, medians = _wilcoxon_shares(measures, second), _wilcoxon_medians(measures, second)
    glm = _negative_binomial(measures, second)
    families = {
        "Wilcoxon": shares + medians,
        "NB GLM + Wilcoxon": glm + medians,
        "Wilcoxon, shares only": shares,
        "NB GLM, shares only": glm,
        "Wilcoxon, medians only": medians,
    }
    return {
        name: [
            (population, marker, q)
            for (population, marker, _), q in zip(
                tests, stats.false_discovery_control([p for *_, p in tests]), strict=True
            )
        ]
        for name, tests in families.items()
    }
