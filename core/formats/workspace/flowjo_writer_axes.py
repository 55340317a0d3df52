"""Writing a FlowJo sample's matrix and scales, and finding the parameter for a gate's axis."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import Element

import numpy as np

from ...cytometry.compensation import Compensation, find_channel
from ...cytometry.gating import stored_unit
from ...cytometry.redraw import AxisChange
from ...cytometry.regions import outline_vertices
from ...cytometry.shapes import Axis, Rectangle, Region, parts
from ...cytometry.transforms import (
    Arcsinh,
    Biex,
    Hyperlog,
    Identity,
    Linear,
    Log,
    Logicle,
    Transform,
)
from .document import local_name
from .flowjo import sample_axes
from .flowjo_axes import SampleAxes
from .writing import GatedSample, Node, add, column_of, gain_of, matrix_of, nearest_logicle, put

_PIXELS = 256
_MARGIN = 0.05  # of a plot's width, between its edge and the outermost gate or event
_PROBED_EVENTS = 10_000
_ARCSINH_DECADES = 4


@dataclass(frozen=True)
class Parameter:
    """One of FlowJo's parameters, as the axis of a gate.

    ``scale`` turns positions into the numbers that are stored, and FlowJo moves a rectangle's
    bounds by ``shift`` (see `SampleAxes`).
    """

    name: str
    change: AxisChange
    scale: Transform
    shift: float

    def stored(self, position: float) -> float:
        """The shortest number that lies at a position, since events may lie exactly on a side."""
        value = float(self.scale.invert(np.array([position]))[0])
        numbers = np.array([float(f"{value:.{digits}g}") for digits in range(13, 18)])
        return float(numbers[np.argmax(self.scale.apply(numbers) == position)])


class Parameters:
    """A ``Sample`` element's parameters. The scales and the matrix that it lacks are added."""

    def __init__(self, node: Node, sample: GatedSample) -> None:
        self._node, self._sample = node, sample
        self._axes = _read_axes(node)

    def of(self, axis: Axis) -> Parameter:
        """The parameter with an axis's values, or `ValueError` with the reason why none has."""
        name = self._name(axis)
        if name not in self._axes.scales and not axis.ratio:
            self._add_scale(name, axis)
            self._axes = _read_axes(self._node)
        plotted, source = self._axes.scaled(name), self._sample.source
        applied = replace(plotted, transform=self._axes.spread_as_log(plotted) or plotted.transform)
        change = AxisChange(axis, applied, gain_of(applied, source) / gain_of(axis, source))
        return Parameter(name, change, plotted.transform, self._axes.tie_shift(plotted))

    def add_all_scales(self) -> None:
        """Give each channel a scale, and its compensated twin."""
        matrix = self._axes.matrix.compensation
        for channel in self._sample.source.channels:
            mixed = matrix is not None and find_channel(channel.name, matrix.places) is not None
            for compensated in (False, True)[: 1 + mixed]:
                axis = Axis(channel.name, compensation=(compensated and matrix) or False)
                self._add_scale(self._name(axis), axis, fluorescent=mixed)
        self._axes = _read_axes(self._node)

    def set_matrix(self, matrix: Compensation) -> None:
        """Make this the sample's matrix."""
        node, marks = self._node, self._axes.matrix
        for old in node.findall("{*}spilloverMatrix"):
            node.remove(old)
        element = _add_matrix(node, matrix, marks.prefix, marks.suffix)
        node.insert(len(node.findall("DataSet")), element)
        self._axes = _read_axes(node)

    def _name(self, axis: Axis) -> str:
        matrix, source = matrix_of(axis, self._sample.gates), self._sample.source
        if axis.ratio:
            return self._derived(axis)
        if matrix is None:
            column = column_of(axis.channel, source)
            if column is None:
                raise ValueError(f"the sample has no channel {axis.channel}")
            return source.channels[column].name.replace("/", "_")
        if self._node.find("{*}spilloverMatrix") is None:
            self.set_matrix(self._sample.gates.compensation or matrix)
        marks = self._axes.matrix
        if matrix != self._sample.gates.compensation and not _alike(matrix, marks.compensation):
            raise ValueError("it uses a second compensation matrix, and FlowJo holds one a sample")
        names = _output_names(matrix, marks.compensation)
        output = names[find_channel(axis.channel, matrix.outputs) or 0]
        return marks.prefix + output.replace("/", "_") + marks.suffix

    def _derived(self, axis: Axis) -> str:
        for name in self._axes.formulas:
            try:
                own = self._axes.unscaled(name)
            except ValueError:
                continue
            if replace(own, transform=axis.transform, limits=axis.limits) == axis:
                return name
        raise ValueError("it is drawn on a ratio of two channels, which the workspace lacks")

    def _add_scale(self, name: str, axis: Axis, *, fluorescent: bool = False) -> None:
        source, holder = self._sample.source, self._node.find("Transformations")
        if holder is None:
            holder = add(self._node, "Transformations")
        uses = list(self._uses(name, axis.channel))
        column = column_of(axis.channel, source)
        if uses:
            scale, gain = self._scale_for(uses)
        else:
            top = source.channels[column or 0].range
            scale, gain = (
                Biex(top) if fluorescent else Linear(0, top),
                stored_unit(source, column or 0),
            )
        tag, settings = _settings(scale)
        element = add(holder, f"transforms:{tag}", "transforms:", **settings)
        if tag == "linear":
            put(element, gain=gain)
        add(element, "data-type:parameter", "data-type:", name=name)

    def _uses(self, name: str, channel: str) -> Iterator[tuple[Region, int]]:
        """The regions on a parameter, or else on its twin, each with the axis's place."""
        own, twins = [], []
        for gate in self._sample.gates.gates:
            for region in (part for part in parts(gate.shape) if isinstance(part, Region)):
                for at, axis in enumerate(region.axes):
                    try:
                        if self._name(axis) == name:
                            own.append((region, at))
                        elif axis.channel == channel:
                            twins.append((region, at))
                    except ValueError:
                        continue
        yield from own or twins

    def _scale_for(self, uses: Sequence[tuple[Region, int]]) -> tuple[Transform, float]:
        """The gates' own scale, if FlowJo has it and they fit on its plot; else one like it."""
        source, votes = self._sample.source, Counter[Axis]()
        for region, at in uses:  # A rectangle is the same on any scale.
            votes[region.axes[at]] += 1 if isinstance(region, Rectangle) else len(uses)
        axis = votes.most_common(1)[0][0]
        scale, gain = axis.transform, gain_of(axis, source)
        straight = isinstance(scale, Identity | Linear)
        if not straight and not isinstance(scale, Log | Biex | Logicle | Hyperlog | Arcsinh):
            scale = nearest_logicle(cast(Hashable, scale))
        unit = gain if straight else 1.0  # FlowJo has a gain on linear scales only.
        others = [(r, at) for r, at in uses if r.axes[at] != axis or _may_leave_the_plot(r, at)]
        values = np.concatenate(
            [np.empty(0), *(_reach(r, at) * unit / gain_of(r.axes[at], source) for r, at in others)]
        )
        with np.errstate(all="ignore"):
            positions = scale.apply(values)
        plotted = not isinstance(scale, Identity) and scale != Arcsinh(
            getattr(scale, "cofactor", 1)
        )
        if plotted and ((positions > 1e-3) & (positions < 1 - 1e-3)).all():
            return scale, unit
        if (column := column_of(axis.channel, source)) is not None:
            events = source.read(0, min(source.n_events, _PROBED_EVENTS))[:, column]
            usable = events[np.isfinite(events)] * unit / stored_unit(source, column)
            values = np.concatenate([values, usable])
        return _covering(scale, values), unit


