"""The gates of FlowJo's groups, which follow a change that all their samples share.

FlowJo gives a group's gates to each sample that joins it later.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy

from ...cytometry.shapes import GatePath
from .document import local_name
from .flowjo_shapes import OPEN
from .writing import Node, child, put

_NODES = ("Population", "AndNode", "OrNode", "NotNode", "ExternalPopNode")
_LINKS = ("id", "parent_id")
_GEOMETRY = ("name", "value", "min", "max", "eventsInside", "adjustX", "adjustY")
_UNBOUNDED = {str(-OPEN), str(OPEN)}  # a range's second axis, which may be any channel

Tree = Mapping[GatePath, Node]


def populations(top: Node, above: GatePath = ()) -> dict[GatePath, Node]:
    """The nodes below a sample's or a group's, parents first. A second namesake is numbered."""
    found: dict[GatePath, Node] = {}
    for number, node in enumerate(top.iterfind("Subpopulations/*")):
        if node.tag in _NODES:
            path = (*above, node.get("name", ""))
            path = (*above, f"{path[-1]} {number}") if path in found else path
            found |= {path: node, **populations(node, path)}
    return found


def unlinked_copy(element: Node) -> Node:
    """A copy without the ids, each of which may stand only once in a workspace."""
    copy = deepcopy(element)
    for one in copy.iter("*"):
        for key in (key for key in one.keys() if local_name(key) in _LINKS):  # noqa: SIM118
            del one.attrib[key]
    return copy


class GroupGates:
    """Each group that has gates, with its samples' trees as they were read."""

    def __init__(self, root: Node) -> None:
        nodes = {one.get("sampleID"): one for one in root.iterfind("SampleList/Sample/SampleNode")}
        self._groups: dict[Node, dict[Node, Tree]] = {}
        for group in root.iterfind("Groups/GroupNode"):
            members = (one.get("sampleID") for one in group.iterfind("Group/SampleRefs/SampleRef"))
            if populations(group) and (samples := [nodes[one] for one in members if one in nodes]):
                self._groups[group] = {sample: populations(sample) for sample in samples}

    def follow(self, written: Collection[Node]) -> None:
        """Make in each group the changes that all its samples share, given the changed nodes."""
        while self._groups:
            group, before = self._groups.popitem()
            _follow(group, list(before.values()), list(map(populations, before)), written)


def _follow(
    group: Node, before: Sequence[Tree], after: Sequence[Tree], written: Collection[Node]
) -> None:
    own = populations(group)
    placed: dict[GatePath, Node] = {(): group}
    origins = {node: path for tree in before for path, node in tree.items()}
    left = {origins.get(node) for tree in after for node in tree.values()}
    for path in own.keys() - left:
        if all(path in tree for tree in before):
            own[path].getparent().remove(own[path])
    for path, first in after[0].items():
        nodes, old = [tree.get(path) for tree in after], origins.get(first)
        target, parent = own.get(old or ()), placed.get(path[:-1])
        if any(node is None for node in nodes) or parent is None:
            continue
        alike = any(node in written for node in nodes) and len(set(map(_drawing, nodes))) == 1
        if old is None and alike and path not in own:
            target = put(deepcopy(first), owningGroup=group.get("name"), count=-1)
            del target[:]
        if target is None:
            continue
        placed[path] = target
        if renamed := old != path and all(origins.get(node) == old for node in nodes):
            put(target, name=path[-1])
            if target.getparent() is not child(parent, "Subpopulations"):
                child(parent, "Subpopulations").append(target)
        if alike:
            _take_gate(target, first)
        for node in nodes if alike or renamed else ():
            if _drawing(node) == _drawing(target):
                put(node, owningGroup=target.get("owningGroup", ""))


def _take_gate(target: Node, source: Node) -> None:
    """The group's gate keeps its element, and so its id."""
    target.tag, holder = source.tag, target.find("Gate")
    for old in target.xpath("Gate | Dependents"):
        target.remove(old)
    for at, part in enumerate(source.xpath("Gate | Dependents"), len(target.findall("Graph"))):
        copy = unlinked_copy(part)
        if part.tag == "Gate" and holder is not None:
            holder[:], copy = list(copy), holder
        target.insert(at, copy)


def _drawing(node: Node) -> tuple[object, ...]:
    """What decides a node's events, to six digits: each sample's scale rounds in its own way."""

    def rounded(text: str) -> str:
        with suppress(ValueError):
            return f"{float(text):.6g}"
        return text

    return node.tag, *(
        (one.tag, local_name(key), rounded(value))
        for one in node.xpath("Gate//* | Dependents/*")
        if not any(set(own.values()) == _UNBOUNDED for own in (one, one.getparent()))
        for key, value in sorted(one.items())
        if local_name(key) in _GEOMETRY
    )
