"""Gates: one gate in every sample, and the sample in which it is moved."""

from dash import html

from ...core.cohort import Cohort
from ...core.editing import conflicts
from ..adapt.overlay import ADAPTING
from ..adapt.proposals import (
    PROPOSAL_ACTIONS,
    all_samples,
    invitation,
    open_sample,
    suggestions,
    summary,
    template_form,
)
from ..adapt.repair import REPAIR, SAVE_REPAIR
from ..export.page import EXPORT_ACTIONS
from ..page import Block, Children, FolderBlock, Page, Plot, View
from ..selection import OWN_PLOT, selected_gate
from ..widgets import button, link, row, select
from .about import conflict_notice
from .actions import ACTIONS
from .editor import back_gating, editor, hierarchy, plot_events
from .grid import card_pictures, grid, orders, scores

_SELECTION = ("sample", "gate", *ADAPTING)
_MOST_CONFLICTS = 4


def _controls(cohort: Cohort, view: View) -> Children:
    options = orders(cohort)
    controls = row(
        select("order", "Order the samples by", options, view.choice("order", list(options))),
        invitation(cohort, view),
        html.Div(_exports(cohort, view), className="controls-end"),
    )
    open_gate = view.get("sample", ""), selected_gate(cohort, view)
    return [controls, _conflicts(cohort), conflict_notice(cohort, *open_gate)]


def _exports(cohort: Cohort, view: View) -> Children:
    sample = view.get("sample", "")
    figure = {"sample": sample, "gate": "", "form": "pdf"}
    return row(
        button("Export to FlowJo", "export", argument="flowjo", disabled=not cohort.gated),
        button("Gating-ML", "export", argument="gatingml", disabled=not cohort.gated),
        button("Strategy figure", "strategy", argument=figure, disabled=sample not in cohort.gated),
    )


def _conflicts(cohort: Cohort) -> Children:
    found = conflicts(cohort)
    if not found:
        return None
    text = f"The workspace has changed under {len(found)} of your edits. For now, yours count:"
    links = [
        link(
            f"{cohort.index.short[one.gate]} in {one.sample}",
            sample=one.sample,
            gate=one.gate,
            **OWN_PLOT,
        )
        for one in found[:_MOST_CONFLICTS]
    ]
    gates = [[one.sample, one.gate] for one in found]
    buttons = [
        button(label, "resolve", argument={"gates": gates, "keep": keep})
        for label, keep in (("Keep all my edits", True), ("Take all from the workspace", False))
    ]
    return html.Div(row(html.Span(text), *links, *buttons * (len(found) > 1)), className="notice")


PAGE = Page(
    name="gates",
    title="Gates",
    question="Does this gate sit right in every sample?",
    reading="Click a sample to move or draw its gates. Every change is saved, and can be undone.",
    tiles=(
        Block(
            name="controls",
            render=_controls,
            uses=("adapt", "sample", "gate"),
            reads=("order",),
            keeps=True,
        ),
        FolderBlock(
            name="template",
            render=template_form,
            uses=("choosing",),
            reads=("group", "from"),
        ),
        Block(
            name="proposals",
            render=summary,
            needs=(suggestions, open_sample, all_samples),
            uses=(*_SELECTION, "choosing"),
            keeps=True,
        ),
        REPAIR,
        Block(
            name="list",
            title="Gates",
            render=hierarchy,
            needs=(open_sample,),
            uses=_SELECTION,
            keeps=True,
        ),
        Block(
            name="editor",
            render=editor,
            needs=(open_sample,),
            uses=(*_SELECTION, "parent", "x", "y"),
            keeps=True,
            leads=True,
        ),
        Block(
            name="grid",
            render=grid,
            needs=(all_samples, scores),
            uses=("gate", "order", *ADAPTING),
            keeps=True,
        ),
        Plot(
            name="back-gating",
            title="Back-gating",
            render=back_gating,
            needs=(open_sample,),
            uses=_SELECTION,
        ),
    ),
    actions={**ACTIONS, **PROPOSAL_ACTIONS, **EXPORT_ACTIONS, "repair": SAVE_REPAIR},
    feeds={"events": plot_events, "cards": card_pictures},
)
