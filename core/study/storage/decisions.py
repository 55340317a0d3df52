"""The file of a person's decisions. None of them can be recomputed.

The file is a history to which entries are only added, under a lock, so two tabs or programs never
overwrite each other. Undoing and redoing are entries too.
"""

import hashlib
import json
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Bools
from ...errors import InputError
from .atomic import atomic_write, locked, write_text

FORMAT = 2
"""Format 1 had verdicts, notes and nodes, and marked undone entries in place. It still reads."""
VERDICT = "verdict"
NOTE = "note"
NODE = "node"
GATE = "gate"
MASK = "mask"
SHEET = "sheet"
COMPARISON = "comparison"
NORMALISATION = "normalisation"
UNDO = "undo"
REDO = "redo"

_STRETCHES = [{"first": int, "last": int}]
# What the value of each kind must hold. It may hold more. ``[str]`` is a list of texts.
_FIELDS: dict[str, dict[str, Any]] = {
    VERDICT: {"verdict": str, "fingerprint": str},
    NOTE: {"text": str},
    NODE: {"events": str, "content": str, "path": [str]},
    GATE: {"action": str, "path": [str]},
    MASK: {"stretches": _STRETCHES, "kept": _STRETCHES, "content": str},
    SHEET: {"text": str},  # ``population`` holds the name of the column.
    COMPARISON: {
        "by": str,
        "pair": str,
        "adjust": [str],
        "patient": str,
        "levels": [str],
        "clusters": bool,
    },
    NORMALISATION: {"steps": str},  # the name of an attachment
    UNDO: {"step": int},
    REDO: {"step": int},
}


@dataclass(frozen=True)
class Decision:
    """One decision on a sample's gate, on a sample, or on the study.

    Attributes
    ----------
    value
        What was decided, as JSON. ``None`` withdraws the earlier decision of the same kind.
    file
        Finds the sample again when its name changes.
    step
        Shared by the decisions that were made together, and are undone together.
    """

    kind: str
    sample: str
    population: str
    value: Mapping[str, Any] | None
    file: str = ""
    time: str = ""
    step: int = 0
    undone: bool = False


@dataclass(frozen=True)
class DecisionFile:
    """The folder of a study's decisions: the history, and the attachments that it names."""

    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / "decisions.json"

    def history(self) -> list[Decision]:
        """Every decision, oldest first. A damaged or newer file is refused and left as it is."""
        return _with_undone(self._entries())

    def record(self, decisions: Iterable[Decision]) -> None:
        """Save decisions as one step. They are on the disk when this returns.

        A step that repeats the last one, as a double click gives, is not saved again.
        """
        new = [_checked(decision) for decision in decisions]
        self._append(lambda history: [] if _repeats(new, history) else new)

    def undo(self, *kinds: str) -> list[Decision]:
        """Take back the latest step that holds one of ``kinds``, and return its decisions."""
        return self._switch(UNDO, lambda history: step_to_undo(history, kinds))

    def redo(self, *kinds: str) -> list[Decision]:
        """Bring back the step of ``kinds`` that was undone last, and return its decisions."""
        return self._switch(REDO, lambda history: step_to_redo(history, kinds))

    def attach(self, content: bytes, kind: str, suffix: str) -> str:
        """Keep what is too large for the history, and return the name to find it by."""
        name = hashlib.sha256(content).hexdigest()[:32]
        path = self.folder / kind / f"{name}{suffix}"
        if not path.is_file() or path.read_bytes() != content:
            with atomic_write(path) as stream:
                stream.write(content)
        return name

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
            content = json.loads(self.path.read_bytes())
            found = int(content["format"])
            if found <= FORMAT:
                _require(content, {"decisions": list})
                return [_checked(Decision(**record)) for record in content["decisions"]]
        except FileNotFoundError:
            return []
        except (OSError, ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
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

    def _switch(self, kind: str, find: Callable[[list[Decision]], int | None]) -> list[Decision]:
        switched: list[Decision] = []

        def entry(history: list[Decision]) -> list[Decision]:
            step = find(history)
            switched.extend(decision for decision in history if decision.step == step)
            return [] if step is None else [Decision(kind, "", "", {"step": step})]

        self._append(entry)
        return switched

    def _append(self, make: Callable[[list[Decision]], Sequence[Decision]]) -> None:
        with locked(self.folder.parent / "decisions.lock"):
            entries = self._entries()
            step = max((old.step for old in entries), default=0) + 1
            now = datetime.now(UTC).isoformat(timespec="seconds")
            new = [replace(one, time=now, step=step) for one in make(_with_undone(entries))]
            if new and entries:
                write_text(self.folder / "decisions.previous.json", _text(entries))
            if new:
                write_text(self.path, _text(entries + new))


def step_to_undo(history: Sequence[Decision], kinds: Sequence[str]) -> int | None:
    """The latest step in force that holds one of ``kinds``."""
    return max((d.step for d in history if d.kind in kinds and not d.undone), default=None)


def step_to_redo(history: Sequence[Decision], kinds: Sequence[str]) -> int | None:
    """The step of ``kinds`` that was undone last, unless a new one has been made since."""
    steps = {decision.step for decision in history if decision.kind in kinds}
    waiting: list[int] = []
    for decision in history:
        if decision.kind in kinds:
            waiting = []
        elif decision.kind in (UNDO, REDO) and (step := _switched_step(decision)) in steps:
            waiting = [one for one in waiting if one != step] + [step] * (decision.kind == UNDO)
    return waiting[-1] if waiting else None


def _switched_step(decision: Decision) -> int:
    return (decision.value or {}).get("step", -1)


def _with_undone(entries: list[Decision]) -> list[Decision]:
    undone = {_switched_step(d): d.kind == UNDO for d in entries if d.kind in (UNDO, REDO)}
    return [replace(d, undone=undone[d.step]) if d.step in undone else d for d in entries]


def _repeats(new: Sequence[Decision], history: Sequence[Decision]) -> bool:
    def plain(decisions: Iterable[Decision]) -> str:
        return json.dumps([(d.kind, d.sample, d.population, d.value, d.undone) for d in decisions])

    return plain(new) == plain(d for d in history if d.step == history[-1].step)


def _text(entries: list[Decision]) -> str:
    records = ",\n".join(json.dumps(vars(decision)) for decision in entries)
    return f'{{"format": {FORMAT}, "decisions": [\n{records}\n]}}\n'


def _checked(decision: Decision) -> Decision:
    names = dict.fromkeys(("kind", "sample", "population", "file", "time"), str)
    _require(vars(decision), {**names, "step": int, "undone": bool})
    if decision.value is not None:
        _require(decision.value, _FIELDS.get(decision.kind, {}))
    return decision


def _require(value: Any, form: Any, name: str = "value") -> None:
    kind: Any = Mapping if isinstance(form, dict) else list if isinstance(form, list) else form
    if not isinstance(value, kind) or (name == "path" and not value):
        raise TypeError(f"a decision's {name} is missing or of the wrong type")
    if isinstance(form, dict):
        for key, inner in form.items():
            _require(value.get(key), inner, key)
    elif isinstance(form, list):
        for item in value:
            _require(item, form[0], f"{name} entry")
