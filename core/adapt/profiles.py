"""How far each side of a reference's gates must move to lie the same way in another sample.

The density across a side is compared by the slope of its logarithm. A population that has grown or
shrunk keeps its slopes, so it moves no gate; one that is brighter or dimmer takes them along.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Bools, Floats
from ..kernels import kernel
from .borders import TOUCH, Borders

STEP = 1 / 150
"""The width of a profile's bins."""
_SHIFTS, _SIGHT = 45, 60
"""In bins: the furthest that a side moves, and the furthest that it looks."""
PLACES = np.arange(-_SHIFTS - _SIGHT, _SHIFTS + _SIGHT + 1) * STEP
"""The distance of each bin of a profile from its side."""
_MOVES, _SEEN = PLACES[_SIGHT:-_SIGHT], slice(_SHIFTS, -_SHIFTS)
_STRAY = 0.3  # events in every bin, so that a single one makes no peak
_HIDDEN = 0.6  # of the way from a side to its peak
_LEAST_PEAK = 0.03  # of the highest: a lower bump is noise
_MARGIN, _STRAY_SHARE, _SOME = 0.03, 0.01, 20
"""A side only closes a gate if, of at least the last many events, this share lies so near it."""
_IMAGE_BINS, _IMAGE_RANGE = 52, (-0.04, 1.04)

# Density profiles. Lengths are shares of a plot's width.
_BANDWIDTH = 0.02
"""The smoothing of a profile: about the width of a negative peak."""
_FLOOR = 0.01
"""A density below this share of an even one counts as empty, so stray events pull nothing."""
_STEEPEST = 30.0
"""Slopes of the log density saturate here, so that one sharp peak does not decide alone."""
_WINDOW = 0.1
_NEAR_SHARE = 0.3
"""Two profiles are compared within this distance of a side, or within that which holds this
share of the events that face it."""
_STRIP_SHARE = 0.4
"""The say of the events that face a side. The rest is that of all the parent's events."""

# How far a side moves.
_TEMPERATURE = 0.3
"""A shift is e times less likely for each such share by which it fits worse than the best."""
_LEAST_MISMATCH = 0.003
"""What sampling alone leaves between the profiles of two runs of one specimen."""
_HALF_EVIDENCE = 60.0
"""With this many events, the profiles have half their say."""
_DRIFT_REACH = 0.07
"""The usual drift of a whole sample, for each unit of Hellinger distance from the reference."""
_SIDE_REACH = 0.17
"""The same for one side of a gate, beyond that drift."""
_FREEDOM = 4.0
"""The degrees of freedom of both: another detector or antibody moves a gate much further."""
_SLACK = 0.01
"""People leave a gate where it is for a small shift: one of this size is made by half."""
TAIL_SHARE = 0.05
"""A side with less of the parent than this beyond it is a threshold on a peak's tail."""
_PEAK_REACH = 0.13
"""That peak is looked for this far from where the drift would take it."""
_TAIL_REACH = 0.025
"""How far such a side usually moves from its peak, as when the peak is wider."""


@dataclass(frozen=True)
class PlotEvents:
    """A sample on one plot, in shares of the plot's width.

    Attributes
    ----------
    points, weights
        Some of the parent's events (events × 2), and how many events each stands for.
    everything
        Events of the whole sample, evenly drawn, which show its drift.
    outside
        Which of those are not in the parent: the other populations.
    """

    points: Floats
    weights: Floats
    everything: Floats
    outside: Bools

    @cached_property
    def image(self) -> Floats:
        """The square root of the parent's density."""
        low, high = _IMAGE_RANGE
        bins = ((self.points - low) / (high - low) * _IMAGE_BINS).clip(0, _IMAGE_BINS - 1)
        places = bins.astype(int) @ (_IMAGE_BINS, 1)
        counts = np.bincount(places, self.weights, _IMAGE_BINS**2).reshape(_IMAGE_BINS, -1)
        shares = counts / max(self.weights.sum(), 1e-9)
        return np.sqrt(scipy.ndimage.gaussian_filter(shares, 1)).ravel()

    @cached_property
    def others(self) -> "PlotEvents":
        """The same plot of the events outside the parent."""
        points = self.everything[self.outside]
        return replace(self, points=points, weights=np.ones(len(points)))

    def distance(self, other: "PlotEvents") -> float:
        """The Hellinger distance between the two plots, from 0 to 1."""
        return float(np.sqrt(max(1 - float(self.image @ other.image), 0)))

    def profiles(self, borders: Borders, shift: Floats, margin: float = 2 * TOUCH) -> Floats:
        """2 × sides × `PLACES`: the events that face each side, and all the parent's events.

        ``shift`` moves each side along itself, and ``margin`` lengthens it at both ends.
        """
        tangents = borders.normals[:, ::-1] * (-1, 1)
        spans = np.sort(np.einsum("sed,sd->se", borders.ends + shift, tangents), axis=1)
        levels = (borders.ends[:, 0] * borders.normals).sum(axis=1)
        weights = self.weights * len(self.weights) / max(self.weights.sum(), 1e-9)
        return _count(
            self.points, weights, borders.normals, levels, spans + np.array([-margin, margin])
        )

    @cached_property
    def marginals(self) -> Floats:
        """2 × `PLACES`: the whole sample on each axis, about the middle of the plot."""
        weights, spans = np.ones(len(self.everything)), np.zeros((2, 2))
        return _count(self.everything, weights, np.eye(2), np.full(2, 0.5), spans)[1]


