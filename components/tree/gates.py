"""Nodes as gates: the proposals, the offer for a flagged gate, accepting, and the report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from dash import html

from ...core.cohort import Cohort
from ...core.cytometry.shapes import Listed
from ...core.errors import CannotAnswer, InputError
from ...core.notes import counted
from ...core.review import flagged_gates
from ...core.store.decisions import NODE
from ...core.tree import (
    CONFIDENT,
    RECOVERED_F1,
    Choice,
    Offer,
    accept,
    accepted_cluster,
    accepted_gates,
    agreement,
    gate_name,
    give_shape,
    labelling,
    nodes_cluster,
    open_populations,
    open_proposals,
    reference_samples,
    shape_offers,
    withdraw,
)
from ..changes import Edit, saving
from ..page import Action, Children, Outcome, Press, View
from ..report_parts import Part, Table, Text, finding
from ..widgets import badge, button, go, link, muted, plain_table, row, swatch
from .view import TreeView, read_token, token

_OFFERS = {"display": "grid", "gap": 8, "minHeight": 0}
_SHOWS_GATE = {"node": None, "refine": None}


def accepted_nodes(cohort: Cohort) -> Iterator[Part]:
    rows = []
    for (sample, gate), decision in sorted(cohort.gating.decided(NODE).items()):
        value = decision.value or {}
        if sample not in cohort.samples or gate not in accepted_gates(cohort, sample):
            use = "Not in use: its sample is left out or has changed, or the gate was edited since"
        else:
            imported = cohort.gating.gates_of(sample)[gate].imported_path
            use = "Replaces the manual gate" if imported else "A new gate"
        how = "Event by event" if value.get("refined") else "Whole nodes"
        events = f"{value['count']:,}" if "count" in value else "–"
        if sample in cohort.samples and gate in (accepted := accepted_gates(cohort, sample)):
            events = f"{cohort.gating.counts(sample)[gate]:,}"
            how += ", given a shape" * ("f1" in (accepted[gate].value or {}))
        rows.append(
            (sample, cohort.index.short.get(gate, gate), events, how, use, decision.time[:10])
        )
    if not rows:
        yield Text("No node of a sample's tree has been accepted as a gate.")
        return
    yield finding(f"{counted(len(rows), 'automatic gate')} accepted by a person.")
    yield Text(
        "They count as gates everywhere. They serve as no reference until a verdict accepts them."
    )
    yield Table(["Sample", "Gate", "Events", "Made of", "Use", "Date (UTC)"], rows, ["Events"])


def populations_tile(cohort: Cohort, view: View) -> Children:
    shown = TreeView(cohort, view, waits=True)
    gates = list(dict.fromkeys([*shown.proposed, *shown.accepted]))
    titles = ["Population", "Events", "Confidence", *["F1"] * bool(shown.manual)]
    table = plain_table(titles, [_population_row(shown, gate)[: len(titles)] for gate in gates])
    if not gates:
        table = muted("No sample has gates to learn from. Click a node and name it to make one.")
    learnt = shown.labelling is not None
    waiting = {sample for sample in cohort.samples if open_populations(cohort, sample)}
    buttons = row(
        button(
            "Accept the confident ones",
            "confident",
            argument=shown.sample,
            disabled=not (learnt and shown.sample in waiting),
        ),
        button("In all samples", "confident", disabled=not (learnt and waiting)),
    )
    note = f"Confident means {CONFIDENT} or more. Those buttons never replace a standing gate."
    body = html.Div(table, className="scrolls", style={"maxHeight": 330, "marginBottom": 8})
    return [body, buttons, muted(note)]


def _population_row(shown: TreeView, gate: str) -> list[Children]:
    cohort, proposal = shown.cohort, shown.proposal(gate)
    name = html.B(shown.name(gate)) if gate == shown.gate else shown.name(gate)
    title = link([swatch(shown.colour(gate)), name], gate=gate, node=None, refine=None)
    if gate in shown.accepted:
        cluster, standing = accepted_cluster(cohort, shown.sample, gate), badge("accepted", "good")
    elif nodes := shown.proposed[gate]:
        cluster, standing = nodes_cluster(cohort, shown.sample, nodes), "–"
        if proposal:
            low = proposal.confidence < CONFIDENT
            standing = badge(f"{proposal.confidence:.2f}", "warning" if low else "good")
    elif proposal and proposal.found:
        return [title, "–", link("refine", gate=gate, refine="1", node=None), "–"]
    else:
        return [title, "–", badge("no node"), "–"]
    score, total = "–", shown.manual.get(gate)
    if total is not None:
        counts = (np.array(count) for count in (cluster.by_gate[gate], cluster.size, total))
        score = f"{agreement(*counts).f1:.2f}"
    return [title, f"{cluster.size:,}", standing, score]


def offer_tile(cohort: Cohort, view: View) -> Children:
    """For each of the sample's gates that Review flags, the nodes that could replace it."""
    shown = TreeView(cohort, view)
    sample = shown.sample
    if sample not in cohort.gated or not reference_samples(cohort, sample, "others"):
        return None
    proposals = dict(zip(cohort.populations, labelling(cohort, sample).proposals, strict=True))
    offers = []
    for (flagged, gate), reason in flagged_gates(cohort).items():
        if flagged != sample or gate in shown.accepted:
            continue
        nodes = proposals[gate].nodes if gate in proposals else ()
        actions = [go("Choose a node", gate=gate, node=None, refine=None)]
        text = "The other samples' gates point to no node that could replace it."
        if gate not in proposals:
            text = "Nodes are proposed only for populations, and this gate is not one."
        if nodes:
            cluster = nodes_cluster(cohort, sample, nodes)
            total = cohort.gating.counts(sample)[gate]
            text = (
                f"The other samples' gates point to {cluster.size:,} events (confidence "
                f"{proposals[gate].confidence:.2f}), {cluster.by_gate[gate]:,} of which are among "
                f"the gate's {total:,}."
            )
            argument = {"sample": sample, "gate": gate, "nodes": token(shown.tree, nodes)}
            actions = [go("Show them", gate=gate, labels=None, node=None, refine=None)]
            if proposals[gate].confidence >= RECOVERED_F1:
                actions.append(button("Replace the gate", "accept", argument=argument))
            else:
                text += " That is too unsure to replace it."
        why: Children = [html.B(f"{shown.name(gate)}: "), f"{reason.rstrip('.')}."]
        said = [badge("Flagged", "bad"), " ", *why, html.Br(), text]
        offers.append(row(html.Div(said, style={"flex": "1 1 400px"}), *actions))
    return html.Div(offers, className="card", style=_OFFERS) if offers else None


