"""What the server and the job tell each other, as small files in the store.

A page that is reloaded, and any other tab, finds the job here and can cancel it.
"""

import json
import os
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import psutil

from ...core.study.storage.atomic import write_text
from ...core.study.storage.cache import digest, file_state

Wish = dict[str, Any]
"""A tile to prepare or an action to run, with the view that it is for."""

CANCELLED = "The analysis was cancelled. Finished samples are kept."
CRASHED = (
    "The analysis stopped unexpectedly; the computer may have run out of memory or disk space."
)


@dataclass(frozen=True)
class Status:
    """The job's process and how far it is, or why it has stopped."""

    pid: int = 0
    born: float = 0.0
    stage: str = ""
    sample: str = ""
    fraction: float = 0.0
    seconds_left: float | None = None
    steps: int = 0
    stopped: str = ""

    def process(self) -> psutil.Process | None:
        """The job's process if it lives; never another that has taken its number."""
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            same = self.pid and abs(process.create_time() - self.born) < 1
            if same and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


@dataclass(frozen=True)
class Board:
    folder: Path

    def status(self) -> Status:
        status = self._status()
        if status.pid and not status.process():
            # The job may have signed off between the two looks.
            return Status(stopped=CRASHED) if self._status() == status else self._status()
        return status

    def post(self, status: Status) -> None:
        self._write(self.folder / "status.json", asdict(status))

    def sign_on(self) -> Status:
        status = Status(os.getpid(), psutil.Process().create_time())
        self.post(status)
        return status

    def wish(self, wish: Wish) -> bool:
        """Ask the job for something. True if it was not asked for already."""
        path = self._place("wishes", wish)
        if path.exists():
            return False
        self._write(path, wish)
        return True

    def wishes(self) -> list[tuple[int, Wish]]:
        """What is waited for and since when, the latest first."""
        found = [(file_state(p)[1], self._read(p)) for p in self.folder.glob("wishes/*.json")]
        return sorted(((since, wish) for since, wish in found if wish), key=lambda item: -item[0])

    def settle(self, wish: Wish, answer: dict[str, Any] | None = None) -> None:
        """Take a wish off the board, leaving an action's outcome or the reason for a failure."""
        if answer is not None:
            self._write(self._place("answers", wish), answer)
        self._place("wishes", wish).unlink(missing_ok=True)

    def answer(self, wish: Wish) -> dict[str, Any] | None:
        return self._read(self._place("answers", wish))

    def cancel(self) -> None:
        if process := self.status().process():
            end(process)
        shutil.rmtree(self.folder / "wishes", ignore_errors=True)
        self.post(Status(stopped=CANCELLED))

    def reset(self) -> None:
        """Forget stops and failures, so that the work is tried again."""
        if not self.status().pid:
            (self.folder / "status.json").unlink(missing_ok=True)
            shutil.rmtree(self.folder / "wishes", ignore_errors=True)
        shutil.rmtree(self.folder / "answers", ignore_errors=True)
        for old in self.folder.glob("downloads/*"):
            if time.time_ns() - file_state(old)[1] > 3600e9:
                shutil.rmtree(old, ignore_errors=True)

    def _status(self) -> Status:
        try:
            return Status(**self._read(self.folder / "status.json") or {})
        except TypeError:
            return Status()

    def _place(self, kind: str, wish: Wish) -> Path:
        return self.folder / kind / f"{digest(json.dumps(wish, sort_keys=True))}.json"

    def _write(self, path: Path, content: dict[str, Any]) -> None:
        write_text(path, json.dumps(content), durable=False)

    def _read(self, path: Path) -> dict[str, Any] | None:
        try:
            content = json.loads(path.read_bytes())
        except (OSError, ValueError):
            return None
        return content if isinstance(content, dict) else None


def end(process: psutil.Process) -> None:
    """Kill a job and whatever it started."""
    with suppress(psutil.Error):
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        deadline = time.monotonic() + 2
        while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.01)
