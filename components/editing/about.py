"""What stands below the open plot: the selected gate in words, and what can be done with it."""

from dash import html

from ...core.adapt import ProposedGate
from ...core.cohort import Cohort
from ...core.cytometry.shapes import Listed, parts
from ...core.editing import (
    GatePlot,
    SampleGates,
    conflicts,
    deleted_gates,
    drawn_region,
    imported_gate,
    is_changed,
)
from ..adapt.overlay import confidence_mark, origin_marks, proposal_text
from ..adapt.repair import repair_button
from ..page import Children, View
from ..selection import OWN_PLOT
from ..widgets import badge, button, command, gate_label, go, link, muted, row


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
    marks = (
        [confidence_mark(proposal.confidence)] if proposal else origin_marks(cohort, sample, gate)
    )
    elsewhere = gate not in plot.drawn and drawn_region(gates.shapes[gate])
    title = [
        html.B(gate_label(cohort, gate, name)),
        f": {gates.count(gate):,} events, {gates.share(gate)} ",
        *(badge(*mark) for mark in marks),
        link("Show its plot", **OWN_PLOT) if elsewhere else None,
    ]
    listed = any(isinstance(part, Listed) for part in parts(gates.shapes[gate]))
    hint = "It is a list of events. Draw on the plot to trim or replace it." if listed else ""
    hint = proposal_text(proposal) if proposal else hint
    buttons = _buttons(plot, gate, view, listed=listed)
    return [html.P(title, className="about"), row(*buttons), muted(hint) if hint else None]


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
        *(
            command(f"{form.title()}…", "gateForm", argument=form)
            for form in ("rename", "swap", "delete")
        ),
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
