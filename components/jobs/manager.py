"""Dash's diskcache manager, with fresh processes in place of forks.

A fork of a server that has run BLAS, numba or CUDA hangs. A fresh interpreter takes seconds to
import the analysis, so one is always started ahead and waits for its orders.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import diskcache
import psutil
from dash import DiskcacheManager

from .board import end


def open_results(folder: str) -> diskcache.Cache:
    """The cache of the callbacks' results. It holds JSON, so nothing in it is ever unpickled."""
    return diskcache.Cache(folder, disk=diskcache.JSONDisk)


class SpawningManager(DiskcacheManager):
    """Runs a module-level callback on ``orders(*arguments)``, which must be JSON."""

    def __init__(self, orders: Callable[..., dict[str, Any]]) -> None:
        self._folder = tempfile.mkdtemp(prefix="gatescope-")  # for this user alone: mode 0700
        self._orders = orders
        self._secret = os.urandom(32)
        self._started: dict[int, subprocess.Popen[bytes]] = {}
        self._waiting: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        super().__init__(open_results(self._folder))

    def make_job_fn(self, fn: Callable[..., Any], progress: Any, key: Any = None) -> Any:
        return fn.__module__, fn.__name__

    def call_job_fn(self, key: str, job_fn: Any, args: Any, context: Any) -> int:
        call = {
            "function": job_fn,
            "orders": self._orders(*args),
            "results": self._folder,
            "key": key,
        }
        self.warm_up()
        with self._lock:
            process, self._waiting = self._waiting or _start(), None
            self._started[process.pid] = process
        assert process.stdin
        with process.stdin as pipe:
            pipe.write(json.dumps(call, default=str).encode())
        return process.pid

    def warm_up(self) -> None:
        """Have a process ready for the next job."""
        with self._lock:
            if self._waiting is None or self._waiting.poll() is not None:
                self._waiting = _start()

    def job_running(self, job: Any) -> bool:
        process = self._started.get(int(job or 0))
        return process is not None and process.poll() is None

    def terminate_job(self, job: Any) -> None:
        """Dash asks for this when a tab starts its next job, which may be another study's.

        A job ends by itself or through its board, so only one that has ended is cleared away.
        """
        if not self.job_running(job):
            self._started.pop(int(job or 0), None)

    def get_or_create_signing_secret(self, generate: Any) -> bytes:
        return self._secret

    def close(self) -> None:
        """End every job with the server."""
        for process in [*self._started.values(), *filter(None, [self._waiting])]:
            _stop(process)
        self.handle.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def _start() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", f"{__package__}.process", str(os.getpid())]
    return subprocess.Popen(command, stdin=subprocess.PIPE)


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            end(psutil.Process(process.pid))
    process.wait()
    if process.stdin:
        process.stdin.close()
