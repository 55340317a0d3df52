"""Gating-ML as Cytobank, Floreada and gatescope write it, each with its way to name samples."""

import base64
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element

import msgspec
import xxhash

from ...cytometry.gates import GateSet
from ...cytometry.shapes import AllOf, Axis, GatePath, Not, Rectangle, Region, Shape
from .document import is_true, to_count
from .flowjo import read_loose_gates
from .gatingml import Definitions, Entry, read_entries, read_gates, with_sole_matrix
from .model import MAX_LEVELS, GateCollector, Workspace, WorkspaceSample

_Term = tuple[str, bool]  # a gate's id, and whether its outside is meant
IDENTIFYING_KEYWORDS = ("$FIL", "$DATE", "$BTIM")
_SAMPLES = "custom_info/gatescope/sample"


def _info(entry: Entry, key: str) -> str:
    return entry.holder.findtext(f"custom_info/cytobank/{key}", "").strip()


def _identity(entry: Entry) -> tuple[str, str, int]:
    """What a gate and its tailored copies have in common."""
    quadrants = entry.holder.findall("Quadrant")
    corner = quadrants.index(entry.element) if quadrants else 0
    return _info(entry, "gate_id"), _info(entry, "tailored_per_population_gateset_id"), corner


def _gate_name(entry: Entry) -> str:
    """A quadrant's name is only in its id, in Base64 with dots for padding."""
    if entry.element is entry.holder:
        return entry.name
    try:
        encoded = entry.name.split("_", 2)[2].replace(".", "=")
        return base64.b64decode(encoded, altchars=b"_-", validate=True).decode("utf-8")
    except (IndexError, ValueError):
        return entry.name


class _Plot(msgspec.Struct):
    """A gate's ``definition``: its ``scale`` has the ends of one axis, or ``x`` and ``y`` do."""

    scale: "_Plot | None" = None
    x: "_Plot | None" = None
    y: "_Plot | None" = None
    min: float = math.nan
    max: float = math.nan


def _on_plot(axis: Axis, entry: Entry, letter: str) -> Axis:
    """The axis with the ends of the plot on which the gate was drawn."""
    try:
        scale = msgspec.json.decode(_info(entry, "definition"), type=_Plot, strict=False).scale
    except (msgspec.DecodeError, RecursionError):
        return axis
    ends = getattr(scale, letter, None) or scale or _Plot()
    low, high = axis.position(ends.min), axis.position(ends.max)
    return replace(axis, limits=(low, high)) if math.isfinite(high - low) and low < high else axis


def _region(entry: Entry, definitions: Definitions) -> Region:
    region = entry.region(definitions)
    if len(region.axes) > 2:
        return region
    axes: Any = tuple(
        _on_plot(axis, entry, letter) for axis, letter in zip(region.axes, "xy", strict=False)
    )
    region = replace(region, axes=axes)
    return region.open_at_edges() if isinstance(region, Rectangle) else region


@dataclass(frozen=True)
class _Population:
    name: str
    terms: tuple[_Term, ...]
    element: Element


def _populations(entries: Mapping[str, Entry]) -> list[_Population]:
    """The file's populations, then one for each gate that none of them uses."""
    populations = []
    for entry in entries.values():
        if entry.element.tag == "BooleanGate":
            references = entry.element.iterfind("and/gateReference")
            terms = (
                (one.get("ref", ""), is_true(one.get("use-as-complement"))) for one in references
            )
            populations.append(_Population(entry.name, tuple(dict.fromkeys(terms)), entry.element))
    used = {
        _identity(entries[gate]) for one in populations for gate, _ in one.terms if gate in entries
    }
    for identifier, entry in entries.items():
        if entry.element.tag != "BooleanGate" and _identity(entry) not in used:
            used.add(_identity(entry))
            populations.append(
                _Population(_gate_name(entry), ((identifier, False),), entry.element)
            )
    return populations


def _gates(
    populations: list[_Population], entries: Mapping[str, Entry], definitions: Definitions
) -> GateSet:
    collector = GateCollector()
    placed: list[tuple[frozenset[_Term], GatePath]] = [(frozenset(), ())]
    for population in sorted(populations, key=lambda one: len(one.terms)):
        terms = frozenset(population.terms)
        wider = (one for one in placed if one[0] < terms and len(one[1]) < MAX_LEVELS)
        inherited, parent = max(wider, key=lambda one: len(one[0]), default=placed[0])
        path = collector.place(parent, population.name)
        try:
            if not terms or any(gate not in entries for gate, _ in terms):
                raise ValueError("it is not an AND of gates that the file holds")
            own = [term for term in population.terms if term not in inherited]
            shapes: list[Shape] = []
            for gate, outside in own:
                region = _region(entries[gate], definitions)
                shapes.append(Not(region) if outside else region)
        except ValueError as error:
            collector.skip(path, error)
        else:
            shape = shapes[0] if len(shapes) == 1 else AllOf(tuple(shapes))
            collector.add(path, shape, population.element)
            placed.append((terms, path))
    return with_sole_matrix(collector.gate_set())


