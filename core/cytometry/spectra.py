"""Dyes' spectra from single stains, how alike they are, and the light that they leave unexplained.

A dye's spectrum is the light of its control's positive events beyond that of negative events like
them, with a peak of 1. No detector need be known beforehand: the dye is the direction in which the
control differs most from the negatives, measured in the negatives' own spread. That spread is
widest along the autofluorescence, so cells that only glow are not taken for positives.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from .spillover import LEAST_BRIGHT, LEAST_SEPARATION, MAD_TO_SD, Tube, background

ALIKE = 0.98
"""The cosine from which two dyes are hard to tell apart."""
_MOST_COMPARED = 2000  # events: medians and distances gain little from more
_USUAL = 0.99  # the quantile of brightness above which a negative event counts no more
_SHRINKAGE = 0.05  # of the negatives' covariance towards its diagonal, for tubes of few events
_LEAST_GLOW = 0.5  # robust standard deviations by which unstained cells are above zero
_LEAST_EXCESS = 0.25  # of the usual event's light: less of another colour is no dye
_SAME_COLOUR = 0.9  # the cosine
_TOP_SHARE = 0.02  # of a tube's events: those that are brightest in one detector
# The third direction of a tube's light, as a share of the first. One dye and the glow span two.
_THIRD_DIRECTION = 0.1


@dataclass(frozen=True)
class Spectrum:
    """``light`` has a peak of 1. ``separation`` is in robust standard deviations of negatives."""

    light: Floats
    separation: float


def dye_spectrum(stained: Tube, unstained: Tube | None) -> Spectrum | None:
    """A single stain's spectrum, or None if too few of its events are positive.

    Without ``unstained`` events of the same carrier, the control's own take their place: those of
    the usual colour, if others have much light of another. Otherwise most events are positive,
    and what the brighter ones have more of than the dimmer half is the dye.
    """
    if len(stained.light) < 2 * LEAST_BRIGHT:
        return None
    if unstained is not None:
        return _scaled(*_excess(stained, unstained, LEAST_BRIGHT))
    lengths = np.maximum(np.linalg.norm(stained.light, axis=1), np.finfo(float).tiny)
    usual = np.median(stained.light, axis=0)
    colours = stained.light @ usual / lengths
    # The half of the most usual colour is no fair draw of the negatives, so it only finds them.
    scores, _ = _scores(stained, _lower_half(stained, -colours))
    dim = scores <= max(LEAST_SEPARATION, float(np.quantile(scores, 0.25)))
    light, separation = _excess(
        stained, Tube(stained.light[dim], stained.scatter[dim]), LEAST_BRIGHT
    )
    if not _is_another_dye(np.maximum(light, 0), np.maximum(usual, 0)):
        light, separation = _excess(stained, _lower_half(stained, lengths), 0)
    return _scaled(light, separation)


def _is_another_dye(excess: Floats, usual: Floats) -> bool:
    """Whether light beyond the usual event's is much, of another colour, and narrower than it.

    If it is broader, the usual event has the dye, and the excess is the glow of a few.
    """
    own, whole = np.linalg.norm(excess), np.linalg.norm(usual)
    other = own > _LEAST_EXCESS * whole and excess @ usual <= _SAME_COLOUR * own * whole
    return bool(other and excess.sum() * whole <= usual.sum() * own)


def _excess(stained: Tube, negative: Tube, least: int) -> tuple[Floats, float]:
    """The brighter positives' light beyond their background, and their separation.

    There is no light unless ``least`` events are positive.
    """
    scores, weights = _scores(stained, negative)
    positives = int((scores > LEAST_SEPARATION).sum())
    bright = _spread(np.argsort(-scores, kind="stable")[: max(positives // 2, LEAST_BRIGHT)])
    light = stained.light[bright] - background(stained.scatter[bright], negative)[0]
    amounts = (light @ weights)[:, None]
    if positives < least or not (lit := amounts[:, 0] > 0).any():
        return np.zeros_like(weights), 0.0
    shape = np.median(light[lit] / amounts[lit], axis=0)
    return shape * np.median(amounts[lit]), float(np.median(scores[bright]))


def _scores(stained: Tube, negative: Tube) -> tuple[Floats, Floats]:
    """Each event's dye, in robust standard deviations of the negatives; and `_dye_weights`."""
    weights = _dye_weights(stained.light, negative.light)
    level, noise = _level_and_noise(negative.light @ weights)
    return (stained.light @ weights - level) / noise, weights


