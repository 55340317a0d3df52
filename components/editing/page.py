"""Gates: one gate in every sample, the sample in which it is moved, and the report on edits."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from dash import html

from ...core.cohort import Cohort
from ...core.editing import GateChange, conflicts, gate_changes, plots_of
from ...core.notes import counted
from ..adapt.proposals import (
    ADAPTING,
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
from ..plots.density import event_plots
from ..plots.gate_plots import outlined_plot
from ..report_parts import Group, Part, Picture, Table, Text, finding
from ..samples.controls import CONTROLS
from ..selection import gate_link, selected_gate
from ..widgets import button, picker, row
from .actions import ACTIONS
from .editor import back_gating, conflict_notice, editor, hierarchy, plot_events, removals
from .grid import card_pictures, grid, orders, scores
from .threshold import THRESHOLD, THRESHOLD_ACTIONS

MOST_WITH_PLOTS = 40
_SELECTION = ("sample", "gate", *ADAPTING)
_MOST_CONFLICTS = 4
_block = partial(Block, needs=(open_sample,), uses=_SELECTION, keeps=True)


def edits(cohort: Cohort) -> Iterator[Part]:
    if not (changes := gate_changes(cohort)):
        yield Text("Every gate is as it was imported.")
        return
    tally = Counter(kind for change in changes for kind in change.changes)
    samples = counted(len({change.sample for change in changes}), "sample")
    kinds = ", ".join(f"{count} {kind}" for kind, count in tally.items())
    yield finding(f"{counted(len(changes), 'gate')} changed in {samples}: {kinds}.")
    titles = ["Sample", "Gate", "Change", "Events before", "Events after", "Date (UTC)"]
    yield Table(titles, list(map(_row, changes)), titles[3:5])
    moved = [one for one in changes if one.before and one.after and one.changes != ("renamed",)]
    if len(moved) > MOST_WITH_PLOTS:
        yield Text(f"Plots follow for the first {MOST_WITH_PLOTS} gates that were moved.")
    for change in moved[:MOST_WITH_PLOTS]:
        counts = {"Before": change.count_before, "After": change.count_after}
        plots = [
            outlined_plot(plot, f"{when}: {_count(counts[when])} events")
            for when, plot in plots_of(cohort, change).items()
        ]
        if plots:
            figure = event_plots(plots, columns=2, row_height=230, width=680)
            yield Group(f"{change.name} in {change.sample}", [Picture(figure)], whole=True)


def _row(change: GateChange) -> list[str]:
    *_, parent, old = ("all events", *(change.before.path if change.before else ("",)))
    words = {
        "renamed": f"renamed from {old}",
        "reparented": f"taken out of {parent}",
        "automatic": "set automatically",
    }
    text = " and ".join(words.get(kind, kind) for kind in change.changes)
    counts = map(_count, (change.count_before, change.count_after))
    return [change.sample, change.name, text[0].upper() + text[1:], *counts, change.time[:10]]


def _count(events: int | None) -> str:
    return "–" if events is None else f"{events:,}"


def _controls(cohort: Cohort, view: View) -> Children:
    controls = row(
        picker(view, "order", "Order the samples by", orders(cohort)),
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
    links = [gate_link(cohort, one.sample, one.gate) for one in found[:_MOST_CONFLICTS]]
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
            "controls", _controls, uses=("adapt", "sample", "gate"), reads=("order",), keeps=True
        ),
        FolderBlock("template", template_form, uses=("choosing",), reads=("group", "from")),
        _block(
            "proposals",
            summary,
            needs=(suggestions, open_sample, all_samples),
            uses=(*_SELECTION, "choosing"),
        ),
        REPAIR,
        _block("list", hierarchy, "Gates"),
        _block("editor", editor, uses=(*_SELECTION, "parent", "x", "y"), leads=True),
        _block("grid", grid, needs=(all_samples, scores), uses=("gate", "order", *ADAPTING)),
        THRESHOLD,
        CONTROLS,
        Plot("back-gating", back_gating, "Back-gating", needs=(open_sample,), uses=_SELECTION),
    ),
    actions={
        **ACTIONS,
        **PROPOSAL_ACTIONS,
        **EXPORT_ACTIONS,
        **THRESHOLD_ACTIONS,
        "repair": SAVE_REPAIR,
    },
    feeds={"events": plot_events, "cards": card_pictures, "removals": removals},
)
