"""Workspaces that FlowJo 8 and 9 for the Mac save as XML."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from ...cytometry.shapes import AllOf, AnyOf, Axis, Not, Polygon, Region, Shape
from ...cytometry.transforms import Biex, Linear, Tabulated, Transform
from .document import number, to_count, to_number
from .flowjo import Place, node_name, read_tree
from .flowjo_axes import PLOT, Matrix, read_keywords, read_matrix
from .flowjo_shapes import ellipse_through, plot_position, plot_rectangle
from .gatingml import log_scale
from .model import WorkspaceSample

_TOKEN = re.compile(r"G\d{1,6}|\S")
_MOST_TOKENS = 200  # in a formula, which bounds how deeply it can be nested
# A bound is the start of a channel, written with few digits. That channel must stay above it.
_ROUNDING = 2e-5
# FlowJo fills an ellipse's pixels short of its outline. Measured from stored counts.
_ELLIPSE_INSET = 0.75 / 256


class _Tables:
    """The workspace's calibration tables, each read once."""

    def __init__(self, root: Element) -> None:
        self.elements = root.findall("CalibrationTables/Table")
        self.numbers = {table.get("name"): n for n, table in enumerate(self.elements, start=1)}
        self.scales: dict[int, Transform] = {}

    def scale(self, n: int) -> Transform:
        """The scale of the nth table, counted from 1."""
        if not 1 <= n <= len(self.elements):
            raise ValueError("the table of its scale is missing")
        if n not in self.scales:
            table = self.elements[n - 1]
            if values := (table.text or "").split(",")[1::2]:  # pairs of channel and value
                points = [to_number(value, "scale's table") for value in values]
                # The table holds where each channel starts; the axis ends where the last one does.
                self.scales[n] = Tabulated((*points, 2 * points[-1] - points[-2:][0]))
            else:
                keys = ("biexponentialWidth", "biexponentialDecades", "biexponentialNegDecades")
                self.scales[n] = Biex(262144.0, *(number(table, key) for key in keys))
        return self.scales[n]


@dataclass(frozen=True)
class _SampleAxes:
    parameters: Mapping[str, Element]
    matrix: Matrix
    matrix_name: str
    tables: _Tables
    ranges: Mapping[str, float]

    def axis(self, name: str) -> tuple[Axis, float]:
        """The axis, and what one unit of its gates' corners is in instrument units."""
        output = None if name in self.parameters else self.matrix.output(name)
        if output is not None and self.matrix.fault:
            raise ValueError(self.matrix.fault)
        channel = name if output is None else output
        if (parameter := self.parameters.get(channel)) is None:
            raise ValueError(f"the sample has no channel {name}")
        table = self.tables.numbers.get(f"{self.matrix_name} {name}")
        table = table or to_count(parameter.get("calibrationIndex"))
        unit = 1.0
        if table:
            scale = self.tables.scale(table)
        elif parameter.get("log") == "1":
            scale = log_scale(number(parameter, "lowValue"), number(parameter, "decades"))
        else:
            scale, unit = self._linear(channel, parameter)
        return Axis(channel, scale, compensation=output is not None, limits=PLOT), unit

    def _linear(self, channel: str, parameter: Element) -> tuple[Linear, float]:
        low, high = number(parameter, "lowValue"), number(parameter, "highValue")
        gain = number(parameter, "gain", 1)
        if high != number(parameter, "range", 0) or not gain > 0:
            return Linear(low, high), 1.0
        # The ends are given in FlowJo's channels. So are the corners, unless a gain converts them.
        if gain != 1:
            return Linear(low / gain, high / gain), 1.0
        unit = max(self.ranges.get(channel, high) / high, 1) if high > 0 else 1.0
        return Linear(low * unit, high * unit), unit


def _region(drawing: Element, sample: _SampleAxes) -> Region:
    points = [(number(one, "x"), number(one, "y")) for one in drawing.iterfind("Polygon/Vertex")]
    if not points:
        raise ValueError("the workspace holds no shape for it")
    x, unit = sample.axis(drawing.get("xAxisName", ""))
    xs = [a * unit for a, _ in points]
    if drawing.tag == "Range":
        return plot_rectangle([x], [min(xs)], [max(xs)], [-_ROUNDING])
    y, unit = sample.axis(drawing.get("yAxisName", ""))
    ys = [b * unit for _, b in points]
    if drawing.tag == "PolyRect":
        return plot_rectangle([x, y], [min(xs), min(ys)], [max(xs), max(ys)], [-_ROUNDING] * 2)
    positions = tuple(
        (plot_position(x, a), plot_position(y, b)) for a, b in zip(xs, ys, strict=True)
    )
    return (
        ellipse_through(x, y, positions, inset=_ELLIPSE_INSET)
        if drawing.tag == "Ellipse"
        else Polygon((x, y), positions)
    )


