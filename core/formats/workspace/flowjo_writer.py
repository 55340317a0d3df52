"""Writing gates into a FlowJo 10 workspace: a user's own, with all else kept, or a new one."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from lxml import etree

from ...cytometry.gates import Gate, GateSet
from ...cytometry.quadrants import quadrant_of
from ...cytometry.shapes import GatePath, Member, Shape, parts
from ..events import EventSource
from .document import read_whole_document, to_count
from .flowjo_writer_axes import Parameters
from .flowjo_writer_gates import complete_plot, drawable, node_tag, write_region
from .flowjo_writer_groups import GroupGates, populations, unlinked_copy
from .writing import (
    NAMESPACES,
    GatedSample,
    Node,
    add,
    child,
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
        holders = self._root.iterfind(".//Subpopulations/*/Gate")
        self._parents = {holder: _parent_gate(holder) for holder in holders}
        self._groups = GroupGates(self._root)
        self._changed: list[tuple[_Populations, GatedSample]] = []

    def relocate(self, place: int, source: EventSource, folder: Path | None = None) -> None:
        """Point one of the workspace's samples at its file. `add_sample` describes ``folder``."""
        element = self._samples[place]
        put(child(element, "DataSet"), uri=address(source.path.absolute(), folder))

    def change_sample(
        self,
        place: int,
        imported: GateSet,
        sample: GatedSample,
        *,
        new_matrix: bool = False,
        cut: bool = False,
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
        cut
            Whether its file is a copy with fewer events.
        """
        element = self._samples[place]
        parameters = Parameters(element, sample)
        if new_matrix and sample.gates.compensation:
            parameters.set_matrix(sample.gates.compensation)
            parameters.add_all_scales()
        node = element.find("SampleNode")
        if cut:
            put(node, count=sample.source.n_events)
            for keyword in element.iterfind("Keywords/Keyword[@name='$TOT']"):
                put(keyword, value=sample.source.n_events)
        before = {g.path: (g, self._elements[g.element]) for g in imported.gates if g.element}
        recount = new_matrix or cut or bool(sample.time_gates)
        return self._tree_of(node, parameters, sample).update(
            before, sample.gates.gates, recount=recount
        )

    def add_sample(self, sample: GatedSample, folder: Path | None = None) -> LeftOut:
        """Add a sample with its gates. With a ``folder``, its file's address is relative to it."""
        source, identifier = sample.source, next(self._sample_ids)
        for group in dict.fromkeys((_EVERY_SAMPLE, *sample.groups)):
            add(self._members(group), "SampleRef", sampleID=identifier)
        element = add(child(self._root, "SampleList"), "Sample")
        add(element, "DataSet", uri=address(source.path.absolute(), folder), sampleID=identifier)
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
        return self._tree_of(node, parameters, sample).update({}, gates, recount=True)

    def content(self) -> bytes:
        """The file, once all samples are changed or added."""
        self._groups.follow({node for tree, _ in self._changed for node in tree.written})
        # Only then the time gates, which belong to one run and must not reach a group.
        for tree, sample in self._changed:
            tree.put_below(sample.time_gates)
        self._changed.clear()
        for top in self._root.xpath("Groups/GroupNode | SampleList/Sample/SampleNode"):
            for node in (top, *populations(top).values()):
                complete_plot(node)
            self._link(top)
        if not self._elements:
            etree.indent(self._root)
        return signed(self._tree)

    def _tree_of(self, node: Node, parameters: Parameters, sample: GatedSample) -> "_Populations":
        self._changed.append((_Populations(node, parameters), sample))
        return self._changed[-1][0]

    def _link(self, top: Node) -> None:
        """Give each new gate an id, and each gate that is new or has moved its parent's."""
        own, above = qualified(top, "gating:id"), qualified(top, "gating:parent_id")
        for holder in top.iterfind(".//Subpopulations/*/Gate"):
            parent = _parent_gate(holder)
            if new := holder not in self._parents:
                holder.set(own, next(self._gate_ids))
            if new or parent is not self._parents[holder]:
                self._parents[holder] = parent
                for element in (holder, *(one for one in holder if one.get(own))):
                    element.attrib.pop(above, None)
                    if parent is not None and parent.get(own):
                        element.set(above, parent.get(own))

    def _members(self, name: str) -> Node:
        groups = child(self._root, "Groups")
        node = next((one for one in groups.iterfind("GroupNode") if one.get("name") == name), None)
        if node is None:
            node = put(_add_node(groups, "GroupNode", name), owningGroup=name)
            add(node, "Group", name=name)
        return child(child(node, "Group"), "SampleRefs")


class _Populations:
    """The nodes of one sample's populations. ``written`` are those whose gates were changed."""

    def __init__(self, root: Node, parameters: Parameters) -> None:
        self._nodes: dict[GatePath, Node] = {(): root}
        self._parameters = parameters
        self.written: set[Node] = set()

    def update(
        self, before: Mapping[GatePath, tuple[Gate, Node]], gates: Sequence[Gate], *, recount: bool
    ) -> LeftOut:
        """Remove, rename, move and add gates, and write the counts that this changes."""
        kept = {g.path: before[g.imported_path or ()] for g in gates if g.imported_path in before}
        self._nodes |= {path: node for path, (_, node) in kept.items()}
        for path in before.keys() - {gate.imported_path for gate in gates}:
            before[path][1].getparent().remove(before[path][1])
        changed = [g for g in gates if g.path not in kept or _is_reshaped(g, kept[g.path][0])]
        drawn, left_out = GateSet(tuple(changed)).with_parts(partial(drawable, self._parameters))
        taken = {gate.path for gate in gates}
        orphans = [path for path in taken - kept.keys() if path[:-1] and path[:-1] not in taken]
        lacking = with_dependents(gates, [*(left_out.keys() - kept.keys()), *orphans])
        for path in lacking - left_out.keys():
            left_out[path] = "it is built on a gate that is left out"
        writable = (gate for gate in drawn.gates if gate.path not in left_out)
        written = {gate.path: gate for gate in with_named_parts(writable, taken, outside=True)}
        renamed = {path for path, (old, _) in kept.items() if path != old.path} - lacking
        siblings: defaultdict[GatePath, dict[GatePath, Shape]] = defaultdict(dict)
        for gate in (*gates, *written.values()):
            siblings[gate.path[:-1]][gate.path] = gate.shape
        moved = set(written)
        for path in sorted(dict.fromkeys([*written, *sorted(renamed)]), key=len):
            if path in renamed and self._place(path, kept[path][0].path[-1]):
                moved.add(path)
            if path in written:
                self._write(written[path], quadrant=len(quadrant_of(siblings[path[:-1]], path)) > 2)
        for gate in (gate for gate in gates if gate.path in kept and gate.path not in written):
            if renamed & {part.path for part in parts(gate.shape) if isinstance(part, Member)}:
                self._name_operands(gate)
        self._count(gates, taken if recount else with_dependents(gates, moved), left_out)
        for gate in gates:
            if node_tag(gate.shape) == "NotNode" and gate.path in self._nodes:
                self._copy_negated(gate, moved)
        return left_out

    def put_below(self, time_gates: Sequence[Gate]) -> None:
        """Make these gates the top of the tree, with all the sample's populations below them."""
        if not time_gates:
            return
        root, top = self._nodes[()], time_gates[-1].path
        nodes = populations(root)
        for dependent in root.iterfind(".//Dependents/Dependent"):
            if (name := dependent.get("name", "").removeprefix("/")) in map("/".join, nodes):
                put(dependent, name="/".join((*top, name)))
        for gate in time_gates:
            self._write(gate, quadrant=False)
            put(self._nodes[gate.path], count=gate.stored_count)
        for path, node in nodes.items():
            put(node, owningGroup="")  # The group has no gate of its new path.
            if len(path) == 1:
                child(self._nodes[top], "Subpopulations").append(node)

    def _place(self, path: GatePath, old_name: str) -> bool:
        """Give a kept node its new name and parent. Says whether the parent is another."""
        node, parent = put(self._nodes[path], owningGroup=""), self._nodes.get(path[:-1])
        if path[-1] != old_name:
            put(node, name=path[-1])
        if parent is None or node.getparent() is child(parent, "Subpopulations"):
            return False
        child(parent, "Subpopulations").append(node)
        return True

    def _write(self, gate: Gate, *, quadrant: bool) -> None:
        tag, parent = node_tag(gate.shape), self._nodes[gate.path[:-1]]
        if gate.path not in self._nodes:
            self._nodes[gate.path] = _add_node(child(parent, "Subpopulations"), tag, gate.path[-1])
        node = put(self._nodes[gate.path], owningGroup="")
        node.tag = tag
        self.written.add(node)
        for unused in node.findall("Dependents" if tag == "Population" else "Gate"):
            node.remove(unused)
        if tag == "Population":
            write_region(_part(node, "Gate"), gate.shape, self._parameters, quadrant=quadrant)
        else:
            self._name_operands(gate)

    def _name_operands(self, gate: Gate) -> None:
        node = self._nodes[gate.path]
        dependents = _part(node, "Dependents")
        del dependents[:]
        for part in parts(gate.shape):
            if isinstance(part, Member):
                add(dependents, "Dependent", name="/".join(part.path))
        self.written.add(put(node, owningGroup=""))

    def _copy_negated(self, gate: Gate, moved: set[GatePath]) -> None:
        """FlowJo keeps a copy of the negated gate in a NOT node, before its ``Dependents``."""
        node, (operand,) = self._nodes[gate.path], parts(gate.shape)
        if not isinstance(operand, Member) or not moved & {gate.path, operand.path}:
            return
        other = self._nodes.get(operand.path)
        if other is not None and (other.tag, node.tag) == ("Population", "NotNode"):
            holder = _part(node, "Gate")
            holder[:] = [unlinked_copy(shape) for shape in other.iterfind("Gate/*")]
            node.find("Dependents").addprevious(holder)
            self.written.add(put(node, owningGroup=""))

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


def _parent_gate(holder: Node) -> Node:
    return holder.getparent().getparent().getparent().find("Gate")


def _is_reshaped(gate: Gate, imported: Gate) -> bool:
    return gate.origin != "imported" and gate.shape != imported.shape


def _empty() -> Any:
    root = etree.Element("Workspace", nsmap=NAMESPACES)
    put(root, version="20.0", flowJoVersion="10.8.1", curGroup=_EVERY_SAMPLE)
    return root.getroottree()


def _part(node: Node, tag: str) -> Node:
    """A node's ``Gate`` or ``Dependents``. A new one goes before the node's children."""
    if (element := node.find(tag)) is not None:
        return element
    element = add(node, tag)
    if (children := node.find("Subpopulations")) is not None:
        children.addprevious(element)
    return element


def _add_node(parent: Node, tag: str, name: str) -> Node:
    settings = {"annotation": "", "owningGroup": "", "expanded": 1, "sortPriority": 10}
    return add(parent, tag, name=name, **settings, count=_NOT_COUNTED)


def address(file: PurePath, folder: Path | None = None) -> str:
    """An absolute path as FlowJo writes it: ``file:/C:/a.fcs``, or ``file://server/share/a.fcs``."""
    if folder and file.is_relative_to(folder.absolute()):
        return f"file:{quote(file.relative_to(folder.absolute()).as_posix())}"
    text = file.as_posix()
    return f"file:{quote(text if text.startswith('/') else '/' + text, safe='/:')}"


def write_flowjo(path: str | os.PathLike[str], samples: Sequence[GatedSample]) -> None:
    """Write a new workspace. A gate that FlowJo cannot hold raises `ValueError`."""
    document = FlowJoDocument()
    for sample in samples:
        for gate, reason in document.add_sample(sample, Path(path).parent).items():
            raise ValueError(f"FlowJo cannot hold {'/'.join(gate)}: {reason}")
    Path(path).write_bytes(document.content())
