"""The process in which the background callback runs, call after call.

It is a fresh interpreter, since a fork of a server that has run BLAS, numba or CUDA hangs. This
module imports little, so that the server can start it before importing the analysis itself.
"""

import gc
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any

import psutil

from .queue import JobQueue

CRASHED = (
    "The analysis stopped unexpectedly; the computer may have run out of memory or disk space."
)
LOOK_SECONDS = 0.05  # between two looks at the diskcache: too short to notice, too long to cost
_IDLE_SECONDS = 300  # It then makes way for a new process, which frees its memory and the GPU's.
_NICER = 5  # than the server: it then gets a quarter of a core that both want


@contextmanager
def importing() -> Iterator[None]:
    """Spare what is made here, which stays to the end, the garbage collector's repeated visits."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class JobProcess:
    """Runs a function of ``module`` as ``function(set_progress, queue)`` whenever it is called.

    The diskcache holds the ``call`` while it lasts, its ``progress``, and the last ``result``.
    Before the first call, the process takes steps of the module's iterator ``UNTIL_CALLED``.
    """

    def __init__(self, module: str) -> None:
        self._folder = tempfile.mkdtemp(prefix="gatescope-")  # local, and for this user alone
        self.queue = JobQueue(self._folder)
        command = [sys.executable, "-P", "-m", __name__, module, self._folder, str(os.getpid())]
        self._spawn = partial(subprocess.Popen, command, stdin=subprocess.DEVNULL)
        self._process = self._spawn()
        self._lock = threading.RLock()

    def call(self, function: str) -> None:
        """Start the function, unless it is running."""
        if not self.running():
            self.queue.cache.add("call", function, retry=True)

    def running(self) -> bool:
        """Whether a call is under way. A process that has ended is replaced."""
        with self._lock:
            if self._process.poll() and "call" in self.queue.cache:
                self.stop(CRASHED)
            elif self._process.returncode is not None:
                self._process = self._spawn()
            return "call" in self.queue.cache

    def stop(self, reason: str) -> None:
        """End the work at once, and have a new process ready for when it is resumed."""
        with self._lock:
            self._kill()
            self.queue.stop(reason)
            _end_call(self.queue, {"stopped": reason})
            self._process = self._spawn()

    def close(self) -> None:
        self._kill()
        self.queue.cache.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _kill(self) -> None:
        if self._process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    child.kill()
            self._process.kill()
            self._process.wait()


def _end_call(queue: JobQueue, result: Any) -> None:
    with queue.cache.transact():
        queue.cache.set("result", result)
        queue.cache.delete("progress")
        queue.cache.delete("call")


def _main(name: str, folder: str, server_pid: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the server's to handle.
    threading.Thread(target=_follow, args=(int(server_pid), folder), daemon=True).start()
    with suppress(psutil.Error):  # The pages and the browser come first.
        own = psutil.Process()
        own.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", own.nice() + _NICER))
    queue, retires = JobQueue(folder), float("inf")
    with importing():
        module = import_module(name)

    def set_progress(progress: Any) -> None:
        queue.cache.set("progress", progress, retry=True)

    with suppress(Exception):  # The analysis will meet the same fault, and can report it.
        for _ in () if "call" in queue.cache else module.UNTIL_CALLED:
            if "call" in queue.cache:
                break
    while time.monotonic() < retires:
        if function := queue.cache.get("call"):
            _end_call(queue, getattr(module, function)(set_progress, queue))
            retires = time.monotonic() + _IDLE_SECONDS
        time.sleep(LOOK_SECONDS)


def _follow(server_pid: int, folder: str) -> None:
    """End with a server that was killed, and clear up for it."""
    with suppress(psutil.NoSuchProcess):
        server = psutil.Process(server_pid)
        while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.3)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    _main(*sys.argv[1:])
