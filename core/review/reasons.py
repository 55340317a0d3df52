"""Say in a cytometrist's words how a gate departs from the references' vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..transfer import GatedSample
from .disagreement import Disagreement
from .quantiles import MEDIAN

MISPLACED = 0.75
"""With this share of its events disputed, a gate lies on other cells altogether."""
ONE_EDGE = 0.6
"""With this share of the lost events beyond one edge, the gate is cut off there."""
HALF = (0.4, 0.6)
"""A loss between these shares is called a cut at the median."""
LEAST_WIDTH, FURTHEST = 0.1, 4
"""Departures are in widths of the gate plus this, and stop here, so no one marker swamps all."""
TIE_BREAK = 0.05
"""Between markers beyond which as many events are lost, the one that differs more is named."""
NEARLY_ALL, REPEATS_PARENT = 0.9, 0.8
"""Of gates that hold nearly all of the events the deepest is named, unless it fills its parent."""
LIKELY = 0.25
"""An event looks like each gate with this much of the vote, as gates can overlap or be close."""
SURE_EVENTS, SURE_VOTE = 5, 0.97
"""With this many events that all references dispute, those decide which gate is named."""
_DESCRIBING_EVENTS = 500


class Reason(NamedTuple):
    """One side of a disagreement: its share of the events, its words, and the markers they name."""

    share: float
    words: str
    markers: Sequence[int]


@dataclass(frozen=True)
class Reasons:
    """A disagreement, and the names of the markers in which to speak of it."""

    found: Disagreement
    markers: Sequence[str]

    @property
    def sample(self) -> GatedSample:
        return self.found.sample

    def excess(self, gate: int) -> Reason:
        """What the gate holds and should not."""
        claimed, weights = self.found.votes > LIKELY, self.sample.weights
        rows = self._told(gate, claimed)
        share = weights[rows].sum() / max(weights @ self._held(gate), 1)
        if not rows.any():
            return Reason(0, "", ())
        contrast = self._contrast(rows, self.found.expected[gate])
        order = _clearest(contrast)
        how = self._high_or_low(contrast, order)
        other = self._home(gate, rows, claimed)
        name = self.found.hierarchy.names[gate]
        if share >= MISPLACED:
            looks = f"looks like {other}, not {name}" if other else f"does not look like {name}"
            return Reason(share, f"{looks}: {how}", order)
        looks = f"looks like {other}" if other else "lies outside the usual gate"
        return Reason(share, f"{_about(share)} of it {looks}: {how} there", order)

    def loss(self, gate: int) -> Reason:
        """What the gate lacks."""
        rows = self.found.lost(gate)
        if not rows.any():
            return Reason(0, "", ())
        events, weights = self.sample.events[rows], self.sample.weights[rows]
        kept = self.sample.weights @ (self._held(gate) & ~self.found.extra(gate))
        share = weights.sum() / (weights.sum() + kept)
        name = self.found.hierarchy.names[gate]
        if not self.sample.membership[gate].any():
            count = f"{float(f'{weights.sum():.1g}'):,.0f}"
            words = f"about {count} events outside it look like {name}"
            return Reason(share, f"empty, though {words}", ())

        levels = self.found.own[gate]
        past = np.array([weights @ (events < levels[:, 0]), weights @ (events > levels[:, -1])])
        past /= weights.sum()
        contrast = self._contrast(rows, levels)
        order = _by_size(past.max(axis=0) + TIE_BREAK * np.abs(contrast))[:1]
        side, marker = ("below", "above")[past[:, order[0]].argmax()], self.markers[order[0]]
        if past[:, order[0]].max() < ONE_EDGE:
            order = _clearest(contrast)
            how = self._high_or_low(contrast, order)
            words = f"leaves out {_about(share)} of the events that look like {name}: {how} there"
        elif HALF[0] <= share <= HALF[1]:
            words = f"cut off {side} the median of {marker}"
        else:
            end = "low" if side == "below" else "high"
            words = f"cut off at {end} {marker}, leaving out {_about(share)} of the population"
        # A gate that overlaps this one anyway has not taken its events.
        members = self.sample.members
        apart = ~members[members[:, gate] & (self.sample.sizes >= SURE_EVENTS)].any(axis=0)
        other = self._home(gate, rows, (self.sample.membership.T & apart).T)
        return Reason(share, words + (f" (now in {other})" if other else ""), order)

    def defining_markers(self, gate: int, *, voted: bool) -> tuple[int, ...]:
        """Markers in the order in which they set the gate apart from the rest of its parent."""
        parent = self._parents[gate]
        rest = ~self.sample.membership[gate] & (self.sample.membership[parent] | (parent < 0))
        if not rest.any():
            return tuple(range(len(self.markers)))
        rows = np.flatnonzero(rest)[:: 1 + np.count_nonzero(rest) // _DESCRIBING_EVENTS]
        levels = (self.found.expected if voted else self.found.own)[gate]
        apart = self.sample.weights[rows] @ np.abs(self._departures(rows, levels))
        return _by_size(np.fmax(apart, 0))

    @cached_property
    def _parents(self) -> Ints:
        return self.found.hierarchy.parents_among(self.sample.drawn)

    def _held(self, gate: int) -> Bools:
        return self.sample.membership[gate] & (self.found.judged[gate] > 0)

    def _told(self, gate: int, holds: Bools) -> Bools:
        """The extra events; only the sure ones, if they belong elsewhere than the rest."""
        rows = self.found.extra(gate)
        clear = rows & (self.found.against[gate] > SURE_VOTE)
        if clear.sum() < SURE_EVENTS:
            return rows
        home = self._home(gate, clear, holds)
        return clear if home and home != self._home(gate, rows, holds) else rows

    def _departures(self, rows: Bools | Ints, levels: Floats) -> Floats:
        """How far each of these events lies above a gate's median, in units of the gate's width."""
        width = levels[:, -2] - levels[:, 1] + LEAST_WIDTH
        return ((self.sample.events[rows] - levels[:, MEDIAN]) / width).clip(-FURTHEST, FURTHEST)

    def _contrast(self, rows: Bools, levels: Floats) -> Floats:
        return np.average(self._departures(rows, levels), axis=0, weights=self.sample.weights[rows])

    def _high_or_low(self, contrast: Floats, named: tuple[int, ...]) -> str:
        names = [self.markers[marker] for marker in named]
        levels = ["high" if contrast[marker] > 0 else "low" for marker in named]
        if len(named) == 2 and levels[0] == levels[1]:
            return f"{names[0]} and {names[1]} are {levels[0]}"
        return " and ".join(f"{n} is {level}" for n, level in zip(names, levels, strict=True))

    def _home(self, gate: int, rows: Bools, holds: Bools) -> str:
        """The deepest gate, outside this one's lineage, that holds most of these events."""
        weights = self.sample.weights[rows]
        shares = holds[:, rows] @ weights / weights.sum()
        within = self.found.hierarchy.within
        shares[within[gate] | within[:, gate]] = shares[gate] = 0
        # This sample may have drawn it within a gate that the cohort's tree has elsewhere.
        parent = self._parents[gate]
        if parent >= 0 and self.sample.counts[parent]:
            members = self.sample.members
            shares[members[members[:, parent]].all(axis=0)] = 0
        if shares.max() < 0.5:
            return ""
        nearly_all = shares >= max(0.5, NEARLY_ALL * shares.max())
        # A gate that adds nothing to its parent, such as its negative quadrant, is not named.
        sizes = np.maximum(self.sample.counts, 1)
        parents = self.found.hierarchy.parents
        repeats = (parents >= 0) & nearly_all[parents] & (sizes > REPEATS_PARENT * sizes[parents])
        rank = np.where(nearly_all & ~repeats, within.sum(axis=1) + shares, -1)
        return self.found.hierarchy.names[int(rank.argmax())]


def _by_size(values: Floats) -> tuple[int, ...]:
    return tuple(np.argsort(-np.abs(values), kind="stable").tolist())


def _clearest(contrast: Floats) -> tuple[int, ...]:
    """The marker that differs most, and the next if it differs half as much."""
    return tuple(
        m for m in _by_size(contrast)[:2] if abs(contrast[m]) >= np.abs(contrast).max() / 2
    )


def _about(share: float) -> str:
    percent = 100 * share
    if percent >= 95:
        return "nearly all"
    return f"about {5 * round(percent / 5) if percent >= 10 else max(round(percent), 1)}%"
