"""Writing a FlowJo sample's matrix and scales, and finding the parameter for a gate's axis."""

import math
import uuid
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import Element

import numpy as np

from ...arrays import Floats
from ...cytometry.compensation import Compensation, find_channel
from ...cytometry.dyes import AUTOFLUORESCENCE, dye_markers, is_autofluorescence
from ...cytometry.gating import stored_unit
from ...cytometry.markers import is_scatter, sample_markers
from ...cytometry.redraw import AxisChange
from ...cytometry.regions import outline_vertices
from ...cytometry.scales import default_transform
from ...cytometry.shapes import Axis, Rectangle, Region, parts
from ...cytometry.transforms import (
    Arcsinh,
    Biex,
    Identity,
    Linear,
    Log,
    Logicle,
    Transform,
)
from .document import local_name
from .flowjo import sample_axes
from .flowjo_axes import PLOT, SampleAxes
from .flowjo_writer_matrix import add_matrix, are_alike, output_names, share_stored_scales
from .writing import (
    GatedSample,
    Node,
    add,
    child,
    column_of,
    gain_of,
    matrix_of,
    nearest_logicle,
    put,
    qualified,
)

PIXELS = 256
_MARGIN = 0.05  # of a plot's width, between its edge and the outermost gate or event
_PROBED_EVENTS = 10_000
_HEADROOM = 1.3  # the same on a biexponential, as a factor
_WIDEST = 1.5  # a logicle's W at FlowJo's greatest width basis, -1000
_DIGITAL = 2**16  # the range above which a cytometer's values also spread far below zero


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
        self._given = {
            name.get(qualified(name, "data-type:name")): name.getparent()
            for name in node.iterfind("Transformations/*/{*}parameter")
        }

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

    def beside(self, name: str) -> str | None:
        """A parameter to plot another one against: one with a scale, and best scatter or time."""
        channels = [one.name for one in self._sample.source.channels]
        channels.sort(key=lambda one: (not is_scatter(one), one.casefold() != "time"))
        channels.sort(key=lambda one: one.replace("/", "_") not in self._axes.scales)
        other = next((one for one in channels if not name.endswith(one.replace("/", "_"))), None)
        return other and self.of(Axis(other)).name

    def add_all_scales(self) -> None:
        """Give a scale to each channel and each compensated twin that has none."""
        matrix = self._axes.matrix.compensation
        for channel in self._sample.source.channels:
            axes = [Axis(channel.name)]
            if (
                matrix
                and (at := find_channel(channel.name.replace("/", "_"), matrix.places)) is not None
            ):
                axes.append(Axis(matrix.outputs[at], compensation=matrix))
            for axis in axes:
                if (name := self._name(axis)) not in self._axes.scales:
                    self._add_scale(name, axis)
        self._axes = _read_axes(self._node)

    def set_matrix(self, matrix: Compensation) -> None:
        """Make this the sample's matrix, and list it once for all the samples that share it."""
        node, marks = self._node, self._axes.matrix
        root = node.getroottree().getroot()
        if (listed := root.find("Matrices")) is None:
            root.insert(0, listed := add(root, "Matrices"))
        identifier = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{matrix}{marks.prefix}{marks.suffix}"))
        element = next((one for one in listed if identifier in one.values()), None)
        if element is None:
            element = add_matrix(listed, matrix, marks)
            put(put(element, name=f"gatescope {len(listed)}"), "transforms:", id=identifier)
        for old in node.findall("{*}spilloverMatrix"):
            share_stored_scales(root, old.get(qualified(old, "transforms:id")), identifier)
            node.remove(old)
        node.insert(len(node.findall("DataSet")), deepcopy(element))
        if matrix.unmixes:
            self._name_dyes(matrix)
        self._axes = _read_axes(node)

    def _name_dyes(self, matrix: Compensation) -> None:
        """FlowJo calls a dye after a detector, so that detector's stain says which dye it is."""
        keywords, markers = child(self._node, "Keywords"), dye_markers(matrix.outputs)
        for dye, place, marker in zip(matrix.outputs, matrix.places, markers, strict=True):
            if dye != place and (column := column_of(place, self._sample.source)) is not None:
                for old in keywords.findall(f"Keyword[@name='$P{column + 1}S']"):
                    keywords.remove(old)
                stain = AUTOFLUORESCENCE if is_autofluorescence(marker) else marker
                add(keywords, "Keyword", name=f"$P{column + 1}S", value=stain)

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
        if matrix != self._sample.gates.compensation and not are_alike(matrix, marks.compensation):
            raise ValueError("it uses a second compensation matrix, and FlowJo holds one a sample")
        names = output_names(matrix, marks.compensation)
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

    def _add_scale(self, name: str, axis: Axis) -> None:
        holder, column = child(self._node, "Transformations"), self._column(axis)
        if (twin := self._given.get(axis.channel.replace("/", "_"))) is not None:
            holder.append(element := deepcopy(twin))
            del element[:]
        else:
            uses = list(self._uses(name, axis.channel))
            scale, gain = self._scale_for(uses, column) if uses else self._usual_scale(column)
            tag, settings = _settings(scale)
            element = add(holder, f"transforms:{tag}", "transforms:", **settings)
            if tag == "linear":
                put(element, gain=gain)
        add(element, "data-type:parameter", "data-type:", name=name)

    def _column(self, axis: Axis) -> int:
        """The detector whose place an axis takes."""
        matrix, name = matrix_of(axis, self._sample.gates), axis.channel
        if matrix and (output := find_channel(name, matrix.outputs)) is not None:
            name = matrix.places[output]
        return column_of(name, self._sample.source) or 0

    @cached_property
    def _probe(self) -> Floats:
        """The first events and the last one, at which the time ends."""
        source = self._sample.source
        ends = source.read(0, _PROBED_EVENTS), source.read(source.n_events - 1, source.n_events)
        return np.nan_to_num(np.concatenate(ends), posinf=0, neginf=0)

    @cached_property
    def _stains(self) -> tuple[set[int], str]:
        """The columns that measure a stain, and the `default_transform` that most of them fit."""
        source = self._sample.source
        own = [
            marker.column
            for marker in sample_markers(source.channels, {})
            if marker.role != "scatter" and not is_scatter(marker.detector)
        ]
        if not own:
            return set(), "none"
        panel, first = list(self._probe.T[own]), source.channels[own[0]]
        usual = default_transform(
            panel[0], channel=first, keywords=source.keywords, scatter=False, panel=panel
        )
        return set(own), usual

    def _is_raw_stain(self, column: int) -> bool:
        """Values that are already transformed belong on a linear axis."""
        return column in self._stains[0] and self._stains[1] != "none"

    def _usual_scale(self, column: int, values: Sequence[float] = ()) -> tuple[Transform, float]:
        """The scale and the gain of a channel that has none from a gate, reaching ``values``."""
        source = self._sample.source
        top, unit = source.channels[column].range, stored_unit(source, column)
        if self._is_raw_stain(column):
            light = Logicle(top / unit, 1.0 if top > _DIGITAL else 0.5, Biex.decades)
            like = Arcsinh(5) if self._stains[1].startswith("asinh") else light
            return _biex_like(like, np.array([top / unit, *values])), 1.0
        if column in self._stains[0]:
            return _linear_around(self._probe[:, column]), unit
        return Linear(0, top), unit

    def _uses(self, name: str, channel: str) -> Iterator[tuple[Region, int]]:
        """The regions on a parameter, or else on its twin, each with the axis's place."""
        own, twins = [], []
        for gate in (*self._sample.time_gates, *self._sample.gates.gates):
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

    def _scale_for(
        self, uses: Sequence[tuple[Region, int]], column: int
    ) -> tuple[Transform, float]:
        """The gates' own scale, if FlowJo reads it and they fit on its plot; else one like it.

        FlowJo 11 misreads logicle and arcsinh axes, so a biexponential takes their place.
        """
        source, votes = self._sample.source, Counter[Axis]()
        for region, at in uses:  # A rectangle is the same on any scale.
            votes[region.axes[at]] += 1 if isinstance(region, Rectangle) else len(uses)

        def unplotted(one: Axis) -> bool:
            """On a linear grid, most of a stain's events would share a few squares."""
            drawn = any(r.axes[at] == one and not _may_leave_the_plot(r, at) for r, at in uses)
            linear = isinstance(one.transform, Identity | Linear)
            return linear and not drawn and self._is_raw_stain(column)

        axis = max(votes, key=lambda one: (not unplotted(one), votes[one]))
        scale, free = axis.transform, unplotted(axis)
        straight = isinstance(scale, Identity | Linear) and not free
        unit = gain_of(axis, source) if straight else 1.0  # Only a linear scale has a gain.

        def reach(some: Iterable[tuple[Region, int]]) -> Floats:
            ends = (_reach(r, at) * unit / gain_of(r.axes[at], source) for r, at in some)
            return np.concatenate([np.empty(0), *ends])

        if isinstance(scale, Linear | Log | Biex) and not free:
            others = ((r, at) for r, at in uses if r.axes[at] != axis or _may_leave_the_plot(r, at))
            if (np.abs(scale.apply(reach(others)) - 0.5) < 0.5 - 1e-3).all():
                return scale, unit
        stored = unit / stored_unit(source, column)
        events = self._probe[:, column] * stored
        # A corner far beyond all events must not make the plot's grid coarse.
        top = max(source.channels[column].range * stored, np.abs(events).max())
        corners = np.clip(reach(uses), -top, top)
        if free:
            return self._usual_scale(column, corners.tolist())
        if straight:
            return _linear_around(np.append(corners, events)), unit
        unbounded = isinstance(scale, Arcsinh) and math.isclose(scale.span, 1)
        ends = top if unbounded else scale.invert(np.array(PLOT))
        return _biex_like(scale, np.append(corners, ends)), unit


