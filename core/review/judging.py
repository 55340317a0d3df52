"""A person's verdicts and notes on gates."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..cohort import ACCEPTED, REJECTED, Cohort
from ..errors import InputError
from ..store.decisions import NOTE, VERDICT, Decision


@dataclass(frozen=True)
class Verdict:
    """``accepted``, ``rejected`` or empty, with its note.

    A verdict is ``stale`` when the gate has changed since: see `Gating.is_stale`. It has no effect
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
        found[key] = Verdict(
            verdict=value.get("verdict", ""),
            stale=key in given and cohort.gating.is_stale(given[key]),
            note=value.get("text", ""),
            time=max(one.time for one in decisions),
        )
    return found


def give_verdict(cohort: Cohort, sample: str, gate: str, verdict: str) -> None:
    """Save ``accepted`` or ``rejected`` for the gate as it is now; an empty text withdraws it."""
    _require_verdict(verdict)
    cohort.decisions.record([_verdict(cohort, sample, gate, verdict)])


def confirmations(cohort: Cohort, sample: str, gates: Sequence[str]) -> list[Decision]:
    """The verdicts that make those of these gates that are automatic into references."""
    waiting = (gate for gate in gates if (sample, gate) in cohort.gating.unconfirmed)
    return [_verdict(cohort, sample, gate, ACCEPTED) for gate in waiting]


def judge_gate(
    cohort: Cohort, typed: str, samples: Sequence[str], verdict: str, note: str | None
) -> None:
    """Save a verdict, and perhaps a note, on a gate of samples that a person named, as one step."""
    _require_verdict(verdict)
    gate, decisions = cohort.gating.find_gate(typed, "population"), []
    for sample in cohort.gating.find_samples(samples, "samples"):
        if gate not in cohort.index.columns[sample]:
            raise InputError(sample, f"has no gate {gate}", "Name the samples that have it.")
        decisions.append(_verdict(cohort, sample, gate, verdict))
        if note is not None:
            decisions.append(_note(sample, gate, note.strip()))
    cohort.decisions.record(decisions)


def write_note(cohort: Cohort, sample: str, gate: str, text: str) -> None:
    """Save a note on a gate, if it differs from the saved one; an empty text removes it."""
    text = text.strip()
    if text != verdicts(cohort).get((sample, gate), Verdict()).note:
        cohort.decisions.record([_note(sample, gate, text)])


def _require_verdict(verdict: str) -> None:
    if verdict not in (ACCEPTED, REJECTED, ""):
        raise InputError("verdict", f"{verdict!r} is none", f'Give {ACCEPTED}, {REJECTED} or "".')


def _verdict(cohort: Cohort, sample: str, gate: str, verdict: str) -> Decision:
    value = {"verdict": verdict, **cohort.gating.judged(sample, gate)}
    return Decision(VERDICT, sample, gate, value if verdict else None)


def _note(sample: str, gate: str, text: str) -> Decision:
    return Decision(NOTE, sample, gate, {"text": text} if text else None)
