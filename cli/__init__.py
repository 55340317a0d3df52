"""The command line. Commands import the library only when they run, so ``--help`` is quick."""

import atexit
import gc
from collections.abc import Sequence

from . import commands
from .running import gatescope

__all__ = ["commands", "gatescope", "main"]


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    atexit.register(gc.freeze)  # Python's last search for garbage takes a third of a second.
    gatescope(arguments, prog_name="gatescope")
