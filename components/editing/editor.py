"""The open sample: its gates as a list, the plot that `assets/gates_editor.js` draws, and below."""

import base64
from dataclasses import replace
from functools import partial

from dash import html

from ...core.adapt import ProposedGate
from ...core.arrays import Floats
from ...core.cohort import Cohort
from ...core.cytometry.quadrants import quadrant_of
from ...core.cytometry.shapes import AllOf, Listed, Member, Not, Region, Shape, parts
from ...core.editing import (
    MOST_COMBINED,
    GatePlot,
    Removal,
    SampleGates,
    axis_name,
    built_on,
    carried_to,
    conflicts,
    deleted_gates,
    drawn_region,
    gate_plot,
    imported_gate,
    is_changed,
)
from ...core.errors import CannotAnswer
from ...core.tree import accepted_gates
from ..adapt.proposals import gate_marks, overlay, proposal_text, sample_gates, shown_cohort
from ..adapt.repair import repair_button
from ..page import Chart, Children, View
from ..plots.density import event_data, event_plots
from ..plots.gate_plots import STEP_PIXELS, outlined_plot, picture, scales
from ..plots.theme import gate_colours, showing
from ..selection import OWN_PLOT, chosen_sample, selected_gate
from ..widgets import badge, button, command, data_attributes, gate_label, go, link, muted, row
from .selection import ALL_EVENTS, is_editing, marker_choices, open_plot, require_gate
from .shapes import Json, shape_json

_FINE_BINS, _COARSE_BINS = 256, 150
_FEW_EVENTS = 3000  # On finer bins, fewer events than this are specks that are hard to see.
_FORMS = {
    "rename": "Rename",
    "reparent": "Change parent",
    "combine": "Boolean",
    "swap": "Swap",
    "delete": "Delete",
}


def share_text(gates: SampleGates, gate: str) -> str:
    return gates.share(gate, gates.cohort.index.parents.get(gate))


def about_gate(
    plot: GatePlot, gate: str, view: View, proposal: ProposedGate | None
) -> list[Children]:
    cohort, gates, sample = plot.gates.cohort, plot.gates, plot.gates.sample
    if not gate:
        return [muted("Choose a tool above the plot, and draw the first gate.")]
    name = cohort.index.paths[gate][-1]
    if gate not in gates.shapes:
        text = f"{sample} has no gate {name}. Draw it, or apply another sample's."
        return [muted(text), row(repair_button(sample, gate)) if sample in cohort.gated else None]
    marks = gate_marks(cohort, sample, gate, proposal)
    elsewhere = gate not in plot.drawn and drawn_region(gates.shapes[gate])
    title = [
        html.B(gate_label(cohort, gate, name)),
        f": {gates.count(gate):,} events, {gates.share(gate)} ",
        *(badge(*mark) for mark in marks),
        link("Show its plot", **OWN_PLOT) if elsewhere else None,
    ]
    listed = any(isinstance(part, Listed) for part in parts(gates.shapes[gate]))
    hint: Children = "It is a list of events. Draw on the plot to trim or replace it." * listed
    if gate in accepted_gates(cohort, sample) and listed:
        hint = [hint, " ", link("Find a shape for it", page="tree", sample=sample, gate=gate)]
    hint = hint or _boolean_text(gates, gate)
    hint = proposal_text(proposal) if proposal else hint
    buttons = _buttons(plot, gate, view, listed=listed)
    return [html.P(title, className="about"), row(*buttons), muted(hint) if hint else None]


def _boolean_text(gates: SampleGates, gate: str) -> str:
    def words(shape: Shape, *, inner: bool = True) -> str:
        if isinstance(shape, Member):
            return shape.path[-1]
        if isinstance(shape, Not):
            return f"not {words(shape.shape)}"
        if isinstance(shape, Region):
            names = (axis_name(gates.cohort, gates.sample, axis) for axis in shape.axes)
            return f"a shape on {' × '.join(names)}"
        if isinstance(shape, Listed):
            return "a list of events"
        text = (" and " if isinstance(shape, AllOf) else " or ").join(map(words, shape.shapes))
        return f"({text})" if inner else text

    shape = gates.shapes[gate]
    return "" if drawn_region(shape) else f"It is {words(shape, inner=False)}."


def _buttons(plot: GatePlot, gate: str, view: View, *, listed: bool) -> list[Children]:
    cohort, sample, proposed = plot.gates.cohort, plot.gates.sample, gate in plot.gates.proposed
    own = {"sample": sample, "gate": gate, "view": view}
    buttons = []
    if proposed or (sample, gate) in cohort.gating.unconfirmed:
        buttons += [
            button("Confirm", "confirm", argument=own, key="c", primary=True),
            button("Confirm the whole sample", "confirm", argument={**own, "gate": None}),
        ]
    buttons += [
        go("Open", key="o", disabled=plot.parent == gate, **{**OWN_PLOT, "parent": gate}),
        None if listed else command("Apply to…", "gateForm", argument="apply", key="a"),
        *(command(f"{label}…", "gateForm", argument=form) for form, label in _FORMS.items()),
    ]
    if proposed:
        return buttons
    imported = imported_gate(cohort, sample, cohort.gating.own_path(sample, gate))
    if imported and is_changed(cohort, sample, gate):
        buttons.append(button("Back to the imported gate", "restore", argument=own))
    return [*buttons, repair_button(sample, gate)]


