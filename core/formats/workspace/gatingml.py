"""Gating-ML 2.0: gates that refer to each other by id."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree.ElementTree import Element

from ...cytometry.compensation import Compensation
from ...cytometry.gates import GateSet
from ...cytometry.shapes import AllOf, AnyOf, GatePath, Member, Not, Region, Shape, axes_of
from .collector import MAX_LEVELS, GateCollector
from .document import is_true
from .gatingml_shapes import Definitions, read_quadrant, read_region


@dataclass(frozen=True)
class Entry:
    """One population of a file. ``holder`` is a quadrant's gate, and otherwise ``element``."""

    element: Element
    holder: Element
    name: str
    parent: str | None

    def region(self, definitions: Definitions) -> Region:
        """Its region, if it is not a Boolean gate."""
        if self.element is self.holder:
            return read_region(self.element, definitions)
        return read_quadrant(self.element, self.holder, definitions)


def read_entries(root: Element) -> dict[str, Entry]:
    """The file's populations by id, named as a program's ``custom_info`` says, or by their id."""
    entries: dict[str, Entry] = {}
    for holder in (one for one in root if one.tag.endswith("Gate")):
        for element in holder.findall("Quadrant") or [holder]:
            identifier = element.get("id", "")
            given = (
                element.findtext(where) for where in ("custom_info/name", "custom_info/*/name")
            )
            name = next(filter(None, given), element.get("name", identifier)).strip()
            key = identifier if identifier not in entries else f"{identifier} {len(entries)}"
            entries[key] = Entry(element, holder, name, holder.get("parent_id") or None)
    return entries


def combine(gate: Element, operand: Callable[[str], Shape]) -> Shape:
    """A ``BooleanGate``, with ``operand`` giving the shape for each id that it refers to."""
    operator = next((one for one in gate if one.tag in ("and", "or", "not")), gate)
    operands = tuple(
        Not(operand(one.get("ref", "")))
        if is_true(one.get("use-as-complement"))
        else operand(one.get("ref", ""))
        for one in operator.iterfind("gateReference")
    )
    if operator is gate or not operands or (operator.tag == "not" and len(operands) > 1):
        raise ValueError("it does not say which gates it combines")
    if operator.tag == "not":
        return Not(operands[0])
    return AllOf(operands) if operator.tag == "and" else AnyOf(operands)


def _place(entries: Mapping[str, Entry], collector: GateCollector) -> dict[str, GatePath]:
    """The path of each entry that leads to the top, parents first."""
    children = defaultdict(list)
    for identifier, entry in entries.items():
        children[entry.parent].append(identifier)
    paths: dict[str, GatePath] = {}
    pending: list[tuple[str, GatePath]] = [(one, ()) for one in reversed(children[None])]
    while pending:
        identifier, parent = pending.pop()
        path = paths[identifier] = collector.place(parent, entries[identifier].name)
        if len(path) < MAX_LEVELS:
            pending += [(child, path) for child in reversed(children[identifier])]
    for identifier, entry in entries.items():
        if identifier not in paths:
            reason = f"its parents are missing, circular or more than {MAX_LEVELS} deep"
            collector.skip((entry.name,), reason)
    return paths


def with_sole_matrix(gates: GateSet) -> GateSet:
    """Make the matrix that every compensated axis uses, if there is one, the samples' matrix."""
    used = {axis.compensation for gate in gates.gates for axis in axes_of(gate.shape)} - {False}
    sole = used.pop() if len(used) == 1 else None
    return replace(gates, compensation=sole) if isinstance(sole, Compensation) else gates


def read_gates(entries: Mapping[str, Entry], region: Callable[[Entry], Shape]) -> GateSet:
    """The hierarchy of ``entries``, with ``region`` reading each gate that is not Boolean."""
    collector = GateCollector()
    paths = _place(entries, collector)

    def member(identifier: str) -> Member:
        if identifier not in paths:
            raise ValueError(f"it is built on the gate '{identifier}', which is missing")
        return Member(paths[identifier])

    for identifier, path in paths.items():
        entry = entries[identifier]
        try:
            boolean = entry.element.tag == "BooleanGate"
            shape = combine(entry.element, member) if boolean else region(entry)
            collector.add(path, shape, entry.element)
        except ValueError as error:
            collector.skip(path, error)
    return with_sole_matrix(collector.gate_set())


def read_template(root: Element, path: Path) -> GateSet:
    """The gates of a file that follows the standard."""
    definitions = Definitions.of(root, path)
    return read_gates(read_entries(root), lambda entry: entry.region(definitions))
