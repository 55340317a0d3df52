"""Dash's diskcache manager, with fresh processes in place of forks.

A fork of a server that has run BLAS, numba or CUDA hangs. A fresh interpreter takes seconds to
import the analysis, so one is started ahead and waits for its call.
"""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import diskcache
import psutil
from dash import DiskcacheManager

from .process import end_process, spawn


class SpawningManager(DiskcacheManager):
    """Runs functions of ``module`` on arguments that are JSON. Their results go to the store.

    ``waiting`` is a process that `spawn` has started for that module already.
    """

    def __init__(self, module: str, waiting: subprocess.Popen[bytes] | None = None) -> None:
        self._module, self._waiting = module, waiting
        self._folder = tempfile.mkdtemp(prefix="gatescope-")  # for this user alone: mode 0700
        self._secret = os.urandom(32)
        self._started: dict[int, subprocess.Popen[bytes]] = {}
        self._lock = threading.RLock()
        super().__init__(diskcache.Cache(self._folder, disk=diskcache.JSONDisk))  # never pickles

    def make_job_fn(self, fn: Callable[..., Any], progress: Any, key: Any = None) -> Any:
        return fn.__name__

    def call_job_fn(self, key: str, job_fn: Any, args: Any, context: Any) -> int:
        with self._lock:
            self.warm_up()
            process, self._waiting = self._waiting, None
            assert process and process.stdin
            self._started = {pid: p for pid, p in self._started.items() if self.job_running(pid)}
            self._started[process.pid] = process
        with process.stdin as pipe:
            pipe.write(json.dumps({"function": job_fn, "arguments": args}, default=str).encode())
        return process.pid

    def warm_up(self) -> None:
        """Have a process ready for the next job."""
        with self._lock:
            if self._waiting is None or self._waiting.poll() is not None:
                self._waiting = spawn(self._module)

    def job_running(self, job: Any) -> bool:
        process = self._started.get(int(job or 0))
        return process is not None and process.poll() is None

    def get_or_create_signing_secret(self, generate: Any) -> bytes:
        return self._secret

    def close(self) -> None:
        """End every job with the server."""
        for process in [*self._started.values(), *filter(None, [self._waiting])]:
            if process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    end_process(psutil.Process(process.pid))
            process.wait()
            if process.stdin:
                process.stdin.close()
        self.handle.close()
        shutil.rmtree(self._folder, ignore_errors=True)
