"""Gating-ML from gatescope, whose ``custom_info`` says which gates are each sample's."""

from collections import defaultdict
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element

from .document import to_count
from .gatingml import Entry, read_entries, read_gates
from .gatingml_shapes import Definitions
from .model import WorkspaceSample

IDENTIFYING_KEYWORDS = ("$FIL", "$DATE", "$BTIM")
_SAMPLES = "custom_info/gatescope/sample"


def names_samples(root: Element) -> bool:
    return root.find(_SAMPLES) is not None


def read_samples(root: Element, path: Path) -> list[WorkspaceSample]:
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
    return samples
