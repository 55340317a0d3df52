"""The cohort with its proposed gates laid over it, for a person to look at and to correct."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..cohort import Cohort, Proposal, cached
from ..editing import SampleGates, count_if_quick
from ..errors import CannotAnswer
from .apply import ProposedGate, gates_proposal, propose_gates, samples_to_adapt
from .templates import Sources, open_template


@cached
def proposals_for(cohort: Cohort, sample: str, sources: Sources) -> dict[str, ProposedGate]:
    """As `propose_gates`, but none for a sample that needs none or can get none."""
    try:
        return propose_gates(cohort, sample, sources) if sample in samples_to_adapt(cohort) else {}
    except CannotAnswer:
        return {}


@dataclass(frozen=True)
class Overlay:
    """The proposals of ``real``, under the names that ``cohort`` has for them.

    A template may bring gates that no sample has. ``cohort`` is then the cohort in which one sample
    has accepted them, so that they have a name, a place and a colour.
    """

    real: Cohort
    cohort: Cohort
    sources: Sources

    @staticmethod
    @cached
    def of(cohort: Cohort, sources: Sources) -> "Overlay":
        references = open_template(cohort, sources).references
        known = all(gate in cohort.index.paths for one in references for gate in one.gates)
        found = (proposals_for(cohort, s, sources) for s in samples_to_adapt(cohort))
        first = {} if known else next(filter(None, found), {})
        named = gates_proposal(cohort, first.values())
        count_if_quick(named.after, named.samples)
        return Overlay(cohort, named.after, sources)

    def proposals(self, sample: str) -> dict[str, ProposedGate]:
        """A sample's proposals, without the few that ``cohort`` has no name for."""
        return _renamed(self.real, sample, self.sources)

    def gates(self, sample: str) -> SampleGates:
        found = self.proposals(sample)
        return SampleGates(
            self.cohort,
            sample,
            proposed={gate: one.shape for gate, one in found.items()},
            parents={gate: one.parent for gate, one in found.items()},
            counts={gate: one.count for gate, one in found.items()},
        )

    def proposal(self, samples: Iterable[str]) -> Proposal:
        """All the proposed gates of these samples."""
        found = (proposals_for(self.real, sample, self.sources) for sample in samples)
        return gates_proposal(self.real, [one for own in found for one in own.values()])


@cached
def _renamed(real: Cohort, sample: str, sources: Sources) -> dict[str, ProposedGate]:
    found, index = proposals_for(real, sample, sources), Overlay.of(real, sources).cohort.index
    names = {g: g if g in index.paths else index.find(g) for g in found}
    return {
        name: replace(one, parent=one.parent and names.get(one.parent, one.parent))
        for gate, one in found.items()
        if (name := names[gate]) and (one.parent not in names or names[one.parent or ""])
    }
