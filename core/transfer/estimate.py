"""The default method's proportions: the sums of the transfer, with intervals from its errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import scipy

from ..arrays import Floats
from .model import Probabilities, Transfer
from .reference import OUTSIDE, UNGATED
from .validation import is_beyond
from .voting import Vote, angle

LEVEL = 0.9
NORMAL = NormalDist().inv_cdf(0.5 + LEVEL / 2)
# A population's own errors count for half of its width once this many samples were held out.
POOLING = 15
INDEPENDENT_POPULATIONS = 3
"""The errors of one sample's populations go together: at most this many count as independent."""
FEWEST_ERRORS = 4
"""Fewer held-out errors give no interval."""
UNTESTED_WIDTH = 1.5
"""The half-width, in units of `_error_scale`, where no trial resembles the real estimate."""
UNEXPLAINED_SHARE = 0.01
"""Cells unlike any reference's are reported from this share on."""
LOST_SHARE = 0.3
"""With this share of the cells unexplained, the references have not been fitted to the sample."""
BY_SPREAD, BY_DISTANCE, LEAST_ERROR = 0.5, 0.05, 0.006
"""How an error grows with the voters' disagreement and their distance, as an angle."""


def half_widths(scores: Sequence[Floats], independent: int) -> Floats | None:
    """For each population, the size that 90% of new errors stay below; None if too few are known.

    Parameters
    ----------
    scores
        One row of absolute errors for each held-out sample, NaN where the truth is unknown.
    independent
        How many patients or batches those samples come from. With few, the size of the errors is
        itself uncertain, and Student's t widens the interval accordingly.
    """
    errors = np.array(scores, dtype=float)
    known = np.isfinite(errors)
    if independent < 2 or known.sum() < FEWEST_ERRORS:
        return None
    errors = np.where(known, errors, 0)
    typical = errors.sum() / known.sum() + 1e-12
    totals, counts = errors.sum(axis=0) + POOLING * typical, known.sum(axis=0) + POOLING
    ratios = (errors / ((totals - errors) / (counts - 1)))[known]
    freedom = (independent - 1) * np.clip(errors.shape[1] - 1, 1, INDEPENDENT_POPULATIONS)
    allowance = scipy.special.stdtrit(freedom, 0.5 + LEVEL / 2) / NORMAL
    return np.quantile(ratios, LEVEL) * allowance * totals / counts


def limits(proportions: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """The interval whose half-width is the given angle."""
    centre = angle(proportions)
    low, high = (np.sin(np.clip(centre + side, 0, np.pi / 2)) ** 2 for side in (-widths, widths))
    return np.minimum(low, proportions), np.maximum(high, proportions)


@dataclass(frozen=True)
class Estimate:
    """The proportions in one sample, and how far to trust them.

    Attributes
    ----------
    proportions, low, high
        Each population's share and its 90% interval.
    calibrated
        Whether the interval comes from held-out samples in a like position. If not, it is a guess
        from the distance to the references and from their disagreement.
    unlike
        Whether the sample lies further from every reference than they do from each other.
    unexplained
        The share of cells that resemble nothing in the references; 0 unless it is notable.
    nearest, distance, shift
        The position of the nearest reference, its distance, and the shift from it on each marker.
    blend
        The weight that each predictor was given.
    held_out, untested
        The kinds of group that were held out whole, and those that should have been but could not.
    """

    proportions: Floats
    low: Floats
    high: Floats
    calibrated: bool
    unlike: bool
    unexplained: float
    nearest: int
    distance: float
    shift: Floats
    blend: Floats
    held_out: tuple[str, ...]
    untested: tuple[str, ...]


def estimate_proportions(
    transfer: Transfer, probabilities: Probabilities, weights: Floats, *, total: int
) -> Estimate:
    """The shares of the populations, and last of the ungated events, within their parent.

    Parameters
    ----------
    transfer
        Fitted with ``validate=True``.
    probabilities, weights
        Of events that stand for the sample, and how many each stands for.
    total
        The sample's size.
    """
    outcome, tested, first = transfer.vote, transfer.validation, len(transfer.hierarchy.names)
    assert tested is not None
    shares = weights / weights.sum()
    sums = (shares @ probabilities.labels)[:OUTSIDE]
    inside = max(float(sums.sum()), 1e-12)
    proportions = sums / inside

    scores = []
    for trial in tested.trials:
        found = trial.estimate(transfer.blend)
        gaps = angle(_within_parent(found)) - angle(_within_parent(trial.truth))
        scores.append(np.abs(gaps) / _error_scale(trial.vote, first))
    factor = half_widths(scores, tested.plan.independent)
    furthest = max((trial.vote.distance for trial in tested.trials), default=0.0)
    calibrated = not (
        factor is None or tested.plan.untested or is_beyond(outcome.distance, furthest)
    )
    factor = np.zeros(len(sums)) if factor is None else factor
    factor = factor if calibrated else factor.clip(min=UNTESTED_WIDTH)
    # Looking at only some of a sample's events adds an error of its own.
    noise = NORMAL / 2 * np.sqrt(max(np.square(shares).sum() - 1 / total, 0) / inside)
    low, high = limits(proportions, np.hypot(_error_scale(outcome, first) * factor, noise))
    low, high = low - 1 / total, high + 1 / total  # trials without an error do not rule out one

    strange = shares * ~probabilities.familiar
    unexplained = float(strange.sum()) if strange.sum() > UNEXPLAINED_SHARE else 0.0
    if unexplained > LOST_SHARE:
        calibrated = False
        low, high = low - unexplained, high + unexplained
    elif unexplained:
        # Whichever population was given such cells, they may belong to none.
        low = low - (strange @ probabilities.labels)[:OUTSIDE] / inside
        high[-1] += unexplained / inside
    return Estimate(
        proportions=proportions,
        low=low.clip(min=0),
        high=high.clip(max=1),
        calibrated=calibrated,
        unlike=tested.unlike,
        unexplained=unexplained,
        nearest=transfer.places[0],
        distance=outcome.distance,
        shift=transfer.alignments[0].shift,
        blend=transfer.blend,
        held_out=tested.plan.columns,
        untested=tested.plan.untested,
    )


def _within_parent(labels: Floats) -> Floats:
    outside = np.nan_to_num(labels[..., OUTSIDE, None])
    return labels[..., :OUTSIDE] / (1 - outside).clip(min=1e-6)


def _error_scale(outcome: Vote, first: int) -> Floats:
    """The relative size of the error to expect; held-out errors supply the factor."""
    inside = max(1 - float(outcome.shares[:, OUTSIDE].mean()), 1e-6)
    spread = outcome.spread[first : UNGATED + 1] / np.sqrt(inside)
    return BY_SPREAD * spread + BY_DISTANCE * outcome.distance + LEAST_ERROR
