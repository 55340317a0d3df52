"""Events grouped into strata: disjoint sets, such as the events that lie in the same gates.

Sums of features add, so each event is embedded once, and a gate is a sum of strata.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints

# Enough evenly spaced events for a median that outliers do not move, and few enough to be free.
MEDIAN_EVENTS = 48


@dataclass(frozen=True)
class Strata:
    """Float32 events. Stratum ``s`` holds the rows ``order[bounds[s] : bounds[s + 1]]``."""

    events: Floats
    order: Ints
    bounds: Ints

    @classmethod
    def of(cls, events: Floats, strata: Ints, n_strata: int) -> "Strata":
        """Group the events by their stratum; those of stratum −1 are left out."""
        if events.ndim != 2 or strata.shape != events.shape[:1]:
            raise ValueError(f"Strata of shape {strata.shape} do not fit events {events.shape}.")
        if len(strata) and not -1 <= strata.min() <= strata.max() < n_strata:
            raise ValueError(f"Strata must lie between -1 and {n_strata - 1}.")
        # numpy sorts 16-bit keys by radix, several times faster than wider ones.
        keys = strata.astype(np.int16 if n_strata < 2**15 else np.int64)
        order = np.argsort(keys, kind="stable")
        bounds = np.searchsorted(keys[order], np.arange(n_strata + 1, dtype=keys.dtype))
        with np.errstate(over="ignore"):
            return cls(np.ascontiguousarray(events, dtype=np.float32), order, bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def typical_size(self) -> float:
        """The median over a few finite events of their largest absolute value; 0 without any."""
        rows = self.order[self.bounds[0] :]
        sizes = np.sort(np.abs(self.events[rows[:: 1 + len(rows) // MEDIAN_EVENTS]]).max(axis=1))
        sizes = sizes[np.isfinite(sizes)]
        return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0.0

    def pieces(self, size: int) -> Iterator[tuple[int, Ints]]:
        """Each stratum that has events, and their rows in near-equal pieces of at most ``size``."""
        for stratum in np.flatnonzero(np.diff(self.bounds)):
            for rows in split(self.order[self.bounds[stratum] : self.bounds[stratum + 1]], size):
                yield int(stratum), rows


def split(rows: Ints, size: int) -> list[Ints]:
    """Near-equal pieces of at most ``size`` rows."""
    return [rows] if len(rows) <= size else np.array_split(rows, -(-len(rows) // size))
