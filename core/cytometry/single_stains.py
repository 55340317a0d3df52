"""Spillover from single-stain controls.

A dye's spillover is the light that its brightest events have in each detector, beyond that of
unstained events, as a share of their light in its own detector. The brightest events are often
large cells that glow by themselves, so each is compared with unstained events of its own scatter,
not with the tube's median.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from ..arrays import Bools, Floats

_BRIGHT_SHARE = 0.03  # of a control: small enough for a dye that few cells take up
_LEAST_BRIGHT = 20  # events, for a median
_NEIGHBOURS = 10  # unstained events whose median is one bright event's background
_LEAST_SEPARATION = 5  # robust standard deviations between a bright event and its background
# Unstained events that lie this many times further off in scatter than the control's own dim
# events are of another kind, as cells are beside beads.
_OTHER_KIND = 4
# A dye may be brighter in a neighbour's detector than in its own, but not twice as bright.
_LEAST_OWN_SIGNAL = 0.5
_BROAD_SHARE, _BROAD_DETECTORS = 0.25, 3  # a glow has this share of its peak in as many detectors
_SAME_SPECTRUM = 0.97  # the cosine
MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Tube:
    """A control's uncompensated events, without those at a detector's limit.

    ``light`` is events × detectors, and ``scatter`` events × scatter channels, if there are any.
    """

    light: Floats
    scatter: Floats


def brightness(stained: Tube, unstained: Tube | None) -> Floats:
    """For each detector, how far the control's brightest events exceed the unstained tube's."""

    def top(light: Floats) -> Floats:
        return np.quantile(light, 1 - _BRIGHT_SHARE / 2, axis=0)

    background = np.median(stained.light, axis=0) if unstained is None else top(unstained.light)
    return np.maximum(top(stained.light) - background, 0)


def only_glow(signals: Floats, tubes: Sequence[Tube]) -> Bools:
    """For each control, whether its `brightness` has the broad spectrum of the background.

    Such a tube's brightest events are cells that glow by themselves.
    """
    background = np.maximum(np.min([np.quantile(t.light, 0.25, axis=0) for t in tubes], axis=0), 0)
    broad = (signals > _BROAD_SHARE * signals.max(axis=1, keepdims=True)).sum(axis=1)
    lengths = np.linalg.norm(signals, axis=1) * np.linalg.norm(background)
    alike = signals @ background > _SAME_SPECTRUM * lengths
    return alike & (broad >= _BROAD_DETECTORS) & (len(tubes) > 1)


def assign_detectors(signals: Floats, named: Bools) -> list[int | None]:
    """The detector of each control, or None for one whose detector another control serves.

    Parameters
    ----------
    signals
        Controls × detectors, from `brightness`.
    named
        Controls × detectors: whether the control's name gives that detector or its marker.
    """
    peaks = np.maximum(signals.max(axis=1, keepdims=True), np.finfo(float).tiny)
    shares = signals / peaks
    plausible = shares >= _LEAST_OWN_SIGNAL
    # A name outweighs the signal. Of two controls for one detector, the brighter is taken.
    merit = plausible * (shares + named + 1e-3 * peaks / peaks.max())
    chosen = dict(zip(*linear_sum_assignment(merit, maximize=True), strict=True))
    return [
        int(chosen[row]) if row in chosen and plausible[row, chosen[row]] else None
        for row in range(len(signals))
    ]


def dye_spillover(stained: Tube, detector: int, unstained: Tube | None) -> Floats | None:
    """One row of the spillover matrix, or None if the control has too few bright events.

    Parameters
    ----------
    stained
        The single stain.
    detector
        The column of its dye's own detector, where the row is 1.
    unstained
        Without it, or if it is of another kind, the control's dimmer half is the background.
    """
    order = np.argsort(stained.light[:, detector], kind="stable")
    if len(order) < 2 * _LEAST_BRIGHT:
        return None
    bright = order[-max(int(_BRIGHT_SHARE * len(order)), _LEAST_BRIGHT) :]
    dim = order[: len(order) // 2]
    negative = Tube(stained.light[dim], stained.scatter[dim])
    background, distance = _background(stained.scatter[bright], negative)
    if unstained is not None:
        theirs, their_distance = _background(stained.scatter[bright], unstained)
        if their_distance <= _OTHER_KIND * distance:
            background, negative = theirs, unstained
    own = negative.light[:, detector]
    noise = MAD_TO_SD * np.median(np.abs(own - np.median(own)))
    light = stained.light[bright] - background
    light = light[light[:, detector] > _LEAST_SEPARATION * noise]
    return np.median(light / light[:, [detector]], axis=0) if len(light) >= _LEAST_BRIGHT else None


def _background(scatter: Floats, negative: Tube) -> tuple[Floats, float]:
    """For each event, the light of negative events like it; and how far off those typically are."""
    if not scatter.shape[1]:
        return np.median(negative.light, axis=0), 0.0
    tree = KDTree(np.arcsinh(negative.scatter))
    ranks = np.arange(1, min(_NEIGHBOURS, len(negative.light)) + 1)
    distances, rows = tree.query(np.arcsinh(scatter), ranks)
    return np.median(negative.light[rows], axis=1), float(np.median(distances))
