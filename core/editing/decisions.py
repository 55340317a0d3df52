"""Decisions that change a sample's gates. `Decisions.record` saves several as one step.

A gate is named as the cohort names it. A ``path`` is the sample's own, from `Gating.own_path`.
"""

from dataclasses import replace
from typing import Any

from ..arrays import Bools
from ..cohort import SAVED, Cohort, GateEdit, apply_edits
from ..cytometry.gates import Gate
from ..cytometry.names import UNGATED, population_key
from ..cytometry.shapes import GatePath, Listed, Shape, with_parts
from ..errors import CannotAnswer, InputError
from ..store.decisions import GATE, NODE, Decision
from ..store.settings import FROM_REFERENCE
from ..store.shapes import shape_record, shape_signature


def set_shape(cohort: Cohort, sample: str, gate: str, shape: Shape, **details: Any) -> Decision:
    """Give one of the cohort's gates this shape in a sample, whether or not the sample has it.

    ``details``, such as a confidence, are kept with the decision. With ``origin="automatic"``, for
    a proposal that is accepted as it is, the gate is no reference until a verdict accepts it.
    """
    path = cohort.gating.own_path(sample, gate)
    return place_gate(cohort, sample, gate, path, shape, **details)


def draw_gate(
    cohort: Cohort, sample: str, path: GatePath, shape: Shape, **details: Any
) -> Decision:
    """Make a gate that is new to the cohort. The options are those of `set_shape`."""
    path = (*path[:-1], _new_name(cohort, sample, path[:-1], path[-1]))
    return place_gate(cohort, sample, "/".join(path), path, shape, **details)


def set_events(cohort: Cohort, sample: str, gate: str, members: Bools, **details: Any) -> Decision:
    """Make a gate hold these events, given as one flag for each row of the file."""
    shape = Listed(SAVED + cohort.decisions.file.save_events(members))
    return set_shape(cohort, sample, gate, shape, **details)


def accept_node(
    cohort: Cohort, sample: str, gate: str, members: Bools, parent: str = "", **details: Any
) -> Decision:
    """As `set_events`, for a tree's nodes. The gate is automatic; a new one may have a parent."""
    path = cohort.gating.own_path(sample, gate)
    if parent:
        above = cohort.gating.own_path(sample, parent)
        gate, path = f"{parent}/{gate}", (*above, _new_name(cohort, sample, above, gate))
    value = {"events": cohort.decisions.file.save_events(members), "path": list(path)}
    return Decision(NODE, sample, gate, {**details, **value})


def rename_gate(cohort: Cohort, sample: str, gate: str, name: str) -> Decision:
    path = cohort.gating.own_path(sample, gate)
    name = _new_name(cohort, sample, path[:-1], name, own=path)
    return Decision(GATE, sample, gate, {"action": "rename", "path": list(path), "name": name})


def reparent_gate(cohort: Cohort, sample: str, gate: str, parent: str | None) -> Decision:
    """Take a gate, with all below it, into another gate; with None, to the top."""
    path = cohort.gating.own_path(sample, gate)
    above = cohort.gating.own_path(sample, parent) if parent else ()
    _new_name(cohort, sample, above, path[-1], remedy="Rename one of the two first.")
    value = {"action": "reparent", "path": list(path), "target": [*above, path[-1]]}
    return Decision(GATE, sample, gate, value)


def delete_gate(cohort: Cohort, sample: str, gate: str, **details: Any) -> Decision:
    """Remove a gate and all below it."""
    path = cohort.gating.own_path(sample, gate)
    return Decision(GATE, sample, gate, {**details, "action": "delete", "path": list(path)})