def _may_leave_the_plot(region: Region, at: int) -> bool:
    """Events pile up at the edge of a grid as at that of a plot, so a grid needs no wider scale."""
    on_grid = not isinstance(region, Rectangle) and bool(region.bins)
    return math.isinf(region.axes[at].limits[1]) and not on_grid


def _reach(region: Region, at: int) -> np.ndarray:
    """A region's corners on one axis, in instrument units."""
    if isinstance(region, Rectangle):
        positions = np.array([region.low[at], region.high[at]])
    else:
        positions = outline_vertices(region)[:, at] if len(region.axes) == 2 else np.empty(0)
    with np.errstate(all="ignore"):
        values = region.axes[at].transform.invert(positions[np.isfinite(positions)])
    return values[np.abs(values) < 1e20]


def _covering(scale: Transform, values: np.ndarray) -> Transform:
    """A scale of the same kind, linear or not, whose plot holds all these values."""
    low, high = float(values.min(initial=0)), float(values.max(initial=1))
    if isinstance(scale, Identity | Linear):
        return Linear(low - _MARGIN * (high - low), high + _MARGIN * (high - low))
    cofactor = scale.cofactor if isinstance(scale, Arcsinh) else high / 10**_ARCSINH_DECADES
    start, stop = math.asinh(low / cofactor), math.asinh(high / cofactor)
    margin = _MARGIN * (stop - start)
    return Arcsinh(cofactor, margin - start, stop - start + 2 * margin)


