"""Workspaces of FlowJo 10, and of FlowJo 7, from which it grew."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from ...cytometry.gates import GateSet
from ...cytometry.shapes import AllOf, AnyOf, GatePath, Member, Not, Shape
from .document import to_count
from .flowjo_axes import SampleAxes, read_keywords, read_matrix
from .flowjo_shapes import find_gate, read_shape
from .hierarchy import Hierarchy
from .model import WorkspaceSample

_BOOLEAN = ("AndNode", "OrNode", "NotNode")
_KNOWN = ("Population", *_BOOLEAN)
# Analyses that hang in the tree without being populations.
_PLATFORMS = ("Kinetics", "CellCycle", "Proliferation", "PopulationComparison")


@dataclass(frozen=True)
class _Node:
    path: GatePath
    element: Element
    children: tuple["_Node", ...]

    def family(self) -> list["_Node"]:
        return [self, *(node for child in self.children for node in child.family())]


def _nodes(holder: Element, parent: GatePath, hierarchy: Hierarchy) -> tuple[_Node, ...]:
    nodes = []
    for element in holder.iterfind("Subpopulations/*"):
        if (
            element.tag.removesuffix("Node") not in _PLATFORMS
            or element.find(".//Population") is not None
        ):
            path = hierarchy.place(parent, element.get("name") or element.tag)
            nodes.append(_Node(path, element, _nodes(element, path, hierarchy)))
    return tuple(nodes)


def _operand(name: str, parent: GatePath, paths: Mapping[str, list[GatePath]]) -> Member:
    """The gate that a Boolean gate names by its path, or in FlowJo 7 as a sibling."""
    # Names may hold slashes, so the text is compared whole and never split.
    found = paths.get(name.removeprefix("/")) or paths.get("/".join((*parent, name)), [])
    if len(found) != 1:
        raise ValueError(f"it is built on {name}, which is not one gate of this sample")
    return Member(found[0])


def _shape(node: _Node, axes: SampleAxes, paths: Mapping[str, list[GatePath]]) -> Shape:
    kind, gate = node.element.tag, find_gate(node.element)
    if kind not in _KNOWN:
        raise ValueError(
            f"it comes from a FlowJo plugin or platform ({kind}), not from a drawn gate"
        )
    if kind == "Population":
        if gate is None:
            raise ValueError("the workspace holds no shape for it")
        return read_shape(gate, axes)
    names = [one.get("name", "") for one in node.element.iterfind("Dependents/Dependent")]
    if kind == "NotNode" and gate is not None and not any(name in paths for name in names):
        return Not(read_shape(gate, axes))  # It keeps a copy of the gate that it negates.
    operands = tuple(_operand(name, node.path[:-1], paths) for name in names)
    if not operands or (kind == "NotNode" and len(operands) > 1):
        raise ValueError("it does not say which gates it combines")
    return (
        Not(operands[0]) if kind == "NotNode" else (AllOf if kind == "AndNode" else AnyOf)(operands)
    )


def _gates(sample_node: Element, axes: SampleAxes) -> GateSet:
    hierarchy = Hierarchy()
    pending = list(reversed(_nodes(sample_node, (), hierarchy)))
    paths = defaultdict(list)
    for node in (member for root in pending for member in root.family()):
        paths["/".join(node.path)].append(node.path)
    if axes.matrix.fault:
        hierarchy.skipped.append(f"The workspace's matrix is not used: {axes.matrix.fault}.")
    while pending:
        node = pending.pop()
        try:
            hierarchy.add(node.path, _shape(node, axes, paths), to_count(node.element.get("count")))
        except ValueError as error:
            hierarchy.skip(node.path, error, below=len(node.family()) - 1)
        else:
            pending.extend(reversed(node.children))
    return hierarchy.gate_set(axes.matrix.compensation)


def _editor(root: Element, identifier: str) -> Element | None:
    """FlowJo 7's entry for the matrix that a sample is compensated with."""
    for entry in root.iterfind("*/Compensation"):
        if any(one.get("sampleID") == identifier for one in entry.iter()):
            return entry
    return None


def _sample_axes(sample: Element, root: Element, identifier: str, path: Path) -> SampleAxes:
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
    formulas = {
        one.get("name", ""): one.get("formula") or one.findtext("Formula", "") for one in derived
    }
    general = root.findall("TransformSettings/Transform[@isDiva='1']")
    general += root.findall("*/Compensation//logicle[@isDiva='1']")
    digital = {"": general[0]} if general else {}
    if editor is not None:
        digital |= {one.get("parameter", ""): one for one in editor.iter("logicle")}
    return SampleAxes(read_keywords(sample), read_matrix(matrix, path), scales, formulas, digital)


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
        axes = _sample_axes(sample, root, identifier, path)
        n_events = to_count(axes.keywords.get("$TOT")) or to_count(node.get("count")) or None
        name, gates = node.get("name", ""), _gates(node, axes)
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
            groups[node.get("name") or node.get("nodeName") or "unnamed"] = identifiers
    return groups
