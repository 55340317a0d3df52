"""What the writers of FlowJo workspaces and of Gating-ML share."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

from ...arrays import Floats
from ...cytometry.compensation import Compensation, find_channel
from ...cytometry.gates import Gate, GateSet
from ...cytometry.gating import needs, stored_unit
from ...cytometry.shapes import (
    AllOf,
    AnyOf,
    Axis,
    GatePath,
    Listed,
    Member,
    Not,
    Region,
    Shape,
    with_parts,
)
from ...cytometry.transforms import Biex, Logicle
from ..events import EventSource

_STANDARD = "http://www.isac-net.org/std/Gating-ML/v2.0"
NAMESPACES = {
    "gating": f"{_STANDARD}/gating",
    "transforms": f"{_STANDARD}/transformations",
    "data-type": f"{_STANDARD}/datatypes",
}
SIGNATURE = " Exported by gatescope "
"""A comment at the top of an export. Other programs drop it when they save the file again."""
_NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")

Node = Any
"""An element of lxml."""


@dataclass(frozen=True)
class GatedSample:
    """A sample to write. A gate's ``stored_count`` is written as its count.

    ``time_gates`` leave out the removed stretches. Each is the parent of the next, and all of
    ``gates`` go below the last.
    """

    source: EventSource
    gates: GateSet
    groups: tuple[str, ...] = ()
    time_gates: tuple[Gate, ...] = ()


def qualified(node: Node, name: str) -> str:
    """A name with a prefix, in the namespace that ``node``'s document gives the prefix."""
    prefix, _, local = name.rpartition(":")
    return f"{{{node.nsmap.get(prefix) or NAMESPACES[prefix]}}}{local}" if prefix else local


def xml_text(value: object) -> str:
    """A value as text, without the control characters that XML forbids."""
    return _NOT_XML.sub("", str(value))


def put(node: Node, prefix: str = "", /, **attributes: object) -> Node:
    """Set attributes, each with ``prefix`` before its name."""
    for key, value in attributes.items():
        node.set(qualified(node, prefix + key), xml_text(value))
    return node


def add(parent: Node, tag: str, prefix: str = "", /, **attributes: object) -> Node:
    """A new last child of ``parent``."""
    return put(etree.SubElement(parent, qualified(parent, tag)), prefix, **attributes)


def child(node: Node, tag: str) -> Node:
    """The child with this tag, which is added if there is none."""
    return add(node, tag) if node.find(tag) is None else node.find(tag)


def add_points(holder: Node, points: Iterable[Sequence[float]], tag: str = "gating:vertex") -> None:
    for point in points:
        vertex = add(holder, tag)
        for value in point:
            add(vertex, "gating:coordinate", "data-type:", value=float(value))


def signed(tree: Any) -> bytes:
    """A document's bytes, under the `SIGNATURE`."""
    root = tree.getroot()
    if not any(node.text == SIGNATURE for node in root.itersiblings(preceding=True)):
        root.addprevious(etree.Comment(SIGNATURE))
    return etree.tostring(tree, encoding="UTF-8", xml_declaration=True)


def is_signed(path: Path) -> bool:
    """Whether a file is an export that no other program has saved since."""
    with path.open("rb") as file:
        return f"<!--{SIGNATURE}-->".encode() in file.read(4096)


def matrix_of(axis: Axis, gates: GateSet) -> Compensation | None:
    """The matrix that an axis's values come from, if its channel is compensated at all."""
    own = axis.compensation
    matrix = own if isinstance(own, Compensation) else gates.compensation if own else None
    channels = [axis.channel, *([axis.ratio.denominator] if axis.ratio else [])]
    used = matrix and any(find_channel(name, matrix.outputs) is not None for name in channels)
    return matrix if used else None


def column_of(channel: str, source: EventSource) -> int | None:
    """The column of an axis's channel, also in a file that was exported compensated."""
    names = [one.name for one in source.channels]
    column = find_channel(channel, names)
    return find_channel(f"Comp-{channel}", names) if column is None else column


