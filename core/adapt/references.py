"""The gated samples that gates are taken from, their plots, and which more are worth gating."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
import scipy

from ..arrays import Bools, Floats, Ints
from ..cohort import Cohort, Results, cached
from ..cytometry.gates import Gate
from ..cytometry.markers import marker_key
from ..cytometry.shapes import Axis, GatePath, Listed, Region, axes_of, parts
from ..editing import (
    axis_name,
    bare_axis,
    channel_names,
    is_raw,
    positions,
    preview_members,
    same_scale,
)
from ..errors import CannotAnswer, InputError
from ..lookup import only
from ..store.cache import digest
from ..transfer import marker_quantiles, reference_ensemble

PLOT_EVENTS = 6000
"""Of a parent: enough to place a valley, and few enough to take a millisecond."""
SAMPLE_EVENTS = 3000
"""Of a whole sample, for its drift and its distance from a reference."""
MOST_CANDIDATES = 16
"""With more references than this, the transfer picks those that are compared with a sample."""
_DISTANCE_BINS = 24
PlotKey = tuple[str | None, tuple[Axis, ...]]
"""A parent, and the axes on which its events are shown."""
_STAGE = "Comparing the samples"


@dataclass(frozen=True)
class PlotPositions:
    """Events × axes of a parent with their weights, and of the whole sample.

    ``outside`` marks those of ``everything`` that are not in the parent.
    """

    points: Floats
    weights: Floats
    everything: Floats
    outside: Bools


@dataclass(frozen=True, eq=False)
class Reference:
    """A sample, of this study or another, whose gates have a shape.

    Attributes
    ----------
    name
        What the user knows it by.
    unused
        Gates of the sample that may not be taken.
    fidelity
        For a gate that was learnt from a label, its F1 against that label.
    """

    name: str
    cohort: Cohort
    sample: str
    unused: frozenset[str] = frozenset()
    fidelity: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def gates(self) -> dict[str, Gate]:
        """The gates that can be taken, each after those that it is built on."""
        gating = self.cohort.gating
        gates, columns = gating.gates_of(self.sample), gating.index.columns[self.sample]
        return {
            name: gates[name]
            for name in sorted(gates, key=columns.__getitem__)
            if name not in self.unused
            and (self.sample, name) not in gating.excluded
            and not is_listed(gates[name])
        }

    @property
    def results(self) -> Results:
        return self.cohort.results

    @cached_property
    def parents(self) -> dict[str, str | None]:
        return self.cohort.index.own_parents(self.sample)

    @cached_property
    def names(self) -> dict[GatePath, str]:
        """The name of the gate at each of its own paths."""
        return {gate.path: name for name, gate in self.cohort.gating.gates_of(self.sample).items()}

    @cached_property
    def key(self) -> str:
        own = self.cohort.gating.first_pass(self.sample).key
        return digest(self.name, own, list(self.gates), self.fidelity)

    @cached(key=lambda self: self.key)
    def plots(self) -> dict[PlotKey, PlotPositions]:
        """The events behind each of its gates."""
        keys = dict.fromkeys(
            (self.parents[name], region.axes)
            for name, gate in self.gates.items()
            for region in regions_of(gate)
        )
        return dict(zip(keys, _plots(self.cohort, self.sample, tuple(keys)), strict=True))

    def axes_in(self, cohort: Cohort, sample: str, axes: Sequence[Axis]) -> tuple[Axis, ...]:
        """Its axes in another sample, matched by marker. `CannotAnswer` if one is lacking."""
        return tuple(_axis_in(cohort, sample, axis, self.cohort, self.sample) for axis in axes)

    def fits(self, cohort: Cohort, sample: str) -> float:
        """The share of its gates whose markers another sample has."""

        def has(gate: Gate) -> bool:
            try:
                self.axes_in(cohort, sample, axes_of(gate.shape))
            except CannotAnswer:
                return False
            return True

        return sum(map(has, self.gates.values())) / max(len(self.gates), 1)

    def distance(self, cohort: Cohort, sample: str) -> float:
        """The mean Hellinger distance from another sample on the markers that it is gated on."""
        found, own = [], dict[Axis, Floats]()
        for (_, axes), plot in self.plots().items():
            own |= dict(zip(axes, plot.everything.T, strict=True))
        for axis, values in own.items():
            try:
                (theirs,) = self.axes_in(cohort, sample, [axis])
            except CannotAnswer:
                continue
            found.append(_hellinger(values, whole_sample(cohort, sample, theirs)))
        return float(np.mean(found)) if found else 1.0


def matching_marker(marker: str, names: Collection[str]) -> str | None:
    """The marker among ``names`` in any spelling, or sharing a channel as in ``CD3-IgD``."""
    if marker in names:
        return marker
    key = marker_key(marker)
    same = only(name for name in names if marker_key(name) == key)
    return same or only(n for n in names if key in _pooled(n) or marker_key(n) in _pooled(marker))


def is_listed(gate: Gate) -> bool:
    """Whether the gate is a list of one sample's events, which no other sample can take."""
    return any(isinstance(part, Listed) for part in parts(gate.shape))


