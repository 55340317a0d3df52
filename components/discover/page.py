"""Populations: those of the whole cohort, to look at, name and accept."""

from collections.abc import Iterator
from functools import partial

import dash_mantine_components as dmc
import numpy as np
import pandas as pd
from dash import html

from ...core.cohort import ALL_EVENTS, Cohort, likely_questions
from ...core.discover import (
    STATE,
    TECHNICAL,
    TYPE,
    UNSTABLE,
    discovery_notes,
    found_gates,
    is_outdated,
    last_parent,
    marker_roles,
    most_alike,
    remarks,
    roles,
    stabilities,
)
from ...core.errors import CannotAnswer
from ...core.notes import counted, listing
from ...core.tree import Offer, shape_offers
from ..page import Block, Children, Page, Plot, View
from ..readiness import if_ready
from ..report_parts import Notes, Part, Table, finding, picture
from ..tree.gates import offers_table
from ..widgets import (
    axis_pickers,
    badge,
    button,
    choices,
    facts,
    field_id,
    go,
    grid,
    kept,
    link,
    list_width,
    muted,
    note_list,
    optional_picker,
    row,
    select,
    submitting,
    swatch,
)
from . import cell_map, charts
from .actions import ACTIONS
from .view import Shown, chosen_parent, lassoed, populations, positions

_SELECTED = ("within", "gate", "lasso")
_MOST_LISTED = 6


def _stable(cohort: Cohort, view: View) -> list[float]:
    return stabilities(cohort, populations(cohort, view)).tolist()


def _alike(cohort: Cohort, view: View) -> list[int]:
    shown = Shown(cohort, view)
    return most_alike(cohort, shown.own, shown.place)


def _parent(cohort: Cohort, view: View) -> Children:
    gates = {ALL_EVENTS: "All events", **cohort.index.short}
    parent = chosen_parent(cohort, view) or ALL_EVENTS
    return select("within", "Within", gates, parent) if cohort.gates else None


def _roles(cohort: Cohort, view: View) -> object:
    return marker_roles(cohort, chosen_parent(cohort, view))


def _markers(cohort: Cohort, view: View) -> Children:
    """It also shows where no populations can be found, since other markers may mend that."""
    try:
        kinds = roles(cohort, populations(cohort, view))
    except CannotAnswer:
        kinds = dict(marker_roles(cohort, chosen_parent(cohort, view)))
    types, states, technical = (
        [marker for marker, role in kinds.items() if role.kind == kind]
        for kind in (TYPE, STATE, TECHNICAL)
    )
    field = dmc.MultiSelect(
        id=field_id("types"),
        label="Type markers, which define the populations",
        data=choices(cohort.markers),
        value=types,
        size="xs",
        searchable=True,
        style={"flex": "1 1 300px"},
        **kept(types),
    )
    chosen = cohort.settings.state_markers or cohort.settings.type_markers
    back = button("Use the proposal", "markers", argument="proposed") if chosen else None
    text = f"State markers, which are only measured: {', '.join(states) or 'none'}."
    text += f" {listing(technical)} define{'s' * (len(technical) == 1)} nothing." * bool(technical)
    return [row(_parent(cohort, view), field, button("Use these", "markers"), back), muted(text)]


def _controls(cohort: Cohort, view: View) -> Children:
    own = populations(cohort, view)
    count, gates = len(own.names), found_gates(cohort, own.parent)
    field = dmc.NumberInput(
        id=field_id("count"),
        label="Populations",
        value=count,
        min=1,
        allowDecimal=False,
        hideControls=True,
        size="xs",
        w=80,
        **kept((own.fitted.name, count)),
    )
    done = all(one.accepted for one in own.populations) and len(gates) == count
    notes = [note for note in discovery_notes(cohort, own) if note.level == "warning"]
    controls = row(
        submitting(field, button("Set", "count")),
        button("Fewer", "count", argument=count - 1, disabled=count == 1),
        button("More", "count", argument=count + 1),
        button("Grow the tree again", "anew") if is_outdated(cohort, own) else None,
        badge("These are gates in every sample", "good")
        if done
        else button(
            "Accept in place of the gates" if gates else "Accept as gates", "accept", primary=True
        ),
        button("Withdraw the gates", "withdraw") if gates else None,
        button("Download the counts", "download"),
    )
    return [controls, note_list(notes) if notes else None]


