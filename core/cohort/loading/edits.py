"""A sample's one set of gates: those imported, with a person's decisions applied in order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ...cytometry.gates import Gate, GateSet, Origin
from ...cytometry.names import path_key
from ...cytometry.shapes import GatePath, Listed, Member, Shape, parts, with_parts
from ...errors import InputError
from ...store.decisions import NODE, Decision, DecisionFile
from ...store.shapes import read_shape

Action = Literal["set", "rename", "delete", "restore"]
SAVED = "\0saved "
"""Begins the key of a `Listed` shape whose events are kept with the decisions."""


@dataclass(frozen=True)
class GateEdit:
    """One change to the gate at ``path``, as the sample spelt it when the change was made.

    Attributes
    ----------
    action
        ``set`` gives the gate a ``shape``, and makes the gate if there is none. ``rename`` gives it
        a ``name``. ``delete`` removes it with all below it. ``restore`` goes back to the imported
        gate, and removes a gate that was not imported.
    decision
        Where the edit comes from, with its time and details.
    """

    action: Action
    path: GatePath
    shape: Shape | None = None
    name: str = ""
    origin: Origin = "edited"
    decision: Decision | None = field(default=None, repr=False, compare=False)

    @property
    def saved_events(self) -> str:
        """The name of the events that the gate was set to, or ``""``."""
        key = self.shape.key if isinstance(self.shape, Listed) else ""
        return key.removeprefix(SAVED) if key.startswith(SAVED) else ""


def read_edits(
    decisions: Sequence[Decision], file: DecisionFile
) -> tuple[tuple[GateEdit, ...], list[InputError]]:
    """The edits that one sample's decisions on gates and nodes make, and those that are damaged."""
    withdrawn = {
        path_key([d.population]): d.step for d in decisions if d.kind == NODE and d.value is None
    }
    edits, damaged = [], []
    for decision in decisions:
        if decision.value is None:
            continue
        if decision.kind != NODE:
            try:
                edits.append(_gate_edit(decision, file))
            except InputError as error:
                damaged.append(error)
        elif decision.step > withdrawn.get(path_key([decision.population]), -1):
            edits.append(_node_edit(decision))
    return tuple(edits), damaged


def apply_edits(imported: GateSet, edits: Iterable[GateEdit]) -> GateSet:
    """The gates as they stand. A gate whose events may have changed loses its stored count."""
    return replace(imported, gates=_replayed(imported, edits).current())


def last_shapes(imported: GateSet, edits: Iterable[GateEdit]) -> dict[GatePath, GateEdit]:
    """The edit that gave each gate its present shape, by the gate's present path."""
    editor = _replayed(imported, edits)
    return {g.path: editor.shaped_by[g.path] for g in editor.current() if g.origin != "imported"}


def _replayed(imported: GateSet, edits: Iterable[GateEdit]) -> "_Editor":
    editor = _Editor(imported)
    for edit in edits:
        path = editor.find(edit.path)
        if edit.action == "set" and edit.shape is not None:
            editor.set_shape(path, edit.shape, edit.origin)
            editor.shaped_by[path] = edit
        elif edit.action == "rename":
            editor.rename(path, edit.name)
        elif edit.action == "delete":
            editor.delete(path)
        elif edit.action == "restore":
            editor.restore(path)
    return editor


def _gate_edit(decision: Decision, file: DecisionFile) -> GateEdit:
    value = decision.value or {}
    return GateEdit(
        value["action"],
        tuple(value["path"]),
        read_shape(value.get("shape"), file) if value["action"] == "set" else None,
        str(value.get("name", "")),
        "automatic" if value.get("origin") == "automatic" else "edited",
        decision,
    )


def _node_edit(decision: Decision) -> GateEdit:
    value = decision.value or {}
    shape = Listed(SAVED + value["events"])
    return GateEdit("set", tuple(value["path"]), shape, "", "automatic", decision)


class _Editor:
    """The gates by their present paths. Deleted ones are kept, so that they can be restored."""

    def __init__(self, imported: GateSet) -> None:
        self.imported = {g.path: replace(g, imported_path=g.path) for g in imported.gates}
        self.gates = dict(self.imported)
        self.deleted: set[GatePath] = set()
        self.shaped_by: dict[GatePath, GateEdit] = {}

    def find(self, path: GatePath) -> GatePath:
        """The path as this sample spells it; for a new gate, below its parent's spelling."""
        if not path or path in self.gates:
            return path
        key = path_key(path)
        same = (own for own in self.gates if path_key(own) == key)
        return next(same, None) or (*self.find(path[:-1]), path[-1])

    def set_shape(self, path: GatePath, shape: Shape, origin: Origin) -> None:
        self.deleted.discard(path)
        gate = self.gates.get(path, Gate(path, shape))
        self.gates[path] = replace(gate, shape=shape, origin=origin)

    def rename(self, path: GatePath, name: str) -> None:
        target = (*path[:-1], name)
        if target in self.deleted:
            self.gates = {p: g for p, g in self.gates.items() if p[: len(target)] != target}
            self.deleted &= self.gates.keys()
        if path not in self.gates or target in self.gates or not name:
            return

        def moved(old: GatePath) -> GatePath:
            return (*target, *old[len(path) :]) if old[: len(path)] == path else old

        self.deleted = set(map(moved, self.deleted))
        self.shaped_by = {moved(p): edit for p, edit in self.shaped_by.items() if p in self.gates}
        self.gates = {
            moved(old): replace(
                gate,
                path=moved(old),
                shape=with_parts(
                    gate.shape, lambda p: Member(moved(p.path)) if isinstance(p, Member) else p
                ),
            )
            for old, gate in self.gates.items()
        }

    def delete(self, path: GatePath) -> None:
        self.deleted |= self._branch(path)

    def restore(self, path: GatePath) -> None:
        original = self.imported.get((path in self.gates and self.gates[path].imported_path) or ())
        if original is None:
            self.delete(path)
            return
        if path in self.deleted:
            self.deleted -= self._branch(path)
        self.set_shape(path, self._renamed(original.shape), "imported")
        self.rename(path, original.path[-1])

    def current(self) -> tuple[Gate, ...]:
        gates = {path: gate for path, gate in self.gates.items() if path not in self.deleted}
        changed = {path for path, gate in gates.items() if gate.origin != "imported"}
        while changed and (more := {p for p, g in gates.items() if _uses(g, changed)} - changed):
            changed |= more
        return tuple(replace(g, stored_count=None) if p in changed else g for p, g in gates.items())

    def _branch(self, path: GatePath) -> set[GatePath]:
        return {own for own in self.gates if own[: len(path)] == path}

    def _renamed(self, shape: Shape) -> Shape:
        """An imported shape, with the gates that it is built on under their present names."""
        now = {gate.imported_path: path for path, gate in self.gates.items()}
        return with_parts(
            shape, lambda p: Member(now.get(p.path, p.path)) if isinstance(p, Member) else p
        )


def _uses(gate: Gate, paths: set[GatePath]) -> bool:
    others = (part.path for part in parts(gate.shape) if isinstance(part, Member))
    return gate.path[:-1] in paths or not paths.isdisjoint(others)
