"""The two ways in which gatescope declines to give a number, and how messages name a setting.

A message knows no interface. It names a setting as Python does, in backticks: `levels`, or with a
value, `adjust=none`. The command line words that as a flag, and a page as its control.
"""

import re
from collections.abc import Callable
from os import PathLike


class InputError(ValueError):
    """Input that is refused: which file or option, why, and what to do about it."""

    def __init__(self, source: str | PathLike[str], cause: str, remedy: str) -> None:
        super().__init__(str(source), cause, remedy)
        self.source, self.cause, self.remedy = str(source), cause, remedy

    def __str__(self) -> str:
        return f"{self.source}: {self.cause.rstrip('.')}. {self.remedy}"


class CannotAnswer(ValueError):
    """The input is sound but does not hold enough for this question: why, and what to add."""


def worded(message: object, word: Callable[[str, str], str | None]) -> str:
    """A message with ``word(setting, value)`` for each setting that an interface has a word for."""
    named = r"`([a-z_]+)(?:=([^`]*))?`"
    return re.sub(named, lambda found: word(found[1], found[2] or "") or found[0], str(message))
