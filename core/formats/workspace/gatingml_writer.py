"""Writing gates as Gating-ML 2.0.

The standard knows no samples. Where samples have gates of their own, each set is written in full,
and ``custom_info`` says whose it is, as `gatingml_dialects` reads it.
"""

import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import cast

from lxml import etree

from ...cytometry.compensation import Compensation, find_channel
from ...cytometry.gates import Gate, GateSet
from ...cytometry.redraw import AxisChange, redraw
from ...cytometry.regions import outline_vertices
from ...cytometry.shapes import (
    AllOf,
    AnyOf,
    Axis,
    GatePath,
    Listed,
    Member,
    Not,
    Polygon,
    Rectangle,
    Region,
    Shape,
    parts,
)
from ...cytometry.transforms import Arcsinh, Hyperlog, Identity, Linear, Log, Logicle, Transform
from .gatingml_dialects import IDENTIFYING_KEYWORDS
from .writing import (
    NAMESPACES,
    GatedSample,
    Node,
    add,
    add_points,
    column_of,
    gain_of,
    matrix_of,
    nearest_logicle,
    put,
    signed,
    with_dependents,
    with_named_parts,
    with_paths,
    xml_text,
)

_SPARE_DECADES = 1.5  # below a logarithmic plot, so that an arcsinh bends only outside it
_LN10 = math.log(10)


def standard_gates(sample: GatedSample) -> tuple[tuple[Gate, ...], dict[GatePath, str]]:
    """A sample's gates as the standard can hold them, and the reason for each that it cannot."""

    def part(one: Region | Member | Listed) -> Shape:
        if isinstance(one, Listed):
            raise ValueError("it is a list of events, without a shape")
        if isinstance(one, Member):
            return one
        return redraw(
            one, [_standard_axis(one, at, sample) for at in range(len(one.axes))], grids=False
        )

    top = sample.time_gates[-1].path if sample.time_gates else ()
    every = (*sample.time_gates, *with_paths(sample.gates.gates, lambda path: (*top, *path)))
    standard, left_out = GateSet(every).with_parts(part)
    shapes = {gate.path: gate.shape for gate in standard.gates}
    for path in (path for path, shape in shapes.items() if not any(parts(shape))):
        left_out[path] = "it is a plugin's node, without a shape"
    for path in with_dependents(every, left_out) - left_out.keys():
        left_out[path] = "it is built on a gate that is left out"
    gates = (Gate(path, shape) for path, shape in shapes.items() if path not in left_out)
    reasons = {path[len(top) :]: reason for path, reason in left_out.items()}
    return tuple(with_named_parts(gates, shapes, outside=False)), reasons


def gatingml_content(samples: Sequence[GatedSample], *, for_any_sample: bool) -> bytes:
    """The file for samples whose gates come from `standard_gates`.

    With ``for_any_sample``, a file whose samples all have the same gates does not name them.
    """
    sets: dict[tuple[Gate, ...], list[GatedSample]] = {}
    for sample in samples:
        sets.setdefault(sample.gates.gates, []).append(sample)
    document = _Document()
    named = len(sets) > 1 or not for_any_sample
    listing = add(add(document.root, "data-type:custom_info"), "gatescope")
    for number, (gates, own) in enumerate(sets.items(), 1):
        document.add_gates(gates, number, f"{own[0].source.path.stem}." * (len(sets) > 1))
        for source in (sample.source for sample in own if named):
            entry = add(listing, "sample", file=source.path.as_posix(), events=source.n_events)
            put(entry, gates=number)
            for key in (key for key in IDENTIFYING_KEYWORDS if key in source.keywords):
                add(entry, "keyword", name=key, value=source.keywords[key])
    etree.indent(document.root)
    return signed(document.root.getroottree())


