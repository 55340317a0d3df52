"""Tree: a sample's clusters, what they are made of, and which of them become gates."""

from functools import partial

import numpy as np
from dash import html

from ...core.cohort import Cohort
from ...core.cytometry.names import UNGATED
from ...core.embedding import current_sigma
from ...core.review import flagged_gates
from ...core.tree import observed_proportions, tree_table
from ..page import Block, Chart, Children, Page, Plot, View, result
from ..plots.theme import GREY, showing
from ..selection import listed_sample
from ..widgets import go, muted, picker, row, sample_picker, sigma_slider, slider, swatch
from .cohort import best_f1_tile, best_nodes, chosen_tile, estimated_tile, recovery
from .figures import Colouring, dendrogram, fold
from .gates import ACTIONS, offer_tile, offered_shapes, populations_tile, shape_tile
from .node import events_tile, node_tile, profile_tile
from .view import ESTIMATES, LABELS, SELECTION_KEYS, TreeView, make_up, read_token, selection, token

_ROWS = (8, 12, 16, 24, 36, 50, 70, 120, 250, 500)
_DEFAULT_ROWS = 24
_REST = "#c9ced6"
_METHODS = ("labels", "estimates")
_block = partial(Block, needs=(selection,), uses=SELECTION_KEYS, span=5)
_plot = partial(Plot, needs=(selection,), uses=SELECTION_KEYS)
_of_cohort = partial(
    Plot, needs=(recovery,), uses=("every", *_METHODS), reads=("sample", "sigma"), prefetch=False
)


def _controls(cohort: Cohort, view: View) -> Children:
    shown = TreeView(cohort, view)
    if not listed_sample(view, cohort.samples):
        return sample_picker(cohort.samples, "")
    controls = [
        sample_picker(cohort.samples, shown.sample),
        slider("rows", "Clusters shown", _ROWS, _rows(view), width=130),
    ]
    if shown.estimates_key:
        controls += [
            picker(view, "colour", "Colour by", _colour_options(shown), width=165),
            picker(view, "labels", "Labels", shown.options(LABELS), width=205),
            picker(view, "estimates", "Proportions", shown.options(ESTIMATES), width=205),
        ]
        if {shown.labels_key, shown.estimates_key} != {"auto.others"}:
            controls.append(sigma_slider(cohort))
    return row(*controls)


def _colour_options(shown: TreeView) -> dict[str, str]:
    options = {"all": "Composition", "one": "Selected population"}
    return options | ({"manual": "Manual gates"} if shown.manual else {})


def _rows(view: View) -> int:
    return int(view.number("rows", _DEFAULT_ROWS, _ROWS[0], _ROWS[-1]))


def _colouring(shown: TreeView) -> tuple[Colouring, str]:
    """The colours, and a sentence on what they mean."""
    cohort, sizes = shown.cohort, shown.tree.sizes
    if shown.estimates is None:
        return Colouring([""], [GREY], np.ones((len(sizes), 1))), ""
    mode = shown.view.choice("colour", list(_colour_options(shown)))
    shares = observed_proportions(cohort, shown.sample) if mode == "manual" else shown.estimates
    shares = np.nan_to_num(shares)
    if mode == "one" and shown.gate in cohort.populations:
        own, name = shares[:, cohort.populations.index(shown.gate)], shown.name(shown.gate)
        followed = own * sizes / max(own[-1] * sizes[-1], 1e-9)
        colours = [shown.colour(shown.gate), _REST]
        text = f"The thicker a branch, the more of the estimated {name} it leads to."
        return Colouring([name, ""], colours, np.column_stack([own, 1 - own]), followed), text
    names = [*map(shown.name, cohort.populations), UNGATED]
    colouring = Colouring(names, [*map(shown.colour, cohort.populations), GREY], shares)
    text = (
        f"Bars show each cluster's {'manual gates' if mode == 'manual' else 'estimated make-up'}."
    )
    return colouring, text + " Choose a population to follow it." * (mode == "one")