def _settings(scale: Transform) -> tuple[str, dict[str, float]]:
    match scale:
        case Linear(low, high):
            return "linear", {"minRange": low, "maxRange": high}
        case Log(top, decades):
            return "log", {"offset": top / 10**decades, "decades": decades}
        case Biex(top, width, decades, negative):
            curve = {"neg": negative, "width": width, "pos": decades}
            return "biex", {"length": _PIXELS, "maxRange": top, **curve}
        case Logicle(top, width, decades, negative) | Hyperlog(top, width, decades, negative):
            tag = "logicle" if isinstance(scale, Logicle) else "hyperlog"
            return tag, {"length": _PIXELS, "T": top, "A": negative, "W": width, "M": decades}
        case Arcsinh(cofactor, shift, span):
            top, ln10 = cofactor * math.sinh(span - shift), math.log(10)
            curve = {"T": top, "A": shift / ln10, "M": (span - shift) / ln10}
            return "fasinh", {"length": _PIXELS, "maxRange": top, **curve}
    raise ValueError(f"FlowJo has no scale like {scale}")


def _output_names(matrix: Compensation, written: Compensation | None) -> Sequence[str]:
    """FlowJo names a compensated parameter after its detector, unless its own matrix does not."""
    return matrix.outputs if written and written.outputs == matrix.outputs else matrix.places


def _alike(matrix: Compensation, written: Compensation | None) -> bool:
    """Whether two matrices differ only in their names. No ``written`` one stands for the file's."""
    return written is None or matrix.matrix == written.matrix


def _add_matrix(sample: Node, matrix: Compensation, prefix: str, suffix: str) -> Node:
    identifier = sample.find("SampleNode").get("sampleID")
    element = add(
        sample,
        "transforms:spilloverMatrix",
        spectral=int(len(matrix.detectors) > len(matrix.outputs)),
        weightOptAlgorithmType="OLS",
        prefix=prefix,
        name=f"Matrix {identifier}",
        editable=1,
        status="FINALIZED",
        suffix=suffix,
    )
    put(element, "transforms:", id=f"matrix-{identifier}")
    parameters = add(element, "data-type:parameters")
    for place, spectrum in zip(matrix.places, matrix.matrix, strict=True):
        add(parameters, "data-type:parameter", "data-type:", name=place.replace("/", "_"))
        row = add(element, "transforms:spillover", "data-type:", parameter=place.replace("/", "_"))
        for detector, value in zip(matrix.detectors, spectrum, strict=True):
            entry = add(row, "transforms:coefficient", "transforms:", value=value)
            put(entry, "data-type:", parameter=detector.replace("/", "_"))
    return element


def _read_axes(sample: Node) -> SampleAxes:
    """The axes as the reader will find them, so that what is written is what it reads."""

    def plain(node: Node) -> Element:
        copy = Element(local_name(node.tag), {local_name(k): v for k, v in node.items()})
        copy.text = node.text
        copy.extend(plain(child) for child in node.iterchildren("*") if child.tag != "SampleNode")
        return copy

    root = Element(
        "Workspace", flowJoVersion=sample.getroottree().getroot().get("flowJoVersion", "")
    )
    return sample_axes(plain(sample), root, "", Path())
