"""Faults in time: checking each sample's run, and the stretches that a person removes."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from ..arrays import Floats
from ..cohort import Cohort, Sample, StudyFolder, Work, cached, cached_pass, find_sample
from ..cytometry.markers import sample_markers, time_column
from ..errors import CannotAnswer, InputError
from ..formats.fcs.keywords import read_timed
from ..lookup import not_found, resolve
from ..notes import Note, merged
from ..store.decisions import MASK, Decision
from .run import RunCheck, Stretch, check_run, mostly_unsteady

_STAGE = "Checking the runs"
_COLUMNS = {
    "sample": "str",
    "first_event": "int64",
    "last_event": "int64",
    "start_time": "float64",
    "end_time": "float64",
    "percent": "float64",
    "marker": "str",
    "reason": "str",
    "removed": "bool",
    "kept": "bool",
}
BY_HAND = "Chosen by hand"


@dataclass(frozen=True)
class Decided(Stretch):
    """A stretch that a person removed or kept. It may stand for proposals with other ends.

    ``replaces`` holds the first event of each such proposal.
    """

    replaces: Sequence[int] = ()

    def settles(self, proposal: Stretch) -> bool:
        covered = self.first <= proposal.first and proposal.last <= self.last
        return covered or proposal.first in self.replaces


class Removed(Decided):
    """Its events count nowhere."""


class Kept(Decided):
    """Its events stay in, and it is proposed no more."""


@cached
def runs(cohort: Cohort) -> Mapping[str, Sample]:
    """The samples whose runs are checked, whether or not they can be compensated.

    Until a panel is chosen, they are those of all panels.
    """
    snapshot = cohort.data.snapshot.before_compensation
    if cohort.settings.panel:
        return snapshot.selection.samples
    return snapshot.selection.of_all_panels


def find_runs(cohort: Cohort, typed: Sequence[str]) -> list[str]:
    """The samples that a person means, whether or not they can be gated; by default all."""
    samples = runs(cohort)
    names, unknown = resolve(typed, lambda text: find_sample(text, samples.values()))
    if unknown:
        raise not_found("`sample`", "analysed sample", unknown[0], list(samples))
    return names or list(samples)


def in_seconds(cohort: Cohort, sample: str) -> bool:
    """Whether the file says how long a tick of its clock is. If not, its times are ticks."""
    return "$TIMESTEP" in runs(cohort)[sample].source.keywords


def _run_key(cohort: Cohort, name: str) -> object:
    sample = runs(cohort)[name]
    return (
        sample.file,
        sample.state,
        _watched(cohort, sample),
        sample.unmixed and sample.compensation,
    )


@cached_pass(key=_run_key, stage=_STAGE)
def run_check(cohort: Cohort, name: str) -> Work[RunCheck]:
    """What was found in one sample's run. This needs no gates, and sees all the events."""
    sample = runs(cohort)[name]
    return partial(_check, sample, _watched(cohort, sample))


def check_runs(cohort: Cohort, samples: Sequence[str] = ()) -> None:
    """Check the samples' runs, by default all."""
    run_check.ensure(cohort, samples or runs(cohort))


def clean(
    folder: StudyFolder, typed: Sequence[str], *, accept: bool, keep: bool, undo: bool
) -> tuple[pd.DataFrame, list[Note]]:
    """What `Study.clean` does, and its notes."""
    if accept + undo + keep > 1:
        flags = "`accept`, `keep` and `put_back`"
        raise InputError(flags, "contradict each other", "Give one of them.")
    snapshot = folder.snapshot()
    cohort = Cohort.of(snapshot.before_compensation)
    names = find_runs(cohort, typed)
    check_runs(cohort, names)
    if accept or keep:
        decide_proposed(cohort, names, Kept if keep else Removed)
    elif undo:
        put_back(cohort, names)
    if folder.snapshot() is not snapshot:
        cohort = Cohort.of(folder.snapshot().before_compensation)
    notes = run_notes(cohort, names)
    if len(cohort.data.samples) < len(runs(cohort)) or snapshot.inventory.uncompensable:
        text = "Runs are checked even in samples of another panel or with an unusable matrix."
        notes.append(Note("info", text))
    return stretches_table(cohort, names), notes


