"""Running per-sample tasks in this process or on a dask.distributed cluster."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar

from ..errors import InputError
from ..extras import install_command
from ..store.versions import code_version
from ..threads import thread_stream

Result = TypeVar("Result")

_CONNECT_SECONDS = 10.0
# How long to wait without any worker: time for a batch system to start some.
_WORKER_SECONDS = 600.0
_POLL_SECONDS = 1.0


def run_tasks(
    function: Callable[..., Result],
    tasks: Mapping[str, tuple[Any, ...]],
    *,
    scheduler: str | None,
    in_pairs: bool = False,
) -> Iterator[tuple[str, Result]]:
    """Each task's name and ``function(*arguments)``, as the tasks finish.

    A task's exception is raised here. Closing the iterator drops the tasks that have not begun.
    Without the address of a dask ``scheduler``, they run here: one after another, or two at a time
    if ``in_pairs``, so that one task's single-threaded steps leave no core idle.

    ``function`` is defined at a module's top level. It must be safe to run twice, since the tasks
    of a worker that dies are given to another.
    """
    if scheduler is None:
        ahead = 2 if in_pairs else 0
        yield from thread_stream(lambda name: (name, function(*tasks[name])), tasks, ahead=ahead)
    elif tasks:
        with _connect(scheduler) as client:
            # A partial keeps dask from looking inside the arguments for tasks of its own.
            futures = {
                client.submit(
                    partial(_call, code_version(), function, arguments),
                    key=f"gatescope-{uuid.uuid4().hex}",
                    priority=-place,
                ): name
                for place, (name, arguments) in enumerate(tasks.items())
            }
            yield from _collect(client, futures, f"`scheduler={scheduler}`")


def _connect(address: str) -> Any:
    source = f"`scheduler={address}`"
    try:
        from distributed import Client
    except ImportError as error:
        cause = "running on a cluster needs dask.distributed"
        raise InputError(source, cause, f"Install it: {install_command('distributed')}") from error
    remedy = "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
    if not address.strip():  # dask would start a cluster of its own.
        raise InputError(source, "the address is empty", remedy)
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(source, f"no scheduler answers there ({error})", remedy) from error


def _collect(client: Any, futures: dict[Any, str], source: str) -> Iterator[tuple[str, Any]]:
    from distributed import KilledWorker, as_completed

    finished = as_completed(list(futures), loop=client.loop)
    last_worker = polled = time.monotonic()
    while futures:
        try:
            if finished.has_ready():
                future = next(finished)
                name, result = futures.pop(future), future.result()
                future.release()
            else:
                time.sleep(0.02)
                if time.monotonic() > polled + _POLL_SECONDS:
                    polled = time.monotonic()
                    last_worker = polled if _has_workers(client) else last_worker
                if polled > last_worker + _WORKER_SECONDS:
                    raise InputError(
                        source,
                        f"the scheduler has had no workers for {_WORKER_SECONDS / 60:.0f} minutes",
                        "Start some with `dask worker ADDRESS`, and run the command again.",
                    )
                continue
        except KilledWorker as error:
            cause = "a task ended every worker that it was given to"
            remedy = "Look at the workers' logs; most often they need more memory."
            raise InputError(source, cause, remedy) from error
        except CancelledError as error:
            cause = "the connection to the scheduler was lost"
            remedy = "Start it again and repeat the command; finished samples are kept."
            raise InputError(source, cause, remedy) from error
        yield name, result


def _has_workers(client: Any) -> bool:
    try:
        return client.status == "running" and bool(client.nthreads())
    except OSError:  # The scheduler has gone, and the client is about to cancel the tasks.
        return False


def _call(expected: str, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    if (found := code_version()) != expected:
        cause = f"a worker has gatescope {found}, and this computer has {expected}"
        remedy = "Install the same version everywhere, and restart the workers."
        raise InputError("`scheduler`", cause, remedy)
    return function(*arguments)
