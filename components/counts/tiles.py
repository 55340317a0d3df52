"""Each gate's count, share or median in every sample: the lower part of the Overview."""

import pandas as pd
from dash import html

from ...core.cohort import NO_GATES, Cohort
from ...core.counts import (
    column_titles,
    gates_table,
    measure_table,
    measures,
    median_notes,
    stored_counts_table,
    unsteady,
    unsteady_note,
    wide_table,
)
from ...core.embedding import require_gates
from ...core.formats.spreadsheet import table_file
from ..page import Block, Chart, Children, Download, Outcome, Plot, Press, View, result
from ..plots.theme import gate_colours, showing
from ..readiness import if_ready
from ..widgets import button, download_name, grid, muted, row, select
from .figures import strip_figure

_SHARES = {"percent_of_parent": "% of parent", "percent_of_total": "% of total", "count": "Events"}
_LAYOUTS = {
    "shown": "This table, with the sample sheet",
    "wide": "All counts and medians, a row a sample",
    "long": "All counts and medians, a row a gate",
}
_EMPTY = "An empty cell means that the sample lacks the gate, its parent or the marker."


def _measures(cohort: Cohort) -> dict[str, str]:
    """The first is the default: a share of the parent, where the gates have parents."""
    names = [*_SHARES, *(name for name in measures(cohort) if name not in _SHARES)]
    if not any(cohort.of_all_panels().index.parents.values()):
        names.remove("percent_of_parent")
    names = names if cohort.gated else [name for name in names if name not in _SHARES]
    return {name: _SHARES.get(name, name[0].upper() + name[1:]) for name in names}


def _wide(cohort: Cohort, view: View) -> tuple[str, pd.DataFrame]:
    """The chosen measure, and its values as samples × gates."""
    measure = view.choice("measure", list(_measures(cohort)))
    return measure, measure_table(cohort, measure).astype(float)


def _controls(cohort: Cohort, view: View) -> Children:
    options, columns = _measures(cohort), list(cohort.sheet.columns)
    return row(
        select("measure", "Show", options, view.choice("measure", list(options))),
        select("by", "Split by", columns, view.choice("by", columns, ""), optional=True)
        if columns
        else None,
        select("layout", "Download", _LAYOUTS, view.choice("layout", list(_LAYOUTS)), width=300),
        button("Excel", "download", argument="xlsx"),
        button("CSV", "download", argument="csv"),
    )


def _strips(cohort: Cohort, view: View) -> Chart:
    cohort = cohort.of_all_panels()
    require_gates(cohort)
    measure, table = _wide(cohort, view)
    by = view.choice("by", list(cohort.sheet.columns), "")
    log = bool(
        (table.fillna(1) > 0).all(axis=None) and table.max(axis=None) > 100 * table.min(axis=None)
    )
    short = [cohort.index.short[gate] for gate, _ in table.columns]
    figure = strip_figure(
        table,
        column_titles(cohort, table) if measure == "percent_of_parent" else short,
        gate_colours(cohort),
        title=_measures(cohort)[measure] + (" (log scale)" if log else ""),
        log=log,
        groups=cohort.sheet[by] if by else None,
        selected=view.get("sample", ""),
    )
    named = table.set_axis(column_titles(cohort, table), axis=1)
    return Chart(showing(figure, measure), named.reset_index)


def _table(cohort: Cohort, view: View) -> Children:
    cohort = cohort.of_all_panels()
    measure, table = _wide(cohort, view)
    titles, percents = column_titles(cohort, table), if_ready(unsteady, cohort)
    form = ",.0f" if measure == "count" else ",.3~r" if measure in _SHARES else ",.4~r"
    marks = {} if percents is None else {s: f" ({p:.0f}% unsteady)" for s, p in percents.items()}
    names = [
        name + " (automatic gates)" * bool(cohort.gating.automatic(name)) + marks.get(name, "")
        for name in table.index
    ]
    named = table.set_axis(titles, axis=1).set_axis(names).rename_axis("Sample")
    cells = grid(
        named.reset_index(allow_duplicates=True),
        formats=dict.fromkeys(titles, form),
        views=[{"page": "samples", "sample": name} for name in table.index],
        column_views={
            title: {"gate": gate} for title, (gate, _) in zip(titles, table.columns, strict=True)
        },
    )
    notes = [] if measure in _SHARES else median_notes(cohort)
    notes += [unsteady_note(percents)] if marks else []
    return [cells, muted(" ".join([*notes, _EMPTY if cohort.gated else NO_GATES])), _stored(cohort)]


def _stored(cohort: Cohort) -> Children:
    rows = stored_counts_table(cohort)
    if rows.empty:
        return None
    rows = rows.assign(gap=rows["count"] / rows["stored_count"].clip(lower=1) - 1)
    rows = rows.sort_values(["far", "gap"], key=abs, ascending=False)
    titles = {
        "sample": "Sample",
        "population": "Gate",
        "count": "Here",
        "stored_count": "In the workspace",
        "gap": "Difference",
    }
    views = [
        {"page": "samples", "sample": r.sample, "gate": r.population} for r in rows.itertuples()
    ]
    shown = rows.assign(population=rows["population"].map(cohort.index.short))[list(titles)]
    summary = html.Summary(f"Counts that differ from the workspace's ({len(rows)})")
    return html.Details(
        [summary, grid(shown.rename(columns=titles), formats={"Difference": "+.2%"}, views=views)]
    )


def download_chosen(cohort: Cohort, press: Press) -> Outcome:
    layout = press.view.choice("layout", list(_LAYOUTS))
    measure = press.view.choice("measure", list(_measures(cohort))) if layout == "shown" else ""
    return counts_download(cohort, layout, press.argument, measure)


def counts_download(cohort: Cohort, layout: str, form: str, measure: str = "") -> Outcome:
    """Counts and medians, ``wide`` or ``long``, or one ``measure``, as ``xlsx`` or ``csv``."""
    if layout == "long":
        table = gates_table(cohort, medians=True)
    else:
        table = wide_table(cohort, medians=True, measure=measure)
    normalised = any(name.startswith("normalised") for name in measures(cohort))
    shows = measure or f"gates {layout}{' normalised' * normalised}"
    name = f"{download_name(cohort, shows)}.{form}"
    return Outcome(download=Download(name, table_file(table, name)))


COUNTS = (
    Block(name="controls", render=_controls, reads=("measure", "by", "layout"), partial=True),
    Plot(
        name="strips",
        title="Gates across the samples",
        render=_strips,
        needs=(_wide,),
        uses=("measure", "by", "sample"),
        partial=True,
    ),
    Block(
        name="table",
        title="Samples × gates",
        render=_table,
        needs=(_wide, result(unsteady)),
        uses=("measure",),
        partial=True,
    ),
)
