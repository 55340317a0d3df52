"""A control tube beside its sample. It passes through that sample's gates, with its matrix.

It is no sample of the study, and so never a reference, never flagged and never compared.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from ..cohort import Cohort, DrawnGates, Tubes, cached, for_a_control, require_alike
from ..counts import likely_backgrounds
from ..editing import GatePlot, SampleGates, axis_name, drawn_region, gate_plot
from ..errors import CannotAnswer
from ..notes import listing

_TUBES = ["tube", "kind", "marker", "events", "samples"]
_COUNTS = ["tube", "population", "count", "percent_of_parent", "percent_in_sample"]
_NONE = (
    "No tube is taken for an FMO, isotype or unstained control. Say so in the file's name, or in a "
    "column 'type' of the sample sheet."
)


@cached
def study_tubes(cohort: Cohort) -> Tubes:
    return Tubes(cohort.data.snapshot)


@cached
def tubes_of(cohort: Cohort, sample: str) -> list[str]:
    """The tubes that set the sample's thresholds, and then the others that go with it."""
    if sample not in cohort.data.snapshot.inventory.samples:
        return []
    used = (tube for one in cohort.data.samples[sample].thresholds for tube in one.tubes)
    return [n for n in dict.fromkeys([*used, *study_tubes(cohort).beside(sample)]) if n != sample]


def control_options(cohort: Cohort) -> list[str]:
    """What a threshold can follow: the kinds of tube, unstimulated samples, and single tubes."""
    kinds = study_tubes(cohort).kinds
    return [*dict.fromkeys(kinds.values()), *likely_backgrounds(cohort), *kinds]


def controls_table(cohort: Cohort, sample: str = "") -> pd.DataFrame:
    """See `Study.controls`."""
    if sample:
        return _counts(cohort, cohort.gating.find_sample(sample))
    tubes, opened = study_tubes(cohort), cohort.data.snapshot.inventory.samples
    rows = [
        (
            *(name, kind, ", ".join(tubes.lacking[name]), opened[name].source.n_events),
            ", ".join(one for one in cohort.samples if name in tubes_of(cohort, one)),
        )
        for name, kind in tubes.kinds.items()
    ]
    table = pd.DataFrame(rows, columns=_TUBES)
    table.attrs["notes"] = [] if rows else [_NONE]
    return table


@dataclass(frozen=True, eq=False)
class _TubePlot(GatePlot):
    """A tube's events on the plot of its sample."""

    model: GatePlot | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.model.names if self.model else ()

    @cached_property
    def ranges(self) -> tuple[tuple[float, float], ...]:
        return self.model.ranges if self.model else ()


class Beside(NamedTuple):
    """A gate's plot in a sample and in each of its tubes; and why a tube is not shown."""

    gate: str
    plots: dict[str, GatePlot]
    notes: list[str]


def control_plots(cohort: Cohort, sample: str, gate: str) -> Beside:
    """If ``gate`` has no outline, the last gate on a marker that the tubes are about is shown."""
    gates, tubes = SampleGates(cohort, sample), study_tubes(cohort)
    if not (tubes.kinds or tubes_of(cohort, sample)):
        raise CannotAnswer(_NONE)
    if not (regions := {g: one for g, s in gates.shapes.items() if (one := drawn_region(s))}):
        raise CannotAnswer(f"{sample} has no gate with an outline to show its controls in.")
    if gate not in regions:
        about = {m for tube in tubes_of(cohort, sample) for m in tubes.lacking.get(tube, ())}
        about |= {one.marker for one in cohort.data.samples[sample].thresholds}
        on = (g for g in regions if about & {axis_name(cohort, sample, a) for a in regions[g].axes})
        gate = [next(iter(regions)), *on][-1]
    plots, notes = {sample: (model := gate_plot(gates, gate))}, []
    for tube in tubes_of(cohort, sample):
        try:
            own = _gated(cohort, sample, tube)
            if gate not in own.shapes:
                raise CannotAnswer("it lacks a channel, or a gate above is a list of events")
            plots[tube] = _TubePlot(own, model.parent, model.axes, model=model)
        except CannotAnswer as reason:
            notes.append(f"{tube} is not shown: {reason}.")
    return Beside(gate, plots, notes)


@cached
def _gated(cohort: Cohort, sample: str, tube: str) -> SampleGates:
    """The gates of a cohort in which the tube stands in the sample's place, under its name."""
    own, other = cohort.data.samples[sample], cohort.data.snapshot.inventory.samples[tube]
    require_alike(own, other)
    gates = cohort.gating.gate_set(sample)
    gates = replace(gates, compensation=gates.compensation or own.compensation)
    carried = DrawnGates(sample, for_a_control(gates))
    other = replace(other, name=sample, gates=carried, compensation=own.compensation)
    found = cohort.with_data(replace(cohort.data, samples={**cohort.data.samples, sample: other}))
    if sample not in found.samples:
        raise CannotAnswer("its events cannot be read")
    return SampleGates(found, sample)


def _counts(cohort: Cohort, sample: str) -> pd.DataFrame:
    gates, rows, notes = SampleGates(cohort, sample), list[tuple[object, ...]](), []
    if not gates.shapes:
        raise CannotAnswer(f"{sample} has no gates to pass its controls through. Gate it first.")
    for tube in tubes_of(cohort, sample):
        try:
            own = _gated(cohort, sample, tube)
        except CannotAnswer as reason:
            notes.append(f"{tube} is left out: {reason}.")
            continue
        shared = [gate for gate in gates.shapes if gate in own.shapes]
        rows += [(tube, g, own.count(g), own.percent(g), gates.percent(g)) for g in shared]
        if others := [cohort.index.short[g] for g in gates.shapes if g not in shared]:
            notes.append(f"{listing(others)}: No shape that can be applied to {tube}.")
    table = pd.DataFrame(rows, columns=_COUNTS)
    table.attrs["notes"] = notes if rows or notes else [f"No control tube goes with {sample}."]
    return table