def _scaled(light: Floats, separation: float) -> Spectrum | None:
    if light.max() <= -light.min():  # The tube is only darker than its negatives.
        return None
    return Spectrum(np.maximum(light, 0) / light.max(), separation)


def autofluorescence(unstained: Tube) -> Floats | None:
    """The spectrum of unstained cells, or None if their light is lost in the noise."""
    light = np.maximum(np.median(unstained.light, axis=0), 0)
    _, noise = _level_and_noise(unstained.light[:, light.argmax()])
    return light / light.max() if light.max() > _LEAST_GLOW * noise else None


def remoteness(tube: Tube, other: Tube) -> float:
    """How many times further a tube's events lie, in scatter, from the other's than from its own.

    It is about 1 for two tubes of one carrier, and where there is no scatter to judge by.
    """
    asked, count = _spread(tube.scatter[::2]), min(len(tube.light) // 2, len(other.light))
    if not (count and tube.scatter.shape[1]):
        return 1.0
    theirs, own = (
        background(asked, Tube(some[:count], some[:count]))[1]
        for some in (_spread(other.scatter), _spread(tube.scatter[1::2]))
    )
    return theirs / own if own else 1.0


def has_one_dye(light: Floats) -> bool:
    """Whether a tube's events differ only in how much they have of one dye and of their glow."""
    if len(light) < 2 * LEAST_BRIGHT:
        return False
    count = max(int(_TOP_SHARE * len(light)), LEAST_BRIGHT)
    tops = np.argpartition(-light, count, axis=0)[:count]
    strengths = np.linalg.svd([np.median(light[own], axis=0) for own in tops.T], compute_uv=False)
    return len(strengths) < 3 or bool(strengths[2] < _THIRD_DIRECTION * strengths[0])


def similarity(spectra: Floats) -> Floats:
    """Dyes × dyes: the cosine between two spectra."""
    units = spectra / np.linalg.norm(spectra, axis=1, keepdims=True)
    return np.minimum(units @ units.T, 1)


def residuals(light: Floats, spectra: Floats) -> Floats:
    """Events × detectors: the light that no mixture of the spectra accounts for."""
    return light - light @ np.linalg.pinv(spectra) @ spectra


def _dye_weights(stained: Floats, negative: Floats) -> Floats:
    """The detectors' weights that tell the stained events from the negative ones best."""
    level = np.median(negative, axis=0)
    usual = _capped(negative - level, round((1 - _USUAL) * len(negative)))
    covariance = usual.T @ usual / len(usual)
    variances = np.diag(covariance) + 1e-9 * (np.trace(covariance) or 1)
    sizes, axes = np.linalg.eigh(covariance + _SHRINKAGE * np.diag(variances))
    whitening = axes / np.sqrt(sizes)
    events = _capped((stained - level) @ whitening, LEAST_BRIGHT)
    direction = np.linalg.eigh(events.T @ events)[1][:, -1]
    return whitening @ direction * np.sign(np.sum((events @ direction) ** 3))


def _capped(events: Floats, count: int) -> Floats:
    """With the ``count`` longest as long as the next, so that a few aggregates decide nothing."""
    lengths = np.linalg.norm(events, axis=1)
    cap = np.sort(lengths)[-1 - count]
    return events * np.minimum(cap / np.maximum(lengths, np.finfo(float).tiny), 1)[:, None]


def _lower_half(tube: Tube, values: Floats) -> Tube:
    rows = np.argsort(values, kind="stable")[: len(values) // 2]
    return Tube(tube.light[rows], tube.scatter[rows])


def _level_and_noise(values: Floats) -> tuple[float, float]:
    level = float(np.median(values))
    return level, float(MAD_TO_SD * np.median(np.abs(values - level))) or 1.0


def _spread(rows: NDArray[Any]) -> NDArray[Any]:
    return rows[:: len(rows) // _MOST_COMPARED + 1]
