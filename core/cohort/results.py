"""Fetching a result from memory or the cache, or computing it."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from ..errors import CannotAnswer, InputError
from ..store.cache import Cache, Entry, Result
from .executors import run_tasks

Value = TypeVar("Value")


class Pending(Exception):
    """A result is not in the cache, and this process may not compute it.

    ``done`` names the samples that have it already, and ``stage`` the step that would compute it.
    """

    def __init__(self, done: tuple[str, ...] = (), stage: str = "") -> None:
        super().__init__("the result is not computed yet")
        self.done, self.stage = done, stage


@dataclass(frozen=True)
class Progress:
    """The step in hand, its sample, and the share of the step's work that is done.

    At a ``checkpoint`` all work so far is saved, so stopping there wastes none.
    """

    stage: str
    sample: str = ""
    fraction: float = 0.0
    checkpoint: bool = False


_TURN: ContextVar[Progress | None] = ContextVar("turn", default=None)
"""The sample in hand in `Results.for_each`."""


@dataclass(frozen=True)
class Task:
    """One sample's work: ``function(*arguments)`` saves ``entry``. ``size`` weighs its progress."""

    entry: Entry
    arguments: tuple[Any, ...]
    size: int = 1


class Memory:
    """The values used last, up to a number of bytes."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self._bytes = 0
        self._items: OrderedDict[object, tuple[Any, int]] = OrderedDict()
        self._making: WeakValueDictionary[object, Any] = WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, key: object, make: Callable[[], Value]) -> Value:
        """The kept value, or else ``make()``. Threads that want the same value make it once."""
        with self._lock:
            if key in self._items:
                self._items.move_to_end(key)
                return self._items[key][0]
            turn = self._making.setdefault(key, threading.RLock())
        with turn:
            if (kept := self._items.get(key)) is not None:
                return kept[0]
            value = make()
            if value is not None:
                self._keep(key, value)
        return value

    def _keep(self, key: object, value: object) -> None:
        with self._lock:
            self._items[key] = (value, size := _size(value))
            self._bytes += size
            while self._bytes > self.most_bytes and len(self._items) > 1:
                self._bytes -= self._items.popitem(last=False)[1][1]


@dataclass(frozen=True)
class Results:
    """A cache and the means to fill it. With ``compute`` off, a missing result raises `Pending`."""

    cache: Cache
    memory: Memory
    compute: bool = True
    scheduler: str | None = None
    progress: Callable[[Progress], None] = lambda progress: None
    opened: float = field(default_factory=time.time)
    _memo: dict[object, Any] = field(default_factory=dict, repr=False)

    def with_new_memo(self) -> "Results":
        """The same cache, for a cohort to which the keys of `memo` mean something else."""
        return replace(self, _memo={})

    def memo(self, key: object, compute: Callable[[], Value]) -> Value:
        """A small, quick result that does not depend on σ, kept as long as its cohort."""
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def report(
        self, stage: str, sample: str = "", fraction: float = 0.0, *, checkpoint: bool = False
    ) -> None:
        """Tell the progress bar how far a long computation has come."""
        self.progress(
            replace(_TURN.get() or Progress(stage, sample, fraction), checkpoint=checkpoint)
        )

    def for_each(
        self, samples: Sequence[str], work: Callable[[str], Value], *, stage: str
    ) -> dict[str, Value]:
        """``work`` on one sample after another, with all that it reports under one progress bar."""
        found = {}
        for done, sample in enumerate(samples):
            token = _TURN.set(_TURN.get() or Progress(stage, sample, done / len(samples)))
            try:
                found[sample] = work(sample)
            finally:
                _TURN.reset(token)
        return found

    def cached(
        self, kind: str, key: object, compute: Callable[[], Result], *, stage: str
    ) -> Result:
        """A costly result, kept in the store: ``compute`` runs only if none is under ``key``.

        ``stage`` is what the progress bar says meanwhile.
        """
        entry = self.cache.entry(kind, key)
        result = self.memory.get((entry, None), entry.load)
        if result is None:
            if not self.compute:
                raise Pending(stage=stage)
            self.report(stage, checkpoint=True)
            try:
                entry.save(compute())
            except CannotAnswer as error:
                entry.save({"cannot answer": str(error)})
            result = _loaded(entry, entry.load())
        if "cannot answer" in result:
            raise CannotAnswer(result["cannot answer"])
        return {k: v.copy() if isinstance(v, pd.DataFrame) else v for k, v in result.items()}

    def ensure(self, stage: str, function: Callable[..., None], tasks: Mapping[str, Task]) -> None:
        """Run the samples' tasks whose results are missing, here or on the cluster."""
        waiting = {name: task for name, task in tasks.items() if not task.entry.exists()}
        if not waiting:
            return
        if not self.compute:
            raise Pending(tuple(name for name in tasks if name not in waiting), stage)
        total = max(sum(task.size for task in tasks.values()), 1)
        left = sum(task.size for task in waiting.values())
        self.report(stage, next(iter(waiting)), 1 - left / total, checkpoint=True)
        arguments = {name: task.arguments for name, task in waiting.items()}
        for name, _ in run_tasks(function, arguments, scheduler=self.scheduler):
            left -= waiting.pop(name).size
            self.report(stage, next(iter(waiting), name), 1 - left / total, checkpoint=True)

    def load(
        self,
        stage: str,
        function: Callable[..., None],
        sample: str,
        task: Task,
        arrays: tuple[str, ...] | None = None,
    ) -> Result:
        """One task's result, or only some of its arrays. It is computed again if it is damaged."""
        result = task.entry.load(arrays)
        if result is None:
            self.ensure(stage, function, {sample: task})
            result = task.entry.load(arrays)
        return _loaded(task.entry, result)


def _loaded(entry: Entry, result: Result | None) -> Result:
    if result is None:
        raise InputError(
            entry.path,
            "a result that was just computed cannot be read back",
            "Check the disk. On a cluster, put the store where every worker sees it.",
        )
    return result


def _size(value: object) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, pd.DataFrame):
        return 50 * value.size
    if isinstance(value, Mapping):
        value = list(value.values())
    elif hasattr(value, "__dataclass_fields__"):
        value = list(vars(value).values())
    if not isinstance(value, list | tuple) or not value:
        return 100
    return len(value) * _size(value[0]) if len(value) > 50 else sum(map(_size, value))
