"""The report on what differs between the groups."""

from collections.abc import Iterator

from ...core.cohort import Cohort, likely_questions
from ...core.column_roles import is_batch
from ...core.compare import (
    DISTRIBUTION,
    Question,
    comparison,
    comparison_notes,
    kept_questions,
    known_flags,
    methods_paragraph,
    summary_sentence,
    untested_in_brief,
    with_flags,
)
from ...core.errors import CannotAnswer, InputError
from ..page import View
from ..report_parts import Group, Notes, Part, Table, Text, finding, gathered, picture
from . import charts
from .figures import q_text

_MOST_LISTED, _MOST_DRAWN = 40, 3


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
        try:
            yield from gathered(_compared(cohort, question))
        except InputError as error:  # Its column may have gone since it was chosen.
            yield Text(f"The comparison by {question.by} is left out: {error.cause}.", "unanswered")


def _compared(cohort: Cohort, question: Question) -> Iterator[Part]:
    found = comparison(cohort, question)
    flags = known_flags(cohort, found)
    table = with_flags(cohort, found, flags or {})
    yield finding(summary_sentence(found))
    yield Notes(comparison_notes(cohort, found, table, reviewed=flags is not None))
    yield picture(charts.ranked_chart(cohort, found, table, View()))
    findings = table.loc[found.findings.index]
    if len(findings):
        rows = [
            (
                *(row["kind"], charts.label_of(found, row), charts.effect_sentence(row)),
                *(q_text(row[name]).removeprefix("= ") for name in ("p_value", "q_value")),
                str(row["patients"]),
            )
            for _, row in findings.head(_MOST_LISTED).iterrows()
        ]
        yield Table(["Kind", "What", "Effect", "p", "q", "Patients"], rows, ["p", "q", "Patients"])
        if len(findings) > len(rows):
            yield Text(f"These are the clearest {len(rows)}; gatescope compare lists them all.")
    for row in findings.drop_duplicates("kind").head(_MOST_DRAWN).itertuples():
        view = View(kind=row.kind, gate=row.population, marker=row.marker)
        drawn = (
            (charts.events_chart, charts.map_chart)
            if row.kind == DISTRIBUTION
            else (charts.dots_chart,)
        )
        yield from gathered(picture(draw(cohort, found, table, view)) for draw in drawn)
    yield from gathered(
        picture(draw(cohort, found, table, View())) for draw in [charts.heatmap_chart]
    )
    if len(lacking := untested_in_brief(cohort, found)):
        listed = Table(["Population", "What", "Because"], lacking.to_numpy().tolist())
        yield Group("Not tested", [listed])
    yield Group("Methods", [Text(methods_paragraph(cohort, found))], whole=True)
