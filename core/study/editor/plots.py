"""One plot of a sample: a population's events on one or two axes, and the gates drawn there."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...cytometry.gates import Gate, GateSet
from ...cytometry.gating import bind
from ...cytometry.markers import is_scatter
from ...cytometry.shapes import Axis, Listed, Member, Not, Region, Shape, parts, with_parts
from ...errors import CannotAnswer
from ..cohort import Cohort
from ..counts import percents_of_parent
from ..gating_steps import Dimension, separating_markers
from ..storage.cache import digest
from .axes import (
    axis_name,
    channel_names,
    marker_axis,
    positions,
    same_scale,
    shared_matrix,
    shown_range,
    spread,
)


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

    def percent(self, gate: str) -> float:
        """A gate's share of its parent, or at the top, of all events. NaN where it has none."""
        if gate not in self.proposed and self.parent(gate):
            return percents_of_parent(self.cohort)[self.sample, gate]
        return 100 * self.count(gate) / (self.count(self.parent(gate)) or np.nan)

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
        strata = self.cohort.gating.raw_preview(self.sample)["strata"]
        if gate is None:
            return np.ones(len(strata), np.bool_)
        if gate in self.proposed:
            return self.members_of(self.proposed[gate], self.parent(gate))
        column = self.cohort.index.columns[self.sample][gate]
        return self.cohort.gating.summaries[self.sample].members[:, column][strata]

    def members_of(self, shape: Shape, parent: str | None) -> Bools:
        """Which events of the preview a gate of this shape would hold."""
        gating, sample = self.cohort.gating, self.sample
        known: dict[Shape, str] = {Member(gating.own_path(sample, g)): g for g in self.shapes}
        lists = {
            known[part]: self.members(known[part]) for part in parts(shape) if part in known
        } | {
            own.shape.key: SampleGates(self.cohort, sample).members(name)
            for name, own in gating.gates_of(sample).items()
            if isinstance(own.shape, Listed) and own.shape in parts(shape)
        }
        alone = with_parts(shape, lambda part: Listed(known[part]) if part in known else part)
        gate_set = GateSet((Gate(("",), alone),), shared_matrix(self.cohort, sample))
        bound = bind(gate_set, self.cohort.data.samples[sample].source)
        if not bound.gates or any(
            isinstance(p, Listed) and p.key not in lists for p in parts(alone)
        ):
            raise CannotAnswer(f"This shape cannot be applied to {sample}.")
        inside: Bools = bound.apply(gating.raw_preview(sample)["events"], lists)[0]
        return inside if isinstance(shape, Listed) else inside & self.members(parent)


@dataclass(frozen=True)
class GatePlot:
    """The events of ``parent`` on two axes, or on one for a histogram."""

    gates: SampleGates
    parent: str | None
    axes: tuple[Axis, ...]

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
    def dimensions(self) -> list[Dimension]:
        cohort, sample = self.gates.cohort, self.gates.sample
        return [
            Dimension(axis, name, positions(cohort, sample, axis, self.rows), *ends)
            for axis, name, ends in zip(self.axes, self.names, self.ranges, strict=True)
        ]

    def shows(self, shape: Shape | None) -> bool:
        """Whether a shape lies on this plot's axes. A range also shows across a plot of two."""
        region = drawn_region(shape)
        return region is not None and region.axes == self.axes[: len(region.axes)]

    @property
    def drawn(self) -> dict[str, Shape]:
        """The gates that lie on this plot."""
        return {
            g: shape for g, shape in self.gates.children(self.parent).items() if self.shows(shape)
        }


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
        return plot_on(gates, parent, list(dict.fromkeys(separating_markers(cohort, gate))))
    model, axes = usual
    markers = [axis_name(cohort, model, axis) for axis in axes]
    if own and [axis_name(cohort, sample, axis) for axis in own.axes] != markers:
        return GatePlot(gates, parent, own.axes)
    if not common:
        return plot_on(gates, parent, markers)
    return GatePlot(gates, parent, tuple(same_scale(cohort, a, model, sample) for a in axes))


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


def _usual_axes(cohort: Cohort, gate: str) -> tuple[str, tuple[Axis, ...]] | None:
    """A sample that draws the gate as most do, and its axes; None if most have no shape for it."""

    def find() -> tuple[str, tuple[Axis, ...]] | None:
        holders = [sample for sample in cohort.gated if gate in cohort.index.columns[sample]]
        regions = {s: drawn_region(cohort.gating.gates_of(s)[gate].shape) for s in spread(holders)}
        looks = {
            sample: region
            and tuple((axis_name(cohort, sample, a), a.transform) for a in region.axes)
            for sample, region in regions.items()
        }
        counts = Counter(looks.values())
        model = max(looks, key=lambda sample: counts[looks[sample]], default="")
        return (model, region.axes) if (region := regions.get(model)) else None

    return cohort.results.memo(("usual axes", gate), find)
