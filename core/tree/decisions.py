"""Accepting nodes as gates, and the events of either to look at.

What is kept of an accepted node is its events, so it outlasts the tree.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..cohort import Cohort, cached
from ..editing import accept_node, gate_events, population_name
from ..errors import CannotAnswer, InputError
from ..store.decisions import NODE, Decision
from .data import event_leaves, leaf_counts, sample_tree, shown_events
from .estimates import labellings, reference_samples, refined_labels
from .proposals import CONFIDENT

_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_WITHIN = 0.98
"""A new population goes into the smallest gate that holds this much of it, and loses the rest."""


@dataclass(frozen=True)
class Choice:
    """Nodes of a sample's tree, to become a gate; without nodes, the population event by event."""

    sample: str
    gate: str
    nodes: tuple[int, ...] = ()


def accept(cohort: Cohort, choices: Iterable[Choice]) -> list[Decision]:
    """Accept the choices as one step that can be undone. Each replaces its gate, if any."""
    decisions = []
    for choice in choices:
        gate = gate_name(cohort, choice.gate)
        members = _members(cohort, choice.sample, gate, choice.nodes)
        parent = ""
        if gate not in cohort.index.paths:
            gate, parent = _placed(cohort, choice.sample, gate, members)
        if parent:
            members = members & gate_events(cohort, choice.sample, parent)
        if not members.any():
            raise CannotAnswer(f"None of these events is in {cohort.index.short[parent]}.")
        details = {"count": int(members.sum()), "refined": not choice.nodes}
        decisions.append(accept_node(cohort, choice.sample, gate, members, parent, **details))
    cohort.decisions.record(decisions)
    return decisions


def withdraw(cohort: Cohort, sample: str, gate: str) -> None:
    """Drop an accepted gate. A manual gate that it replaced counts again."""
    if gate in accepted_gates(cohort, sample):
        path = cohort.gating.own_path(sample, gate)
        cohort.decisions.record([Decision(NODE, sample, "/".join(path), None)])


def gate_name(cohort: Cohort, typed: str) -> str:
    """The gate that a person means, in its present spelling, or else a new one."""
    name = population_name(typed, "The node's name")
    return cohort.index.find(name) or name


def accepted_gates(cohort: Cohort, sample: str) -> dict[str, Decision]:
    """The sample's gates that are accepted nodes, each with the decision that made it."""
    edits = cohort.gating.shaping_edits(sample).items()
    return {gate: edit.decision for gate, edit in edits if edit.decision and edit.is_node}


def accepted_by_leaf(cohort: Cohort, sample: str) -> dict[str, Ints]:
    """For each accepted gate, its events in each leaf of today's tree."""
    return {gate: _by_leaf(cohort, sample, gate) for gate in accepted_gates(cohort, sample)}


def accepted_nodes(cohort: Cohort, sample: str) -> dict[str, tuple[int, ...]]:
    """For each accepted gate, the nodes made of the leaves that lie mostly in it."""
    tree = sample_tree(cohort, sample)
    return {
        gate: tree.hierarchy.cover(2 * counts > tree.leaf_sizes)
        for gate, counts in accepted_by_leaf(cohort, sample).items()
    }


def open_populations(cohort: Cohort, sample: str) -> list[str]:
    """The populations that have no gate in the sample, or a rejected one."""
    undrawn, rejected = cohort.gating.undrawn_populations(sample), cohort.gating.rejected
    return [gate for gate in cohort.populations if gate in undrawn or (sample, gate) in rejected]


def open_proposals(
    cohort: Cohort, samples: Sequence[str], *, least_confidence: float = CONFIDENT
) -> list[Choice]:
    """The proposals that would replace nothing that a person has drawn or accepted."""
    wanted = {sample: open_populations(cohort, sample) for sample in samples}
    asked = [s for s in samples if wanted[s] and reference_samples(cohort, s, "others")]
    return [
        Choice(sample, gate, proposal.nodes)
        for sample, found in labellings(cohort, asked).items()
        for gate, proposal in zip(cohort.populations, found.proposals, strict=True)
        if gate in wanted[sample] and proposal.nodes and proposal.confidence >= least_confidence
    ]


def node_events(cohort: Cohort, sample: str, nodes: tuple[int, ...]) -> Bools:
    """Which rows of the file the nodes hold."""
    hierarchy = sample_tree(cohort, sample).hierarchy
    if wrong := [node for node in nodes if not 0 <= node < hierarchy.n_nodes]:
        raise InputError(sample, f"its tree has no node {wrong[0]}", "Choose the node again.")
    return np.append(hierarchy.leaves_of(nodes), False)[event_leaves(cohort, sample)]


