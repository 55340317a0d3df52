"""A hierarchy of two-dimensional gates that gives a sample's labels.

Thresholds part the labels as a decision tree does, except that a label is never split. Each label
then gets further gates, as in Hypergate (Becht et al., 2019), while they raise its F1.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..agreement import f1
from ..arrays import Bools, Floats, Ints

_BINS, _RANGE = 200, (-0.5, 1.5)
_MOST_CLEANING, _LEAST_GAIN = 4, 0.004
"""A label gets at most this many gates of its own, each of which adds this much to its F1."""
_OWN_SHAPE = 100  # events of a label: fewer do not show its outline
_OWN_THRESHOLD, _CLEAR_GAIN = 20, 0.08  # so many show one bound, if it adds this much to F1
_KEPT = 0.9  # of a rare label's events, by a gate that it borrows
_IDLE = 0.002  # of the gain: a bound that adds less is left open
_HEDGE = 0.02  # of a bound's whole gain: any place this near to the best is as good
_SIDES = np.array([(1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)], float)
_SIDES /= np.hypot(*_SIDES.T)[:, None]
"""The outward directions of a rectangle's sides, then those that make it an octagon."""
_REACH = 1.0  # from the middle of the scale: where an open side of a polygon is closed


@dataclass(frozen=True)
class Labelled:
    """Scaled events × markers, each one's label (-1 for none), and the events it stands for."""

    events: Floats
    labels: Ints
    weights: Floats

    def where(self, keep: Bools) -> "Labelled":
        return Labelled(self.events[keep], self.labels[keep], self.weights[keep])


@dataclass(frozen=True)
class Cut:
    """A convex gate on two markers: how far it reaches from the middle towards each of `_SIDES`."""

    markers: tuple[int, int]
    reaches: Floats

    def holds(self, events: Floats) -> Bools:
        return np.all(_projections(events, self.markers) < self.reaches[:, None], axis=0)

    def bounds(self) -> Floats | None:
        """Low and high × the two markers, if it is a rectangle."""
        if np.isfinite(self.reaches[4:]).any():
            return None
        return 0.5 + np.array([-self.reaches[2:4], self.reaches[:2]])

    def corners(self) -> Floats:
        reaches = np.minimum(self.reaches, _REACH * np.abs(_SIDES).sum(axis=1))
        corners = _REACH * np.array([(-1.0, -1.0), (1, -1), (1, 1), (-1, 1)])
        for side, reach in zip(_SIDES, reaches, strict=True):
            beyond, kept = corners @ side - reach, []
            for a in range(len(corners)):
                b = (a + 1) % len(corners)
                kept += [corners[a]] if beyond[a] <= 0 else []
                if beyond[a] * beyond[b] < 0:
                    share = beyond[a] / (beyond[a] - beyond[b])
                    kept.append(corners[a] + share * (corners[b] - corners[a]))
            corners = np.array(kept) if len(kept) > 2 else corners
        return corners + 0.5


@dataclass(frozen=True)
class Leaf:
    """One label, and the gates that part it from what else is left."""

    label: int
    cuts: tuple[Cut, ...]


@dataclass(frozen=True)
class Split:
    """A threshold on one marker, with the labels below and above it."""

    marker: int
    threshold: float
    below: "Split | Leaf"
    above: "Split | Leaf"


@dataclass(frozen=True)
class LearntGate:
    """``parent`` is a place among the gates or -1; ``label`` is -1 for a gate on the way."""

    parent: int
    cut: Cut
    label: int


def learn_tree(data: Labelled) -> Split | Leaf:
    """The tree for the labels that occur in ``data``, of which there is at least one."""
    totals = np.bincount(data.labels + 1, data.weights)[1:].astype(float)
    return _grow(data, np.flatnonzero(totals).tolist(), totals)


def refit_tree(node: Split | Leaf, data: Labelled) -> Split | Leaf:
    """The same tree, with its bounds fitted to one sample that has enough events for them."""
    if isinstance(node, Leaf):
        return Leaf(node.label, _refit_cuts(node, data))
    values = data.events[:, node.marker]
    sides = [np.isin(data.labels, _labels(child)) for child in (node.below, node.above)]
    if min(map(np.count_nonzero, sides)) >= _OWN_SHAPE // 4:
        gains = data.weights * (sides[0].astype(float) - sides[1])
        best = _best_bound(values - 0.5, gains) + 0.5
        node = replace(node, threshold=best if np.isfinite(best) else node.threshold)
    low = values < node.threshold
    below, above = refit_tree(node.below, data.where(low)), refit_tree(node.above, data.where(~low))
    return replace(node, below=below, above=above)


