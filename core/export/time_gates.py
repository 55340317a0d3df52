"""A sample's removed stretches as gates on its time, for programs that read the whole file."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..cohort import Cohort, Sample, blocks, cached
from ..cytometry.gates import Gate
from ..cytometry.markers import time_column
from ..cytometry.names import unique_names
from ..cytometry.shapes import Axis, Not, Rectangle, Shape

TIME_GATE = "Steady run"
# Events of one tick of the clock cannot be parted. So many of a sample may change sides by that.
_MOST_TIED = 0.002


@cached
def as_counted(cohort: Cohort, name: str) -> Sample:
    """The sample, whose mask also holds the stretches that its label file marks as removed."""
    sample = cohort.data.samples[name]
    marked = sample.gates.open(sample.source).mask if sample.gates and sample.has_labels else ()
    return replace(sample, mask=tuple(sorted({*sample.mask, *marked})))


def time_gates(sample: Sample, taken: Iterable[str]) -> tuple[Gate, ...] | None:
    """Gates, each within the one before, that keep all but the removed stretches.

    None if the file's clock cannot tell those apart: it is missing, coarse, or starts again.
    The gates are nested and not combined, since FlowJo 11 imports no Boolean gate. Their names
    avoid those ``taken``.
    """
    source, column = sample.source, time_column(sample.source.channels)
    if not sample.mask or column is None:
        return None if sample.mask else ()
    times = np.concatenate(
        [source.read(*rows)[:, column].copy() for rows in blocks(0, source.n_events)]
    )
    ticks, tick, events = np.unique(np.nan_to_num(times), return_inverse=True, return_counts=True)
    kept = sample.kept(0, source.n_events)
    gone = 2 * np.bincount(tick, kept) < events
    runs = np.flatnonzero(np.diff(gone, prepend=False, append=False)).reshape(-1, 2)
    if (
        not 0 < len(runs) <= len(sample.mask)
        or np.sum(gone[tick] == kept) > _MOST_TIED * kept.sum()
    ):
        return None
    edges = np.concatenate([[-np.inf], (ticks[:-1] + ticks[1:].astype(float)) / 2, [np.inf]])
    axis = Axis(source.channels[column].name)

    def between(first: int, stop: int) -> Rectangle:
        return Rectangle((axis,), (float(edges[first]),), (float(edges[stop]),))

    start, stop = gone.argmin(), len(gone) - gone[::-1].argmin()
    left = int(events[start:stop].sum())
    steps: list[tuple[Shape, int]] = [(between(int(start), int(stop)), left)] * bool(
        gone[0] or gone[-1]
    )
    for first, after in (run for run in runs.tolist() if start < run[0] < stop):
        left -= int(events[first:after].sum())
        steps.append((Not(between(first, after)), left))
    names = unique_names([*taken, *[TIME_GATE] * len(steps)])[-len(steps) :]
    return tuple(Gate(tuple(names[: at + 1]), *step) for at, step in enumerate(steps))