def regions_of(gate: Gate) -> list[Region]:
    return [part for part in parts(gate.shape) if isinstance(part, Region)]


def plot_positions(
    cohort: Cohort, sample: str, inside: Bools, axes: Sequence[Axis]
) -> PlotPositions:
    """Some of the preview's events that are ``inside`` a parent, on these axes."""
    rows = _spaced(np.flatnonzero(inside), PLOT_EVENTS)
    points = np.column_stack([positions(cohort, sample, axis, rows) for axis in axes])
    known = np.isfinite(points).all(axis=1)
    weights = cohort.gating.raw_preview(sample)["weights"][rows]
    everything = np.column_stack([whole_sample(cohort, sample, axis) for axis in axes])
    outside = ~inside[_even_rows(cohort, sample)]
    return PlotPositions(points[known], weights[known], everything, outside)


@cached(key=lambda cohort, sample, axis: (cohort.gating.first_pass(sample).key, axis))
def whole_sample(cohort: Cohort, sample: str, axis: Axis) -> Floats:
    """The positions of some events that were drawn without regard to gates."""
    rows = _even_rows(cohort, sample)
    return np.nan_to_num(positions(cohort, sample, axis, rows), posinf=0, neginf=0)


@cached(
    key=lambda cohort, sample, keys: (
        cohort.gating.first_pass(sample).key,
        [(cohort.index.columns[sample].get(parent or ""), axes) for parent, axes in keys],
    ),
    stage=_STAGE,
    quiet=True,
)
def _plots(cohort: Cohort, sample: str, keys: tuple[PlotKey, ...]) -> list[PlotPositions]:
    inside = partial(preview_members, cohort, sample)
    return [plot_positions(cohort, sample, inside(parent), axes) for parent, axes in keys]


def candidates(cohort: Cohort, sample: str, references: Sequence[Reference]) -> list[Reference]:
    """The references that are worth comparing with a sample."""
    if len(references) <= MOST_CANDIDATES:
        return list(references)
    if references[0].cohort is not cohort:
        return [references[at] for at in _spaced(np.arange(len(references)), MOST_CANDIDATES)]
    offered = {one.sample: one for one in references}
    places = reference_ensemble(cohort).candidates(
        sample_quantiles(cohort, sample),
        {place for place, name in enumerate(cohort.references) if name not in offered},
    )
    return [offered[cohort.references[place]] for place in places] or [references[0]]


def sample_quantiles(cohort: Cohort, sample: str) -> Floats:
    """The sample's `marker_quantiles`, from events that were drawn without regard to gates."""
    raw, pipeline = cohort.gating.raw_preview(sample), cohort.pipeline
    rows = _even_rows(cohort, sample)
    events = pipeline.space.scale(pipeline.reader(sample).linear(raw["events"][rows]))
    return marker_quantiles(events, np.ones(len(rows)))


def worth_gating(cohort: Cohort, n: int = 3) -> list[str]:
    """Up to ``n`` samples whose gates, with those there are, leave no sample far from all."""
    return coverage_table(cohort, n)["sample"].tolist()


