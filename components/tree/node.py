"""The Tree page's tiles on the selected node: its make-up, its events and its markers."""

from functools import partial

import dash_mantine_components as dmc
import numpy as np
import pandas as pd
from dash import html

from ...core.arrays import Floats
from ...core.cohort import Cohort, cached
from ...core.cytometry.names import UNGATED
from ...core.errors import CannotAnswer
from ...core.tree import RECOVERED_F1, agreement, marker_profile, sample_tree
from ..page import Chart, Children, View
from ..plots.density import EventPlot, Layer, event_data, event_plots, marker_scale
from ..plots.theme import ACCENT, GREY, showing
from ..widgets import (
    axis_pickers,
    badge,
    button,
    facts,
    field_id,
    go,
    kept,
    link,
    muted,
    optional_picker,
    plain_table,
    row,
    submitting,
    swatch,
)
from .figures import profile
from .view import TreeView, token

_MOST_LISTED = 12
_UNFAMILIAR = 0.1


def node_tile(cohort: Cohort, view: View) -> Children:
    shown = TreeView(cohort, view)
    size = shown.cluster.size
    about = {"Events": f"{size:,}", "Of the sample": percent(size / shown.tree.sizes[-1])}
    if (proposal := shown.proposal(shown.gate)) and shown.kind in ("proposed", "refined"):
        sure = proposal.refined_confidence if shown.kind == "refined" else proposal.confidence
        about["Confidence"] = f"{sure:.2f}"
    gates = {gate: shown.name(gate) for gate in [*shown.labelled, shown.gate] if gate}
    parts = [
        optional_picker(view, "gate", "Population", gates, "None", width=260),
        _heading(shown),
        facts(about),
        *(part(shown) for part in (_warning, _scores, _composition, _steps, _accepting)),
    ]
    return html.Div(parts, style={"display": "grid", "gap": 8})


def percent(share: float) -> str:
    """A share as a percentage, or a dash where it is not known."""
    if np.isnan(share):
        return "–"
    if share >= 0.01 or share == 0:
        return f"{share:.1%}"
    return "<0.001%" if share < 1e-5 else f"{100 * share:.2g}%"


def _heading(shown: TreeView) -> Children:
    name, nodes = shown.name(shown.gate), shown.nodes
    listed = [link(f"{n}", node=token(shown.tree, [n]), refine=None) for n in nodes[:_MOST_LISTED]]
    listed = [part for own in listed for part in (own, ", ")][:-1]
    listed += [f" and {len(nodes) - _MOST_LISTED} more"] * (len(nodes) > _MOST_LISTED)
    what = ["node " if len(nodes) == 1 else "nodes ", *listed] if shown.whole_nodes else []
    title = {
        "picked": "Selected",
        "refined": f"{name}, refined event by event",
        "accepted": f"{name}, accepted",
        "proposed": f"{name}, proposed",
    }.get(shown.kind)
    if title:
        return html.Div([html.B(title), ": " * bool(what), *what])
    proposal, hint = shown.proposal(shown.gate), "Click a node, or choose a population."
    if proposal and proposal.found:
        hint = f"{name} has no node of its own here. Refine it event by event."
    elif proposal:
        hint = (
            f"No node is proposed for {name}. If you see it, click its node. The Rare cells page "
            "tests whether it is present."
        )
    return html.Div([html.B("Whole sample. "), hint])


def _warning(shown: TreeView) -> Children:
    if shown.labelling is None or not shown.whole_nodes:
        return None
    share = shown.labelling.unfamiliar[shown.cluster.by_leaf > 0].sum() / max(shown.cluster.size, 1)
    if share < _UNFAMILIAR:
        return None
    text = (
        f" {share:.0%} of these events are unlike any in the gated samples, and count as ungated."
    )
    return html.Div([badge("Check", "warning"), text])


