"""Gating-ML 2.0: its scales, which FlowJo writes alike, its regions and its hierarchy."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ...cytometry.compensation import Compensation, from_spillover
from ...cytometry.gates import GateSet
from ...cytometry.shapes import (
    AllOf,
    AnyOf,
    Axis,
    Ellipsoid,
    GatePath,
    Member,
    Not,
    Polygon,
    Ratio,
    Rectangle,
    Region,
    Shape,
    axes_of,
)
from ...cytometry.transforms import Arcsinh, Biex, Hyperlog, Linear, Log, Logicle, Transform
from ...errors import InputError
from .document import is_true, number, to_number
from .model import MAX_LEVELS, GateCollector


def log_scale(bottom: float, decades: float) -> Log:
    """The logarithmic scale that starts at ``bottom``."""
    return Log(bottom * 10 ** min(decades, 100), decades)


def read_scale(element: Element) -> Transform:
    """The transform that an element describes, or `ValueError`."""
    match element.tag:
        case "linear":
            return Linear(number(element, "minRange", 0), number(element, "maxRange"))
        case "flin":
            return Linear(-number(element, "A", 0), number(element, "T"))
        case "log":
            return log_scale(number(element, "offset"), number(element, "decades"))
        case "flog":
            return Log(number(element, "T"), number(element, "M"))
        case "biex":  # Its length is that of the plot in pixels, and does not change the curve.
            return Biex(*(number(element, key) for key in ("maxRange", "width", "pos", "neg")))
        case "logicle" | "hyperlog":
            top, width, decades = (number(element, key) for key in "TWM")
            scale = Logicle if element.tag == "logicle" else Hyperlog
            return scale(top, width, decades, number(element, "A", 0))
        case "fasinh":
            top, decades = number(element, "T"), number(element, "M")
            return Arcsinh.from_decades(top, decades, number(element, "A", 0))
    raise ValueError(f"its scale, '{element.tag}', is not one that is read")


def _names(holder: Element, where: str = "fcs-dimension") -> list[str]:
    return [one.get("name", "") for one in holder.iterfind(where)]


def _values(holder: Element, where: str) -> tuple[float, ...]:
    return tuple(number(one, "value") for one in holder.iterfind(where))


def _table(holder: Element, rows: str, entries: str) -> list[tuple[float, ...]]:
    table = [_values(row, entries) for row in holder.iterfind(rows)]
    if len({len(row) for row in table}) != 1 or not (np.abs(table) < 1e100).all():
        raise ValueError(f"its {holder.tag} does not hold a table of numbers")
    return table


def _bounds(transformation: Element) -> tuple[float, float]:
    return number(transformation, "boundMin", -math.inf), number(
        transformation, "boundMax", math.inf
    )


def _function(transformation: Element) -> Element:
    return next((one for one in transformation if one.tag != "custom_info"), transformation)


@dataclass(frozen=True)
class Definitions:
    """A file's transformations and matrices by id. Each is checked when a gate first uses it."""

    path: Path
    elements: Mapping[str, Element]
    _matrices: dict[str, Compensation] = field(default_factory=dict)

    @classmethod
    def of(cls, root: Element, path: Path) -> "Definitions":
        """Index the definitions below ``root``."""
        tags = ("transformation", "spectrumMatrix")
        return cls(path, {one.get("id", ""): one for one in root if one.tag in tags})

    def _find(self, identifier: str) -> Element:
        if identifier not in self.elements:
            raise ValueError(f"it refers to '{identifier}', which the file does not define")
        return self.elements[identifier]

    def _matrix(self, identifier: str) -> Compensation:
        if identifier not in self._matrices:
            element = self._find(identifier)
            values = np.array(_table(element, "spectrum", "coefficient"))
            if is_true(element.get("matrix-inverted-already")):
                values = np.linalg.pinv(values)
            detectors = _names(element, "detectors/fcs-dimension")
            outputs = _names(element, "fluorochromes/fcs-dimension")
            try:
                matrix = from_spillover(detectors, values, self.path, outputs=outputs)
            except InputError as error:
                raise ValueError(error.cause) from None
            self._matrices[identifier] = matrix
        return self._matrices[identifier]

    def axis(self, dimension: Element) -> Axis:
        """The axis of a ``dimension`` or a ``divider``."""
        reference = dimension.get("compensation-ref", "uncompensated")
        matrix = (
            reference == "FCS" if reference in ("FCS", "uncompensated") else self._matrix(reference)
        )
        if (derived := dimension.find("new-dimension")) is not None:
            transformation = self._find(derived.get("transformation-ref", ""))
            function = _function(transformation)
            if function.tag != "fratio" or len(names := _names(function)) != 2:
                raise ValueError("one of its axes is derived, but not as a ratio of two channels")
            settings = (number(function, "A"), number(function, "B"), number(function, "C"))
            ratio = Ratio(_output(names[1], matrix), *settings, _bounds(transformation))
        elif names := _names(dimension):
            ratio = None
        else:
            raise ValueError("one of its axes names no channel")
        axis = Axis(_output(names[0], matrix), compensation=matrix, ratio=ratio)
        if scale := dimension.get("transformation-ref"):
            transformation = self._find(scale)
            return replace(
                axis,
                transform=read_scale(_function(transformation)),
                limits=_bounds(transformation),
            )
        return axis


def _output(name: str, matrix: Compensation | bool) -> str:
    """The dye that ``name`` means. Some programs name a compensated axis after its detector."""
    if isinstance(matrix, bool) or name in matrix.outputs or name not in matrix.places:
        return name
    return matrix.outputs[matrix.places.index(name)]


def read_region(gate: Element, definitions: Definitions) -> Region:
    """A rectangle, a polygon or an ellipsoid."""
    dimensions = gate.findall("dimension")
    axes = tuple(map(definitions.axis, dimensions))
    if gate.tag == "RectangleGate":
        low = tuple(number(one, "min", -math.inf) for one in dimensions)
        return Rectangle(axes, low, tuple(number(one, "max", math.inf) for one in dimensions))
    if gate.tag == "PolygonGate":
        vertices = _table(gate, "vertex", "coordinate")
        if len(axes) != 2 or len(vertices[0]) != 2:
            raise ValueError("it does not have two axes")
        return Polygon((axes[0], axes[1]), tuple((x, y) for x, y in vertices))
    if gate.tag == "EllipsoidGate":
        rows = _table(gate, "covarianceMatrix/row", "entry")
        reach = next(iter(_values(gate, "distanceSquare")), 1.0)
        covariance = tuple(tuple(value * reach for value in row) for row in rows)
        return Ellipsoid(axes, _values(gate, "mean/coordinate"), covariance)
    raise ValueError(f"{gate.tag} is not a kind of gate that is read")


def read_quadrant(quadrant: Element, gate: Element, definitions: Definitions) -> Rectangle:
    """The box between the dividers' values that lie on either side of the quadrant's position."""
    dividers = {one.get("id"): one for one in gate.iterfind("divider")}
    axes, low, high = [], [], []
    for position in quadrant.iterfind("position"):
        if (divider := dividers.get(position.get("divider_ref"))) is None:
            raise ValueError("it refers to a divider that its quadrant gate lacks")
        cuts = [to_number(value.text, "divider") for value in divider.iterfind("value")]
        if not cuts:
            raise ValueError("its divider has no value")
        location = number(position, "location")
        axes.append(definitions.axis(divider))
        low.append(max((cut for cut in cuts if cut <= location), default=-math.inf))
        high.append(min((cut for cut in cuts if cut > location), default=math.inf))
    return Rectangle(tuple(axes), tuple(low), tuple(high))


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
