"""What `assets/review.js` needs to review ahead of the server, and the saving of its keys.

A press may come long after it was made, so it says what it saw.
"""

import time
from datetime import datetime
from typing import Any

from ...core.cohort import Cohort
from ...core.errors import CannotAnswer
from ...core.review import Verdict, give_verdict, verdicts, write_note
from ...core.store.decisions import VERDICT
from ..page import Outcome, Press, View
from ..readiness import if_ready
from ..widgets import data_attributes
from .queue import Queue, queue

_UNSEEN_SECONDS = 60  # How long a verdict holds that was given before its gate was drawn.


def for_the_keys(cohort: Cohort, view: View, found: Queue) -> dict[str, Any]:
    given = verdicts(cohort)
    gates = [
        {
            "sample": gate.sample,
            "gate": gate.population,
            "name": f"{cohort.index.short[gate.population]} in {gate.sample}",
            "events": cohort.gating.fingerprint(gate.sample, gate.population),
            "reason": gate.reason,
            "note": given.get((gate.sample, gate.population), Verdict()).note,
            "verdict": gate.verdict,
            "stale": bool(gate.stale),
            "flagged": bool(gate.flagged),
            "listed": bool(gate.listed),
            "drawn": bool(gate.Index == found.current),
        }
        for gate in found.within_reach().itertuples()
    ]
    asked = {key: view.get(key) for key in ("sample", "gate")}
    length = len(cohort.decisions.log)
    return data_attributes(queue={"gates": gates, "asked": asked, "length": length})


def save_verdict(cohort: Cohort, press: Press) -> Outcome:
    sample, gate, name = _gate(cohort, press)
    verdict, seen = press.argument["verdict"], press.argument.get("events")
    events = cohort.gating.fingerprint(sample, gate)
    if seen is None and time.time() - press.time < _UNSEEN_SECONDS:
        seen = events or None
    if seen != events:
        raise CannotAnswer(f"{name} has changed since the key was pressed. Look at it again.")
    if any(
        (one.sample, cohort.index.respell(one.population)) == (sample, gate)
        and datetime.fromisoformat(one.time).timestamp() > press.time
        and one.step_id not in (press.step_id, *press.argument["follows"])
        for one in cohort.decisions.in_force(VERDICT)
    ):
        raise CannotAnswer(f"{name} was judged elsewhere since the key was pressed, which stands.")
    is_last = verdict and if_ready(_waiting, cohort, press.view) == [[sample, gate]]
    give_verdict(cohort, sample, gate, verdict)
    last = " That was the last flagged gate." if is_last else ""
    return Outcome(f"{verdict.capitalize() or 'Cleared'}: {name}.{last}")


def save_note(cohort: Cohort, press: Press) -> Outcome:
    """A note that its writer had not seen is kept, and added to."""
    sample, gate, name = _gate(cohort, press)
    text, seen = press.argument["note"], press.argument["replaces"]
    saved = verdicts(cohort).get((sample, gate), Verdict()).note
    if saved not in (seen, text):
        text = f"{saved} {text.removeprefix(seen).strip()}"
    write_note(cohort, sample, gate, text)
    return Outcome(f"The note is saved on {name}.")


def _gate(cohort: Cohort, press: Press) -> tuple[str, str, str]:
    sample, gate = press.argument["sample"], press.argument["gate"]
    if sample not in cohort.gated or gate not in cohort.index.paths:
        raise CannotAnswer(f"The study has no gate {gate} in {sample}.")
    return sample, gate, f"{cohort.index.short[gate]} in {sample}"


def _waiting(cohort: Cohort, view: View) -> list[list[str]]:
    table = queue(cohort, view).table
    waiting = table[table["flagged"] & (table["verdict"] == "")]
    return waiting[["sample", "population"]].to_numpy().tolist()
