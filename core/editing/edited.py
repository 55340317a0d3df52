"""The edit that shaped each gate, and the edits that a changed workspace contradicts."""

from dataclasses import dataclass

import numpy as np

from ..cohort import Cohort, GateEdit, cached, last_shapes
from ..cytometry.regions import outline_vertices
from ..cytometry.shapes import Not, Region, Shape
from ..notes import Note
from ..store.decisions import Decision
from ..store.shapes import shape_signature
from . import decisions as editing
from .axes import shown_range
from .carrying import carried_to

_SAME_PLACE = 1 / 256  # of a plot's width: FlowJo rounds an ellipse to that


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
def shaping_edits(cohort: Cohort, sample: str) -> dict[str, GateEdit]:
    """The edit that gave each of a sample's edited or automatic gates its shape."""
    if not (edits := cohort.data.samples[sample].edits):
        return {}
    unused = cohort.gating.summaries[sample].unused_edits
    used = (edit for place, edit in enumerate(edits) if place not in unused)
    by_path = last_shapes(cohort.gating.imported_gates(sample), used)
    gates = cohort.gating.gates_of(sample)
    return {name: by_path[gate.path] for name, gate in gates.items() if gate.path in by_path}


@cached
def conflicts(cohort: Cohort) -> list[Conflict]:
    """The edits that were made on another shape than their workspace has now.

    The edit stays in force until a person chooses. A workspace that has come to hold the edit
    itself, as an exported one does, contradicts nothing.
    """
    found = []
    for sample in cohort.gated:
        for gate, edit in shaping_edits(cohort, sample).items():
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
