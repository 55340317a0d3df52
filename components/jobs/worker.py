"""Working through the queue, the most urgent request first."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context

from ...core.cohort import Progress
from .process import LOOK_SECONDS
from .queue import JobQueue, JobRequest, Work

_FROM_CACHE_SECONDS = 0.2  # steps that pass this quickly say nothing of the time left


class _Overtaken(BaseException):
    """The work in hand is saved so far, and something else should come first."""


class Worker:
    """Has ``run`` do each request's work, which calls `report` on the way and gives the answer.

    A more urgent request never waits for the work in hand to end. At a checkpoint that work is
    dropped and taken up later. Elsewhere, and in an action, which must not begin twice, the urgent
    request is served from within `report`, and the work then goes on.
    """

    def __init__(
        self, queue: JobQueue, run: Callable[[Work], Work], set_progress: Callable[[Work], None]
    ) -> None:
        self._queue, self._run, self._set_progress = queue, run, set_progress
        self._in_hand: list[JobRequest] = []
        self._thread = threading.current_thread()
        self._step = Progress("")
        self._left: float | None = None
        self._stage_began = (0.0, 0.0)
        self._shown = self._saved = self._finished = 0.0

    def work(self) -> None:
        while requests := self._queue.requests():
            self._serve(requests[0])

    def report(self, step: Progress) -> None:
        """Show a step in the progress bar, and give way to what is more urgent."""
        now, same_stage = time.monotonic(), step.stage == self._step.stage
        self._left, self._step = self._seconds_left(step, now), step
        self._saved = now if step.checkpoint else self._saved
        if not same_stage or now - self._shown >= LOOK_SECONDS:
            self._show()
            while urgent := self._more_urgent(step):
                self._serve(urgent)
                self._step, self._left = step, None
                self._show()

    def _more_urgent(self, step: Progress) -> JobRequest | None:
        if threading.current_thread() is not self._thread:
            return None
        requests = self._queue.requests()
        own = next((r for r in requests if r.key == self._in_hand[-1].key), self._in_hand[-1])
        if not requests or (first := requests[0]) is own:
            return None
        if step.checkpoint and own.page:
            raise _Overtaken
        begun = any(first.key == request.key for request in self._in_hand)
        waits_for_this = first.stage == step.stage
        return first if first.priority < own.priority and not (begun or waits_for_this) else None

    def _serve(self, request: JobRequest) -> None:
        if not request.page:
            self._step, self._left = Progress("Working on your request"), None
            self._show()
        self._in_hand.append(request)
        with suppress(_Overtaken):
            answer = Context().run(self._run, request.work)  # apart from what it interrupts
            self._queue.settle(request, answer)
            self._finished = time.monotonic()
            self._show()
        self._in_hand.pop()

    def _show(self) -> None:
        """``saved`` changes with each result in the store, and ``finished`` with each answer."""
        self._shown = time.monotonic()
        marks = {"saved": self._saved, "finished": self._finished}
        self._set_progress({**vars(self._step), "seconds_left": self._left, **marks})

    def _seconds_left(self, step: Progress, now: float) -> float | None:
        began, head_start = self._stage_began
        from_cache = not head_start and now - began < _FROM_CACHE_SECONDS
        if step.stage != self._step.stage or step.fraction < self._step.fraction or from_cache:
            began, head_start = self._stage_began = (now, step.fraction)
        done = step.fraction - head_start
        return (now - began) * (1 - step.fraction) / done if done > 0 else None
