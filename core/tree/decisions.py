"""Accepting nodes as gates, and the events of either to look at.

What is kept of an accepted node is its events, so it outlasts the tree.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..cohort import Cohort, cached
from ..cytometry.names import path_key
from ..editing import accept_node, population_name
from ..errors import CannotAnswer, InputError
from ..store.decisions import NODE, Decision
from .data import event_leaves, leaf_counts, sample_tree, shown_events
from .estimates import labellings, reference_samples, refined_labels
from .proposals import CONFIDENT

_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Choice:
    """Nodes of a sample's tree, to become a gate; without nodes, the population event by event."""

    sample: str
    gate: str
    nodes: tuple[int, ...] = ()


def accept(cohort: Cohort, choices: Iterable[Choice]) -> None:
    """Accept the choices as one step that can be undone. Each replaces its gate, if any."""
    decisions = []
    for choice in choices:
        gate = gate_name(cohort, choice.gate)
        members = _members(cohort, choice.sample, gate, choice.nodes)
        details = {"count": int(members.sum()), "refined": not choice.nodes}
        decisions.append(accept_node(cohort, choice.sample, gate, members, **details))
    cohort.decisions.record(decisions)


def withdraw(cohort: Cohort, sample: str, gate: str) -> None:
    """Drop an accepted gate. A manual gate that it replaced counts again."""
    if accepted := accepted_gates(cohort, sample).get(gate):
        cohort.decisions.record([Decision(NODE, sample, accepted.population, None)])


def gate_name(cohort: Cohort, typed: str) -> str:
    """The gate that a person means, in its present spelling, or else a new one."""
    name = population_name(typed, "The node's name")
    return cohort.index.find(name) or name


def accepted_gates(cohort: Cohort, sample: str) -> dict[str, Decision]:
    """The sample's gates that are accepted nodes, each with the decision that made it."""
    made = {
        (edit.shape, path_key(edit.path)): edit.decision
        for edit in cohort.data.samples[sample].edits
        if edit.decision and edit.decision.kind == NODE
    }
    gates = cohort.gating.gates_of(sample) if made else {}
    found = {name: made.get((gate.shape, path_key(gate.path))) for name, gate in gates.items()}
    return {name: decision for name, decision in found.items() if decision}


def accepted_events(cohort: Cohort, sample: str, gate: str) -> Bools:
    """Which rows of the file one of the sample's gates holds."""
    members = cohort.gating.summaries[sample].members[:, cohort.index.columns[sample][gate]]
    return np.append(members, False)[cohort.pipeline.reader(sample).strata()]


def accepted_by_leaf(cohort: Cohort, sample: str) -> dict[str, Ints]:
    """For each accepted gate, its events in each leaf of today's tree."""
    accepted = accepted_gates(cohort, sample).items()
    return {gate: _by_leaf(cohort, sample, gate, str(one.value)) for gate, one in accepted}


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
    return _cluster(cohort, sample, accepted_events(cohort, sample, gate))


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


@cached(key=lambda cohort, sample, _, decided: (sample_tree(cohort, sample).key, decided))
def _by_leaf(cohort: Cohort, sample: str, gate: str, decided: str) -> Ints:
    leaves = event_leaves(cohort, sample)[accepted_events(cohort, sample, gate)]
    n_leaves = sample_tree(cohort, sample).hierarchy.n_leaves
    return np.bincount(leaves[leaves >= 0], minlength=n_leaves)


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
