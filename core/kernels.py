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

        return njit(cache=True, nogil=True, **self._options)(self._function)

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)

    def __getattr__(self, name: str) -> Any:
        # What numba asks of a kernel that another one calls.
        if name not in ("_numba_type_", "py_func", "targetoptions"):
            raise AttributeError(name)
        return getattr(self._compiled, name)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function with these options of numba's, once for each installation."""
    return partial(_Kernel, options)
