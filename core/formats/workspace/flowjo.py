"""Workspaces of FlowJo 10 and 7, and walking a sample's tree of populations in any version."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from ...cytometry.gates import GateSet
from ...cytometry.shapes import AllOf, AnyOf, GatePath, Member, Not, Shape, axes_of
from ...cytometry.transforms import Linear
from .document import is_true, to_count
from .flowjo_axes import UNSTAINED, Matrix, SampleAxes, read_keywords, read_matrix
from .flowjo_shapes import find_gate, read_shape
from .gatingml import read_entries, read_gates
from .model import GateCollector, WorkspaceSample
from .plugins import read_parameters, with_plugin_lists

Children = Callable[[Element], Iterable[Element]]
# Analyses that hang in the tree without being populations.
_PLATFORMS = ("Kinetics", "CellCycle", "Proliferation", "PopulationComparison")


def node_name(element: Element) -> str:
    """The name of a population, a sample or a group."""
    return element.get("name") or element.get("nodeName") or ""


@dataclass(frozen=True)
class _Node:
    path: GatePath
    element: Element
    children: tuple["_Node", ...]

    def family(self) -> list["_Node"]:
        members = [self]
        for member in members:
            members.extend(member.children)
        return members


@dataclass(frozen=True)
class Place:
    """Where a gate is in its sample's tree, for finding the gates that it names."""

    parent: GatePath
    paths: dict[str, list[GatePath]]

    def member(self, name: str, *, nearest_first: bool) -> Member:
        """The gate written as ``name``: a path from the sample, or from one of the ancestors."""
        parent, rest = self.parent, name.removeprefix("/")
        while rest.startswith("../"):
            parent, rest = parent[:-1], rest[3:]
        depths = range(len(parent), -1, -1) if nearest_first else (0, len(parent))
        # Names may hold slashes, so the text is compared whole and never split.
        tries = (self.paths.get("/".join((*parent[:depth], rest))) for depth in depths)
        found = next(filter(None, tries), [])
        if len(found) > 1:
            found = [path for path in found if path[:-1] == parent]
        if len(found) != 1:
            raise ValueError(f"it is built on {name}, which is not one gate of this sample")
        return Member(found[0])


def _nodes(
    holder: Element, parent: GatePath, children: Children, collector: GateCollector
) -> tuple[_Node, ...]:
    nodes = []
    for element in children(holder):
        path = collector.place(parent, node_name(element) or element.tag)
        nodes.append(_Node(path, element, _nodes(element, path, children, collector)))
    return tuple(nodes)


def _caveat(element: Element) -> str:
    """What the workspace does not hold of a gate, and what is done about it."""
    gates = [
        one
        for where in ("Gate/*", "PolygonGate", "PolygonGate/*")
        for one in element.iterfind(where)
    ]
    if any(gate.tag == "CurlyQuad" for gate in gates):
        return (
            "is a curly quadrant, whose curve the workspace does not hold. The usual curve is "
            "applied: compare the count with the stored one."
        )
    moved = any(key in gate.attrib for gate in gates for key in ("adjustX", "adjustY"))
    if not moved and any(is_true(gate.get("magnetic")) for gate in gates):
        return (
            "is a magnetic gate, and the workspace does not hold how far FlowJo moved it. "
            "It is applied where it was drawn."
        )
    return ""


def read_tree(
    sample_node: Element,
    children: Children,
    shape: Callable[[Element, Place], Shape],
    matrix: Matrix,
) -> GateSet:
    """The gates below a sample's node. A `ValueError` from ``shape`` skips that branch."""
    collector = GateCollector()
    roots = _nodes(sample_node, (), children, collector)
    paths = defaultdict(list)
    for node in (member for root in roots for member in root.family()):
        paths["/".join(node.path)].append(node.path)
    if matrix.fault:
        collector.skipped.append(f"The workspace's matrix is not used: {matrix.fault}.")
    pending = list(reversed(roots))
    while pending:
        node = pending.pop()
        try:
            found = shape(node.element, Place(node.path[:-1], paths))
        except ValueError as error:
            collector.skip(node.path, error, below=len(node.family()) - 1)
            continue
        collector.add(node.path, found, node.element, to_count(node.element.get("count")))
        pending.extend(reversed(node.children))
        if caveat := _caveat(node.element):
            collector.note(f"{'/'.join(node.path)} {caveat}")
    return collector.gate_set(matrix.compensation)


