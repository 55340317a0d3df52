"""What was assumed, is doubtful or was left out, for the user to see."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from .errors import InputError

Level = Literal["skipped", "warning", "info"]
LEVELS: tuple[Level, ...] = ("skipped", "warning", "info")
_MOST_NAMED = 4


@dataclass(frozen=True)
class Note:
    """A sentence about some samples or files, or about the study where there are none.

    Attributes
    ----------
    about
        What it starts with, such as a gate or a marker, where its subjects are only the place.
    details
        What is folded away.
    effect
        From 0 to 1: by how much it can move the numbers that it concerns. A note without a measure
        ranks above those that move them by less than a quarter.
    """

    level: Level
    text: str
    subjects: tuple[str, ...] = ()
    about: str = ""
    details: tuple[str, ...] = ()
    effect: float = 0.25

    def __str__(self) -> str:
        start = self.about or listing(self.subjects)
        return f"{start}: {self.text}" if start else self.text

    @property
    def topic(self) -> str:
        """What it starts with, in a few words."""
        return self.about or listing(self.subjects, _MOST_NAMED)

    @property
    def folded(self) -> tuple[str, ...]:
        """The details, and the subjects that the `topic` does not name."""
        named = ", ".join(self.subjects)
        return (*self.details, *[f"In {named}."] * (named not in ("", self.topic)))


@dataclass(frozen=True)
class Kind:
    """The note of most effect among some that say the same, and the others."""

    first: Note
    others: tuple[Note, ...]

    def __str__(self) -> str:
        return f"{self.first} ({self.more})" if self.others else str(self.first)

    @property
    def more(self) -> str:
        """What stands for the others."""
        topics = dict.fromkeys(filter(None, (note.topic for note in self.others)))
        named = "; ".join([*topics][:_MOST_NAMED] + ["…"] * (len(topics) > _MOST_NAMED))
        return f"{len(self.others)} more of this kind{f': {named}' * bool(named)}"


def skipped(error: InputError) -> Note:
    """The note for a file that was refused while the others load."""
    return Note("skipped", f"{error.cause.rstrip('.')}. {error.remedy}", (error.source,))


def merged(notes: Iterable[Note]) -> list[Note]:
    """Each sentence once with all its subjects: the gravest first, and then by their effect."""
    same: dict[tuple[Level, str, str], list[Note]] = {}
    for note in notes:
        same.setdefault((note.level, note.about, note.text), []).append(note)
    result = (
        replace(
            max(own, key=lambda note: note.effect),
            subjects=tuple(dict.fromkeys(name for note in own for name in note.subjects)),
            details=tuple(dict.fromkeys(text for note in own for text in note.details)),
        )
        for own in same.values()
    )
    return sorted(result, key=lambda note: (LEVELS.index(note.level), -note.effect))


def by_kind(notes: Iterable[Note]) -> list[Kind]:
    """The `merged` notes, as a person is shown them.

    A note ends with its consequence or its remedy. So those whose last sentences differ only in
    numbers and quoted names are of one kind. What was skipped is never folded away.
    """
    kinds: dict[object, list[Note]] = {}
    for note in merged(notes):
        ending = re.sub(r"\d+|'.*?'|\".*?\"", "", re.split(r"\. (?=[A-Z])", note.text)[-1])
        kinds.setdefault(note if note.level == "skipped" else (note.level, ending), []).append(note)
    return [Kind(first, tuple(others)) for first, *others in kinds.values()]


def listing(names: Iterable[str], most: int = 8) -> str:
    """Names joined by commas, with a count in place of a long tail."""
    items = list(names)
    rest = f" and {len(items) - most} more" if len(items) > most + 1 else ""
    return ", ".join(items[:most] if rest else items) + rest


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 gate" and "1,200 gates"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
