"""Writing gates into a FlowJo 10 workspace: a user's own, with all else kept, or a new one."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lxml import etree

from ...cytometry.gates import Gate, GateSet
from ...cytometry.shapes import GatePath, Member, parts
from .document import read_whole_document, to_count
from .flowjo_writer_axes import Parameters
from .flowjo_writer_gates import add_plot, drawable, node_tag, write_region
from .writing import (
    NAMESPACES,
    GatedSample,
    Node,
    add,
    put,
    qualified,
    signed,
    with_dependents,
    with_named_parts,
)

_EVERY_SAMPLE = "All Samples"
_NOT_COUNTED = -1

LeftOut = dict[GatePath, str]
"""The gates that could not be written, each with the reason."""


class FlowJoDocument:
    """A workspace to change: the FlowJo 10 file at ``path``, which is only read, or a new one."""

    def __init__(self, path: Path | None = None) -> None:
        self._tree, self._elements = read_whole_document(path) if path else (_empty(), [])
        self._root = self._tree.getroot()
        self._samples = self._root.findall("SampleList/Sample")
        values = (value for node in self._elements for value in node.values())
        taken = {value for value in values if re.fullmatch(r"ID\d+", value)}
        self._gate_ids = (name for n in count(1) if (name := f"ID{n}") not in taken)
        numbers = (to_count(node.get("sampleID")) or 0 for node in self._elements)
        self._sample_ids = count(max(numbers, default=0) + 1)

    def change_sample(
        self, place: int, imported: GateSet, sample: GatedSample, *, new_matrix: bool = False
    ) -> LeftOut:
        """Bring one of the workspace's samples up to date.

        Parameters
        ----------
        place
            Its place among the workspace's samples.
        imported
            Its gates as they were read from the workspace.
        sample
            Its gates as they stand, each with its ``imported_path`` and its count.
        new_matrix
            Whether the gates' matrix replaces the workspace's.
        """
        element = self._samples[place]
        parameters = Parameters(element, sample)
        if new_matrix and sample.gates.compensation:
            parameters.set_matrix(sample.gates.compensation)
        before = {g.path: (g, self._elements[g.element]) for g in imported.gates if g.element}
        tree = _Populations(element.find("SampleNode"), parameters, self._gate_ids)
        return tree.update(before, sample.gates.gates, recount=new_matrix)

    def add_sample(self, sample: GatedSample, folder: Path | None = None) -> LeftOut:
        """Add a sample with its gates. With a ``folder``, its file's address is relative to it."""
        source, identifier = sample.source, next(self._sample_ids)
        for group in dict.fromkeys((_EVERY_SAMPLE, *sample.groups)):
            add(self._members(group), "SampleRef", sampleID=identifier)
        element = add(_child(self._root, "SampleList"), "Sample")
        add(element, "DataSet", uri=_address(source.path, folder), sampleID=identifier)
        add(element, "Transformations")
        keywords = add(element, "Keywords")
        for name, value in source.keywords.items():
            add(keywords, "Keyword", name=name, value=value)
        node = _add_node(element, "SampleNode", source.path.name)
        put(node, count=source.n_events, sampleID=identifier)
        parameters = Parameters(element, sample)
        if sample.gates.compensation:
            parameters.set_matrix(sample.gates.compensation)
        parameters.add_all_scales()
        gates = [replace(gate, imported_path=None) for gate in sample.gates.gates]
        left_out = _Populations(node, parameters, self._gate_ids).update({}, gates, recount=True)
        etree.indent(element, level=2)
        return left_out

    def content(self) -> bytes:
        """The file."""
        return signed(self._tree)

    def _members(self, name: str) -> Node:
        groups = _child(self._root, "Groups")
        node = next((one for one in groups.iterfind("GroupNode") if one.get("name") == name), None)
        if node is None:
            node = put(_add_node(groups, "GroupNode", name), owningGroup=name)
            add(node, "Group", name=name)
        return _child(_child(node, "Group"), "SampleRefs")


