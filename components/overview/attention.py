"""What to do next in the order of the work, and what needs attention."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from dash import html

from ...core.adapt import samples_to_adapt
from ...core.attention import detector_notes, scaling_notes
from ...core.cleaning import check_runs, stretches_table, waiting_percents
from ...core.cohort import Cohort, likely_questions
from ...core.embedding import device_report
from ...core.errors import CannotAnswer
from ...core.notes import Note, counted, merged
from ...core.quantify import unlike_notes
from ...core.review import check_table, findings
from ...core.setup import match_warnings
from ...core.shifts import shifts_table
from ...core.store.decisions import COMPARISON, GATE, NODE, VERDICT
from ..page import Block, Children, View, result
from ..readiness import if_ready
from ..widgets import badge, link, note_list
from ..wording import on_screen

_MANY_MARKERS = 15  # With so many, few people begin by drawing gates.
_NOTABLE_PERCENT = 1.0  # of a run: less hardly moves a count, and need not hold up the work
_MOST_LISTED = 4


@dataclass(frozen=True)
class _State:
    """A step in a few words, whether work is left in it, and what to open its page at."""

    text: str
    waiting: bool = False
    view: dict[str, str] = field(default_factory=dict)


def _clean(cohort: Cohort) -> _State:
    if any(sample.awaits_unmixing for sample in cohort.data.samples.values()):
        return _State("Unmix the raw spectral files", True, {"page": "compensation"})
    table, unsteady = stretches_table(cohort), waiting_percents(cohort)
    if len(waiting := unsteady.index[unsteady >= _NOTABLE_PERCENT]):
        # Whoever has gone on to the gates is not sent back.
        gone_on = bool(cohort.decisions.in_force(GATE, NODE, VERDICT, COMPARISON))
        text = counted(len(waiting), "unsteady run") + " in use" * gone_on
        return _State(text, not gone_on, {"sample": waiting[0]})
    if len(unsteady):
        return _State("Only brief faults")
    if table["kept"].any():
        return _State("No stretch is left to judge")
    return _State("The faults are removed" if len(table) else "No run is unsteady")


def _check(cohort: Cohort) -> _State:
    try:
        table = findings(cohort, latest=True)
    except CannotAnswer:
        return _State("Needs gates here" if cohort.borrowed else "Needs three gated samples")
    if waiting := int((table["flagged"] & (table["verdict"] == "")).sum()):
        return _State(f"{counted(waiting, 'flagged gate')} to judge", True)
    return _State("No flag awaits a verdict")


def _mend(cohort: Cohort) -> _State:
    rejected, parents = cohort.gating.rejected, cohort.index.parents
    tops = sorted(key for key in rejected if (key[0], parents[key[1]]) not in rejected)
    if not tops:
        return _State("No gate is rejected")
    view = dict(zip(("sample", "gate"), tops[0], strict=True))
    return _State(f"{counted(len(tops), 'rejected gate')} to mend", True, view)


def _gate(cohort: Cohort) -> _State:
    if not cohort.joint.gated and len(cohort.markers) >= _MANY_MARKERS:
        return _State("Discover the populations", True, {"page": "discover"})
    if not cohort.joint.gated:
        return _State("Draw the first gates", True)
    if ungated := [one for one in samples_to_adapt(cohort) if not cohort.gating.beside_found(one)]:
        text = f"{counted(len(ungated), 'sample')} without gates"
        view = {"adapt": "1", "order": "confidence"} if cohort.joint.references else {}
        return _State(text, not cohort.decisions.latest(COMPARISON), view)
    if automatic := {
        sample
        for sample, gate in cohort.gating.unconfirmed
        if gate not in cohort.gating.found_gates
    }:
        return _State(f"Automatic gates in {counted(len(automatic), 'sample')}")
    return _State("Every sample has gates")


def _compare(cohort: Cohort) -> _State:
    if cohort.decisions.latest(COMPARISON):
        return _State("A comparison is in the report")
    if columns := likely_questions(cohort):
        return _State(f"What differs by {columns[0]}?", True)
    return _State("Say which sample is in which group")


_STEPS: tuple[tuple[str, str, Callable[[Cohort], _State]], ...] = (
    ("Clean", "runs", _clean),
    ("Check", "review", _check),
    ("Mend", "gates", _mend),
    ("Gate the rest", "gates", _gate),
    ("Compare", "compare", _compare),
    ("Hand on", "export", lambda cohort: _State("Workspace, tables, report", True)),
)


def next_steps(cohort: Cohort, view: View) -> Children:
    """The first step with work left is the next, once all before it are known to have none."""
    items, passed = [], False
    for number, (title, page, find) in enumerate(_STEPS, 1):
        state = if_ready(find, cohort)
        is_next = bool(state and state.waiting and not passed)
        passed = passed or state is None or is_next
        name = link(html.B(f"{number}. {title}"), **{"page": page} | (state.view if state else {}))
        said = html.Div(state.text if state else "Not checked yet", className="muted small")
        mark = badge("Next", "warning") if is_next else None
        items.append(html.Li([name, " ", mark, said], className="next" * is_next))
    return html.Ol(items, className="work-order")


def _attention(cohort: Cohort, view: View) -> Children:
    items = [*_flagged(cohort), *(if_ready(_shifts, cohort) or [])]
    items = [*(if_ready(_unsteady, cohort) or []), *items]
    return [note_list(if_ready(_warnings, cohort) or []), html.Ul(items, className="notes")]


def _warnings(cohort: Cohort) -> list[Note]:
    notes = [*scaling_notes(cohort), *match_warnings(cohort), *unlike_notes(cohort)]
    notes += detector_notes(cohort)
    notes += [Note("warning", text) for text in device_report(cohort)[1]]
    return [note for note in merged(notes) if note.level == "warning"]


def _unsteady(cohort: Cohort) -> list[Children]:
    waiting = waiting_percents(cohort)
    waiting = waiting[waiting >= _NOTABLE_PERCENT]
    if waiting.empty:
        return []
    sample = str(waiting.idxmax())
    worst = link(f"{sample} ({waiting.max():.2g}% of its events)", page="runs", sample=sample)
    text = f"Unsteady stretches in {len(waiting)} of the runs, most in "
    return [html.Li([badge("Runs", "warning"), html.Span([text, worst])])]


def _flagged(cohort: Cohort) -> list[Children]:
    try:
        flagged = check_table(cohort).query("flagged")
    except CannotAnswer as reason:
        return [html.Li([badge("Gates"), on_screen(reason)])]
    waiting, items = flagged[flagged["verdict"] == ""], []
    for one in waiting.head(_MOST_LISTED).itertuples():
        own = partial(link, sample=one.sample, gate=one.population)
        name = own(f"{one.sample} · {cohort.index.short[one.population]}", page="review")
        said = html.Span([name, f": {one.reason}. ", own("Move it", page="gates")])
        items.append([badge("Gate", "bad"), said])
    if len(waiting) > _MOST_LISTED:
        text = f"Review all {len(waiting)} flagged gates that await a verdict"
        items.append([link(text, page="review", sample=None, gate=None)])
    none = "Every flagged gate has a verdict." if len(flagged) else "No gate is flagged."
    return [html.Li(item) for item in items or [[badge("Gates", "good"), none]]]


def _shifts(cohort: Cohort) -> list[Children]:
    try:
        shifts = shifts_table(cohort)
    except CannotAnswer as reason:
        return [html.Li([badge("Shifts"), on_screen(reason)])]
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
    "attention",
    _attention,
    "Needs attention",
    prefetch=False,
    needs=tuple(map(result, (check_table, shifts_table, check_runs, _warnings))),
    span=6,
)
