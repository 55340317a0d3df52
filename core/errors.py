"""The two ways in which gatescope declines to give a number."""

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
