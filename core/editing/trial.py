"""A sample with gates that it does not have yet: on its preview, and on all its events."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Bools, Floats
from ..cohort import Cohort, CurrentGates, GateEdit, Sample, blocks, open_gates
from ..cytometry.gates import Origin
from ..cytometry.regions import region_test
from ..cytometry.shapes import AllOf, GatePath, Listed, Member, Not, Region, Shape
from ..threads import thread_map
from .axes import positions


def with_shapes(sample: Sample, shapes: Mapping[GatePath, Shape], origin: Origin) -> Sample:
    """The sample as it would be if these shapes were accepted."""
    edits = (GateEdit("set", path, shape, origin=origin) for path, shape in shapes.items())
    return replace(sample, edits=(*sample.edits, *edits))


def preview_members(cohort: Cohort, sample: str, gate: str | None) -> Bools:
    """Which events of the sample's preview are in one of its gates; all of them for None."""
    strata = cohort.gating.raw_preview(sample)["strata"]
    if gate is None:
        return np.ones(len(strata), bool)
    return cohort.gating.summaries[sample].members[:, cohort.index.columns[sample][gate]][strata]


def gate_events(cohort: Cohort, sample: str, gate: str) -> Bools:
    """Which rows of the file one of the sample's gates holds."""
    members = cohort.gating.summaries[sample].members[:, cohort.index.columns[sample][gate]]
    return np.append(members, False)[cohort.gating.first_pass(sample).load_strata()]


def preview_test(
    cohort: Cohort, sample: str, shape: Shape, parent: Bools, gates: Mapping[Any, Bools]
) -> Bools:
    """Which events of the preview a shape takes from its ``parent``.

    ``gates`` has the events of each gate that it uses by the path, and of each list by the key.
    """
    rows = np.flatnonzero(parent)

    def test(part: Shape) -> Bools:
        if isinstance(part, Member | Listed):
            return gates[part.path if isinstance(part, Member) else part.key][rows]
        if isinstance(part, Not):
            return ~test(part.shape)
        if isinstance(part, Region):
            with np.errstate(all="ignore"):
                return region_test(part)([positions(cohort, sample, a, rows) for a in part.axes])
        verdicts = np.array([test(one) for one in part.shapes], bool).reshape(-1, len(rows))
        return np.all(verdicts, axis=0) if isinstance(part, AllOf) else np.any(verdicts, axis=0)

    inside = np.zeros(len(parent), bool)
    if len(rows):
        inside[rows] = test(shape)
    return inside


def exact_counts(
    cohort: Cohort, sample: str, shapes: Mapping[GatePath, Shape]
) -> dict[GatePath, int]:
    """The events that each of the sample's gates would hold; under ``()``, all its events."""
    current = tried_gates(cohort, sample, shapes, "automatic")
    source, kept = cohort.data.samples[sample].source, _kept(cohort, sample)

    def count(rows: tuple[int, int]) -> list[int]:
        members = current.apply(source.read(*rows), rows[0])
        return [int(np.count_nonzero(row & kept[slice(*rows)])) for row in members]

    counts = np.sum(list(thread_map(count, blocks(0, source.n_events))), axis=0).tolist()
    paths = (gate.path for gate in current.bound.gates)
    return {(): int(kept.sum()), **dict(zip(paths, counts, strict=True))}


def events_within(
    cohort: Cohort, sample: str, shapes: Mapping[GatePath, Shape], path: GatePath
) -> Iterator[Floats]:
    """The events of one gate as the file holds them, a block at a time from all over the run."""
    current = tried_gates(cohort, sample, shapes)
    source, kept = cohort.data.samples[sample].source, _kept(cohort, sample)
    row = [gate.path for gate in current.bound.gates].index(path)
    ranges = blocks(0, source.n_events)
    for at in np.random.default_rng(cohort.settings.seed).permutation(len(ranges)):
        events = source.read(*ranges[at])
        yield events[current.apply(events, ranges[at][0])[row] & kept[slice(*ranges[at])]]


def tried_gates(
    cohort: Cohort, sample: str, shapes: Mapping[GatePath, Shape], origin: Origin = "edited"
) -> CurrentGates:
    """The sample's gates with these shapes. An automatic one's threshold follows its control."""
    own = with_shapes(cohort.data.samples[sample], shapes, origin)
    return open_gates(own, cohort.decisions.file)


def _kept(cohort: Cohort, sample: str) -> Bools:
    total = cohort.data.samples[sample].source.n_events
    if cohort.gating.summaries[sample].n_events == total:
        return np.ones(total, bool)
    return cohort.gating.first_pass(sample).load_strata() >= 0
