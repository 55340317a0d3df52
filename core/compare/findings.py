"""The three kinds of difference between groups, with one false discovery rate over them all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ..arrays import Floats, Ints
from .design import Design, codes_of
from .distribution import distribution_difference
from .linear import Effect, effects, fit
from .measures import Measures
from .model import PERMUTATIONS, Model, shuffled_designs

ABUNDANCE, MARKER, DISTRIBUTION = "abundance", "marker", "distribution"
LEVEL = 0.05
"""A q-value below this is a finding."""
SHARES = {ABUNDANCE: 1 / 3, MARKER: 1 / 3, DISTRIBUTION: 1 / 3}
"""Each kind's share of the false discoveries, so that the many markers do not drown the rest."""
# With this many events a median is as uncertain as patients differ, and its sample counts half.
HALF_WEIGHT_EVENTS = 40
# Medians that agree more closely than this share of a marker's range do so by ties, as ion counts
# of zero do.
LEAST_MARKER_SPREAD = 0.003


@dataclass(frozen=True)
class Finding:
    """One test.

    Attributes
    ----------
    markers
        The marker that was tested, or those that carry a difference in distribution.
    effect
        In log2 odds for an abundance, in shares of its range for a marker, and as an MMD for a
        distribution.
    units
        The design's units that took part.
    least_q
        The smallest q-value that the test could have reached as the only finding.
    """

    kind: str
    population: int
    markers: tuple[int, ...]
    effect: Effect
    units: Ints
    least_q: float = 0.0
    q_value: float = 1.0


def compare_groups(
    measures: Measures,
    design: Design,
    *,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    progress: Callable[[float], None] = lambda done: None,
) -> list[Finding]:
    """Test each population's abundance, markers and distribution; the clearest finding first.

    What cannot be tested, for want of samples or because it never varies, has no finding.
    ``measures`` has the samples in the order of ``design.units``. The ``permutations`` serve the
    test of distributions, and the check on the other two.
    """
    findings, parts = list[Finding](), design.parts().values()
    for done, part in enumerate(parts):
        asked = measures, part, permutations, seed
        findings += [*abundance_findings(*asked), *marker_findings(*asked)]
        for finding in distribution_findings(*asked):
            findings.append(finding)
            progress((done + (finding.population + 1) / measures.counts.shape[1]) / len(parts))
    kinds = [one.kind for one in findings]
    q, weights = q_values([one.effect.p_value for one in findings], kinds), _weights(kinds)
    findings = [
        replace(one, q_value=float(value), least_q=min(float(one.least_q / weight), 1))
        for one, value, weight in zip(findings, q, weights, strict=True)
    ]
    return sorted(findings, key=lambda one: (one.q_value, one.effect.p_value))


def q_values(p_values: Sequence[float], kinds: Sequence[str]) -> Floats:
    """Benjamini and Hochberg's q-values, with each kind weighted by its share.

    None is below that within its own kind, so many changed markers make no abundance a finding.
    """
    from statsmodels.stats.multitest import fdrcorrection

    if not kinds:
        return np.zeros(0)
    p = np.array(p_values)
    q = fdrcorrection(p / (_weights(kinds) * len(kinds)))[1]
    for own in (np.array(kinds) == kind for kind in set(kinds)):
        q[own] = np.maximum(q[own], fdrcorrection(p[own])[1])
    return q


def _weights(kinds: Sequence[str]) -> Floats:
    """Each test's share of the false discoveries."""
    shares = {kind: SHARES[kind] / kinds.count(kind) for kind in set(kinds)}
    return np.array([shares[kind] for kind in kinds]) / sum(SHARES[kind] for kind in shares)


def log_odds(measures: Measures) -> Floats:
    """Samples × populations: each share's log odds.

    Half an event is added on each side, so that an empty gate has finite odds.
    """
    known = measures.parents > 0
    inside = np.where(known, measures.counts, np.nan) + 0.5
    outside = np.maximum(measures.parents - measures.counts, 0) + 0.5
    return np.log(inside / outside)


