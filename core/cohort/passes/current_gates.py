"""A sample's gates as they stand, ready to be applied to its events."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from ...arrays import Bools, Floats
from ...cytometry.channels import Channel
from ...cytometry.gates import Gate, refuse_too_many, skipped_note
from ...cytometry.gating import BoundGates, bind
from ...cytometry.shapes import GatePath, Listed, parts
from ...errors import InputError
from ...store.decisions import DecisionFile
from ..loading.edits import SAVED, apply_edits
from ..loading.gate_sources import EventList, OpenGates
from ..loading.label_tree import nest_labels
from ..loading.sample import Sample


@dataclass(frozen=True)
class CurrentGates:
    """``unused_edits`` are the places of the sample's edits that do not fit its file."""

    bound: BoundGates
    lists: Mapping[str, EventList]
    imported_paths: tuple[GatePath, ...]
    unused_edits: tuple[int, ...]

    def apply(self, events: Floats, start: int) -> Bools:
        """Gates × events, for consecutive rows of the file from ``start``, as it holds them."""
        return self.bound.apply(events, {k: find(events, start) for k, find in self.lists.items()})


def open_gates(sample: Sample, decisions: DecisionFile) -> CurrentGates:
    """Import a sample's gates, and apply its edits. What cannot be applied is noted as skipped."""
    imported = sample.gates.open(sample.source) if sample.gates else OpenGates()
    if sample.has_labels:
        imported = nest_labels(imported, sample.parents)
    refuse_too_many(len(imported.gate_set.gates), sample.source.path)
    lists, unused = dict(imported.lists), {}
    for place, edit in enumerate(sample.edits):
        try:
            if edit.saved_events:
                rows = decisions.load_events(edit.saved_events, sample.source.n_events)
                lists[SAVED + edit.saved_events] = partial(_rows, rows)
        except InputError as error:
            unused[place] = (
                f"The node accepted as {'/'.join(edit.path)} is kept, but not used. {error}"
            )
    edits = (edit for place, edit in enumerate(sample.edits) if place not in unused)
    gate_set = apply_edits(imported.gate_set, edits)
    lost = {gate.path for gate in gate_set.gates if not _keys(gate) <= lists.keys()}
    # Accepting a node again settles the one that no longer fits.
    settled = {edit.path for place, edit in enumerate(sample.edits) if place not in unused}
    skipped = [text for place, text in unused.items() if sample.edits[place].path not in settled]
    skipped += [skipped_note(path, "its label is no longer in the file") for path in sorted(lost)]
    gate_set = replace(
        gate_set,
        compensation=gate_set.compensation or sample.compensation,
        gates=tuple(gate for gate in gate_set.gates if gate.path not in lost),
        skipped=(*gate_set.skipped, *skipped),
    )
    return CurrentGates(
        bind(gate_set, _without_blank(sample)),
        {key: lists[key] for gate in gate_set.gates for key in _keys(gate)},
        tuple(gate.path for gate in imported.gate_set.gates),
        tuple(unused),
    )


@dataclass(frozen=True)
class _Described:
    channels: tuple[Channel, ...]
    keywords: Mapping[str, str]


def _without_blank(sample: Sample) -> _Described:
    """The sample as if it lacked its blank channels: a gate on one is then skipped, and not 0."""
    channels = sample.source.channels
    named = (Channel("") if column in sample.blank else one for column, one in enumerate(channels))
    return _Described(tuple(named), sample.source.keywords)


def _keys(gate: Gate) -> set[str]:
    return {part.key for part in parts(gate.shape) if isinstance(part, Listed)}


def _rows(members: Bools, events: Floats, start: int) -> Bools:
    return members[start : start + len(events)]