def gain_of(axis: Axis, source: EventSource) -> float:
    """What the numbers in the file are multiplied by on an axis."""
    column = None if axis.ratio else column_of(axis.channel, source)
    return 1.0 if column is None else axis.gain or stored_unit(source, column)


@lru_cache(maxsize=256)
def nearest_logicle(scale: Any) -> Logicle:
    """The logicle that looks most like a scale between 0 and 1, within Gating-ML's limits."""
    from scipy.optimize import least_squares

    if isinstance(scale, Biex):  # It is this logicle, but for where its table puts zero.
        width = math.log10(-scale.width) / 2
        if 0 <= scale.negative <= scale.decades - 2 * width:
            return Logicle(scale.top, width, scale.decades, scale.negative)
    positions = np.linspace(0, 1, 33)
    values = scale.invert(positions)

    def logicle(shares: Floats) -> Logicle:
        decades, width, negative = shares.tolist()
        top, linear = float(values[-1]), width * decades / 2
        return Logicle(top, linear, decades, negative * (decades - 2 * linear))

    def gaps(shares: Floats) -> Floats:
        return (logicle(shares).invert(positions) - values) / np.gradient(values)

    return logicle(least_squares(gaps, [4.5, 0.3, 0.05], bounds=([1, 0, 0], [12, 1, 1])).x)


def with_named_parts(
    gates: Iterable[Gate], taken: Collection[GatePath], *, outside: bool
) -> list[Gate]:
    """The gates, each after the siblings that it needs where Booleans combine only named gates.

    Siblings share such a part. ``outside`` says whether the format has a gate for the events
    outside a region.
    """
    found: list[Gate] = []
    helpers: dict[tuple[GatePath, Shape], GatePath] = {}
    used = set(taken)

    def named(shape: Shape, path: GatePath) -> Shape:
        if isinstance(shape, Member):
            return shape
        if (key := (path[:-1], shape)) not in helpers:
            plain, stem = flat(shape, path), path[-1]
            if isinstance(shape, Not) and isinstance(shape.shape, Member):
                stem = f"not {shape.shape.path[-1]}"
            paths = ((*path[:-1], f"{stem} (part {n})") for n in count(1))
            helpers[key] = next(one for one in paths if one not in used)
            used.add(helpers[key])
            found.append(Gate(helpers[key], plain))
        return Member(helpers[key])

    def flat(shape: Shape, path: GatePath) -> Shape:
        if isinstance(shape, AllOf | AnyOf) and len(shape.shapes) == 1:
            return flat(shape.shapes[0], path)
        if isinstance(shape, Member):
            return AllOf((shape, shape))
        if isinstance(shape, AllOf | AnyOf):
            return type(shape)(tuple(named(one, path) for one in shape.shapes))
        if isinstance(shape, Not) and not (outside and isinstance(shape.shape, Region)):
            return Not(named(shape.shape, path))
        return shape

    for gate in gates:
        plain = replace(gate, shape=flat(gate.shape, gate.path))
        found.append(plain)
    return found


def with_paths(gates: Iterable[Gate], moved: Callable[[GatePath], GatePath]) -> tuple[Gate, ...]:
    """The gates at other paths, by which the Boolean gates then name them."""

    def follow(part: Region | Member | Listed) -> Shape:
        return Member(moved(part.path)) if isinstance(part, Member) else part

    return tuple(replace(g, path=moved(g.path), shape=with_parts(g.shape, follow)) for g in gates)


def with_dependents(gates: Iterable[Gate], paths: Iterable[GatePath]) -> set[GatePath]:
    """These paths, and those of all the gates that are built on them."""
    found, needed = set(paths), {gate.path: needs(gate) for gate in gates}
    while more := {path for path, own in needed.items() if own & found} - found:
        found |= more
    return found