def tree_gates(tree: Split | Leaf, markers: int) -> list[LearntGate]:
    """The tree as gates, parents first. Successive thresholds on two markers make one plot."""
    gates: list[LearntGate] = []

    def add(node: Split | Leaf, parent: int) -> None:
        plot = _plot_markers(node, markers) if isinstance(node, Split) else (0, 0)
        for reaches, end in _boxes(node, plot, np.full(len(_SIDES), np.inf)):
            cuts = [Cut(plot, reaches)] if end is not node else []
            cuts += end.cuts if isinstance(end, Leaf) else ()
            label, above = end.label if isinstance(end, Leaf) else -1, parent
            for cut in cuts:
                gates.append(LearntGate(above, cut, label if cut is cuts[-1] else -1))
                above = len(gates) - 1
            if isinstance(end, Split):
                add(end, above)

    add(tree, -1)
    return gates


def _plot_markers(node: Split, markers: int) -> tuple[int, int]:
    pending: list[Split | Leaf] = [node]
    for one in pending:
        if isinstance(one, Split):
            if one.marker != node.marker:
                return node.marker, one.marker
            pending += [one.below, one.above]
    return node.marker, (node.marker + 1) % markers


def _boxes(
    node: Split | Leaf, plot: tuple[int, int], reaches: Floats
) -> Iterator[tuple[Floats, Split | Leaf]]:
    if isinstance(node, Leaf) or node.marker not in plot:
        yield reaches, node
        return
    axis, reach = plot.index(node.marker), node.threshold - 0.5
    for child, side, bound in ((node.below, axis, reach), (node.above, axis + 2, -reach)):
        own = reaches.copy()
        own[side] = min(own[side], bound)
        yield from _boxes(child, plot, own)


def _leaves(node: Split | Leaf) -> list[Leaf]:
    return [node] if isinstance(node, Leaf) else _leaves(node.below) + _leaves(node.above)


def _labels(node: Split | Leaf) -> list[int]:
    return [leaf.label for leaf in _leaves(node)]


def _grow(data: Labelled, labels: Sequence[int], totals: Floats) -> Split | Leaf:
    if len(labels) == 1:
        alone = np.count_nonzero(totals) == 1
        if not alone and np.count_nonzero(data.labels == labels[0]) < _OWN_SHAPE:
            return Leaf(labels[0], ())
        return Leaf(labels[0], _clean(data, labels[0], totals[labels[0]], at_least=int(alone)))
    marker, threshold, lower = _best_split(data, labels)
    low = data.events[:, marker] < threshold
    below = _grow(data.where(low), [a for a, b in zip(labels, lower, strict=True) if b], totals)
    above = _grow(
        data.where(~low), [a for a, b in zip(labels, lower, strict=True) if not b], totals
    )
    below = _borrowing(below, above, marker, data.where(low), totals)
    return Split(
        marker, threshold, below, _borrowing(above, below, marker, data.where(~low), totals)
    )


def _borrowing(
    node: Split | Leaf, neighbour: Split | Leaf, marker: int, data: Labelled, totals: Floats
) -> Split | Leaf:
    """A label with too few events to draw around takes those gates of its neighbour that suit it.

    Gates that hugged its few events would cut it off in a sample where it has grown.
    """
    if not isinstance(node, Leaf) or np.count_nonzero(data.labels == node.label) >= _OWN_SHAPE:
        return node
    cuts, true = list[Cut](), data.labels == node.label
    weights, total = data.weights, totals[node.label]
    for cut in (cut for leaf in _leaves(neighbour) for cut in leaf.cuts):
        # Its bounds on the marker that parts the two say nothing of this label.
        facing = (_SIDES[:, np.equal(cut.markers, marker)] != 0).any(axis=1)
        own = replace(cut, reaches=np.where(facing, np.inf, cut.reaches))
        kept = weights * own.holds(data.events)
        gain = _f1(kept, true, total) - _f1(weights, true, total)
        if gain > _LEAST_GAIN and kept @ true >= _KEPT * (weights @ true):
            cuts, weights = [*cuts, own], kept
    if np.count_nonzero(true) >= _OWN_THRESHOLD:
        cuts += _one_threshold(data.where(weights > 0), node.label, total, marker)
    return Leaf(node.label, tuple(cuts[-_MOST_CLEANING:]))


def _one_threshold(data: Labelled, label: int, total: float, parting: int) -> list[Cut]:
    """A single bound of a rare label's own, if it helps by more than its few events could feign."""
    markers, open_sides = data.events.shape[1], np.full(len(_SIDES), np.inf)
    pairs = ((one, parting) for one in range(markers) if one != parting)
    fits = (
        _ascend(data, label, total, Cut(pair, open_sides), np.array([side]), 2)
        for pair in pairs
        for side in (0, 2)
    )
    score, cut = max(fits, key=lambda fit: fit[0])
    return [cut] if score > _f1(data.weights, data.labels == label, total) + _CLEAR_GAIN else []