def _holds_the_bottom(region: Region, at: int) -> bool:
    """Whether a region may hold the events that pile up at the lower end of one of its axes."""
    bottom = region.axes[at].limits[0]
    if isinstance(region, Rectangle):
        return math.isfinite(bottom) and region.low[at] <= bottom
    bottom = 1 / region.bins if region.bins else bottom
    return math.isfinite(bottom) and (
        len(region.axes) > 2 or outline_vertices(region)[:, at].min() <= bottom
    )


def _standard_axis(region: Region, at: int, sample: GatedSample) -> AxisChange:
    axis = region.axes[at]
    source, matrix = sample.source, matrix_of(axis, sample.gates)

    def spelt(channel: str) -> str:
        output = find_channel(channel, matrix.outputs) if matrix else None
        name = channel if matrix is None or output is None else matrix.outputs[output]
        column = column_of(name, source)
        return name if column is None else source.channels[column].name

    own = matrix and replace(
        matrix,
        detectors=tuple(map(spelt, matrix.detectors)),
        outputs=tuple(map(spelt, matrix.outputs)),
    )
    ratio = axis.ratio and replace(axis.ratio, denominator=spelt(axis.ratio.denominator))
    scale = _standard_scale(axis.transform, piled_up=_holds_the_bottom(region, at))
    new = Axis(spelt(axis.channel), scale, own or False, ratio=ratio)
    return AxisChange(axis, new, gain_of(new, source) / gain_of(axis, source))


def _standard_scale(scale: Transform, *, piled_up: bool) -> Transform:
    match scale:
        case Linear(low, high) if 0 <= -low <= high:
            return scale
        case Identity() | Linear():
            return Identity()
        case Log(top, decades) if piled_up:  # The standard's has no place for zero and less.
            return Arcsinh.from_decades(top, decades + _SPARE_DECADES)
        case Arcsinh(cofactor, shift, span) if shift < 0 or span <= shift:
            return Arcsinh(cofactor, 0.0, abs(span - shift) or 1.0)
        case Log() | Arcsinh() | Logicle() | Hyperlog():
            return scale
    return nearest_logicle(cast(Hashable, scale))


