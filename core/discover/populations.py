"""The cohort's populations: groups of the tree's leaves, each with its name and description."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..agreement import f1
from ..arrays import Floats, Ints
from ..cohort import Cohort, FittedTree, batch_columns, cached, found_shape
from ..cytometry.markers import is_scatter
from ..cytometry.names import natural_key, population_key
from ..errors import InputError
from ..lookup import not_found, only
from ..store.cache import file_state
from . import found
from .describe import Profiles, descriptions, profiles, thresholds
from .names import TABLE, Rule, antigen, lineage_antigens, study_rules, suggest
from .pool import cohort_key, filled_samples, parent_sizes, space_of

MATCH_F1, WITHIN = 0.5, 0.8
"""A population matches a gate from this F1, or else lies in one that holds this share of it."""
ONE_SOURCE = 0.9
"""A sample or batch with this share of a population, all counting alike, is its only source."""
_PLAINLY_POSITIVE = {"asinh": 2.5, "logicle": 0.5}  # transformed values, well above the background

Leaves = tuple[int, ...]


@dataclass(frozen=True)
class Grouping:
    """The leaves of each population, from left to right, and the names that a person gave."""

    fitted: FittedTree
    groups: tuple[Leaves, ...]
    names: tuple[tuple[Leaves, str], ...] = ()

    @classmethod
    def cut(cls, fitted: FittedTree, count: int | None = None) -> "Grouping":
        spans = fitted.tree.hierarchy.spans[list(fitted.tree.cut(count))]
        return cls(fitted, tuple(tuple(range(*span)) for span in spans.tolist()))

    @cached_property
    def given(self) -> dict[Leaves, str]:
        """Today's names. A population that is split and joined again has its name back."""
        latest = {leaves: name for leaves, name in self.names if leaves in self.groups}
        owners = {population_key(name): one for one, name in self.names if latest.get(one) == name}
        return {leaves: latest[leaves] for leaves in owners.values()}

    @cached_property
    def places(self) -> Ints:
        """The population of each leaf."""
        places = np.zeros(self.fitted.tree.hierarchy.n_leaves, np.int64)
        for place, leaves in enumerate(self.groups):
            places[list(leaves)] = place
        return places

    def node(self, leaves: Leaves) -> int:
        """The lowest node that holds them all."""
        spans = self.fitted.tree.hierarchy.spans
        return int(np.argmax((spans[:, 0] <= min(leaves)) & (max(leaves) < spans[:, 1])))

    def total(self, by_leaf: Ints | Floats) -> Floats:
        """Sums by population of an array whose last axis is the leaves."""
        return by_leaf @ np.eye(len(self.groups))[self.places]


@dataclass(frozen=True)
class Population:
    """One population.

    Attributes
    ----------
    gate
        Its name with its parent's path: the gate that it is, or would be.
    markers
        Those of its description.
    matches, f1, within
        The gate that it matches, and how well; or else the population that holds it.
    source
        The one sample or batch that it comes from, in words.
    """

    name: str
    gate: str
    description: str
    markers: tuple[str, ...]
    suggestion: str
    matches: str
    f1: float
    within: str
    source: str
    accepted: bool


@dataclass(frozen=True, eq=False)
class Discovery:
    """``counts`` is ``samples`` × populations, and ``medians`` populations × markers, scaled.

    ``compared`` says whether the study has gates that a population could match.
    """

    parent: str
    grouping: Grouping
    populations: tuple[Population, ...]
    samples: tuple[str, ...]
    counts: Ints = field(repr=False)
    medians: Floats = field(repr=False)
    compared: bool

    @property
    def fitted(self) -> FittedTree:
        return self.grouping.fitted

    @property
    def names(self) -> list[str]:
        return [one.name for one in self.populations]

    @property
    def percents(self) -> Floats:
        """Of the parent; NaN where that is empty."""
        totals = self.counts.sum(axis=1, keepdims=True)
        return 100 * self.counts / np.where(totals > 0, totals, np.nan)

    def find(self, typed: str, source: str) -> int:
        """The place of the population that a person means, by its name or a part of that."""
        keys, wanted = [population_key(one.gate) for one in self.populations], population_key(typed)
        whole = [key for key in keys if f"/{key}".endswith(f"/{wanted}")]
        if key := only(whole or (key for key in keys if wanted in key.rpartition("/")[2])):
            return keys.index(key)
        raise not_found(source, "population", typed, self.names)


def current_grouping(cohort: Cohort, parent: str) -> Grouping:
    """As a person left it; or else the tree's own cut."""
    fitted, decisions = found.tree_in_use(cohort, parent), found.decided(cohort, parent)
    value = (decisions[-1].value or {}) if decisions else {}
    if value.get("tree") != fitted.name:
        return with_earlier_names(cohort, parent, Grouping.cut(fitted))
    groups = tuple(tuple(one["leaves"]) for one in value["populations"])
    return Grouping(fitted, groups, _given_names(cohort, parent))


def _given_names(cohort: Cohort, parent: str) -> tuple[tuple[Leaves, str], ...]:
    """All that were given in the kept tree, or to its gates, the latest last."""
    values, names = [one.value or {} for one in found.decided(cohort, parent)], []
    for one in (p for v in values if v["tree"] == values[-1]["tree"] for p in v["populations"]):
        gate = found_gates(cohort, parent).get(found_shape(values[-1]["tree"], one["leaves"]).key)
        name = cohort.index.paths[gate][-1] if gate else one["name"]
        if one["named"] or name != one["name"]:
            names.append((tuple(one["leaves"]), name))
    return tuple(dict.fromkeys(names[::-1]))[::-1]


