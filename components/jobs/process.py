"""A job's process: import the analysis, wait for one call, run it, and never outlive the server.

This module imports little, so that the server can start a process before it has imported the
analysis itself.
"""

import gc
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

import psutil

_NICER = 5  # than the server: the job then gets a quarter of a core that both want


@contextmanager
def importing() -> Iterator[None]:
    """Spare what is made here, which stays to the end, the garbage collector's repeated visits."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def spawn(module: str) -> subprocess.Popen[bytes]:
    """A fresh interpreter that imports ``module`` and reads a call from its standard input."""
    command = [sys.executable, "-P", "-m", f"{__package__}.process", str(os.getpid()), module]
    return subprocess.Popen(command, stdin=subprocess.PIPE)


def end_process(process: psutil.Process) -> None:
    """Kill a job and whatever it started."""
    with suppress(psutil.Error):
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        deadline = time.monotonic() + 2
        while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.01)


def _main(server_pid: int, name: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the server's to handle.
    threading.Thread(target=_follow, args=(server_pid,), daemon=True).start()
    with suppress(psutil.Error):  # The pages and the browser come first.
        own = psutil.Process()
        own.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", own.nice() + _NICER))
    with importing():
        module = import_module(name)
    if text := sys.stdin.buffer.read():
        call = json.loads(text)
        getattr(module, call["function"])(*call["arguments"])


def _follow(server_pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        server = psutil.Process(server_pid)
        while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.3)
    os._exit(1)


if __name__ == "__main__":
    _main(int(sys.argv[1]), sys.argv[2])
