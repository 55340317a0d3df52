"""The dimensions and regions of Gating-ML 2.0."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ...cytometry.compensation import Compensation, from_spillover
from ...cytometry.shapes import Axis, Ellipsoid, Polygon, Ratio, Rectangle, Region
from ...errors import InputError
from .document import is_true, number, to_number
from .scale_elements import read_scale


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
