"""What is said of each population: its markers, its usual name, its gate, and its source."""

import re
from collections.abc import Sequence

import numpy as np

from ..agreement import f1
from ..arrays import Floats, Ints
from ..cohort import Cohort, FittedTree, batch_columns, cached
from ..cytometry.markers import is_scatter
from ..cytometry.names import natural_key
from . import found
from .describe import Profiles, descriptions, profiles, thresholds
from .grouping import Grouping
from .names import Rule, antigen, lineage_antigens, study_rules, suggest
from .pool import cohort_key, filled_samples, space_of

MATCH_F1, WITHIN = 0.5, 0.8
"""A population matches a gate from this F1, or else lies in one that holds this share of it."""
ONE_SOURCE = 0.9
"""A sample or batch with this share of a population, all counting alike, is its only source."""
_PLAINLY_POSITIVE = {"asinh": 2.5, "logicle": 0.5}  # transformed values, well above the background


@cached(key=cohort_key)
def population_profiles(
    cohort: Cohort, parent: str, fitted: FittedTree, places: tuple[int, ...]
) -> Profiles:
    """Of the populations that ``places`` gives to the leaves, on all markers."""
    shown = found.pooled(cohort, parent, fitted).shown
    return profiles(shown.events, shown.weights, np.array(places)[shown.leaves], max(places) + 1)


@cached(key=cohort_key)
def _thresholds(cohort: Cohort, parent: str, fitted: FittedTree) -> Floats:
    sizes = found.pooled(cohort, parent, fitted).sizes.sum(axis=0)
    return thresholds(population_profiles(cohort, parent, fitted, (*range(len(sizes)),)), sizes)


def in_words(
    cohort: Cohort, parent: str, grouping: Grouping, own: Profiles
) -> list[tuple[str, tuple[str, ...], str]]:
    """Each population's description, the markers in it, and its usual name."""
    markers = grouping.fitted.space.markers
    columns = [cohort.markers.index(marker) for marker in markers]
    typed = Profiles(own.medians[:, columns], own.widths[:, columns])
    limits = _thresholds(cohort, parent, grouping.fitted)[columns]
    # Within T cells, CD3 has no negative cells to be told from.
    plain = [
        (_PLAINLY_POSITIVE.get(s.transform.split(":")[0], np.inf) - s.low) / (s.high - s.low)
        for s in space_of(cohort, markers).scalings
    ]
    positive = typed.medians > np.where(np.isnan(limits), plain, limits)
    rules, antigens = study_rules(cohort.data.folder), list(map(antigen, markers))
    usual = [suggest(rules, dict(zip(markers, row, strict=True))) for row in positive.tolist()]
    usual_or_none = [rule or Rule("", frozenset(), frozenset()) for rule in usual]
    leading = np.array([np.isin(antigens, list(rule.positive)) for rule in usual_or_none])
    terms = descriptions(typed, limits, np.isin(antigens, list(lineage_antigens())), leading)
    labels, said = _labels(markers), list[str]()
    for one, first in zip(terms, leading, strict=True):
        order = sorted((at for at in one if first[at]), key=lambda at: natural_key(labels[at]))
        order += [at for at in one if not first[at]]
        said.append(" ".join(_term(labels[at], one[at]) for at in order) or "All cells")
    said = [
        f"{text} {said[: at + 1].count(text)}" if said.count(text) > 1 else text
        for at, text in enumerate(said)
    ]
    used = [tuple(markers[at] for at in one) for one in terms]
    return list(zip(said, used, (rule.name for rule in usual_or_none), strict=True))


def _labels(markers: Sequence[str]) -> list[str]:
    """The markers' names as they can stand in a gate's, in which a slash would make a path."""
    short = [re.sub(r"(?<=.) ?\(.*\)$", "", marker) for marker in markers]
    names = (own if short.count(own) == 1 else m for own, m in zip(short, markers, strict=True))
    return [name.replace("/", "_") for name in names]


def _term(marker: str, sign: str) -> str:
    sign = (
        {"++": "very hi", "+": "hi", "dim": "mid", "-": "lo"}.get(sign, sign)
        if is_scatter(marker)
        else sign
    )
    return f"{marker}{' ' * sign[0].isalpha()}{sign}"


def gate_matches(
    cohort: Cohort, parent: str, grouping: Grouping
) -> tuple[list[tuple[str, float, str]], bool]:
    samples, sums = filled_samples(cohort, parent), dict[str, Ints]()
    for sample, events in zip(
        samples, found.pooled(cohort, parent, grouping.fitted).sizes, strict=True
    ):
        for gate, held in found.gates_by_leaf(cohort, sample, parent, grouping.fitted).items():
            sums[gate] = sums.get(gate, 0) + np.array([held, events])
    if not (gates := [gate for gate in cohort.gates if gate in sums]):
        return [("", np.nan, "")] * len(grouping.groups), False
    both, sizes = grouping.total(np.stack([sums[gate] for gate in gates], axis=1))
    scores = f1(both, sizes, both.sum(axis=1, keepdims=True))
    shares = both / sizes.clip(min=1) * np.isin(gates, cohort.populations)[:, None]
    matches = []
    for own, held in zip(scores.T, shares.T, strict=True):
        best = len(own) - 1 - int(own[::-1].argmax())  # Of equals, the deepest.
        holder = gates[held.argmax()] if held.max() >= WITHIN else ""
        # Half of all cells overlap much with a gate of all cells, and yet are a gated population.
        if own[best] >= MATCH_F1 and not (holder and cohort.index.is_within(holder, gates[best])):
            matches.append((gates[best], float(own[best]), ""))
        else:
            matches.append(("", np.nan, holder))
    return matches, True


def only_sources(cohort: Cohort, samples: Sequence[str], counts: Floats) -> list[str]:
    filled = counts.sum(axis=1) > 0
    shares = counts[filled] / counts[filled].sum(axis=1, keepdims=True)
    rows = [cohort.samples.index(sample) for sample in np.array(samples)[filled]]
    columns = {"sample": cohort.samples} | {one.name: one.values for one in batch_columns(cohort)}
    sources = [""] * counts.shape[1]
    for name, values in columns.items():
        own = np.array(values)[rows]
        if len(levels := sorted(set(own.tolist()) - {""})) > 1:
            means = np.array([shares[own == level].mean(axis=0) for level in levels])
            for place in np.flatnonzero(means.max(axis=0) > ONE_SOURCE * means.sum(axis=0)):
                level = levels[means[:, place].argmax()]
                sources[place] = sources[place] or f"one {name.lstrip('$')}: {level}"
    return sources