def _read_cytobank(root: Element, path: Path) -> Workspace:
    """The gates for all files, and those of each file that has tailored ones.

    Gates have no parents. A population is the AND of the gates on its path, so the hierarchy
    follows from which sets of gates contain which. A tailored gate repeats the gate's number.
    """
    definitions, entries = Definitions.of(root, path), read_entries(root)
    populations = _populations(entries)
    versions: dict[str, dict[tuple[str, str, int], Entry]] = defaultdict(dict)
    for entry in entries.values():
        if _info(entry, "gate_id"):
            versions[_info(entry, "fcs_file_filename")][_identity(entry)] = entry

    def gates_of(file: str) -> GateSet:
        chosen = versions.get("", {}) | versions.get(file, {})
        own = {key: chosen.get(_identity(entry), entry) for key, entry in entries.items()}
        return _gates(populations, own, definitions)

    samples = tuple(WorkspaceSample(file, file, gates_of(file)) for file in versions if file)
    return Workspace(path, "Gating-ML", samples, template=gates_of(""))


def _read_floreada(root: Element, path: Path) -> Workspace:
    """Each FCS file with its gates, whose names and hierarchy are kept apart from the shapes."""
    definitions, entries = Definitions.of(root, path), read_entries(root)
    samples = []
    groups: dict[str, tuple[str, ...]] = {}
    for number, file in enumerate(root.iterfind("*/workspace/fcsfile")):
        parents = {child: gate.get("id") for gate in file.iter("gate") for child in gate}
        own = {}
        for gate in file.iter("gate"):
            identifier = gate.get("id", "")
            entry = entries.get(identifier, Entry(gate, gate, identifier, None))
            own[identifier] = replace(
                entry, name=gate.get("name", identifier), parent=parents.get(gate)
            )
        gates = read_gates(own, lambda entry: entry.region(definitions))
        digest = file.get("hash", "") if file.get("hash-type") == "xxh64" else ""
        samples.append(
            WorkspaceSample(str(number), file.get("name", ""), gates, header_hash=digest)
        )
        for name in filter(None, map(str.strip, file.get("pipelines", "").split(","))):
            groups[name] = (*groups.get(name, ()), str(number))
    return Workspace(path, "Gating-ML", tuple(samples), groups)


def header_hash(path: Path) -> str:
    """Floreada's name for a file: the XXH64 of its HEADER and TEXT. Empty if it is no FCS file."""
    try:
        with path.open("rb") as file:
            start = file.read(26)  # up to the offset at which TEXT ends
            if not start.startswith(b"FCS"):
                return ""
            rest = file.read(max(int(start[18:]) + 1 - len(start), 0))
    except (OSError, ValueError):
        return ""
    return str(xxhash.xxh64_intdigest(start + rest))


def _read_own(root: Element, path: Path) -> Workspace:
    """An export of gatescope, whose ``custom_info`` says which gates are each sample's."""
    definitions = Definitions.of(root, path)
    entries: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
    for identifier, entry in read_entries(root).items():
        for info in entry.element.iterfind("custom_info/gatescope"):
            entries[info.get("gates", "")][identifier] = entry
    samples = []
    for number, sample in enumerate(root.iterfind(_SAMPLES)):
        gates = read_gates(entries[sample.get("gates", "")], lambda one: one.region(definitions))
        keywords = {one.get("name", ""): one.get("value", "") for one in sample.iterfind("keyword")}
        file, n_events = sample.get("file", ""), to_count(sample.get("events"))
        name = PurePosixPath(file).name
        samples.append(WorkspaceSample(str(number), name, gates, file, n_events, keywords))
    return Workspace(path, "Gating-ML", tuple(samples))


def read_gatingml(root: Element, path: Path) -> Workspace:
    """A file in any of the dialects, which its own marks tell apart, or in none."""
    if root.find(_SAMPLES) is not None:
        return _read_own(root, path)
    if root.find("*/workspace/fcsfile") is not None:
        return _read_floreada(root, path)
    numbered = root.find("*/custom_info/cytobank/gate_id") is not None
    if numbered and not any(one.get("parent_id") for one in root):
        return _read_cytobank(root, path)
    if root.find("*[@eventsInside]") is not None:
        return Workspace(path, "Gating-ML", (), template=read_loose_gates(root))
    definitions = Definitions.of(root, path)
    gates = read_gates(read_entries(root), lambda entry: entry.region(definitions))
    return Workspace(path, "Gating-ML", (), template=gates)
