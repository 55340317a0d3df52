"""What needs attention: warnings, unsteady runs, flagged gates and shifts."""

from dash import html

from ...core.attention import scaling_notes
from ...core.cleaning import check_runs, waiting_percents
from ...core.cohort import Cohort
from ...core.embedding import device_report
from ...core.errors import CannotAnswer
from ...core.notes import Note, merged
from ...core.review import check_table, flagged_gates
from ...core.setup import match_warnings
from ...core.shifts import shifts_table
from ..page import Block, Children, View, result
from ..readiness import if_ready
from ..widgets import badge, link, note_list
from .steps import NOTABLE_PERCENT

_MOST_LISTED = 4


def _attention(cohort: Cohort, view: View) -> Children:
    items = [*_flagged(cohort), *(if_ready(_shifts, cohort) or [])]
    items = [*(if_ready(_unsteady, cohort) or []), *items]
    return [note_list(if_ready(_warnings, cohort) or []), html.Ul(items, className="notes")]


def _warnings(cohort: Cohort) -> list[Note]:
    notes = [*scaling_notes(cohort), *match_warnings(cohort)]
    notes += [Note("warning", text) for text in device_report(cohort)[1]]
    return [note for note in merged(notes) if note.level == "warning"]


def _unsteady(cohort: Cohort) -> list[Children]:
    waiting = waiting_percents(cohort)
    waiting = waiting[waiting >= NOTABLE_PERCENT]
    if waiting.empty:
        return []
    sample = str(waiting.idxmax())
    worst = link(f"{sample} ({waiting.max():.2g}% of its events)", page="runs", sample=sample)
    text = f"Unsteady stretches in {len(waiting)} of the runs, most in "
    return [html.Li([badge("Runs", "warning"), html.Span([text, worst])])]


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
            html.Span(
                [
                    link(f"{s} · {short[g]}", page="review", sample=s, gate=g),
                    f": {why}. ",
                    link("Move it", page="gates", sample=s, gate=g),
                ]
            ),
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


ATTENTION = Block(
    name="attention",
    title="Needs attention",
    render=_attention,
    prefetch=False,
    needs=(
        result(check_table),
        result(shifts_table),
        result(check_runs),
        result(_warnings),
    ),
    span=6,
)