def _selection(cohort: Cohort, view: View) -> Children:
    shown = Shown(cohort, view)
    if (inside := lassoed(cohort, view)) is not None:
        events = np.bincount(
            shown.cells.populations, shown.cells.weights * inside, len(shown.labels)
        )
        places = [
            at
            for at in np.argsort(-events)[:_MOST_LISTED].tolist()
            if events[at] > events.sum() / 200
        ]
        shares = [
            html.Span([_link(shown, at), f" {events[at] / events.sum():.0%}"]) for at in places
        ]
        return [
            html.P(html.B(f"The lasso holds about {counted(round(events.sum()), 'event')}.")),
            row(*shares, go("Drop the lasso", lasso=None)),
        ]
    own, place = shown.own, shown.place
    one, stable = own.populations[place], if_ready(_stable, cohort, view)
    told = {
        "Events": f"{own.counts[:, place].sum():,}",
        f"Mean % of {shown.whole}": f"{np.nanmean(own.percents[:, place]):.3g}",
        "In samples": f"{np.count_nonzero(own.counts[:, place])} of {len(own.samples)}",
        "Stability": badge(
            f"{stable[place]:.2f}", "good" if stable[place] >= UNSTABLE else "warning"
        )
        if stable
        else "…",
    }
    said = (
        [f"Matches the gate {cohort.index.short[one.matches]} (F1 {one.f1:.2f})"]
        if one.matches
        else []
    )
    said += [f"Suggested name: {one.suggestion}"] * (bool(one.suggestion) and not one.matches)
    said += [text[:1].upper() + text[1:] for text in remarks(cohort, own, one).split("; ") if text]
    said = [one.description] * (not one.name.startswith(one.description)) + said
    named = own.grouping.groups[place] in own.grouping.given
    free = one.suggestion not in own.names and not one.matches
    start = one.name if named or not (one.suggestion and free) else one.suggestion
    look = {"size": "xs", **kept((own.names, place))}
    others = {own.populations[at].gate: shown.labels[at] for at in _alike(cohort, view)}
    other = dmc.Select(
        id=field_id("other"),
        label="Merge with (the most alike first)",
        data=choices(others),
        value=next(iter(others), None),
        allowDeselect=False,
        w=list_width(others, 240),
        comboboxProps={"width": "max-content", "position": "bottom-start"},
        **look,
    )
    onward = [
        link(
            "Compare the groups",
            page="compare",
            gate=one.gate,
            within=None if one.accepted else "clusters",
        )
    ] * (
        bool(likely_questions(cohort)) and (bool(one.accepted) or own.parent == last_parent(cohort))
    )
    onward += [link("Show it on Samples", page="samples", gate=one.gate)] * bool(one.accepted)
    name = dmc.TextInput(id=field_id("name"), label="Name", value=start, w=240, **look)
    is_leaf = len(own.grouping.groups[place]) == 1
    return [
        html.P(
            [
                swatch(shown.colours[place]),
                html.B(shown.labels[place]),
                " ",
                " ".join(f"{text}." for text in said),
            ]
        ),
        facts(told, small=True),
        row(
            submitting(name, button("Name it", "name", argument=one.gate)),
            *([other, button("Merge", "merge", argument=one.gate)] if others else []),
            button("Split in two", "split", argument=one.gate, disabled=is_leaf),
            *onward,
        ),
    ]


def _link(shown: Shown, place: int) -> Children:
    label = [swatch(shown.colours[place]), shown.labels[place]]
    return link(label, gate=shown.own.populations[place].gate, lasso=None)


def _event_controls(cohort: Cohort, view: View) -> Children:
    samples = optional_picker(view, "sample", "Events of", cohort.samples, "All samples", 130)
    return row(samples, *axis_pickers(cohort, view, 110))


def _offers(cohort: Cohort, view: View) -> tuple[str, str, list[Offer]] | None:
    """For an accepted population: in the selected sample, or else in that with most of it."""
    shown = Shown(cohort, view)
    one, own = shown.own.populations[shown.place], shown.own
    if not one.accepted:
        return None
    sample = shown.sample or own.samples[own.counts[:, shown.place].argmax()]
    return sample, one.gate, shape_offers(cohort, sample, one.gate)


def _shapes(cohort: Cohort, view: View) -> Children:
    if not (offered := _offers(cohort, view)):
        return muted("Accept the populations, and gates on two markers are offered for each.")
    sample, gate, offers = offered
    text = (
        f"Gates on two markers that come closest to {cohort.index.short[gate]} in {sample}, for a "
        "sorter or FlowJo. One that you use takes the population's place in that sample."
    )
    return [muted(text), offers_table(offers, sample, gate)]


