"""A sample with gates that it does not have yet: on its preview, and on all its events."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats
from ..cohort import Cohort, CurrentGates, GateEdit, Sample, blocks, open_gates
from ..cytometry.gates import Origin
from ..cytometry.regions import region_test
from ..cytometry.shapes import AllOf, GatePath, Listed, Member, Not, Region, Shape
from ..editing import positions
from ..threads import thread_map


def with_shapes(sample: Sample, shapes: Mapping[GatePath, Shape], origin: Origin) -> Sample:
    """The sample as it would be if these shapes were accepted."""
    edits = (GateEdit("set", path, shape, origin=origin) for path, shape in shapes.items())
    return replace(sample, edits=(*sample.edits, *edits))


def preview_test(
    cohort: Cohort, sample: str, shape: Shape, parent: Bools, gates: Mapping[GatePath, Bools]
) -> Bools:
    """Which events of the preview a shape takes from its ``parent``; it may use other ``gates``."""
    rows = np.flatnonzero(parent)

    def test(part: Shape) -> Bools:
        if isinstance(part, Member):
            return gates[part.path][rows]
        if isinstance(part, Not):
            return ~test(part.shape)
        if isinstance(part, Region):
            with np.errstate(all="ignore"):
                return region_test(part)([positions(cohort, sample, a, rows) for a in part.axes])
        if isinstance(part, Listed):
            raise TypeError("a list of events has no shape to test")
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
    current = _opened(cohort, sample, shapes)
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
    current = _opened(cohort, sample, shapes)
    source, kept = cohort.data.samples[sample].source, _kept(cohort, sample)
    row = [gate.path for gate in current.bound.gates].index(path)
    ranges = blocks(0, source.n_events)
    for at in np.random.default_rng(cohort.settings.seed).permutation(len(ranges)):
        events = source.read(*ranges[at])
        yield events[current.apply(events, ranges[at][0])[row] & kept[slice(*ranges[at])]]


def _opened(cohort: Cohort, sample: str, shapes: Mapping[GatePath, Shape]) -> CurrentGates:
    own = with_shapes(cohort.data.samples[sample], shapes, "automatic")
    return open_gates(own, cohort.decisions.file)


def _kept(cohort: Cohort, sample: str) -> Bools:
    total = cohort.data.samples[sample].source.n_events
    if cohort.gating.summaries[sample].n_events == total:
        return np.ones(total, bool)
    return cohort.gating.first_pass(sample).load_strata() >= 0
