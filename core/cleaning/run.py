"""Checking one run: its unsteady stretches, and the curves that show them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from .embedding import Embedding, distances, embed_windows
from .faults import LEAST_EVENTS, Faults, explain, find_faults
from .windows import BINS, Read, Windows, sum_windows

QUARTILES = (0.25, 0.5, 0.75)
_MOST_POINTS, _LEAST_POINT = 256, 100  # Points of a curve, and the events in each.
_SORTED_SHARE, _SORTED_DISTANCE = 0.25, 1.5
"""A file without a clock, of which this share lies this far from the rest, is sorted by population.
Populations lie about 2 apart; faults that large and that long are rare."""
_PILED_SHARE, _LEAST_PILED = 0.01, 10  # At least this many events at one top value are reported.


@dataclass(frozen=True)
class Stretch:
    """Events ``first`` to ``last`` of a file, counted from 0 and both included."""

    first: int
    last: int
    marker: str = ""
    reason: str = ""

    @property
    def size(self) -> int:
        return self.last - self.first + 1


@dataclass(frozen=True)
class RunCheck:
    """What was found in one run.

    Attributes
    ----------
    stretches
        The unsteady ones, in order. None are sought unless the events are ``in_order``.
    warnings, notes
        Sentences on what needs attention, and on what was assumed.
    piled
        Each marker's number of events at its highest value.
    bounds, times
        Event numbers from 0 to the run's length, and the time at each; empty without a clock.
    points
        The places in ``bounds`` between which each point of the curves lies.
    quartiles
        Points x markers x `QUARTILES`, each as a rank from 0 to 1 among all the run's events.
    ranks, edges
        Markers x (`BINS` + 1): some ranks, and the value that each stands for.
    unsteadiness
        Each marker's root mean square distance from its mean over the run.
    """

    markers: Sequence[str]
    stretches: Sequence[Stretch]
    in_order: bool
    warnings: Sequence[str]
    notes: Sequence[str]
    piled: Ints
    bounds: Ints
    times: Floats
    points: Ints
    quartiles: Floats
    ranks: Floats
    edges: Floats
    unsteadiness: Floats

    @property
    def n_events(self) -> int:
        return int(self.bounds[-1])

    def time_of(self, event: float) -> float:
        """When an event was measured; NaN without a clock."""
        return float(np.interp(event, self.bounds, self.times)) if len(self.times) else np.nan


def check_run(read: Read, n_events: int, columns: Mapping[str, int], time: int | None) -> RunCheck:
    """Find the stretches of a run in which the instrument was not steady.

    ``read(start, stop)`` gives events x channels; ``n_events`` is at least 1. No transform
    is needed, as only ranks count. ``columns`` holds the channel of each marker to watch, and
    ``time`` that of the clock, if there is one.
    """
    markers = list(columns)
    windows = sum_windows(read, n_events, list(columns.values()), time)
    embedding = embed_windows(windows)
    in_order, stretches = windows.in_order, []
    if in_order and n_events >= LEAST_EVENTS:
        faults = find_faults(windows, embedding)
        # A file sorted by population has no clock, or one that starts again with each of them.
        clocked = windows.times is not None and not windows.restarts
        in_order = clocked or not _looks_sorted(windows, embedding, faults)
        for start, stop in faults.spans.tolist() if in_order else ():
            why = explain(windows, embedding, faults.steady, slice(start, stop), markers)
            first, end = windows.bounds[[start, stop]].tolist()
            stretches.append(Stretch(first, end - 1, *why))

    step = max(-(-len(windows.sizes) // _MOST_POINTS), -(-_LEAST_POINT // windows.sizes[0]))
    starts = np.arange(0, max(len(windows.sizes) - step // 2, 1), step)
    events = np.add.reduceat(windows.sizes, starts)
    means = np.add.reduceat(embedding.means * windows.sizes[:, None, None], starts)
    apart = distances(means / events[:, None, None], events)
    ranks = np.pad(windows.counts.sum(axis=0).cumsum(axis=1), ((0, 0), (1, 0))) / n_events
    return RunCheck(
        markers=markers,
        stretches=stretches,
        in_order=in_order,
        warnings=_warnings(windows, markers, stretches, in_order=in_order),
        notes=_notes(windows, embedding, markers, in_order=in_order),
        piled=windows.at_highest,
        bounds=windows.bounds,
        times=np.empty(0) if windows.times is None else windows.times,
        points=np.append(starts, len(windows.sizes)),
        quartiles=_quartiles(np.add.reduceat(windows.counts, starts), ranks),
        ranks=ranks,
        edges=windows.edges,
        unsteadiness=np.sqrt((apart**2).mean(axis=0)),
    )


def mostly_unsteady(stretches: Sequence[Stretch], n_events: int) -> bool:
    """Whether so much departs that nothing says which part of the run is right."""
    return 2 * sum(stretch.size for stretch in stretches) > n_events


def _looks_sorted(windows: Windows, embedding: Embedding, faults: Faults) -> bool:
    reference = embedding.means[faults.steady].mean(axis=0)
    apart = distances(embedding.means - reference, windows.sizes).max(axis=1)
    return bool((apart > _SORTED_DISTANCE).mean() > _SORTED_SHARE)


def _quartiles(counts: Ints, ranks: Floats) -> Floats:
    """From histograms (points x markers x bins), in which events lie evenly within a bin."""
    below = counts.cumsum(axis=2)
    wanted = below[..., -1:] * np.array(QUARTILES)
    bins = (below[..., None, :] < wanted[..., None]).sum(axis=-1).clip(max=BINS - 1)
    inside, passed = (np.take_along_axis(own, bins, axis=2) for own in (counts, below))
    marker = np.arange(counts.shape[1])[:, None]
    low, high = ranks[marker, bins], ranks[marker, bins + 1]
    return np.asarray(high - (high - low) * (passed - wanted) / np.maximum(inside, 1), np.float32)


def _warnings(
    windows: Windows, markers: Sequence[str], stretches: Sequence[Stretch], *, in_order: bool
) -> list[str]:
    found, n_events = [], int(windows.bounds[-1])
    if not in_order:
        why = "they seem sorted by population" if windows.in_order else "their times are mixed"
        found.append(
            f"The events are not in the order of acquisition ({why}), so faults in time cannot be "
            "found. Clean the file that the instrument wrote."
        )
    elif n_events < LEAST_EVENTS:
        found.append(f"Under {LEAST_EVENTS} events are too few to find faults in time.")
    if mostly_unsteady(stretches, n_events):
        found.append(
            "Over half of the run is unsteady, so the part that is proposed may be the good one. "
            "It is removed only with this sample chosen alone: look at it first."
        )
    least = max(_PILED_SHARE * n_events, _LEAST_PILED)
    piled = [
        f"{marker} ({count / n_events:.1%})"
        for marker, count in zip(markers, windows.at_highest.tolist(), strict=True)
        if least <= count < n_events
    ]
    if piled:
        found.append(f"Events are piled at the upper limit of {', '.join(piled)}. They are kept.")
    return found


def _notes(
    windows: Windows, embedding: Embedding, markers: Sequence[str], *, in_order: bool
) -> list[str]:
    found = []
    if in_order and windows.times is None:
        found.append("No time channel runs, so the order of the events stands for time.")
    if in_order and windows.restarts:
        found.append(
            "The clock starts again during the run. It is read as wrapping around, and times "
            "count on. If the file joins several runs, clean each of them instead."
        )
    if counters := [m for m, counts in zip(markers, embedding.counters, strict=True) if counts]:
        found.append(f"Not watched, as it follows the event number: {', '.join(counters)}.")
    return found
