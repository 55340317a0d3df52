"""Spillover from single-stain controls, and what is left of it in a fully stained sample.

A dye's spillover is the light that its brightest events have in each detector, beyond that of
unstained events, as a share of their light in its own detector. The brightest events are often
large cells that glow by themselves, so each is compared with unstained events of its own scatter,
not with the tube's median.

If compensation leaves a share e of a dye in another detector, the events that are negative there
lie on a line of slope e against the dye. Biology seldom does that: it shifts the bright events
as a whole, or spreads them. So a pair is reported only where the negative events' level doubles
each time the dye does. Those constants were chosen on the activation cohort.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import scipy

from ..arrays import Bools, Floats, Ints

_BRIGHT_SHARE = 0.03  # of a control: small enough for a dye that few cells take up
LEAST_BRIGHT = 20  # events, for a median
_NEIGHBOURS = 10  # unstained events whose median is one bright event's background
LEAST_SEPARATION = 5  # robust standard deviations between a bright event and its background
# Unstained events that lie this many times further off in scatter than the control's own dim
# events are of another kind, as cells are beside beads.
OTHER_KIND = 4
# A dye may be brighter in a neighbour's detector than in its own, but not twice as bright.
_LEAST_OWN_SIGNAL = 0.5
_BROAD_SHARE, _BROAD_DETECTORS = 0.25, 3  # a glow has this share of its peak in as many detectors
_SAME_SPECTRUM = 0.97  # the cosine
_LEAST_IONS = 50  # with fewer, a spillover of 1% is mostly counted as none
_MOST_ION_SPILLOVER = 0.15  # isotopes' impurities and oxides stay well below this
MAD_TO_SD = 1.4826
_BRIGHTEST = 0.995  # the quantile at which the bands end, below aggregates and saturated events
# Bands of brightness, each ending at half of the next, in which the slope must be the same. More
# are asked of a rising line, since a falling one has no biological cause.
_BANDS_OVER, _BANDS_UNDER = 2, 3
_LEAST_EVENTS = 40  # in a band
_WINDOW = 0.2  # of a band's events: the narrowest range that holds this many is a mode
_LOWEST = 0.3  # and the negative events' mode starts below this quantile
_LEAST_BRIGHTNESS = 10  # times the spread of the dye's own negative events
_LEAST_ERROR = 0.02  # smaller errors are within those of the single stains themselves
_LARGEST_ERROR = 0.5  # steeper diagonals are two antibodies on one complex, such as CD3 and TCR
_DISAGREEMENT = 0.3  # of the slope, between the bands
_LEAST_SHIFT = 2  # times the spread of the negative events: what the eye sees on a plot
_MOST_DETECTORS = 12  # by which a whole file is judged: those with most spillover
_AS_PREDICTED, _LIKE_THE_MATRIX = 1.3, 2  # the factors within which two slopes agree
_TOP_SHARE, _LEAST_TOP = 0.05, 12  # a dye's brightest events, as a share and as a number
_PLAIN_SPILLOVER = 0.05  # from here on, those events alone show an entry of the matrix
_IN_PROPORTION = 1.15  # the factor within which two detectors tell the same amount of a dye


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
    chosen = dict(zip(*scipy.optimize.linear_sum_assignment(merit, maximize=True), strict=True))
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
    if len(order) < 2 * LEAST_BRIGHT:
        return None
    bright = order[-max(int(_BRIGHT_SHARE * len(order)), LEAST_BRIGHT) :]
    dim = order[: len(order) // 2]
    negative = Tube(stained.light[dim], stained.scatter[dim])
    glow, distance = background(stained.scatter[bright], negative)
    if unstained is not None:
        theirs, their_distance = background(stained.scatter[bright], unstained)
        if their_distance <= OTHER_KIND * distance:
            glow, negative = theirs, unstained
    own = negative.light[:, detector]
    noise = MAD_TO_SD * np.median(np.abs(own - np.median(own)))
    light = stained.light[bright] - glow
    light = light[light[:, detector] > LEAST_SEPARATION * noise]
    return np.median(light / light[:, [detector]], axis=0) if len(light) >= LEAST_BRIGHT else None


def ion_spillover(counts: Floats) -> dict[int, Floats]:
    """The row of each metal's column, from events × channels of pooled single stains.

    An event belongs to the metal of its highest count, unless it has much of a second one.
    """
    second, first = np.sort(counts, axis=1)[:, -2:].T
    single = counts[(first >= _LEAST_IONS) & (second <= _MOST_ION_SPILLOVER * first)]
    metals = single.argmax(axis=1)
    return {
        int(metal): np.maximum(np.median(own / own[:, [metal]], axis=0), 0)
        for metal in np.unique(metals)
        if len(own := single[metals == metal]) >= LEAST_BRIGHT
    }


def background(scatter: Floats, negative: Tube) -> tuple[Floats, float]:
    """For each event, the light of negative events like it; and how far off those typically are."""
    if not scatter.shape[1]:
        return np.median(negative.light, axis=0), 0.0
    tree = scipy.spatial.KDTree(np.arcsinh(negative.scatter))
    ranks = np.arange(1, min(_NEIGHBOURS, len(negative.light)) + 1)
    distances, rows = tree.query(np.arcsinh(scatter), ranks)
    return np.median(negative.light[rows], axis=1), float(np.median(distances))


@dataclass(frozen=True)
class Residual:
    """The column ``dye`` shows in ``detector`` by ``error``: positive if under-compensated.

    ``shift`` is how far that moves the dye's brightest events, in spreads of the negative events.
    """

    dye: int
    detector: int
    error: float
    shift: float


def residual_spillover(events: Floats) -> list[Residual]:
    """The pairs that look wrongly compensated, the most visible first.

    Parameters
    ----------
    events
        Compensated values on the linear scale, of shape (events, fluorescence channels).
    """
    if len(events) < _BANDS_UNDER * _LEAST_EVENTS:
        return []
    level, noise = _negative_mode(events)
    above = events - level
    found = [one for dye in range(events.shape[1]) for one in _of_dye(above, dye, noise[dye])]
    return sorted(found, key=lambda one: -one.shift)


def pairs_compensated_twice(events: Floats, spillover: Floats) -> int:
    """How many pairs the matrix over-compensates by its whole entry, as if it had been applied.

    ``events`` are events × the square matrix's detectors, as the file holds them.
    """
    unmixing = np.linalg.inv(spillover)
    slopes = np.minimum(unmixing / np.diag(unmixing)[:, None], 0)
    twice, once = _pairs_in_brightest(events[np.isfinite(events).all(axis=1)], spillover)
    return max(_pairs_with(slopes, events @ unmixing, _AS_PREDICTED), twice * (twice >= 2 * once))


def _pairs_in_brightest(events: Floats, spillover: Floats) -> tuple[int, int]:
    """The pairs whose spillover a dye's brightest events plainly lack, and those that they have.

    No event holds less than none of a dye. So this needs no line, and a few hundred events do.
    """
    if len(events) < _BANDS_UNDER * _LEAST_EVENTS:
        return 0, 0
    amounts, (level, noise) = events @ np.linalg.inv(spillover), _negative_mode(events)
    twice = once = 0
    for dye, row in enumerate(spillover):
        top = _brightest(amounts[:, dye])
        if np.median(events[top, dye]) - level[dye] <= _LEAST_BRIGHTNESS * noise[dye]:
            continue
        own = np.maximum(amounts[top][:, [dye]], np.finfo(np.float32).eps)
        plain = (row >= _PLAIN_SPILLOVER) & (row * np.median(own) > LEAST_SEPARATION * noise)
        before, after = (np.quantile(v[top] / own, 0.25, axis=0) for v in (events, amounts))
        twice += int((plain & (before < 0.25 * row) & (after < -0.6 * row)).sum())
        once += int((plain & (after > -0.3 * row) & (after < 0.5 * row)).sum())
    return twice, once


def _brightest(values: Floats) -> Ints:
    order = np.argsort(values, kind="stable")[: int(_BRIGHTEST * len(values))]
    return order[-max(int(_TOP_SHARE * len(values)), _LEAST_TOP) :]


def shows_dye(amounts: Floats, row: Floats) -> bool:
    """Whether compensated events hold the light of a dye that has no channel.

    ``row`` is what the dye leaves in each channel. In its brightest events, two channels must tell
    the same amount of it, and no channel less.
    """
    reached = np.flatnonzero(row >= _LEAST_ERROR)
    if len(reached) < 2 or len(amounts) < _BANDS_UNDER * _LEAST_EVENTS:
        return False
    told = amounts[:, reached] / row[reached]
    least, second = np.sort(told[_brightest(told.min(axis=1))], axis=1)[:, :2].T
    spread = np.sort(_negative_mode(told)[1])[0]
    return bool(
        np.median(least) > LEAST_SEPARATION * spread
        and np.median(second) < _IN_PROPORTION * np.median(least)
    )


def pairs_spilled(events: Floats, spillover: Floats) -> int:
    """How many pairs of the events show about the spillover that the matrix would remove."""
    return _pairs_with(np.maximum(spillover, 0), events, _LIKE_THE_MATRIX)


def _pairs_with(slopes: Floats, events: Floats, factor: float) -> int:
    weights = np.abs(slopes).sum(axis=0) + np.abs(slopes).sum(axis=1) - 2 * np.diag(slopes)
    columns = np.argsort(-weights, kind="stable")[:_MOST_DETECTORS]
    return sum(
        bool(1 / factor < slopes[columns[pair.dye], columns[pair.detector]] / pair.error < factor)
        for pair in residual_spillover(events[np.isfinite(events).all(axis=1)][:, columns])
    )


def _of_dye(above: Floats, dye: int, noise: float) -> list[Residual]:
    own = above[:, dye]
    top = float(np.quantile(own, _BRIGHTEST))
    bands = [above[(own > top / 2 ** (k + 1)) & (own <= top / 2**k)] for k in range(_BANDS_UNDER)]
    bands = list(takewhile(lambda band: len(band) >= _LEAST_EVENTS, bands))
    if top <= _LEAST_BRIGHTNESS * noise or len(bands) < _BANDS_OVER:
        return []
    slopes, spreads = np.array([_negative_mode(b / b[:, [dye]]) for b in bands]).swapaxes(0, 1)
    error = slopes[0]
    shift = np.abs(error) / np.maximum(spreads[0], np.finfo(np.float32).eps)
    agree = np.abs(slopes - error) <= _DISAGREEMENT * np.abs(error)
    straight = np.where(
        error < 0, agree[:_BANDS_OVER].all(axis=0), agree.sum(axis=0) == _BANDS_UNDER
    )
    sized = (np.abs(error) >= _LEAST_ERROR) & (error <= _LARGEST_ERROR)
    columns = np.flatnonzero(straight & sized & (shift >= _LEAST_SHIFT))
    return [Residual(dye, int(j), float(error[j]), float(shift[j])) for j in columns]


def _negative_mode(values: Floats) -> tuple[Floats, Floats]:
    """Each column's lowest mode, and the spread of the values below it."""
    ordered = np.sort(values, axis=0)
    width, starts = int(_WINDOW * len(values)), int(_LOWEST * len(values))
    start = (ordered[width : width + starts] - ordered[:starts]).argmin(axis=0)
    middle, columns = start + width // 2, np.arange(values.shape[1])
    mode = ordered[middle, columns]
    # Of the half of a normal distribution below its mode, 32% is beyond one standard deviation.
    return mode, mode - ordered[(0.32 * middle).astype(int), columns]
