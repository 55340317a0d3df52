"""Events grouped by the cell whose sum they go into."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints


@dataclass(frozen=True)
class Cells:
    """Float32 events, of which cell ``c`` holds the rows ``order[bounds[c] : bounds[c + 1]]``."""

    events: Floats
    order: Ints
    bounds: Ints

    @classmethod
    def of(cls, events: Floats, cells: Ints, n_cells: int) -> "Cells":
        """Group the events by their cell; those of cell −1 are left out."""
        if events.ndim != 2 or cells.shape != events.shape[:1]:
            raise ValueError(f"Cells of shape {cells.shape} do not fit events {events.shape}.")
        if len(cells) and not -1 <= cells.min() <= cells.max() < n_cells:
            raise ValueError(f"Cells must lie between -1 and {n_cells - 1}.")
        # numpy sorts 16-bit keys by radix, several times faster than wider ones.
        keys = cells.astype(np.int16 if n_cells < 2**15 else np.int64)
        order = np.argsort(keys, kind="stable")
        bounds = np.searchsorted(keys[order], np.arange(n_cells + 1, dtype=keys.dtype))
        with np.errstate(over="ignore"):
            return cls(np.ascontiguousarray(events, dtype=np.float32), order, bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def typical_size(self) -> float:
        """The largest value of a middling finite event, judged from a few dozen; else 0."""
        rows = self.order[self.bounds[0] :]
        sizes = np.sort(np.abs(self.events[rows[:: 1 + len(rows) // 48]]).max(axis=1))
        sizes = sizes[np.isfinite(sizes)]
        return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0.0

    def pieces(self, size: int) -> Iterator[tuple[int, Ints]]:
        """Each cell that has events and their rows, in near-equal pieces of at most ``size``."""
        for cell in np.flatnonzero(np.diff(self.bounds)):
            for rows in split(self.order[self.bounds[cell] : self.bounds[cell + 1]], size):
                yield int(cell), rows


def split(rows: Ints, size: int) -> list[Ints]:
    """Near-equal pieces of at most ``size`` rows."""
    return [rows] if len(rows) <= size else np.array_split(rows, -(-len(rows) // size))
