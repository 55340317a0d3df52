"""Results that are not computed yet. This is the only place that catches `Pending`."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..core.cohort import Pending

Value = TypeVar("Value")
_missed: ContextVar[list[Pending] | None] = ContextVar("missed", default=None)


@dataclass(frozen=True)
class Attempt(Generic[Value]):
    """What came of a function that reads results.

    If it ``ended``, it returned its ``value``, perhaps doing without a result by `if_ready`.
    ``missing`` is the first result that it lacked: the one that stopped it, if any did.
    """

    ended: bool
    value: Value | None
    missing: Pending | None


def attempt(function: Callable[[], Value]) -> Attempt[Value]:
    """Call a function, and see which result it lacks."""
    missed: list[Pending] = []
    token = _missed.set(missed)
    try:
        return Attempt(True, function(), next(iter(missed), None))
    except Pending as pending:
        return Attempt(False, None, pending)
    finally:
        _missed.reset(token)


def if_ready(function: Callable[..., Value], *arguments: Any, **options: Any) -> Value | None:
    """A result that a tile can be drawn without, or ``None`` while it is being computed.

    The tile then says that more will follow, and is drawn again when the job has the result.
    """
    found = attempt(lambda: function(*arguments, **options))
    if found.missing and (missed := _missed.get()) is not None:
        missed.append(found.missing)
    return found.value