@dataclass(frozen=True)
class Movement:
    """For each side: how far it moves outwards, the spread of that, and its say from 0 to 1."""

    offsets: Floats
    spreads: Floats
    weights: Floats


def side_movement(borders: Borders, reference: PlotEvents, target: PlotEvents) -> Movement:
    """Match the density across each of a reference's sides with the target's.

    The offset is a posterior mean. Its prior is centred on the drift of the whole sample, which is
    therefore all that a side in an empty region, or on an even smear, follows.
    """
    drift = sample_drift(reference, target)
    ours, theirs = reference.profiles(borders, np.zeros(2)), target.profiles(borders, drift)
    windows, expected = _windows(ours[0]), borders.normals @ drift
    enclosing = encloses(ours[0]) & (borders.shared == 0)
    tails, peaks, sight = _tails(ours, theirs, enclosing, expected)
    windows = np.where(tails[:, None] * PLACES[_SEEN] > sight[:, None], 0, windows)
    seen = (np.array([ours, theirs])[..., _SEEN] * windows).sum(axis=3) + 1
    events = 1 / (1 / seen).sum(axis=0)
    evidence = events / (events + _HALF_EVIDENCE)
    strip = _STRIP_SHARE * evidence[0, :, None]
    facing, overall = _mismatches(ours, theirs, windows)
    reach = _SIDE_REACH * reference.distance(target) + STEP / 2
    priors = np.where(
        tails[:, None] != 0,
        _tail_prior(peaks, min(reach, _TAIL_REACH)),
        _prior(expected, reach),
    )
    mismatch = strip * facing + (1 - strip) * overall
    offsets, spreads = _posterior(mismatch, evidence[1], priors)
    offsets *= offsets**2 / (offsets**2 + _SLACK**2)
    offsets = np.where(enclosing & (tails == 0), _clear_of(theirs[0], offsets), offsets)
    return Movement(offsets, spreads, 0.1 + 0.9 * evidence[0])


def sample_drift(reference: PlotEvents, target: PlotEvents) -> Floats:
    """The shift of the whole sample on each of the plot's axes."""
    ours, theirs = reference.marginals, target.marginals
    smooth = scipy.ndimage.gaussian_filter1d(np.array([ours, theirs]), 1.5)
    shares = smooth / smooth.sum(axis=2, keepdims=True).clip(min=1e-9)
    distances = np.sqrt((1 - np.sqrt(shares.prod(axis=0)).sum(axis=1)).clip(min=0))
    mismatch = _mismatches(ours, theirs, np.ones(2 * _SIGHT + 1))
    events = min(len(reference.everything), len(target.everything))
    evidence = np.full(2, events / (events + _HALF_EVIDENCE))
    reach = _DRIFT_REACH * distances[:, None] + STEP / 2
    return _posterior(mismatch, evidence, _prior(np.zeros(2), reach))[0]


def _windows(facing: Floats) -> Floats:
    """Sides × bins. A side looks further the further it lies from the events that face it."""
    middle = len(PLACES) // 2
    within = (facing[:, middle:] + facing[:, middle::-1]).cumsum(axis=1)
    gaps = (within < _NEAR_SHARE * within[:, -1:]).sum(axis=1) * STEP
    return np.exp(-0.5 * (PLACES[_SEEN] / np.maximum(gaps, _WINDOW)[:, None]) ** 2)


def _tails(
    ours: Floats, theirs: Floats, enclosing: Bools, expected: Floats
) -> tuple[Floats, Floats, Floats]:
    """The sides that cut off only a tail of the reference's events, and how their peak has moved.

    A population may appear beyond such a side, whose far slope looks just like that of the peak.
    So the side keeps to the target's nearest peak. An ``enclosing`` side belongs to the last peak
    that faces it, and any other to the plot's highest.

    Returns
    -------
    For each side: 1 if the tail is outside, -1 if it is inside, or 0; the peak's shift; and how
    far towards the tail to look. One that has grown hides the peak's near slope, which is left out.
    """
    counts = np.array([np.where(enclosing[:, None], *both) for both in (ours, theirs)])
    smooth = scipy.ndimage.gaussian_filter1d(counts, width := _BANDWIDTH / STEP)
    tops = smooth == scipy.ndimage.maximum_filter1d(smooth, 2 * round(width) + 1)
    tops &= smooth > _LEAST_PEAK * smooth.max(axis=2, keepdims=True) + _STRAY
    own = np.where(enclosing[:, None], tops[0] * (PLACES + 1), smooth[0]).argmax(axis=1)
    shifts = PLACES - PLACES[own, None]
    # A peak that is still in its place has not drifted, whatever the sample seems to have done.
    gaps = np.where(np.abs(shifts) < _MARGIN, 0, np.abs(shifts - expected[:, None]))
    gaps = np.where(tops[1], gaps, np.inf)
    peaks = shifts[np.arange(len(shifts)), gaps.argmin(axis=1)]
    found = gaps.min(axis=1) < _PEAK_REACH
    beyond = np.array([0 * peaks, peaks])[..., None] < PLACES
    before, after = (counts * beyond).sum(axis=2) / counts.sum(axis=2).clip(min=1e-9)
    tails = found * ((before < TAIL_SHARE) * 1.0 - (before > 1 - TAIL_SHARE))
    grown = tails * (after - before) > TAIL_SHARE / 2
    return tails, peaks, np.where(grown, -_HIDDEN * np.abs(PLACES[own]), np.inf)


