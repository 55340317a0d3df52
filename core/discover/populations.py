"""The cohort's populations: groups of the tree's leaves, each with its name and description."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats, Ints
from ..cohort import Cohort, FittedTree, cached, found_shape
from ..cytometry.names import population_key
from ..errors import InputError
from ..lookup import not_found, only
from ..store.cache import file_state
from . import found
from .grouping import Grouping, current_grouping, found_gates
from .names import TABLE
from .pool import filled_samples, parent_sizes
from .words import gate_matches, in_words, only_sources, population_profiles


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
    accepted
        The gate that holds these very leaves, if there is one.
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
    accepted: str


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


def discovery(cohort: Cohort, parent: str, grouping: Grouping | None = None) -> Discovery:
    """The populations within a parent: as they stand, or with another ``grouping``."""
    grouping = grouping or current_grouping(cohort, parent)
    return _discovery(cohort, parent, grouping, file_state(cohort.data.folder / TABLE))


@cached
def _discovery(cohort: Cohort, parent: str, grouping: Grouping, table: object) -> Discovery:
    samples, filled = tuple(parent_sizes(cohort, parent)), filled_samples(cohort, parent)
    pooled = found.pooled(cohort, parent, grouping.fitted)
    counts = np.zeros((len(samples), len(grouping.groups)), np.int64)
    counts[np.isin(samples, filled)] = grouping.total(pooled.sizes)
    asked = parent, grouping.fitted, tuple(grouping.places.tolist())
    own, joint = population_profiles(cohort, *asked), cohort.joint
    # One new sample says too little of a population to name it by, or to be its only source.
    matches, compared = gate_matches(joint, parent, grouping)
    words = in_words(joint, parent, grouping, population_profiles(joint, *asked))
    sizes = found.pooled(joint, parent, grouping.fitted).sizes
    sources = only_sources(joint, filled_samples(joint, parent), grouping.total(sizes))
    keys = (found_shape(grouping.fitted.name, leaves).key for leaves in grouping.groups)
    gates = [found_gates(cohort, parent).get(key, "") for key in keys]
    proposed = [
        f"{text} (likely {usual})" if usual and not match[0] else text
        for (text, _, usual), match in zip(words, matches, strict=True)
    ]
    names = _names(cohort, parent, grouping, gates, proposed)
    populations = [
        Population(name, f"{parent}/{name}" if parent else name, *said, *match, source, gate)
        for name, gate, said, match, source in zip(
            names, gates, words, matches, sources, strict=True
        )
    ]
    return Discovery(parent, grouping, tuple(populations), samples, counts, own.medians, compared)


def _names(
    cohort: Cohort, parent: str, grouping: Grouping, gates: Sequence[str], proposed: Sequence[str]
) -> list[str]:
    """A given name, or its gate's, or else the proposed; with a number if it is taken.

    A proposed name is none that a gate has anywhere, since people name gates by their last part.
    """
    given = [grouping.given.get(leaves, "") for leaves in grouping.groups]
    pairs = zip(gates, given, strict=True)
    names = [gate and (name or cohort.index.paths[gate][-1]) for gate, name in pairs]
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
