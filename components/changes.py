"""Saving a change to gates as one step. The editor, the proposals and the repairs all do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..core.cohort import Cohort, Proposal
from ..core.editing import count_if_quick, drop_superseded
from ..core.history import Step
from .page import Action, Outcome, Press, View
from .workbench import OpenStudy


@dataclass(frozen=True)
class Edit:
    """A change to record, and the change of the view that shows it."""

    change: Proposal
    view: Mapping[str, str | None] = field(default_factory=dict)


def saving(decide: Callable[[Cohort, Any], Edit]) -> Action:
    """The action that records what ``decide`` makes of the cohort and the button's argument."""

    def run(study: OpenStudy, press: Press) -> Outcome:
        cohort = study.cohort(View())
        edit = decide(cohort, press.argument)
        edit.change.accept()
        drop_superseded(cohort, edit.change.samples)
        text = " ".join([f"{Step(edit.change.decisions)}.", *map(str, edit.change.notes)])
        # Nothing below may need a result: the job would run the action a second time.
        after = Cohort.of(study.snapshot())
        count_if_quick(after, [name for name in edit.change.samples if name in after.data.samples])
        return Outcome(text, edit.view, data={"decisions": len(after.decisions.history)})

    return Action(run, on_folder=True, in_order=True)
