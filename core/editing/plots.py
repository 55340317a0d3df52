"""The one model of a gate plot: a population's events on one or two axes, and the gates there.

Its events are those of the pipeline's stage *gate*: masked, compensated with the matrix that the
gates use, and not normalised. So an outline encloses the events that its gate counts.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..cohort import ALL_EVENTS, Cohort, cached
from ..counts import whole_of
from ..cytometry.markers import is_scatter
from ..cytometry.separation import separating_pair
from ..cytometry.shapes import Axis, Listed, Member, Not, Region, Shape, parts
from ..errors import CannotAnswer
from ..store.cache import digest
from .axes import (
    axis_name,
    channel_names,
    is_raw,
    marker_axis,
    positions,
    same_scale,
    shown_range,
    spread,
)
from .trial import preview_members, preview_test


def drawn_region(shape: Shape | None) -> Region | None:
    """The region of a gate that can be drawn; None for a label, a Boolean gate or a box in 3D."""
    region = shape.shape if isinstance(shape, Not) else shape
    return region if isinstance(region, Region) and len(region.axes) <= 2 else None


@dataclass(frozen=True)
class SampleGates:
    """A sample's gates as they stand, or as they would with the ``proposed`` shapes.

    ``parents`` and ``counts`` are those of the proposed gates, where they are known.
    """

    cohort: Cohort
    sample: str
    proposed: Mapping[str, Shape] = field(default_factory=dict)
    parents: Mapping[str, str | None] = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        gates = self.cohort.gating.gates_of(self.sample)
        return {name: gate.shape for name, gate in gates.items()} | dict(self.proposed)

    def name(self, gate: str | None) -> str:
        """A gate's own name in this sample."""
        return self.cohort.gating.own_path(self.sample, gate)[-1] if gate else "All events"

    def children(self, parent: str | None) -> dict[str, Shape]:
        return {gate: shape for gate, shape in self.shapes.items() if self.parent(gate) == parent}

    def parent(self, gate: str) -> str | None:
        """The gate within which this sample has a gate, or would get it."""
        own = self._own_parents
        return own[gate] if gate in own else self.nearest(self.cohort.index.parents.get(gate))

    def lineage(self, gate: str | None) -> list[str]:
        """A gate's ancestors from the top, and the gate itself."""
        return [] if gate is None else [*self.lineage(self.parent(gate)), gate]

    @cached_property
    def _own_parents(self) -> dict[str, str | None]:
        return self.cohort.index.own_parents(self.sample) | dict(self.parents)

    def nearest(self, gate: str | None) -> str | None:
        """The gate, or its nearest ancestor that the sample has; None stands for all events."""
        while gate is not None and gate not in self.shapes:
            gate = self.cohort.index.parents.get(gate)
        return gate

    def count(self, gate: str | None) -> int:
        """The events in a gate. If a proposed one's are not known, they are estimated."""
        summary = self.cohort.gating.summaries[self.sample]
        if gate is None:
            return summary.n_events
        if gate in self.counts:
            return self.counts[gate]
        if gate in self.proposed:
            return self.estimate(self.proposed[gate], self.parent(gate))
        return int(summary.counts[self.cohort.index.columns[self.sample][gate]])

    def whole(self, gate: str) -> str | None:
        """The gate of which a gate is a share; None for all events."""
        return (
            self.parent(gate) if gate in self.proposed else whole_of(self.cohort, self.sample, gate)
        )

    def percent(self, gate: str) -> float:
        """A gate's share of its `whole`; NaN if that is empty."""
        return 100 * self.count(gate) / (self.count(self.whole(gate)) or np.nan)

    def share(self, gate: str, parent: str | None = "") -> str:
        """The `percent` in words, which name the whole unless it is ``parent``."""
        percent, whole = self.percent(gate), self.whole(gate)
        digits = np.format_float_positional(percent, 3, unique=False, fractional=False, trim="-")
        of = f" of {self.cohort.index.short[whole] if whole else ALL_EVENTS}" * (whole != parent)
        return "–" if np.isnan(percent) else f"{digits}%{of}"

    def estimate(self, shape: Shape, parent: str | None) -> int:
        """About how many events a gate of this shape would hold; exact for a small sample."""
        weights = self.cohort.gating.raw_preview(self.sample)["weights"]
        return round(float(weights[self.members_of(shape, parent)].sum()))

    def key(self, gate: str | None) -> str:
        """Changes when the gate's events in the preview may have."""
        if gate and gate in self.proposed:
            shape = self.proposed[gate]
            built_on = None if drawn_region(shape) else self.proposed
            return digest(self.key(self.parent(gate)), shape, built_on)
        fingerprint = self.cohort.gating.fingerprint(self.sample, gate or "")
        return digest(self.cohort.data.samples[self.sample].events_key, fingerprint)

    def members(self, gate: str | None) -> Bools:
        """Which events of the preview are in a gate."""
        if gate and gate in self.proposed:
            return self.members_of(self.proposed[gate], self.parent(gate))
        return preview_members(self.cohort, self.sample, gate)

    def members_of(self, shape: Shape, parent: str | None) -> Bools:
        """Which events of the preview a gate of this shape would hold."""
        cohort, sample, used = self.cohort, self.sample, list(parts(shape))
        paths = {cohort.gating.own_path(sample, gate): gate for gate in self.shapes}
        known = {path: self.members(gate) for path, gate in paths.items() if Member(path) in used}
        lists = {
            own.shape.key: preview_members(cohort, sample, gate)
            for gate, own in cohort.gating.gates_of(sample).items()
            if isinstance(own.shape, Listed) and own.shape in used
        }
        within = self.members(None if isinstance(shape, Listed) else parent)
        try:
            return preview_test(cohort, sample, shape, within, known | lists)
        except (KeyError, ValueError):  # It lacks a gate, a list or a channel.
            raise CannotAnswer(f"This shape cannot be applied to {sample}.") from None


