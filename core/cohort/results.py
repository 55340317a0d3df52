"""The one cache. A result is a function of the cohort, and `cached` declares how it is kept.

================================ ============================================================
``@cached``                      small and quick: by its arguments, as long as its cohort
``@cached(key=…)``               large: in the bounded memory that a folder's cohorts share
``@cached(key=…, stage=…)``      costly: in the store too; a page gets `Pending` meanwhile
``@cached_pass(key=…, stage=…)`` the same, for a pass over a sample that a worker can run
================================ ============================================================
"""

import inspect
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from typing import Any, Generic, ParamSpec, TypeVar, get_args, overload
from weakref import WeakValueDictionary

import msgspec
import numpy as np
import pandas as pd

from ..errors import CannotAnswer, InputError
from ..store.cache import Cache, Entry
from .executors import run_tasks

Value = TypeVar("Value")
Arguments = ParamSpec("Arguments")
Work = Callable[[], Value]
"""What computes a result. That of a pass is a `partial` of a module's function, so it pickles."""

_REFUSAL = "cannot answer"
_EVENTS_FOR_PAIRS = 10_000  # Smaller samples are mostly Python's work, which threads cannot share.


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
    """A cache and the means to fill it. With ``compute`` off, a missing result raises `Pending`.

    Results on the samples that are ``borrowed`` from a reference study go to its ``shared`` cache.
    """

    cache: Cache
    memory: Memory
    compute: bool = True
    scheduler: str | None = None
    progress: Callable[[Progress], None] = lambda progress: None
    shared: Cache | None = None
    borrowed: frozenset[str] = frozenset()
    opened: float = field(default_factory=time.time)
    memo: dict[object, Any] = field(default_factory=dict, repr=False)

    def with_new_memo(self) -> "Results":
        """The same cache, for a cohort of other data."""
        return replace(self, memo={})

    def has(self, entry: Entry) -> bool:
        """Whether a result is stored. The pages ask all the time, so they remember a yes."""
        if self.compute or not self.memo.get(entry):
            self.memo[entry] = entry.exists()
        return self.memo[entry]

    def report(
        self, stage: str, sample: str = "", fraction: float = 0.0, *, checkpoint: bool = False
    ) -> None:
        """Tell the progress bar how far a long computation has come."""
        step = _TURN.get() or Progress(stage, sample, fraction)
        self.progress(replace(step, checkpoint=checkpoint))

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


@dataclass(frozen=True)
class Job(Generic[Value]):
    """A stored result and the work that makes it. A pass takes those of earlier passes along."""

    entry: Entry
    kind: Any
    work: Work[Value]

    def run(self) -> None:
        try:
            self.entry.save(self.work())
        except CannotAnswer as error:
            self.entry.save({_REFUSAL: str(error)})

    def result(self, parts: Collection[str] | None = None) -> Value:
        """The result, or some parts of it. It is computed here if it is missing or damaged."""
        return _fetch(self.entry, self.kind, parts, self.run)


