"""A person's verdicts and notes on gates."""

from dataclasses import dataclass

from ..cohort import Cohort
from ..gating.gating import ACCEPTED, REJECTED
from ..storage.decisions import NOTE, VERDICT, Decision


@dataclass(frozen=True)
class Verdict:
    """``accepted``, ``rejected`` or empty, with its note.

    A verdict is ``stale`` when the gate holds other events than it did then. It has no effect
    until it is given again.
    """

    verdict: str = ""
    stale: bool = False
    note: str = ""
    time: str = ""

    @property
    def standing(self) -> str:
        """The verdict, unless it is stale."""
        return "" if self.stale else self.verdict


def verdicts(cohort: Cohort) -> dict[tuple[str, str], Verdict]:
    """Each (sample, gate) with a verdict or a note, including samples that are now left out."""
    given, notes = cohort.gating.decided(VERDICT), cohort.gating.decided(NOTE)
    found = {}
    for key in {**given, **notes}:
        decisions = [kind[key] for kind in (given, notes) if key in kind]
        value = {name: part for one in decisions for name, part in (one.value or {}).items()}
        comparable = key in given and key[0] in cohort.gating.summaries
        found[key] = Verdict(
            verdict=value.get("verdict", ""),
            stale=comparable and value.get("fingerprint") != cohort.gating.fingerprint(*key),
            note=value.get("text", ""),
            time=max(one.time for one in decisions),
        )
    return found


def give_verdict(cohort: Cohort, sample: str, gate: str, verdict: str) -> None:
    """Save ``accepted`` or ``rejected`` for the gate as it is now; an empty text withdraws it."""
    if verdict not in (ACCEPTED, REJECTED, ""):
        raise ValueError(f"A verdict is {ACCEPTED!r}, {REJECTED!r} or empty, not {verdict!r}.")
    value = {"verdict": verdict, "fingerprint": cohort.gating.fingerprint(sample, gate)}
    cohort.decisions.record([Decision(VERDICT, sample, gate, value if verdict else None)])


def write_note(cohort: Cohort, sample: str, gate: str, text: str) -> None:
    """Save a note on a gate, if it differs from the saved one; an empty text removes it."""
    text = text.strip()
    if text != verdicts(cohort).get((sample, gate), Verdict()).note:
        cohort.decisions.record([Decision(NOTE, sample, gate, {"text": text} if text else None)])


def undo_verdict(cohort: Cohort) -> Decision | None:
    """Take back the latest verdict or note, and return it."""
    return next(iter(cohort.decisions.undo(VERDICT, NOTE)), None)