@dataclass(frozen=True, eq=False)
class GatePlot:
    """The events of ``parent`` on two axes, or on one for a histogram.

    Attributes
    ----------
    only
        The gates to outline, if not all that lie on these axes.
    marked
        A gate whose events are shown in colour.
    members
        Which events of the preview that gate holds, if ``gates`` cannot say.
    """

    gates: SampleGates
    parent: str | None
    axes: tuple[Axis, ...]
    only: tuple[str, ...] | None = None
    marked: str = ""
    members: Bools | None = None

    @property
    def sides(self) -> range:
        return range(len(self.axes))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(axis_name(self.gates.cohort, self.gates.sample, axis) for axis in self.axes)

    @cached_property
    def ranges(self) -> tuple[tuple[float, float], ...]:
        return tuple(shown_range(self.gates.cohort, self.gates.sample, axis) for axis in self.axes)

    @cached_property
    def key(self) -> str:
        """Changes when the plot's events or axes do."""
        return digest(self.gates.key(self.parent), self.axes, self.ranges)

    @cached_property
    def scales_key(self) -> str:
        """Changes when a position on the plot comes to mean another value."""
        return digest(self.axes)

    @cached_property
    def rows(self) -> Ints:
        """The plot's events, as rows of the preview."""
        return np.flatnonzero(self.gates.members(self.parent))

    @cached_property
    def weights(self) -> Floats:
        return self.gates.cohort.gating.raw_preview(self.gates.sample)["weights"][self.rows]

    @cached_property
    def values(self) -> list[Floats]:
        """The events' positions on each axis."""
        return [positions(self.gates.cohort, self.gates.sample, a, self.rows) for a in self.axes]

    @cached_property
    def marked_events(self) -> Bools | None:
        """Which of the plot's events the ``marked`` gate holds."""
        if not self.marked:
            return None
        return (self.gates.members(self.marked) if self.members is None else self.members)[
            self.rows
        ]

    def shares(self, side: int, positions: Floats) -> Floats:
        """Positions on an axis, as shares of the plot's side."""
        low, high = self.ranges[side]
        return (positions - low) / (high - low)

    def counts(self, bins: int, events: Bools | None = None) -> Floats:
        """The events in each bin (up × across). Those beyond an end pile up, as on a cytometer."""
        own = (np.nan_to_num(self.shares(at, self.values[at]).clip(0, 1)) for at in self.sides)
        places = [np.minimum(shares * bins, bins - 1).astype(np.intp) for shares in own]
        shape, weights = (bins,) * len(places), self.weights * (1 if events is None else events)
        cells = np.ravel_multi_index(places[::-1], shape)
        return np.bincount(cells, weights, bins ** len(shape)).astype(float).reshape(shape)

    def heights(self, bins: int) -> Floats:
        """A histogram's curve, and the marked gate's. A pile at an edge does not set the scale."""
        layers = [None, self.marked_events][: 1 + bool(self.marked)]
        counts = np.array([self.counts(bins, events) for events in layers])
        return np.minimum(counts / (counts[0, 1:-1].max() or counts.max() or 1), 1.1)

    def shows(self, shape: Shape | None) -> bool:
        """Whether a shape lies on this plot's axes. A range also shows across a plot of two."""
        region = drawn_region(shape)
        return region is not None and region.axes == self.axes[: len(region.axes)]

    def can_show(self, region: Region) -> bool:
        """Whether a region is on this plot's values, if on other scales."""

        def values(axes: Sequence[Axis]) -> list[tuple[str, bool]]:
            cohort, sample = self.gates.cohort, self.gates.sample
            return [(axis_name(cohort, sample, a), is_raw(cohort, sample, a)) for a in axes]

        return values(region.axes) == values(self.axes[: len(region.axes)])

    @cached_property
    def drawn(self) -> dict[str, Shape]:
        """The gates that are outlined on this plot."""
        children = self.gates.children(self.parent)
        wanted = children.keys() if self.only is None else self.only
        return {g: shape for g, shape in children.items() if g in wanted and self.shows(shape)}

    def showing(self, gate: str) -> "GatePlot":
        """The plot with a gate's events in colour, if it has no outline to show them by."""
        shape = self.gates.shapes.get(gate)
        return replace(self, marked=gate) if shape is not None and not drawn_region(shape) else self


