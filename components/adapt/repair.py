"""The proposed repair of one gate, before and after. Review and the Gates page both show it."""

from dataclasses import replace
from functools import partial

from dash import html

from ...core.adapt import Repair, repairs_proposal, suggest_repair
from ...core.cohort import Cohort
from ...core.editing import SampleGates, gate_plot
from ...core.errors import CannotAnswer
from ...core.store.cache import digest
from ..changes import Edit, saving
from ..page import Chart, Children, Plot, View
from ..plots.density import EventPlot, event_data, event_plots
from ..plots.gate_plots import outlined_plot
from ..plots.theme import showing
from ..widgets import button, go, row


def repair_button(sample: str, gate: str) -> Children:
    return go("Suggest a repair", key="m", repair=digest(sample, gate), sample=sample, gate=gate)


def _repair(cohort: Cohort, view: View) -> Repair:
    sample, gate = view.get("sample", ""), view.get("gate", "")
    asked = view.get("repair") == digest(sample, gate)
    if not (asked and sample in cohort.samples and gate in cohort.index.paths):
        raise CannotAnswer("")
    return suggest_repair(cohort, sample, gate)


def _chart(cohort: Cohort, view: View) -> Chart:
    repair = _repair(cohort, view)
    plots = [
        _plot(cohort, repair, after=after) for after in (False, True)[: 1 + bool(repair.changed)]
    ]
    name = cohort.index.short[repair.gate]
    figure = showing(event_plots(plots, columns=3, row_height=250), repair.sample, name, "repair")
    own = {"sample": repair.sample, "gate": repair.gate, "proposal": _identity(repair)}
    caption = row(
        html.Span([html.B(f"{name} in {repair.sample}: "), repair.text]),
        button("Save the repair", "repair", argument=own, key="s", primary=True)
        if repair.changed
        else None,
        go("Close", key="x", repair=None),
    )
    return Chart(figure, partial(event_data, plots), caption)


def _plot(cohort: Cohort, repair: Repair, *, after: bool) -> EventPlot:
    gate = repair.gate
    gates = SampleGates(cohort, repair.sample, repair.shapes if after else {})
    plot = replace(gate_plot(gates, gate), only=(gate, *repair.changed)).showing(gate)
    if after and gate in repair.events:
        rows = cohort.gating.raw_preview(repair.sample)["rows"]
        plot = replace(plot, marked=gate, members=repair.events[gate][rows])
    count = repair.proposed_count if after else repair.count
    size = f"{count:,} events" if after or gate in gates.shapes else "no gate"
    return outlined_plot(plot, f"{'After' if after else 'Now'}: {size}")


def _identity(repair: Repair) -> str:
    return digest(repair.shapes, repair.events)


def _save(cohort: Cohort, asked: dict[str, str]) -> Edit:
    repair = suggest_repair(cohort, asked["sample"], asked["gate"])
    if _identity(repair) != asked["proposal"]:
        raise CannotAnswer("The gates have changed since this was proposed, so nothing was saved.")
    return Edit(repairs_proposal(cohort, [repair]), {"repair": None})


REPAIR = Plot("repair", _chart, "Repair", needs=(_repair,), uses=("sample", "gate", "repair"))
"""It shows from a press of `repair_button` until another gate is opened."""
SAVE_REPAIR = saving(_save)