def conflict_notice(cohort: Cohort, sample: str, gate: str) -> Children:
    found = next((c for c in conflicts(cohort) if (c.sample, c.gate) == (sample, gate)), None)
    if found is None:
        return None
    gates = SampleGates(cohort, sample)
    text = "The workspace no longer has this gate."
    if found.theirs is not None:
        text = "The workspace now has the dashed gate."
    if found.theirs is not None and drawn_region(found.theirs):
        theirs = gates.estimate(found.theirs, gates.parent(gate))
        text += f" Yours holds {gates.count(gate):,} events, and the workspace's about {theirs:,}."
    choices = [
        button(label, "resolve", argument={"gates": [[sample, gate]], "keep": keep})
        for label, keep in (("Keep my edit", True), ("Take the workspace's", False))
    ]
    return html.Div(row(html.Span(text), *choices), className="notice")


def deleted_buttons(cohort: Cohort, sample: str) -> list[Children]:
    buttons = [
        button(f"Bring back {path[-1]}", "bring-back", argument={"sample": sample, "path": path})
        for path in deleted_gates(cohort, sample)
    ]
    return [row(*buttons)] if buttons else []


def hierarchy(cohort: Cohort, view: View) -> Children:
    """All the cohort's gates, each with its share of its parent in the open sample."""
    selected = require_gate(cohort, view)
    gates = sample_gates(cohort, view, chosen_sample(cohort, view)) if view.get("sample") else None
    cohort, items = shown_cohort(cohort, view), []
    for gate, path in cohort.index.paths.items():
        cells = [gate_label(cohort, gate, path[-1])]
        if gates:
            cells.append(html.Small(share_text(gates, gate) if gate in gates.shapes else "–"))
        lacking = bool(gates and gate not in gates.shapes)
        look = " ".join(["current"] * (gate == selected) + ["lacking"] * lacking)
        indent = {"--depth": len(path) - 1}
        items.append(html.Li(link(cells, gate=gate, **OWN_PLOT), className=look, style=indent))
    place = cohort.gates.index(selected)
    steps = [
        go(label, key=key, gate=cohort.gates[(place + step) % len(cohort.gates)], **OWN_PLOT)
        for label, key, step in (("Up", "k", -1), ("Down", "j", 1))
    ]
    return [html.Ol(items, className="gate-list"), row(*steps)]


def editor(cohort: Cohort, view: View) -> Children:
    """What the script draws, and the buttons below it."""
    if not is_editing(cohort, view):
        return html.Div(className="closed")
    plot, found = open_plot(cohort, view), overlay(cohort, view)
    cohort, gate = plot.gates.cohort, selected_gate(plot.gates.cohort, view)
    proposal = (
        found.proposals(plot.gates.sample)[gate] if found and gate in plot.gates.proposed else None
    )
    below = [*about_gate(plot, gate, view, proposal), *deleted_buttons(cohort, plot.gates.sample)]
    return html.Div(below, **data_attributes(plot={**_plot_json(cohort, plot, gate), "view": view}))


def plot_events(cohort: Cohort, view: View, key: str) -> Json:
    """The open plot's events, from which the browser counts while a gate is dragged."""

    def packed(values: Floats) -> str:
        return base64.b64encode(values.astype("<f4").tobytes()).decode()

    plot = open_plot(cohort, view)
    if plot.key != key:
        raise CannotAnswer("The plot has changed.")
    columns = list(map(packed, plot.values))
    return {"columns": columns, "weights": packed(plot.weights)}


def removals(cohort: Cohort, view: View, scopes: dict[str, list[str]]) -> dict[str, str]:
    """What deleting the selected gate would remove, for each choice of samples."""
    shown = sample_gates(cohort, view, chosen_sample(cohort, view))
    gates = {name: SampleGates(shown.cohort, name) for name in cohort.samples}
    gates[shown.sample], gate = shown, selected_gate(shown.cohort, view)
    return {
        scope: str(Removal.of((gates[name] for name in gates if name in names), gate))
        for scope, names in scopes.items()
    }


def back_gating(cohort: Cohort, view: View) -> Chart:
    gate = require_gate(cohort, view)
    if not view.get("sample"):
        raise CannotAnswer("Open a sample to see this gate's events on the plot of each ancestor.")
    gates = sample_gates(cohort, view, chosen_sample(cohort, view))
    names = gates.cohort.index.short
    short = names[gate]
    if gate not in gates.shapes:
        raise CannotAnswer(f"{gates.sample} has no gate {short}.")
    plots = []
    for ancestor in gates.lineage(gate):
        plot = gate_plot(gates, ancestor)
        title = names[plot.parent] if plot.parent else "All events"
        plots.append(outlined_plot(replace(plot, only=(ancestor,), marked=gate), title))
    figure = event_plots(plots, columns=4, row_height=STEP_PIXELS)
    caption = f"In colour, the events of {short} in {gates.sample}."
    return Chart(
        showing(figure, gates.sample, short, "back-gating"), partial(event_data, plots), caption
    )


def outline_on(plot: GatePlot, shape: Shape | None) -> Json | None:
    """A shape of the plot's sample as it lies on the plot, if it is drawn on the same values."""
    cohort, sample, region = plot.gates.cohort, plot.gates.sample, drawn_region(shape)
    if region is None or not plot.can_show(region):
        return None
    return shape_json(carried_to(cohort, region, sample, sample, plot.axes[: len(region.axes)]))


def _plot_json(cohort: Cohort, plot: GatePlot, selected: str) -> Json:
    gates, drawn, colours = plot.gates, plot.drawn, gate_colours(cohort)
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
        "axes": list(map(vars, scales(plot))),
        "scales": plot.scales_key,
        **picture(plot if selected == plot.parent else plot.showing(selected), bins),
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
    dependent = set(built_on(plot.gates, [gate])) if shape else set()
    return {
        "gate": gate,
        "parent": parent or ALL_EVENTS,
        "mostCombined": MOST_COMBINED,
        "all": [
            {"gate": g, "name": path[-1], "depth": len(path), "dependent": g in dependent}
            for g, path in cohort.index.paths.items()
            if g in plot.gates.shapes
        ],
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
