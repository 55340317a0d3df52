"""The open sample: its gates as a list, the plot that `assets/gates_editor.js` draws, and below."""

import base64
import json
from functools import partial
from typing import Any

import numpy as np
from dash import html

from ....core.errors import CannotAnswer
from ....core.facade.cohort import Cohort, Floats
from ....core.facade.editing import imported_gate
from ....core.facade.editor import (
    GatePlot,
    SampleGates,
    axis_name,
    conflicts,
    deleted_gates,
    drawn_region,
    gate_plot,
    is_changed,
    on_axes,
)
from ....core.facade.events import Listed, Shape, parts, quadrant_of
from ...figures.density import event_data, event_plots
from ...figures.gate_plots import back_gating_plot, picture
from ...figures.gating import STEP_PIXELS, axis_scale
from ...figures.theme import gate_colours, showing
from ...page import Chart, Children, View
from ...selection import chosen_sample
from ...widgets import badge, button, command, gate_label, go, link, muted, row
from .selection import (
    ALL_EVENTS,
    OWN_PLOT,
    is_editing,
    marker_choices,
    open_plot,
    require_gate,
    sample_gates,
    selected_gate,
)
from .shapes import Json, shape_json

_FINE_BINS, _COARSE_BINS = 256, 150
_FEW_EVENTS = 3000  # On finer bins, fewer events than this are specks that are hard to see.


def hierarchy(cohort: Cohort, view: View) -> Children:
    """All the cohort's gates, each with its share of its parent in the open sample."""
    selected = require_gate(cohort, view)
    gates = sample_gates(cohort, view, chosen_sample(cohort, view)) if view.get("sample") else None
    items = []
    for gate, path in cohort.index.paths.items():
        cells = [gate_label(cohort, gate, path[-1])]
        if gates:
            cells.append(html.Small(share_text(gates, gate) if gate in gates.shapes else "–"))
        look = ["current"] * (gate == selected) + ["lacking"] * bool(
            gates and gate not in gates.shapes
        )
        indent = {"--depth": len(path) - 1}
        items.append(
            html.Li(link(cells, gate=gate, **OWN_PLOT), className=" ".join(look), style=indent)
        )
    place = cohort.gates.index(selected)
    steps = [
        go(label, key=key, gate=cohort.gates[(place + step) % len(cohort.gates)], **OWN_PLOT)
        for label, key, step in (("Up", "k", -1), ("Down", "j", 1))
    ]
    return [html.Ol(items, className="gate-list"), row(*steps)]


def share_text(gates: SampleGates, gate: str) -> str:
    percent = gates.percent(gate)
    return "–" if np.isnan(percent) else f"{percent_text(percent)}%"


def percent_text(value: float) -> str:
    return np.format_float_positional(value, 3, unique=False, fractional=False, trim="-")


def editor(cohort: Cohort, view: View) -> Children:
    """What the script draws, and the buttons below it."""
    if not is_editing(cohort, view):
        return html.Div(className="closed")
    plot, gate = open_plot(cohort, view), selected_gate(cohort, view)
    data: dict[str, Any] = {
        "data-plot": json.dumps({**_plot_json(cohort, plot, gate), "view": view})
    }
    below = [_conflict(cohort, plot.gates.sample, gate), *_about_gate(cohort, plot, gate)]
    return html.Div([*below, *_deleted(cohort, plot.gates.sample)], **data)


def plot_events(cohort: Cohort, view: View, key: str) -> Json:
    """The open plot's events, from which the browser counts while a gate is dragged."""

    def packed(values: Floats) -> str:
        return base64.b64encode(values.astype("<f4").tobytes()).decode()

    plot = open_plot(cohort, view)
    if plot.key != key:
        raise CannotAnswer("The plot has changed.")
    columns = [packed(dimension.values) for dimension in plot.dimensions]
    return {"columns": columns, "weights": packed(plot.weights)}


def back_gating(cohort: Cohort, view: View) -> Chart:
    gate = require_gate(cohort, view)
    if not view.get("sample"):
        raise CannotAnswer("Open a sample to see this gate's events on the plot of each ancestor.")
    gates, short = sample_gates(cohort, view, chosen_sample(cohort, view)), cohort.index.short[gate]
    if gate not in gates.shapes:
        raise CannotAnswer(f"{gates.sample} has no gate {short}.")
    plots = [back_gating_plot(gate_plot(gates, g), g, gate) for g in gates.lineage(gate)]
    figure = event_plots(plots, columns=4, row_height=STEP_PIXELS)
    caption = f"In colour, the events of {short} in {gates.sample}."
    return Chart(
        showing(figure, gates.sample, short, "back-gating"), partial(event_data, plots), caption
    )


def outline_on(plot: GatePlot, shape: Shape | None) -> Json | None:
    """A shape of the plot's sample as it lies on the plot, if it is drawn on the same markers."""
    cohort, sample, region = plot.gates.cohort, plot.gates.sample, drawn_region(shape)
    if region is None:
        return None
    names = tuple(axis_name(cohort, sample, axis) for axis in region.axes)
    if names != plot.names[: len(names)]:
        return None
    return shape_json(on_axes(cohort, region, sample, sample, plot.axes[: len(names)]))


