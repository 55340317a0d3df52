"""The default method's proportions: the sums of the transfer, with intervals from its errors."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .intervals import half_widths, limits, sampling_width
from .labeller import Probabilities
from .model import Transfer
from .reference import OUTSIDE, UNGATED
from .validation import is_beyond
from .voting import Vote, angle

UNTESTED_WIDTH = 1.5
"""The half-width, in units of `_error_scale`, where no trial resembles the real estimate."""
UNEXPLAINED_SHARE = 0.01
"""Cells unlike any reference's are reported from this share on."""
LOST_SHARE = 0.3
"""With this share of the cells unexplained, the references have not been fitted to the sample."""
BY_SPREAD, BY_DISTANCE, LEAST_ERROR = 0.5, 0.05, 0.006
"""How an error grows with the voters' disagreement and their distance, as an angle."""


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
    ingredients, blend
        Each predictor's proportions, and the weight that it was given.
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
    ingredients: Floats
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
        found = trial.estimate(transfer.blend, transfer.sharpness)
        gaps = angle(_within_parent(found)) - angle(_within_parent(trial.truth))
        scores.append(np.abs(gaps) / _error_scale(trial.vote, first))
    factor = half_widths(scores, tested.plan.independent)
    furthest = max((trial.vote.distance for trial in tested.trials), default=0.0)
    calibrated = not (
        factor is None or tested.plan.untested or is_beyond(outcome.distance, furthest)
    )
    factor = np.zeros(len(sums)) if factor is None else factor
    factor = factor if calibrated else factor.clip(min=UNTESTED_WIDTH)
    noise = sampling_width(inside / np.square(shares).sum(), inside * total)
    low, high = limits(proportions, np.hypot(_error_scale(outcome, first) * factor, noise))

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
        ingredients=_within_parent(outcome.shares[:, first:]),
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
