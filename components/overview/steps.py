"""Where the study stands in the order of the work, and what to do next."""

from collections.abc import Callable
from dataclasses import dataclass, field

from dash import html

from ...core.adapt import samples_to_adapt
from ...core.cleaning import stretches_table, waiting_percents
from ...core.cohort import Cohort, likely_questions
from ...core.errors import CannotAnswer
from ...core.notes import counted
from ...core.review import findings
from ...core.store.decisions import COMPARISON, GATE, NODE, VERDICT
from ..page import Children, View
from ..readiness import if_ready
from ..widgets import badge, link

NOTABLE_PERCENT = 1.0  # of a run: less hardly moves a count, and need not hold up the work


@dataclass(frozen=True)
class _State:
    """A step in a few words, whether work is left in it, and what to open its page at."""

    text: str
    waiting: bool = False
    view: dict[str, str] = field(default_factory=dict)


def _clean(cohort: Cohort) -> _State:
    table, unsteady = stretches_table(cohort), waiting_percents(cohort)
    if len(waiting := unsteady.index[unsteady >= NOTABLE_PERCENT]):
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
        return _State("Needs three gated samples")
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
    if not cohort.gated:
        return _State("Draw the first gates", True)
    if ungated := [sample for sample in samples_to_adapt(cohort) if sample not in cohort.gated]:
        text = f"{counted(len(ungated), 'sample')} without gates"
        view = {"adapt": "1", "order": "confidence"} if cohort.references else {}
        return _State(text, not cohort.decisions.latest(COMPARISON), view)
    if automatic := {sample for sample, _ in cohort.gating.unconfirmed}:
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
        name = link(html.B(f"{number}. {title}"), page=page, **(state.view if state else {}))
        said = html.Div(state.text if state else "Being checked…", className="muted small")
        mark = badge("Next", "warning") if is_next else None
        items.append(html.Li([name, " ", mark, said], className="next" * is_next))
    return html.Ol(items, className="work-order")