def _boolean(gate: Element, place: Place) -> Shape:
    """A formula such as ``G1 & ! (G0 | G2)``, which FlowJo works out from left to right."""
    formula = gate.get("specification", "")
    names = [
        (one.text or "").strip('"').strip() if one.tag == "QuotedString" else one.text or ""
        for one in gate.iterfind("GatePaths/*/*")
    ]
    tokens = _TOKEN.findall(formula)[::-1]
    malformed = ValueError(f"its formula '{formula[:80]}' cannot be read")

    def operand() -> Shape:
        token = tokens.pop() if tokens else ""
        if token == "!":
            return Not(operand())
        if token == "(":
            inner = expression()
            if not tokens or tokens.pop() != ")":
                raise malformed
            return inner
        if len(token) < 2 or int(token[1:]) >= len(names):
            raise malformed
        return place.member(names[int(token[1:])], nearest_first=True)

    def expression() -> Shape:
        shape = operand()
        while tokens and tokens[-1] in "&|":
            kind = AllOf if tokens.pop() == "&" else AnyOf
            earlier = (
                shape.shapes
                if isinstance(shape, AllOf | AnyOf) and type(shape) is kind
                else (shape,)
            )
            shape = kind((*earlier, operand()))
        return shape

    if len(tokens) > _MOST_TOKENS:
        raise malformed
    shape = expression()
    if tokens:
        raise malformed
    return shape if isinstance(shape, AllOf | AnyOf) else AllOf((shape,))


def _shape(sample: _SampleAxes, population: Element, place: Place) -> Shape:
    shape: Shape
    drawings = (
        population.find(f"PolygonGate/{tag}") for tag in ("Polygon", "PolyRect", "Range", "Ellipse")
    )
    if (gate := population.find("BooleanGate")) is not None:
        shape = _boolean(gate, place)
    elif (gate := next((one for one in drawings if one is not None), None)) is not None:
        shape = _region(gate, sample)
    else:
        raise ValueError("it is not a kind of gate that is read")
    return shape if gate.get("negated", "0") == "0" else Not(shape)


def _matrix(sample: Element, root: Element, path: Path) -> tuple[Matrix, str]:
    """The sample's matrix and its name. Matrices count from 1; -1 is the one in the FCS file."""
    marks, given = Matrix(None, "<", ">"), sample.get("compensationID", "")
    matrices = root.findall("CompensationMatrices/CompensationMatrix")
    if not (n := to_count(given)):
        return marks, "Acquisition-defined"
    if n > len(matrices):
        return replace(marks, fault="its compensation matrix is missing"), ""
    element = matrices[n - 1]
    return read_matrix(element, path), element.get("name") or element.get("matrixName", "")


def read_samples(root: Element, path: Path) -> list[WorkspaceSample]:
    """Each sample with its gates. Files' locations are Mac aliases, which only a Mac can read."""
    tables = _Tables(root)
    samples = []
    for sample in [*root.iterfind("SampleList/Sample"), *root.iterfind("Samples/Sample")]:
        node = next(sample.iterfind("SampleNode"), sample)
        parameters = {one.get("name", ""): one for one in sample.iterfind("Parameter")}
        keywords = read_keywords(sample)
        ranges = {
            name: to_count(keywords.get(f"{key[:-1]}R")) or 0
            for key, name in keywords.items()
            if re.fullmatch(r"\$P\d+N", key)
        }
        axes = _SampleAxes(parameters, *_matrix(sample, root, path), tables, ranges)
        gates = read_tree(
            node, lambda one: one.iterfind("Population"), partial(_shape, axes), axes.matrix
        )
        n_events = to_count(keywords.get("$TOT")) or to_count(sample.get("eventCount")) or None
        identifier = sample.get("sampleID", "")
        samples.append(WorkspaceSample(identifier, node_name(node), gates, "", n_events, keywords))
    return samples
