"""Compare: what differs between the groups, on the page and in the report."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd
from dash import dcc, html

from ...core.cohort import Cohort, grouping_columns, known_columns, likely_questions
from ...core.column_roles import is_batch
from ...core.compare import (
    DISTRIBUTION,
    LEVEL,
    NONE,
    SEPARATOR,
    Comparison,
    Question,
    comparison,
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
from ...core.errors import CannotAnswer
from ..counts.background import background_pickers
from ..page import Action, Block, Chart, Children, Need, Outcome, Page, Plot, Press, View
from ..readiness import if_ready
from ..report_parts import Group, Notes, Part, Table, Text, finding, gathered, picture
from ..widgets import (
    button,
    csv_download,
    go,
    grid,
    link,
    multi_select,
    muted,
    note_list,
    optional_picker,
    row,
    segmented,
    select,
)
from ..wording import on_screen
from . import charts, sheet
from .charts import (
    CLUSTERS,
    FINDING,
    PAIRWISE,
    QUESTION,
    chosen_column,
    compared,
    question_of,
    reviewed,
    table_so_far,
    view_of,
)
from .figures import q_text

_MOST_LISTED, _MOST_DRAWN = 40, 3
_MOST_ROWS = 2000
_TITLES = {
    **{"kind": "Kind", "population": "Population", "markers": "Markers"},
    # These come early, where the edge of a narrow window cannot cut off an exponent.
    **{"q_value": "q", "p_value": "p", "effect": "Effect", "interval": "95% interval"},
    **{"contrast": "Contrast", "sizes": "Patients (samples)", "remarks": "Remarks"},
}
_answer = partial(Block, needs=(compared,), uses=(*QUESTION, "sigma"), prefetch=False)


def comparisons(cohort: Cohort) -> Iterator[Part]:
    """Those that were chosen on the Compare page, or else that of the sheet's first groups."""
    questions = kept_questions(cohort)
    if not questions:
        questions = [Question(name) for name in likely_questions(cohort) if not is_batch(name)][:1]
        if not questions:
            raise CannotAnswer("The sample sheet names no groups to compare.")
        yield Text(
            f"No comparison was chosen for the report, so this is the one by {questions[0].by}. "
            "Choose others on the Compare page, or with gatescope compare --accept."
        )
    for question in questions:
        yield from gathered(_reported(cohort, question))


def _reported(cohort: Cohort, question: Question) -> Iterator[Part]:
    found = comparison(cohort, question)
    flags = known_flags(cohort, found)
    table = with_flags(cohort, found, flags or {})
    yield finding(summary_sentence(found))
    yield Notes(comparison_notes(cohort, found, table, reviewed=flags is not None))
    yield picture(charts.ranked_chart(cohort, found, table, View()))
    findings, keys = table.loc[found.findings.index], charts.contrast_keys(table)
    if len(findings):
        rows = [
            (
                *(one["kind"], charts.label_of(found, one), charts.effect_sentence(one)),
                *(q_text(one[name]).removeprefix("= ") for name in ("p_value", "q_value")),
                str(one["patients"]),
            )
            for _, one in findings.head(_MOST_LISTED).iterrows()
        ]
        yield Table(["Kind", "What", "Effect", "p", "q", "Patients"], rows, ["p", "q", "Patients"])
        if len(findings) > len(rows):
            yield Text(f"These are the clearest {len(rows)}; gatescope compare lists them all.")
    for one in findings.drop_duplicates("kind").head(_MOST_DRAWN).itertuples():
        view = View(kind=one.kind, gate=one.population, marker=one.marker, contrast=keys[one.Index])
        whole = one.kind == DISTRIBUTION
        drawn = [charts.events_chart, charts.map_chart] if whole else [charts.dots_chart]
        yield from gathered(picture(draw(cohort, found, table, view)) for draw in drawn)
    yield from gathered(
        picture(draw(cohort, found, table, View())) for draw in [charts.heatmap_chart]
    )
    if len(lacking := untested_in_brief(cohort, found)):
        listed = Table(["Population", "What", "Because"], lacking.to_numpy().tolist())
        yield Group("Not tested", [listed])
    yield Group("Methods", [Text(methods_paragraph(cohort, found))], whole=True)


