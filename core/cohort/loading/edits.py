"""A sample's one set of gates: those imported, with a person's decisions applied in order."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ...cytometry.gates import Gate, GateSet, Origin
from ...cytometry.names import path_key
from ...cytometry.shapes import GatePath, Listed, Member, Shape, parts, with_parts
from ...errors import InputError
from ...store.decisions import GATE, NODE, Decision, DecisionFile
from ...store.shapes import read_shape

Action = Literal["set", "rename", "reparent", "delete", "restore"]
SAVED = "\0saved "
"""Begins the key of a `Listed` shape whose events are kept with the decisions."""
_FOUND = "\0found "


def found_shape(tree: str, leaves: Iterable[int]) -> Listed:
    """The events of its parent that a kept tree of the cohort puts in these leaves."""
    return Listed(_FOUND + " ".join([tree, *map(str, leaves)]), in_parent=True)


def found_leaves(key: str) -> tuple[str, list[int]]:
    """The tree and the leaves in the key of a `found_shape`; no tree for another key."""
    tree, *leaves = key.split()[1:] if key.startswith(_FOUND) else [""]
    return tree, list(map(int, leaves))


@dataclass(frozen=True)
class GateEdit:
    """One change to the gate at ``path``, as the sample spelt it when the change was made.

    Attributes
    ----------
    action
        ``set`` gives the gate a ``shape``, and makes the gate if there is none. ``rename`` and
        ``reparent`` take it, with all below it, to the path ``target``. ``delete`` removes it with
        all below it. ``restore`` goes back to the imported gate, and removes a gate that was not
        imported.
    decision
        Where the edit comes from, with its time and details.
    """

    action: Action
    path: GatePath
    shape: Shape | None = None
    target: GatePath = ()
    origin: Origin = "edited"
    decision: Decision | None = field(default=None, repr=False, compare=False)

    @property
    def saved_events(self) -> str:
        """The name of the events that the gate was set to, or ``""``."""
        key = self.shape.key if isinstance(self.shape, Listed) else ""
        return key.removeprefix(SAVED) if key.startswith(SAVED) else ""

    @property
    def is_node(self) -> bool:
        """Whether it sets the gate to a tree's nodes, or to what was made of those."""
        made = self.decision
        return made is not None and (made.kind == NODE or "node" in (made.value or {}))


def target_of(decision: Decision) -> GatePath:
    """The path to which a decision takes its gate; empty if the gate stays."""
    value = decision.value or {}
    if decision.kind == GATE and value.get("action") == "rename" and value.get("name"):
        return (*value["path"][:-1], str(value["name"]))
    return tuple(value.get("target", ())) if decision.kind == GATE else ()


def followed(name: str, later: Iterable[Decision], *, back: bool = False) -> str:
    """What a gate is called after one sample's decisions; or, going ``back``, before them."""
    for decision in later:
        if target := target_of(decision):
            own = tuple((decision.value or {})["path"])
            ways = [(target, own)] if back else [(own, target), ((decision.population,), target)]
            for old, new in ways:
                if f"{path_key([name])}/".startswith(f"{path_key(old)}/"):
                    name = "/".join([*new, *name.split("/")[path_key(old).count("/") + 1 :]])
                    break
    return name


def read_edits(
    decisions: Sequence[Decision], file: DecisionFile
) -> tuple[tuple[GateEdit, ...], list[InputError]]:
    """The edits that one sample's decisions on gates and nodes make, and those that are damaged."""
    edits: list[GateEdit] = []
    damaged = []
    for place, decision in enumerate(decisions):
        if decision.value is None and decision.kind == NODE:
            edits = [e for e in edits if not _is_withdrawn(e, decisions[:place], decision)]
        elif decision.kind == NODE:
            edits.append(_node_edit(decision))
        elif decision.value is not None:
            try:
                edits.append(_gate_edit(decision, file))
            except InputError as error:
                damaged.append(error)
    return tuple(edits), damaged


def apply_edits(imported: GateSet, edits: Iterable[GateEdit]) -> GateSet:
    """The gates as they stand. A gate whose events may have changed loses its stored count."""
    return replace(imported, gates=_replayed(imported, edits).current())


def last_shapes(imported: GateSet, edits: Iterable[GateEdit]) -> dict[GatePath, GateEdit]:
    """The edit that gave each gate its present shape, by the gate's present path."""
    editor = _replayed(imported, edits)
    return {g.path: editor.shaped_by[g.path] for g in editor.current() if g.origin != "imported"}


def without_old_counts(gates: Mapping[GatePath, Gate]) -> tuple[Gate, ...]:
    """The gates, of which only those that still hold the imported events keep a stored count."""
    changed = {path for path, gate in gates.items() if gate.origin != "imported"}
    while changed and (more := {p for p, g in gates.items() if _uses(g, changed)} - changed):
        changed |= more
    return tuple(replace(g, stored_count=None) if p in changed else g for p, g in gates.items())


