"""What the server asks of a study's job, and how far the job is.

All of it is one small file in the store, so a reloaded page or another tab finds the job and can
cancel it. The file is only ever opened under its lock, because Windows refuses to replace or
delete a file that somebody is reading.
"""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

import psutil

from ...core.facade.folder import locked, write_text
from .process import end_process

CANCELLED = "The analysis was cancelled. Finished samples are kept."
CRASHED = (
    "The analysis stopped unexpectedly; the computer may have run out of memory or disk space."
)
_MOST_ANSWERS = 100  # several pages' worth; a browser collects its own within a second


class Priority(IntEnum):
    """The order of the job's work, the most urgent first."""

    ACTION = 0
    OPEN_PAGE = 1
    LONG_ACTION = 2
    REST_OF_OPEN_PAGE = 3
    CLOSED_PAGE = 4
    UNASKED = 5


@dataclass
class JobRequest:
    """One thing that the job is asked to do.

    Attributes
    ----------
    key
        Equal for requests that ask the same.
    work
        What the job's function is given, as JSON.
    page, position
        The page that waits and the place of its tile. An action has neither.
    stage
        The step of the analysis that is known to be missing.
    """

    key: str
    work: dict[str, Any]
    priority: int
    page: str = ""
    position: int = 0
    stage: str = ""


@dataclass(frozen=True)
class Status:
    """The job's process and how far it is, or why it has stopped.

    ``steps`` counts the results saved, and ``finished`` the requests done. An ``idle`` job has done
    everything, and stays a while for the next request.
    """

    pid: int = 0
    born: float = 0.0
    idle: bool = False
    stage: str = ""
    sample: str = ""
    fraction: float = 0.0
    seconds_left: float | None = None
    steps: int = 0
    finished: int = 0
    stopped: str = ""

    @classmethod
    def of(cls, pid: int) -> "Status":
        """The status of a process that has just become the job."""
        return cls(pid, psutil.Process(pid).create_time())

    def process(self) -> psutil.Process | None:
        """The job's process if it lives; never another that has taken its number."""
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            same = self.pid and abs(process.create_time() - self.born) < 1
            if same and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


@dataclass
class QueueState:
    """The requests, the most urgent first, and the answers to the last ones by their keys."""

    status: Status = field(default_factory=Status)
    requests: list[JobRequest] = field(default_factory=list)
    answers: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def busy(self) -> bool:
        return bool(self.requests or (self.status.pid and not self.status.idle))

    def find(self, key: str) -> JobRequest | None:
        return next((request for request in self.requests if request.key == key), None)

    def add(self, request: JobRequest, *, fresh: bool = True) -> None:
        """Queue a request. A ``fresh`` one, which the user has just caused, moves others back."""
        if not (queued := self.find(request.key)):
            self.requests.append(queued := request)
        if fresh:
            for other in self.requests:
                if other.page and not request.page:
                    other.priority = max(other.priority, Priority.REST_OF_OPEN_PAGE)
                elif other.page and other is not queued:
                    shown = other.page == request.page and other.position != request.position
                    other.priority = other.priority if shown else Priority.CLOSED_PAGE
            queued.priority = request.priority
        self.requests.sort(key=lambda one: (one.priority, one.position))

    def settle(self, key: str, answer: dict[str, Any]) -> None:
        """Replace a request by its answer, which is stamped with the ``time``."""
        self.requests = [request for request in self.requests if request.key != key]
        kept = [pair for pair in self.answers.items() if pair[0] != key][-_MOST_ANSWERS:]
        self.answers = dict([*kept, (key, {**answer, "time": time.time()})])


class JobQueue:
    """The queue of one study, kept in ``folder``."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._threads = threading.Lock()  # Waiting for the file's lock is done by polling.

    @contextmanager
    def open(self) -> Iterator[QueueState]:
        """The state, for this thread alone. Changes are saved when the block ends."""
        path = self.folder / "queue.json"
        with self._threads, locked(self.folder / "queue.lock"):
            state = _read(path)
            before = asdict(state)
            if state.status.pid and not state.status.process():
                died_working = not state.status.idle
                state.status = Status(stopped=CRASHED if died_working else "")
            yield state
            if (after := asdict(state)) != before:
                write_text(path, json.dumps(after), durable=False)

    def read(self) -> QueueState:
        with self.open() as state:
            return state

    def start(self, launch: Callable[[], int], *, unasked: bool = False) -> None:
        """Call ``launch`` if a job is needed and none runs. It returns the new process's id."""
        with self.open() as state:
            if (state.requests or unasked) and not (state.status.pid or state.status.stopped):
                state.status = Status.of(launch())

    def cancel(self) -> None:
        with self.open() as state:
            if process := state.status.process():
                end_process(process)
            state.status, state.requests = Status(stopped=CANCELLED), []

    def reset(self) -> None:
        """Forget stops and failures, so that the work is tried again."""
        with self.open() as state:
            if not state.status.pid:
                state.status, state.requests, state.answers = Status(), [], {}
            state.answers = {key: a for key, a in state.answers.items() if "error" not in a}


def _read(path: Path) -> QueueState:
    try:
        saved = json.loads(path.read_bytes())
        requests = [JobRequest(**request) for request in saved["requests"]]
        return QueueState(Status(**saved["status"]), requests, dict(saved["answers"]))
    except (OSError, ValueError, KeyError, TypeError):
        return QueueState()
