"""One plot of a sample, with the references' gates brought onto its axes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..cohort import Cohort
from ..cytometry.redraw import AxisChange, on_axes, transposed, with_coordinates
from ..cytometry.shapes import Axis, Region
from ..cytometry.transforms import Identity, Linear
from ..editing import axis_name
from ..errors import CannotAnswer
from .profiles import PlotEvents
from .references import PlotPositions, Reference, regions_of
from .voting import AdaptedPlot, GatedPlot, adapt_plot

Part = tuple[str, int]
"""A gate, and the place of one of its regions. Only a Boolean gate has more than one."""
_FILLED, _LEAST_FILLED = 1 / 1.4, 1 / 3
"""The share of a plot that the events fill where the axis has no ends, and at the least."""
_FAR = (-1.0, 2.0)


@dataclass(frozen=True)
class Plot:
    """A sample's parent events, in coordinates that run from 0 to 1 across the plot.

    Attributes
    ----------
    axes
        The sample's axes, on which its gates lie.
    scales
        The axes on which densities are compared.
    """

    cohort: Cohort
    sample: str
    axes: tuple[Axis, ...]
    scales: tuple[Axis, ...]
    origin: Floats
    width: Floats
    positions: PlotPositions

    @classmethod
    def of(
        cls, cohort: Cohort, sample: str, axes: tuple[Axis, ...], own: PlotPositions, *, boxes: bool
    ) -> "Plot":
        """With ``boxes``, all gates are rectangles, which hold the same events on any scale."""
        scales = tuple(_legible(cohort, sample, axis) if boxes else axis for axis in axes)
        low, high = np.percentile(_rescaled(own.everything, axes, scales), [0.2, 99.8], axis=0)
        limits, spread = np.array([axis.limits for axis in scales]), high - low
        whole = limits[:, 1] - limits[:, 0]
        width = np.where(
            np.isinf(whole), spread / _FILLED, np.minimum(whole, spread / _LEAST_FILLED)
        )
        width = np.where(width > 0, width, 1.0)
        origin = np.where(width == whole, limits[:, 0], (low + high - width) / 2)
        return cls(cohort, sample, axes, scales, origin, width, own)

    @property
    def limits(self) -> Floats:
        own = (np.array([axis.limits for axis in self.scales]).T - self.origin) / self.width
        return np.array([*own.T, (-np.inf, np.inf)][:2])

    def events(self, own: PlotPositions, axes: Sequence[Axis]) -> PlotEvents:
        """Positions on any sample's ``axes`` for the same markers, in the plot's coordinates."""

        def convert(values: Floats) -> Floats:
            inside = (_rescaled(values, axes, self.scales) - self.origin) / self.width
            flat = np.full((len(inside), 2 - len(axes)), 0.5)
            return np.hstack([inside.clip(*_FAR), flat])

        return PlotEvents(convert(own.points), own.weights, convert(own.everything), own.outside)

    def enter(self, region: Region) -> Region:
        """A region on any scales of the plot's markers, in its coordinates."""
        return with_coordinates(
            on_axes(region, self.scales), lambda at, x: (x - self.origin[at]) / self.width[at]
        )

    def leave(self, region: Region) -> Region:
        """A region in the plot's coordinates, on the sample's axes."""
        scaled = with_coordinates(region, lambda at, x: x * self.width[at] + self.origin[at])
        return on_axes(scaled, self.axes)

    def adapt(
        self, wanted: Sequence[Part], distances: Mapping[Reference, float]
    ) -> tuple[AdaptedPlot, list[tuple[str, ...]]]:
        """The regions as the references would draw them here, and who was used for each."""
        drawn = {one: self.drawn(one, wanted, far) for one, far in distances.items()}
        plots = {one.name: plot for one, plot in drawn.items() if plot}
        if not any(len(plot.regions) == len(wanted) for plot in plots.values()):
            raise CannotAnswer("No reference has this gate on the same markers.")
        target = self.events(self.positions, self.axes)
        found = adapt_plot(wanted, list(plots.values()), target, limits=self.limits)
        voters = [list(plots)[voter] for voter in found.voters]
        return found, [tuple(n for n in voters if part in plots[n].regions) for part in wanted]

    def order_of(self, reference: Reference, region: Region) -> slice | None:
        """How a reference's axes are the plot's: as they are, exchanged, or not at all."""
        try:
            axes = reference.axes_in(self.cohort, self.sample, region.axes)
        except CannotAnswer:
            return None
        ours = [(axis.channel, axis.ratio) for axis in self.axes]
        theirs = [(axis.channel, axis.ratio) for axis in axes]
        return next((s for s in (slice(None), slice(None, None, -1)) if theirs[s] == ours), None)

    def drawn(self, reference: Reference, wanted: Sequence[Part], far: float) -> GatedPlot | None:
        """Those of the regions that a reference has on the same markers, with its events."""
        regions: dict[Hashable, Region] = {}
        events, parent = None, None
        for gate, place in wanted:
            own = regions_of(reference.gates[gate]) if gate in reference.gates else []
            order = self.order_of(reference, own[place]) if place < len(own) else None
            if order is None or (events and reference.parents[gate] != parent):
                continue
            region = transposed(own[place]) if order.step else own[place]
            regions[gate, place] = self.enter(region)
            if events is None:
                parent = reference.parents[gate]
                seen = reference.plots()[parent, own[place].axes]
                seen = replace(
                    seen, points=seen.points[:, order], everything=seen.everything[:, order]
                )
                events = self.events(seen, region.axes)
        return GatedPlot(regions, events, far) if events else None


def _legible(cohort: Cohort, sample: str, axis: Axis) -> Axis:
    """The axis, or the cohort's scale in place of a linear one that would hide the valleys."""
    marker = axis_name(cohort, sample, axis)
    if not isinstance(axis.transform, Identity | Linear) or marker not in cohort.markers:
        return axis
    transform = cohort.pipeline.space.transforms[cohort.markers.index(marker)]
    if isinstance(transform, Identity | Linear):
        return axis
    with np.errstate(all="ignore"):
        low, high = transform.apply(axis.transform.invert(np.array(axis.limits))).tolist()
    limits = (low, high) if np.isfinite([*axis.limits, low, high]).all() else (-np.inf, np.inf)
    return replace(axis, transform=transform, limits=limits)


def _rescaled(values: Floats, old: Sequence[Axis], new: Sequence[Axis]) -> Floats:
    columns = zip(values.T, map(AxisChange, old, new), strict=True)
    return np.column_stack(
        [x if c.same_scale else np.nan_to_num(c.convert(x)).clip(*c.new.limits) for x, c in columns]
    )