def _may_leave_the_plot(region: Region, at: int) -> bool:
    """Events pile up at the edge of a grid as at that of a plot, so a grid needs no wider scale."""
    on_grid = not isinstance(region, Rectangle) and bool(region.bins)
    return math.isinf(region.axes[at].limits[1]) and not on_grid


def _reach(region: Region, at: int) -> Floats:
    """A region's corners on one axis, in instrument units."""
    if isinstance(region, Rectangle):
        positions = np.array([region.low[at], region.high[at]])
    else:
        positions = outline_vertices(region)[:, at] if len(region.axes) == 2 else np.empty(0)
    with np.errstate(all="ignore"):
        shown = np.clip(positions[np.isfinite(positions)], *region.axes[at].limits)
        values = region.axes[at].transform.invert(shown)
    return values[np.abs(values) < 1e20]


def _linear_around(values: Floats) -> Linear:
    low, high = float(values.min(initial=0)), float(values.max(initial=1))
    return Linear(low - _MARGIN * (high - low), high + _MARGIN * (high - low))


def _biex_like(scale: Transform, values: Floats) -> Biex:
    """The biexponential that bends as a scale does, and whose plot holds all these values."""
    if isinstance(scale, Arcsinh):
        foot, width = scale.cofactor / 2, 0.0
    else:
        like = scale if isinstance(scale, Logicle) else nearest_logicle(cast(Hashable, scale))
        width = min(like.width, _WIDEST)
        foot = like.top / 10 ** (like.decades - 2 * (like.width - width))
    top = float(f"{_HEADROOM * max(np.abs(values).max(), foot * 10 ** (2 * width + 1)):.3g}")
    decades, low = round(math.log10(top / foot), 3), _HEADROOM * values.min(initial=0)
    fits = [Biex(top, -round(100**width, 2), decades, n / 4) for n in range(int(4 * decades) + 2)]
    return next((fit for fit in fits if fit.invert(np.zeros(1))[0] < low), fits[-1])


def _settings(scale: Transform) -> tuple[str, dict[str, float]]:
    match scale:
        case Linear(low, high):
            return "linear", {"minRange": low, "maxRange": high}
        case Log(top, decades):
            return "log", {"offset": top / 10**decades, "decades": decades}
        case Biex(top, width, decades, negative):
            curve = {"neg": negative, "width": width, "pos": decades}
            return "biex", {"length": PIXELS, "maxRange": top, **curve}
    raise ValueError(f"FlowJo has no scale like {scale}")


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
