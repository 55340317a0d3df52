"""The cohort's tree within a parent, and the leaf of every event.

Once a person has worked on a tree it is kept with the decisions, and stays in use for as long as
its grounds hold. So one more sample is assigned without changing the others.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Floats, Ints
from ..cohort import (
    Assigner,
    Cohort,
    FittedTree,
    Grounds,
    Work,
    assigners,
    cached,
    cached_pass,
    sample_state,
)
from ..embedding import Features, stratum_sums
from ..errors import CannotAnswer, InputError
from ..sampling.partition import PopulationTree
from ..store.decisions import DISCOVERY, Decision, DecisionFile
from . import pool
from .markers import chosen_markers, type_markers
from .model import FEWEST_EVENTS, fit
from .pool import Assigned, Events, Shown, cohort_key, filled_samples
from .stability import Resamples, resample

_GROWING, _ASSIGNING = "Growing the cohort's tree", "Assigning the events"


def set_parent(cohort: Cohort) -> str:
    """The gate that the settings say to work within; ``""`` for all events."""
    return cohort.gating.populations.parent or ""


def last_parent(cohort: Cohort) -> str:
    """That gate, or else the one that populations were last worked on within."""
    last = [one.population for _, one in _decisions(cohort)][-1:]
    names = (cohort.joint.gating.todays_name(name) for name in last if name)
    worked_in = next((name for name in names if name in cohort.own_gates), "")
    return set_parent(cohort) if cohort.settings.parent else worked_in


@cached
def decided(cohort: Cohort, parent: str) -> list[Decision]:
    """What has been decided on the populations within a parent, oldest first."""
    today, own = cohort.joint.gating.todays_name, (one for _, one in _decisions(cohort))
    return [one for one in own if (one.population and today(one.population)) == parent]


def kept_tree(cohort: Cohort, parent: str) -> FittedTree | None:
    """The tree that was worked on last."""
    with suppress(InputError, IndexError):  # The study's notes tell of a damaged one.
        last = decided(cohort, parent)[-1]
        file = next(file for file, one in _decisions(cohort) if one is last)
        return FittedTree.load((last.value or {})["tree"], file)
    return None


def _decisions(cohort: Cohort) -> list[tuple[DecisionFile, Decision]]:
    """On populations, each with the place of its tree. The reference study's come first."""
    other = cohort.data.snapshot.reference
    logs = [other.decisions, cohort.decisions] if other else [cohort.decisions]
    return [(log.file, one) for log in logs for one in log.in_force(DISCOVERY)]


@cached
def tree_in_use(cohort: Cohort, parent: str) -> FittedTree:
    kept = kept_tree(cohort, parent)
    return kept if kept and _holds(cohort, parent, kept) else new_tree(cohort, parent)


def _holds(cohort: Cohort, parent: str, kept: FittedTree) -> bool:
    """Whether it has the markers that are asked for, and sees the events as the cohort does."""
    markers, (seed, *chosen), data = kept.space.markers, kept.grounds.asked, cohort.data
    if seed != cohort.settings.seed or not set(markers) <= set(cohort.markers):
        return False
    asked = chosen_markers(cohort)
    if tuple(chosen) != asked and not (any(asked) and type_markers(cohort, parent) == markers):
        return False
    ready = assigners(kept, data.samples, [data.panel], cohort.decisions)
    return kept.space == pool.space_of(cohort, markers) and all(
        isinstance(own := ready.get(name), Assigner)
        and own.events_key == data.samples[name].events_key
        and own.columns == tuple(data.panel.columns[name][marker] for marker in markers)
        for name in filled_samples(cohort, parent)
    )


@cached
def new_tree(cohort: Cohort, parent: str) -> FittedTree:
    """The tree of today's samples and the reference study's, whatever was decided."""
    _require_one_panel(cohort := cohort.joint)
    markers, data = type_markers(cohort, parent), cohort.data
    samples = [data.samples[name] for name in cohort.samples]
    columns = {s.name: tuple(data.panel.columns[s.name][m] for m in markers) for s in samples}
    grounds = Grounds(
        pool.space_of(cohort, markers).scalings,
        data.normalisation,
        {s.content: (sample_state(s), columns[s.name]) for s in samples},
        tuple(sorted({sample.chosen_matrix for sample in samples})),
        (cohort.settings.seed, *chosen_markers(cohort)),
    )
    return FittedTree.of(_grown(cohort, parent, markers), grounds)


def _require_one_panel(cohort: Cohort) -> None:
    if len(cohort.samples) == 1 and cohort.data.other_panels:
        raise CannotAnswer(
            f"The samples share too few markers: no other has the panel of {cohort.samples[0]}. "
            "Join the markers that they name differently in Set-up, or choose one `panel`."
        )


def _seeded_key(cohort: Cohort, parent: str, *asked: object) -> object:
    return cohort_key(cohort.joint, parent, cohort.settings.seed, asked)


