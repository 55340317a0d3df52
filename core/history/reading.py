"""The history as a person reads it: each step in words, and what it did to the counts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from ..cohort import Cohort, Snapshot, followed
from ..errors import InputError
from ..notes import counted, listing
from ..store import decisions as kinds
from ..store.decisions import Decision, step_to_redo, step_to_undo, switched, with_undone
from ..store.history import switch, switched_settings
from ..store.settings import TITLES, checked, shown

COLUMNS = ["step", "time", "author", "kind", "samples", "description", "undone", "stale"]
_VERBS = {
    "moved": "Moved",
    "drawn": "Drew",
    "copied": "Copied",
    "swapped": "Swapped",
    "repaired": "Repaired",
    "adapted": "Accepted the proposed",
    "redrawn": "Redrew",
    "kept": "Kept the edit of",
    "rename": "Renamed",
    "reparent": "Moved",
    "combined": "Made the Boolean",
    "outlined": "Gave a shape to",
    "delete": "Deleted",
    "restore": "Went back to the imported",
    "accepted": "Confirmed",
    "rejected": "Rejected",
}
_CLEANING = {"removed": "Removed", "kept": "Kept", "put back": "Put back"}


@dataclass(frozen=True)
class Step:
    """Decisions that were made together. ``stale`` says which are not applied, and why."""

    decisions: Sequence[Decision]
    stale: str = ""

    @property
    def main(self) -> Decision:
        """The decision that was asked for. Those that it only needs come before it."""
        return next((d for d in self.decisions[::-1] if d.kind != kinds.NOTE), self.decisions[0])

    @property
    def kind(self) -> str:
        is_matrix = (self.main.kind, self.main.population) == (kinds.SETTING, "compensation")
        return "matrix" if is_matrix else self.main.kind

    @property
    def samples(self) -> list[str]:
        return list(dict.fromkeys(one.sample for one in self.decisions if one.sample))

    def follow(self, sample: str, gate: str, *, back: bool = False) -> str:
        """A sample's gate under its name after the step; or, going ``back``, before it."""
        own = [one for one in self.decisions if one.sample == sample]
        return followed(gate, own[::-1] if back else own, back=back)

    def __str__(self) -> str:
        main, value = self.main, self.main.value or {}
        samples = _few(self.samples, "sample", 3)
        match main.kind:
            case kinds.MASK:
                return f"{_CLEANING.get(value.get('how', ''), 'Changed')} stretches of {samples}"
            case kinds.SHEET:
                columns = listing(dict.fromkeys(one.population for one in self.decisions))
                return f"Filled in {columns} for {samples}"
            case kinds.COMPARISON:
                return f"{'Kept' if value else 'Dropped'} the comparison by {main.population}"
            case kinds.NORMALISATION if not value:
                return "Stopped using the normalised values"
            case kinds.NORMALISATION:
                return f"Normalised {value.get('text', 'the values')}"
            case kinds.TEMPLATE:
                name = Path(value["path"]).name if value else "this study's own samples"
                return f"Chose {name} as the template"
            case kinds.DISCOVERY:
                return _discovery(main)
            case kinds.REFERENCE:
                return f"Accepted the state {value['state']} of the reference study {value['name']}"
            case kinds.LOCK:
                names = list(map(_gate_name, self.decisions))
                return f"{'Locked' if value else 'Unlocked'} {_few(names, 'gate', 4)}"
            case kinds.SIGN_OFF if not value:
                return f"Withdrew the sign-off of {samples}"
            case kinds.SIGN_OFF:
                more = ", with its proposed gates" * (len(self.decisions) > 1)
                return f"Signed off {samples}{more}, against {value['against']}"
            case kinds.THRESHOLD if not value:
                return f"Released {_gate_name(main)} from its control"
            case kinds.THRESHOLD:
                rules = (one for one in self.decisions if one.kind == kinds.THRESHOLD)
                moved = _few(list(map(_gate_name, rules)), "gate", 4)
                place = f"the percentile {value['percentile']:g} of the {value['control']} tube"
                by = f", by {value['by']}" * bool(value["by"])
                return f"Set {value['marker']} in {moved} at {place}{by}"
            case kinds.SETTING:
                changes = (_setting(d.population, (d.value or {})["after"]) for d in self.decisions)
                return f"Set {'; '.join(changes)}"
        alike = (one for one in self.decisions if _verb(one) == _verb(main))
        gates = list(dict.fromkeys(map(_gate_name, alike)))
        text = f"{_verb(main)} {_few(gates, 'gate', 4)}"
        if value.get("action") == "rename":
            text += f" to {value['name']}"
        elif value.get("action") == "reparent":
            text += f" under {['all events', *value['target']][-2]}"
        elif value.get("others"):
            text += f" and {counted(value['others'], 'more gate')}"
        where = f"from {value['source']} to" if value.get("how") == "copied" else "in"
        return f"{text} {where} {samples}"


def steps(cohort: Cohort) -> list[Step]:
    """Every step, oldest first."""
    verdicts = {id(one) for one in cohort.gating.decided(kinds.VERDICT).values()}
    normalisation = next(iter(cohort.decisions.latest(kinds.NORMALISATION).values()), None)
    found = []
    for _, entries in groupby(cohort.decisions.history, lambda one: one.step):
        own = [one for one in entries if switched(one) is None]
        reasons = {one.sample: one.stale for one in own if one.stale}
        for one in own:
            if id(one) in verdicts and cohort.gating.is_stale(one):
                reasons.setdefault(one.sample, "the gate holds other events than it did then")
            if one.kind == kinds.SIGN_OFF and one.value and (why := _withdrawn(cohort, one)):
                reasons[one.sample] = f"withdrawn, as {why}"
        by_reason = {why: [s for s in reasons if reasons[s] == why] for why in reasons.values()}
        stale = "; ".join(f"{listing(names)}: {why}" for why, names in by_reason.items())
        stale = cohort.data.stale_normalisation if normalisation in own else stale
        stale = cohort.data.stale_populations.get(own[0].step, stale) if own else stale
        found += [Step(own, "" if own[0].undone else stale)] if own else []
    return found


