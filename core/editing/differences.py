"""How the gates as they stand differ from the imported ones."""

from dataclasses import dataclass, replace
from typing import Literal

from ..cohort import Cohort, cached
from ..cytometry.gates import Gate
from .plots import GatePlot, SampleGates, drawn_region, gate_plot

Change = Literal["moved", "drawn", "automatic", "renamed", "deleted"]


@dataclass(frozen=True)
class GateChange:
    """One gate of one sample, ``before`` and ``after`` all its edits; None where it is absent.

    ``time`` is that of the last edit, in UTC. A count is None for a gate that is not applied.
    """

    sample: str
    changes: tuple[Change, ...]
    before: Gate | None
    after: Gate | None
    count_before: int | None
    count_after: int | None
    time: str

    @property
    def name(self) -> str:
        gate = self.after or self.before
        return "/".join(gate.path) if gate else ""


@cached
def gate_changes(cohort: Cohort) -> list[GateChange]:
    """Every gate that was edited, by sample. Those that only follow an edited parent are not."""
    edited = [name for name in cohort.samples if cohort.data.samples[name].edits]
    return [change for name in edited for change in _changes(cohort, name)]


def plots_of(cohort: Cohort, change: GateChange) -> dict[str, GatePlot]:
    """The gate alone on its parent's events, ``Before`` and ``After``, where it has an outline."""
    sides = {"Before": (_unedited(cohort), change.before), "After": (cohort, change.after)}
    return {
        when: replace(gate_plot(SampleGates(own, change.sample), name), only=(name,))
        for when, (own, gate) in sides.items()
        for name, found in own.gating.gates_of(change.sample).items()
        if gate and found.path == gate.path and drawn_region(found.shape)
    }


@cached
def _unedited(cohort: Cohort) -> Cohort:
    """The cohort of the edited samples, with the gates that they came with."""
    own = (cohort.data.samples[name] for name in cohort.samples)
    samples = {sample.name: replace(sample, edits=()) for sample in own if sample.edits}
    return cohort.with_data(replace(cohort.data, samples=samples))


def _changes(cohort: Cohort, sample: str) -> list[GateChange]:
    unedited = _unedited(cohort)
    imported = {gate.path: gate for gate in cohort.gating.imported_gates(sample).gates}
    gates, edits = cohort.gating.gate_set(sample).gates, cohort.data.samples[sample].edits
    counts_before, counts_after = (
        dict(zip(summary.paths, summary.counts.tolist(), strict=True))
        for summary in (unedited.gating.summaries[sample], cohort.gating.summaries[sample])
    )
    gone = imported.keys() - {gate.imported_path for gate in gates}
    pairs: list[tuple[Gate | None, Gate | None]] = [
        *((imported.get(gate.imported_path or ()), gate) for gate in gates),
        *((gate, None) for path, gate in imported.items() if path in gone),
    ]
    found = []
    for before, after in pairs:
        if changes := _kinds(before, after):
            paths = [gate.path for gate in (before, after) if gate]
            own = [edit for edit in edits if edit.path in paths] or edits
            time = own[-1].decision.time if own[-1].decision else ""
            counts = counts_before.get(paths[0]), counts_after.get(paths[-1])
            sizes = counts[0] if before else None, counts[1] if after else None
            found.append(GateChange(sample, changes, before, after, *sizes, time))
    return found


def _kinds(before: Gate | None, after: Gate | None) -> tuple[Change, ...]:
    if after is None:
        return ("deleted",)
    if before is None:
        return ("automatic",) if after.origin == "automatic" else ("drawn",)
    kinds: list[Change] = []
    if after.origin != "imported" and after.shape != before.shape:
        kinds.append("automatic" if after.origin == "automatic" else "moved")
    if after.path[-1] != before.path[-1]:
        kinds.append("renamed")
    return tuple(kinds)
