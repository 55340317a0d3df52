"""A copy of a sample's file with one more channel, which numbers each event's population.

Labels and accepted nodes have no shape, so FlowJo gates them as ranges of that channel.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import Ints
from ..cohort import Cohort, Sample, blocks
from ..cytometry.channels import Channel
from ..cytometry.gates import Gate
from ..cytometry.names import UNGATED, unique_names
from ..cytometry.shapes import Axis, GatePath, Listed, Rectangle
from ..cytometry.transforms import Linear
from ..formats.fcs import open_fcs, write_fcs
from ..formats.fcs.data import FcsData
from ..formats.fcs.writer import write_extended
from ..formats.workspace.writing import GatedSample, with_paths
from ..store.atomic import atomic_write
from .applied import write_applied
from .time_gates import as_counted

POPULATION_CHANNEL = "Population"


def removal_keywords(sample: Sample) -> dict[str, str]:
    """The keyword that lists the rows that a copy lacks, if it lacks any."""
    rows = ",".join(f"{first}-{last}" for first, last in sample.mask)
    return {"GATESCOPE_REMOVED_EVENTS": rows} if rows else {}


def write_with_populations(
    path: Path, sample: Sample, codes: Ints, names: Mapping[int, str], *, applied: bool = False
) -> Channel:
    """Write the copy, without the removed stretches, and return its new channel.

    ``codes`` has one for each row of the file, and ``names`` says what each code means. The
    values are the file's, unless the sample's matrix is to be ``applied``.
    """
    source, kept = sample.source, sample.kept(0, sample.source.n_events)
    name = unique_names([*(channel.name for channel in source.channels), POPULATION_CHANNEL])[-1]
    channel = Channel(name, name, 2 ** (max(names, default=0) + 1).bit_length())
    keywords = {f"GATESCOPE_POPULATION_{code}": text for code, text in names.items()}
    keywords |= removal_keywords(sample)
    path.parent.mkdir(parents=True, exist_ok=True)
    if applied:
        write_applied(path, replace(sample, normalisation=None), keywords, {channel: codes})
    elif isinstance(source, FcsData) and not source.packed:
        with atomic_write(path) as stream:
            write_extended(stream, source, channel, codes, keywords, kept)
    else:
        chunks = (
            np.column_stack([source.read(start, stop), codes[start:stop]])[kept[start:stop]]
            for start, stop in blocks(0, source.n_events)
        )
        described = {**source.keywords, **keywords}
        write_fcs(path, [*source.channels, channel], chunks, int(kept.sum()), described)
    return channel


def with_coded_gates(cohort: Cohort, name: str, sample: GatedSample, path: Path) -> GatedSample:
    """Copy the sample's file to ``path`` with a channel of codes, and gate the copy on it.

    Each combination of the listed gates gets a code, in an order that keeps a gate's codes
    together. A gate that overlaps others in a way that no order allows stays a list. The copy
    lacks the removed stretches, unless the sample has time gates for them.
    """
    summary = cohort.gating.summaries[name]
    listed = sorted(gate.path for gate in sample.gates.gates if isinstance(gate.shape, Listed))
    members = summary.members[:, [summary.paths.index(one) for one in listed]]
    none = np.zeros((1, len(listed)), np.bool_)  # Code 0, also of the events that are left out.
    patterns, codes = np.unique(np.vstack([members, none]), axis=0, return_inverse=True)
    names = {
        code: " and ".join("/".join(listed[at]) for at in np.flatnonzero(pattern)) or UNGATED
        for code, pattern in enumerate(patterns)
    }
    values = codes.ravel().astype(np.int32)[cohort.gating.first_pass(name).load_strata()]
    copied = as_counted(cohort, name)
    channel = write_with_populations(
        path, replace(copied, mask=()) if sample.time_gates else copied, values, names
    )
    axis = Axis(channel.name, Linear(-1, len(patterns) + 1))
    ranges = {}
    for one, column in zip(listed, patterns.T, strict=True):
        own = np.flatnonzero(column) if column.any() else np.array([len(patterns)])
        if own[-1] - own[0] < len(own):
            ranges[one] = Rectangle.in_units([axis], [own[0] - 0.5], [own[-1] + 0.5])
    gates = [replace(gate, shape=ranges.get(gate.path, gate.shape)) for gate in sample.gates.gates]
    hoisted = _outside_their_parents(cohort, name, gates, list(ranges))
    return replace(sample, source=open_fcs(path)[0], gates=replace(sample.gates, gates=hoisted))


def _outside_their_parents(
    cohort: Cohort, name: str, gates: list[Gate], coded: list[GatePath]
) -> tuple[Gate, ...]:
    """The gates, with those at the top that their parents, if there are any, do not hold whole."""
    summary = cohort.gating.summaries[name]
    places, members = {path: at for at, path in enumerate(summary.paths)}, summary.members

    def within_parent(path: GatePath) -> bool:
        own, parent = places[path], places.get(path[:-1])
        return parent is not None and bool(members[members[:, own], parent].all())

    loose = [path for path in coded if len(path) > 1 and not within_parent(path)]
    tops = [gate.path[0] for gate in gates if len(gate.path) == 1]
    names = unique_names([*tops, *(path[-1] for path in loose)])[len(tops) :]
    renamed = dict(zip(loose, names, strict=True))

    def moved(path: GatePath) -> GatePath:
        if path in renamed:
            return (renamed[path],)
        return (*moved(path[:-1]), path[-1]) if path else ()

    return with_paths(gates, moved)
