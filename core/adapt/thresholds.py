"""A threshold follows the instrument, and not the cells that cross it.

Where no valley shows its place, a response and a drift both look like a shift of the density beside
a threshold. Two witnesses tell them apart: the parent's negative cells, and the negative cells of
the other populations. An instrument moves both, and a response leaves at least one in its place.
"""

import numpy as np
import scipy

from ..arrays import Bools, Floats
from .borders import Borders
from .profiles import PLACES, STEP, TAIL_SHARE, PlotEvents, encloses

_ONE_MARKER = 0.9  # the least cosine between a threshold's normal and an axis
_QUANTILES = np.array([0.1, 0.25])[:, None, None]
"""Negative cells are placed by their dim flank, which weakly positive ones hardly raise."""
_FEWEST = 10  # negative cells; a witness with fewer says nothing
_ERRORS = 3.0
"""A witness has moved only by what exceeds this many standard errors."""
_LEVER = 4.0
"""A threshold moves up to this many times as far: a gain moves bright cells more than dim ones."""
_TAIL_LEVER = 1.3
"""The same for one on the tail of the negative cells, which is hardly brighter than they are."""
_SMOOTHING = 4.0  # in bins
_DIP = 2.0
"""A valley lies this many standard errors below the peaks on both its sides."""


def within_drift(
    offsets: Floats, borders: Borders, reference: PlotEvents, target: PlotEvents
) -> Floats:
    """The sides' offsets, with those of thresholds cut to what the instrument can account for.

    A threshold is a side across one marker that has negative cells below it. One that only closes
    a gate is none, nor is one that lies in a valley in both samples.
    """
    still, upwards = np.zeros(2), borders.normals.sum(axis=1) > 0

    def rising(events: PlotEvents) -> Floats:
        profiles = events.profiles(borders, still)
        return np.where(upwards[:, None], profiles, profiles[..., ::-1])

    ours, theirs = rising(reference), rising(target)
    own = _negatives_shift(ours[1], theirs[1])
    others = _negatives_shift(rising(reference.others)[1], rising(target.others)[1])
    valleys = _in_valley(ours, 0 * offsets) & _in_valley(theirs, np.where(upwards, 1, -1) * offsets)
    negative = ours[1][:, PLACES < 0].sum(axis=1) / ours[1].sum(axis=1).clip(min=1e-9)
    closing = encloses(ours[0]) | (ours[0].sum(axis=1) < _FEWEST)  # or faces no cells at all
    thresholds = (
        (np.abs(borders.normals).max(axis=1) > _ONE_MARKER)
        & (negative > TAIL_SHARE)
        & ~(upwards & closing & (borders.shared == 0))
        & ~valleys.any(axis=0)
    )
    lever = np.where(negative > 1 - TAIL_SHARE, _TAIL_LEVER, _LEVER)
    furthest = np.where(thresholds, lever * np.minimum(own, others), np.inf)
    return offsets.clip(-furthest, furthest)


def _negatives_shift(ours: Floats, theirs: Floats) -> Floats:
    """How far the events below each side have surely moved; infinite where there are too few."""
    below = np.array([ours, theirs])[..., PLACES < 0].cumsum(axis=2)
    events = below[..., -1]
    error = np.sqrt(_QUANTILES * (1 - _QUANTILES) / events.clip(min=1))
    levels = (_QUANTILES + np.multiply.outer([-2, 0, 2], error)) * events
    # The bins that lie below a level, the one that it falls in counted in part.
    counts = np.diff(below, prepend=0).clip(min=1e-9)
    low, place, high = STEP * ((levels[..., None] - below) / counts + 1).clip(0, 1).sum(axis=-1)
    noise = np.linalg.norm(high - low, axis=1) / 4
    shift = (np.abs(place[:, 1] - place[:, 0]) - _ERRORS * noise).max(axis=0)
    return np.where(events.min(axis=0) < _FEWEST, np.inf, shift.clip(min=0))


def _in_valley(profiles: Floats, places: Floats) -> Bools:
    """Whether each side's profiles have a peak on either hand of its place."""
    smooth = scipy.ndimage.gaussian_filter1d(profiles, _SMOOTHING)
    smooth *= 2 * np.sqrt(np.pi) * _SMOOTHING  # events
    beyond = PLACES - places[:, None]
    peak = np.minimum((smooth * (beyond < 0)).max(axis=2), (smooth * (beyond > 0)).max(axis=2))
    here = smooth[:, np.arange(len(places)), np.abs(beyond).argmin(axis=1)]
    return peak - here > _DIP * np.sqrt(peak + here)
