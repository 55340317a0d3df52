"""A FlowJo sample's matrix and scales, from which its gates' axes are made."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ...cytometry.compensation import Compensation, from_spillover
from ...cytometry.gates import PluginParameter
from ...cytometry.gating import is_log_amplified
from ...cytometry.shapes import Axis, Ratio
from ...cytometry.transforms import Biex, Linear, Log, Transform
from ...errors import InputError
from .document import number, to_count, to_number
from .gatingml import log_scale, read_scale

PLOT = (0.0, 1.0)
UNSTAINED = re.compile(r"FSC?\b|SSC?\b|time", re.IGNORECASE)
_PARAMETER = r'\s*<\s*Param\s+name\s*=\s*"([^"]+)"\s*/?\s*>\s*'
_RATIO = re.compile(f"{_PARAMETER}/{_PARAMETER}")


@dataclass(frozen=True)
class Matrix:
    """A sample's matrix, how its outputs' names are marked, and why it is unusable, if it is."""

    compensation: Compensation | None = None
    prefix: str = "Comp-"
    suffix: str = ""
    fault: str = ""

    def output(self, name: str) -> str | None:
        """The channel of which ``name`` is the compensated version, if it is marked as one."""
        marked = name.startswith(self.prefix) and name.endswith(self.suffix)
        return name[len(self.prefix) : len(name) - len(self.suffix)] if marked else None


def read_matrix(element: Element | None, path: Path) -> Matrix:
    """A ``spilloverMatrix`` (from FlowJo 7.5 on) or a ``CompensationMatrix``."""
    if element is None:
        return Matrix()
    marks = Matrix(None, element.get("prefix", "Comp-"), element.get("suffix", ""))
    rows = element.findall("spillover") or element.findall("Channel")
    if not rows:  # Stands for the matrix in the FCS file.
        return marks
    try:
        method = element.get("weightOptAlgorithmType") or "OLS"
        spectra = [
            {
                _name(entry): to_number(entry.get("value", entry.get("spillValue")), "coefficient")
                for entry in row
            }
            for row in rows
        ]
        outputs, detectors = [_name(row) for row in rows], list(spectra[0])
        if any(spectrum.keys() != spectra[0].keys() for spectrum in spectra):
            raise ValueError("the rows of its compensation matrix have different detectors")
        if len(detectors) > len(outputs) and method != "OLS":
            raise ValueError(f"it is unmixed with weights ({method}), which are not read")
        values = np.array([[spectrum[name] for name in detectors] for spectrum in spectra])
        return replace(marks, compensation=from_spillover(detectors, values, path, outputs=outputs))
    except ValueError as error:
        return replace(marks, fault=error.cause if isinstance(error, InputError) else str(error))


def _name(element: Element) -> str:
    return element.get("parameter") or element.get("name") or element.get("fluorName", "")


def read_keywords(sample: Element) -> dict[str, str]:
    """The workspace's copy of a sample's FCS keywords."""
    return {
        keyword.get("name", "").upper(): keyword.get("value", "").strip()
        for keyword in sample.iterfind("Keywords/Keyword")
    }


@dataclass(frozen=True)
class SampleAxes:
    """What decides where one sample's events lie on FlowJo's plots.

    Attributes
    ----------
    scales
        The element that gives each parameter's scale. FlowJo 7 has none, and works from keywords.
    formulas
        Derived parameters that FlowJo calculates.
    plugins
        Derived parameters that are read from a file.
    version
        FlowJo's, as its first two numbers.
    digital
        FlowJo 7's biexponentials for digital data, by parameter, with ``""`` for all others.
    """

    keywords: Mapping[str, str]
    matrix: Matrix
    scales: Mapping[str, Element]
    formulas: Mapping[str, str] = field(default_factory=dict)
    digital: Mapping[str, Element] = field(default_factory=dict)
    version: tuple[int, ...] = (10, 0)
    plugins: Mapping[str, PluginParameter] = field(default_factory=dict)

    def unscaled(self, name: str) -> Axis:
        """The axis of a parameter, in instrument units."""
        if name in self.plugins:
            return Axis(name)
        if name not in self.formulas:
            return self._channel(name)
        if (ratio := _RATIO.fullmatch(self.formulas[name])) is None:
            raise ValueError(f"{name} is a derived parameter other than a ratio of two channels")
        above, below = self._channel(ratio[1]), self._channel(ratio[2])
        if above.compensation != below.compensation:
            raise ValueError(f"{name} divides compensated by uncompensated values")
        return replace(above, ratio=Ratio(below.channel))

    def scaled(self, name: str) -> Axis:
        """The axis of a parameter as FlowJo plots it, with events piled up at its ends."""
        axis = self.unscaled(name)
        element = self.scales.get(name, self.scales.get(axis.channel) if not axis.ratio else None)
        transform = self._default_scale(name, axis) if element is None else read_scale(element)
        return replace(axis, transform=transform, limits=PLOT)

    def plotted(self) -> tuple[Axis, ...]:
        """The axis of each parameter that has a scale which can be read."""
        axes = []
        for name in self.scales:
            with suppress(ValueError):
                axis = self.scaled(name)
                axes.append(replace(axis, transform=self.spread_as_log(axis) or axis.transform))
        return tuple(axes)

    def spread_as_log(self, axis: Axis) -> Linear | None:
        """The true scale of a channel of linear integers that FlowJo 10 takes to be logarithmic.

        When the workspace calls such a channel's own range logarithmic, FlowJo leaves the events
        evenly spread, and applies the logarithm only to the gates.
        """
        n = None if axis.compensation or axis.ratio else self._numbers.get(axis.channel)
        if n is None or self.keywords.get("$DATATYPE") != "I" or is_log_amplified(self.keywords, n):
            return None
        top, scale = to_count(self.keywords.get(f"$P{n}R")), axis.transform
        if not top or top > 4096 or not isinstance(scale, Log):
            return None
        own_range = np.allclose([scale.top, 10**scale.decades], top, rtol=1e-6)
        return Linear(0, top) if own_range else None

    def tie_shift(self, axis: Axis) -> float:
        """How far to move a bound, so that events exactly on it fall to the side that FlowJo takes.

        Gates on log-amplified integers often end on a channel. FlowJo calculates the channels'
        values with the decades in single precision, which puts them just below or above it.
        """
        n = None if axis.compensation else self._numbers.get(axis.channel)
        if (
            n is None
            or not is_log_amplified(self.keywords, n)
            or not isinstance(axis.transform, Log)
        ):
            return 0.0
        decades = axis.transform.decades
        return 1e-7 if float(np.float32(decades)) < decades else -1e-7

    def _channel(self, name: str) -> Axis:
        output, known = self.matrix.output(name), self.matrix.compensation
        marked = bool(self.matrix.prefix or self.matrix.suffix)
        # FlowJo also lists the parameters that it adds among the keywords, after the file's own.
        if marked and 0 < self._numbers.get(name, 0) <= self._own_channels():
            output = None  # The file was exported compensated, under these names.
        if output is not None and self.matrix.fault:
            raise ValueError(self.matrix.fault)
        if output is not None and known is not None:
            listed = [
                other for other in known.outputs if output in (other, other.replace("/", "_"))
            ]
            if listed:
                return Axis(output, compensation=True, gain=self._gain(name, output))
        elif output is not None and marked:  # The matrix in the FCS file is meant.
            return Axis(output, compensation=True, gain=self._gain(name, output))
        return Axis(name, gain=self._gain(name, name))

    def _own_channels(self) -> int:
        return to_count(self.keywords.get("$PAR")) or 0

    def _gain(self, name: str, channel: str) -> float | None:
        """FlowJo 10 plots stored numbers times its own gain, and ignores the file's."""
        if (element := self.scales.get(name, self.scales.get(channel))) is None:
            return None
        if element.tag != "linear":
            return None if name.casefold() == "time" else 1.0
        gain = number(element, "gain", 1)
        return gain if 0 < gain < math.inf else None

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """Each channel's n in the keywords ``$PnN``, under FlowJo's spelling and its own."""
        keys = (re.fullmatch(r"\$P([0-9]{1,6})N", key) for key in self.keywords if key[-1:] == "N")
        own = {self.keywords[key[0]]: int(key[1]) for key in keys if key}
        return {name.replace("/", "_"): n for name, n in own.items()} | own

    def _default_scale(self, name: str, axis: Axis) -> Transform:
        n = self._numbers.get(axis.channel)
        if n is None or axis.ratio or name.casefold() == "time":
            raise ValueError(f"the workspace gives no scale for {name}")
        decades, _, bottom = self.keywords.get(f"$P{n}E", "0,0").partition(",")
        top = to_number(self.keywords.get(f"$P{n}R"), f"range of {name}")
        custom = self.digital.get(name)
        if custom is None and to_number(decades, f"amplification of {name}") > 0:
            return log_scale(to_number(bottom or "1", f"offset of {name}") or 1, float(decades))
        shown = self.keywords.get(f"P{n}DISPLAY", "").upper()
        linear = shown == "LIN" or (not shown and UNSTAINED.match(axis.channel))
        if custom is None and top > 2**16 and not linear:
            custom = self.digital.get("")
            if custom is None:
                raise ValueError(f"the workspace gives no scale for {name}")
        if custom is None:
            return Linear(0, top / (to_number(self.keywords.get(f"$P{n}G") or "1", "gain") or 1))
        # FlowJo 7.5 and 7.6 write a biexponential's settings under a logicle's names.
        keys = (
            ("m", "T", "w")
            if custom.tag == "logicle"
            else ("widthBasis", "posDecades", "extraNegDecades")
        )
        return Biex(top, *(number(custom, key) for key in keys))
