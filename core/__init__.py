"""The gatescope library: open a `Study`, and call one method for each command."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import CannotAnswer, InputError

if TYPE_CHECKING:
    from .cohort import inspect
    from .simulate.demo import write_demo
    from .study import Study

__all__ = ["CannotAnswer", "InputError", "Study", "inspect", "write_demo"]

_LAZY = {"Study": ".study", "inspect": ".cohort", "write_demo": ".simulate.demo"}


def __getattr__(name: str) -> Any:
    # Importing the analysis takes a second, which `gatescope --help` should not pay.
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)
