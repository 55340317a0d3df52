"""A real dask scheduler and workers on 127.0.0.1, started as the documentation says."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.02)
    return found


class Cluster:
    def __init__(self, folder):
        self.folder, self.workers = folder, []
        options = ["--port", "0", "--no-dashboard", "--scheduler-file", folder / "scheduler.json"]
        self.scheduler = self._start("scheduler", *options)

    @property
    def address(self):
        def read():
            try:
                text = (self.folder / "scheduler.json").read_text(encoding="utf-8")
                return json.loads(text)["address"]
            except (OSError, ValueError):
                return None

        return wait_until(read, "the scheduler")

    def fill(self, count=2):
        """Start workers until this many are alive, and wait for them."""
        from distributed import Client

        self.workers = [worker for worker in self.workers if worker.poll() is None]
        options = [self.address, "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        self.workers += [self._start("worker", *options) for _ in range(count - len(self.workers))]
        with Client(self.address, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == count, "the workers")

    def kill(self, pid):
        worker = next(worker for worker in self.workers if worker.pid == pid)
        worker.kill()
        worker.wait()

    def _start(self, role, *options):
        command = [sys.executable, "-m", "dask", role, "--host", "127.0.0.1", *map(str, options)]
        command += ["--dashboard-address", "127.0.0.1:0"]
        settings = {
            "PYTHONPATH": str(Path(__file__).parents[1]),
            "DASK_TEMPORARY_DIRECTORY": str(self.folder),
        }
        with (self.folder / f"{role}.log").open("ab") as log:
            return subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self.folder, env=os.environ | settings
            )


@contextmanager
def running_cluster(folder):
    cluster = Cluster(folder)
    try:
        yield cluster
    finally:
        for process in [*cluster.workers, cluster.scheduler]:
            process.kill()
            process.wait()


def echo(*arguments):
    return arguments


def refuse(name):
    from gatescope.core.errors import InputError

    raise InputError(name, "is broken", "Mend it.")


def pid_once_released(marker):
    """Says in ``marker`` who runs it, and goes on once someone has made ``marker.go``."""
    marker.write_text(str(os.getpid()), encoding="utf-8")
    wait_until(marker.with_suffix(".go").exists, "the signal")
    return os.getpid()
