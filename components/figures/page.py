"""Figures: the gating strategy, backgating, grids and histograms. What shows is the SVG file."""

import base64

from dash import html

from ...core.cohort import Cohort, grouping_columns
from ...core.errors import CannotAnswer
from ...core.figures import KINDS, Asked, draw_figure, marker_options
from ...core.lookup import resolve
from ..page import Action, Block, Children, Download, Outcome, Page, Press, View
from ..selection import chosen_sample, listed_sample, selected_gate
from ..widgets import (
    button,
    download_name,
    gate_picker,
    multi_select,
    optional_picker,
    picker,
    row,
    sample_picker,
    segmented,
)

_TITLES = {
    "strategy": "Gating strategy",
    "backgating": "Backgating",
    "grid": "One plot across samples",
    "ridge": "Ridge plot",
    "overlay": "Overlay",
}
_KEYS = ("sample", "gate", "leads-to", "samples", "marker", "by")


def _sample_first(cohort: Cohort) -> list[str]:
    return list(dict.fromkeys([*cohort.gated[:1], *cohort.samples]))


def _samples(cohort: Cohort, view: View) -> list[str]:
    return resolve([view.get("samples", "")], {name: name for name in cohort.samples}.get)[0]


def _asked(cohort: Cohort, view: View) -> Asked:
    kind = view.choice("figure", list(KINDS))
    if "marker" in KINDS[kind]:
        gate, marker = (
            view.choice("gate", cohort.gates, ""),
            view.choice("marker", marker_options(cohort)),
        )
    elif not cohort.gated:
        raise CannotAnswer("No sample has gates. A ridge plot or an overlay needs none.")
    elif kind == "strategy":
        gate, marker = view.choice("leads-to", cohort.gates, ""), ""
    else:
        gate, marker = selected_gate(cohort, view), ""
    if "by" not in KINDS[kind]:
        return Asked(kind, [chosen_sample(cohort, view, _sample_first(cohort))], gate)
    by = view.choice("by", grouping_columns(cohort), "")
    return Asked(kind, _samples(cohort, view), gate, marker, by)


def _controls(cohort: Cohort, view: View) -> Children:
    kind = view.choice("figure", list(KINDS))
    gates = {gate: cohort.index.short[gate] for gate in cohort.gates}
    if "marker" in KINDS[kind]:
        gate = optional_picker(view, "gate", "Gate", gates, "All events")
        own = [picker(view, "marker", "Marker", marker_options(cohort), 130), gate]
    elif kind == "strategy":
        own = [optional_picker(view, "leads-to", "Plots that lead to", gates, "Every gate")]
    else:
        own = [gate_picker(cohort, gates, selected_gate(cohort, view))]
    if "by" in KINDS[kind]:
        look = {"placeholder": "All, or choose", "searchable": True, "clearable": True}
        own.append(optional_picker(view, "by", "Group by", grouping_columns(cohort), "Sample", 130))
        own.append(
            multi_select("samples", "Samples", cohort.samples, _samples(cohort, view), **look)
        )
    else:
        own.insert(0, sample_picker(cohort.samples, listed_sample(view, _sample_first(cohort))))
    return [row(segmented(view, "figure", "Figure", _TITLES)), row(*own)]


def _figure(cohort: Cohort, view: View) -> Children:
    title, picture = draw_figure(cohort, _asked(cohort, view), "svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture).decode()}"
    saves = (button(f.upper(), "figure", argument={**view, "form": f}) for f in ("pdf", "svg"))
    return [row(*saves), html.Img(src=source, alt=title, className="paper")]


def _download(cohort: Cohort, press: Press) -> Outcome:
    """The argument holds the view that the figure was drawn for, and the ``form``."""
    form = "svg" if press.argument["form"] == "svg" else "pdf"
    title, content = draw_figure(cohort, _asked(cohort, View(press.argument)), form)
    return Outcome(download=Download(f"{download_name(cohort, title)}.{form}", content))


SAVE_FIGURE = Action(_download)

PAGE = Page(
    name="figures",
    title="Figures",
    question="Which figures go into the paper?",
    reading="What you see is the file. Its text and lines can be edited in a drawing program.",
    tiles=(
        Block("controls", _controls, uses=("figure",), reads=_KEYS),
        Block("figure", _figure, "Figure for a paper", uses=("figure", *_KEYS)),
    ),
    actions={"figure": SAVE_FIGURE},
)
