"""Threads for compiled kernels.

Kernels release the interpreter lock and run on plain threads. numba's own thread pool is avoided,
because its portable layer aborts when two requests of the server enter it at once.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

import psutil
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
_THREAD = threading.local()


def thread_count() -> int:
    """The cores that this process may use, or ``OMP_NUM_THREADS`` where that is set.

    It is 1 within a thread of a pool that has them all.
    """
    if getattr(_THREAD, "crowded", False):
        return 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit() and int(limit) > 0:
        return int(limit)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """``function`` of each item, in order, computed on all cores."""
    work = list(items)
    workers = min(thread_count(), len(work))
    if workers <= 1:
        return [function(item) for item in work]
    with one_blas_thread(), _pool(workers) as pool:
        return list(pool.map(function, work))


def thread_stream(
    function: Callable[[Item], Result], items: Iterable[Item], *, ahead: int | None = None
) -> Generator[Result, None, None]:
    """As `thread_map`, but one result at a time, while the next few are computed.

    ``ahead`` says how many, and so bounds the memory. Closing the iterator waits for those that
    have begun, and drops the rest. With an ``ahead`` of its own, each item may use all the cores,
    so that a large one beside a small one does not get only half.
    """
    work, cores = list(items), thread_count()
    make = _pool if ahead is None else ThreadPoolExecutor
    ahead = 2 * cores if ahead is None else ahead
    if cores == 1 or len(work) <= 1 or not ahead:
        yield from map(function, work)
        return
    pool, begun = make(min(ahead, cores, len(work))), deque[Future[Result]]()
    with one_blas_thread():
        try:
            for item in work:
                begun.append(pool.submit(function, item))
                if len(begun) > ahead:
                    yield begun.popleft().result()
            while begun:
                yield begun.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _pool(workers: int) -> ThreadPoolExecutor:
    crowded = (_THREAD, "crowded", workers >= thread_count())
    return ThreadPoolExecutor(workers, initializer=setattr, initargs=crowded)


class _Blas:
    """BLAS's own threads spin between products, on the cores that ours need."""

    def __init__(self) -> None:
        self._users, self._lock = 0, threading.RLock()

    @cached_property
    def _libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        """The limit is the whole process's, so the last user to leave lifts it."""
        with self._lock:
            if not self._users:
                self._limit = self._libraries.limit(limits=1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


one_blas_thread = _Blas().on_one_thread
