"""What the tabs ask of the analysis, and its answers. They lie in the server's diskcache."""

import time
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from diskcache import Cache, JSONDisk

Work = dict[str, Any]

_ANSWER_SECONDS = 24 * 3600  # A tab that sleeps collects its answer late.


class Priority(IntEnum):
    """The order of the work, the most urgent first."""

    ACTION = 0
    OPEN_PAGE = 1
    LONG_ACTION = 2
    REST_OF_OPEN_PAGE = 3
    CLOSED_PAGE = 4
    UNASKED = 5


@dataclass
class JobRequest:
    """One thing that the analysis is asked to do.

    Attributes
    ----------
    key
        Equal for requests that ask the same.
    work
        What is to be done, as JSON.
    page, position
        The page that waits and the place of its tile. An action has neither.
    stage
        The step of the analysis that is known to be missing.
    """

    key: str
    work: Work
    priority: int
    page: str = ""
    position: int = 0
    stage: str = ""


class JobQueue:
    """The queue in ``folder``, which must be on a local disk: SQLite is unsafe on a share."""

    def __init__(self, folder: str) -> None:
        self.cache = Cache(folder, disk=JSONDisk, eviction_policy="none")  # JSON, never pickles

    def requests(self) -> list[JobRequest]:
        """The most urgent first. A request stays here until it is settled."""
        return [JobRequest(**request) for request in self.cache.get("requests", [])]

    def answer(self, key: str) -> Work | None:
        return self.cache.get(key)

    def stopped(self) -> str:
        """Why no work is taken, if none is."""
        return self.cache.get("stopped", "")

    def add(self, request: JobRequest, *, fresh: bool = True) -> None:
        """Queue a request. A ``fresh`` one, which the user has just caused, moves tiles back."""
        with self.cache.transact():
            requests = {one.key: one for one in self.requests()}
            queued = requests.setdefault(request.key, request)
            if fresh:
                for tile in (one for one in requests.values() if one.page):
                    if not request.page:
                        tile.priority = max(tile.priority, Priority.REST_OF_OPEN_PAGE)
                    elif tile is not queued and not _side_by_side(tile, request):
                        tile.priority = max(tile.priority, Priority.CLOSED_PAGE)
                queued.priority = request.priority
            self._keep(list(requests.values()))

    def plan(self, unasked: list[JobRequest]) -> None:
        """Replace what is done when nothing else is asked."""
        with self.cache.transact():
            self._keep([r for r in self.requests() if r.priority != Priority.UNASKED] + unasked)

    def settle(self, request: JobRequest, answer: Work) -> None:
        """Replace a request by its answer, which is stamped with the ``time``."""
        tag = "failed tile" if request.page and "error" in answer else None
        with self.cache.transact():
            self._keep([one for one in self.requests() if one.key != request.key])
            self.cache.set(request.key, {**answer, "time": time.time()}, _ANSWER_SECONDS, tag=tag)

    def stop(self, reason: str) -> None:
        """Give every request the reason for its answer, and take no tile's until `resume`."""
        with self.cache.transact():
            self.cache.set("stopped", reason)
            for request in self.requests():
                self.settle(request, {"error": reason})

    def resume(self) -> None:
        """Forget stops and failures, so that the work is tried again."""
        self.cache.evict("failed tile", retry=True)
        self.cache.delete("stopped", retry=True)

    def _keep(self, requests: list[JobRequest]) -> None:
        requests.sort(key=lambda one: (one.priority, one.position))
        self.cache.set("requests", [vars(request) for request in requests])


def _side_by_side(one: JobRequest, other: JobRequest) -> bool:
    return one.page == other.page and one.position != other.position