def offered_shapes(cohort: Cohort, view: View) -> Sequence[Offer]:
    """The shapes for the selected gate, if it is an accepted node that has none."""
    shown = TreeView(cohort, view)
    if shown.gate not in shown.accepted:
        return []
    listed = isinstance(cohort.gating.gates_of(shown.sample)[shown.gate].shape, Listed)
    return shape_offers(cohort, shown.sample, shown.gate) if listed else []


def shape_tile(cohort: Cohort, view: View) -> Children:
    shown, offers = TreeView(cohort, view), offered_shapes(cohort, view)
    if shown.gate not in shown.accepted:
        return None
    name, own = shown.name(shown.gate), {"sample": shown.sample, "gate": shown.gate}
    if not offers:
        text = f"{name} has a shape, so it goes to FlowJo as a gate. "
        return muted([text, link("Show it on Gates", page="gates", **own)])
    text = (
        f" It is a list of {cohort.gating.counts(shown.sample)[shown.gate]:,} events, and FlowJo "
        "needs a shape. A shape on one plot can be dragged on Gates; several make a Boolean gate."
    )
    table = offers_table(offers, shown.sample, shown.gate)
    return html.Div(
        [html.Div([html.B(f"A shape for {name}."), text]), table], className="card", style=_OFFERS
    )


def offers_table(offers: Sequence[Offer], sample: str, gate: str) -> Children:
    """Each shape with its F1, and a button for the action `SHAPE`."""
    own = {"sample": sample, "gate": gate}
    rows = [
        [
            ", then ".join(offer.plots),
            f"{offer.events:,}",
            badge(f"{offer.f1:.2f}", "good" if offer.f1 >= CONFIDENT else "warning"),
            button("Use this shape", "shape", argument={**own, "plots": len(offer.plots)}),
        ]
        for offer in offers
    ]
    return plain_table(["Drawn on", "Events", "F1 with the list", ""], rows)


def _shape(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    return Edit(give_shape(cohort, asked["gate"], [asked["sample"]], asked["plots"]))


def _accept(cohort: Cohort, press: Press, typed: str) -> Outcome:
    """Accept the nodes that the button names, in the sample that it names."""
    shown = TreeView(cohort, View(sample=press.argument["sample"]))
    gate, text = gate_name(cohort, typed), press.argument["nodes"]
    nodes = read_token(shown.tree, text)
    if text and not nodes:
        raise InputError(shown.sample, "its tree has changed", "Choose the node again.")
    (made,) = accept(cohort, [Choice(shown.sample, gate, nodes)])
    text, value = f"Accepted as {shown.name(gate)} in {shown.sample}", made.value or {}
    if made.population != gate and len(value["path"]) > 1:
        text += f": its {value['count']:,} events within {value['path'][-2]}"
    return Outcome(f"{text}.", {"gate": made.population, **_SHOWS_GATE})


def _accept_selected(cohort: Cohort, press: Press) -> Outcome:
    return _accept(cohort, press, press.argument["gate"])


def _name(cohort: Cohort, press: Press) -> Outcome:
    return _accept(cohort, press, press.fields.get("name") or "")


def _accept_confident(cohort: Cohort, press: Press) -> Outcome:
    samples = [press.argument] if press.argument else cohort.samples
    found = open_proposals(cohort, samples)
    if not found:
        raise CannotAnswer("No confident proposal is left. Look at the others one at a time.")
    accept(cohort, found)
    count = len({choice.sample for choice in found})
    where = found[0].sample if count == 1 else f"{count} samples"
    return Outcome(f"Accepted {counted(len(found), 'population')} in {where}.")


def _withdraw(cohort: Cohort, press: Press) -> Outcome:
    sample, gate = press.argument
    withdraw(cohort, sample, gate)
    return Outcome(f"Withdrew {TreeView(cohort, press.view).name(gate)} in {sample}.")


SHAPE = saving(_shape)
ACTIONS = {
    "accept": Action(_accept_selected),
    "name": Action(_name),
    "confident": Action(_accept_confident),
    "shape": SHAPE,
    "withdraw": Action(_withdraw),
}
