"""A sample's gating strategy: the plots that lead from all events to each population."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Bools, Floats
from ...cytometry.gating import Outline
from ...cytometry.scales import axis_ticks
from ...errors import CannotAnswer
from ..cohort import Cohort
from ..gating_steps import Dimension, Step, gating_steps, separating_markers

_MARKER_RANGE = (-0.15, 1.25)  # of a marker's scaling, which puts nearly all events in 0 to 1


@dataclass(frozen=True)
class PlotAxis:
    """An axis with the events' positions on it, and ticks labelled in the instrument's units."""

    title: str
    values: Floats
    low: float
    high: float
    ticks: Sequence[float]
    labels: Sequence[str]


@dataclass(frozen=True)
class PlottedGate:
    """A gate with its share of its parent. Without an ``outline``, its ``events`` are marked."""

    gate: str
    name: str
    share: float
    outline: Outline | None = None
    events: Bools | None = None


@dataclass(frozen=True)
class StrategyPlot:
    """One parent's events, with gates on them. ``source`` is the place of the parent's own plot."""

    title: str
    count: int
    x: PlotAxis
    y: PlotAxis | None
    weights: Floats
    gates: tuple[PlottedGate, ...]
    parent: str | None
    source: int | None = None


def strategy_plots(cohort: Cohort, sample: str, population: str = "") -> list[StrategyPlot]:
    """Each plot followed by those below it; with a ``population``, only those that lead to it."""
    counts, parents = cohort.gating.counts(sample), cohort.index.own_parents(sample)
    wanted = set(counts)
    if population:
        wanted, gate = set(), population if population in counts else None
        while gate:
            wanted.add(gate)
            gate = parents[gate]
    if not wanted:
        lacks = f"the gate {population}" if population else "gates"
        raise CannotAnswer(f"{sample} does not have {lacks}. Choose another sample, or gate it.")
    steps = gating_steps(cohort, sample)
    plots = [_drawn(cohort, sample, step) for step in steps if wanted & step.outlines.keys()]
    drawn = {gate for step in steps for gate in step.outlines}
    plots += [_marked(cohort, sample, gate) for gate in counts if gate in wanted - drawn]
    ordered: list[StrategyPlot] = []

    def below(parent: str | None) -> Iterator[StrategyPlot]:
        return (plot for plot in plots if plot.parent == parent)

    def visit(plot: StrategyPlot, source: int | None) -> None:
        place = len(ordered)
        ordered.append(replace(plot, source=source))
        for child in (child for one in plot.gates for child in below(one.gate)):
            visit(child, place)

    for plot in below(None):
        visit(plot, None)
    return ordered


def _drawn(cohort: Cohort, sample: str, step: Step) -> StrategyPlot:
    def axis(one: Dimension) -> PlotAxis:
        ticks = axis_ticks(one.axis.transform, one.low, one.high)
        return PlotAxis(one.title, one.values, one.low, one.high, *ticks)

    parent = cohort.index.own_parents(sample)[next(iter(step.outlines))]
    gates = tuple(
        replace(_plotted(cohort, sample, gate), outline=outline)
        for gate, outline in step.outlines.items()
    )
    x, y = axis(step.x), axis(step.y) if step.y else None
    return StrategyPlot(*_heading(cohort, sample, parent), x, y, step.weights, gates, parent)


def _marked(cohort: Cohort, sample: str, gate: str) -> StrategyPlot:
    """A label, an accepted node or a Boolean gate, on the markers that set it apart best."""
    preview, space = cohort.pipeline.preview(sample), cohort.pipeline.space
    members = dict(zip(preview.gates, preview.members, strict=True))
    parent = cohort.index.own_parents(sample)[gate]
    shown = members[parent] | members[gate] if parent else np.ones(len(preview.events), np.bool_)

    def axis(marker: str) -> PlotAxis:
        ticks, labels = space.ticks(marker, *_MARKER_RANGE)
        values = preview.events[shown, space.markers.index(marker)]
        return PlotAxis(marker, values, *_MARKER_RANGE, ticks.tolist(), labels)

    x, y = map(axis, separating_markers(cohort, gate))
    gates = (replace(_plotted(cohort, sample, gate), events=members[gate][shown]),)
    heading = _heading(cohort, sample, parent)
    return StrategyPlot(*heading, x, y, preview.weights[shown], gates, parent)


def _heading(cohort: Cohort, sample: str, parent: str | None) -> tuple[str, int]:
    if parent is None:
        return "All events", cohort.gating.summaries[sample].n_events
    return cohort.gating.own_path(sample, parent)[-1], cohort.gating.counts(sample)[parent]


def _plotted(cohort: Cohort, sample: str, gate: str) -> PlottedGate:
    _, whole = _heading(cohort, sample, cohort.index.own_parents(sample)[gate])
    share = cohort.gating.counts(sample)[gate] / whole if whole else 0.0
    return PlottedGate(gate, cohort.gating.own_path(sample, gate)[-1], share)
