"""The last steps, by which `assets/presses.js` binds Undo and Redo to one as they are pressed."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from ...core.errors import InputError
from ...core.store.cache import digest
from ...core.store.decisions import NOTE, VERDICT, Decision, steps_to_redo, switched
from ..workbench import OpenStudy

_REACH = 50  # Presses of Undo ahead of the server.
_SHOWN = {VERDICT: "verdict", NOTE: "text"}


def last_steps(study: OpenStudy) -> dict[str, Any] | None:
    """What can be undone and redone, the next one last; nothing if the history cannot be read."""
    try:
        snapshot = study.snapshot()
        history: Sequence[Decision] = snapshot.log()
    except InputError:
        return None
    with suppress(InputError):  # Undoing also works in a study that does not open.
        history = snapshot.decisions.history
    steps, undo = {}, []
    standing: dict[tuple[str, str], dict[str, str]] = {}
    for number, group in groupby(history, lambda one: one.step):
        first, *_ = decisions = list(group)
        step: dict[str, Any] = {"id": first.step_id}
        if all(one.kind in _SHOWN for one in decisions):
            step |= _change(decisions, standing)
        steps[number] = step
        if switched(first) is None and not first.undone:
            undo.append(step)
    return {
        "study": digest(snapshot.request.folder, snapshot.store.folder),
        "length": len(history),
        "undo": undo[-_REACH:],
        "redo": [steps[number] for number in steps_to_redo(history)[-_REACH:]],
    }


def _change(
    decisions: Sequence[Decision], standing: dict[tuple[str, str], dict[str, str]]
) -> dict[str, Any]:
    """The (last) gate of a step of verdicts and notes, with those that it had before and after."""
    for one in decisions:
        own = standing.setdefault((one.sample, one.population), dict.fromkeys(_SHOWN, ""))
        before = {one.kind: own[one.kind]}
        after = {one.kind: (one.value or {}).get(_SHOWN[one.kind], "")}
        if not one.undone:
            own.update(after)
    return {"sample": one.sample, "gate": one.population, "before": before, "after": after}
