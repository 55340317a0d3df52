"""Shifts: groups of samples that differ, and the markers to blame."""

import pandas as pd
from dash import html

from ...core.cohort import BY_DATE, Cohort
from ...core.embedding import sorted_samples
from ...core.errors import CannotAnswer
from ...core.notes import listing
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
from ..page import Action, Block, Chart, Children, Outcome, Page, Plot, Press, View, result
from ..plots.theme import INK, gate_colours, showing
from ..widgets import button, csv_download, go, link, muted, plain_table, row, without_picker
from .compare import KEYS, compare_controls, compared, histograms_chart, shares_table
from .figures import medians_figure

_MOST_POPULATIONS = 6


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
        html.Div(
            _card(cohort, view, number, shift),
            className="shift current" if number == current else "shift",
        )
        for number, shift in enumerate(shifts, start=1)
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
        [
            opens(one["marker"], one["marker"]),
            f"{one['effect']:+z.0%}",
            f"{one['share']:.0%}",
            _leave_out(cohort, view, shift, one),
        ]
        for one in markers
    ]
    return [
        opens(f"Group {number}: {who} on {listing([one['marker'] for one in markers], 2)}", None),
        html.P([html.B(why), f" p = {shift['p_value']:.2g}."]),
        html.Div(muted(listing(samples, 12)), title=", ".join(samples)),
        plain_table(["Marker", "Moved", "Share", ""], rows),
        row(go("Normalise it", page="normalise", batch=f"shifts:{number}")),
    ]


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
        medians = medians.loc[
            sorted_samples(list(medians.index), pd.Series(columns[order], medians.index))
        ]
    colours = gate_colours(cohort)
    looks = {
        name: (cohort.index.short.get(name, name), colours.get(name, INK)) for name in populations
    }
    caption = (
        f"The group is shaded. Samples are in order of {order if order in columns else 'name'}."
    )
    if cohort.populations and len(cohort.references) < len(cohort.samples):
        caption += " Samples without gates were gated like the most similar ones."

    def data() -> pd.DataFrame:
        unscaled = medians.apply(
            lambda column: cohort.pipeline.space.unscale(marker, column.to_numpy())
        )
        return unscaled.rename_axis("sample").reset_index()

    figure = medians_figure(medians, cohort.pipeline.space, marker, shift["samples"], looks)
    return Chart(showing(figure, "median", marker, "by sample"), data, caption)


def _export(cohort: Cohort, press: Press) -> Outcome:
    return Outcome(download=csv_download(cohort, "shifts", shifts_table(cohort)))


_SHIFTS = (result(found_shifts),)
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
        Block(name="controls", render=_controls),
        Block(
            name="found",
            title="Groups that differ",
            render=_found,
            needs=_SHIFTS,
            uses=("shift",),
            span=5,
        ),
        Plot(
            name="medians",
            title="Sample by sample",
            render=medians_chart,
            needs=_SHIFTS,
            uses=("shift", "marker"),
            span=7,
        ),
        Block(
            name="sides",
            title="Compare any two gates or groups",
            render=compare_controls,
            needs=_SHIFTS,
            uses=KEYS,
        ),
        Block(
            name="shares",
            title="Markers, by their share of the difference",
            render=shares_table,
            needs=(compared,),
            uses=KEYS,
            span=4,
        ),
        Plot(
            name="histograms",
            title="Histograms",
            render=histograms_chart,
            needs=(compared,),
            uses=KEYS,
            span=8,
        ),
    ),
    actions={"export": Action(_export)},
)
