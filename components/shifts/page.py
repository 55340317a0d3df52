"""Shifts: groups of samples that differ, and the markers to blame."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from dash import html

from ...core.cohort import BY_DATE, Cohort, Space
from ...core.embedding import sorted_samples
from ...core.errors import CannotAnswer
from ...core.notes import counted, listing
from ...core.review import MEDIAN
from ...core.shifts import (
    FoundShift,
    MovedMarker,
    covariates,
    found_shifts,
    population_quantiles,
    shift_notes,
    shifts_table,
)
from ..page import Block, Chart, Children, Figure, Page, Plot, View, result
from ..plots.density import marker_scale
from ..plots.theme import (
    ACCENT,
    INK,
    LEGEND_ABOVE,
    axis,
    each,
    figure,
    gate_colours,
    plain,
    selects,
    showing,
)
from ..report_parts import Facts, Group, Part, Table, Text, finding, picture
from ..widgets import button, csv_action, go, link, muted, plain_table, row, without_picker
from .compare import KEYS, compare_controls, compared, histograms_chart, shares_table

_MOST_POPULATIONS = 6
_SHIFTS = (result(found_shifts),)
_SIDES: dict[str, Any] = {"needs": (compared,), "uses": KEYS}


def shifts(cohort: Cohort) -> Iterator[Part]:
    yield from map(Text, shift_notes(cohort))
    if not (found := found_shifts(cohort)):
        yield finding("No group differs beyond chance. With few samples, only a stark shift shows.")
        return
    markers = dict.fromkeys(one["marker"] for shift in found for one in shift["markers"])
    verb = "differs" if len(found) == 1 else "differ"
    yield finding(f"{counted(len(found), 'group')} of samples {verb}, on {', '.join(markers)}.")
    for number, shift in enumerate(found, start=1):
        about = {
            "Samples": ", ".join(shift["samples"]),
            "Goes with": shift["explanation"] or "no column of the sheet, date or instrument",
            "p": f"{shift['p_value']:.2g}",
        }
        titles = ["Marker", "Moved by, of its range", "Share of the shift", "Populations"]
        rows = []
        for one in shift["markers"]:
            moved = ", ".join(cohort.index.short.get(gate, gate) for gate in one["populations"])
            rows.append((one["marker"], *_sizes(one), moved))
        chart = medians_chart(cohort, View(shift=str(number)))
        parts: list[Part] = [Facts(about), Table(titles, rows, titles[1:3]), picture(chart)]
        yield Group(f"Group {number}", parts, whole=True)


def _shifts(cohort: Cohort) -> list[FoundShift]:
    if shifts := found_shifts(cohort):
        return shifts
    raise CannotAnswer(
        "No group of samples differs from the rest beyond chance. With few samples only a stark "
        "shift shows. Any two groups can be compared below. " + " ".join(shift_notes(cohort))
    )


def _controls(cohort: Cohort, view: View) -> Children:
    return row(without_picker(cohort, view), button("Export shifts", "export"))


def _found(cohort: Cohort, view: View) -> Children:
    shifts = _shifts(cohort)
    current = int(view.number("shift", 1, 1, len(shifts)))
    cards = [
        html.Div(_card(cohort, view, n, shift), className="shift" + " current" * (n == current))
        for n, shift in enumerate(shifts, start=1)
    ]
    return [html.Div(cards, className="shifts"), *map(muted, shift_notes(cohort))]


def _card(cohort: Cohort, view: View, number: int, shift: FoundShift) -> Children:
    def opens(label: str, marker: str | None) -> Children:
        sides = dict.fromkeys(("first", "first_gate", "second", "second_gate"))
        return link(label, shift=str(number), marker=marker, **sides)

    samples, markers = shift["samples"], shift["markers"]
    who = f"{len(samples)} samples differ" if len(samples) > 1 else f"{samples[0]} differs"
    why = "No column of the sample sheet, date or instrument goes with it."
    if shift["explanation"]:
        why = f"Goes with {shift['explanation']}."
    moved = {population for marker in markers for population in marker["populations"]}
    if len(moved) == 1 < len(cohort.populations):
        why += f" Only {cohort.index.short[moved.pop()]} moved, so this may be biology."
    rows = [
        [opens(one["marker"], one["marker"]), *_sizes(one), _leave_out(cohort, view, shift, one)]
        for one in markers
    ]
    return [
        opens(f"Group {number}: {who} on {listing([one['marker'] for one in markers], 2)}", None),
        html.P([html.B(why), f" p = {shift['p_value']:.2g}."]),
        html.Div(muted(listing(samples, 12)), title=", ".join(samples)),
        plain_table(["Marker", "Moved", "Share", ""], rows),
        row(go("Normalise it", page="normalise", batch=f"shifts:{number}")),
    ]


def _sizes(marker: MovedMarker) -> tuple[str, str]:
    return f"{marker['effect']:+z.0%}", f"{marker['share']:.0%}"


def _leave_out(cohort: Cohort, view: View, shift: FoundShift, marker: MovedMarker) -> Children:
    if len(cohort.markers) < 2 or not cohort.populations:
        return ""
    return link(
        "Leave it out, and see the heatmaps",
        page="distances",
        without=",".join(filter(None, [view.get("without"), marker["marker"]])),
        gate=marker["populations"][0],
        order=shift["explained_by"] or None,
    )


def _medians_figure(
    medians: pd.DataFrame,
    space: Space,
    marker: str,
    group: Collection[str],
    looks: Mapping[str, tuple[str, str]],
) -> Figure:
    """Each sample's median in each population (samples x populations), the ``group`` shaded.

    ``looks`` gives each population its name and colour.
    """
    samples = list(medians.index)
    labels = [plain(sample) for sample in samples]
    traces = [
        {
            "name": plain(looks[population][0]),
            "x": labels,
            "y": [None if np.isnan(value) else round(value, 4) for value in values],
            "customdata": space.unscale(marker, values.fillna(0).to_numpy()).tolist(),
            "mode": "lines+markers",
            "line": {"width": 1, "color": looks[population][1]},
            "marker": {"size": 7 if len(samples) < 80 else 4},
            "hovertemplate": "%{x}: %{customdata:,.3~r}",
            "meta": selects(sample=each(samples), gate=population),
        }
        for population, values in medians.items()
    ]
    band = {"type": "rect", "yref": "y domain", "y0": 0, "y1": 1, "layer": "below"}
    shaded = {**band, "fillcolor": f"{ACCENT}26", "line": {"width": 0}}
    edges = np.flatnonzero(np.diff([False, *(sample in group for sample in samples), False])) - 0.5
    scale = marker_scale(space, marker).layout()
    low, high = medians.min(axis=None), medians.max(axis=None)
    if sum(low <= tick <= high for tick in scale["tickvals"]) < 2:
        ticks = np.linspace(low, high, 4)
        texts = [f"{float(f'{value:.3g}'):,g}" for value in space.unscale(marker, ticks)]
        scale |= {"tickvals": ticks.tolist(), "ticktext": texts}
    ends = [-0.5, len(samples) - 0.5]
    return figure(
        traces,
        height=360,
        xaxis=axis(type="category", showgrid=False, range=ends, tickangle=-90),
        yaxis={**scale, "range": None, "title": {"text": f"Median {plain(marker)}"}},
        shapes=[{**shaded, "x0": x0, "x1": x1} for x0, x1 in edges.reshape(-1, 2).tolist()],
        showlegend=True,
        legend=LEGEND_ABOVE,
    )


def medians_chart(cohort: Cohort, view: View) -> Chart:
    """The open shift's marker in each sample, in the order of what explains it."""
    shifts = _shifts(cohort)
    shift = shifts[int(view.number("shift", 1, 1, len(shifts))) - 1]
    moved = {one["marker"]: one["populations"] for one in shift["markers"]}
    marker = view.choice("marker", list(moved))
    populations, quantiles = population_quantiles(cohort)
    values = quantiles[:, :, cohort.markers.index(marker), MEDIAN]
    medians = pd.DataFrame(values, index=list(cohort.samples), columns=populations)
    medians = medians[moved[marker][:_MOST_POPULATIONS]]
    columns, order = covariates(cohort), shift["explained_by"] or BY_DATE
    if order in columns:
        known = pd.Series(columns[order], medians.index)
        medians = medians.loc[sorted_samples(list(medians.index), known)]
    colours, short, space = gate_colours(cohort), cohort.index.short, cohort.pipeline.space
    looks = {name: (short.get(name, name), colours.get(name, INK)) for name in populations}
    caption = (
        f"The group is shaded. Samples are in order of {order if order in columns else 'name'}."
    )
    if cohort.populations and len(cohort.references) < len(cohort.samples):
        caption += " Samples without gates were gated like the most similar ones."

    def data() -> pd.DataFrame:
        unscaled = medians.apply(lambda column: space.unscale(marker, column.to_numpy()))
        return unscaled.rename_axis("sample").reset_index()

    figure = _medians_figure(medians, space, marker, shift["samples"], looks)
    return Chart(showing(figure, "median", marker, "by sample"), data, caption)


PAGE = Page(
    name="shifts",
    title="Shifts",
    question="Which samples drifted, and on which markers?",
    reading=(
        "Groups are found from the events alone. Moved is how far the group lies above the rest, "
        "as a share of the marker's range, averaged over the populations."
    ),
    mathematics=(
        "Samples are split along the main axis of their populations' quantiles, on each marker and "
        "on all. The p-value permutes samples, never events, and allows for the search. A marker's "
        "share in a comparison is its part of the summed Cramér distances."
    ),
    tiles=(
        Block("controls", _controls),
        Block("found", _found, "Groups that differ", needs=_SHIFTS, uses=("shift",), span=5),
        Plot(
            "medians",
            medians_chart,
            "Sample by sample",
            needs=_SHIFTS,
            uses=("shift", "marker"),
            span=7,
        ),
        Block(
            "sides", compare_controls, "Compare any two gates or groups", needs=_SHIFTS, uses=KEYS
        ),
        Block(
            "shares", shares_table, "Markers, by their share of the difference", span=4, **_SIDES
        ),
        Plot("histograms", histograms_chart, "Histograms", span=8, **_SIDES),
    ),
    actions={"export": csv_action("shifts", shifts_table)},
)
