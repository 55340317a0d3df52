"""Experiments that BD FACSDiva exports as XML."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ...cytometry.compensation import Compensation, from_spillover
from ...cytometry.gates import GateSet
from ...cytometry.shapes import AllOf, AnyOf, Axis, GatePath, Member, Not, Polygon, Rectangle, Shape
from ...cytometry.transforms import Linear, Log, Logicle
from .document import is_true, number, to_count, to_number
from .model import MAX_LEVELS, GateCollector, WorkspaceSample

_TOP = 262144.0
_STEPS = 4096  # of a biexponential axis
_GRID = 256  # Diva gates the bins of a plot, and takes in those that a gate's side runs through
_BIEX_DECADES = 4.5
_ALL_EVENTS = "EventSource_Classifier"
_QUADRANT_CENTRE = "Composite_Classifier"  # hidden; its four quadrants are gates of their own


@dataclass(frozen=True)
class _Tube:
    """What a tube's gates are drawn on."""

    compensated: frozenset[str]
    log_decades: float

    def axis(self, gate: Element, letter: str, name: str) -> tuple[Axis, float, float]:
        """An axis, with the factor and the shift that take Diva's coordinates to positions."""
        compensated = name in self.compensated
        if not is_true(gate.findtext(f"is_{letter}_parameter_log")):
            steps = _STEPS if is_true(gate.findtext(f"is_{letter}_parameter_scaled")) else _TOP
            gain = 1.0 if name.casefold() == "time" else None
            limits = (-math.inf, math.inf) if gain else (0.0, 1 - 1 / steps)
            return Axis(name, Linear(0, _TOP), compensated, limits, gain), 1 / steps, 0.0
        if not is_true(gate.findtext(f"is_{letter}_parameter_scaled")):
            axis = Axis(name, Log(_TOP, self.log_decades), compensated, (0.0, 1 - 1 / _STEPS))
            return axis, 1 / self.log_decades, 1 - math.log10(_TOP) / self.log_decades
        # The scale value is the negative value that the axis has to show.
        reach = abs(to_number(gate.findtext(f"{letter}_parameter_scale_value"), "scale"))
        width = max((_BIEX_DECADES + math.log10(max(reach, 1) / _TOP)) / 2, 0)
        axis = Axis(name, Logicle(_TOP, width, _BIEX_DECADES), compensated, (0.0, 1 - 1 / _STEPS))
        return axis, 1 / _STEPS, 0.0


def _region(gate: Element, region: Element, tube: _Tube) -> Shape:
    kind, points = region.get("type"), region.findall("points/point")
    if kind not in ("INTERVAL_REGION", "RECTANGLE_REGION", "POLYGON_REGION") or not points:
        raise ValueError(f"Diva's {kind} is not a kind of gate that is read")
    axes, positions = [], []
    for letter in "x" if kind == "INTERVAL_REGION" else "xy":
        axis, factor, shift = tube.axis(gate, letter, region.get(f"{letter}parm", ""))
        axes.append(axis)
        positions.append([number(point, letter) * factor + shift for point in points])
    if kind == "POLYGON_REGION":
        vertices = tuple(zip(positions[0], positions[1], strict=True))
        return Polygon((axes[0], axes[1]), vertices, _GRID, truncated=True)
    bins = np.floor(np.clip(positions, -1, 2) * _GRID)
    low, high = (
        tuple((bins.min(axis=1) / _GRID).tolist()),
        tuple(((bins.max(axis=1) + 1) / _GRID).tolist()),
    )
    return Rectangle(tuple(axes), low, high).open_at_edges()


def _shape(gate: Element, tube: _Tube, paths: Mapping[str, GatePath]) -> Shape:
    if (region := gate.find("region")) is not None:
        return _region(gate, region, tube)
    kind, inputs = gate.get("type", ""), [one.text or "" for one in gate.iterfind("input")]
    if kind not in ("AND_Classifier", "OR_Classifier", "NOT_Classifier", "RestOf_Classifier"):
        raise ValueError(f"Diva's {kind} is not a kind of gate that is read")
    if not inputs or not all(paths.get(name) for name in inputs):
        raise ValueError("it is built on a gate that is missing")
    members = tuple(Member(paths[name]) for name in inputs)
    if kind == "AND_Classifier":
        return AllOf(members)
    return AnyOf(members) if kind == "OR_Classifier" else Not(AnyOf(members))