def _plot_json(cohort: Cohort, plot: GatePlot, selected: str) -> Json:
    gates, drawn, colours = plot.gates, plot.drawn, gate_colours(cohort)
    shapeless = selected in gates.shapes and selected not in drawn and selected != plot.parent
    coloured = selected if shapeless and not drawn_region(gates.shapes[selected]) else ""
    bins = _FINE_BINS if len(plot.rows) > _FEW_EVENTS else _COARSE_BINS
    lineage = gates.lineage(plot.parent)
    return {
        "key": plot.key,
        "decisions": len(cohort.decisions.history),
        "sample": gates.sample,
        "samples": cohort.samples,
        "parent": plot.parent or ALL_EVENTS,
        "lineage": [[ALL_EVENTS, "All events"], *([g, cohort.index.paths[g][-1]] for g in lineage)],
        "events": gates.count(plot.parent),
        "markers": marker_choices(cohort, plot),
        "axes": [vars(axis_scale(dimension)) for dimension in plot.dimensions],
        "scales": plot.scales_key,
        **picture(plot, coloured, bins),
        "gates": [
            {
                "gate": gate,
                "name": cohort.index.paths[gate][-1],
                "colour": colours[gate],
                "shape": shape_json(shape),
                "count": gates.count(gate),
                "together": quadrant_of(drawn, gate),
                "proposed": gate in gates.proposed,
            }
            for gate, shape in drawn.items()
        ],
        "selected": _selected_json(cohort, plot, selected),
        "ghosts": _ghosts(cohort, plot, selected),
    }


def _selected_json(cohort: Cohort, plot: GatePlot, gate: str) -> Json | None:
    """What the dialogues offer to do with the selected gate."""
    if not gate:
        return None
    shape, parent = plot.gates.shapes.get(gate), plot.gates.parent(gate)
    siblings = plot.gates.children(parent).keys() - {gate}
    return {
        "gate": gate,
        "name": cohort.index.paths[gate][-1],
        "present": shape is not None,
        "isChild": parent == plot.parent,
        "isList": shape is not None and any(isinstance(part, Listed) for part in parts(shape)),
        "below": sum(cohort.index.is_within(other, gate) for other in plot.gates.shapes),
        "siblings": [[g, cohort.index.paths[g][-1]] for g in cohort.gates if g in siblings],
    }


def _ghosts(cohort: Cohort, plot: GatePlot, gate: str) -> list[Json]:
    """The imported outline of a gate that was changed."""
    sample = plot.gates.sample
    if not gate or plot.gates.parent(gate) != plot.parent:
        return []
    imported = imported_gate(cohort, sample, cohort.gating.own_path(sample, gate))
    if imported is None or imported.shape == plot.gates.shapes.get(gate):
        return []
    outline = outline_on(plot, imported.shape)
    return [{"shape": outline, "label": "Dashed: as in the workspace"}] if outline else []


def _conflict(cohort: Cohort, sample: str, gate: str) -> Children:
    found = next((c for c in conflicts(cohort) if (c.sample, c.gate) == (sample, gate)), None)
    if found is None:
        return None
    gates = SampleGates(cohort, sample)
    text = "The workspace no longer has this gate."
    if found.theirs is not None:
        text = "The workspace's gate has changed since you edited it."
    if found.theirs is not None and drawn_region(found.theirs):
        theirs = gates.estimate(found.theirs, gates.parent(gate))
        text += f" Yours holds {gates.count(gate):,} events, and the workspace's about {theirs:,}."
    choices = [
        button(label, "resolve", argument={"gates": [[sample, gate]], "keep": keep})
        for label, keep in (("Keep my edit", True), ("Take the workspace's", False))
    ]
    return html.Div([html.P(text), row(*choices)], className="notice")


def _about_gate(cohort: Cohort, plot: GatePlot, gate: str) -> list[Children]:
    gates, sample = plot.gates, plot.gates.sample
    if not gate:
        return [muted("Choose a tool above the plot, and draw the first gate.")]
    name = cohort.index.paths[gate][-1]
    if gate not in gates.shapes:
        return [muted(f"{sample} has no gate {name}. Draw it, or apply another sample's.")]
    origin = cohort.gating.origins(sample).get(gate, "imported")
    whole = cohort.index.paths[parent][-1] if (parent := gates.parent(gate)) else "all"
    size = f": {gates.count(gate):,} events, {share_text(gates, gate)} of {whole} "
    elsewhere = gate not in plot.drawn and drawn_region(gates.shapes[gate])
    title = [
        html.B(gate_label(cohort, gate, name)),
        size,
        badge(origin) if origin != "imported" else None,
        link(" Show its plot", **OWN_PLOT) if elsewhere else None,
    ]
    own = {"sample": sample, "gate": gate}
    listed = any(isinstance(part, Listed) for part in parts(gates.shapes[gate]))
    imported = imported_gate(cohort, sample, cohort.gating.own_path(sample, gate))
    buttons = [
        go("Open", key="o", disabled=plot.parent == gate, **{**OWN_PLOT, "parent": gate}),
        None if listed else command("Apply to…", "gateForm", argument="apply", key="a"),
        command("Rename…", "gateForm", argument="rename"),
        command("Swap…", "gateForm", argument="swap"),
        command("Delete…", "gateForm", argument="delete"),
        button("Back to the imported gate", "restore", argument=own)
        if imported and is_changed(cohort, sample, gate)
        else None,
    ]
    hint = "It is a list of events, shown in colour. Draw on the plot to trim or replace it."
    return [html.P(title, className="about"), row(*buttons), muted(hint) if listed else None]


def _deleted(cohort: Cohort, sample: str) -> list[Children]:
    buttons = [
        button(f"Bring back {path[-1]}", "bring-back", argument={"sample": sample, "path": path})
        for path in deleted_gates(cohort, sample)
    ]
    return [row(*buttons)] if buttons else []
