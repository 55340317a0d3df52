"""What every file of events offers, whatever its format."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from ..arrays import Floats
from ..cytometry.channels import Channel

MAX_CHANNELS = 10_000
_BLOCK = 1 << 16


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


def blocks(start: int, stop: int) -> list[tuple[int, int]]:
    """Ranges of rows that are small enough to stay in the processor's cache."""
    return [(first, min(first + _BLOCK, stop)) for first in range(start, stop, _BLOCK)]