def _replayed(imported: GateSet, edits: Iterable[GateEdit]) -> "_Editor":
    editor = _Editor(imported)
    for edit in edits:
        path = editor.find(edit.path)
        if edit.action == "set" and edit.shape is not None:
            editor.set_shape(path, edit.shape, edit.origin)
            editor.shaped_by[path] = edit
        elif edit.action == "rename" and edit.target:
            editor.relocate(path, (*path[:-1], edit.target[-1]))
        elif edit.action == "reparent" and edit.target:
            editor.reparent(path, editor.find(edit.target[:-1]), edit)
        elif edit.action == "delete":
            editor.delete(path)
        elif edit.action == "restore":
            editor.restore(path)
    return editor


def _is_withdrawn(edit: GateEdit, before: Sequence[Decision], withdrawal: Decision) -> bool:
    if edit.decision is None or not edit.is_node:
        return False
    since = before[before.index(edit.decision) :]
    names = (followed(name, since) for name in (edit.decision.population, "/".join(edit.path)))
    return path_key([withdrawal.population]) in {path_key([name]) for name in names}


def _gate_edit(decision: Decision, file: DecisionFile) -> GateEdit:
    value = decision.value or {}
    return GateEdit(
        value["action"],
        tuple(value["path"]),
        read_shape(value.get("shape"), file) if value["action"] == "set" else None,
        target_of(decision),
        "automatic" if value.get("origin") == "automatic" else "edited",
        decision,
    )


def _node_edit(decision: Decision) -> GateEdit:
    value = decision.value or {}
    shape = Listed(SAVED + value["events"])
    return GateEdit("set", tuple(value["path"]), shape, (), "automatic", decision)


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

    def reparent(self, path: GatePath, parent: GatePath, edit: GateEdit) -> None:
        """The gate keeps its shape; but with other events, it is no longer the imported one."""
        target = (*parent, path[-1])
        if self.relocate(path, target) and (gate := self.gates[target]).origin == "imported":
            self.gates[target], self.shaped_by[target] = replace(gate, origin="edited"), edit

    def relocate(self, path: GatePath, target: GatePath) -> bool:
        if path not in self.gates or target[: len(path)] == path:
            return False
        if target in self.deleted:
            self.gates = {p: g for p, g in self.gates.items() if p[: len(target)] != target}
            self.deleted &= self.gates.keys()
        if target in self.gates:
            return False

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
        return True

    def delete(self, path: GatePath) -> None:
        self.deleted |= self._branch(path)

    def restore(self, path: GatePath) -> None:
        if path not in self.gates:  # It may have been renamed or moved before it was deleted.
            path = next((own for own in sorted(self.deleted) if self._home(own) == path), path)
        if not (home := self._home(path)):
            self.delete(path)
            return
        if path in self.deleted:
            self.deleted -= self._branch(path)
        original = self.imported[self.gates[path].imported_path or ()]
        self.set_shape(path, self._renamed(original.shape), "imported")
        if home[:-1] not in self.deleted and self.relocate(path, home):
            return
        if home[:-1] != path[:-1]:  # It cannot go back, so its events are not the imported ones.
            self.gates[path] = replace(self.gates[path], origin="edited")
            self.shaped_by[path] = GateEdit("restore", path)

    def current(self) -> tuple[Gate, ...]:
        gates = {path: gate for path, gate in self.gates.items() if path not in self.deleted}
        # A population of the cohort waits until the sample has its parent.
        lists = (p for p, g in gates.items() if isinstance(g.shape, Listed) and g.shape.in_parent)
        for waiting in [path for path in lists if path[:-1] and path[:-1] not in gates]:
            gates = {path: gate for path, gate in gates.items() if path[: len(waiting)] != waiting}
        return without_old_counts(gates)

    def _branch(self, path: GatePath) -> set[GatePath]:
        return {own for own in self.gates if own[: len(path)] == path}

    def _home(self, path: GatePath) -> GatePath:
        """A gate's imported name, below its imported parent; empty for one that was made here."""
        if not (original := path in self.gates and self.gates[path].imported_path):
            return ()
        now = {gate.imported_path: own for own, gate in self.gates.items()}
        depth = max((d for d in range(len(original)) if original[:d] in now), default=0)
        return (*now.get(original[:depth], ()), *original[depth:])

    def _renamed(self, shape: Shape) -> Shape:
        """An imported shape, with the gates that it is built on under their present names."""
        now = {gate.imported_path: path for path, gate in self.gates.items()}
        return with_parts(
            shape, lambda p: Member(now.get(p.path, p.path)) if isinstance(p, Member) else p
        )


def _uses(gate: Gate, paths: set[GatePath]) -> bool:
    others = (part.path for part in parts(gate.shape) if isinstance(part, Member))
    return gate.path[:-1] in paths or not paths.isdisjoint(others)
