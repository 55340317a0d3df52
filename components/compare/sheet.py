"""Filling in the sample sheet on the page."""

from dash import html

from ...core.cohort import Cohort, save_sheet
from ...core.errors import InputError
from ...core.notes import counted
from ..form import Edits, Form, cells, table
from ..page import Children, Outcome, Press, View
from ..widgets import go, link, muted, named, row
from .charts import chosen_column

NEW = "+"
"""The view's ``sheet`` for a column that is yet to be named."""


def sheet_form(cohort: Cohort, view: View) -> Children:
    """One column to edit, beside the others. It opens by itself where there are no groups."""
    if "sheet" not in view and chosen_column(cohort, view):
        return None
    sheet = cohort.sheet
    column = view.choice("sheet", list(sheet.columns), "")
    others = [name for name in sheet.columns if name != column]
    values = sheet[column] if column else dict.fromkeys(cohort.samples, "")
    form = Form((cohort.data.folder, column, sheet))
    suggested = "" if "group" in map(str.casefold, others) else "group"
    rule = row(
        form.text("column", column or suggested, label="Column", disabled=bool(column)),
        form.text("contains", "", label="Samples whose name contains", placeholder="such as ctrl"),
        form.text("becomes", "", label="get the value", placeholder="such as control"),
    )
    titles = ["Sample", column or "Value", *(link(name, sheet=name) for name in others)]
    rows = []
    for name in cohort.samples:
        field = form.text(f"value:{name}", values[name], w=190, **named(name))
        rows.append(cells(name, field, *sheet.loc[name, others]))
    return [
        muted(
            "Type each sample's value, or give it to all samples with a word in their name. Call a "
            "column patient to say which samples are of one patient. Your files are not changed."
        ),
        rule,
        html.Div(table(titles, rows), className="groups-sheet"),
        form.save(
            "save-sheet",
            "",
            go("New column", sheet=NEW) if column else None,
            go("Close", sheet=None) if chosen_column(cohort, view) else None,
        ),
    ]


def save(cohort: Cohort, press: Press) -> Outcome:
    edits = Edits.of(press)
    word, column = edits.text("contains").casefold(), " ".join(edits.text("column").split())
    if word and not edits.text("becomes"):
        remedy = "Type the value that they get. To take a value away, empty the sample's own field."
        raise InputError("get the value", f"it is empty, for the samples with {word!r}", remedy)
    if edits.text("becomes") and not word:
        cause = f"it is empty, so no sample gets the value {edits.text('becomes')!r}"
        raise InputError("Samples whose name contains", cause, "Type a part of their names.")
    matching = [name for name in cohort.samples if word and word in name.casefold()]
    by_rule = dict.fromkeys(matching, edits.text("becomes"))
    changed = save_sheet(cohort, {column: by_rule | edits.changed("value")})
    if not changed:
        unmatched = f"No sample's name contains {word}."
        return Outcome(unmatched if word and not by_rule else "Nothing was changed.")
    column = changed[0].population
    saved = f"Saved {column} for {counted(len(changed), 'sample')}."
    return Outcome(saved, {"sheet": column, "by": column})
