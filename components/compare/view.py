"""The comparison and the finding that the address asks for."""

import pandas as pd

from ...core.cohort import Cohort, grouping_columns, known_columns, likely_questions
from ...core.compare import (
    NONE,
    Comparison,
    Question,
    comparison,
    kept_questions,
    known_flags,
    with_flags,
)
from ...core.errors import CannotAnswer
from ...core.lookup import resolve
from ..page import View
from ..readiness import if_ready

QUESTION = ("by", "levels", "pair", "adjust", "patient", "within")
"""The keys that change the comparison; `FINDING` also has those that choose one of its rows."""
FINDING = (*QUESTION, "kind", "gate", "marker")
CLUSTERS = "clusters"


def chosen_column(cohort: Cohort, view: View) -> str:
    """The column to compare by. A keyword is never chosen unasked, since most are technical."""
    return view.choice("by", grouping_columns(cohort), next(iter(likely_questions(cohort)), ""))


def question_of(cohort: Cohort, view: View) -> Question:
    """What the view asks. Values that are left over from another column are dropped."""
    columns, by = known_columns(cohort), chosen_column(cohort, view)
    if not by:
        raise CannotAnswer(
            "Nothing tells the samples' groups yet. Fill in the sheet on this page, or add a "
            "samples.csv with a column 'sample' and one for the groups."
            + " Or compare by one of the files' keywords."
            * bool(grouping_columns(cohort))
        )
    others = [name for name in columns if name != by]

    def several(key: str, options: list[str]) -> tuple[str, ...]:
        return tuple(resolve([view.get(key, "")], {o: o for o in options}.get)[0])

    levels = several("levels", columns[by].levels)
    return Question(
        by=by,
        pair=view.choice("pair", others, ""),
        adjust=several("adjust", [*others, NONE]),
        patient=view.choice("patient", [*others, NONE], ""),
        levels=levels if len(levels) > 1 else (),
        clusters=view.get("within") == CLUSTERS,
    )


def view_of(question: Question) -> dict[str, str | None]:
    """The changes to the view that ask a question."""
    values = [question.by, ",".join(question.levels), question.pair, ",".join(question.adjust)]
    values += [question.patient, CLUSTERS * question.clusters]
    return {key: value or None for key, value in zip(QUESTION, values, strict=True)}


def compared(cohort: Cohort, view: View) -> Comparison:
    return comparison(cohort, question_of(cohort, view))


def reviewed(cohort: Cohort, view: View) -> pd.DataFrame | None:
    """The table with its flagged gates; None in a large study that has not been reviewed."""
    found = compared(cohort, view)
    flags = known_flags(cohort, found)
    return None if flags is None else with_flags(cohort, found, flags)


def table_so_far(cohort: Cohort, view: View) -> pd.DataFrame:
    """The table, without any flags until they are known."""
    table = if_ready(reviewed, cohort, view)
    return with_flags(cohort, compared(cohort, view), {}) if table is None else table


def selected(table: pd.DataFrame, view: View) -> pd.Series:
    """The row that the view names, as far as there is one; else the clearest."""
    for key, column in (("gate", "population"), ("kind", "kind"), ("marker", "marker")):
        if len(matching := table[table[column] == view.get(key)]):
            table = matching
    return table.iloc[0]


def is_kept(cohort: Cohort, view: View) -> bool:
    return question_of(cohort, view) in kept_questions(cohort)
