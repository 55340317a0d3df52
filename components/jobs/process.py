"""A job's process: import the analysis, wait for one call, run it, and never outlive the server."""

import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module

import psutil


def main(server_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the server's to handle.
    threading.Thread(target=_follow, args=(server_pid,), daemon=True).start()
    with suppress(psutil.Error):  # The pages and the browser come first.
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5))
    from .manager import open_results

    import_module(".worker", __package__)
    if text := sys.stdin.buffer.read():
        call = json.loads(text)
        module, name = call["function"]
        result = getattr(import_module(module), name)(call["orders"])
        with open_results(call["results"]) as results:
            results.set(call["key"], result, expire=3600)


def _follow(server_pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        server = psutil.Process(server_pid)
        while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.3)
    os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