def _children(node: Element) -> list[Element]:
    return [
        child
        for child in node.iterfind("Subpopulations/*")
        if child.tag.removesuffix("Node") not in _PLATFORMS
        or child.find(".//Population") is not None
    ]


def _only_holds_results(plugin: Element, axes: SampleAxes) -> bool:
    """Whether the gates below a plugin's node are all on the parameters that plugins wrote."""
    gates = [find_gate(child) for child in _children(plugin)]
    return bool(gates) and all(
        gate is not None and any(one.get("name") in axes.plugins for one in gate.iter())
        for gate in gates
    )


def _shape(axes: SampleAxes, node: Element, place: Place) -> Shape:
    kind, gate = node.tag, find_gate(node)
    if kind == "ExternalPopNode" and gate is not None:
        return read_shape(gate, axes)
    if kind == "ExternalPopNode" and _only_holds_results(node, axes):
        return AllOf(())
    if kind not in ("Population", "AndNode", "OrNode", "NotNode"):
        raise ValueError(
            f"it comes from a FlowJo plugin or platform ({kind}), not from a drawn gate"
        )
    if kind == "Population":
        if gate is None:
            raise ValueError("the workspace holds no shape for it")
        return read_shape(gate, axes)
    names = [one.get("name", "") for one in node.iterfind("Dependents/Dependent")]
    try:
        operands = tuple(place.member(name, nearest_first=False) for name in names)
        if not operands or (kind == "NotNode" and len(operands) > 1):
            raise ValueError("it does not say which gates it combines")
    except ValueError:
        if kind == "NotNode" and gate is not None:  # It keeps a copy of the gate that it negates.
            return Not(read_shape(gate, axes))
        raise
    if kind == "NotNode":
        return Not(operands[0])
    return AllOf(operands) if kind == "AndNode" else AnyOf(operands)


def _editor(root: Element, identifier: str) -> Element | None:
    """FlowJo 7's entry for the matrix that a sample is compensated with."""
    for entry in root.iterfind("*/Compensation"):
        if any(one.get("sampleID") == identifier for one in entry.iter()):
            return entry
    return None


def _version(root: Element) -> tuple[int, ...]:
    found = re.search(r"([0-9]{1,4})\.([0-9]{1,4})", root.get("flowJoVersion", ""))
    return (int(found[1]), int(found[2])) if found else (10, 0)


def _gates(node: Element, axes: SampleAxes) -> GateSet:
    gates = read_tree(node, _children, partial(_shape, axes), axes.matrix)
    used = (axis for gate in gates.gates for axis in axes_of(gate.shape))
    spread = dict.fromkeys(
        axis.channel
        for axis in used
        if isinstance(axis.transform, Linear)
        and axis.channel in axes.scales
        and axes.scales[axis.channel].tag == "log"
    )
    notes = (
        f"FlowJo 10 takes the linear channel {name} to be logarithmic, and its gates are applied "
        "as it applies them. Gates drawn in an older FlowJo are then in the wrong place."
        for name in spread
    )
    gates = replace(gates, notes=(*gates.notes, *notes), axes=axes.plotted())
    return with_plugin_lists(gates, axes.plugins) if axes.plugins else gates


def sample_axes(sample: Element, root: Element, identifier: str, path: Path) -> SampleAxes:
    """The matrix and the scales of a ``Sample`` element."""
    editor = _editor(root, identifier)
    holders = [sample] if editor is None else [sample, editor]
    tags = ("spilloverMatrix", "CompensationMatrix")
    matrix = next((one for holder in holders for one in holder if one.tag in tags), None)
    derived = sample.findall("DerivedParameters//DerivedParameter")
    scales = {
        parameter.get("name", ""): scale
        for scale in sample.iterfind("Transformations/*")
        for parameter in scale.iterfind("parameter")
    }
    scales |= {
        one.get("name", ""): scale for one in derived for scale in one.iterfind("Transform/*")
    }
    plugins = read_parameters(sample, path)
    formulas = {
        one.get("name", ""): one.get("formula") or one.findtext("Formula", "")
        for one in derived
        if one.get("name") not in plugins
    }
    general = root.findall("TransformSettings/Transform[@isDiva='1']")
    general += root.findall("*/Compensation//logicle[@isDiva='1']")
    digital = {"": general[0]} if general else {}
    if editor is not None:
        digital |= {one.get("parameter", ""): one for one in editor.iter("logicle")}
    return SampleAxes(
        read_keywords(sample),
        read_matrix(matrix, path),
        scales,
        formulas,
        digital,
        _version(root),
        plugins,
    )


