"""What the address selects on the Tree page."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

from ...core.arrays import Floats
from ...core.cohort import Cohort
from ...core.tree import (
    Cluster,
    Labelling,
    ProposedNodes,
    SampleTree,
    accepted_cluster,
    accepted_gates,
    accepted_nodes,
    chosen_nodes,
    labelling,
    leaf_counts,
    manual_gates,
    node_proportions,
    nodes_cluster,
    reference_samples,
    refined_cluster,
    sample_tree,
)
from ..page import View
from ..plots.theme import ACCENT, gate_colours
from ..readiness import if_ready
from ..selection import chosen_sample

Value = TypeVar("Value")
ESTIMATES = {
    "auto.others": "Learnt from other samples",
    "rffm-soft.others": "Soft RFFM, others' gates",
    "rffm.others": "Hard RFFM, others' gates",
    "rffm-soft.own": "Soft RFFM, own gates",
    "rffm.own": "Hard RFFM, own gates",
}
LABELS = {
    "auto.others": "Learnt from other samples",
    "nearest.others": "Nearest to others' gates",
    "nearest.own": "Nearest to own gate",
    "hybrid.own": "Nearest with a good F1",
}
SELECTION_KEYS = ("sample", "gate", "node", "refine", "labels", "sigma")


def token(tree: SampleTree, nodes: Iterable[int]) -> str:
    """Nodes for the address. It names the tree, so that it selects nothing in another one."""
    return "-".join([tree.key[:6], *map(str, nodes)])


def read_token(tree: SampleTree, text: str) -> tuple[int, ...]:
    """The nodes of a `token`, or none if it is not of this tree."""
    key, *parts = text.split("-")
    nodes = [int(part) for part in parts if part.isdecimal() and len(part) < 9]
    if key != tree.key[:6] or not nodes or max(nodes) >= tree.hierarchy.n_nodes:
        return ()
    return tree.hierarchy.cover(tree.hierarchy.leaves_of(tuple(nodes)))


def selection(cohort: Cohort, view: View) -> object:
    """The need for the sample's tree, its proposals and the selected events."""
    shown = TreeView(cohort, view)
    return shown.tree, shown.labelled, shown.cluster, leaf_counts(cohort, shown.sample)


def make_up(cohort: Cohort, view: View) -> object:
    """The need for the nodes' estimated proportions."""
    return TreeView(cohort, view).estimates


@dataclass(frozen=True)
class TreeView:
    """One sample's tree, with the chosen methods, population and nodes.

    The tree is there long before what the other samples make of it. Unless it ``waits`` for that,
    it is shown without proposals and estimates meanwhile.
    """

    cohort: Cohort
    view: View
    waits: bool = False

    def _learnt(self, result: Callable[..., Value], key: str = "") -> Value | None:
        ask = partial(result, self.cohort, self.sample, *filter(None, key.split(".")))
        return ask() if self.waits else if_ready(ask)

    @cached_property
    def sample(self) -> str:
        return chosen_sample(self.cohort, self.view)

    @cached_property
    def tree(self) -> SampleTree:
        return sample_tree(self.cohort, self.sample)

    def options(self, among: dict[str, str]) -> dict[str, str]:
        """The methods or rules whose reference exists for this sample."""
        known = {w for w in ("others", "own") if reference_samples(self.cohort, self.sample, w)}
        return {key: label for key, label in among.items() if key.split(".")[1] in known}

    @cached_property
    def estimates_key(self) -> str:
        return self.view.choice("estimates", list(self.options(ESTIMATES)))

    @cached_property
    def labels_key(self) -> str:
        return self.view.choice("labels", list(self.options(LABELS)))

    @cached_property
    def estimates(self) -> Floats | None:
        """Nodes × populations and ungated, unless no sample has gates."""
        if not self.estimates_key:
            return None
        return self._learnt(node_proportions, self.estimates_key)

    @cached_property
    def labelling(self) -> Labelling | None:
        """What the other samples make of the tree, if that is the rule in use."""
        return self._learnt(labelling) if self.labels_key == "auto.others" else None

    def proposal(self, gate: str) -> ProposedNodes | None:
        if self.labelling is None or gate not in self.cohort.populations:
            return None
        return self.labelling.proposals[self.cohort.populations.index(gate)]

    @cached_property
    def proposed(self) -> dict[str, tuple[int, ...]]:
        nodes = self._learnt(chosen_nodes, self.labels_key) if self.labels_key else None
        return dict(zip(self.cohort.populations, nodes, strict=True)) if nodes else {}

    @cached_property
    def accepted(self) -> list[str]:
        return list(accepted_gates(self.cohort, self.sample))

    @cached_property
    def manual(self) -> dict[str, int]:
        return manual_gates(self.cohort, self.sample)

    @cached_property
    def labelled(self) -> dict[str, tuple[int, ...]]:
        """Each gate's nodes: the accepted ones, or else the proposed."""
        return self.proposed | accepted_nodes(self.cohort, self.sample)

    @cached_property
    def gate(self) -> str:
        gate = self.cohort.index.respell(self.view.get("gate", ""))
        return gate if gate in self.cohort.index.paths else ""

    def name(self, gate: str) -> str:
        return self.cohort.index.short.get(gate, gate)

    def colour(self, gate: str) -> str:
        return gate_colours(self.cohort).get(gate, ACCENT)

    @cached_property
    def picked(self) -> tuple[int, ...]:
        """The nodes that were clicked."""
        return read_token(self.tree, self.view.get("node", ""))

    @cached_property
    def kind(self) -> str:
        """What is selected: ``picked``, ``refined``, ``accepted``, ``proposed`` or ``nothing``."""
        proposal = self.proposal(self.gate)
        if self.picked:
            return "picked"
        if self.view.get("refine") and proposal and proposal.found:
            return "refined"
        if self.gate in self.accepted:
            return "accepted"
        return "proposed" if self.proposed.get(self.gate) else "nothing"

    @cached_property
    def cluster(self) -> Cluster:
        """The selected events; the whole sample if nothing is selected."""
        if self.kind == "refined":
            return refined_cluster(self.cohort, self.sample, self.gate)
        if self.kind == "accepted":
            return accepted_cluster(self.cohort, self.sample, self.gate)
        nodes = self.picked or self.proposed.get(self.gate) or (self.tree.hierarchy.root,)
        return nodes_cluster(self.cohort, self.sample, nodes)

    @cached_property
    def nodes(self) -> tuple[int, ...]:
        """The nodes that lie mostly in the selection, the largest first."""
        nodes = self.tree.hierarchy.cover(2 * self.cluster.by_leaf > self.tree.leaf_sizes)
        return tuple(sorted(nodes, key=lambda node: -self.tree.sizes[node]))

    @property
    def whole_nodes(self) -> bool:
        """Whether `nodes` hold exactly the selected events."""
        leaves = self.tree.hierarchy.leaves_of(self.nodes)
        return bool((self.cluster.by_leaf == self.tree.leaf_sizes * leaves).all())