def _scores(shown: TreeView) -> Children:
    """Against the selected manual gate, or else the one that fits best."""
    totals, cluster = shown.manual, shown.cluster
    fits = shown.kind == "picked" or (shown.kind != "nothing" and shown.gate in totals)
    if not (totals and fits):
        return None
    scores = {
        gate: agreement(np.array(cluster.by_gate[gate]), np.array(cluster.size), np.array(total))
        for gate, total in totals.items()
    }
    gate = shown.gate if shown.gate in totals else max(scores, key=lambda g: float(scores[g].f1))
    score = scores[gate]
    low = badge("not recovered", "bad") if score.f1 < RECOVERED_F1 else ""
    values = {
        "Against the manual gate": shown.name(gate),
        "Precision": f"{score.precision:.2f}",
        "Recall": f"{score.recall:.2f}",
        "F1": [f"{score.f1:.2f} ", low],
    }
    return facts(values, small=True)


def _composition(shown: TreeView) -> Children:
    cohort, cluster, columns = shown.cohort, shown.cluster, {}
    if shown.estimates is not None and shown.whole_nodes and shown.nodes:
        nodes = list(shown.nodes)
        columns["Estimated"] = np.average(shown.estimates[nodes], 0, shown.tree.sizes[nodes])
    if shown.manual and cluster.size:
        gating, shares = cohort.gating, cluster.by_population / cluster.size
        undrawn = gating.undrawn_populations(shown.sample) | gating.automatic(shown.sample)
        known = np.where([gate in undrawn for gate in cohort.populations], np.nan, shares)
        columns["In the manual gates"] = np.append(known, max(1 - np.nansum(known), 0))
    if not columns:
        return None
    table = pd.DataFrame(columns, index=[*cohort.populations, UNGATED])
    largest = table.max(axis=1).sort_values(ascending=False)
    listed = largest.index[(largest >= 2e-3) | (largest.index == shown.gate)]
    rows = [
        [[swatch(GREY if gate == UNGATED else shown.colour(gate)), shown.name(gate)]]
        + [percent(share) for share in table.loc[gate]]
        for gate in listed
    ]
    body = plain_table(["Made of", *columns], rows)
    return html.Div(body, className="scrolls", style={"maxHeight": 250})


def _steps(shown: TreeView) -> Children:
    tree, hierarchy = shown.tree, shown.tree.hierarchy
    node = shown.nodes[0] if shown.nodes else hierarchy.root
    splits = node >= hierarchy.n_leaves
    halves = hierarchy.children[node - hierarchy.n_leaves].tolist() if splits else [node, node]
    larger, smaller = sorted(halves, key=lambda half: -tree.sizes[half])
    steps = [
        ("Parent", "p", max(hierarchy.parents[node], 0), node != hierarchy.root),
        ("Larger part", "l", larger, splits),
        ("Smaller part", "s", smaller, splits),
    ]
    buttons = [
        go(label, key=key, disabled=not possible, node=token(tree, [to]), refine=None)
        for label, key, to, possible in steps
    ]
    zoom = go("Zoom in", key="z", disabled=not splits, zoom=token(tree, [node]))
    return row(*buttons, zoom)


def _accepting(shown: TreeView) -> Children:
    gate, name, tree, buttons = shown.gate, shown.name(shown.gate), shown.tree, []
    nodes = "" if shown.kind == "refined" else token(tree, shown.nodes)
    if gate and shown.kind in ("picked", "proposed", "refined"):
        taken = gate in shown.accepted or gate in shown.cohort.gating.counts(shown.sample)
        label = f"Replace {name} with this" if taken else f"Accept as {name}"
        argument = {"sample": shown.sample, "gate": gate, "nodes": nodes}
        buttons.append(button(label, "accept", argument=argument, key="a", primary=True))
    if shown.picked and (own := shown.labelled.get(gate)):
        leaves, picked = (tree.hierarchy.leaves_of(part) for part in (own, shown.picked))
        joined, verb = (
            (leaves & ~picked, "without") if leaves[picked].all() else (leaves | picked, "with")
        )
        if joined.any() and (joined != picked).any():
            buttons.append(
                go(f"{name} {verb} this", node=token(tree, tree.hierarchy.cover(joined)))
            )
    if shown.kind == "accepted":
        buttons.append(button("Withdraw", "withdraw", argument=[shown.sample, gate]))
    if shown.kind == "refined":
        buttons.append(go("Back to whole nodes", key="r", refine=None))
    elif (proposal := shown.proposal(gate)) and proposal.found:
        buttons.append(go("Refine event by event", key="r", refine="1", node=None))
    if shown.kind != "picked":
        return row(*buttons)
    names = [shown.name(own) for own in dict.fromkeys([*shown.cohort.populations, *shown.accepted])]
    field = dmc.Autocomplete(
        id=field_id("name"),
        value="",
        data=names,
        label="Name it",
        placeholder="Any population",
        size="xs",
        **kept(nodes),
    )
    accept = button("Accept", "name", argument={"sample": shown.sample, "nodes": nodes})
    return row(*buttons, submitting(field, accept))


