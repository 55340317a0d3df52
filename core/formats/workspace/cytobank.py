"""Cytobank's Gating-ML.

Gates have no parents. A population is the AND of the gates on its path, so the hierarchy follows
from which sets of gates contain which. A gate tailored to one file repeats the gate's number.
"""

import base64
import json
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree.ElementTree import Element

from ...cytometry.gates import GateSet
from ...cytometry.shapes import AllOf, Axis, GatePath, Not, Polygon, Rectangle, Region, Shape
from .collector import MAX_LEVELS, GateCollector
from .document import is_true
from .gatingml import Entry, read_entries, with_sole_matrix
from .gatingml_shapes import Definitions
from .model import WorkspaceSample

_Term = tuple[str, bool]  # a gate's id, and whether its outside is meant


def is_cytobank(root: Element) -> bool:
    """Whether a Gating-ML file describes its gates as Cytobank does."""
    marked = root.find("*/custom_info/cytobank/gate_id") is not None
    return marked and not any(one.get("parent_id") for one in root)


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


def _on_plot(axis: Axis, entry: Entry, letter: str) -> Axis:
    """The axis with the ends of the plot on which the gate was drawn."""
    try:
        scale = json.loads(_info(entry, "definition"))["scale"]
        low, high = (axis.position(float(scale.get(letter, scale)[key])) for key in ("min", "max"))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError):
        return axis
    return replace(axis, limits=(low, high)) if math.isfinite(high - low) and low < high else axis


def _region(entry: Entry, definitions: Definitions) -> Region:
    region = entry.region(definitions)
    if len(region.axes) > 2:
        return region
    axes = tuple(
        _on_plot(axis, entry, letter) for axis, letter in zip(region.axes, "xy", strict=False)
    )
    if isinstance(region, Rectangle):
        return replace(region, axes=axes).open_at_edges()
    return (
        replace(region, axes=(axes[0], axes[1]))
        if isinstance(region, Polygon)
        else replace(region, axes=axes)
    )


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


def read_experiment(root: Element, path: Path) -> tuple[GateSet, list[WorkspaceSample]]:
    """The gates for all files, and those of each file that has tailored ones."""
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

    return gates_of(""), [WorkspaceSample(file, file, gates_of(file)) for file in versions if file]
