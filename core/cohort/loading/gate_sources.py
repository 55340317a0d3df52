"""Where a sample's gates are imported from, and the hierarchy of those that are labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...cytometry.gates import Gate, GateSet
from ...cytometry.names import path_key, population_key
from ...cytometry.shapes import GatePath, Listed
from ...formats.event_table import EventTable
from ...formats.events import EventSource
from ...formats.labels import REMOVED, Labels, read_labels
from ...formats.workspace.plugins import find_file, open_plugin_lists
from ...store.cache import file_state

EventList = Callable[[Floats, int], Bools]
"""Which of these events, the first of which is at this row of the file, are on a list."""


@dataclass(frozen=True)
class OpenGates:
    """A sample's gates, and the events of each of their `Listed` shapes.

    ``mask`` holds the first and last row of each stretch that labels mark as removed.
    """

    gate_set: GateSet = field(default_factory=lambda: GateSet(()))
    lists: Mapping[str, EventList] = field(default_factory=dict)
    mask: tuple[tuple[int, int], ...] = ()


class GateSource(Protocol):
    """Where gates come from. It pickles cheaply; the costly work is in :meth:`open`."""

    @property
    def origin(self) -> str:
        """The file or form, as shown to the user."""

    def key(self) -> object:
        """Changes whenever the gates do."""

    def open(self, source: EventSource) -> OpenGates: ...


@dataclass(frozen=True)
class DrawnGates:
    """Gates drawn in FlowJo, FACSDiva or a program that writes Gating-ML.

    Those of a frozen study may have been ``labels``.
    """

    origin: str
    gate_set: GateSet
    labels: bool = False

    def key(self) -> object:
        read = {parameter for plugin in self.gate_set.plugins for parameter in plugin.parameters}
        files = sorted(filter(None, map(find_file, read)))
        return repr(self.gate_set), [file_state(path) for path in files]

    def open(self, source: EventSource) -> OpenGates:
        return OpenGates(*open_plugin_lists(self.gate_set, source.n_events))


@dataclass(frozen=True)
class LabelFile:
    """A file with one label for each event."""

    origin: str
    path: Path

    def key(self) -> object:
        return self.path.name, file_state(self.path)

    def open(self, source: EventSource) -> OpenGates:
        return _from_labels(read_labels(self.path, source.n_events))


@dataclass(frozen=True)
class LabelColumn:
    """The ``label`` column of an event table."""

    origin: str = "label column"

    def key(self) -> object:
        return self.origin

    def open(self, source: EventSource) -> OpenGates:
        labels = source.labels if isinstance(source, EventTable) else None
        return _from_labels(labels) if labels else OpenGates()


def listed_gates(paths: Iterable[GatePath]) -> GateSet:
    """Gates without a shape. The key of each one's list is its path."""
    return GateSet(tuple(Gate(path, Listed("/".join(path))) for path in paths))


def _from_labels(labels: Labels) -> OpenGates:
    gate_set = replace(listed_gates((name,) for name in labels.names), notes=labels.notes)
    lists = {name: partial(_has_code, labels.codes, at) for at, name in enumerate(labels.names)}
    edges = np.flatnonzero(np.diff(labels.codes == REMOVED, prepend=False, append=False))
    mask = tuple((first, after - 1) for first, after in edges.reshape(-1, 2).tolist())
    return OpenGates(gate_set, lists, mask)


def _has_code(codes: Ints, code: int, events: Floats, start: int) -> Bools:
    return codes[start : start + len(events)] == code


def nest_labels(flat: OpenGates, parents: Mapping[str, str]) -> OpenGates:
    """Put labels below their parents. A parent holds its own label's events and its children's.

    ``parents`` maps a label to its parent's name, or to ``""`` for a label that is no path.
    """
    labels = [gate.path[0] for gate in flat.gate_set.gates]
    paths = label_paths(labels, parents)
    if all(len(path) == 1 for path in paths):
        return flat
    spelt = {path_key(path): path[-1] for path in paths}
    held: defaultdict[GatePath, list[EventList]] = defaultdict(list)
    for label, path in zip(labels, paths, strict=True):
        own: GatePath = ()
        for name in path:
            own = (*own, spelt.setdefault(path_key((*own, name)), name))
            held[own].append(flat.lists[label])
    notes = flat.gate_set.notes
    if any(len(path) > 1 and "/" in label for label, path in zip(labels, paths, strict=True)):
        notes += ("Labels with / are taken as paths: a parent's count includes its children's.",)
    lists = {"/".join(path): partial(_in_any, own) for path, own in held.items()}
    return OpenGates(replace(listed_gates(held), notes=notes), lists)


def label_paths(labels: Sequence[str], parents: Mapping[str, str]) -> list[GatePath]:
    """Each label's path. ``/`` parts it only if two labels then share their first part.

    So ``T/CD4`` beside ``T`` or ``T/CD8`` is a path, and a lone ``NK/T`` is a name.
    """
    stated = {population_key(label): parent for label, parent in parents.items()}
    split = [_parts(label) for label in labels if stated.get(population_key(label)) != ""]
    are_paths = max(Counter(population_key(p[0]) for p in split).values(), default=0) > 1

    def path(label: str, below: frozenset[str]) -> GatePath:
        key = population_key(label)
        if key in stated and key not in below:
            return (*path(stated[key], below | {key}), label) if stated[key] else (label,)
        return _parts(label) if are_paths else (label,)

    return [path(label, frozenset()) for label in labels]


def _parts(label: str) -> GatePath:
    return tuple(filter(None, map(str.strip, label.split("/")))) or (label,)


def _in_any(lists: Sequence[EventList], events: Floats, start: int) -> Bools:
    return np.any([find(events, start) for find in lists], axis=0)
