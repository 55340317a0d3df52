"""How edited gates differ from the imported ones, and the edits that a workspace contradicts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..cohort import Cohort, GateEdit, cached
from ..cytometry.gates import Gate
from ..cytometry.regions import outline_vertices
from ..cytometry.shapes import GatePath, Not, Region, Shape
from ..notes import Note
from ..store.decisions import Decision
from ..store.shapes import shape_signature
from . import decisions as editing
from .axes import carried_to, shown_range
from .plots import GatePlot, SampleGates, drawn_region, gate_plot

Change = Literal["moved", "drawn", "automatic", "renamed", "reparented", "deleted"]
_SAME_PLACE = 1 / 256  # of a plot's width: FlowJo rounds an ellipse to that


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
    edited = [name for name in cohort.samples if _is_edited(cohort, name)]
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


@dataclass(frozen=True)
class Conflict:
    """A gate that was edited here, and has changed in its workspace since.

    ``theirs`` is None where the workspace no longer has the gate.
    """

    sample: str
    gate: str
    edit: GateEdit
    theirs: Shape | None


@cached
def conflicts(cohort: Cohort) -> list[Conflict]:
    """The edits that were made on another shape than their workspace has now.

    The edit stays in force until a person chooses. A workspace that has come to hold the edit
    itself, as an exported one does, contradicts nothing.
    """
    found = []
    for sample in cohort.gated:
        for gate, edit in cohort.gating.shaping_edits(sample).items():
            then = ((edit.decision and edit.decision.value) or {}).get("imported")
            now = editing.imported_gate(cohort, sample, cohort.gating.own_path(sample, gate))
            theirs = now.shape if now else None
            changed = then is not None and then != shape_signature(theirs)
            if changed and not _coincide(cohort, sample, edit.shape, theirs):
                found.append(Conflict(sample, gate, edit, theirs))
    return found


def resolve(cohort: Cohort, conflict: Conflict, *, keep: bool) -> Decision:
    """Keep the edit, or take what the workspace has."""
    sample, gate, edit = conflict.sample, conflict.gate, conflict.edit
    if not keep or edit.shape is None:
        return editing.restore_gate(sample, cohort.gating.own_path(sample, gate))
    return editing.set_shape(cohort, sample, gate, edit.shape, origin=edit.origin, how="kept")


def conflict_notes(cohort: Cohort) -> list[Note]:
    return [
        Note(
            "warning",
            f"{cohort.index.short[one.gate]} was edited here, and has changed in the workspace "
            "since. The edit is used until you choose between the two on the Gates page.",
            (one.sample,),
        )
        for one in conflicts(cohort)
    ]


@cached
def _unedited(cohort: Cohort) -> Cohort:
    """The cohort of the edited samples, with the gates that they came with."""
    own = (cohort.data.samples[name] for name in cohort.samples if _is_edited(cohort, name))
    samples = {sample.name: replace(sample, edits=(), thresholds=()) for sample in own}
    return cohort.with_data(replace(cohort.data, samples=samples))


def _is_edited(cohort: Cohort, sample: str) -> bool:
    return bool(cohort.data.samples[sample].edits or cohort.gating.summaries[sample].bounds)


def _changes(cohort: Cohort, sample: str) -> list[GateChange]:
    unedited = _unedited(cohort)
    imported = {gate.path: gate for gate in cohort.gating.imported_gates(sample).gates}
    gates, edits = cohort.gating.gate_set(sample).gates, cohort.data.samples[sample].edits
    counts_before, counts_after = (
        dict(zip(summary.paths, summary.counts.tolist(), strict=True))
        for summary in (unedited.gating.summaries[sample], cohort.gating.summaries[sample])
    )
    was = {gate.path: gate.imported_path for gate in gates}
    gone = imported.keys() - was.values()
    pairs: list[tuple[Gate | None, Gate | None]] = [
        *((imported.get(gate.imported_path or ()), gate) for gate in gates),
        *((gate, None) for path, gate in imported.items() if path in gone),
    ]
    found = []
    for before, after in pairs:
        if changes := _kinds(before, after, was):
            paths = [gate.path for gate in (before, after) if gate]
            own = [edit for edit in edits if edit.path in paths] or edits
            time = own[-1].decision.time if own and own[-1].decision else ""
            counts = counts_before.get(paths[0]), counts_after.get(paths[-1])
            sizes = counts[0] if before else None, counts[1] if after else None
            found.append(GateChange(sample, changes, before, after, *sizes, time))
    return found


def _kinds(
    before: Gate | None, after: Gate | None, was: Mapping[GatePath, GatePath | None]
) -> tuple[Change, ...]:
    """``was`` has the imported path of each of today's gates."""
    if after is None:
        return ("deleted",)
    if before is None:
        return ("automatic",) if after.origin == "automatic" else ("drawn",)
    kinds: list[Change] = []
    if after.origin != "imported" and after.shape != before.shape:
        kinds.append("automatic" if after.origin == "automatic" else "moved")
    if after.path[-1] != before.path[-1]:
        kinds.append("renamed")
    if after.origin != "imported" and was.get(after.path[:-1], after.path[:-1]) != before.path[:-1]:
        kinds.append("reparented")
    return tuple(kinds)


def _coincide(cohort: Cohort, sample: str, mine: Shape | None, theirs: Shape | None) -> bool:
    if isinstance(mine, Not) and isinstance(theirs, Not):
        return _coincide(cohort, sample, mine.shape, theirs.shape)
    if not (isinstance(mine, Region) and isinstance(theirs, Region)) or len(mine.axes) > 2:
        return mine == theirs
    if [axis.channel for axis in mine.axes] != [axis.channel for axis in theirs.axes]:
        return False
    low, high = np.array([shown_range(cohort, sample, axis) for axis in theirs.axes]).T
    a, b = (
        np.clip((outline_vertices(one)[:, : len(low)] - low) / (high - low), -1, 2)
        for one in (carried_to(cohort, mine, sample, sample, theirs.axes), theirs)
    )
    gaps = np.abs(a[:, None] - b).max(axis=2)
    return bool(max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) <= _SAME_PLACE)
