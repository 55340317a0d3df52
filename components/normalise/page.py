"""Normalise: taking the batch out, with the study before and after."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from dash import html

from ...core.cohort import Cohort, grouping_columns, known_columns
from ...core.embedding import current_sigma
from ...core.errors import CannotAnswer
from ...core.normalise import (
    NOTHING,
    SHIFTS,
    Normalisation,
    Plan,
    effect_table,
    in_force,
    is_shifts,
    propose,
    withdraw_normalisation,
    write_normalised,
)
from ..embedding import distances, gate_map
from ..page import Action, Block, Chart, Children, Download, Outcome, Page, Plot, Press, View
from ..widgets import (
    badge,
    button,
    download_name,
    facts,
    gate_picker,
    grid,
    muted,
    note_list,
    row,
    select,
)
from .figures import histograms_chart

TITLES = {
    "marker": "Marker",
    "batch_before": "Batch gap before",
    "batch_after": "Batch gap after",
    "batch_left": "Batch gap left",
    "replicates_left": "Replicates' gap left",
    "donors_kept": "Donors' gap kept",
    "groups_kept": "Groups' gap kept",
}
MOST_HISTOGRAMS = 4
_PLAN = ("batch", "anchors", "keep")
_MOST_ANCHOR_CHOICES = 200


def _plan(view: View) -> Plan:
    anchors, keep = (tuple(filter(None, [view.get(key)])) for key in _PLAN[1:])
    return Plan(view.get("batch", ""), anchors, keep)


def _proposal(cohort: Cohort, view: View) -> Normalisation:
    return propose(cohort, _plan(view)) if view.get("batch") else in_force(cohort)


def _effect(cohort: Cohort, view: View) -> object:
    return effect_table(_proposal(cohort, view))


def _controls(cohort: Cohort, view: View) -> Children:
    columns, asked = known_columns(cohort), view.get("batch", "")
    batches = {SHIFTS: "The groups that Shifts found"}
    if is_shifts(asked) and ":" in asked:
        batches[asked] = f"Group {asked.partition(':')[2]} of Shifts"
    batches |= {name: name for name, column in columns.items() if len(set(column.values)) > 1}
    groups = [
        name
        for name in dict.fromkeys([*cohort.sheet, *grouping_columns(cohort)])
        if name in columns
    ]
    controls = [
        f"{name}={value}"
        for name in groups
        for value in columns[name].levels
        if columns[name].values.count(value) > 1 and name != asked
    ][:_MOST_ANCHOR_CHOICES]
    lists = {
        "batch": ("Batches are", batches, "Choose"),
        "anchors": (
            "Anchors (a control in every batch)",
            dict(zip(controls, controls, strict=True)),
            "A donor run in most batches",
        ),
        "keep": (
            "Biology to keep",
            {name: f"Also {name}" for name in groups if name != asked} | {NOTHING: "None"},
            "The sheet's groups",
        ),
    }
    for key, (_, options, _) in lists.items():  # What the address asks for is what is shown.
        options |= {view[key]: options.get(view[key], view[key])} if view.get(key) else {}
    return row(
        *(
            select(
                key,
                label,
                options,
                view.choice(key, list(options), ""),
                width=240,
                optional=True,
                placeholder=empty,
            )
            for key, (label, options, empty) in lists.items()
        )
    )


def _summary(cohort: Cohort, view: View) -> Children:
    proposal = _proposal(cohort, view)
    whole = effect_table(proposal).iloc[0].dropna()
    shares = {TITLES[name]: f"{whole[name]:.0%}" for name in list(TITLES)[3:] if name in whole}
    argument = {key: view.get(key, "") for key in _PLAN}
    state, decide = (
        badge("proposed", "warning"),
        button("Use these values", "accept", argument=argument, primary=True),
    )
    if proposal.accepted:
        state, decide = badge("in use", "good"), button("Stop using them", "withdraw")
    return [
        muted([state, f" Normalised {proposal}."]),
        facts(shares),
        note_list(proposal.notes),
        html.Div(
            [decide, button("Download as FCS files", "download", argument=argument)],
            className="row",
            style={"marginTop": 10},
        ),
    ]


def _markers(cohort: Cohort, view: View) -> Children:
    table = effect_table(_proposal(cohort, view)).iloc[1:].dropna(axis=1, how="all")
    formats = {
        title: ".1%" if name in ("batch_before", "batch_after") else ".0%"
        for name, title in TITLES.items()
    }
    views = [{"marker": marker} for marker in table["marker"]]
    return grid(table.rename(columns=TITLES), formats=formats, views=views, most_rows=5)


def _histograms(cohort: Cohort, view: View) -> Chart:
    proposal = _proposal(cohort, view)
    markers = list(effect_table(proposal)["marker"][1:])
    shown = dict.fromkeys([view.choice("marker", markers), *markers])
    return histograms_chart(proposal, list(shown)[:MOST_HISTOGRAMS])


def _side(cohort: Cohort, view: View, when: str) -> tuple[Cohort, View]:
    """The cohort before or after, at one bandwidth, and the view that sorts it by batch."""
    proposal = _proposal(cohort, view)
    if not cohort.gated:
        raise CannotAnswer("This compares gates, and the study has none.")
    by = proposal.steps[-1].by
    order = by if not is_shifts(by) else distances.BY_CLUSTER
    few = by in cohort.sheet and cohort.sheet[by].nunique() <= len(cohort.samples) / 2
    own = View(gate=view.get("gate", ""), order=order, by=by if few else "")
    return getattr(proposal, when).at_sigma(current_sigma(proposal.before)), own


def _on_side(
    function: Callable[[Cohort, View], object], when: str, cohort: Cohort, view: View
) -> object:
    return function(*_side(cohort, view, when))


def _map(when: str, cohort: Cohort, view: View) -> Chart:
    return gate_map.map_chart(*_side(cohort, view, when), flags=False)


def _heatmap(when: str, cohort: Cohort, view: View) -> Chart:
    before, own = (
        distances.heatmap_chart(*_side(cohort, view, w), flags=False) for w in ("before", when)
    )
    own.figure["data"][0]["zmax"] = before.figure["data"][0]["zmax"]
    return replace(own, caption="Both have the same colour scale.")


def _gate(cohort: Cohort, view: View) -> Children:
    if not cohort.gates or not (view.get("batch") or cohort.data.normalisation):
        return None
    gate = view.choice("gate", cohort.gates, (cohort.populations or cohort.gates)[0])
    return gate_picker(cohort, cohort.gates, gate, "Gate of the heatmaps")


def _accept(cohort: Cohort, press: Press) -> Outcome:
    proposal = _proposal(cohort, View(press.argument))
    cohort.pipeline.keep_scaling()
    proposal.accept()
    return Outcome("The normalised values are in use on every page.", dict.fromkeys(_PLAN))


def _download(cohort: Cohort, press: Press) -> Outcome:
    proposal = _proposal(cohort, View(press.argument))
    with tempfile.TemporaryDirectory(dir=cohort.data.snapshot.store.folder) as scratch:
        write_normalised(cohort if proposal.accepted else proposal.after, Path(scratch, "export"))
        archive = Path(shutil.make_archive(scratch, "zip", Path(scratch, "export")))
    name = f"{download_name(cohort, 'normalised')}.zip"
    return Outcome("The files are ready.", download=Download(name, archive))


def _withdraw(cohort: Cohort, press: Press) -> Outcome:
    withdraw_normalisation(cohort)
    return Outcome("The values are used as they were acquired.")


def _before_and_after(
    name: str,
    title: str,
    chart: Callable[..., Chart],
    need: Callable[[Cohort, View], object],
    *uses: str,
) -> list[Plot]:
    return [
        Plot(
            name=f"{name}-{when}",
            title=f"{title}, {when}",
            render=partial(chart, when),
            needs=(partial(_on_side, need, "before"), partial(_on_side, need, when)),
            uses=(*_PLAN, *uses),
            span=6,
            prefetch=False,
        )
        for when in ("before", "after")
    ]


PAGE = Page(
    name="normalise",
    title="Normalise",
    question="Can the batch be taken out, and the biology kept?",
    reading=(
        "The batch gap should fall, and the gaps between donors and groups should stay near 100%. "
        "No gate's count changes."
    ),
    mathematics=(
        "Each batch and marker gets one rising curve, fitted to the quantiles of clusters that are "
        "matched across the batches. A gap is the Wasserstein distance between two distributions, "
        "as a share of the marker's range. Part of it is the batches' different mix of cells, "
        "which is left alone."
    ),
    tiles=(
        Block(name="controls", render=_controls, uses=("batch",), reads=_PLAN[1:]),
        Block(
            name="summary",
            title="Over all markers",
            render=_summary,
            needs=(_effect,),
            uses=_PLAN,
            span=5,
        ),
        Block(
            name="markers",
            title="Each marker",
            render=_markers,
            needs=(_effect,),
            uses=_PLAN,
            span=7,
        ),
        Plot(
            name="histograms",
            title="Histograms",
            render=_histograms,
            needs=(_effect,),
            uses=(*_PLAN, "marker"),
        ),
        *_before_and_after("map", "Gate map", _map, gate_map.layout),
        Block(name="gate", render=_gate, uses=("batch",), reads=("gate",)),
        *_before_and_after("heatmap", "Distances", _heatmap, distances.embeddings, "gate"),
    ),
    actions={
        "withdraw": Action(_withdraw),
        "accept": Action(_accept),
        "download": Action(_download, heavy=True),
    },
)