def _rows(cohort: Cohort, shown: Shown, stable: list[float] | None) -> pd.DataFrame:
    own, short = shown.own, cohort.index.short
    table = {
        "Population": shown.labels,
        "Description": [
            p.description * (not p.name.startswith(p.description)) for p in own.populations
        ],
        "Events": own.counts.sum(axis=0),
        "Mean %": np.nanmean(own.percents, axis=0),
        "Stability": stable or np.full(len(own.names), np.nan),
        "Matches": [
            one.matches and f"{short[one.matches]} (F1 {one.f1:.2f})" for one in own.populations
        ],
        "Remarks": [remarks(cohort, own, one) for one in own.populations],
    }
    return pd.DataFrame({title: cells for title, cells in table.items() if any(cells)})


def _table(cohort: Cohort, view: View) -> Children:
    shown = Shown(cohort, view)
    views = [{"gate": one.gate, "lasso": None} for one in shown.own.populations]
    table = _rows(cohort, shown, if_ready(_stable, cohort, view))
    return grid(table, formats={"Stability": ".2f", "Mean %": ".3~r"}, views=views, most_rows=20)


def accepted_populations(cohort: Cohort) -> Iterator[Part]:
    """For the report: how the gates that are discovered populations were found."""
    shown = Shown(cohort, View())
    if not found_gates(cohort, chosen_parent(cohort, View())):
        raise CannotAnswer("No populations of the cohort have been accepted as gates.")
    own = shown.own
    if not all(one.accepted for one in own.populations):
        raise CannotAnswer(
            "The populations have been changed on their page since they were accepted. All other "
            "sections have the accepted ones."
        )
    yield finding(
        f"{counted(len(own.names), 'population')} in {shown.whole}, found on "
        f"{counted(len(own.fitted.space.markers), 'type marker')}."
    )
    yield Notes(discovery_notes(cohort, own))
    yield picture(charts.heatmap(cohort, View()))
    table = _rows(cohort, shown, _stable(cohort, View()))
    table = table.assign(Events=table["Events"].map("{:,}".format))
    rows = table.map(lambda cell: f"{cell:.3g}" if isinstance(cell, float) else cell)
    yield Table(list(rows), rows.to_numpy().tolist(), ["Events", "Mean %", "Stability"])


_block = partial(Block, needs=(populations,), uses=("within",), prefetch=False)
_plot = partial(Plot, needs=(populations, lassoed), prefetch=False)

PAGE = Page(
    name="discover",
    title="Populations",
    question="Which populations do my samples share?",
    reading=(
        "Click a population, and name, split or merge it. Accepted, the populations are gates in "
        "every sample, also in those that you add later."
    ),
    mathematics=(
        "One tree is grown on landmarks of all samples, and every event gets a leaf. "
        "Stability is a population's Jaccard index with the best node of trees grown on other "
        "events; under 0.6 it may be chance. Likeness is the distance between mean embeddings."
    ),
    tiles=(
        _block("markers", _markers, needs=(_roles, populations)),
        _block("controls", _controls),
        _plot(
            "heatmap",
            charts.heatmap,
            "Populations by markers",
            needs=(populations,),
            uses=("within", "gate"),
        ),
        _block(
            "selection",
            _selection,
            "Selection",
            needs=(_alike, lassoed, _stable),
            uses=_SELECTED,
        ),
        _block(
            "map-controls", cell_map.controls, needs=(), uses=(), reads=("colour", "split"), span=7
        ),
        _block(
            "event-controls", _event_controls, needs=(), uses=(), reads=("sample", "x", "y"), span=5
        ),
        _plot(
            "map",
            cell_map.map_chart,
            "Map of cells",
            needs=(positions, cell_map.gates_if_shown),
            uses=(*_SELECTED, "colour", "split"),
            span=7,
        ),
        _plot(
            "events",
            charts.events_chart,
            "Its events",
            uses=(*_SELECTED, "sample", "x", "y"),
            span=5,
        ),
        _plot(
            "shares",
            charts.shares_chart,
            "Its share, by sample",
            needs=(populations,),
            uses=("within", "gate", "sample", "split"),
        ),
        _block("table", _table, "Every population", needs=(populations, _stable)),
        _block(
            "shapes",
            _shapes,
            "For sorting, or FlowJo",
            needs=(_offers,),
            uses=("within", "gate", "sample"),
        ),
    ),
    actions=ACTIONS,
)