def decided_stretches(cohort: Cohort, sample: str) -> list[Decided]:
    """The stretches that are left out of the sample, of which no two overlap, and those kept."""
    decision = _masks(cohort).get((sample, ""))
    if not (value := decision and decision.value):
        return []
    decided: list[Decided] = []
    for kind, name in ((Removed, "stretches"), (Kept, "kept")):
        for one in value[name]:
            about = one.get("marker", ""), one.get("reason", BY_HAND)
            decided.append(kind(one["first"], one["last"], *about, tuple(one.get("replaces", ()))))
    return decided


def proposed_stretches(cohort: Cohort, sample: str) -> list[Stretch]:
    """The unsteady stretches that await a decision."""
    decided = decided_stretches(cohort, sample)
    try:
        found = run_check(cohort, sample).stretches
    except CannotAnswer:
        return []  # `run_notes` says why.
    return [one for one in found if not any(other.settles(one) for other in decided)]


def sample_stretches(cohort: Cohort, sample: str) -> list[Stretch]:
    """The removed, the kept and the proposed stretches, in order."""
    every = [*decided_stretches(cohort, sample), *proposed_stretches(cohort, sample)]
    return sorted(every, key=lambda one: one.first)


def stretches_table(cohort: Cohort, samples: Sequence[str] = ()) -> pd.DataFrame:
    """One row for each stretch that is proposed, ``removed`` or ``kept``; by default of all."""
    rows = _all_rows(cohort, tuple(samples))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def _rows(cohort: Cohort, samples: Sequence[str]) -> Iterator[tuple[object, ...]]:
    check_runs(cohort, samples)
    for sample in samples or runs(cohort):
        for one in sample_stretches(cohort, sample):
            run = run_check(cohort, sample)
            ends = one.first, one.last, run.time_of(one.first), run.time_of(one.last + 1)
            about = 100 * one.size / run.n_events, one.marker, one.reason
            yield sample, *ends, *about, isinstance(one, Removed), isinstance(one, Kept)


def stretch_states(table: pd.DataFrame) -> pd.Series:
    """For each row of `stretches_table`: ``proposed``, ``removed`` or ``kept``."""
    return table["removed"].map({True: "removed", False: "proposed"}).mask(table["kept"], "kept")


def waiting_percents(cohort: Cohort) -> pd.Series:
    """For each sample with proposed stretches, their share of its events."""
    table = stretches_table(cohort)
    return table[stretch_states(table) == "proposed"].groupby("sample")["percent"].sum()


def run_notes(cohort: Cohort, samples: Iterable[str]) -> list[Note]:
    """What the checks have to say besides their stretches."""
    notes = []
    for sample in samples:
        try:
            run = run_check(cohort, sample)
        except CannotAnswer as reason:
            notes.append(Note("skipped", str(reason), (sample,)))
        else:
            notes += [Note("warning", text, (sample,)) for text in run.warnings]
            notes += [Note("info", text, (sample,)) for text in run.notes]
    return merged(notes)


def decide_proposed(
    cohort: Cohort, samples: Collection[str], kind: type[Decided], first: int | None = None
) -> int:
    """Remove or keep proposed stretches as one step: all, or the one that starts at ``first``.

    Returns how many they were. Among several samples, one that is mostly unsteady loses nothing.
    """
    new = {}
    for sample in samples:
        proposed = [one for one in proposed_stretches(cohort, sample) if first in (None, one.first)]
        if proposed and kind is Removed and len(samples) > 1:
            run = run_check(cohort, sample)
            if mostly_unsteady(run.stretches, run.n_events):
                continue
        new[sample] = [kind(**asdict(one)) for one in proposed]
    decided = {s: [*decided_stretches(cohort, s), *own] for s, own in new.items() if own}
    _save(cohort, decided, "removed" if kind is Removed else "kept")
    return sum(map(len, new.values()))


