"""Walking a FlowJo sample's tree of populations, in any version."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from ...cytometry.gates import GateSet
from ...cytometry.shapes import GatePath, Member, Shape
from .collector import GateCollector
from .document import is_true, to_count
from .flowjo_axes import Matrix

Children = Callable[[Element], Iterable[Element]]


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