def _read_matrix(settings: Element, path: Path) -> Compensation | None:
    """Diva stores the inverse of the spillover matrix, a row with each parameter."""
    rows = {
        one.get("name", ""): [
            to_number(entry.text, "coefficient") for entry in one.iterfind("compensation/*")
        ]
        for one in settings.iterfind("parameter[compensation]")
    }
    # Heights repeat the rows of the areas, and are compensated among themselves.
    kinds = [name.rpartition("-")[2] if name[-2:-1] == "-" else "" for name in rows]
    inverse = np.zeros((len(rows), len(rows)))
    for index, (kind, row) in enumerate(zip(kinds, rows.values(), strict=True)):
        alike = [other for other in range(len(kinds)) if kinds[other] == kind]
        if len(alike) != len(row) or not (np.abs(row) < 1e30).all():
            return None
        inverse[alike, index] = row
    return from_spillover(list(rows), np.linalg.inv(inverse), path) if rows else None


def _gates(
    elements: list[Element], settings: Element | None, decades: float, path: Path, *, counted: bool
) -> GateSet:
    collector = GateCollector()
    matrix, compensated = None, frozenset[str]()
    if settings is not None and is_true(settings.findtext("compensation_enabled")):
        parameters = settings.iterfind("parameter[can_be_compensated='true']")
        compensated = frozenset(one.get("name", "") for one in parameters)
        try:
            matrix = _read_matrix(settings, path)
        except ValueError:
            matrix = None
        if compensated and matrix is None:
            collector.note(
                "The experiment has no usable matrix for this tube; the file's own is used."
            )
    paths: dict[str, GatePath] = {}
    placed = []
    for gate in sorted(elements, key=lambda gate: gate.get("fullname", "").count("\\")):
        name, parent = gate.findtext("name"), paths.get(gate.findtext("parent", ""))
        if gate.get("type") == _ALL_EVENTS:
            paths[gate.get("fullname", "")] = ()
        elif parent is None or len(parent) >= MAX_LEVELS:
            collector.skip(
                (name or "unnamed",), f"its parents are missing or more than {MAX_LEVELS} deep"
            )
        elif gate.get("type") != _QUADRANT_CENTRE:
            paths[gate.get("fullname", "")] = collector.place(parent, name)
            placed.append((paths[gate.get("fullname", "")], gate))
    for place, gate in placed:
        try:
            stored = to_count(gate.findtext("num_events")) if counted else None
            collector.add(place, _shape(gate, _Tube(compensated, decades), paths), gate, stored)
        except ValueError as error:
            collector.skip(place, error)
    return collector.gate_set(matrix)


def read_tubes(
    root: Element, path: Path
) -> tuple[list[WorkspaceSample], dict[str, tuple[str, ...]]]:
    """Each recorded tube with its gates, and the tubes of each specimen.

    A tube without gates of its own gets those of the first global worksheet that has any.
    """
    samples: list[WorkspaceSample] = []
    groups: dict[str, tuple[str, ...]] = {}
    for experiment in root.iterfind("experiment"):
        decades = to_count(experiment.findtext("log_decades")) or 4
        sheets = (
            one.findall("gate") for one in experiment.iterfind("acquisition_worksheets//gates")
        )
        shared = next((gates for gates in sheets if len(gates) > 1), [])
        for specimen in experiment.iter("specimen"):
            for tube in specimen.iterfind("tube[data_filename]"):
                levels = (one.find("instrument_settings") for one in (tube, specimen, experiment))
                settings = next((one for one in levels if one is not None), None)
                own = tube.findall("gates/gate")
                total = (
                    to_count(tube.findtext(f"gates/gate[@type='{_ALL_EVENTS}']/num_events")) or None
                )
                elements = own if len(own) > 1 else shared
                gates = _gates(
                    elements, settings, decades, path, counted=bool(total) and elements is own
                )
                identifier, group = str(len(samples)), specimen.get("name", "")
                started = {"$BTIM": tube.findtext("data_begin_date", "").partition("T")[2]}
                name, file = f"{group}_{tube.get('name', '')}", tube.findtext("data_filename", "")
                samples.append(WorkspaceSample(identifier, name, gates, file, total, started))
                groups[group] = (*groups.get(group, ()), identifier)
    return samples, groups
