"""Dash's diskcache manager, changed so that all tabs share one call in one lasting process."""

from collections.abc import Callable
from typing import Any

from dash import DiskcacheManager
from flask import request

from .process import JobProcess

CANCELLED = "The analysis was cancelled. Finished samples are kept."


class SharingManager(DiskcacheManager):
    """A tab that calls the running callback attaches to it: to its progress, result and Cancel."""

    def __init__(self, process: JobProcess) -> None:
        self._process = process
        super().__init__(process.queue.cache)

    def make_job_fn(self, fn: Callable[..., Any], progress: Any, key: Any = None) -> Any:
        return fn.__name__

    def call_job_fn(self, key: str, job_fn: Any, args: Any, context: Any) -> Any:
        self._process.call(job_fn)
        return key  # The browser needs another name for each of its calls.

    def get_progress(self, key: str) -> Any:
        return [self.handle.get("progress", {})]

    def get_result(self, key: str, job: Any) -> Any:
        return self.UNDEFINED if self._process.running() else self.handle.get("result")

    def job_running(self, job: Any) -> bool:
        """Only `get_result` ends the wait, or a call that ended between the two would be lost."""
        return True

    def terminate_job(self, job: Any) -> None:
        """Only on Cancel. Dash also asks for this when a call has ended or is made again."""
        if "cancelJob" in request.args:
            self._process.stop(CANCELLED)
