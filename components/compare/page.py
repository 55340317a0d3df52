"""Compare: what differs between the groups."""

from collections.abc import Callable

import pandas as pd
from dash import dcc, html

from ...core.cohort import Cohort, grouping_columns, known_columns
from ...core.compare import (
    LEVEL,
    NONE,
    SEPARATOR,
    Comparison,
    comparison_notes,
    keep_question,
    kept_questions,
    known_flags,
    methods_paragraph,
    summary_sentence,
    untested,
    untested_in_brief,
    with_flags,
)
from ..page import Action, Block, Chart, Children, Need, Outcome, Page, Plot, Press, View
from ..readiness import if_ready
from ..widgets import (
    button,
    csv_download,
    go,
    grid,
    link,
    multi_select,
    muted,
    note_list,
    row,
    segmented,
    select,
)
from ..wording import on_screen
from . import charts, sheet
from .view import (
    CLUSTERS,
    FINDING,
    QUESTION,
    chosen_column,
    compared,
    is_kept,
    question_of,
    reviewed,
    table_so_far,
    view_of,
)

_MOST_ROWS = 2000
_TITLES = {
    **{"kind": "Kind", "population": "Population", "markers": "Markers"},
    # These come early, where the edge of a narrow window cannot cut off an exponent.
    **{"q_value": "q", "p_value": "p", "effect": "Effect", "interval": "95% interval"},
    **{"contrast": "Contrast", "sizes": "Patients (samples)", "remarks": "Remarks"},
}


def _controls(cohort: Cohort, view: View) -> Children:
    if not chosen_column(cohort, view):
        keywords = grouping_columns(cohort)
        return select("by", "Compare by", keywords, "") if keywords else None
    question, columns = question_of(cohort, view), known_columns(cohort)
    others = [
        name
        for name in dict.fromkeys([*cohort.sheet, *grouping_columns(cohort)])
        if name != question.by
    ]
    others = [name for name in others if name in columns]
    # One group alone is no choice yet, but it must stay while the second is picked.
    levels = columns[question.by].levels
    chosen = list(question.levels) or [one for one in levels if one == view.get("levels")]
    within = {"gates": "Gates", CLUSTERS: "Clusters"}
    return row(
        select("by", "Compare by", grouping_columns(cohort), question.by, width=130),
        multi_select(
            "levels",
            "Groups (reference first)",
            levels,
            chosen,
            placeholder="" if chosen else "All",
        ),
        select("pair", "Pair by", others, question.pair, optional=True, width=120),
        multi_select(
            "adjust",
            "Adjust for",
            {**{name: name for name in others}, NONE: "None, not even batches"},
            question.adjust,
            miw=120,
        ),
        select(
            "patient",
            "Patient",
            {**{name: name for name in others}, NONE: "Each sample"},
            question.patient,
            optional=True,
            placeholder="Automatic",
            width=120,
        ),
        segmented("within", "Populations", within, view.choice("within", list(within)))
        if cohort.gated
        else None,
        go("Fill in the sheet", sheet=question.by if question.by in cohort.sheet else sheet.NEW),
    )


def _summary(cohort: Cohort, view: View) -> Children:
    found = compared(cohort, view)
    pending = if_ready(lambda: [reviewed(cohort, view)])
    table = pending[0] if pending and pending[0] is not None else with_flags(cohort, found, {})
    notes = comparison_notes(cohort, found, table, reviewed=not pending or pending[0] is not None)
    warnings = [note for note in notes if note.level == "warning"]
    kept = is_kept(cohort, view)
    others = [one for one in kept_questions(cohort) if one != found.question]
    return [
        html.Div(
            [
                html.P(html.B(summary_sentence(found))),
                button("Download the table", "export"),
                button(
                    "Take out of the report" if kept else "Put in the report",
                    "keep",
                    argument=not kept,
                ),
            ],
            className="row compare-summary",
        ),
        note_list(warnings) if warnings else None,
        html.Ul(
            [html.Li(on_screen(note)) for note in notes if note.level != "warning"],
            className="muted remarks",
        ),
        row(muted("In the report:"), *(link(one.by, **view_of(one)) for one in others))
        if others
        else None,
    ]


def _chart(
    draw: Callable[[Cohort, Comparison, pd.DataFrame, View], Chart],
) -> Callable[[Cohort, View], Chart]:
    return lambda cohort, view: draw(
        cohort, compared(cohort, view), table_so_far(cohort, view), view
    )


def _extra(cohort: Cohort, view: View) -> object:
    found = compared(cohort, view)
    return charts.extra_of(cohort, found, found.table, view)


def _axes(cohort: Cohort, view: View) -> Children:
    x, y = charts.event_axes(cohort, compared(cohort, view).table, view)
    return row(
        select("x", "Across", cohort.markers, x, width=130),
        select("y", "Up", cohort.markers, y, width=130),
    )