class Stored(Generic[Arguments, Value]):
    """A function whose results are kept in the store, and those used last in memory too."""

    def __init__(
        self,
        function: Callable[..., Any],
        key: Callable[..., object],
        stage: str,
        quiet: bool,
        shared: bool = False,
    ) -> None:
        wraps(function)(self)
        self._shared = shared
        self._function, self._key, self._stage, self._quiet = function, key, stage, quiet
        self._values = _binder(function)
        self._name = f"{function.__module__.split('.', 2)[-1]}.{function.__name__.strip('_')}"
        self._kind = function.__annotations__["return"]

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        values = self._values(args, kwargs)
        entry = self._entry(values)
        found = values[0].results.memory.get(entry, partial(self._load, entry, values, None))
        return _with_own_tables(found)

    def parts(
        self,
        names: Collection[str] | None,
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Value:
        """Some items of a result that is a dict, or all. They are not kept in memory."""
        values = self._values(args, kwargs)
        return self._load(self._entry(values), values, names)

    def entry(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Entry:
        """Where the result is, or will be."""
        return self._entry(self._values(args, kwargs))

    def latest(self, results: Results, key: object) -> Entry:
        """A place for what was computed last under a wider key, to stand in or to be built on."""
        return results.cache.entry(f"{self._name}.latest", key)

    def _entry(self, values: tuple[Any, ...]) -> Entry:
        results, names = values[0].results, (one for one in values if isinstance(one, str))
        shared = results.shared and (self._shared or not results.borrowed.isdisjoint(names))
        return (results.shared if shared else results.cache).entry(self._name, self._key(*values))

    def _load(self, entry: Entry, values: tuple[Any, ...], parts: Collection[str] | None) -> Value:
        return _fetch(entry, self._kind, parts, partial(self._compute, entry, values))

    def _compute(self, entry: Entry, values: tuple[Any, ...]) -> None:
        results = values[0].results
        if not results.compute:
            raise Pending(stage=self._stage)
        if not self._quiet:
            results.report(self._stage, checkpoint=True)
        Job(entry, self._kind, partial(self._function, *values)).run()


class Pass(Stored[Arguments, Value]):
    """A stored result of one sample's events, whose work runs here or on the cluster."""

    def __init__(
        self, function: Callable[..., Any], key: Callable[..., object], stage: str
    ) -> None:
        super().__init__(function, key, stage, quiet=False)
        self._kind = get_args(self._kind)[-1]

    def job(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Job[Value]:
        return self._job(self._values(args, kwargs))

    def ensure(self, cohort: Any, samples: Iterable[str], *rest: object) -> None:
        """Run the pass for the samples that lack its result; on a cluster, all at once."""
        results, stage = cohort.results, self._stage
        calls = {name: self._values((cohort, name, *rest), {}) for name in samples}
        waiting = [name for name, values in calls.items() if not results.has(self._entry(values))]
        if not waiting:
            return
        if not results.compute:
            raise Pending(tuple(name for name in calls if name not in waiting), stage)
        known = cohort.data.snapshot.before_compensation.inventory.samples
        known = {**known, **cohort.data.samples}
        sizes = {name: known[name].source.n_events for name in calls}
        total, left = max(sum(sizes.values()), 1), {name: sizes[name] for name in waiting}
        results.report(stage, waiting[0], 1 - sum(left.values()) / total, checkpoint=True)
        jobs = {name: (self._job(calls[name]),) for name in waiting}
        in_pairs = sum(left.values()) >= _EVENTS_FOR_PAIRS * len(left)
        for name, _ in run_tasks(Job.run, jobs, scheduler=results.scheduler, in_pairs=in_pairs):
            del left[name]
            done = 1 - sum(left.values()) / total
            results.report(stage, next(iter(left), name), done, checkpoint=True)

    def _job(self, values: tuple[Any, ...]) -> Job[Value]:
        return Job(self._entry(values), self._kind, self._function(*values))

    def _entry(self, values: tuple[Any, ...]) -> Entry:
        return _memo(self, values, partial(super()._entry, values))  # A page asks for thousands.

    def _compute(self, entry: Entry, values: tuple[Any, ...]) -> None:
        values[0].results.memo.pop(entry, None)
        self.ensure(values[0], values[1:2], *values[2:])


@overload
def cached(function: Callable[Arguments, Value], /) -> Callable[Arguments, Value]: ...
@overload
def cached(
    *, key: Callable[..., object]
) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]: ...
@overload
def cached(
    *, key: Callable[..., object], stage: str, quiet: bool = False, shared: bool = False
) -> Callable[[Callable[Arguments, Value]], Stored[Arguments, Value]]: ...
def cached(
    function: Callable[..., Any] | None = None,
    /,
    *,
    key: Callable[..., object] | None = None,
    stage: str = "",
    quiet: bool = False,
    shared: bool = False,
) -> Any:
    """Declare a result: a function whose first argument is a cohort, or else has its ``results``.

    Parameters
    ----------
    key
        Takes the function's arguments, and names all that it reads and nothing else. Without one,
        the other arguments are the key within that cohort. The same cohort at another σ shares
        those results, so a function that reads σ must take it as an argument.
    stage
        What the progress bar says meanwhile. The result is stored, and read back as the return
        annotation says. A `CannotAnswer` is stored too.
    quiet
        Report no progress, so that threads may ask.
    shared
        It is learnt from references, and serves every study that has the same reference study.
    """
    if function is None:
        return partial(cached, key=key, stage=stage, quiet=quiet, shared=shared)
    if key and stage:
        return Stored(function, key, stage, quiet, shared)
    bind = _binder(function)

    @wraps(function)
    def kept(*args: Any, **kwargs: Any) -> Any:
        values = bind(args, kwargs)
        if key is None:
            return _memo(function, values, partial(function, *values))
        return values[0].results.memory.get((function, key(*values)), partial(function, *values))

    return kept


def cached_pass(
    *, key: Callable[..., object], stage: str
) -> Callable[[Callable[Arguments, Work[Value]]], Pass[Arguments, Value]]:
    """As `cached`, for a function of a cohort and a sample that gives the `Work` to be done."""
    return lambda function: Pass(function, key, stage)


def _binder(function: Callable[..., Any]) -> Callable[..., tuple[Any, ...]]:
    """What gives all of a call's arguments in order, however it was written."""
    signature = inspect.signature(function)

    def values(args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        if len(args) == len(signature.parameters):
            return args
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    return values


def _memo(owner: object, values: tuple[Any, ...], make: Work[Value]) -> Value:
    memo, key = values[0].results.memo, (owner, *values[1:])
    if key not in memo:
        memo[key] = make()
    return memo[key]


def _fetch(entry: Entry, kind: Any, parts: Collection[str] | None, compute: Work[None]) -> Any:
    parts = None if parts is None else {*parts, _REFUSAL}
    if (found := entry.load(parts)) is None:
        compute()
        found = entry.load(parts)
    if found is None:
        remedy = "Check the disk. On a cluster, put the store where every worker sees it."
        raise InputError(entry.path, "a result that was just computed cannot be read back", remedy)
    if isinstance(found, dict) and _REFUSAL in found:
        raise CannotAnswer(found[_REFUSAL])
    return msgspec.convert(found, kind, dec_hook=lambda _, array_or_table: array_or_table)


def _with_own_tables(value: Any) -> Any:
    """Callers add columns and notes to a table, which must not reach the one in memory."""
    if isinstance(value, dict):
        return {name: _with_own_tables(item) for name, item in value.items()}
    return value.copy() if isinstance(value, pd.DataFrame) else value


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
