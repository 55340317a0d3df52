"""Samples: one patient's events and gates."""

from functools import partial

import numpy as np
import pandas as pd
from dash import html

from ...core.cytometry.separation import separating_pair
from ...core.errors import CannotAnswer
from ...core.study.cohort import Cohort
from ...core.study.counts import gates_table
from ...core.study.gating_steps import gating_steps
from ..figures.density import EventPlot, event_data, event_plots
from ..figures.gating import marker_plot, step_plot
from ..figures.theme import GREY, gate_colours
from ..page import Block, Chart, Children, Page, Plot, View
from ..widgets import badge, facts, gate_label, go, link, muted, row, sample_picker, select

_MOST_PLOTS = 24


def _controls(cohort: Cohort, view: View) -> Children:
    markers, samples = cohort.markers, cohort.samples
    axes = [
        select(
            key,
            label,
            markers,
            view.choice(key, markers, ""),
            optional=True,
            placeholder="Automatic",
            width=150,
        )
        for key, label in (("x", "Across"), ("y", "Up"))
    ]
    other = select(
        "other", "Compare with", samples, view.choice("other", samples, ""), optional=True
    )
    return row(sample_picker(samples, view.choice("sample", samples)), *axes, other)


def _hierarchy(cohort: Cohort, view: View) -> Children:
    sample, shown = view.choice("sample", cohort.samples), cohort.with_accepted
    about = {"Events": f"{cohort.surveys[sample].n_events:,}"}
    about |= {str(column): value for column, value in cohort.sheet.loc[sample].items() if value}
    table = gates_table(shown)
    rows = table[table["sample"] == sample]
    if rows.empty:
        offer = row(
            go("Propose gates", page="tree", sample=sample),
            go("Estimate proportions", page="proportions"),
        )
        return [facts(about, small=True), muted("This sample has no gates."), offer]
    head = html.Thead(
        html.Tr([html.Th(text) for text in ("Gate", "Events", "% parent", "% total")])
    )
    body = html.Tbody([_gate_row(shown, gate, view.get("gate")) for _, gate in rows.iterrows()])
    return [
        facts(about, small=True),
        html.Div(html.Table([head, body], className="plain"), className="scrolls"),
    ]


def _gate_row(cohort: Cohort, gate: pd.Series, selected: str | None) -> Children:
    name, count, stored = gate["population"], gate["count"], gate["stored_count"]
    path, chosen = cohort.index.paths[name], gate["population"] == selected
    title = [link(gate_label(cohort, name, path[-1]), gate=None if chosen else name)]
    title += [" ", badge("automatic")] if gate["automatic"] else []
    title += [" ", badge("rejected", "bad")] if (gate["sample"], name) in cohort.rejected else []
    events: list[Children] = [f"{count:,}"]
    if pd.notna(stored) and stored != count:
        events.append(html.Div(f"workspace: {stored:,}", className="muted small"))
    shares = [
        "" if np.isnan(gate[c]) else f"{gate[c]:.3g}"
        for c in ("percent_of_parent", "percent_of_total")
    ]
    cells = [html.Td(title, style={"paddingLeft": 5 + 9 * (len(path) - 1)}), html.Td(events)]
    return html.Tr([*cells, *map(html.Td, shares)], className="selected" if chosen else "")


