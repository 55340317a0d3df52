"""What was assumed, is doubtful or was left out, for the user to see."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from .errors import InputError

Level = Literal["skipped", "warning", "info"]
LEVELS: tuple[Level, ...] = ("skipped", "warning", "info")


@dataclass(frozen=True)
class Note:
    """A sentence about some samples or files, or about the study where there are none."""

    level: Level
    text: str
    subjects: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{listing(self.subjects)}: {self.text}" if self.subjects else self.text


def skipped(error: InputError) -> Note:
    """The note for a file that was refused while the others load."""
    return Note("skipped", f"{error.cause.rstrip('.')}. {error.remedy}", (error.source,))


def merged(notes: Iterable[Note]) -> list[Note]:
    """Each sentence once with all its subjects, the gravest first."""
    subjects: dict[tuple[Level, str], dict[str, None]] = {}
    for note in notes:
        subjects.setdefault((note.level, note.text), {}).update(dict.fromkeys(note.subjects))
    result = [Note(level, text, tuple(names)) for (level, text), names in subjects.items()]
    return sorted(result, key=lambda note: LEVELS.index(note.level))


def listing(names: Iterable[str], most: int = 8) -> str:
    """Names joined by commas, with a count in place of a long tail."""
    items = list(names)
    rest = f" and {len(items) - most} more" if len(items) > most + 1 else ""
    return ", ".join(items[:most] if rest else items) + rest


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 gate" and "1,200 gates"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