@cached(key=_seeded_key, stage=_GROWING)
def _grown(cohort: Cohort, parent: str, markers: tuple[str, ...]) -> PopulationTree:
    landmarks = pool.cohort_landmarks(cohort, parent, markers)
    if (count := sum(len(one.points) for one in landmarks)) < FEWEST_EVENTS:
        where = f" in {cohort.index.short[parent]}" if parent else ""
        raise CannotAnswer(
            f"Too few events to find populations: the samples have {count} different ones{where}, "
            f"and it takes {FEWEST_EVENTS}. Add samples, or work within a larger gate (`parent`)."
        )
    cohort.results.report(_GROWING)
    return fit(landmarks)


@cached(key=_seeded_key, stage="Testing how stable the populations are")
def resamples(cohort: Cohort, parent: str, fitted: FittedTree) -> Resamples:
    landmarks = pool.cohort_landmarks(cohort.joint, parent, fitted.space.markers)
    return resample(fitted.tree, landmarks, seed=cohort.settings.seed)


def _assigned_key(cohort: Cohort, sample: str, parent: str, *asked: object) -> object:
    return pool.sample_key(cohort, sample, parent), asked


@cached_pass(key=_assigned_key, stage=_ASSIGNING)
def _assigned(
    cohort: Cohort, sample: str, parent: str, fitted: FittedTree, shown: int
) -> Work[Assigned]:
    typed, whole = (
        Events.of(cohort, sample, parent, m) for m in (fitted.space.markers, cohort.markers)
    )
    return partial(pool.assign_events, typed, whole, fitted.tree, shown)


def _parts(cohort: Cohort, sample: str, parent: str, fitted: FittedTree, *names: str) -> Assigned:
    shown = pool.shown_a_sample(len(filled_samples(cohort, parent)))
    return _assigned.parts(names, cohort, sample, parent, fitted, shown)


def event_leaves(cohort: Cohort, sample: str, parent: str, fitted: FittedTree) -> Ints:
    """The leaf of each row of the file; -1 for an event that is left out, or outside the parent."""
    if sample not in filled_samples(cohort, parent):
        return np.full(cohort.data.samples[sample].source.n_events, -1, np.int16)
    return _parts(cohort, sample, parent, fitted, "leaves")["leaves"]


@dataclass(frozen=True)
class Pooled:
    """The `filled_samples` together: their ``sizes`` (samples × leaves), and the events to show.

    ``samples`` has the place among them of each event that is ``shown``.
    """

    sizes: Ints
    shown: Shown
    samples: Ints


@cached(key=cohort_key)
def pooled(cohort: Cohort, parent: str, fitted: FittedTree) -> Pooled:
    samples = filled_samples(cohort, parent)
    _assigned.ensure(cohort, samples, parent, fitted, pool.shown_a_sample(len(samples)))
    found = [_parts(cohort, sample, parent, fitted, "sizes", "shown") for sample in samples]
    arrays = zip(*(vars(one["shown"]).values() for one in found), strict=True)
    places = np.repeat(range(len(found)), [len(one["shown"].rows) for one in found])
    return Pooled(
        np.array([one["sizes"] for one in found]), Shown(*map(np.concatenate, arrays)), places
    )


def _gates_key(cohort: Cohort, sample: str, parent: str, fitted: FittedTree) -> object:
    return pool.sample_key(cohort, sample, parent), fitted, cohort.gating.first_pass(sample).key


@cached(key=_gates_key, stage="Matching the populations with the gates")
def _by_column(cohort: Cohort, sample: str, parent: str, fitted: FittedTree) -> Ints:
    leaves, members = (
        event_leaves(cohort, sample, parent, fitted),
        cohort.gating.summaries[sample].members,
    )
    strata, n_leaves = cohort.pipeline.reader(sample).strata(), fitted.tree.hierarchy.n_leaves
    codes = strata[leaves >= 0].astype(np.int64) * n_leaves + leaves[leaves >= 0]
    return members.T @ np.bincount(codes, minlength=len(members) * n_leaves).reshape(-1, n_leaves)


def gates_by_leaf(cohort: Cohort, sample: str, parent: str, fitted: FittedTree) -> dict[str, Ints]:
    """Each leaf's events in each gate of a sample that a person stands for, but for the parents."""
    gating, index = cohort.gating, cohort.index
    gates = [
        gate
        for gate in gating.counts(sample)
        if (sample, gate) not in gating.excluded
        and gate not in gating.found_gates
        and not (parent and (gate == parent or index.is_within(parent, gate)))
    ]
    return {g: _by_column(cohort, sample, parent, fitted)[index.columns[sample][g]] for g in gates}


def _sums_key(cohort: Cohort, parent: str, fitted: FittedTree, sigma: float) -> object:
    return cohort_key(cohort, parent, fitted, sigma, Features.of(cohort))


@cached(key=_sums_key, stage="Embedding the tree")
def leaf_embeddings(cohort: Cohort, parent: str, fitted: FittedTree, sigma: float) -> Floats:
    """The mean features of each leaf's shown events. A node's are their mean, weighted by size."""
    shown, n_leaves = pooled(cohort, parent, fitted).shown, fitted.tree.hierarchy.n_leaves
    sums = stratum_sums(shown.events, shown.leaves, n_leaves, Features.of(cohort).directions, sigma)
    return sums / np.bincount(shown.leaves, minlength=n_leaves).clip(min=1)[:, None]