def gating_steps(gates: SampleGates, leading_to: str = "") -> Iterator[GatePlot]:
    """The plots down the hierarchy, each followed by those below it; or only those to one gate.

    A label, an accepted node or a Boolean gate is marked, on the markers that set it apart best.
    """
    steps: dict[str | None, dict[object, list[str]]] = {}
    for gate, shape in gates.shapes.items():
        region = drawn_region(shape)
        siblings = steps.setdefault(gates.whole(gate), {})
        siblings.setdefault(region.axes if region else gate, []).append(gate)
    lineage = [leading_to] if leading_to else list(gates.shapes)
    while leading_to and (above := gates.whole(lineage[-1])):
        lineage.append(above)

    def below(parent: str | None) -> Iterator[GatePlot]:
        for own in steps.get(parent, {}).values():
            if set(own).isdisjoint(lineage):
                continue
            if region := drawn_region(gates.shapes[own[0]]):
                yield GatePlot(gates, parent, region.axes, tuple(own))
            else:
                yield replace(_apart(gates, parent, own[0]), only=(), marked=own[0])
            for gate in own:
                yield from below(gate)

    return below(None)


def gate_plot(gates: SampleGates, gate: str, *, common: bool = False) -> GatePlot:
    """The plot on which a gate is drawn, or would be if the sample had it.

    With ``common``, it has the scales that most samples draw the gate on, so that plots compare.
    """
    cohort, sample = gates.cohort, gates.sample
    parent = gates.parent(gate)
    own, usual = drawn_region(gates.shapes.get(gate)), _usual_axes(cohort, gate)
    if own and (not common or usual is None):
        return GatePlot(gates, parent, own.axes)
    if usual is None:
        return _apart(gates, parent, gate)
    model, axes = usual
    markers = [axis_name(cohort, model, axis) for axis in axes]
    if own and [axis_name(cohort, sample, axis) for axis in own.axes] != markers:
        return GatePlot(gates, parent, own.axes)
    if not common:
        return plot_on(gates, parent, markers)
    axes = tuple(same_scale(cohort, axis, model, sample) for axis in axes)
    if own:  # The scales are the others', but the values stay those that the gate was drawn on.
        pairs = zip(axes, own.axes, strict=True)
        axes = tuple(replace(a, channel=b.channel, compensation=b.compensation) for a, b in pairs)
    return GatePlot(gates, parent, axes)


def plot_on(gates: SampleGates, parent: str | None, markers: Sequence[str]) -> GatePlot:
    """A population on these markers: on the axes of a child that is drawn there, if one is."""
    cohort, sample = gates.cohort, gates.sample
    for region in filter(None, map(drawn_region, gates.children(parent).values())):
        if [axis_name(cohort, sample, axis) for axis in region.axes] == list(markers):
            return GatePlot(gates, parent, region.axes)
    return GatePlot(gates, parent, tuple(marker_axis(cohort, sample, m) for m in markers))


def first_markers(cohort: Cohort, sample: str) -> list[str]:
    """Where gating begins: forward and side scatter, or else the first two markers."""
    scatter = [name for name in channel_names(cohort, sample) if is_scatter(name)]
    scatter.sort(key=lambda name: not name.endswith("-A"))
    pair = [next((name for name in scatter if name[0].upper() == way), "") for way in "FS"]
    return pair if all(pair) else list(cohort.markers[:2])


@cached
def separating_markers(cohort: Cohort, gate: str) -> tuple[str, str]:
    """The two markers that set a gate apart best, or else the populations, alike in all samples."""
    sizes = {name: cohort.gating.counts(name).get(gate, 0) if gate else 1 for name in cohort.gated}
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
    markers = telling_markers(cohort, gate)
    events = preview.events[:, list(map(cohort.markers.index, markers))]
    x, y = separating_pair([events[rows] for rows in groups], len(markers))
    return markers[x], markers[y]


def telling_markers(cohort: Cohort, gate: str) -> list[str]:
    """All markers; but a discovered population is not told by a state that it happens to be in."""
    types = [m for m in cohort.markers if m in cohort.gating.type_markers.get(gate, ())]
    return types if len(types) > 1 else list(cohort.markers)


def _apart(gates: SampleGates, parent: str | None, gate: str) -> GatePlot:
    return plot_on(gates, parent, list(dict.fromkeys(separating_markers(gates.cohort, gate))))


@cached
def _usual_axes(cohort: Cohort, gate: str) -> tuple[str, tuple[Axis, ...]] | None:
    """A sample that draws the gate as most do, and its axes; None if most have no shape for it."""
    holders = [sample for sample in cohort.gated if gate in cohort.index.columns[sample]]
    regions = {s: drawn_region(cohort.gating.gates_of(s)[gate].shape) for s in spread(holders)}
    looks = {
        sample: region and tuple((axis_name(cohort, sample, a), a.transform) for a in region.axes)
        for sample, region in regions.items()
    }
    counts = Counter(looks.values())
    model = max(looks, key=lambda sample: counts[looks[sample]], default="")
    return (model, region.axes) if (region := regions.get(model)) else None
