"""Pairs of channels that look over- or under-compensated, in a fully stained sample.

If compensation leaves a share e of a dye in another detector, the events that are negative there
lie on a line of slope e against the dye. Biology seldom does that: it shifts the bright events
as a whole, or spreads them. So a pair is reported only where the negative events' level doubles
each time the dye does. The constants were chosen on the activation cohort.
"""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from ..arrays import Floats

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
    return _pairs_with(slopes, events @ unmixing, _AS_PREDICTED)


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
