"""The log of a person's decisions. None of them can be recomputed.

Entries are only added, under a lock, so two tabs or programs never overwrite each other. Undoing
and redoing are entries too.
"""

import hashlib
import heapq
import json
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import msgspec
import numpy as np

from ..arrays import Bools
from ..errors import InputError
from .atomic import atomic_write, cannot_write, locked, write_text

FORMAT = 3
"""Each format only adds fields and kinds, so the earlier ones are read as they are."""
VERDICT = "verdict"
NOTE = "note"
NODE = "node"
GATE = "gate"
MASK = "mask"
SHEET = "sheet"
COMPARISON = "comparison"
NORMALISATION = "normalisation"
TEMPLATE = "template"
LOCK = "lock"
DISCOVERY = "discovery"
THRESHOLD = "threshold"
SIGN_OFF = "sign-off"
REFERENCE = "reference"
SETTING = "setting"
UNDO = "undo"
REDO = "redo"


def _holding(**fields: Any) -> Any:
    return TypedDict("Value", fields)  # type: ignore[operator]


_PATH = Annotated[list[str], msgspec.Meta(min_length=1)]
_STRETCHES = list[_holding(first=int, last=int)]  # type: ignore[misc, valid-type]
_POPULATIONS = list[_holding(name=str, leaves=list[int], named=bool)]  # type: ignore[misc, valid-type]
VALUES = {
    VERDICT: _holding(verdict=str, fingerprint=str),
    NOTE: _holding(text=str),
    NODE: _holding(events=str, path=_PATH),
    GATE: _holding(action=str, path=_PATH),
    MASK: _holding(stretches=_STRETCHES, kept=_STRETCHES),
    SHEET: _holding(text=str),
    COMPARISON: _holding(
        by=str, pair=str, adjust=list[str], patient=str, levels=list[str], clusters=bool
    ),
    NORMALISATION: _holding(steps=str),  # the name of an attachment
    TEMPLATE: _holding(path=str),
    LOCK: _holding(how=str),
    DISCOVERY: _holding(tree=str, populations=_POPULATIONS, accepted=bool),
    THRESHOLD: _holding(
        names=_PATH,
        marker=str,
        side=Literal["low", "high"],
        percentile=Annotated[float, msgspec.Meta(ge=0, lt=100)],
        control=str,
        by=str,
        above=Annotated[int, msgspec.Meta(ge=0)],
    ),
    REFERENCE: _holding(name=str, state=str, samples=dict[str, str], shared=str),
    SIGN_OFF: _holding(against=str, report=str, references=str, state=dict[str, str]),
    SETTING: _holding(before=Any, after=Any, samples=dict[str, str]),
    UNDO: _holding(step=int),
    REDO: _holding(step=int),
}
"""What the value of each kind must hold. It may hold more."""


@dataclass(frozen=True)
class Decision:
    """One decision on a sample's gate, on a sample, or on the study.

    Attributes
    ----------
    population
        The gate, or else the sheet's column or the setting.
    value
        What was decided, as JSON. ``None`` withdraws the earlier decision of the same kind.
    file, content
        The sample's file then, and the fingerprint of its events, by which it is found again.
    step, step_id
        Shared by the decisions that were made together, and are undone together. The number is
        the step's place in this log, and the id is the same in every store that has the step.
    """

    kind: str
    sample: str
    population: str
    value: Mapping[str, Any] | None
    file: str = ""
    content: str = ""
    time: str = ""
    author: str = ""
    step: int = 0
    step_id: str = ""
    undone: bool = False

    @property
    def is_tied(self) -> bool:
        """Whether it has fingerprints. The formats 1 and 2 had none, and no ids."""
        return not self.step_id.endswith(self.time)


_VERSION, _LOG = _holding(format=int), _holding(decisions=list[Decision])
_step_id = ContextVar("step_id", default="")


@contextmanager
def step_named(step_id: str) -> Iterator[None]:
    """The step saved in here gets this id, if one is given, and so is saved at most once."""
    token = _step_id.set(step_id)
    try:
        yield
    finally:
        _step_id.reset(token)