def _best_split(data: Labelled, labels: Sequence[int]) -> tuple[int, float, Bools]:
    """The threshold that costs the labels the least share of their events, and who is below it."""
    own = data.where(np.isin(data.labels, labels))
    codes, best = np.searchsorted(labels, own.labels), []
    for marker, values in enumerate(own.events.T):
        counts = np.bincount(codes * _BINS + _bins(values), own.weights, len(labels) * _BINS)
        sums = (counts.reshape(len(labels), _BINS) + 1e-9).cumsum(axis=1)
        below = sums / sums[:, -1:]
        lower = below > 0.5
        lower[below.argmax(axis=0), np.arange(_BINS)] = True
        lower[below.argmin(axis=0), np.arange(_BINS)] = False
        smaller = np.minimum(lower.sum(axis=0), (~lower).sum(axis=0))
        lost = np.where(lower, 1 - below, below).sum(axis=0) + 1e-3
        costs = np.where(smaller > 0, lost / smaller.clip(min=1), np.inf)
        good = np.flatnonzero(costs <= costs.min() * (1 + _HEDGE))
        at = good[len(good) // 2]
        best.append((costs[at], marker, _edge(at + 1), lower[:, at]))
    return min(best, key=lambda found: found[0])[1:]


def _clean(data: Labelled, label: int, total: float, *, at_least: int) -> tuple[Cut, ...]:
    cuts, markers = list[Cut](), range(data.events.shape[1])
    while len(cuts) < _MOST_CLEANING and (data.labels == label).any():
        first = max(markers, key=lambda one: _fit(data, label, total, (one, one), 4, 1)[0])
        fits = (_fit(data, label, total, (first, one), 8, 1) for one in markers if one != first)
        pair = max(fits, key=lambda fit: fit[0], default=(0, Cut((0, 0), _SIDES)))[1].markers
        box, octagon = (_fit(data, label, total, pair, sides, 3) for sides in (4, 8))
        score, cut = octagon if octagon[0] > box[0] + _LEAST_GAIN else box
        before = _f1(data.weights, data.labels == label, total)
        if score < before + _LEAST_GAIN and len(cuts) >= at_least:
            break
        cuts.append(cut)
        data = data.where(cut.holds(data.events))
    return tuple(cuts)


def _refit_cuts(leaf: Leaf, data: Labelled) -> tuple[Cut, ...]:
    if np.count_nonzero(data.labels == leaf.label) < _OWN_SHAPE:
        return leaf.cuts
    cuts, total = list(leaf.cuts), data.weights @ (data.labels == leaf.label)
    for at, cut in enumerate(cuts):
        others = [one.holds(data.events) for one in cuts if one is not cut]
        own = data.where(np.all(others, axis=0)) if others else data
        sides = np.flatnonzero(np.isfinite(cut.reaches))
        found = _ascend(own, leaf.label, total, cut, sides, 2)[1].reaches
        cuts[at] = replace(cut, reaches=np.where(np.isfinite(found), found, cut.reaches))
    return tuple(cuts)


def _fit(
    data: Labelled, label: int, total: float, markers: tuple[int, int], sides: int, rounds: int
) -> tuple[float, Cut]:
    """From the gate that holds nearly all of the label, the one with the best F1 nearby."""
    own, reaches = data.events[data.labels == label], np.full(len(_SIDES), np.inf)
    reaches[:sides] = np.quantile(_projections(own, markers)[:sides], 0.995, axis=1) + 0.01
    return _ascend(data, label, total, Cut(markers, reaches), np.arange(sides), rounds)


def _ascend(
    data: Labelled, label: int, total: float, cut: Cut, sides: Ints, rounds: int
) -> tuple[float, Cut]:
    places, reaches = _projections(data.events, cut.markers), cut.reaches.copy()
    outside, true = places >= reaches[:, None], data.labels == label
    failed = outside.sum(axis=0)
    for side in np.tile(sides, rounds):
        # An event raises F1 if its chance of being the label's is above half of F1.
        score = _f1(data.weights * (failed == 0), true, total)
        failed -= outside[side]
        rows = np.flatnonzero(failed == 0)
        reaches[side] = _best_bound(
            places[side, rows], data.weights[rows] * (true[rows] - score / 2)
        )
        outside[side] = places[side] >= reaches[side]
        failed += outside[side]
    return _f1(data.weights * (failed == 0), true, total), replace(cut, reaches=reaches)


def _best_bound(places: Floats, gains: Floats) -> float:
    """The bound below which the gains add up to the most: mid-way in a gap, or none at all."""
    order = places.argsort()
    places, sums = places[order], np.append(0, gains[order].cumsum())
    good = np.flatnonzero(sums >= sums.max() - 1e-9)
    if sums[-1] >= (1 - _IDLE) * sums.max() or good[0] == 0:
        return np.inf
    return float(places[good[0] - 1] + places[good[-1]]) / 2


def _f1(weights: Floats, true: Bools, total: float) -> float:
    return float(f1(weights @ true, weights.sum(), total))


def _projections(events: Floats, markers: tuple[int, int]) -> Floats:
    return _SIDES @ (events[:, markers].T - 0.5)


def _bins(values: Floats) -> Ints:
    low, high = _RANGE
    return ((values - low) / (high - low) * _BINS).clip(0, _BINS - 1).astype(int)


def _edge(place: int) -> float:
    return _RANGE[0] + (_RANGE[1] - _RANGE[0]) * place / _BINS
