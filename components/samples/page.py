"""Samples: one patient's events and gates."""

from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
from dash import html

from ...core.cohort import SURE, Cohort
from ...core.counts import UNMASKED, count_table
from ...core.editing import SampleGates, gating_steps, separating_markers
from ...core.errors import CannotAnswer
from ..page import Block, Chart, Children, Page, Plot, View
from ..patient.tile import REPORT, REPORT_ACTIONS
from ..plots.density import EventPlot, event_data, event_plots
from ..plots.gate_plots import STEP_PIXELS, marker_plot, outlined_plot
from ..plots.theme import GREY, gate_colours, showing
from ..selection import chosen_sample, listed_sample, why_absent
from ..widgets import (
    axis_pickers,
    badge,
    facts,
    gate_label,
    go,
    link,
    muted,
    optional_picker,
    row,
    sample_picker,
)
from .controls import CONTROLS

_MOST_PLOTS = 60
_COLUMNS = {"count": "Events", "percent_of_parent": "% parent", "percent_of_total": "% total"}
_SHOWN = ("sample", "gate", "other")


def _controls(cohort: Cohort, view: View) -> Children:
    return row(
        sample_picker(cohort.samples, listed_sample(view, cohort.samples)),
        *axis_pickers(cohort, view, width=150),
        optional_picker(view, "other", "Compare with", cohort.samples),
    )


def _hierarchy(cohort: Cohort, view: View) -> Children:
    sample = chosen_sample(cohort, view)
    samples = _compared(cohort, view)
    about = [_about(cohort, name, named=len(samples) > 1) for name in samples]
    table = count_table(cohort)
    table = table[table["sample"].isin(samples)].set_index(["population", "sample"], drop=False)
    if table.empty:
        offer = row(
            go("Draw gates", page="gates", sample=sample),
            go("Propose gates", page="tree", sample=sample),
            go("Estimate proportions", page="proportions"),
        )
        return [*about, muted("This sample has no gates."), offer]
    known = [(name, title) for name, title in _COLUMNS.items() if table[name].notna().any()]
    columns = dict(known if len(samples) == 1 else known[:2])
    head = [html.Tr([html.Th(text) for text in ("Gate", *[*columns.values()] * len(samples))])]
    if len(samples) > 1:
        names = [html.Th(name, colSpan=len(columns), className="sample") for name in samples]
        head.insert(0, html.Tr([html.Th(), *names]))
    rows = []
    for gate in (gate for gate in cohort.gates if gate in table.index):
        chosen, path = gate == view.get("gate"), cohort.index.paths[gate]
        title = link(gate_label(cohort, gate, path[-1]), gate=None if chosen else gate)
        cells = [html.Td(title, style={"paddingLeft": 5 + 7 * (len(path) - 1)})]
        for name in samples:
            found = table.loc[gate, name] if (gate, name) in table.index else None
            cells += [html.Td(_number(cohort, found, column)) for column in columns]
        rows.append(html.Tr(cells, className="selected" if chosen else ""))
    gates = html.Table([html.Thead(head), html.Tbody(rows)], className="plain")
    return [*about, html.Div(gates, className="scrolls")]


def _compared(cohort: Cohort, view: View) -> list[str]:
    """The selected sample, and the one that it is compared with, if any."""
    samples = [chosen_sample(cohort, view), view.choice("other", cohort.samples, "")]
    return list(dict.fromkeys(filter(None, samples)))


def _about(cohort: Cohort, sample: str, *, named: bool) -> Children:
    about = {"Sample": sample} if named else {}
    about["Events"] = f"{cohort.gating.summaries[sample].n_events:,}"
    about |= {str(column): value for column, value in cohort.sheet.loc[sample].items() if value}
    return facts(about, small=True)


def _number(cohort: Cohort, gate: pd.Series | None, column: str) -> Children:
    """One number of a sample's gate; below the count, what qualifies it."""
    if gate is not None and column == "percent_of_parent":
        gates, name = SampleGates(cohort, gate["sample"]), gate["population"]
        if gate["count"] and gates.whole(name) != (parent := cohort.index.parents[name]):
            return gates.share(name, parent)
    if gate is None or pd.isna(gate[column]):
        return "–"
    if column != "count":
        return _percent(gate[column])
    parts: list[Children] = [f"{gate['count']:,}"]
    if pd.notna(stored := gate["stored_count"]) and stored != gate.get(UNMASKED, gate["count"]):
        parts.append(html.Div(f"workspace: {stored:,}", className="muted small"))
    if pd.notna(confidence := gate.get("confidence")):
        tone = "good" if confidence >= SURE else "warning"
        parts.append(html.Div(badge(f"auto, {confidence:.0%} sure", tone)))
    elif gate["automatic"]:
        parts.append(html.Div(badge("automatic")))
    if (gate["sample"], gate["population"]) in cohort.gating.rejected:
        parts.append(html.Div(badge("rejected", "bad")))
    return parts