def _controls(cohort: Cohort, view: View) -> Children:
    if not chosen_column(cohort, view):
        keywords = grouping_columns(cohort)
        return select("by", "Compare by", keywords, "") if keywords else None
    question, columns = question_of(cohort, view), known_columns(cohort)
    known = dict.fromkeys([*cohort.sheet, *grouping_columns(cohort)])
    others = {name: name for name in known if name in columns and name != question.by}
    # One group alone is no choice yet, but it must stay while the second is picked.
    levels = columns[question.by].levels
    chosen = list(question.levels) or [one for one in levels if one == view.get("levels")]
    adjustable, patients = others | {NONE: "None, not even batches"}, others | {NONE: "Each sample"}
    contrasts = {"together": "All groups", PAIRWISE: "Every two"}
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
        optional_picker(view, "interaction", "Interaction with", others, width=120),
        segmented(view, "contrasts", "Test", contrasts) if len(levels) > 2 else None,
        optional_picker(view, "pair", "Pair by", others, width=120),
        multi_select("adjust", "Adjust for", adjustable, question.adjust, miw=120),
        optional_picker(view, "patient", "Patient", patients, "Automatic", width=120),
        segmented(view, "within", "Populations", within) if cohort.gated else None,
        *background_pickers(cohort, view),
        go("Fill in the sheet", sheet=question.by if question.by in cohort.sheet else sheet.NEW),
    )


def _summary(cohort: Cohort, view: View) -> Children:
    found = compared(cohort, view)
    pending = if_ready(lambda: [reviewed(cohort, view)])
    table = pending[0] if pending and pending[0] is not None else with_flags(cohort, found, {})
    notes = comparison_notes(cohort, found, table, reviewed=not pending or pending[0] is not None)
    warnings = [note for note in notes if note.level == "warning"]
    kept = question_of(cohort, view) in kept_questions(cohort)
    others = [one for one in kept_questions(cohort) if one != found.question]
    label = "Take out of the report" if kept else "Put in the report"
    keep = button(label, "keep", argument=not kept)
    answer = [html.P(html.B(summary_sentence(found))), button("Download the table", "export"), keep]
    remarks = [html.Li(on_screen(note)) for note in notes if note.level != "warning"]
    links = [link(one.by, **view_of(one)) for one in others]
    return [
        html.Div(answer, className="row compare-summary"),
        note_list(warnings) if warnings else None,
        html.Ul(remarks, className="muted remarks"),
        row(muted("In the report:"), *links) if links else None,
    ]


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
    rows = table.assign(key=charts.contrast_keys(table)).head(_MOST_ROWS)
    shown = rows.assign(
        population=rows["population"].map(found.populations.titles),
        markers=rows["markers"].str.replace(SEPARATOR, ", "),
        interval=[f"{one.low:.2g} to {one.high:.2g}" for one in rows.itertuples()],
        sizes=[f"{one.patients} ({one.samples})" for one in rows.itertuples()],
    )
    views = [
        {"kind": r.kind, "gate": r.population, "marker": r.marker, "contrast": r.key}
        | {"x": None, "y": None}
        for r in rows.itertuples()
    ]
    formats = {"Effect": ".3~r", "p": ".1e", "q": ".1e"}
    listed = grid(shown[list(_TITLES)].rename(columns=_TITLES), formats=formats, views=views)
    cut_short = muted(f"The clearest {len(rows):,} of {len(table):,}. The download has all.")
    return [listed, cut_short if len(rows) < len(table) else None]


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
    return Outcome(download=csv_download(cohort, f"compared by {found.design.asked}", table))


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
    def render(cohort: Cohort, view: View) -> Chart:
        return draw(cohort, compared(cohort, view), table_so_far(cohort, view), view)

    needs, uses = (compared, *more, reviewed), (*FINDING, "sigma", *(("x", "y") if more else ()))
    return Plot(name, render, title, needs=needs, uses=uses, span=span, prefetch=False)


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
        Block("controls", _controls, uses=("by", "background"), reads=QUESTION),
        Block("sheet", sheet.sheet_form, "The sample sheet", uses=("sheet", "by")),
        _answer("summary", _summary, "The answer", needs=(compared, reviewed)),
        _plot("ranked", "Findings", charts.ranked_chart, 7),
        _plot("dots", "Sample by sample", charts.dots_chart, 5),
        _plot("heatmap", "Populations by markers", charts.heatmap_chart, 12),
        _answer("axes", _axes, uses=(*FINDING, "x", "y", "sigma")),
        _plot("events", "Where the extra events lie", charts.events_chart, 6, _extra),
        _plot("map", "Map of the samples", charts.map_chart, 6),
        _answer("table", _table, "Every test", needs=(compared, reviewed)),
        _answer("untested", _untested, "Not tested"),
        _answer("methods", _methods, "Methods, for a paper"),
    ),
    actions={
        "export": Action(_export),
        "export-untested": Action(_export_untested),
        "keep": Action(_keep),
        "save-sheet": Action(sheet.save),
    },
)
