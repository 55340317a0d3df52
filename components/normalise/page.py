"""Normalise: taking the batch out, with the study before and after."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from dash import html

from ...core.cohort import Cohort, grouping_columns, known_columns
from ...core.embedding import current_sigma
from ...core.errors import CannotAnswer
from ...core.normalise import (
    NOTHING,
    SHIFTS,
    Normalisation,
    Plan,
    distributions,
    effect_table,
    in_force,
    is_shifts,
    propose,
    withdraw_normalisation,
    write_normalised,
)
from ...core.shifts import EDGES
from ..embedding import distances, gate_map
from ..page import Action, Block, Chart, Children, Download, Need, Outcome, Page, Plot, Press, View
from ..plots.histograms import Histograms, histograms_data, histograms_figure
from ..plots.theme import PALETTE, showing
from ..report_parts import Notes, Part, Table, Text, finding, picture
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

_TITLES = {
    "marker": "Marker",
    "batch_before": "Batch gap before",
    "batch_after": "Batch gap after",
    "batch_left": "Batch gap left",
    "replicates_left": "Replicates' gap left",
    "donors_kept": "Donors' gap kept",
    "groups_kept": "Groups' gap kept",
}
_MOST_HISTOGRAMS = 4
_PLAN = ("batch", "anchors", "keep")
_MOST_ANCHOR_CHOICES = 200


def histograms_chart(proposal: Normalisation, markers: Sequence[str]) -> Chart:
    """One column for each marker, with the row after below the row before."""
    space, batches = proposal.before.pipeline.space, proposal.batches
    shares = distributions(proposal).histograms
    means = {name: shares[:, batches == name].mean(axis=1) for name in sorted(set(batches))}
    plots = [
        Histograms(m, when, [(n, own[side, space.markers.index(m)]) for n, own in means.items()])
        for side, when in enumerate(("before", "after"))
        for m in markers
    ]
    colours = (PALETTE[place % len(PALETTE)] for place in range(len(means)))
    looks = [{"line": {"color": colour, "width": 1.6}, "hoverinfo": "name"} for colour in colours]
    drawn = histograms_figure(plots, space, EDGES, looks, len(markers))
    titles = {"remark": "when", "events_of": "batch"}
    return Chart(
        showing(drawn, "histograms before and after normalising"),
        lambda: histograms_data(plots, space, EDGES).rename(columns=titles),
        "One line a batch, in which every sample weighs the same.",
    )


def normalisation(cohort: Cohort) -> Iterator[Part]:
    if not cohort.data.normalisation:
        yield Text("The values are not normalised.")
        return
    proposal = in_force(cohort)
    left = effect_table(proposal)["batch_left"][0]
    table = effect_table(proposal).dropna(axis=1, how="all")
    gap = f"; {left:.0%} of the batch gap is left" * bool(pd.notna(left))
    yield finding(f"Normalised {proposal}{gap}.")
    yield Notes(proposal.notes)
    yield Text(
        "Medians, embeddings and estimates use the normalised values. No count depends on them. "
        "A gap is the Wasserstein distance, as a share of the marker's range."
    )
    titles = [_TITLES[name] for name in table]
    rows = [
        (marker, *("–" if pd.isna(share) else f"{share:.1%}" for share in shares))
        for marker, *shares in table.itertuples(index=False)
    ]
    yield Table(titles, rows, titles[1:])
    yield picture(histograms_chart(proposal, list(table["marker"][1:_MOST_HISTOGRAMS])))


def _plan(view: View) -> Plan:
    anchors, keep = (tuple(filter(None, [view.get(key)])) for key in _PLAN[1:])
    return Plan(view.get("batch", ""), anchors, keep)


def _proposal(cohort: Cohort, view: View) -> Normalisation:
    return propose(cohort, _plan(view)) if view.get("batch") else in_force(cohort)


def _effect(cohort: Cohort, view: View) -> object:
    return effect_table(_proposal(cohort, view))


def _controls(cohort: Cohort, view: View) -> Children:
    cohort = cohort.joint
    columns, asked = known_columns(cohort), view.get("batch", "")
    batches = {SHIFTS: "The groups that Shifts found"}
    if is_shifts(asked) and ":" in asked:
        batches[asked] = f"Group {asked.partition(':')[2]} of Shifts"
    batches |= {name: name for name, column in columns.items() if len(set(column.values)) > 1}
    known = dict.fromkeys([*cohort.sheet, *grouping_columns(cohort)])
    groups = [name for name in known if name in columns]
    controls = [
        f"{name}={value}"
        for name in groups
        for value in columns[name].levels
        if columns[name].values.count(value) > 1 and name != asked
    ]
    kept = {name: f"Also {name}" for name in groups if name != asked} | {NOTHING: "None"}

    def field(key: str, label: str, options: dict[str, str], empty: str) -> Children:
        """What the address asks for is shown, even where it is no option."""
        own = {view[key]: options.get(view[key], view[key])} if view.get(key) else {}
        value = view.get(key, "")
        return select(key, label, options | own, value, width=240, optional=True, placeholder=empty)

    anchors = {name: name for name in controls[:_MOST_ANCHOR_CHOICES]}
    return row(
        field("batch", "Batches are", batches, "Choose"),
        field(
            "anchors", "Anchors (a control in every batch)", anchors, "A donor run in most batches"
        ),
        field("keep", "Biology to keep", kept, "The sheet's groups"),
    )


def _summary(cohort: Cohort, view: View) -> Children:
    proposal = _proposal(cohort, view)
    whole = effect_table(proposal).iloc[0].dropna()
    shares = {_TITLES[name]: f"{whole[name]:.0%}" for name in list(_TITLES)[3:] if name in whole}
    argument = {key: view.get(key, "") for key in _PLAN}
    state = badge("proposed", "warning")
    decide = button("Use these values", "accept", argument=argument, primary=True)
    if proposal.accepted:
        state, decide = badge("in use", "good"), button("Stop using them", "withdraw")
    download = button("Download as FCS files", "download", argument=argument)
    return [
        muted([state, f" Normalised {proposal}."]),
        facts(shares),
        note_list(proposal.notes),
        html.Div([decide, download], className="row", style={"marginTop": 10}),
    ]


def _markers(cohort: Cohort, view: View) -> Children:
    table = effect_table(_proposal(cohort, view)).iloc[1:].dropna(axis=1, how="all")
    formats = dict.fromkeys(_TITLES.values(), ".0%")
    formats |= {_TITLES["batch_before"]: ".1%", _TITLES["batch_after"]: ".1%"}
    views = [{"marker": marker} for marker in table["marker"]]
    return grid(table.rename(columns=_TITLES), formats=formats, views=views, most_rows=5)


def _histograms(cohort: Cohort, view: View) -> Chart:
    proposal = _proposal(cohort, view)
    markers = list(effect_table(proposal)["marker"][1:])
    shown = dict.fromkeys([view.choice("marker", markers), *markers])
    return histograms_chart(proposal, list(shown)[:_MOST_HISTOGRAMS])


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


def _on_side(function: Need, when: str, cohort: Cohort, view: View) -> object:
    return function(*_side(cohort, view, when))


def _map(when: str, cohort: Cohort, view: View) -> Chart:
    return gate_map.map_chart(*_side(cohort, view, when), flags=False)


def _heatmap(when: str, cohort: Cohort, view: View) -> Chart:
    before = distances.heatmap_chart(*_side(cohort, view, "before"), flags=False)
    own = distances.heatmap_chart(*_side(cohort, view, when), flags=False)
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
    name: str, title: str, chart: Callable[..., Chart], need: Need, *uses: str
) -> list[Plot]:
    return [
        Plot(
            f"{name}-{when}",
            partial(chart, when),
            f"{title}, {when}",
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
        Block("controls", _controls, uses=("batch",), reads=_PLAN[1:]),
        Block("summary", _summary, "Over all markers", needs=(_effect,), uses=_PLAN, span=5),
        Block("markers", _markers, "Each marker", needs=(_effect,), uses=_PLAN, span=7),
        Plot("histograms", _histograms, "Histograms", needs=(_effect,), uses=(*_PLAN, "marker")),
        *_before_and_after("map", "Gate map", _map, gate_map.layout),
        Block("gate", _gate, uses=("batch",), reads=("gate",)),
        *_before_and_after("heatmap", "Distances", _heatmap, distances.embeddings, "gate"),
    ),
    actions={
        "withdraw": Action(_withdraw),
        "accept": Action(_accept),
        "download": Action(_download, heavy=True),
    },
)
