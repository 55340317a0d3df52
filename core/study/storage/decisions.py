"""What a person decided: verdicts, notes and accepted nodes. None of it can be recomputed.

The file is a history. Every change is appended under a lock, so two tabs or programs never
overwrite each other, and undoing is one more entry.
"""

import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Bools
from ...errors import InputError
from .atomic import atomic_write, locked, write_text

FORMAT = 1
VERDICT = "verdict"
NOTE = "note"
NODE = "node"


@dataclass(frozen=True)
class Decision:
    """One decision on a sample's gate. A ``value`` of ``None`` withdraws the earlier one.

    ``file`` finds the sample again when its name changes. Decisions made together share a ``step``.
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
class Decisions:
    """The folder of a study's decisions."""

    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / "decisions.json"

    def history(self) -> list[Decision]:
        """Every decision, oldest first. A damaged or newer file is refused and left as it is."""
        try:
            content = json.loads(self.path.read_bytes())
            found = int(content["format"])
            if found <= FORMAT:
                return [_checked(Decision(**record)) for record in content["decisions"]]
        except FileNotFoundError:
            return []
        except (OSError, ValueError, KeyError, TypeError) as error:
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

    def record(self, decisions: Iterable[Decision]) -> None:
        """Save decisions as one step. They are on the disk when this returns.

        A step that only repeats the latest one is not saved, so one Undo takes both back.
        """
        with locked(self.folder.parent / "decisions.lock"):
            history = self.history()
            step = max((old.step for old in history), default=0) + 1
            now = datetime.now(UTC).isoformat(timespec="seconds")
            new = [_checked(replace(decision, time=now, step=step)) for decision in decisions]
            if new and not _repeats(new, history):
                self._write(history, history + new)

    def undo(self, *kinds: str) -> list[Decision]:
        """Take back the latest step that holds one of ``kinds``, and return its decisions."""
        with locked(self.folder.parent / "decisions.lock"):
            history = self.history()
            step = max((d.step for d in history if d.kind in kinds and not d.undone), default=0)
            taken = [decision for decision in history if decision.step == step]
            if taken:
                self._write(
                    history, [replace(d, undone=True) if d in taken else d for d in history]
                )
            return taken

    def save_events(self, members: Bools) -> str:
        """Keep which of a file's events belong to a node, and return the name to find them by."""
        content = zlib.compress(np.packbits(members).tobytes(), 1)
        name = hashlib.sha256(content).hexdigest()[:32]
        with atomic_write(self.folder / "events" / f"{name}.bits") as stream:
            stream.write(content)
        return name

    def load_events(self, name: str, n_events: int) -> Bools:
        """The membership that :meth:`save_events` kept."""
        path = self.folder / "events" / f"{name}.bits"
        try:
            packed = np.frombuffer(zlib.decompress(path.read_bytes()), np.uint8)
        except (OSError, zlib.error) as error:
            raise InputError(
                path,
                "the events of an accepted node are missing or damaged",
                "Restore the file from a backup, or accept the node again.",
            ) from error
        return np.unpackbits(packed, count=n_events).view(np.bool_)

    def _write(self, previous: list[Decision], history: list[Decision]) -> None:
        if previous:
            write_text(self.folder / "decisions.previous.json", _text(previous))
        write_text(self.path, _text(history))


def _repeats(step: list[Decision], history: list[Decision]) -> bool:
    latest = max((old.step for old in history if not old.undone), default=0)
    before = [old for old in history if old.step == latest]
    return [replace(d, time="", step=0) for d in step] == [
        replace(d, time="", step=0) for d in before
    ]


def _text(history: list[Decision]) -> str:
    records = ",\n".join(json.dumps(asdict(decision)) for decision in history)
    return f'{{"format": {FORMAT}, "decisions": [\n{records}\n]}}\n'


def _checked(decision: Decision) -> Decision:
    names = (decision.kind, decision.sample, decision.population, decision.file)
    if not (
        all(isinstance(name, str) for name in names)
        and isinstance(decision.step, int)
        and isinstance(decision.value, Mapping | None)
    ):
        raise TypeError("a decision has a field of the wrong type")
    return decision
