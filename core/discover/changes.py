"""What a person does to the populations: more, fewer, split, merge, name, and accept."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from ..cohort import Cohort
from ..editing import population_name, rename
from ..errors import CannotAnswer, InputError
from ..store.decisions import DISCOVERY, Decision
from . import found
from .grouping import Grouping, Leaves, found_gates
from .populations import Discovery, checked_name


def with_count(grouping: Grouping, count: int) -> Grouping:
    """More or fewer populations, at most one a leaf. A person's merges are the last to part."""
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise InputError("`count`", f"{count!r} is no number of populations", "Give 1 or more.")
    if grouping.groups == Grouping.cut(grouping.fitted, len(grouping.groups)).groups:
        return _regrouped(grouping, Grouping.cut(grouping.fitted, count).groups)
    hierarchy = grouping.fitted.tree.hierarchy
    while len(groups := grouping.groups) < min(count, hierarchy.n_leaves):
        nodes = [grouping.node(leaves) for leaves in groups]
        whole = [
            np.ptp(hierarchy.spans[n]) == len(g) > 1 for n, g in zip(nodes, groups, strict=True)
        ]
        grouping = split(grouping, int(np.lexsort((nodes, whole))[-1]))
    while len(groups := grouping.groups) > count:
        pairs = [(first, first + 1) for first in range(len(groups) - 1)]
        grouping = merge(
            grouping, min(pairs, key=lambda p: grouping.node(groups[p[0]] + groups[p[1]]))
        )
    return grouping


def split(grouping: Grouping, place: int) -> Grouping:
    """Part a population where the tree first does."""
    leaves, hierarchy = grouping.groups[place], grouping.fitted.tree.hierarchy
    if len(leaves) == 1:
        raise CannotAnswer(
            "The tree does not part this population further. Accept the populations, and find "
            "others within this one (`parent`), or draw a gate in it."
        )
    second = hierarchy.spans[
        hierarchy.children[grouping.node(leaves) - hierarchy.n_leaves], 0
    ].max()
    parts = tuple(at for at in leaves if at < second), tuple(at for at in leaves if at >= second)
    return _regrouped(grouping, [*(own for own in grouping.groups if own != leaves), *parts])


def merge(grouping: Grouping, places: Sequence[int]) -> Grouping:
    """Join populations, wherever they are in the tree. The first name that one was given stays."""
    joined = [grouping.groups[place] for place in dict.fromkeys(places)]
    if len(joined) < 2:
        raise InputError("`merge`", "it takes two populations", "Name another.")
    leaves, given = tuple(sorted(sum(joined, ()))), grouping.given
    name = [(leaves, given[own]) for own in joined if own in given][:1]
    rest = (own for own in grouping.groups if own not in joined)
    return _regrouped(replace(grouping, names=(*grouping.names, *name)), [*rest, leaves])


def named(cohort: Cohort, own: Discovery, place: int, typed: str) -> Grouping:
    name = population_name(typed, "The population's name")
    if "/" in name:
        raise InputError("The population's name", "a slash would make it a path", "Leave it out.")
    given = own.grouping.groups[place], checked_name(cohort, own, place, name)
    return replace(own.grouping, names=(*own.grouping.names, given))


def keep(cohort: Cohort, own: Discovery, how: str) -> None:
    """Save the populations as they stand, as one step. No gate changes."""
    cohort.decisions.record([_decision(cohort, own, own.names, accepted=False, how=how)])


def accept(cohort: Cohort, own: Discovery) -> None:
    """Make them gates in every sample, as one step, in place of those that were accepted before."""
    renamed = (p for p in own.populations if p.accepted and p.accepted != p.gate)
    renames = (rename(cohort, one.accepted, one.name, own.samples).decisions for one in renamed)
    cohort.decisions.record([*chain(*renames), _as_gates(cohort, own, own.names)])


def withdraw(cohort: Cohort, own: Discovery) -> None:
    """Delete the gates, and keep the populations as they stand."""
    kept = _decision(cohort, own, own.names, accepted=False, how="Withdrew the populations' gates")
    cohort.decisions.record([_as_gates(cohort, own, []), kept])


def _as_gates(cohort: Cohort, own: Discovery, names: Sequence[str]) -> Decision:
    earlier = [cohort.index.paths[gate][-1] for gate in found_gates(cohort, own.parent).values()]
    paths = {s: cohort.gating.own_path(s, own.parent) if own.parent else () for s in own.samples}
    return _decision(
        cohort,
        own,
        names,
        accepted=True,
        parent=list(Counter(paths.values()).most_common(1)[0][0]),
        parents={cohort.data.samples[s].content: list(path) for s, path in paths.items()},
        replaces=[name for name in earlier if name not in names],
    )


def _decision(cohort: Cohort, own: Discovery, names: Sequence[str], **told: object) -> Decision:
    given = own.grouping.given
    populations = [
        {"name": name, "leaves": list(leaves), "named": leaves in given}
        for name, leaves in zip(names, own.grouping.groups, strict=False)
    ]
    value = {"tree": own.fitted.save(cohort.decisions.file), "populations": populations, **told}
    # A parent that has been renamed since stays under the name that the first decision gave it.
    parent = next((one.population for one in found.decided(cohort, own.parent)), own.parent)
    return Decision(DISCOVERY, "", parent, value)


def _regrouped(grouping: Grouping, groups: Iterable[Leaves]) -> Grouping:
    return replace(grouping, groups=tuple(sorted(groups)))