def _location(sample: Element) -> str:
    uri = next((one.get("uri", "") for one in sample.iterfind("DataSet")), "")
    return (unquote(uri[5:]) if uri.startswith("file:") else uri).replace("\\", "/")


def read_samples(root: Element, path: Path) -> list[WorkspaceSample]:
    """Each sample with its own tree of gates, which holds any changes made for that sample."""
    samples = []
    for sample in root.iterfind("SampleList/Sample"):
        node = sample.find("SampleNode")
        node = Element("SampleNode") if node is None else node
        identifiers = (one.get("sampleID") for one in (node, *sample.iterfind("DataSet")))
        identifier = next(filter(None, identifiers), "")
        axes = sample_axes(sample, root, identifier, path)
        n_events = to_count(axes.keywords.get("$TOT")) or to_count(node.get("count")) or None
        name, gates = node_name(node), _gates(node, axes)
        samples.append(
            WorkspaceSample(identifier, name, gates, _location(sample), n_events, axes.keywords)
        )
    return samples


def read_groups(root: Element) -> dict[str, tuple[str, ...]]:
    """The ids of the samples in each group that has any, in any version of FlowJo."""
    groups = {}
    for node in root.iterfind("Groups/GroupNode"):
        members = (one.get("sampleID", "") for one in node.iterfind("Group/SampleRefs/SampleRef"))
        if identifiers := tuple(dict.fromkeys(members)):
            groups[node_name(node) or "unnamed"] = identifiers
    return groups


def read_group_gates(root: Element, path: Path) -> list[WorkspaceSample]:
    """The gates of each group that has any, on the scales of its first sample.

    A template (``.wspt``) has no samples, so the usual scales are assumed.
    """
    samples = {
        one.get("sampleID", ""): sample
        for sample in root.iterfind("SampleList/Sample")
        for one in sample.iterfind("*[@sampleID]")
    }
    members, found = read_groups(root), []
    for node in root.iterfind("Groups/GroupNode"):
        name = node_name(node) or "unnamed"
        if not _children(node):
            continue
        first = next((one for one in members.get(name, ()) if one in samples), None)
        if first is None:
            axes = _assumed_axes(node)
            note = (
                "The template holds no scales, so the usual ones are assumed. The sides of a "
                "polygon or an ellipse can then run a little differently from FlowJo's."
            )
            gates = _gates(node, axes)
            gates = replace(gates, notes=(*gates.notes, note))
        else:
            axes = sample_axes(samples[first], root, first, path)
            gates = _gates(node, axes)
        found.append(WorkspaceSample(name, name, gates, keywords=axes.keywords))
    return found


def _assumed_axes(holder: Element) -> SampleAxes:
    """FlowJo's usual scales for the channels that the gates within an element name."""
    channels = {one.get("name", "") for one in holder.iter("fcs-dimension")}
    written = (one.get(key) for one in holder.iter() for key in ("value", "min", "max"))
    # Spectral cytometers have 22 bits where others have 18.
    top = str(
        2**22 if any(re.match(r"[0-9]{7}|[3-9][0-9]{5}", text or "") for text in written) else 2**18
    )
    biex = Element("biex", maxRange=top, width="-10", pos="4.42", neg="0")
    linear = Element("linear", maxRange=top)
    scaled = (name for name in channels if name.casefold() != "time")
    scales = {name: linear if UNSTAINED.match(name) else biex for name in scaled}
    return SampleAxes({}, Matrix(), scales)


def read_loose_gates(root: Element) -> GateSet:
    """The Gating-ML file that FlowJo exports: its own gates, without names, scales or matrix."""
    axes = _assumed_axes(root)
    gates = read_gates(read_entries(root), lambda entry: read_shape(entry.element, axes))
    note = (
        "FlowJo's Gating-ML holds no names, scales or matrix. The file's matrix and default scales "
        "are assumed, so counts can differ from FlowJo's: use the .wsp file if you have it."
    )
    return replace(gates, notes=(*gates.notes, note))