def abundance_findings(
    measures: Measures, design: Design, permutations: int = PERMUTATIONS, seed: int = 0
) -> Iterator[Finding]:
    """A random-effects regression of the log odds, in which an uncertain share counts for less."""
    odds = log_odds(measures)
    values, fits, floors, places = design.average(odds) / np.log(2), [], [], []
    for population, (own, counts) in enumerate(zip(values.T, measures.counts.T, strict=True)):
        sampled = np.isfinite(odds[:, population]) & (design.units >= 0)
        parents = measures.parents[sampled, population]
        plain = Model.of(design, np.isfinite(own))
        if plain is None or not counts[sampled].any() or (counts[sampled] == parents).all():
            continue
        # The noise is that of the common share: a sample's own would favour the larger shares.
        share = (counts[sampled] / parents).mean().clip(1e-9, 1 - 1e-9)
        counting = np.full(len(counts), np.nan)
        counting[sampled] = 1 / (parents * share + 0.5) + 1 / (parents * (1 - share) + 0.5)
        variance = design.average(counting + measures.errors[:, population]) / np.log(2) ** 2
        variance /= np.maximum(design.total(sampled), 1)
        between = max(fit(plain, own[:, None]).variances[0] - np.median(variance[plain.rows]), 0)
        if model := Model.of(design, np.isfinite(own), 1 / (variance + between)):
            fits.append(fit(model, own[:, None]))
            floors.append(1 / np.mean(1 / variance[model.rows]))
            places.append(population)
    found = effects(fits, floors, permutations=permutations, seed=seed)
    for population, one, (effect,) in zip(places, fits, found, strict=True):
        yield Finding(ABUNDANCE, population, (), effect, one.model.rows)


def marker_findings(
    measures: Measures, design: Design, permutations: int = PERMUTATIONS, seed: int = 0
) -> Iterator[Finding]:
    """A linear model of each marker's medians, in which a small gate counts for less."""
    fits, places = [], []
    for population in range(measures.counts.shape[1]):
        medians = measures.medians[:, population]
        alike = codes_of(known.tobytes() for known in np.isfinite(medians).T)
        for markers in (np.flatnonzero(alike == code) for code in range(alike.max() + 1)):
            events = measures.described(population, markers[0])
            total = design.total(events)
            if model := Model.of(design, total > 0, total / (total + HALF_WEIGHT_EVENTS)):
                values = design.average(np.where(events[:, None] > 0, medians[:, markers], np.nan))
                if (varied := np.ptp(values[model.rows], axis=0) > 0).any():
                    fits.append(fit(model, values[:, varied]))
                    places.append((population, markers[varied].tolist()))
    floors = [LEAST_MARKER_SPREAD**2] * len(fits)
    found = effects(fits, floors, permutations=permutations, seed=seed)
    for (population, tested), one, own in zip(places, fits, found, strict=True):
        for marker, effect in zip(tested, own, strict=True):
            yield Finding(MARKER, population, (marker,), effect, one.model.rows)


def distribution_findings(
    measures: Measures, design: Design, permutations: int, seed: int
) -> Iterator[Finding]:
    """A permutation test of each population's embeddings."""

    @lru_cache(maxsize=2)  # Most populations are known in the same units.
    def prepared(known: tuple[bool, ...]) -> tuple[Model, Floats] | None:
        model = Model.of(design, np.array(known))
        return (model, shuffled_designs(model, permutations, seed)) if model else None

    for population in range(measures.counts.shape[1]):
        if ready := prepared(tuple(design.total(measures.described(population)) > 0)):
            found = distribution_difference(measures, population, design, *ready)
            rows, least = ready[0].rows, found.least_p
            yield Finding(DISTRIBUTION, population, found.carriers, found.effect, rows, least)