def encloses(facing: Floats) -> Bools:
    """Which sides were drawn well outside all the events, only to close the gate."""
    total = facing.sum(axis=1)
    return (facing[:, PLACES > -_MARGIN].sum(axis=1) <= _STRAY_SHARE * total) & (total > _SOME)


def _clear_of(facing: Floats, offsets: Floats) -> Floats:
    """The offsets, taken outwards to the end of any population that they would cut through."""
    smooth = scipy.ndimage.gaussian_filter1d(facing, _BANDWIDTH / STEP)
    empty = smooth <= _STRAY_SHARE * smooth.max(axis=1, keepdims=True) + _STRAY / 2
    ends = empty & (offsets[:, None] - STEP / 2 <= PLACES)
    first = PLACES[ends.argmax(axis=1)]
    return np.where(ends.any(axis=1) & (first > offsets + STEP), first + _MARGIN / 2, offsets)


def _slopes(profiles: Floats) -> Floats:
    smooth = scipy.ndimage.gaussian_filter1d(profiles, _BANDWIDTH / STEP)
    floor = _FLOOR * STEP * profiles.sum(axis=-1, keepdims=True) + _STRAY
    return np.tanh(np.gradient(np.log(smooth + floor), STEP, axis=-1) / _STEEPEST)


def _mismatches(ours: Floats, theirs: Floats, window: Floats) -> Floats:
    """... × shifts: the mean squared difference of the slopes within the window."""
    own, other = _slopes(np.array([ours, theirs]))
    window, own = window / window.sum(axis=-1, keepdims=True), own[..., _SEEN]
    shifted, squares = (sliding_window_view(x, own.shape[-1], axis=-1) for x in (other, other**2))
    products = np.einsum("...mw,...w->...m", shifted, own * window)
    return (
        np.einsum("...mw,...w->...m", squares, window)
        - 2 * products
        + (own**2 * window).sum(axis=-1, keepdims=True)
    )


def _prior(centres: Floats, reach: Floats | float) -> Floats:
    """The log of Student's density of each shift."""
    return -(_FREEDOM + 1) / 2 * np.log1p(((_MOVES - centres[:, None]) / reach) ** 2 / _FREEDOM)


def _tail_prior(centres: Floats, reach: float) -> Floats:
    """As `_prior`, for a side that no likeness may take far from its peak."""
    distances = np.abs(_MOVES - centres[:, None]) / reach
    return np.where(distances < 3, -0.5 * distances**2, -np.inf)


def _posterior(mismatch: Floats, evidence: Floats, priors: Floats) -> tuple[Floats, Floats]:
    """The mean and spread of each row's shift. Where even the best fits badly, the prior rules."""
    best = np.where(np.isfinite(priors), mismatch, np.inf).min(axis=1)
    scale = _TEMPERATURE * (best + _LEAST_MISMATCH)
    logs = priors - mismatch * (evidence / scale)[:, None]
    chances = np.exp(logs - logs.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    means = chances @ _MOVES
    return means, np.sqrt((chances @ _MOVES**2 - means**2).clip(min=0))


def _count(
    points: Floats, weights: Floats, normals: Floats, levels: Floats, spans: Floats
) -> Floats:
    counts = np.zeros((2, len(normals), len(PLACES)))
    arrays = (points, weights, normals, levels + PLACES[0] - STEP / 2, spans)
    points, weights, normals, starts, spans = (np.ascontiguousarray(a, float) for a in arrays)
    _fill(points, weights, normals, starts, spans, counts)
    return counts


@kernel()
def _fill(
    points: Floats, weights: Floats, normals: Floats, starts: Floats, spans: Floats, counts: Floats
) -> None:
    for side in range(len(normals)):
        a, b, low, high = normals[side, 0], normals[side, 1], spans[side, 0], spans[side, 1]
        for i in range(len(points)):
            place = (a * points[i, 0] + b * points[i, 1] - starts[side]) * (1 / STEP)
            if 0 <= place < counts.shape[2]:
                along = a * points[i, 1] - b * points[i, 0]
                counts[0, side, int(place)] += weights[i] * ((low <= along) & (along <= high))
                counts[1, side, int(place)] += weights[i]