@dataclass(frozen=True)
class Cluster:
    """Its events in each leaf, manual gate and population, and some of them to draw."""

    by_leaf: Ints
    by_gate: dict[str, int]
    by_population: Ints
    events: Floats
    weights: Floats

    @property
    def size(self) -> int:
        return int(self.by_leaf.sum())


def nodes_cluster(cohort: Cohort, sample: str, nodes: tuple[int, ...]) -> Cluster:
    tree, counts = sample_tree(cohort, sample), leaf_counts(cohort, sample)
    leaves, shown = tree.hierarchy.leaves_of(nodes), shown_events(cohort, sample)
    inside = leaves[shown.leaves]
    return Cluster(
        tree.leaf_sizes * leaves,
        {gate: int(own[leaves].sum()) for gate, own in counts.gates.items()},
        counts.populations[leaves].sum(axis=0),
        shown.events[inside],
        shown.weights[inside],
    )


def _key(cohort: Cohort, sample: str, gate: str) -> object:
    return cohort.key, sample, sample_tree(cohort, sample).key, gate


@cached(key=_key)
def accepted_cluster(cohort: Cohort, sample: str, gate: str) -> Cluster:
    return _cluster(cohort, sample, gate_events(cohort, sample, gate))


@cached(key=_key)
def refined_cluster(cohort: Cohort, sample: str, gate: str) -> Cluster:
    population = cohort.populations.index(gate)
    return _cluster(cohort, sample, refined_labels(cohort, sample) == population)


def marker_profile(events: Floats, weights: Floats) -> Floats:
    """The 5th, 25th, 50th, 75th and 95th percentiles of each marker (5 × markers)."""
    step = max(len(events) // 10_000, 1)
    return np.quantile(
        events[::step], _LEVELS, axis=0, weights=weights[::step], method="inverted_cdf"
    )


def _events_key(cohort: Cohort, sample: str, gate: str) -> object:
    return sample_tree(cohort, sample).key, cohort.gating.fingerprint(sample, gate)


@cached(key=_events_key)
def _by_leaf(cohort: Cohort, sample: str, gate: str) -> Ints:
    leaves = event_leaves(cohort, sample)[gate_events(cohort, sample, gate)]
    n_leaves = sample_tree(cohort, sample).hierarchy.n_leaves
    return np.bincount(leaves[leaves >= 0], minlength=n_leaves)


def _placed(cohort: Cohort, sample: str, typed: str, members: Bools) -> tuple[str, str]:
    """A new population's name and parent: as typed before a slash, or the gate that holds it."""
    above, _, name = typed.rpartition("/")
    counts, columns = cohort.gating.counts(sample), cohort.index.columns[sample]
    if above:
        parent = cohort.index.find(above) or ""
        return (name, parent) if parent in counts else (typed, "")
    summary, strata = cohort.gating.summaries[sample], cohort.pipeline.reader(sample).strata()
    held = np.bincount(strata[members], minlength=len(summary.members)) @ summary.members
    holders = [gate for gate in counts if held[columns[gate]] >= _WITHIN * members.sum()]
    return name, min(holders[::-1], key=counts.__getitem__, default="")


def _members(cohort: Cohort, sample: str, gate: str, nodes: tuple[int, ...]) -> Bools:
    if nodes:
        return node_events(cohort, sample, nodes)
    if gate in cohort.populations:
        members = refined_labels(cohort, sample) == cohort.populations.index(gate)
        if members.any():
            return members
    raise CannotAnswer(f"No node is proposed for {gate} in {sample}. Choose one on the tree.")


def _cluster(cohort: Cohort, sample: str, members: Bools) -> Cluster:
    reader, summary, preview = (
        cohort.pipeline.reader(sample),
        cohort.gating.summaries[sample],
        cohort.pipeline.preview(sample),
    )
    leaves = event_leaves(cohort, sample)
    members = members & (leaves >= 0)
    strata = reader.strata()[members]
    by_stratum = np.bincount(strata, minlength=len(summary.stratum_counts))
    by_gate, count = by_stratum @ summary.members, len(cohort.populations)
    inside = members[preview.rows]
    return Cluster(
        np.bincount(leaves[members], minlength=sample_tree(cohort, sample).hierarchy.n_leaves),
        {gate: int(by_gate[column]) for gate, column in cohort.index.columns[sample].items()},
        by_stratum @ (cohort.gating.stratum_labels(sample)[:, None] == np.arange(count)),
        preview.events[inside],
        preview.weights[inside],
    )
