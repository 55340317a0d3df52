"""The job's loop: the most urgent request first, and last what nobody has asked for yet."""

import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import Context
from dataclasses import replace
from typing import Any

from ...core.facade.cohort import Progress
from .queue import JobQueue, JobRequest, Priority, QueueState, Status

Work = dict[str, Any]

IDLE_SECONDS = 300.0
"""How long a job stays for the next request, which then finds the study open and in memory."""
_LOOK_SECONDS = 0.05  # between two looks at the queue: too short to notice, too long to cost
_FROM_CACHE_SECONDS = 0.2  # steps that pass this quickly say nothing of the time left


class _Overtaken(BaseException):
    """The work in hand is saved so far, and something else should come first."""


class Worker:
    """Works through a queue.

    A more urgent request never waits for the work in hand to end. At a checkpoint that work is
    dropped and taken up later. Elsewhere, and in an action, which must not begin twice, the urgent
    request is served from within `report`, and the work then goes on.

    Parameters
    ----------
    run
        Does a request's work, calls `report` on the way, and returns the answer.
    unasked
        Gives the work to do when the queue is empty. It is asked again whenever it has been empty.
    """

    def __init__(
        self, queue: JobQueue, run: Callable[[Work], Work], unasked: Callable[[], Iterable[Work]]
    ) -> None:
        self._queue, self._run, self._unasked = queue, run, unasked
        self._status = Status.of(os.getpid())
        self._in_hand: list[JobRequest] = []
        self._thread = threading.current_thread()
        self._looked = 0.0
        self._stage_began = (0.0, 0.0)

    def work(self, idle_seconds: float = IDLE_SECONDS) -> None:
        """Run until nothing has been asked for ``idle_seconds``."""
        ahead, worked = list(self._unasked()), time.monotonic()
        while True:
            with self._queue.open() as state:
                idle = not (state.requests or ahead)
                if idle and time.monotonic() - worked >= idle_seconds:
                    state.status = Status()
                    return
                state.status = self._status = replace(self._status, idle=idle)
            if idle:
                time.sleep(_LOOK_SECONDS)
                continue
            if state.requests:
                self._serve(state.requests[0])
                ahead = list(self._unasked()) or ahead
            elif self._serve(JobRequest("", ahead[0], Priority.UNASKED, page="any")):
                ahead.pop(0)
            worked = time.monotonic()

    def report(self, step: Progress) -> None:
        """Show a step in the progress bar, and give way to what is more urgent."""
        now, last = time.monotonic(), self._status
        self._status = replace(
            last,
            stage=step.stage,
            sample=step.sample,
            fraction=step.fraction,
            seconds_left=self._seconds_left(step, now),
            steps=last.steps + step.checkpoint,
        )
        if step.stage == last.stage and now - self._looked < _LOOK_SECONDS:
            return
        self._looked = now
        while urgent := self._more_urgent(self._post(), step):
            shown = self._status
            self._serve(urgent)
            self._status = replace(shown, steps=self._status.steps, finished=self._status.finished)

    def _more_urgent(self, state: QueueState, step: Progress) -> JobRequest | None:
        if not (state.requests and self._in_hand and threading.current_thread() is self._thread):
            return None
        first, own = state.requests[0], state.find(self._in_hand[-1].key) or self._in_hand[-1]
        if first.key == own.key:
            return None
        if step.checkpoint and own.page:
            raise _Overtaken
        begun = any(first.key == request.key for request in self._in_hand)
        waits_for_this = first.stage == step.stage
        return first if first.priority < own.priority and not (begun or waits_for_this) else None

    def _serve(self, request: JobRequest) -> bool:
        """Whether the work was done, and not overtaken."""
        self._in_hand.append(request)
        if not request.page:
            self._status = replace(self._status, stage="Working on your request", sample="")
            self._status = replace(self._status, fraction=0, seconds_left=None)
            self._post()
        try:
            with suppress(_Overtaken):
                answer = Context().run(self._run, request.work)  # apart from what it interrupts
                self._status = replace(self._status, finished=self._status.finished + 1)
                with self._queue.open() as state:
                    state.status = self._status
                    if request.key:
                        state.settle(request.key, answer)
                return True
            return False
        finally:
            self._in_hand.pop()

    def _post(self) -> QueueState:
        with self._queue.open() as state:
            state.status = self._status
        return state

    def _seconds_left(self, step: Progress, now: float) -> float | None:
        began, head_start = self._stage_began
        from_cache = not head_start and now - began < _FROM_CACHE_SECONDS
        if step.stage != self._status.stage or step.fraction < self._status.fraction or from_cache:
            began, head_start = self._stage_began = (now, step.fraction)
        done = step.fraction - head_start
        return (now - began) * (1 - step.fraction) / done if done > 0 else None
