"""What every file of events offers, whatever its format."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..arrays import Floats

MAX_CHANNELS = 10_000


@dataclass(frozen=True)
class Channel:
    """One column of events.

    Attributes
    ----------
    name
        The detector (``$PnN``), unique within its sample.
    label
        The stain (``$PnS``), or ``""``.
    range
        The top of the scale, in the linear units of the values that are read.
    """

    name: str
    label: str = ""
    range: float = 262144.0


class EventSource(Protocol):
    """A sample's events on disk. It pickles cheaply and holds no open file."""

    @property
    def path(self) -> Path: ...

    @property
    def channels(self) -> tuple[Channel, ...]: ...

    @property
    def n_events(self) -> int: ...

    @property
    def keywords(self) -> Mapping[str, str]:
        """FCS keywords, with upper-case keys; empty for a table."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What was repaired or assumed."""

    def read(self, start: int, stop: int) -> Floats:
        """A new array of events x channels: linear scale, uncompensated, NaN rows kept."""


def unique_names(names: Iterable[str]) -> list[str]:
    """The names, with ``(2)``, ``(3)``... after those that came before."""
    given = list(names)
    taken = set(given)
    repeats: dict[str, int] = {}
    unique = []
    for name in given:
        told_apart = name
        if name in repeats:
            while told_apart in taken:
                repeats[name] += 1
                told_apart = f"{name} ({repeats[name]})"
            taken.add(told_apart)
        repeats.setdefault(name, 1)
        unique.append(told_apart)
    return unique
