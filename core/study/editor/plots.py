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
from ...cytometry.separation import separating_pair
from ...cytometry.shapes import Axis, Listed, Member, Not, Region, Shape, parts, with_parts
from ...errors import CannotAnswer
from ..cohort import Cohort
from ..gating_steps import Dimension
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
    """A sample's gates as they stand, or as they would with the ``proposed`` shapes."""

    cohort: Cohort
    sample: str
    proposed: Mapping[str, Shape] = field(default_factory=dict)

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        gates = self.cohort.gating.gates_of(self.sample)
        return {name: gate.shape for name, gate in gates.items()} | dict(self.proposed)

    def children(self, parent: str | None) -> dict[str, Shape]:
        parents = self.cohort.index.parents
        return {gate: shape for gate, shape in self.shapes.items() if parents.get(gate) == parent}

    def nearest(self, gate: str | None) -> str | None:
        """The gate, or its nearest ancestor that the sample has; None stands for all events."""
        while gate is not None and gate not in self.shapes:
            gate = self.cohort.index.parents.get(gate)
        return gate

    def key(self, gate: str | None) -> str:
        """Changes when the gate's events in the preview may have."""
        if gate in self.proposed:
            return digest(self.cohort.gating.first_pass(self.sample).key, gate, self.proposed)
        fingerprint = self.cohort.gating.fingerprint(self.sample, gate or "")
        return digest(self.cohort.data.samples[self.sample].events_key, fingerprint)

    def members(self, gate: str | None) -> Bools:
        """Which events of the preview are in a gate."""
        strata = self.cohort.gating.raw_preview(self.sample)["strata"]
        if gate is None:
            return np.ones(len(strata), np.bool_)
        if gate in self.proposed:
            return self.members_of(self.proposed[gate], self.cohort.index.parents.get(gate))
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
        return inside if isinstance(shape, Listed) else inside & self.members(self.nearest(parent))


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
    parent = gates.nearest(cohort.index.parents[gate])
    own, usual = drawn_region(gates.shapes.get(gate)), _usual_axes(cohort, gate)
    if own and (not common or usual is None):
        return GatePlot(gates, parent, own.axes)
    if usual is None:
        return marker_plot(gates, parent, separating_markers(cohort, gate))
    model, axes = usual
    markers = [axis_name(cohort, model, axis) for axis in axes]
    if own and [axis_name(cohort, sample, axis) for axis in own.axes] != markers:
        return GatePlot(gates, parent, own.axes)
    if not common:
        return marker_plot(gates, parent, markers)
    return GatePlot(gates, parent, tuple(same_scale(cohort, a, model, sample) for a in axes))


def marker_plot(gates: SampleGates, parent: str | None, markers: Sequence[str]) -> GatePlot:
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


def separating_markers(cohort: Cohort, gate: str) -> list[str]:
    """The two markers that set a gate apart from the rest of its parent, in all samples alike."""

    def find() -> list[str]:
        sizes = {name: cohort.gating.counts(name).get(gate, 0) for name in cohort.gated}
        # Imported gates decide, so that the plot stays as it is while the gate is edited.
        imported = [s for s in sizes if sizes[s] and cohort.gating.origins(s)[gate] == "imported"]
        holders = sorted(imported or filter(sizes.get, sizes), key=sizes.__getitem__)
        if not holders:
            return list(cohort.markers[:2])
        gates = SampleGates(cohort, holders[len(holders) // 2])
        events, inside = cohort.pipeline.preview(gates.sample).events, gates.members(gate)
        rest = gates.members(gates.nearest(cohort.index.parents[gate])) & ~inside
        pair = separating_pair([events[inside], events[rest]], len(cohort.markers))
        return [cohort.markers[place] for place in dict.fromkeys(pair)]

    return cohort.results.memory.get(("separating", cohort.markers, gate), find)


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