def with_earlier_names(cohort: Cohort, parent: str, grouping: Grouping) -> Grouping:
    """A new tree's populations take the names of the kept tree's that hold much the same cells."""
    kept = found.kept_tree(cohort, parent)
    if not kept or not set(kept.space.markers) <= set(cohort.markers):
        return grouping
    shown, space = found.pooled(cohort, parent, grouping.fitted).shown, cohort.pipeline.space
    linear = [
        space.unscale(m, shown.events[:, cohort.markers.index(m)]) for m in kept.space.markers
    ]
    earlier = kept.tree.assign(kept.space.scale(np.column_stack(linear)))
    places, count, names = grouping.places[shown.leaves], len(grouping.groups), []
    for leaves, name in _given_names(cohort, parent):
        both = np.bincount(places, shown.weights * np.isin(earlier, leaves), count)
        scores = f1(both, both.sum(), np.bincount(places, shown.weights, count))
        if scores.max() >= WITHIN:
            names.append((grouping.groups[scores.argmax()], name))
    return replace(grouping, names=tuple(names))


@cached
def found_gates(cohort: Cohort, parent: str) -> Mapping[str, str]:
    """The parent's gates that are accepted populations, by the key of their shape."""
    gates = cohort.gating.found_gates.items()
    return {key: gate for gate, key in gates if (cohort.index.parents[gate] or "") == parent}


def discovery(cohort: Cohort, parent: str, grouping: Grouping | None = None) -> Discovery:
    """The populations within a parent: as they stand, or with another ``grouping``."""
    grouping = grouping or _current(cohort, parent)
    return _discovery(cohort, parent, grouping, file_state(cohort.data.folder / TABLE))


_current = cached(current_grouping)


@cached
def _discovery(cohort: Cohort, parent: str, grouping: Grouping, table: object) -> Discovery:
    samples, filled = tuple(parent_sizes(cohort, parent)), filled_samples(cohort, parent)
    pooled = found.pooled(cohort, parent, grouping.fitted)
    counts = np.zeros((len(samples), len(grouping.groups)), np.int64)
    counts[np.isin(samples, filled)] = grouping.total(pooled.sizes)
    asked = parent, grouping.fitted, tuple(grouping.places.tolist())
    own, joint = population_profiles(cohort, *asked), cohort.joint
    # One new sample says too little of a population to name it by.
    matches, compared = _matches(joint, parent, grouping)
    words = _words(joint, parent, grouping, population_profiles(joint, *asked))
    sources = _sources(cohort, samples, counts)
    keys = (found_shape(grouping.fitted.name, leaves).key for leaves in grouping.groups)
    gates = [found_gates(cohort, parent).get(key, "") for key in keys]
    proposed = [
        f"{text} (likely {usual})" if usual and not match[0] else text
        for (text, _, usual), match in zip(words, matches, strict=True)
    ]
    names = _names(cohort, parent, grouping, gates, proposed)
    populations = [
        Population(name, f"{parent}/{name}" if parent else name, *said, *match, source, bool(gate))
        for name, gate, said, match, source in zip(
            names, gates, words, matches, sources, strict=True
        )
    ]
    return Discovery(parent, grouping, tuple(populations), samples, counts, own.medians, compared)


def _names(
    cohort: Cohort, parent: str, grouping: Grouping, gates: Sequence[str], proposed: Sequence[str]
) -> list[str]:
    """A gate's name, or a given one, or else the proposed; with a number if it is taken.

    A proposed name is none that a gate has anywhere, since people name gates by their last part.
    """
    names = [cohort.index.paths[gate][-1] if gate else "" for gate in gates]
    given = [grouping.given.get(leaves, "") for leaves in grouping.groups]
    others = _other_gates(cohort, parent)
    siblings = [path for path in others if "/".join(path[:-1]) == parent]
    for wanted, rivals in ((given, siblings), (proposed, others)):
        for place, name in enumerate(wanted):
            if name and not names[place]:
                taken = set(map(population_key, [*names, *(path[-1] for path in rivals)]))
                numbered = (name + f" ({n})" * (n > 1) for n in itertools.count(1))
                names[place] = next(one for one in numbered if population_key(one) not in taken)
    return names


def most_alike(cohort: Cohort, own: Discovery, place: int) -> list[int]:
    """The other populations, by the distance of their mean embeddings from this one's."""
    sigma = cohort.pipeline.space.typical_distance / 2
    leaves = found.leaf_embeddings(cohort, own.parent, own.fitted, sigma)
    sizes = found.pooled(cohort, own.parent, own.fitted).sizes.sum(axis=0)
    means = own.grouping.total(leaves.T * sizes) / own.grouping.total(sizes).clip(min=1)
    distances = np.linalg.norm(means - means[:, [place]], axis=0)
    return [other for other in np.argsort(distances).tolist() if other != place]


def _other_gates(cohort: Cohort, parent: str) -> list[tuple[str, ...]]:
    ours = set(found_gates(cohort, parent).values())
    return [path for gate, path in cohort.index.paths.items() if gate not in ours]


def checked_name(cohort: Cohort, own: Discovery, place: int, name: str) -> str:
    """Refuse a name that another population has, or another gate of the parent."""
    above = cohort.index.paths[own.parent] if own.parent else ()
    others = [path[-1] for path in _other_gates(cohort, own.parent) if path[:-1] == above]
    others += own.names[:place] + own.names[place + 1 :]
    if population_key(name) in map(population_key, others):
        remedy = "Choose another name, or merge the two."
        raise InputError("The population's name", f"there is a {name} already", remedy)
    return name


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


def _words(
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
    return f"{marker}{' ' * sign.isalpha()}{sign}"


def _matches(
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


def _sources(cohort: Cohort, samples: Sequence[str], counts: Ints) -> list[str]:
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