def _table(cohort: Cohort, view: View) -> Children:
    found, table = compared(cohort, view), table_so_far(cohort, view)
    rows = table.head(_MOST_ROWS)
    shown = rows.assign(
        population=rows["population"].map(found.populations.titles),
        markers=rows["markers"].str.replace(SEPARATOR, ", "),
        interval=[f"{one.low:.2g} to {one.high:.2g}" for one in rows.itertuples()],
        sizes=[f"{one.patients} ({one.samples})" for one in rows.itertuples()],
    )
    views = [
        {"kind": r.kind, "gate": r.population, "marker": r.marker, "x": None, "y": None}
        for r in rows.itertuples()
    ]
    formats = {"Effect": ".3~r", "p": ".1e", "q": ".1e"}
    return [
        grid(shown[list(_TITLES)].rename(columns=_TITLES), formats=formats, views=views),
        muted(f"The clearest {len(rows):,} of {len(table):,}. The download has all.")
        if len(rows) < len(table)
        else None,
    ]


def _untested(cohort: Cohort, view: View) -> Children:
    table = untested_in_brief(cohort, compared(cohort, view))
    if table.empty:
        return None
    shown = table.assign(reason=table["reason"].map(on_screen)).rename(columns=str.capitalize)
    return [grid(shown, most_rows=6), row(button("Download the list", "export-untested"))]


def _methods(cohort: Cohort, view: View) -> Children:
    text = methods_paragraph(cohort, compared(cohort, view))
    return html.Div([html.P(text), dcc.Clipboard(content=text, title="Copy")], className="methods")


def _export(cohort: Cohort, press: Press) -> Outcome:
    found = compared(cohort, press.view)
    table = with_flags(cohort, found, known_flags(cohort, found) or {})
    return Outcome(download=csv_download(cohort, f"compared by {found.design.by}", table))


def _export_untested(cohort: Cohort, press: Press) -> Outcome:
    found = compared(cohort, press.view)
    name = f"not tested by {found.design.by}"
    return Outcome(download=csv_download(cohort, name, untested(cohort, found)))


def _keep(cohort: Cohort, press: Press) -> Outcome:
    keep_question(cohort, question_of(cohort, press.view), kept=bool(press.argument))
    return Outcome("The report will have this comparison." if press.argument else "Taken out.")


def _plot(
    name: str,
    title: str,
    draw: Callable[[Cohort, Comparison, pd.DataFrame, View], Chart],
    span: int,
    *more: Need,
) -> Plot:
    uses = (*FINDING, "sigma", *(("x", "y") if more else ()))
    needs = (compared, *more, reviewed)
    return Plot(
        name=name,
        title=title,
        render=_chart(draw),
        needs=needs,
        uses=uses,
        span=span,
        prefetch=False,
    )


_ASKED, _BOTH = (*QUESTION, "sigma"), (compared, reviewed)
PAGE = Page(
    name="compare",
    title="Compare",
    question="What differs between my groups?",
    reading=(
        f"A finding has q < {LEVEL}: of all findings, about {LEVEL:.0%} are expected to be chance. "
        "Click one to see its samples, and a sample to see its events."
    ),
    mathematics=(
        "The patient is the unit. Log odds and medians go through weighted linear models with "
        "moderated variances. Distributions are compared by their kernel mean embeddings and each "
        "marker's quantiles, permuting patients. One false discovery rate covers all three kinds."
    ),
    tiles=(
        Block(name="controls", render=_controls, uses=("by",), reads=QUESTION),
        Block(
            name="sheet", title="The sample sheet", render=sheet.sheet_form, uses=("sheet", "by")
        ),
        Block(
            name="summary",
            title="The answer",
            render=_summary,
            needs=_BOTH,
            uses=_ASKED,
            prefetch=False,
        ),
        _plot("ranked", "Findings", charts.ranked_chart, 7),
        _plot("dots", "Sample by sample", charts.dots_chart, 5),
        _plot("heatmap", "Populations by markers", charts.heatmap_chart, 12),
        Block(
            name="axes",
            render=_axes,
            needs=(compared,),
            uses=(*FINDING, "x", "y", "sigma"),
            prefetch=False,
        ),
        _plot("events", "Where the extra events lie", charts.events_chart, 6, _extra),
        _plot("map", "Map of the samples", charts.map_chart, 6),
        Block(
            name="table",
            title="Every test",
            render=_table,
            needs=_BOTH,
            uses=_ASKED,
            prefetch=False,
        ),
        Block(
            name="untested",
            title="Not tested",
            render=_untested,
            needs=(compared,),
            uses=_ASKED,
            prefetch=False,
        ),
        Block(
            name="methods",
            title="Methods, for a paper",
            render=_methods,
            needs=(compared,),
            uses=_ASKED,
            prefetch=False,
        ),
    ),
    actions={
        "export": Action(_export),
        "export-untested": Action(_export_untested),
        "keep": Action(_keep),
        "save-sheet": Action(sheet.save),
    },
)
