"""Writing gates as a FlowJo 10 workspace."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from ...cytometry.axes import stored_unit
from ...cytometry.compensation import Compensation
from ...cytometry.gates import Gate, GateSet
from ...cytometry.regions import ellipse_radii
from ...cytometry.shapes import (
    AllOf,
    AnyOf,
    Axis,
    Ellipsoid,
    GatePath,
    Member,
    Not,
    Polygon,
    Rectangle,
    Region,
    axes_of,
)
from ...cytometry.transforms import Arcsinh, Biex, Hyperlog, Linear, Log, Logicle, Transform
from ..events import EventSource

_STANDARD = "http://www.isac-net.org/std/Gating-ML/v2.0"
_PREFIX = "Comp-"
_EVERY_SAMPLE = "All Samples"


@dataclass(frozen=True)
class GatedSample:
    """A sample to write.

    Its gates are rectangles, polygons and ellipses, their outsides, and Boolean combinations of
    other gates. An axis is uncompensated or uses ``gates.compensation``, and all the gates on one
    parameter share a transform that runs from 0 to 1.
    """

    source: EventSource
    gates: GateSet
    groups: tuple[str, ...] = ()


def _add(parent: Element, tag: str, prefix: str = "", /, **attributes: object) -> Element:
    return SubElement(parent, tag, {prefix + key: str(value) for key, value in attributes.items()})


def _parameter(axis: Axis) -> str:
    if axis.ratio is not None or isinstance(axis.compensation, Compensation):
        raise ValueError(f"FlowJo cannot hold the ratio or the second matrix on {axis.channel}")
    return _PREFIX * axis.compensation + axis.channel.replace("/", "_")


def _scale(transform: Transform) -> tuple[str, dict[str, float]]:
    match transform:
        case Linear(low, high):
            return "linear", {"minRange": low, "maxRange": high}
        case Log(top, decades):
            return "log", {"offset": top / 10**decades, "decades": decades}
        case Biex(top, width, decades, negative):
            return "biex", {
                "length": 256,
                "maxRange": top,
                "neg": negative,
                "width": width,
                "pos": decades,
            }
        case Logicle(top, width, decades, negative) | Hyperlog(top, width, decades, negative):
            tag = "logicle" if isinstance(transform, Logicle) else "hyperlog"
            return tag, {"length": 256, "T": top, "A": negative, "W": width, "M": decades}
        case Arcsinh(cofactor, shift, span):
            top, ln10 = cofactor * math.sinh(span - shift), math.log(10)
            return "fasinh", {
                "length": 256,
                "maxRange": top,
                "T": top,
                "A": shift / ln10,
                "M": (span - shift) / ln10,
            }
    raise ValueError(f"FlowJo has no scale like {transform}")


def _write_scales(holder: Element, sample: GatedSample) -> None:
    axes: dict[str, Axis] = {}
    for axis in (axis for gate in sample.gates.gates for axis in axes_of(gate.shape)):
        if axes.setdefault(_parameter(axis), axis).transform != axis.transform:
            raise ValueError(f"FlowJo cannot hold two scales for {axis.channel}")
    compensated = sample.gates.compensation.outputs if sample.gates.compensation else ()
    for column, channel in enumerate(sample.source.channels):
        versions = [Axis(channel.name, compensation=flag) for flag in (True, False)]
        names = [_parameter(axis) for axis in versions[channel.name not in compensated :]]
        fallback = Biex(channel.range) if channel.name in compensated else Linear(0, channel.range)
        used = [axes[name] for name in names if name in axes]
        for name in reversed(names):
            axis = axes.get(name, used[0] if used else Axis(channel.name, fallback))
            tag, settings = _scale(axis.transform)
            element = _add(holder, f"transforms:{tag}", "transforms:", **settings)
            gain = axis.gain or stored_unit(sample.source, column)
            if tag == "linear":
                element.set("gain", str(gain))
            elif gain != 1 and name in axes:
                raise ValueError(f"FlowJo cannot hold a gain on the {tag} scale of {name}")
            _add(element, "data-type:parameter", "data-type:", name=name)


def _write_matrix(holder: Element, matrix: Compensation, identifier: int) -> None:
    spectral = int(len(matrix.detectors) > len(matrix.outputs))
    element = _add(
        holder,
        "transforms:spilloverMatrix",
        spectral=spectral,
        weightOptAlgorithmType="OLS",
        prefix=_PREFIX,
        name=f"Matrix {identifier}",
        editable=1,
        status="FINALIZED",
        suffix="",
    )
    element.set("transforms:id", f"matrix-{identifier}")
    parameters = _add(element, "data-type:parameters")
    for output, spectrum in zip(matrix.outputs, matrix.matrix, strict=True):
        _add(parameters, "data-type:parameter", "data-type:", name=output.replace("/", "_"))
        row = _add(
            element, "transforms:spillover", "data-type:", parameter=output.replace("/", "_")
        )
        for detector, value in zip(matrix.detectors, spectrum, strict=True):
            cell = _add(row, "transforms:coefficient", "transforms:", value=value)
            cell.set("data-type:parameter", detector.replace("/", "_"))


def _in_units(axis: Axis, position: float) -> float:
    return float(axis.transform.invert(np.array([position]))[0])


def _write_points(holder: Element, points: Sequence[Sequence[float]]) -> None:
    for point in points:
        vertex = _add(holder, "gating:vertex")
        for value in point:
            _add(vertex, "gating:coordinate", "data-type:", value=float(value))


def _write_region(holder: Element, region: Region, *, inside: bool) -> None:
    element = _add(holder, f"gating:{type(region).__name__}Gate", eventsInside=int(inside))
    element.set("gating:id", holder.attrib["gating:id"])
    for index, axis in enumerate(region.axes):
        dimension = _add(element, "gating:dimension")
        _add(dimension, "data-type:fcs-dimension", "data-type:", name=_parameter(axis))
        if isinstance(region, Rectangle):
            for key, bound in (("min", region.low[index]), ("max", region.high[index])):
                if math.isfinite(bound):
                    dimension.set(f"gating:{key}", str(_in_units(axis, bound)))
    if isinstance(region, Polygon):
        x, y = region.axes
        element.attrib |= {"quadId": "-1", "gateResolution": str(region.bins or 256)}
        _write_points(element, [(_in_units(x, a), _in_units(y, b)) for a, b in region.vertices])
    elif isinstance(region, Ellipsoid):
        centre, (major, minor) = np.array(region.centre) * 256, ellipse_radii(region).T * 256
        focus = major * math.sqrt(max(1 - (minor @ minor) / (major @ major), 0))
        element.set("gating:distance", str(2 * math.hypot(*major)))
        _write_points(_add(element, "gating:foci"), [centre - focus, centre + focus])
        _write_points(
            _add(element, "gating:edge"), [centre + end for end in (-major, major, -minor, minor)]
        )


def _write_gate(holder: Element, gate: Gate, identifiers: Iterator[int]) -> Element:
    shape = gate.shape
    stored = -1 if gate.stored_count is None else gate.stored_count
    region = shape.shape if isinstance(shape, Not) else shape
    tag = (
        "Population"
        if isinstance(region, Region)
        else "NotNode"
        if isinstance(shape, Not)
        else "OrNode"
        if isinstance(shape, AnyOf)
        else "AndNode"
    )
    node = _add(holder, tag, name=gate.path[-1], owningGroup="", expanded=1, count=stored)
    if isinstance(region, Region):
        element = _add(node, "Gate", "gating:", id=f"ID{next(identifiers)}")
        _write_region(element, region, inside=region is shape)
        return node
    dependents = _add(node, "Dependents")
    for operand in shape.shapes if isinstance(shape, AllOf | AnyOf) else (region,):
        if not isinstance(operand, Member):
            raise ValueError(f"FlowJo can only combine named gates, unlike {'/'.join(gate.path)}")
        _add(dependents, "Dependent", name="/".join(operand.path))
    return node


def _write_sample(
    holder: Element, sample: GatedSample, identifier: int, folder: Path, gate_ids: Iterator[int]
) -> None:
    source, element = sample.source, _add(holder, "Sample")
    try:
        location = Path(os.path.relpath(source.path, folder))
    except ValueError:  # On another drive.
        location = source.path.absolute()
    _add(element, "DataSet", uri=f"file:{quote(location.as_posix())}", sampleID=identifier)
    if sample.gates.compensation is not None:
        _write_matrix(element, sample.gates.compensation, identifier)
    _write_scales(_add(element, "Transformations"), sample)
    keywords = _add(element, "Keywords")
    for name, value in source.keywords.items():
        if (name + value).isprintable():
            _add(keywords, "Keyword", name=name, value=value)
    nodes: dict[GatePath, Element] = {
        (): _add(
            element, "SampleNode", name=source.path.name, count=source.n_events, sampleID=identifier
        )
    }
    children: dict[GatePath, Element] = {}
    for gate in sorted(sample.gates.gates, key=lambda gate: len(gate.path)):
        if (parent := gate.path[:-1]) not in children:
            children[parent] = _add(nodes[parent], "Subpopulations")
        nodes[gate.path] = _write_gate(children[parent], gate, gate_ids)


def write_flowjo(path: str | os.PathLike[str], samples: Sequence[GatedSample]) -> None:
    """Write a FlowJo 10 workspace, with the samples' paths relative to it."""
    root = Element("Workspace", version="20.0", flowJoVersion="10.8.1", curGroup=_EVERY_SAMPLE)
    namespaces = {"gating": "gating", "transforms": "transformations", "data-type": "datatypes"}
    root.attrib |= {f"xmlns:{prefix}": f"{_STANDARD}/{name}" for prefix, name in namespaces.items()}
    groups, sample_list = _add(root, "Groups"), _add(root, "SampleList")
    members: dict[str, Element] = {}
    gate_ids = count(1)
    for identifier, sample in enumerate(samples, start=1):
        for group in dict.fromkeys((_EVERY_SAMPLE, *sample.groups)):
            if group not in members:
                node = _add(groups, "GroupNode", name=group, owningGroup=group, count=-1)
                members[group] = _add(_add(node, "Group", name=group), "SampleRefs")
            _add(members[group], "SampleRef", sampleID=identifier)
        _write_sample(sample_list, sample, identifier, Path(path).parent, gate_ids)
    indent(root)
    ElementTree(root).write(path, encoding="UTF-8", xml_declaration=True)