@dataclass(frozen=True)
class DecisionFile:
    """The folder of a study's decisions: the log, and the attachments that it names."""

    folder: Path
    read_only: bool = field(default=False, repr=False)

    @property
    def path(self) -> Path:
        return self.folder / "decisions.json"

    def history(self) -> list[Decision]:
        """Every entry, oldest first. A damaged or newer file is refused and left as it is."""
        return with_undone(self._entries())

    def record(self, decisions: Iterable[Decision], author: str = "") -> None:
        """Save decisions as one step. They are on the disk when this returns.

        An unnamed step that repeats the last one, as a double click gives, is not saved again.
        """
        new = [checked_decision(decision) for decision in decisions]
        named = _step_id.get()
        self.append(lambda history: new if named or not _repeats(new, history) else [], author)

    def append(self, make: Callable[[list[Decision]], Sequence[Decision]], author: str) -> None:
        """Save, as one step, what ``make`` makes of the history as it stands under the lock."""

        def extended(entries: list[Decision]) -> list[Decision]:
            step_id = _step_id.get() or secrets.token_hex(8)
            if any(old.step_id == step_id for old in entries):
                return entries
            stamp: dict[str, Any] = {
                "time": datetime.now(UTC).isoformat(timespec="seconds"),
                "author": author,
                "step": max((old.step for old in entries), default=0) + 1,
                "step_id": step_id,
            }
            return entries + [replace(one, **stamp) for one in make(with_undone(entries))]

        self._change(extended)

    def take_in(self, other: "DecisionFile") -> None:
        """Add the steps that only ``other`` has, each at its place in time."""
        theirs = other._entries()
        if {one.step_id for one in theirs} <= {one.step_id for one in self._entries()}:
            return
        try:
            for path in other.folder.glob("*/*"):
                if not (copy := self.folder / path.relative_to(other.folder)).exists():
                    with path.open("rb") as source, atomic_write(copy) as target:
                        shutil.copyfileobj(source, target)
        except OSError as error:
            raise cannot_write(self.folder, error) from error
        self._change(lambda ours: _merged(ours, theirs))

    def first_seen(self, contents: Mapping[str, str]) -> dict[str, str]:
        """Each file's fingerprint as it was first given here.

        Decisions of formats 1 and 2 name only a file, and are tied to its events by this.
        """
        path = self.folder / "files" / "first-seen.json"
        try:
            known = msgspec.json.decode(path.read_bytes(), type=dict[str, str])
        except (OSError, msgspec.DecodeError):
            known = {}
        if contents.keys() - known.keys() and not self.read_only:
            write_text(path, json.dumps({**contents, **known}))
        return {**contents, **known}

    def attach(self, content: bytes, kind: str, suffix: str) -> str:
        """Keep what is too large for the log, and return the name to find it by."""
        name = self.name_of(content)
        path = self.folder / kind / f"{name}{suffix}"
        if not path.is_file() or path.read_bytes() != content:
            with atomic_write(path) as stream:
                stream.write(content)
        return name

    @staticmethod
    def name_of(attachment: bytes) -> str:
        return hashlib.sha256(attachment).hexdigest()[:32]

    def save_events(self, members: Bools) -> str:
        """Keep one flag for each row of a file, and return the name to find them by."""
        return self.attach(zlib.compress(np.packbits(members).tobytes(), 1), "events", ".bits")

    def events_path(self, name: str) -> Path:
        return self.folder / "events" / f"{name}.bits"

    def load_events(self, name: str, n_events: int) -> Bools:
        """The flags that `save_events` kept."""
        try:
            packed = np.frombuffer(zlib.decompress(self.events_path(name).read_bytes()), np.uint8)
        except (OSError, ValueError, zlib.error) as error:
            raise InputError(
                self.events_path(name),
                "the events of an accepted node are missing or damaged",
                "Restore the file from a backup, or accept the node again.",
            ) from error
        return np.unpackbits(packed, count=n_events).view(np.bool_)

    def _entries(self) -> list[Decision]:
        try:
            content = json.loads(self.path.read_bytes())  # Open gates hold Infinity.
            found = msgspec.convert(content, _VERSION)["format"]
            if found <= FORMAT:
                entries = msgspec.convert(content, _LOG)["decisions"]
                return [
                    checked_decision(
                        one if one.step_id else replace(one, step_id=f"{one.step} {one.time}")
                    )
                    for one in entries
                ]
        except FileNotFoundError:
            return []
        except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
            raise InputError(
                self.path,
                f"the saved decisions cannot be read ({error})",
                "The file was left as it is. Put decisions.previous.json, which lacks only the "
                "last change, or a backup in its place; or move it away to start without them.",
            ) from error
        raise InputError(
            self.path,
            f"was written by a newer gatescope (format {found}; this one reads {FORMAT})",
            "Upgrade gatescope. The file was left untouched.",
        )

    def _change(self, change: Callable[[list[Decision]], list[Decision]]) -> None:
        with locked(self.folder.parent / "decisions.lock"):
            entries = self._entries()
            if len(new := change(entries)) > len(entries):
                if entries:
                    write_text(self.folder / "decisions.previous.json", _text(entries))
                write_text(self.path, _text(new))


