"""How the CPU and the GPU group events: into strata, and into the bins of the one-pass sweep.

Strata are disjoint sets, such as the events that lie in the same gates. Sums of features add, so
each event is embedded once, and a gate is a sum of strata.

The embedding at σ is the Fourier transform, at 1/σ, of the histogram of uᵀx. Each event is shared
between its two nearest bins, which multiplies the transform by a known sinc² and leaves an error
of at most (bin/σ)²/12.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..arrays import Bools, Floats, Ints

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


# Bins on each side of the centre. Events that could fall further out are embedded directly.
REACH = 4096
# Keeps the error, (bin/σ)²/12, below 0.34%.
_BINS_PER_SIGMA = 5
# Bins left free at each end, for rounding and for an event's second bin.
_MARGIN = 8
# Positions are fixed-point numbers, and a bin is one int64, so that an event costs one exact
# addition: the high bits count events, and the low bits add up how far past the edge they lie.
FRACTION_BITS, COUNT_BIT = 12, 30
STEPS, ONE_EVENT = 1 << FRACTION_BITS, 1 << COUNT_BIT
MOST_EVENTS = ONE_EVENT // STEPS
# A histogram costs about as much as this many direct passes.
DIRECT_PASSES = 3
# Bins fine enough for the smallest bandwidth must still reach well past the largest.
_WIDEST_BAND = 64


def bin_width(sigmas: Floats) -> float:
    """The bin that keeps the error below 0.34% at the smallest bandwidth."""
    return float(sigmas.min()) / _BINS_PER_SIGMA


def safe_radius(directions: Floats) -> float:
    """The distance from the centre, in bins, within which every projection lands in a bin."""
    return (REACH - _MARGIN) / float(np.linalg.norm(directions, axis=1).max())


def bands(sigmas: Floats) -> Iterator[Ints]:
    """Indices of the bandwidths that can share one histogram: one group for an ordinary grid."""
    level = np.floor(np.log(sigmas.max() / sigmas) / np.log(_WIDEST_BAND))
    for value in np.unique(level):
        yield np.flatnonzero(level == value)


@lru_cache(maxsize=4)
def fourier_table(sigmas: tuple[float, ...]) -> Floats:
    """Cosine and sine (2 × sigmas × REACH) of the bins from the centre outwards, over sinc²."""
    step = bin_width(np.array(sigmas)) / np.array(sigmas)[:, None]
    phases = step * np.arange(REACH)
    table = np.stack([np.cos(phases), np.sin(phases)]) / np.sinc(step / (2 * np.pi)) ** 2
    return table.astype(np.float32)


def robust_centre(events: Floats) -> Floats:
    """A point amid the events that far outliers do not move: the median of a few dozen."""
    few = np.sort(events[:: 1 + len(events) // MEDIAN_EVENTS], axis=0)
    return few[len(few) // 2]


def to_steps(block: Floats, width: float, radius: float) -> tuple[Floats, Bools]:
    """Turn float32 events, in place, into fixed-point steps from their centre.

    Returns that centre, and which events lie within ``radius`` bins of this ``width`` from it.
    """
    centre = robust_centre(block)
    with np.errstate(over="ignore", invalid="ignore"):
        block -= centre
        block *= np.float32(STEPS / width)
        return centre, np.einsum("ij,ij->i", block, block) <= (radius * STEPS) ** 2