def _markers(shown: TreeView) -> tuple[str, str]:
    """The chosen markers, or else those on which the selection differs most from the sample."""
    markers, own = shown.cohort.markers, shown.cluster
    preview = shown.cohort.pipeline.preview(shown.sample)
    order = np.arange(len(markers))
    if shown.kind != "nothing" and len(own.events):
        whole = preview.events[:: max(len(preview.events) // 5000, 1)]
        part = own.events[:: max(len(own.events) // 5000, 1)]
        spread = np.sqrt(whole.var(axis=0) + part.var(axis=0) + 1e-3)
        order = np.argsort(-np.abs(part.mean(axis=0) - whole.mean(axis=0)) / spread)
    x = shown.view.choice("x", markers, markers[order[0]])
    y = next((markers[place] for place in order if markers[place] != x), x)
    return x, shown.view.choice("y", markers, y)


def events_tile(cohort: Cohort, view: View) -> Chart:
    shown = TreeView(cohort, view)
    preview, cluster, axes = cohort.pipeline.preview(shown.sample), shown.cluster, _markers(shown)
    x, y = (cohort.markers.index(marker) for marker in axes)
    grey = None if shown.kind == "nothing" else GREY
    layers = [
        Layer("whole sample", preview.events[:, x], preview.events[:, y], preview.weights, grey)
    ]
    if grey:
        own = cluster.events
        layers.append(Layer("selected", own[:, x], own[:, y], cluster.weights, _colour(shown)))
    across, up = (marker_scale(cohort.pipeline.space, marker) for marker in axes)
    plots = [EventPlot(across, up, layers)]
    note = (
        None
        if preview.complete
        else muted("Drawn from a weighted subsample; counts use every event.")
    )
    figure = showing(event_plots(plots, row_height=250), _selected(shown), *axes)
    return Chart(
        figure, partial(event_data, plots), [row(*axis_pickers(cohort, view, width=130)), note]
    )


def profile_tile(cohort: Cohort, view: View) -> Chart:
    shown = TreeView(cohort, view)
    if not len(shown.cluster.events):
        raise CannotAnswer("The selection has too few events to draw. Choose one of its nodes.")
    own = marker_profile(shown.cluster.events, shown.cluster.weights)
    whole = _whole_profile(cohort, shown.sample)

    def data() -> pd.DataFrame:
        rows = [
            (name, marker, *cohort.pipeline.space.unscale(marker, values[:, place]))
            for name, values in (("selected", own), ("whole sample", whole))
            for place, marker in enumerate(cohort.markers)
        ]
        return pd.DataFrame(
            rows, columns=["events_of", "marker", "p5", "p25", "median", "p75", "p95"]
        )

    figure = profile(cohort.markers, own, whole, _colour(shown))
    return Chart(showing(figure, _selected(shown), "markers"), data)


def _selected(shown: TreeView) -> str:
    names = {"picked": f"node {shown.picked[0]}" if shown.picked else "", "nothing": "all events"}
    return f"{shown.sample} {names.get(shown.kind, shown.name(shown.gate))}"


def _colour(shown: TreeView) -> str:
    return ACCENT if shown.kind in ("picked", "nothing") else shown.colour(shown.gate)


@cached(key=lambda cohort, sample: sample_tree(cohort, sample).key)
def _whole_profile(cohort: Cohort, sample: str) -> Floats:
    landmarks = sample_tree(cohort, sample).density.landmarks
    return marker_profile(landmarks.points, landmarks.weights)