def step_to_undo(history: Sequence[Decision], kind: str = "") -> list[Decision]:
    """The decisions of the latest step in force, or of the latest that holds a ``kind``."""
    in_force = (d for d in history if switched(d) is None and not d.undone)
    last = max((d.step for d in in_force if kind in ("", d.kind)), default=None)
    return [decision for decision in history if decision.step == last]


def step_to_redo(history: Sequence[Decision]) -> list[Decision]:
    """The decisions of the step that was undone last, unless a new one has been made since."""
    last = steps_to_redo(history)[-1:]
    return [decision for decision in history if decision.step in last]


def steps_to_redo(history: Sequence[Decision]) -> list[int]:
    """The numbers of the steps that were undone since the last new one, in that order."""
    waiting: list[int] = []
    for decision in history:
        if (step := switched(decision)) is None:
            waiting = []
        else:
            waiting = [one for one in waiting if one != step] + [step] * (decision.kind == UNDO)
    return waiting


def switched(entry: Decision) -> int | None:
    """The step that an entry undoes or redoes, if it does."""
    return (entry.value or {}).get("step", -1) if entry.kind in (UNDO, REDO) else None


def with_undone(entries: Sequence[Decision]) -> list[Decision]:
    """The entries, each marked with whether the later ones leave it undone."""
    undone = {switched(entry): entry.kind == UNDO for entry in entries}
    return [replace(d, undone=undone[d.step]) if d.step in undone else d for d in entries]


def _merged(ours: list[Decision], theirs: list[Decision]) -> list[Decision]:
    """Two logs as one, numbered anew. Each keeps its own order, whatever its clock said."""

    def steps(log: list[Decision], without: set[str]) -> Iterable[list[tuple[Decision, str]]]:
        ids = {one.step: one.step_id for one in log}
        for step_id, entries in groupby(log, lambda one: one.step_id):
            if step_id not in without:
                yield [(one, ids.get(switched(one) or -1, "")) for one in entries]

    both = steps(ours, set()), steps(theirs, {one.step_id for one in ours})
    ordered = list(heapq.merge(*both, key=lambda step: step[0][0].time))
    numbers = {step[0][0].step_id: number for number, step in enumerate(ordered, 1)}
    return [
        replace(one, step=numbers[one.step_id], value={"step": numbers[of]} if of else one.value)
        for step in ordered
        for one, of in step
    ]


def _repeats(new: Sequence[Decision], history: Sequence[Decision]) -> bool:
    def plain(decisions: Iterable[Decision]) -> str:
        return json.dumps([(d.kind, d.sample, d.content, d.population, d.value) for d in decisions])

    last = (d for d in history if d.step == history[-1].step and not d.undone)
    return plain(new) == plain(last)


def _text(entries: list[Decision]) -> str:
    records = ",\n".join(json.dumps(vars(decision)) for decision in entries)
    return f'{{"format": {FORMAT}, "decisions": [\n{records}\n]}}\n'


def checked_decision(decision: Decision) -> Decision:
    if decision.value is not None and decision.kind in VALUES:
        msgspec.convert(decision.value, VALUES[decision.kind])
    return decision