def _axes(cohort: Cohort, view: View, gate: str) -> tuple[str, str]:
    """The chosen markers. The automatic ones stay the same from sample to sample."""

    def automatic() -> tuple[str, str]:
        sizes = {name: cohort.counts(name).get(gate, 0) if gate else 1 for name in cohort.gated}
        holders = sorted(filter(sizes.get, sizes), key=sizes.__getitem__) or [cohort.samples[0]]
        preview = cohort.preview(holders[len(holders) // 2])
        members = dict(zip(preview.gates, preview.members, strict=True))
        groups = [members[name] for name in cohort.manual.populations if name in members]
        groups = [members[gate], ~members[gate]] if gate in members else groups
        x, y = separating_pair([preview.events[rows] for rows in groups], len(cohort.markers))
        return cohort.markers[x], cohort.markers[y]

    x, y = cohort.memo(("separating markers", gate), automatic)
    return view.choice("x", cohort.markers, x), view.choice("y", cohort.markers, y)


def _coloured(
    cohort: Cohort, sample: str, gates: list[str], axes: tuple[str, str], title: str
) -> EventPlot:
    preview, colours, counts = cohort.preview(sample), gate_colours(cohort), cohort.counts(sample)
    present = sorted((gate for gate in gates if gate in counts), key=lambda gate: -counts[gate])
    members = preview.members[[preview.gates.index(gate) for gate in present]]
    groups = [(gate, rows, colours[gate]) for gate, rows in zip(present, members, strict=True)]
    return marker_plot(
        preview, cohort.space, axes, title, [("others", members.sum(axis=0) == 0, GREY), *groups]
    )


def _events(cohort: Cohort, view: View) -> Chart:
    sample, shown = view.choice("sample", cohort.samples), cohort.with_accepted
    gate, other = view.choice("gate", shown.gates, ""), view.choice("other", cohort.samples, "")
    gates = (
        [gate]
        if gate
        else [*dict.fromkeys([*cohort.populations, *sorted(shown.automatic(sample))])]
    )
    axes = _axes(shown, view, gate)
    plots = []
    for name in dict.fromkeys(filter(None, [sample, other])):
        preview, counts = shown.preview(name), shown.counts(name)
        everything = [("all events", np.ones(len(preview.events), np.bool_), None)]
        plots.append(marker_plot(preview, cohort.space, axes, f"{name}: all events", everything))
        what = shown.index.short[gate] if gate else "populations"
        missing = "" if any(gate in counts for gate in gates) else " (not gated)"
        plots.append(_coloured(shown, name, gates, axes, f"{name}: {what}{missing}"))
    return Chart(event_plots(plots, columns=2), partial(event_data, plots), _caption(shown, sample))


def _gating(cohort: Cohort, view: View) -> Chart:
    sample, shown = view.choice("sample", cohort.samples), cohort.with_accepted
    counts, short = cohort.counts(sample), shown.index.short
    if not shown.counts(sample):
        raise CannotAnswer(f"{sample} has no gates. The Tree page can propose some.")
    plots, drawn = [], set()
    for step in gating_steps(cohort, sample):
        whole = counts.get(step.parent or "", cohort.surveys[sample].n_events)
        labels = {
            g: f"{_clipped(cohort.index.paths[g][-1])} {100 * counts[g] / max(whole, 1):.3g}%"
            for g in step.outlines
        }
        title = short[step.parent] if step.parent else "All events"
        plots.append(step_plot(step, title, labels, gate_colours(cohort), view.get("gate", "")))
        drawn |= set(step.outlines) - shown.automatic(sample)
    others = [gate for gate in shown.counts(sample) if gate not in drawn]
    for gate in others[:_MOST_PLOTS]:
        plots.append(_coloured(shown, sample, [gate], _axes(shown, View(), gate), short[gate]))
    caption = (
        "A gate without an outline is shown in colour, on the markers that set it apart best. "
        if others
        else ""
    )
    caption += "Click a further gate in the list to see it. " if len(others) > _MOST_PLOTS else ""
    figure = event_plots(plots, columns=4, row_height=220)
    return Chart(figure, partial(event_data, plots), caption + _caption(shown, sample))


def _clipped(name: str) -> str:
    return name if len(name) <= 16 else name[:15] + "…"


def _caption(cohort: Cohort, sample: str) -> str:
    shown, events = len(cohort.raw_preview(sample)["rows"]), cohort.surveys[sample].n_events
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
        Block(name="controls", render=_controls, reads=("sample", "x", "y", "other"), partial=True),
        Block(
            name="hierarchy",
            title="Gates",
            render=_hierarchy,
            uses=("sample", "gate"),
            span=4,
            partial=True,
        ),
        Plot(
            name="events",
            title="Events",
            render=_events,
            uses=("sample", "gate", "x", "y", "other"),
            span=8,
        ),
        Plot(name="gating", title="Gating, step by step", render=_gating, uses=("sample", "gate")),
    ),
)