def _withdrawn(cohort: Cohort, signature: Decision) -> str:
    from ..patient import sign_offs  # It imports much that most commands do without.

    if not (last := sign_offs(cohort).get(signature.sample)):
        return ""
    return last.withdrawn if last.step == signature.step else "it was signed off again"


def history_table(cohort: Cohort) -> pd.DataFrame:
    """See `Study.history`."""

    def row(step: Step) -> tuple[object, ...]:
        one, samples = step.main, ", ".join(step.samples)
        return one.step, one.time, one.author, step.kind, samples, str(step), one.undone, step.stale

    table = pd.DataFrame(map(row, steps(cohort)), columns=COLUMNS)
    return table.astype({"step": int, "undone": bool})


def step_effect(cohort: Cohort, number: int) -> pd.DataFrame:
    """The counts that a step changed when it was made, on the files as they are now."""
    snapshot = cohort.data.snapshot
    step = next((one for one in steps(cohort) if one.main.step == number), None)
    if step is None:
        raise InputError("`step`", f"the history has no step {number}", "Give one that it lists.")

    def counts(last: int) -> dict[tuple[str, str], int]:
        then = Cohort.of(_after(snapshot, last)).of_all_panels()
        if step.samples and not (set(step.samples) & then.data.samples.keys()):
            return {}
        gating = (then.only(step.samples) if step.samples else then).gating
        return {
            (sample, "/".join(path)): int(count)
            for sample, own in gating.summaries.items()
            for path, count in zip(
                [("All events",), *own.paths], [own.n_events, *own.counts], strict=True
            )
        }

    before, after = counts(number - 1), counts(number)
    rows = [(*key, before.get(key), after.get(key)) for key in before | after]
    table = pd.DataFrame(
        [row for row in rows if row[2] != row[3]],
        columns=["sample", "population", "count_before", "count_after"],
    )
    return table.astype({"count_before": "Int64", "count_after": "Int64"})


def next_step(snapshot: Snapshot, *, redo: bool = False) -> Step | None:
    """The step that `undo` would take back, or bring back."""
    history = _named(snapshot, snapshot.log())
    found = step_to_redo(history) if redo else step_to_undo(history)
    return Step(found) if found else None


def undo(
    snapshot: Snapshot, *, redo: bool = False, kind: str = "", step_id: str = ""
) -> tuple[Step | None, str]:
    """Take back the last step, the last of a ``kind`` or one by its id, or redo; and say which."""
    found, kept = switch(snapshot.store, redo=redo, kind=kind, step_id=step_id)
    if not found:
        return None, f"There is nothing to {'redo' if redo else 'undo'}."
    step = Step(_named(snapshot, found))
    stay = "".join(f" {TITLES[name]} stays, as gatescope.toml was edited since." for name in kept)
    return step, f"{'Redone' if redo else 'Undone'}: {step}.{stay}"


def _named(snapshot: Snapshot, entries: Sequence[Decision]) -> Sequence[Decision]:
    """Under today's names of the samples. Undoing also works in a study that does not open."""
    with suppress(InputError):
        return replace(snapshot.decisions, log=entries).history
    return entries


def _after(snapshot: Snapshot, last: int) -> Snapshot:
    """The study with the decisions and settings that it had after this step."""
    log, settings = snapshot.log(), snapshot.settings
    for entry in reversed([one for one in log if one.step > last]):
        step = [one for one in log if one.step == switched(entry)] or [entry]
        changes = switched_settings(settings, step, redo=entry.kind == kinds.UNDO, kept=[])
        settings = replace(settings, **changes)
    ever = set(map(switched, log))
    earlier = [replace(d, undone=False) if d.step in ever else d for d in log if d.step <= last]
    return replace(snapshot, settings=settings, log=lambda: with_undone(earlier))


def _few(names: Sequence[str], noun: str, most: int) -> str:
    return ", ".join(names) if len(names) <= most else counted(len(names), noun)


def _discovery(decision: Decision) -> str:
    value: Mapping[str, Any] = decision.value or {}
    where = f" within {decision.population.rpartition('/')[2]}" * bool(decision.population)
    if not value["accepted"]:
        return f"{value.get('how', 'Changed the populations')}{where}"
    return f"Accepted {counted(len(value['populations']), 'population')}{where} as gates"


def _setting(name: str, value: Any) -> str:
    return f"{TITLES[name].lower()}: {shown(checked(name, value))}"


def _gate_name(decision: Decision) -> str:
    return ((decision.value or {}).get("path") or decision.population.split("/"))[-1]


def _verb(decision: Decision) -> str:
    value: Mapping[str, Any] = decision.value or {}
    if decision.kind == kinds.NOTE:
        return "Wrote a note on" if value else "Removed the note on"
    if not value:
        return "Withdrew the verdict on" if decision.kind == kinds.VERDICT else "Withdrew"
    if decision.kind == kinds.NODE:
        return "Accepted the tree's nodes as"
    word = value.get("verdict") or value.get("how") or value.get("action")
    fallback = "Accepted the proposed" if value.get("origin") == "automatic" else "Changed"
    return _VERBS.get(str(word), fallback)
