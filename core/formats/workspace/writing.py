"""What the writers of FlowJo workspaces and of Gating-ML share."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

from ...cytometry.compensation import Compensation, find_channel
from ...cytometry.gates import Gate, GateSet
from ...cytometry.gating import needs, stored_unit
from ...cytometry.shapes import AllOf, AnyOf, Axis, GatePath, Member, Not, Shape
from ...cytometry.transforms import Logicle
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
_LOGICLE_DECADES = 4.5

Node = Any
"""An element of lxml."""


@dataclass(frozen=True)
class GatedSample:
    """A sample to write. A gate's ``stored_count`` is written as its count."""

    source: EventSource
    gates: GateSet
    groups: tuple[str, ...] = ()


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
    """The logicle that looks most like a scale between 0 and 1, and reaches as far."""
    positions = np.linspace(0, 1, 17)
    values = scale.invert(positions)
    fits = [
        Logicle(float(values[-1]), width / 10, _LOGICLE_DECADES, negative / 4)
        for width in range(1, 22, 2)
        for negative in range(9)
        if negative / 4 <= _LOGICLE_DECADES - width / 5
    ]
    wide = [fit for fit in fits if fit.invert(positions[:1])[0] <= values[0]] or fits
    steps = np.arcsinh(values / (values[-1] * 1e-4))

    def gap(fit: Logicle) -> float:
        return float(np.abs(np.arcsinh(fit.invert(positions) / (values[-1] * 1e-4)) - steps).sum())

    return min(wide, key=gap)


def with_named_parts(gate: Gate, taken: Collection[GatePath], *, outside: bool) -> list[Gate]:
    """A gate, after the siblings that it needs where Boolean gates can only combine named gates.

    ``outside`` says whether the format has a gate for the events outside a region.
    """
    paths = ((*gate.path[:-1], f"{gate.path[-1]} (part {n})") for n in count(1))
    free: Iterator[GatePath] = (path for path in paths if path not in taken)
    helpers: list[Gate] = []

    def named(shape: Shape) -> Shape:
        if not isinstance(shape, Member):
            plain = flat(shape)
            helpers.append(Gate(next(free), plain))
            return Member(helpers[-1].path)
        return shape

    def flat(shape: Shape) -> Shape:
        if isinstance(shape, AllOf | AnyOf) and len(shape.shapes) == 1:
            return flat(shape.shapes[0])
        if isinstance(shape, Member):
            return AllOf((shape, shape))
        if isinstance(shape, AllOf | AnyOf):
            return type(shape)(tuple(map(named, shape.shapes)))
        if isinstance(shape, Not):
            combined = isinstance(shape.shape, Not | AllOf | AnyOf)
            return shape if outside and not combined else Not(named(shape.shape))
        return shape

    shape = flat(gate.shape)
    return [*helpers, replace(gate, shape=shape)]


def with_dependents(gates: Iterable[Gate], paths: Iterable[GatePath]) -> set[GatePath]:
    """These paths, and those of all the gates that are built on them."""
    found, needed = set(paths), {gate.path: needs(gate) for gate in gates}
    while more := {path for path, own in needed.items() if own & found} - found:
        found |= more
    return found
