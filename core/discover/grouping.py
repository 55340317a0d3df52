"""Which leaves of the cohort's tree make up each population, as a person left them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..agreement import f1
from ..arrays import Floats, Ints
from ..cohort import Cohort, FittedTree, cached, found_shape
from ..cytometry.names import population_key
from . import found

_SAME_F1 = 0.8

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


@cached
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
        if scores.max() >= _SAME_F1:
            names.append((grouping.groups[scores.argmax()], name))
    return replace(grouping, names=tuple(names))


@cached
def found_gates(cohort: Cohort, parent: str) -> Mapping[str, str]:
    """The parent's gates that are accepted populations, by the key of their shape."""
    gates = cohort.gating.found_gates.items()
    return {key: gate for gate, key in gates if (cohort.index.parents[gate] or "") == parent}