def remove_stretch(
    cohort: Cohort, sample: str, first: int, last: int, *, instead_of: int | None = None
) -> None:
    """Remove events ``first`` to ``last``, both included.

    ``instead_of`` is the first event of the proposed or removed stretch whose ends these replace.
    """
    n_events = runs(cohort)[sample].source.n_events
    if not 0 <= first <= last < n_events:
        cause = f"has no stretch from event {first:,} to {last:,}"
        raise InputError(sample, cause, f"Give two events from 0 to {n_events - 1:,}, in order.")
    new, others = Removed(first, last, "", BY_HAND), decided_stretches(cohort, sample)
    if old := next((s for s in sample_stretches(cohort, sample) if s.first == instead_of), None):
        replaces = old.replaces if isinstance(old, Decided) else ()
        new = Removed(first, last, old.marker, old.reason, (*replaces, old.first))
        others = [one for one in others if one != old]
    _save(cohort, {sample: [*others, new]}, "removed")


def put_back(cohort: Cohort, samples: Iterable[str], first: int | None = None) -> int:
    """Take removed stretches in again: all, or the one that starts at ``first``. Says how many."""
    decided = {sample: decided_stretches(cohort, sample) for sample in samples}
    left = {
        sample: [one for one in own if isinstance(one, Kept) or first not in (None, one.first)]
        for sample, own in decided.items()
    }
    changed = {sample: own for sample, own in left.items() if own != decided[sample]}
    _save(cohort, changed, "put back")
    return sum(map(len, decided.values())) - sum(map(len, left.values()))


def _save(cohort: Cohort, stretches: Mapping[str, Sequence[Decided]], how: str) -> None:
    decisions = []
    for sample, own in stretches.items():
        removed = _joined([one for one in own if isinstance(one, Removed)])
        if sum(one.size for one in removed) == runs(cohort)[sample].source.n_events:
            remedy = "To leave out a whole sample, untick it in Set-up."
            raise InputError(sample, "would have no event left", remedy)
        kept = [one for one in own if not any(gone.settles(one) for gone in removed)]
        value = {"stretches": list(map(asdict, removed)), "kept": list(map(asdict, kept))}
        decisions.append(Decision(MASK, sample, "", {**value, "how": how}))
    cohort.decisions.record(decisions)


def _joined(stretches: Sequence[Removed]) -> list[Removed]:
    """Stretches that overlap become one, with the reason of the longer."""
    joined: list[Removed] = []
    for one in sorted(stretches, key=lambda one: one.first):
        if joined and one.first <= joined[-1].last:
            before = joined.pop()
            longer = max(before, one, key=lambda own: own.size)
            last, replaces = max(before.last, one.last), (*before.replaces, *one.replaces)
            joined.append(replace(longer, first=before.first, last=last, replaces=replaces))
        else:
            joined.append(one)
    return joined


def _watched(cohort: Cohort, sample: Sample) -> dict[str, int]:
    """The markers that the user chose; or else all of the sample's own stains, and scatter."""
    panels = cohort.data.snapshot.before_compensation.selection.panels
    panel = next(p for p in panels if sample.name in p.columns)
    own, settings = panel.columns[sample.name], cohort.settings
    if settings.markers and set(cohort.markers) <= set(own):
        return {marker: own[marker] for marker in cohort.markers}
    roles = {marker.column: marker.role for marker in sample_markers(sample.channels, {})}
    wanted = ("scatter", "stain" if "stain" in roles.values() else "detector")
    left_out, _ = resolve(settings.exclude_markers, lambda typed: panel.find(typed, list(own)))
    usual = {m: c for m, c in own.items() if roles.get(c) in wanted or m in panel.default_markers}
    return {marker: column for marker, column in usual.items() if marker not in left_out} or usual


@cached
def _masks(cohort: Cohort) -> Mapping[tuple[str, str], Decision]:
    return cohort.decisions.latest(MASK)


@cached
def _all_rows(cohort: Cohort, samples: tuple[str, ...]) -> list[Any]:
    return list(_rows(cohort, samples))


def _check(sample: Sample, columns: Mapping[str, int]) -> RunCheck:
    source = sample.source

    def read(start: int, stop: int) -> Floats:
        """Uncompensated, unless only unmixing gives the markers."""
        events = read_timed(source, start, stop)
        return sample.compensated(events) if sample.unmixed else events

    try:
        if not (source.n_events and columns):
            raise InputError(source.path, "holds no events of any marker", "Leave it out.")
        return check_run(read, source.n_events, columns, time_column(source.channels))
    except InputError as error:
        raise CannotAnswer(f"Its run cannot be checked: {error}") from error