def coverage_table(cohort: Cohort, count: int) -> pd.DataFrame:
    """`worth_gating`, with the samples that each would be the nearest reference of."""
    if count < 1:
        raise InputError("`count`", f"{count} is no number of samples", "Ask for one or more.")
    samples = (*cohort.samples, *(s for s in cohort.joint.references if s in cohort.borrowed))
    distances = sample_distances(cohort.joint, samples)
    given = [samples.index(name) for name in cohort.joint.references]
    chosen = medoids(distances, count, given)
    nearest = np.array([*given, *chosen])[distances[:, [*given, *chosen]].argmin(axis=1)]
    covered = [
        [samples[at] for at in np.flatnonzero(nearest == one) if at != one] for one in chosen
    ]
    rows = [
        (samples[at], len(own), ", ".join(own)) for at, own in zip(chosen, covered, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["sample", "covers", "covered_samples"])
    return table.sort_values("covers", ascending=False, kind="stable", ignore_index=True)


def sample_distances(cohort: Cohort, samples: Sequence[str]) -> Floats:
    """Samples × samples: the mean gap between their markers' deciles, as the transfer ranks by."""

    found = cohort.results.for_each(samples, partial(_deciles, cohort), stage=_STAGE)
    rows = np.array([one.ravel() for one in found.values()])
    return scipy.spatial.distance.cdist(rows, rows, "cityblock") / rows.shape[1]


def medoids(distances: Floats, count: int, given: Sequence[int] = ()) -> list[int]:
    """The further medoids, by partitioning around medoids (Kaufman and Rousseeuw, 1990).

    Distances are squared, so that a small batch far from the rest gets one of its own.
    """
    costs = distances**2

    def best(others: Sequence[int]) -> int:
        left = costs[:, [*given, *others]].min(axis=1, initial=costs.max())
        totals = np.minimum(costs, left[:, None]).sum(axis=0)
        totals[[*given, *others]] = np.inf
        return int(totals.argmin())

    chosen: list[int] = []
    for _ in range(min(count, len(costs) - len(given))):
        chosen.append(best(chosen))
    for _ in range(3 * len(chosen)):
        chosen = [*chosen[1:], best(chosen[1:])]
    return chosen


@cached
def _axis_in(cohort: Cohort, sample: str, axis: Axis, origin: Cohort, drawn_on: str) -> Axis:
    if axis.ratio:
        return same_scale(cohort, axis, "", sample)
    marker = axis_name(origin, drawn_on, axis)
    marker = matching_marker(marker, channel_names(cohort, sample)) or marker
    raw = is_raw(origin, drawn_on, axis)
    bare = bare_axis(cohort, sample, marker, compensated=not raw)
    return replace(axis, channel=bare.channel, compensation=bare.compensation)


def _even_rows(cohort: Cohort, sample: str) -> Ints:
    return _spaced(np.flatnonzero(cohort.gating.raw_preview(sample)["uniform"]), SAMPLE_EVENTS)


def _spaced(rows: Ints, most: int) -> Ints:
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def _pooled(name: str) -> set[str]:
    """The markers of a channel that carries several; a pulse's letter, as in FSC-H, is none."""
    pieces = re.split(r"[-/+_ ]+", name)
    return set(map(marker_key, pieces)) if min(map(len, pieces)) > 2 else set()


def _hellinger(ours: Floats, theirs: Floats) -> float:
    both = np.concatenate([ours, theirs])
    centre, spread = both.mean(), both.std() + 1e-12
    bins = ((both - centre) / spread / 6 + 0.5).clip(0, 1 - 1e-9) * _DISTANCE_BINS
    one, other = (
        np.bincount(part.astype(int), minlength=_DISTANCE_BINS) / len(part)
        for part in np.split(bins, [len(ours)])
    )
    return float(np.sqrt(max(1 - np.sqrt(one * other).sum(), 0)))


@cached(key=lambda cohort, sample: cohort.pipeline.events_key(sample), stage=_STAGE)
def _deciles(cohort: Cohort, sample: str) -> Floats:
    return sample_quantiles(cohort, sample)