class _Populations:
    """The nodes of one sample's populations."""

    def __init__(self, root: Node, parameters: Parameters, gate_ids: Iterator[str]) -> None:
        self._nodes: dict[GatePath, Node] = {(): root}
        self._parameters, self._gate_ids = parameters, gate_ids

    def update(
        self, before: Mapping[GatePath, tuple[Gate, Node]], gates: Sequence[Gate], *, recount: bool
    ) -> LeftOut:
        """Remove, rename, move and add gates, and write the counts that this changes."""
        kept = {g.path: before[g.imported_path or ()] for g in gates if g.imported_path in before}
        self._nodes |= {path: node for path, (_, node) in kept.items()}
        for path in before.keys() - {gate.imported_path for gate in gates}:
            before[path][1].getparent().remove(before[path][1])
        changed = [g for g in gates if g.path not in kept or _is_moved(g, kept[g.path][0])]
        drawn, left_out = GateSet(tuple(changed)).with_parts(partial(drawable, self._parameters))
        lacking = with_dependents(changed, left_out.keys() - kept.keys())
        for path in lacking - left_out.keys():
            left_out[path] = "it is built on a gate that is left out"
        written = [gate for gate in drawn.gates if gate.path not in left_out]
        taken = {gate.path for gate in gates}
        for gate in sorted(written, key=lambda gate: len(gate.path)):
            for one in with_named_parts(gate, taken, outside=True):
                self._write(one)
        moved = {gate.path for gate in written}
        renamed = {path for path, (old, _) in kept.items() if path != old.path}
        for gate in (gate for gate in gates if gate.path in kept and gate.path not in moved):
            if renamed & {part.path for part in parts(gate.shape) if isinstance(part, Member)}:
                self._name_operands(gate)
        for path in renamed:  # The group has no gate of this path.
            put(self._nodes[path], owningGroup="")
            if path[-1] != kept[path][0].path[-1]:
                put(self._nodes[path], name=path[-1])
        self._count(gates, taken if recount else with_dependents(gates, moved), left_out)
        for gate in gates:
            if node_tag(gate.shape) == "NotNode" and gate.path in self._nodes:
                self._copy_negated(gate, moved)
        return left_out

    def _write(self, gate: Gate) -> None:
        tag, parent = node_tag(gate.shape), self._nodes[gate.path[:-1]]
        if gate.path not in self._nodes:
            self._nodes[gate.path] = _add_node(_child(parent, "Subpopulations"), tag, gate.path[-1])
        node = put(self._nodes[gate.path], owningGroup="")
        node.tag = tag
        for unused in node.findall("Dependents" if tag == "Population" else "Gate"):
            node.remove(unused)
        if tag != "Population":
            self._name_operands(gate)
            return
        holder = self._gate_element(node, parent)
        write_region(holder, gate.shape, self._parameters)
        names = holder.iterfind("*/{*}dimension/*")
        add_plot(parent, [name.get(qualified(holder, "data-type:name")) for name in names])

    def _gate_element(self, node: Node, parent: Node) -> Node:
        if (holder := node.find("Gate")) is None:
            holder = put(_before_children(node, "Gate"), "gating:", id=next(self._gate_ids))
            above = parent.find("Gate")
            if above is not None and (identifier := above.get(qualified(above, "gating:id"))):
                put(holder, "gating:", parent_id=identifier)
        return holder

    def _name_operands(self, gate: Gate) -> None:
        node = self._nodes[gate.path]
        if (dependents := node.find("Dependents")) is None:
            dependents = _before_children(node, "Dependents")
        del dependents[:]
        for part in parts(gate.shape):
            if isinstance(part, Member):
                add(dependents, "Dependent", name="/".join(part.path))
        put(node, owningGroup="")

    def _copy_negated(self, gate: Gate, moved: set[GatePath]) -> None:
        """FlowJo keeps a copy of the negated gate in a NOT node, before its ``Dependents``."""
        node, (operand,) = self._nodes[gate.path], parts(gate.shape)
        if not isinstance(operand, Member) or not moved & {gate.path, operand.path}:
            return
        negated = self._nodes[operand.path].find("Gate/*") if operand.path in self._nodes else None
        if negated is not None and node.tag == "NotNode":
            holder = self._gate_element(node, self._nodes[gate.path[:-1]])
            holder[:] = [deepcopy(negated)]
            holder[0].attrib.pop(qualified(holder, "gating:id"), None)
            node.find("Dependents").addprevious(holder)
            put(node, owningGroup="")

    def _count(self, gates: Sequence[Gate], stale: set[GatePath], left_out: LeftOut) -> None:
        """FlowJo shows a stored count until the gate is clicked, so none may be out of date."""
        unknown = with_dependents(gates, left_out)
        for path in stale & self._nodes.keys():  # Also of what is not read, such as a plugin's.
            for node in self._nodes[path].iterfind(".//Subpopulations/*[@count]"):
                put(node, count=_NOT_COUNTED)
        for gate in gates:
            if gate.path in stale and gate.path in self._nodes:
                known = gate.stored_count is not None and gate.path not in unknown
                put(self._nodes[gate.path], count=gate.stored_count if known else _NOT_COUNTED)


def _is_moved(gate: Gate, imported: Gate) -> bool:
    return gate.origin != "imported" and gate.shape != imported.shape


def _empty() -> Any:
    root = etree.Element("Workspace", nsmap=NAMESPACES)
    put(root, version="20.0", flowJoVersion="10.8.1", curGroup=_EVERY_SAMPLE)
    return root.getroottree()


def _child(node: Node, tag: str) -> Node:
    return add(node, tag) if node.find(tag) is None else node.find(tag)


def _before_children(node: Node, tag: str) -> Node:
    element = add(node, tag)
    if (children := node.find("Subpopulations")) is not None:
        children.addprevious(element)
    return element


def _add_node(parent: Node, tag: str, name: str) -> Node:
    settings = {"annotation": "", "owningGroup": "", "expanded": 1, "sortPriority": 10}
    return add(parent, tag, name=name, **settings, count=_NOT_COUNTED)


def _address(file: Path, folder: Path | None) -> str:
    if folder and file.absolute().is_relative_to(folder.absolute()):
        return f"file:{quote(file.absolute().relative_to(folder.absolute()).as_posix())}"
    return file.absolute().as_uri().replace("file:///", "file:/", 1)


def write_flowjo(path: str | os.PathLike[str], samples: Sequence[GatedSample]) -> None:
    """Write a new workspace. A gate that FlowJo cannot hold raises `ValueError`."""
    document = FlowJoDocument()
    for sample in samples:
        for gate, reason in document.add_sample(sample, Path(path).parent).items():
            raise ValueError(f"FlowJo cannot hold {'/'.join(gate)}: {reason}")
    Path(path).write_bytes(document.content())
