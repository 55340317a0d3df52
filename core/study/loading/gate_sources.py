"""The places that a sample's gates come from, behind one interface."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from ...arrays import Bools, Floats
from ...cytometry.gates import GateSet
from ...cytometry.gating import bind
from ...formats.event_table import EventTable
from ...formats.events import EventSource
from ...formats.labels import Labels, read_labels
from ..storage.cache import file_state

GatePath = tuple[str, ...]


@dataclass(frozen=True)
class Gater:
    """A sample's gates, ready to apply: ``apply(events, first_row)`` gives gates × events."""

    paths: tuple[GatePath, ...]
    apply: Callable[[Floats, int], Bools]
    stored_counts: dict[GatePath, int | None] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()


class GateSource(Protocol):
    """Where gates come from. It pickles cheaply; the costly work is in :meth:`open`."""

    @property
    def origin(self) -> str:
        """The file or form, as shown to the user."""

    def key(self) -> object:
        """Changes whenever the gates do."""

    def open(self, source: EventSource) -> Gater: ...


NO_GATES = Gater((), lambda events, start: np.zeros((0, len(events)), np.bool_))


@dataclass(frozen=True)
class DrawnGates:
    """Gates drawn in FlowJo, FACSDiva or a program that writes Gating-ML."""

    origin: str
    gate_set: GateSet

    def key(self) -> object:
        return repr(self.gate_set)

    def open(self, source: EventSource) -> Gater:
        bound = bind(self.gate_set, source)
        return Gater(
            tuple(gate.path for gate in bound.gates),
            lambda events, start: bound.apply(events),
            {gate.path: gate.stored_count for gate in bound.gates},
            tuple(bound.notes),
            tuple(bound.skipped),
        )


@dataclass(frozen=True)
class LabelFile:
    """A file with one label for each event."""

    origin: str
    path: Path

    def key(self) -> object:
        return self.path.name, file_state(self.path)

    def open(self, source: EventSource) -> Gater:
        return _from_labels(read_labels(self.path, source.n_events))


@dataclass(frozen=True)
class LabelColumn:
    """The ``label`` column of an event table."""

    origin: str = "label column"

    def key(self) -> object:
        return self.origin

    def open(self, source: EventSource) -> Gater:
        labels = source.labels if isinstance(source, EventTable) else None
        return _from_labels(labels) if labels else NO_GATES


def _from_labels(labels: Labels) -> Gater:
    codes = np.arange(len(labels.names), dtype=labels.codes.dtype)[:, None]
    return Gater(
        tuple((name,) for name in labels.names),
        lambda events, start: labels.codes[start : start + len(events)] == codes,
        notes=labels.notes,
    )