def _tree(cohort: Cohort, view: View) -> Chart:
    shown = TreeView(cohort, view)
    tree, hierarchy = shown.tree, shown.tree.hierarchy
    top = (*read_token(tree, view.get("zoom", "")), hierarchy.root)[0]
    selected = () if shown.kind == "nothing" else shown.nodes
    folded = fold(hierarchy, top, _rows(view), selected[0] if selected else None)
    labels: dict[int, str] = {}
    for gate, nodes in shown.labelled.items():
        if nodes:
            main = max(nodes, key=lambda node: tree.sizes[node])
            name = shown.name(gate) + " ✓" * (gate in shown.accepted)
            labels[main] = f"{labels[main]}, {name}" if main in labels else name
    colouring, text = _colouring(shown)
    tokens = {node: token(tree, [node]) for node in folded.places}
    figure = dendrogram(
        folded, tree.sizes, colouring, tokens=tokens, labels=labels, selected=selected
    )

    text = f"{len(folded.rows)} clusters, of {np.diff(hierarchy.spans[top])[0]} at most. {text}"
    if any(folded.holder(node) not in (node, None) for node in selected):
        text += " A diamond marks a cluster of which only a part is selected."
    caption = [muted([text, *_legend(colouring)]), *map(muted, tree.notes)]
    if top != hierarchy.root:
        out = go("Zoom out", key="o", zoom=token(tree, [hierarchy.parents[top]]))
        caption.append(row(out, go("Whole tree", zoom=None)))
    method, reference = (shown.estimates_key or "auto.others").split(".")
    rule, whose = (shown.labels_key or "auto.others").split(".")
    options = {"method": method, "reference": reference, "rule": rule, "rule_reference": whose}
    return Chart(
        showing(figure, shown.sample, "clusters"),
        partial(tree_table, cohort, shown.sample, **options),
        caption,
    )


def _legend(colouring: Colouring) -> list[Children]:
    if colouring.followed is not None or len(colouring.names) == 1:
        return []
    style = {"whiteSpace": "nowrap", "marginRight": 8}
    pairs = zip(colouring.names, colouring.colours, strict=True)
    items = [html.Span([swatch(colour), name], style=style) for name, colour in pairs]
    return [html.Br(), *(part for item in items for part in (item, " "))]


def _bandwidth(cohort: Cohort, view: View) -> object:
    shown = TreeView(cohort, view)
    return {shown.labels_key, shown.estimates_key} != {"auto.others"} and current_sigma(cohort)


PAGE = Page(
    name="tree",
    title="Tree",
    question="What is each cluster made of, and which one is my population?",
    reading="Click a node to see what it holds, or choose a population to see its proposed nodes. "
    "Accept them to make a gate.",
    mathematics=(
        "ToMATo clusters the events by density, and merges the peaks in order of prominence. The "
        "nearest gated samples vote on the events, after the sample's drift is undone. A "
        "confidence is the F1 that those votes lead one to expect."
    ),
    tiles=(
        Block(
            "controls",
            _controls,
            needs=(_bandwidth,),
            uses=("sample", *_METHODS),
            reads=("sigma", "rows", "colour"),
        ),
        Block(
            "offer",
            offer_tile,
            needs=(selection, result(flagged_gates)),
            uses=("sample",),
            prefetch=False,
        ),
        Block(
            "shape", shape_tile, needs=(offered_shapes,), uses=("sample", "gate"), prefetch=False
        ),
        Plot(
            "tree",
            _tree,
            "Clusters",
            needs=(selection, make_up),
            leads=True,
            uses=(*SELECTION_KEYS, "estimates", "colour", "rows", "zoom"),
            span=7,
        ),
        _block(
            "node",
            node_tile,
            "Selection",
            needs=(selection, make_up),
            uses=(*SELECTION_KEYS, "estimates"),
        ),
        _block(
            "populations",
            populations_tile,
            "Proposed gates",
            uses=("sample", "gate", "labels", "sigma"),
        ),
        _plot(
            "events",
            events_tile,
            "Its events, over the whole sample",
            uses=(*SELECTION_KEYS, "x", "y"),
            span=4,
        ),
        _plot("profile", profile_tile, "Its markers", span=3),
        _of_cohort(
            "best",
            best_f1_tile,
            "The best F1 of any node",
            needs=(best_nodes,),
            uses=("every",),
            reads=("sample",),
        ),
        _of_cohort("chosen", chosen_tile, "The chosen nodes against the best", span=6),
        _of_cohort("estimated", estimated_tile, "Estimated against observed", span=6),
    ),
    actions=ACTIONS,
)