def _percent(value: float) -> str:
    return np.format_float_positional(value, 3, unique=False, fractional=False, trim="-")


def _axes(cohort: Cohort, view: View, gate: str) -> tuple[str, str]:
    """The chosen markers, or else those that show the gate best."""
    x, y = separating_markers(cohort, gate)
    return view.choice("x", cohort.markers, x), view.choice("y", cohort.markers, y)


def _coloured(
    cohort: Cohort, sample: str, gates: list[str], axes: tuple[str, str], title: str
) -> EventPlot:
    preview, counts = cohort.pipeline.preview(sample), cohort.gating.counts(sample)
    colours = gate_colours(cohort)
    present = sorted((gate for gate in gates if gate in counts), key=lambda gate: -counts[gate])
    members = preview.members[[preview.gates.index(gate) for gate in present]]
    groups = [(gate, rows, colours[gate]) for gate, rows in zip(present, members, strict=True)]
    others = ("others", members.sum(axis=0) == 0, GREY)
    return marker_plot(cohort, sample, axes, title, [others, *groups])


def _events(cohort: Cohort, view: View) -> Chart:
    sample = chosen_sample(cohort, view)
    gate, samples = view.choice("gate", cohort.gates, ""), _compared(cohort, view)
    usual = dict.fromkeys([*cohort.populations, *sorted(cohort.gating.automatic(sample))])
    gates = [gate] if gate else list(usual)
    axes = _axes(cohort, view, gate)
    plots = []
    for name in samples:
        preview, counts = cohort.pipeline.preview(name), cohort.gating.counts(name)
        everything = [("all events", np.ones(len(preview.events), np.bool_), None)]
        plots.append(marker_plot(cohort, name, axes, f"{name}: all events", everything))
        what = cohort.index.short[gate] if gate else "populations"
        size = f", {counts[gate]:,} events" if gate in counts else ""
        size = size if any(gate in counts for gate in gates) else " (not gated)"
        plots.append(_coloured(cohort, name, gates, axes, f"{name}: {what}{size}"))
    figure = showing(event_plots(plots, columns=2, width=760), *samples, what, *axes)
    caption = [why_absent(cohort, view.get("other", "")), _caption(cohort, sample)]
    return Chart(figure, partial(event_data, plots), " ".join(caption).strip())


def _gating(cohort: Cohort, view: View) -> Chart:
    sample = chosen_sample(cohort, view)
    gates, short = SampleGates(cohort, sample), cohort.index.short
    if not gates.shapes:
        raise CannotAnswer(f"{sample} has no gates. The Tree page can propose some.")
    steps, plots = list(islice(gating_steps(gates), _MOST_PLOTS + 1)), []
    for step in steps[:_MOST_PLOTS]:
        title = short[step.parent] if step.parent else "All events"
        if step.marked:
            title = f"{short[step.marked]}, {gates.share(step.marked)}"
        plots.append(outlined_plot(step, title, view.get("gate", "")))
    caption = (
        "A gate without an outline is shown in colour, on the markers that set it apart best. "
    )
    caption *= any(step.marked for step in steps)
    caption += "Click a further gate in the list to see it. " * (len(steps) > _MOST_PLOTS)
    figure = event_plots(plots, columns=4, row_height=STEP_PIXELS, title=sample)
    figure = showing(figure, sample, "gating")
    return Chart(figure, partial(event_data, plots), caption + _caption(cohort, sample))


def _caption(cohort: Cohort, sample: str) -> str:
    shown = len(cohort.gating.raw_preview(sample)["rows"])
    events = cohort.gating.summaries[sample].n_events
    if shown == events:
        return ""
    return (
        f"Drawn from {shown:,} of {events:,} events, weighted to show rare gates. Counts use all."
    )


PAGE = Page(
    name="samples",
    title="Samples",
    question="What does this patient look like?",
    reading="The arrow keys go from sample to sample. Click a gate to see it among the rest.",
    tiles=(
        Block("controls", _controls, reads=("sample", "x", "y", "other"), partial=True),
        REPORT,
        Block("hierarchy", _hierarchy, "Gates", uses=_SHOWN, span=4, partial=True),
        Plot("events", _events, "Events", uses=(*_SHOWN, "x", "y"), span=8, leads=True),
        CONTROLS,
        Plot("gating", _gating, "Gating, step by step", uses=("sample", "gate"), leads=True),
    ),
    actions=REPORT_ACTIONS,
)
