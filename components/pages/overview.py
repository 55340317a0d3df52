"""Overview: what was loaded, what needs attention, and the events in each gate."""

import pandas as pd
from dash import html

from ...core.errors import CannotAnswer
from ...core.facade.cohort import (
    MEDIAN,
    Cohort,
    Note,
    cohort_notes,
    count_differs,
    gates_table,
    merged,
    require_gates,
    scaling_notes,
)
from ...core.facade.embeddings import device_report, suggested_bandwidth
from ...core.facade.review import check_table, flagged_gates, shifts_table
from ..figures.counts import strip_figure
from ..figures.theme import gate_colours, showing
from ..page import Action, Block, Chart, Children, Outcome, Page, Plot, Press, View, result
from ..readiness import if_ready
from ..widgets import badge, button, csv_download, facts, grid, link, muted, note_list, row, select

_SHARES = {"percent_of_parent": "% of parent", "percent_of_total": "% of total", "count": "Events"}
_MOST_LISTED = 4


def _loaded(cohort: Cohort, view: View) -> Children:
    events = sum(summary.n_events for summary in cohort.gating.summaries.values())
    numbers = {
        "Samples": len(cohort.samples),
        "With gates": len(cohort.gated),
        "Events": events,
        "Gates": len(cohort.gates),
        "Populations": len(cohort.populations),
    }
    origins = dict.fromkeys(
        gates.origin for s in cohort.gated if (gates := cohort.data.samples[s].gates)
    )
    names = {"Markers": ", ".join(cohort.markers), "Gates from": ", ".join(origins) or "nowhere"}
    notes = cohort_notes(cohort)
    grave = [note for note in notes if note.level != "info"]
    mild = [note for note in notes if note.level == "info"]
    return [
        facts({name: f"{number:,}" for name, number in numbers.items()}),
        facts(names, small=True),
        note_list(grave),
        html.Details([html.Summary(f"What was assumed ({len(mild)})"), note_list(mild)])
        if mild
        else None,
    ]


def _attention(cohort: Cohort, view: View) -> Children:
    items = [*_flagged(cohort), *(if_ready(_shifts, cohort) or [])]
    return [note_list(if_ready(_warnings, cohort) or []), html.Ul(items, className="notes")]


def _warnings(cohort: Cohort) -> list[Note]:
    notes = [*scaling_notes(cohort), *suggested_bandwidth(cohort).notes]
    notes += [Note("warning", text) for text in device_report(cohort)[1]]
    return [note for note in merged(notes) if note.level == "warning"]


def _flagged(cohort: Cohort) -> list[Children]:
    try:
        check_table(cohort)
    except CannotAnswer as reason:
        return [html.Li([badge("Gates"), str(reason)])]
    flagged = flagged_gates(cohort)
    short = cohort.index.short
    items = [
        [
            badge("Gate", "bad"),
            html.Span([link(f"{s} · {short[g]}", page="review", sample=s, gate=g), f": {why}"]),
        ]
        for (s, g), why in list(flagged.items())[:_MOST_LISTED]
    ]
    if len(flagged) > _MOST_LISTED:
        items.append([link(f"Review all {len(flagged)} flagged gates", page="review")])
    return [html.Li(item) for item in items or [[badge("Gates", "good"), "No gate is flagged."]]]


def _shifts(cohort: Cohort) -> list[Children]:
    try:
        shifts = shifts_table(cohort)
    except CannotAnswer as reason:
        return [html.Li([badge("Shifts"), str(reason)])]
    if shifts.empty:
        few = " With so few, only a stark shift would show." * (len(cohort.samples) < 10)
        text = f"No group of samples differs beyond chance.{few}"
        return [html.Li([badge("Shifts", "good"), text])]
    items = []
    for number, rows in shifts.groupby("shift"):
        samples = rows["samples"].iloc[0].split(";")
        who = f"{len(samples)} samples differ" if samples[1:] else f"{samples[0]} differs"
        text = f"{who} in {', '.join(rows['marker'])}"
        cause = rows["explained_by"].iloc[0]
        said = [
            link(text, page="shifts", shift=str(number)),
            f": goes with {cause}" if cause else "",
        ]
        items.append(html.Li([badge("Shift", "warning"), html.Span(said)]))
    return items