def swap_gates(cohort: Cohort, sample: str, one: str, other: str, **details: Any) -> list[Decision]:
    """Give two gates or labels of one parent each other's events."""
    gates, short = cohort.gating.gates_of(sample), cohort.index.short
    if lacking := [short[gate] for gate in (one, other) if gate not in gates]:
        raise CannotAnswer(f"{sample} has no gate {lacking[0]}.")
    if one == other or gates[one].path[:-1] != gates[other].path[:-1]:
        raise CannotAnswer("Only two different gates of the same parent can be swapped.")
    tops = gates[one].path, gates[other].path
    if any(g.path[:-1] in tops and isinstance(g.shape, Listed) for g in gates.values()):
        raise CannotAnswer("The labels below these would not follow a swap. Swap those instead.")
    return [
        set_shape(cohort, sample, gate, gates[source].shape, **{"how": "swapped", **details})
        for gate, source in ((one, other), (other, one))
    ]


def imported_gate(cohort: Cohort, sample: str, path: GatePath) -> Gate | None:
    """The gate as the workspace or label file has it now, whatever it has been renamed to."""
    current = {gate.path: gate.imported_path for gate in cohort.gating.gate_set(sample).gates}
    imported = {gate.path: gate for gate in cohort.gating.imported_gates(sample).gates}
    return imported.get(current.get(path, path) or ())


def imported_place(cohort: Cohort, sample: str, path: GatePath) -> GatePath:
    """Where a gate would be, and under which name, if it went back to the imported one."""
    own = cohort.gating.gate_set(sample).gates
    imported = next((gate.imported_path for gate in own if gate.path == path), None)
    restored = apply_edits(
        cohort.gating.imported_gates(sample),
        [*cohort.data.samples[sample].edits, GateEdit("restore", path)],
    )
    return next((g.path for g in restored.gates if imported and g.imported_path == imported), path)


def restore_gate(sample: str, path: GatePath, target: GatePath = ()) -> Decision:
    """Go back to the imported gate, also from a deleted one; a gate that was drawn here goes.

    ``target`` is its `imported_place`, to which its verdicts follow it.
    """
    value = {"action": "restore", "path": list(path)}
    moves = {"target": list(target)} if target not in ((), path) else {}
    return Decision(GATE, sample, "/".join(path), value | moves)


def population_name(typed: str, source: str) -> str:
    """A name that a person typed, without stray spaces; refused if it means no gate."""
    name = " ".join(typed.split())
    if population_key(name.strip("/ ")) in ("", UNGATED):
        raise InputError(source, f"'{name}' means no gate", "Type a population's name.")
    return name


def place_gate(
    cohort: Cohort, sample: str, gate: str, path: GatePath, shape: Shape, **details: Any
) -> Decision:
    """As `set_shape`, at a path that the caller has chosen for a gate that may be new."""
    record = shape_record(_with_its_matrix(cohort, sample, shape), cohort.decisions.file)
    imported = imported_gate(cohort, sample, path)
    value = {"origin": "edited", **details, "action": "set", "path": list(path), "shape": record}
    value["imported"] = shape_signature(imported.shape if imported else None)
    return Decision(GATE, sample, gate, value)


def _with_its_matrix(cohort: Cohort, sample: str, shape: Shape) -> Shape:
    """A gate on the reference study's matrix keeps it, to count the same without that study."""
    own = cohort.data.samples[sample]

    def change(part: Any) -> Shape:
        if not hasattr(part, "axes") or own.matrix_source != FROM_REFERENCE:
            return part
        axes = (replace(a, compensation=a.compensation and own.compensation) for a in part.axes)
        return replace(part, axes=tuple(axes))

    return with_parts(shape, change)


def _new_name(
    cohort: Cohort,
    sample: str,
    parent: GatePath,
    typed: str,
    own: GatePath | None = None,
    remedy: str = "Choose another name.",
) -> str:
    name = population_name(typed, "The gate's name")
    for gate in cohort.gating.gate_set(sample).gates:
        twin = gate.path[:-1] == parent and population_key(gate.path[-1]) == population_key(name)
        if twin and gate.path != own:
            cause = f"already has a gate {'/'.join(gate.path)}"
            raise InputError(sample, cause, remedy)
    return name
