"""Figures of gate plots: a sample's strategy, backgating, and one plot across samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase

import numpy as np

from ..arrays import Bools
from ..cohort import Cohort
from ..editing import GatePlot, SampleGates, drawn_region, gate_plot, gating_steps
from ..errors import CannotAnswer
from .panels import BLUE, RED, Panel, draw_panels, events_remark
from .paper import GREY, Sheet, in_style

_SHARES = "Percentages are of the plot's events."
_ROOM = 45, 54  # The millimetres that a plot usually takes, with its heading.
_LEAST_SCALE = 0.66  # at which its text can still be read


def strategy(cohort: Cohort, sample: str, population: str) -> Sheet:
    """A sample's plots down its hierarchy; with a ``population``, only those that lead to it."""
    panels = _steps(cohort, sample, population)
    return draw_panels(f"Gating strategy of {sample}", panels, [_about(cohort, sample), _SHARES])


def fitted_strategy(
    cohort: Cohort, sample: str, width: float, height: float
) -> tuple[bytes, float]:
    """The strategy as SVG, for a room of so many millimetres; and how wide it is to be printed."""

    def scale(columns: int, plots: int) -> float:
        return min(width / (columns * _ROOM[0]), height / (-(-plots // columns) * _ROOM[1]), 1)

    with in_style():
        panels = _steps(cohort, sample, "")
        most = int(width / _LEAST_SCALE / _ROOM[0]) * int(height / _LEAST_SCALE / _ROOM[1])
        shown, notes = panels[:most], [_about(cohort, sample), _SHARES]
        notes += [f"There is no room for {len(panels) - most} more plots."] * (len(panels) > most)
        columns = 5 if len(shown) == 5 else max((4, 5, 6), key=lambda n: scale(n, len(shown)))
        sheet = draw_panels(f"Gating strategy of {sample}", shown, notes, columns)
        return sheet.saved("svg"), min(sheet.width, width, sheet.width * height / sheet.height)


def backgating(cohort: Cohort, sample: str, population: str) -> Sheet:
    """The plots that lead to a population, with its events and those that each gate costs it."""
    steps, panels = _steps(cohort, sample, population), []
    gates = steps[0].plot.gates
    for step in steps:
        plot, lost = step.plot, lost_events(step.plot, population)
        layers = [(lost, BLUE), (gates.members(population)[plot.rows], RED)]
        remarks = [(text, GREY) for text, _ in step.remarks]
        panels.append(replace(step, layers=layers, remarks=remarks))
    notes = [
        _about(cohort, sample),
        f"Red: the {gates.count(population):,} events of {gates.name(population)}.",
        "Blue: events that the plot's gate leaves out, and that every later gate would keep.",
    ]
    return draw_panels(
        f"Backgating of {gates.name(population)} in {sample}", panels, [*notes, _SHARES]
    )


def lost_events(plot: GatePlot, population: str) -> Bools:
    """The events that this plot's gate alone keeps out of a population further down.

    There are none to tell where a later gate has no outline, and so holds only its own events.
    """
    gates = plot.gates
    lineage = gates.lineage(population)
    later = lineage[len(gates.lineage(plot.parent)) + 1 :]
    if not later or not all(drawn_region(gates.shapes[gate]) for gate in later):
        return np.zeros(len(plot.rows), bool)
    kept = np.all([gates.members_of(gates.shapes[gate], plot.parent) for gate in later], axis=0)
    return np.asarray(kept & ~gates.members(population))[plot.rows]


def grid(cohort: Cohort, groups: Mapping[str, str], population: str, notes: Sequence[str]) -> Sheet:
    """A gate's plot in each sample of ``groups``, whose values say what to write below its name."""
    panels = []
    for sample, group in groups.items():
        plot = gate_plot(SampleGates(cohort, sample), population, common=True).showing(population)
        if not plot.marked and population not in plot.drawn:  # It was drawn on other scales.
            plot = gate_plot(plot.gates, population)
        rejected = (sample, population) in cohort.gating.rejected
        said = ", ".join(filter(None, [group, *_states(cohort, sample), "rejected" * rejected]))
        remarks = [(said, GREY)] * bool(said)
        remarks.append(
            events_remark(plot, f" of {plot.gates.name(plot.parent)}" * bool(plot.parent))
        )
        panels.append(_marking(Panel(plot, sample, remarks)))
    inks = list(dict.fromkeys(gate for panel in panels for gate in panel.plot.drawn))
    panels = [replace(panel, inks=inks) for panel in panels]
    return draw_panels(
        f"{cohort.index.short[population]} across samples", panels, [*notes, _SHARES]
    )


def _steps(cohort: Cohort, sample: str, population: str) -> list[Panel]:
    gates = SampleGates(cohort, sample)
    if not gates.shapes or (population and population not in gates.shapes):
        lacks = f"the gate {population}" if population else "gates"
        raise CannotAnswer(f"{sample} does not have {lacks}. Choose another sample, or gate it.")
    plots = list(gating_steps(gates, population))
    sources = {gate: at for at, one in enumerate(plots) for gate in one.only or [one.marked]}
    panels = []
    for place, plot in enumerate(plots):
        source = sources.get(plot.parent or "")
        remarks = [events_remark(plot, "" if source is None else f", from {_letter(source)}")]
        panel = Panel(plot, gates.name(plot.parent), remarks, letter=_letter(place))
        panels.append(_marking(replace(panel, follows=source == place - 1)))
    return panels


def _marking(panel: Panel) -> Panel:
    """The panel, with the events and the share of a gate that has no outline in red."""
    plot = panel.plot
    if plot.marked_events is None:
        return panel
    label = f"{plot.gates.name(plot.marked)} {plot.gates.share(plot.marked, plot.parent)}"
    return replace(
        panel, remarks=[*panel.remarks, (label, RED)], layers=[(plot.marked_events, RED)]
    )


def _states(cohort: Cohort, sample: str) -> list[str]:
    states = {
        "with automatic gates": cohort.gating.automatic(sample),
        "without unsteady stretches": cohort.data.samples[sample].mask,
    }
    return list(filter(states.get, states))


def _about(cohort: Cohort, sample: str) -> str:
    name = sample + " (simulated)" * cohort.data.simulated
    return ", ".join([name, *_states(cohort, sample)]) + "."


def _letter(place: int) -> str:
    before, last = divmod(place, len(ascii_uppercase))
    return (_letter(before - 1) if before else "") + ascii_uppercase[last]
