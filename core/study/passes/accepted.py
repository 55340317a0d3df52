"""Accepted nodes, as gates beside the manual ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Bools, Floats
from ...errors import InputError
from ...formats.events import EventSource
from ..gate_index import GateIndex
from ..loading.gate_sources import NO_GATES, GatePath, Gater, GateSource
from ..loading.samples import Sample
from ..notes import Note
from ..storage.decisions import Decision, Decisions
from ..storage.standing import Standing
from .survey import Survey, content_id


@dataclass(frozen=True)
class AcceptedGates:
    """A sample's manual gates, if any, and its accepted nodes, each in place of its namesake."""

    manual: GateSource | None
    nodes: tuple[tuple[GatePath, str], ...]
    decisions: Decisions

    @property
    def origin(self) -> str:
        return f"{self.manual.origin}, accepted nodes" if self.manual else "accepted nodes"

    def key(self) -> object:
        return self.manual.key() if self.manual else None, self.nodes

    def open(self, source: EventSource) -> Gater:
        manual = self.manual.open(source) if self.manual else NO_GATES
        accepted = {
            path: self.decisions.load_events(name, source.n_events) for path, name in self.nodes
        }
        kept = [row for row, path in enumerate(manual.paths) if path not in accepted]

        def apply(events: Floats, start: int) -> Bools:
            own = [members[start : start + len(events)] for members in accepted.values()]
            return np.vstack([manual.apply(events, start)[kept], *own])

        paths = tuple(manual.paths[row] for row in kept)
        stored = {path: manual.stored_counts.get(path) for path in paths}
        return replace(manual, paths=(*paths, *accepted), apply=apply, stored_counts=stored)


def with_accepted_nodes(
    samples: Mapping[str, Sample],
    accepted: Standing,
    surveys: Mapping[str, Survey],
    index: GateIndex,
    decisions: Decisions,
) -> tuple[dict[str, Sample], list[Note]]:
    """The samples with the accepted nodes that still fit their files, and a note on the others."""
    nodes: dict[str, dict[GatePath, Decision]] = {}
    for (name, gate), decision in accepted.items():
        if name in surveys:
            path = index.paths.get(gate, tuple((decision.value or {})["path"]))
            if gate in index.columns[name]:
                path = surveys[name].paths[index.columns[name][gate]]  # as this sample spells it
            nodes.setdefault(name, {})[path] = decision
    result, notes = dict(samples), []
    for name, own in nodes.items():
        result[name], own_notes = _with_nodes(samples[name], own, decisions)
        notes += own_notes
    return result, notes


def _with_nodes(
    sample: Sample, nodes: Mapping[GatePath, Decision], decisions: Decisions
) -> tuple[Sample, list[Note]]:
    usable, notes = [], []
    identity = content_id(sample.source)
    for path, decision in nodes.items():
        value = decision.value or {}
        try:
            if value["content"] != identity:
                raise InputError(sample.file, "its events have changed since", "Accept it again.")
            decisions.load_events(value["events"], sample.source.n_events)
            usable.append((path, value["events"]))
        except InputError as error:
            text = f"The node accepted as {decision.population} is kept, but not used. {error}"
            notes.append(Note("skipped", text, (sample.name,)))
    if usable:
        sample = replace(sample, gates=AcceptedGates(sample.gates, tuple(usable), decisions))
    return sample, notes
