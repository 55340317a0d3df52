"""Compiled loops. numba is imported by the first that runs, so what is cached shows sooner."""

from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from typing import Any


class _Kernel:
    def __init__(self, options: dict[str, Any], function: Callable[..., Any]) -> None:
        self._options, self._function = options, function
        update_wrapper(self, function)

    @cached_property
    def _compiled(self) -> Any:
        from numba import njit

        options: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True, **self._options}
        compiled: Any = njit(**options)(self._function)
        compiled._cache = _cache_of(self._function)
        return compiled

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)

    def __getattr__(self, name: str) -> Any:
        # What numba asks of a kernel that another one calls.
        if name not in ("_numba_type_", "py_func", "targetoptions"):
            raise AttributeError(name)
        return getattr(self._compiled, name)


def _cache_of(function: Callable[..., Any]) -> Any:
    """numba's cache on disk, less the third of a second in which that sets the compiler up."""
    from numba.core.caching import FunctionCache
    from numba.core.runtime import rtsys

    class Cache(FunctionCache):
        def load_overload(self, signature: Any, context: Any) -> Any:
            rtsys.initialize(context)
            with self._guard_against_spurious_io_errors():
                return self._load_overload(signature, context)

    return Cache(function)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function with these options of numba's, once for each installation."""
    return partial(_Kernel, options)
