"""The hierarchy of gates that came as labels: a path as the label, or a parent in the settings."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...arrays import Bools, Floats
from ...cytometry.names import path_key, population_key
from ...cytometry.shapes import GatePath
from .gate_sources import EventList, OpenGates, listed_gates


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
