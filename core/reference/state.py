"""Which state of the reference study the results rest on, and how it has changed.

The state is that of the gates' events, so copying or moving the study leaves it as it is.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import msgspec
import pandas as pd

from ..cohort import INHERITED, Cohort, Proposal, cached, sample_state
from ..errors import CannotAnswer
from ..notes import Note, counted, listing
from ..store.atomic import write_text
from ..store.cache import digest
from ..store.decisions import REFERENCE, Decision

_DIGITS = 8


@dataclass(frozen=True)
class _Record:
    """What is kept of a state: a fingerprint of each sample, and one of what they share."""

    name: str
    samples: dict[str, str]
    shared: str

    @property
    def state(self) -> str:
        return digest(self.samples, self.shared)[:_DIGITS]


@dataclass(frozen=True)
class ReferenceState:
    """The reference study as it is used.

    Attributes
    ----------
    state
        Changes with its samples' events, gates, verdicts or sheet, and with its settings.
    samples, gated
        How many it has, and how many of those a person gated.
    earlier, changes
        The state that this study first used or last accepted, and how today's differs, in words.
    """

    name: str
    state: str
    samples: int
    gated: int
    earlier: str
    changes: str

    def __str__(self) -> str:
        sizes = f"{counted(self.samples, 'sample')}, {self.gated} gated by a person"
        return f"{self.name}, state {self.state} ({sizes})"


@cached
def reference_state(cohort: Cohort) -> ReferenceState | None:
    """None for a study without a reference study."""
    if not cohort.data.snapshot.reference:
        return None
    now = _record(cohort)
    then = _earlier(cohort, now)
    gated = len(set(cohort.borrowed) & set(cohort.joint.references))
    sizes = len(cohort.borrowed), gated
    return ReferenceState(now.name, now.state, *sizes, then.state, _changes(then, now))


def reference_notes(cohort: Cohort) -> list[Note]:
    """The state in use, a change in it, and what of the reference study is not used."""
    snapshot = cohort.data.snapshot
    if not (found := reference_state(cohort)) or not (other := snapshot.reference):
        return []
    notes = [Note("info", f"The reference study is {found}. Its scaling and bandwidth are used.")]
    if found.changes:
        text = (
            f"The reference study has changed, from state {found.earlier} to {found.state}: "
            f"{found.changes}. Results follow it as it is now, and may differ from those given "
            "before. This warning stays until you accept the change, in Set-up or with gatescope "
            "reference."
        )
        notes.append(Note("warning", text, effect=1))
    if both := sorted(other.selection.samples.keys() - set(snapshot.borrowed.values())):
        text = (
            "In the reference study too. It is left out there, so as not to be its own reference."
        )
        notes.append(Note("warning", text, about=listing(both)))
    theirs = Cohort.of(other)
    if lost := [str(note) for note in theirs.gating.notes() if note.level == "skipped"]:
        text = "Some samples or gates of the reference study are skipped there, and so here too."
        notes.append(Note("warning", text, details=tuple(lost)))
    if theirs.data.simulated and not cohort.data.simulated:
        notes.append(Note("warning", "The reference study is simulated. It is of no patient."))
    return notes


def reference_table(cohort: Cohort, *, accept: bool) -> pd.DataFrame:
    """See `Study.reference`."""
    if not cohort.data.snapshot.reference:
        raise CannotAnswer("This study has no reference study. Name one (`reference_study`).")
    now, joint = _record(cohort), cohort.joint
    then, names = _earlier(cohort, now), cohort.data.snapshot.borrowed
    rows = [
        (
            name,
            joint.gating.summaries[name].n_events,
            sum((name, gate) not in joint.gating.excluded for gate in joint.gating.counts(name)),
            _change(names[name], then.samples, now.samples),
        )
        for name in cohort.borrowed
    ]
    rows += [(name, 0, 0, "gone") for name in then.samples if name not in now.samples]
    table = pd.DataFrame(rows, columns=["sample", "events", "gates", "change"])
    if accept:
        state_proposal(cohort).accept()
    return table.assign(state=now.state)


def state_proposal(cohort: Cohort) -> Proposal:
    """Take today's state for the one that later changes are told against."""
    now = _record(cohort)
    value = {**vars(now), "state": now.state}
    changed = _earlier(cohort, now).state != now.state
    return Proposal(cohort, [Decision(REFERENCE, "", "", value)] * changed)


@cached
def _record(cohort: Cohort) -> _Record:
    snapshot = cohort.data.snapshot
    assert snapshot.reference is not None
    theirs = Cohort.of(snapshot.reference)
    used = (name for name in snapshot.borrowed.values() if name in theirs.samples)
    samples = {name: _fingerprint(theirs, name) for name in used}
    settings = {name: getattr(theirs.settings, name) for name in INHERITED}
    chosen = {name: value for name, value in settings.items() if value}
    scalings = [
        (one.marker, one.transform, one.low, one.high) for one in theirs.pipeline.space.scalings
    ]
    return _Record(theirs.data.folder.name, samples, digest(chosen, scalings)[:_DIGITS])


def _fingerprint(theirs: Cohort, name: str) -> str:
    sample, gating = theirs.data.samples[name], theirs.gating
    summary = gating.summaries[name]
    gates = summary.paths, summary.fingerprints, summary.counts.tolist(), summary.n_events
    unused = sorted(gate for gate in gating.counts(name) if (name, gate) in gating.excluded)
    row = {column: value for column, value in theirs.sheet.loc[name].items() if value}
    events = sample.content, sample_state(sample), sample.normalisation
    return digest(events, gates, unused, row)[:_DIGITS]


def _earlier(cohort: Cohort, now: _Record) -> _Record:
    """The state that was accepted last; or else the first that was used, which is noted here."""
    if accepted := cohort.decisions.latest(REFERENCE).get(("", "")):
        return msgspec.convert(accepted.value, _Record)
    path = cohort.decisions.file.folder / "files" / "first-reference.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Record)
    except FileNotFoundError:
        write_text(path, msgspec.json.encode(now).decode())
        return now
    except (OSError, msgspec.DecodeError):  # Not knowing is no reason to say that nothing changed.
        return replace(now, samples={}, shared="")


def _change(name: str, then: Mapping[str, str], now: Mapping[str, str]) -> str:
    if then.get(name) == now.get(name):
        return ""
    return "new" if name not in then else "gone" if name not in now else "changed"


def _changes(then: _Record, now: _Record) -> str:
    if then.state == now.state:
        return ""
    kinds = {name: _change(name, then.samples, now.samples) for name in then.samples | now.samples}
    words = {"new": "new", "changed": "other gates, verdicts or values in", "gone": "no longer"}
    said = [f"it was {then.name}"] * (then.name != now.name)
    for kind, text in words.items():
        names = [name for name in kinds if kinds[name] == kind]
        said += [f"{text} {listing(names, 4)}"] * bool(names)
    return "; ".join(said + ["other settings or scaling"] * (then.shared != now.shared))