def _measures(cohort: Cohort) -> dict[str, str]:
    return {**_SHARES, **{MEDIAN + marker: f"Median {marker}" for marker in cohort.markers}}


def _wide(cohort: Cohort, view: View) -> tuple[str, pd.DataFrame]:
    """The chosen measure, and its values as samples × gates."""
    require_gates(cohort)
    measure = view.choice("measure", list(_measures(cohort)))
    long = gates_table(cohort, medians=measure not in _SHARES)
    table = long.pivot(index="sample", columns="population", values=measure)
    return measure, table.reindex(index=list(cohort.gated), columns=list(cohort.gates))


def _controls(cohort: Cohort, view: View) -> Children:
    require_gates(cohort)
    measures, columns = _measures(cohort), list(cohort.sheet.columns)
    return row(
        select("measure", "Show", measures, view.choice("measure", list(measures))),
        select("by", "Split by", columns, view.choice("by", columns, ""), optional=True)
        if columns
        else None,
        button("Download this table", "wide"),
        button("Download every gate's counts and medians", "long"),
    )


def _strips(cohort: Cohort, view: View) -> Chart:
    measure, table = _wide(cohort, view)
    by = view.choice("by", list(cohort.sheet.columns), "")
    log = bool(
        (table.fillna(1) > 0).all(axis=None) and table.max(axis=None) > 100 * table.min(axis=None)
    )
    figure = strip_figure(
        table,
        cohort.index.short,
        gate_colours(cohort),
        title=_measures(cohort)[measure] + (" (log scale)" if log else ""),
        log=log,
        groups=cohort.sheet[by] if by else None,
        selected=view.get("sample", ""),
    )
    return Chart(showing(figure, measure), table.reset_index)


def _table(cohort: Cohort, view: View) -> Children:
    measure, table = _wide(cohort, view)
    short, form = (
        cohort.index.short,
        ",.0f" if measure == "count" else ",.3~r" if measure in _SHARES else ",.4~r",
    )
    names = [
        f"{name} (automatic gates)" if cohort.gating.automatic(name) else name
        for name in table.index
    ]
    named = (
        table.rename(columns=short)
        .set_axis(names)
        .rename_axis("Sample")
        .reset_index(allow_duplicates=True)
    )
    cells = grid(
        named,
        formats=dict.fromkeys(short.values(), form),
        views=[{"page": "samples", "sample": name} for name in table.index],
        column_views={name: {"gate": gate} for gate, name in short.items()},
    )
    return [
        cells,
        muted("An empty cell means that the sample has no such gate, or the gate no parent."),
        _stored(cohort),
    ]


def _stored(cohort: Cohort) -> Children:
    table = gates_table(cohort)
    rows = table[(table["count"] != table["stored_count"]).fillna(False)]
    if rows.empty:
        return None
    rows = rows.assign(
        far=count_differs(rows), gap=rows["count"] / rows["stored_count"].clip(lower=1) - 1
    )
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


def _download_wide(cohort: Cohort, press: Press) -> Outcome:
    measure, table = _wide(cohort, press.view)
    automatic = ["; ".join(sorted(cohort.gating.automatic(name))) for name in table.index]
    table = table.assign(**{"automatic gates": automatic}) if any(automatic) else table
    return Outcome(download=csv_download(cohort, measure, table.reset_index(allow_duplicates=True)))


def _download_long(cohort: Cohort, press: Press) -> Outcome:
    return Outcome(download=csv_download(cohort, "gates", gates_table(cohort, medians=True)))


PAGE = Page(
    name="overview",
    title="Overview",
    question="What was loaded, and what needs my attention?",
    reading="Each dot is one sample's gate. Click a dot or a cell to see the events behind it.",
    tiles=(
        Block(name="loaded", title="Loaded", render=_loaded, span=6, partial=True),
        Block(
            name="attention",
            title="Needs attention",
            render=_attention,
            needs=(result(check_table), result(shifts_table), result(_warnings)),
            span=6,
        ),
        Block(name="controls", render=_controls, reads=("measure", "by"), partial=True),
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
            needs=(_wide,),
            uses=("measure",),
            partial=True,
        ),
    ),
    actions={"wide": Action(_download_wide), "long": Action(_download_long)},
)