class _Document:
    """Gates, and the scales and matrices that they refer to, each defined once."""

    def __init__(self) -> None:
        self.root = etree.Element(f"{{{NAMESPACES['gating']}}}Gating-ML", nsmap=NAMESPACES)
        self._taken = {"FCS", "uncompensated"}
        self._defined: dict[object, str] = {}

    def add_gates(self, gates: Sequence[Gate], number: int, prefix: str) -> None:
        ids = {gate.path: self._identifier(prefix + gate.path[-1]) for gate in gates}
        for gate in gates:
            shape = gate.shape
            kind = type(shape).__name__ if isinstance(shape, Region) else "Boolean"
            element = add(self.root, f"gating:{kind}Gate", "gating:", id=ids[gate.path])
            if len(gate.path) > 1:
                put(element, "gating:", parent_id=ids[gate.path[:-1]])
            info = add(add(element, "data-type:custom_info"), "gatescope", gates=number)
            add(info, "name").text = xml_text(gate.path[-1])
            if isinstance(shape, Region):
                self._write_region(element, shape)
            else:
                operator = add(
                    element, "gating:" + {AllOf: "and", AnyOf: "or", Not: "not"}[type(shape)]
                )
                for operand in (part for part in parts(shape) if isinstance(part, Member)):
                    add(operator, "gating:gateReference", "gating:", ref=ids[operand.path])
            self.root.append(element)  # After the definitions that it has added.

    def _identifier(self, name: str) -> str:
        """An XML name that recalls ``name``, since some programs show it as the gate's."""
        plain = re.sub(r"[^A-Za-z0-9_.-]", "_", name.replace("+", "pos"))
        first = identifier = plain if re.match(r"[A-Za-z_]", plain) else f"_{plain}"
        number = 1
        while identifier in self._taken:
            number += 1
            identifier = f"{first}_{number}"
        self._taken.add(identifier)
        return identifier

    def _write_region(self, element: Node, region: Region) -> None:
        dimensions = [self._add_dimension(element, axis) for axis in region.axes]
        if isinstance(region, Rectangle):
            for dimension, low, high in zip(dimensions, region.low, region.high, strict=True):
                ends = {"min": low, "max": high}
                closed = {key: at for key, at in ends.items() if math.isfinite(at)}
                put(dimension, "gating:", **closed)
                if not closed:  # One bound is required.
                    put(dimension, "gating:", min="-INF")
        elif isinstance(region, Polygon):
            add_points(element, region.vertices)
        else:
            add_points(element, [region.centre], "gating:mean")
            matrix = add(element, "gating:covarianceMatrix")
            for values in region.covariance:
                row = add(matrix, "gating:row")
                for value in values:
                    add(row, "gating:entry", "data-type:", value=value)
            add(element, "gating:distanceSquare", "data-type:", value=1)

    def _add_dimension(self, gate: Node, axis: Axis) -> Node:
        matrix = axis.compensation
        references = {
            "compensation-ref": self._matrix(matrix)
            if isinstance(matrix, Compensation)
            else "uncompensated"
        }
        if not isinstance(axis.transform, Identity):
            references["transformation-ref"] = self._scale(axis.transform)
        dimension = add(gate, "gating:dimension", "gating:", **references)
        if axis.ratio:
            derived = {"transformation-ref": self._ratio(axis)}
            add(dimension, "data-type:new-dimension", "data-type:", **derived)
        else:
            _add_names(dimension, [axis.channel])
        return dimension

    def _define(self, key: object, tag: str, name: str) -> Node:
        self._defined[key] = self._identifier(name)
        return add(self.root, f"transforms:{tag}", "transforms:", id=self._defined[key])

    def _scale(self, scale: Transform) -> str:
        if scale not in self._defined:
            tag, settings = _settings(scale)
            holder = self._define(scale, "transformation", tag)
            add(holder, f"transforms:{tag}", "transforms:", **settings)
        return self._defined[scale]

    def _ratio(self, axis: Axis) -> str:
        key = axis.channel, (ratio := axis.ratio)
        if ratio and key not in self._defined:
            holder = self._define(key, "transformation", "ratio")
            bounds = zip(("boundMin", "boundMax"), ratio.limits, strict=True)
            put(holder, "transforms:", **{name: at for name, at in bounds if math.isfinite(at)})
            settings = {"A": ratio.factor, "B": ratio.offset, "C": ratio.denominator_offset}
            function = add(holder, "transforms:fratio", "transforms:", **settings)
            _add_names(function, [axis.channel, ratio.denominator])
        return self._defined[key]

    def _matrix(self, matrix: Compensation) -> str:
        if matrix not in self._defined:
            element = self._define(matrix, "spectrumMatrix", "spillover")
            _add_names(add(element, "transforms:fluorochromes"), matrix.outputs)
            _add_names(add(element, "transforms:detectors"), matrix.detectors)
            for values in matrix.matrix:
                spectrum = add(element, "transforms:spectrum")
                for value in values:
                    add(spectrum, "transforms:coefficient", "transforms:", value=value)
        return self._defined[matrix]


def _add_names(holder: Node, channels: Sequence[str]) -> None:
    for name in channels:
        add(holder, "data-type:fcs-dimension", "data-type:", name=name)


def _settings(scale: Transform) -> tuple[str, dict[str, float]]:
    match scale:
        case Linear(low, high):
            return "flin", {"T": high, "A": 0 - low}
        case Log(top, decades):
            return "flog", {"T": top, "M": decades}
        case Logicle(top, width, decades, negative) | Hyperlog(top, width, decades, negative):
            tag = "logicle" if isinstance(scale, Logicle) else "hyperlog"
            return tag, {"T": top, "W": width, "M": decades, "A": negative}
        case Arcsinh(cofactor, shift, span):
            top = cofactor * math.sinh(span - shift)
            return "fasinh", {"T": top, "M": (span - shift) / _LN10, "A": shift / _LN10}
    raise ValueError(f"Gating-ML has no scale like {scale}")
