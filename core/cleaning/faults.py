"""The stretches of a run whose signal or flow rate is not steady, and why, in plain words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..cytometry.markers import is_scatter
from .embedding import FREQUENCIES, Embedding, beyond_chance, distances
from .segments import departure_length, segment
from .windows import Windows

LEAST_EVENTS = 500
"""A shorter run has too few events to tell its steady part."""
_LEAST_DISTANCE, _LEAST_IF_COSTLY = 0.2, 0.3
"""In standard deviations. A smaller change is left in, however sure it is. The second holds where
30% of the run or more would go: many events are not given up for a slight change."""
_WANDER_FACTOR, _MOST_DISTANCE = 3.0, 0.8
"""The run's ordinary wandering, times this factor, is added to that distance, up to 0.8."""
_WANDER_BLOCKS, _LEAST_BLOCK = 60, 200  # The blocks of events between which wandering is measured.
_RATE_FACTOR = 2.0
"""A flow rate that is this many times faster or slower than usual is a fault."""
_RATE_SIGMAS = 6.0
_LEAST_RATE_EVENTS = 100  # Instruments stamp events in bursts, so the rate of fewer means nothing.
_LONGEST_WINDOW = 4  # Times the median: a pause does not count as time spent in any state.
_SHORTEST = 2  # Windows in a fault.
_REACH = 3  # How far from a fault its onset is looked for, in lengths of the fault's outer part.
_LEAST_GAP = 0.2  # Two faults are one if the gap is under this share of the shorter one.


@dataclass(frozen=True)
class Faults:
    """What was found in a run, and the windows that are taken for its ``steady`` state.

    ``spans`` is faults x 2: each one's first window, and the window after its last.
    """

    spans: Ints
    steady: Bools


def find_faults(windows: Windows, embedding: Embedding) -> Faults:
    """Cut the run into segments, find the steady state, and mark what departs from it."""
    sizes, means = windows.sizes, embedding.means
    cuts = segment(embedding.both(means), sizes, beyond_chance, _SHORTEST)
    lengths, events = np.diff(cuts), np.add.reduceat(sizes, cuts[:-1])
    centres = np.add.reduceat(means * sizes[:, None, None], cuts[:-1]) / events[:, None, None]
    usual = _usual_segments(centres, events, np.add.reduceat(_weights(windows), cuts[:-1]))
    steady = np.repeat(usual, lengths)
    reference = np.average(centres[usual], axis=0, weights=events[usual])

    effective = 1 / (1 / events + 1 / events[usual].sum())
    differences = centres - reference
    standard = embedding.both(differences) * np.sqrt(effective)[:, None]
    sure = beyond_chance(standard, events / events.sum()) > 1
    departures = distances(differences, effective).max(axis=1) * (sure & ~usual)
    whitened = embedding.whitened(means - reference).reshape(len(means), -1)

    def projected(part: slice) -> Floats:
        difference = np.average(means[part], axis=0, weights=sizes[part]) - reference
        return whitened @ embedding.direction(difference, sizes[part].sum()).ravel()

    marked = _with_onsets(cuts, departures > _LEAST_DISTANCE, projected, sizes[0])
    # How much must depart to count depends on what is left of the run after this first look.
    wander = _wander(means, sizes[0], ~marked)
    least = np.clip(marked.mean(), _LEAST_DISTANCE, _LEAST_IF_COSTLY) + _WANDER_FACTOR * wander
    least = min(least, _MOST_DISTANCE)
    if least > _LEAST_DISTANCE:
        marked = _with_onsets(cuts, departures > least, projected, sizes[0])
    marked |= _rate_faults(windows, steady & ~marked)
    spans = _joined(runs_of(marked))
    return Faults(spans, steady & ~marked if (steady & ~marked).any() else steady)


