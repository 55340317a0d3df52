"""Floreada's Gating-ML, which keeps each file's names and hierarchy apart from the shapes."""

from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import xxhash

from .gatingml import Entry, read_entries, read_gates
from .gatingml_shapes import Definitions
from .model import WorkspaceSample


def is_floreada(root: Element) -> bool:
    """Whether a Gating-ML file lists its FCS files as Floreada does."""
    return root.find("*/workspace/fcsfile") is not None


def read_samples(root: Element, path: Path) -> list[WorkspaceSample]:
    """Each FCS file with its gates."""
    definitions, entries = Definitions.of(root, path), read_entries(root)
    samples = []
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
    return samples


def read_groups(root: Element) -> dict[str, tuple[str, ...]]:
    """The files in each of Floreada's pipelines."""
    groups: dict[str, tuple[str, ...]] = {}
    for number, file in enumerate(root.iterfind("*/workspace/fcsfile")):
        for name in filter(None, map(str.strip, file.get("pipelines", "").split(","))):
            groups[name] = (*groups.get(name, ()), str(number))
    return groups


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
