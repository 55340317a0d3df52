"""History: every step that a person has made, and what it did to the counts."""

from datetime import datetime

import pandas as pd
from dash import html

from ...core.cohort import Cohort
from ...core.editing import count_if_quick
from ...core.errors import CannotAnswer, InputError
from ...core.history import Step, history_table, next_step, step_effect, steps, undo
from ..page import Action, Block, Children, Outcome, Page, Press, View
from ..widgets import badge, button, csv_action, grid, muted
from ..workbench import OpenStudy

_GATE_KEYS = ("gate", "parent")


def undo_hint(study: OpenStudy, *, redo: bool) -> str:
    """What the header's button would do; empty if nothing."""
    step = next_step(study.snapshot(), redo=redo)
    return f"{'Redo' if redo else 'Undo'}: {step}" if step else ""


def _undo(study: OpenStudy, press: Press) -> Outcome:
    asked = press.argument or {}
    redo = bool(asked.get("redo"))
    step, text = undo(study.snapshot(), redo=redo, step_id=asked.get("step", ""))
    if step is None or not step.samples:
        return Outcome(text)
    try:
        cohort = Cohort.of(study.snapshot())
        count_if_quick(cohort, [name for name in step.samples if name in cohort.data.samples])
    except InputError:
        return Outcome(text)  # The page says what is wrong.
    return Outcome(text, _same_gates(step, press.view, back=not redo))


def _same_gates(step: Step, view: View, *, back: bool) -> dict[str, str]:
    """The selected gate and the open population stay so, under the names that they have again."""
    sample = view.get("sample") or step.main.sample
    names = {key: step.follow(sample, view[key], back=back) for key in _GATE_KEYS if key in view}
    return {key: name for key, name in names.items() if name != view[key]}


UNDO = Action(_undo, on_folder=True, in_order=True)


def _chosen(cohort: Cohort, view: View) -> Step:
    found = {str(step.main.step): step for step in reversed(steps(cohort))}
    if not found:
        raise CannotAnswer("Nothing has been changed in this study yet.")
    return found[view.choice("step", list(found))]


def _steps(cohort: Cohort, view: View) -> Children:
    found = steps(cohort)[::-1]
    if not found:
        return muted("Each change that you make, on any page, will be listed here.")
    rows = [
        {
            "Step": step.main.step,
            "When": f"{datetime.fromisoformat(step.main.time).astimezone():%d %b %Y, %H:%M}",
            "Who": step.main.author,
            "What": str(step),
            "State": "undone" if step.main.undone else "stale" if step.stale else "in force",
        }
        for step in found
    ]
    views = [{"step": str(step.main.step)} for step in found]
    return [
        grid(pd.DataFrame(rows), views=views, most_rows=8),
        html.P(button("Download (CSV)", "download")),
    ]


def _effect(cohort: Cohort, view: View) -> pd.DataFrame:
    return step_effect(cohort, _chosen(cohort, view).main.step)


def _counts(cohort: Cohort, view: View) -> Children:
    step, table = _chosen(cohort, view), _effect(cohort, view)
    title = html.P(
        [html.B(f"Step {step.main.step}: {step}. "), *[badge("undone")] * step.main.undone]
    )
    stale = html.Div(f"Not applied. {step.stale}.", className="notice") if step.stale else None
    if table.empty:
        return [title, stale or muted("It changed no count.")]
    views = [
        {"page": "gates", "sample": sample, "gate": gate if gate in cohort.index.paths else None}
        for sample, gate in zip(table["sample"], table["population"], strict=True)
    ]
    shown = table.set_axis(["Sample", "Gate", "Events before", "Events after"], axis=1)
    return [title, stale, grid(shown, views=views)]


PAGE = Page(
    name="history",
    title="History",
    question="What was changed, by whom, and what did it do?",
    reading="Click a step to see the counts that it changed. A stale step is kept but not applied.",
    tiles=(
        Block("steps", _steps, "Steps, the latest first"),
        Block(
            "counts",
            _counts,
            "What the step did to the counts",
            needs=(_effect,),
            uses=("step",),
            prefetch=False,
        ),
    ),
    actions={"download": csv_action("history", history_table)},
)