def runs_of(flags: Bools) -> Ints:
    """Runs x 2: the first place of each run of true flags, and the place after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _weights(windows: Windows) -> Floats:
    """Events and time count alike, since a surge holds many events and a clog lasts long."""
    weights = windows.sizes / windows.bounds[-1]
    if windows.times is None:
        return weights
    durations = np.diff(windows.times)
    durations = np.minimum(durations, _LONGEST_WINDOW * np.median(durations[durations > 0]))
    return weights + durations / durations.sum()


def _usual_segments(centres: Floats, events: Ints, weights: Floats) -> Bools:
    """The heaviest group of segments that lie near one of them."""

    def near(one: int) -> Bools:
        apart = distances(centres - centres[one], 1 / (1 / events + 1 / events[one]))
        return apart.max(axis=1) < _LEAST_DISTANCE

    return max(map(near, np.argsort(-weights)[:16]), key=lambda group: weights[group].sum())


def _wander(means: Floats, size: int, steady: Bools) -> float:
    """How far the least steady marker moves in the ordinary course of the run, beyond its noise."""
    length = max(len(means) // _WANDER_BLOCKS, -(-_LEAST_BLOCK // size))
    noise = FREQUENCIES / (length * size)

    def blocks(own: Floats) -> Floats:
        return own[: len(own) // length * length].reshape(-1, length, *own.shape[1:]).mean(axis=1)

    calm, every = blocks(means[steady]), blocks(means)
    if len(calm) < 4:
        return 0.0
    spread = calm.var(axis=0, ddof=1).sum(axis=1).max()
    steps = np.median((np.diff(every, axis=0) ** 2).sum(axis=2), axis=0).max() / 2
    # Less a few standard errors, so that a steady run's wander is zero.
    margin = 1 + 3.5 * np.sqrt(2 / FREQUENCIES / len(calm))
    return float(np.sqrt(max(max(spread, steps) - noise * margin, 0)))


def _rate_faults(windows: Windows, steady: Bools) -> Bools:
    none = np.zeros(len(steady), np.bool_)
    if windows.times is None or not steady.any():
        return none
    sizes, per_tick = windows.sizes, windows.bounds[-1] / windows.ticks
    length = int(np.ceil(max(_LEAST_RATE_EVENTS, 2 * per_tick) / sizes[0]))
    starts = np.arange(0, len(sizes) - length + 1, length)
    if len(starts) < 8:
        return none
    bounds = np.append(starts, len(sizes))
    events, durations = np.diff(windows.bounds[bounds]), np.diff(windows.times[bounds])
    if not (durations > 0).any():
        return none
    slowness = np.log(np.maximum(durations, durations[durations > 0].min()) / events)
    slowness -= np.median(np.repeat(slowness, np.diff(bounds))[steady])
    # One event's standard deviation is 1 if events arrive at random, and more if in bursts.
    spread = max(1.05 * float(np.median(np.abs(np.diff(slowness)))) * np.sqrt(events[0]), 1)
    cuts = segment(slowness[:, None] / spread, events, lambda z: np.abs(z[..., 0]) / _RATE_SIGMAS)
    levels = np.add.reduceat(slowness, cuts[:-1]) / np.diff(cuts)
    marked = _with_onsets(
        cuts,
        np.abs(levels) > np.log(_RATE_FACTOR),
        lambda part: np.sign(slowness[part].mean()) * slowness / spread,
        events[0],
    )
    return np.repeat(marked, np.diff(bounds))


def _with_onsets(
    cuts: Ints, faulty: Bools, projected: Callable[[slice], Floats], size: int
) -> Bools:
    """The windows of the faulty segments, with each outer edge moved to where the fault sets in.

    ``projected`` gives every window's departure in the direction of that of some windows.
    """
    marked, runs = np.zeros(cuts[-1], np.bool_), runs_of(faulty)
    free = np.concatenate([[0], cuts[runs].ravel(), cuts[-1:]])
    for number, (first, stop) in enumerate(runs):
        start, end = cuts[first], cuts[stop]
        head, tail = slice(start, cuts[first + 1]), slice(cuts[stop - 1], end)
        if start > 0:
            limit = max(free[2 * number], start - _REACH * (head.stop - start))
            start = head.stop - departure_length(projected(head)[limit : head.stop][::-1], size)
        if end < cuts[-1]:
            limit = min(free[2 * number + 3], end + _REACH * (end - tail.start))
            end = tail.start + departure_length(projected(tail)[tail.start : limit], size)
        marked[start:end] = True
    return marked


def _joined(spans: Ints) -> Ints:
    """Faults with only a moment between them are one."""
    joined: list[list[int]] = []
    for start, stop in spans.tolist():
        before = joined[-1] if joined else None
        shorter = min(stop - start, before[1] - before[0]) if before else 0
        if before and start - before[1] <= max(_LEAST_GAP * shorter, _SHORTEST):
            before[1] = stop
        else:
            joined.append([start, stop])
    return np.array(joined, np.intp).reshape(-1, 2)


FLOW_RATE = "flow rate"
"""What stands for the marker of a stretch in which only the rate changes."""
_NOTABLE_DISTANCE = 0.15  # A marker that moves less is not named.
_NOTABLE_RATE = 1.5  # Nor is a rate within this factor of the usual one.
_SHORT_SHARE = 0.25  # A start-up or a burst is at most this share of a run.
_DRIFT_GROWTH = 2.0  # In a drift, the second half departs this many times as far as the first.


def explain(
    windows: Windows, embedding: Embedding, steady: Bools, span: slice, markers: Sequence[str]
) -> tuple[str, str]:
    """The marker that departs most in a span of windows, and a sentence on what happened."""
    sizes, means = windows.sizes, embedding.means
    reference = np.average(means[steady], axis=0, weights=sizes[steady])
    departures = means[span] - reference
    difference = np.average(departures, axis=0, weights=sizes[span])
    apart = distances(difference, sizes[span].sum())
    rate = _relative_rate(windows, span, steady)
    place = int(apart.argmax())
    # A marker's first feature falls as its values rise, and its second rises as they spread.
    lower = difference[:, 0] > np.linalg.norm(difference[:, 1:], axis=1) / 2
    scatter = np.array([is_scatter(name) for name in markers]) & lower & (apart > 0.7 * apart.max())
    short = sizes[span].sum() <= _SHORT_SHARE * sizes.sum()

    changes = []
    if apart[place] >= _NOTABLE_DISTANCE or not _is_notable(rate):
        changes.append(_signal(markers, place, difference[place], apart))
    if _is_notable(rate):
        changes.append(f"the flow rate is {rate:.2g} times the usual")
    if span.start == 0 and short:
        kind = "Unsteady start"
    elif rate < 1 / _NOTABLE_RATE:
        kind = "Clog or slow flow"
    elif rate > _NOTABLE_RATE:
        kind = "Surge"
    elif short and scatter.any():
        kind = "Bubble or debris"
    else:
        kind = "Drift" if _drifts(departures[:, place] @ difference[place]) else "Shift"
    marker = markers[place] if changes[0].startswith(markers[place]) else FLOW_RATE
    return marker, f"{kind}: {'; '.join(changes)}"


def _is_notable(rate: float) -> bool:
    return bool(rate > _NOTABLE_RATE or rate < 1 / _NOTABLE_RATE)


def _relative_rate(windows: Windows, span: slice, steady: Bools) -> float:
    """The span's flow rate over the usual one; NaN where the clock does not tell."""
    if windows.times is None:
        return np.nan
    durations = np.diff(windows.times)
    own = durations[span].sum() / windows.sizes[span].sum()
    usual = np.median((durations / windows.sizes)[steady])
    return float(usual / own) if own > 0 and usual > 0 else np.nan


def _signal(markers: Sequence[str], place: int, difference: Floats, apart: Floats) -> str:
    level, spread = difference[:2]
    if abs(level) >= np.linalg.norm(difference[1:]) / 2:
        change = "is lower" if level > 0 else "is higher"
    elif abs(spread) >= np.linalg.norm(difference[2:]):
        change = "is more spread out" if spread > 0 else "is less spread out"
    else:
        change = "has another shape"
    others = int((apart >= max(apart[place] / 2, _NOTABLE_DISTANCE)).sum()) - 1
    more = f", and {others} other marker{'s move' if others > 1 else ' moves'}"
    return f"{markers[place]} {change}{more * (others > 0)}"


def _drifts(departures: Floats) -> bool:
    first, second = (half.mean() for half in np.array_split(np.repeat(departures, 2), 2))
    return bool(max(first, second) > _DRIFT_GROWTH * min(first, second))
