"""A sample's gating as a cytometrist drew it: each plot, its parent's events and its outlines."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..cytometry.compensation import find_channel
from ..cytometry.gating import BoundGates, Outline, bind
from ..cytometry.separation import separating_pair
from ..cytometry.shapes import Axis
from .cohort import Cohort


@dataclass(frozen=True)
class Dimension:
    """One axis of a plot, with the events' positions on it."""

    axis: Axis
    title: str
    values: Floats
    low: float
    high: float


@dataclass(frozen=True)
class Step:
    """Sibling gates that share their channels. ``y`` is None for ranges on a histogram."""

    parent: str | None
    x: Dimension
    y: Dimension | None
    weights: Floats
    outlines: dict[str, Outline]


def gating_steps(cohort: Cohort, sample: str) -> list[Step]:
    """The plots down the hierarchy; labels, accepted nodes and Boolean gates have none."""
    source, gate_set = cohort.data.samples[sample].source, cohort.gating.gate_set(sample)
    bound = cohort.results.memo(("bound", sample), lambda: bind(gate_set, source))
    summary, columns = cohort.gating.summaries[sample], cohort.index.columns[sample]
    plots: dict[tuple[str | None, Axis, Axis | None], dict[str, Outline]] = {}
    parents = cohort.index.own_parents(sample)
    for gate in cohort.gating.counts(sample):
        if outline := bound.outline(summary.paths[columns[gate]]):
            plots.setdefault((parents[gate], outline.x, outline.y), {})[gate] = outline
    preview, steps = cohort.gating.raw_preview(sample), []
    for (parent, x, y), outlines in plots.items():
        events, weights = preview["events"], preview["weights"]
        if parent:
            inside = summary.members[:, columns[parent]][preview["strata"]]
            events, weights = events[inside], weights[inside]
        first, *second = _dimensions(cohort, sample, bound, events, [x, y], outlines)
        steps.append(Step(parent, first, next(iter(second), None), weights, outlines))
    return steps


def _dimensions(
    cohort: Cohort,
    sample: str,
    bound: BoundGates,
    events: Floats,
    axes: list[Axis | None],
    outlines: dict[str, Outline],
) -> Iterator[Dimension]:
    channels = cohort.data.samples[sample].source.channels
    for place, axis in enumerate(filter(None, axes)):
        values = bound.values(events, axis)
        low, high = axis.limits
        if not np.isfinite([low, high]).all():
            corners = np.concatenate([outline.vertices[:, place] for outline in outlines.values()])
            low, high = _extent(values[np.isfinite(values)], corners[np.isfinite(corners)])
        column = find_channel(axis.channel, [channel.name for channel in channels])
        label = "" if column is None or axis.ratio else channels[column].label
        yield Dimension(axis, label or axis.channel, values, low, high)


def _extent(values: Floats, corners: Floats) -> tuple[float, float]:
    """Nearly all events, and the gates' corners unless they lie far beyond them."""
    shown = values if len(values) else np.append(corners, 0)
    low, high = np.percentile(shown, [0.1, 99.9])
    span = (high - low) or 1.0
    near = corners[(corners > low - span) & (corners < high + span)]
    return float(near.min(initial=low) - span / 25), float(near.max(initial=high) + span / 25)


def separating_markers(cohort: Cohort, gate: str) -> tuple[str, str]:
    """The two markers that set a gate apart best, or else the populations, alike in all samples."""

    def find() -> tuple[str, str]:
        sizes = {
            name: cohort.gating.counts(name).get(gate, 0) if gate else 1 for name in cohort.gated
        }
        filled = list(filter(sizes.get, sizes))
        # Samples whose gate was edited come last, so that a plot stays as it is during an edit.
        untouched = [name for name in filled if cohort.gating.origins(name).get(gate) != "edited"]
        holders = sorted(untouched or filled, key=sizes.__getitem__) or [cohort.samples[0]]
        preview = cohort.pipeline.preview(holders[len(holders) // 2])
        members = dict(zip(preview.gates, preview.members, strict=True))
        groups = [members[name] for name in cohort.populations if name in members]
        if gate in members:
            around = members.get(cohort.index.parents[gate] or "", True)
            groups = [members[gate], around & ~members[gate]]
        x, y = separating_pair([preview.events[rows] for rows in groups], len(cohort.markers))
        return cohort.markers[x], cohort.markers[y]

    return cohort.results.memo(("separating markers", gate), find)
