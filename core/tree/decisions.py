"""Accepting nodes as gates. What is kept is their events, so it outlasts the tree."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Ints
from ..cohort import Cohort, cached
from ..cytometry.names import path_key
from ..editing import accept_node, population_name
from ..errors import CannotAnswer, InputError
from ..store.decisions import NODE, Decision
from .data import event_leaves, sample_tree
from .labels import labellings, reference_samples, refined_labels
from .proposals import CONFIDENT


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


@cached(key=lambda cohort, sample, _, decided: (sample_tree(cohort, sample).key, decided))
def _by_leaf(cohort: Cohort, sample: str, gate: str, decided: str) -> Ints:
    leaves = event_leaves(cohort, sample)[accepted_events(cohort, sample, gate)]
    n_leaves = sample_tree(cohort, sample).hierarchy.n_leaves
    return np.bincount(leaves[leaves >= 0], minlength=n_leaves)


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


def _members(cohort: Cohort, sample: str, gate: str, nodes: tuple[int, ...]) -> Bools:
    if nodes:
        return node_events(cohort, sample, nodes)
    if gate in cohort.populations:
        members = refined_labels(cohort, sample) == cohort.populations.index(gate)
        if members.any():
            return members
    raise CannotAnswer(f"No node is proposed for {gate} in {sample}. Choose one on the tree.")
