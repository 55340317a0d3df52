"""The chance that a proposed gate is close to the one that a person would draw."""

from dataclasses import dataclass

import numpy as np
import scipy

from ..arrays import Bools, Floats

_TOLERANCE = 0.015
_LEAST_RISK = 0.01
_USUAL = np.array([0.8, -1.3])
"""The intercept and slope that hold until a study's own gated samples say otherwise."""
_USUAL_SPREAD = np.array([0.5, 0.25])
_UNLIKE = 0.6
"""The odds fall with this power of how much further a sample is from its nearest reference than
the held-out ones were from theirs: those say little of a centre or batch that has no reference."""
_GATES_ALIKE = 3  # neighbouring gates share their errors, so this many count as one trial
_NOISE = 0.03  # the distance between two runs of one specimen
_SURE = 0.99  # no calibration on a few samples can promise more


def tolerance(share: Floats | float) -> Floats:
    """How far a gate's share of its parent may be off and still count as close.

    It is 1.5 points at 50% of the parent, 1.2 at 10%, 0.7 at 1% and 0.4 at 0.1% or less.
    """
    share = np.clip(share, 0.001, 0.999)
    return _TOLERANCE * (4 * share * (1 - share)) ** 0.25


def log_risk(misplaced: Floats, share: Floats) -> Floats:
    """The expected error over the `tolerance`, on the scale on which it is calibrated."""
    return np.log(misplaced / tolerance(share) + _LEAST_RISK)


@dataclass(frozen=True)
class Calibration:
    """A logistic curve from `log_risk` to the chance of being close.

    ``distance`` is the usual one from a held-out sample to its nearest reference.
    """

    intercept: float = float(_USUAL[0])
    slope: float = float(_USUAL[1])
    trials: int = 0
    distance: float = 1.0

    @classmethod
    def fit(cls, risks: Floats, close: Bools, distance: float = 1.0) -> "Calibration":
        """The most probable curve, given gates of held-out samples and whether they were close."""
        terms, found = np.column_stack([np.ones(len(risks)), risks]), _USUAL.copy()
        precision = np.diag(_GATES_ALIKE / _USUAL_SPREAD**2)
        # A fixed bound on the curvature makes every step an ascent (Böhning and Lindsay, 1988).
        step = np.linalg.inv(terms.T @ terms / 4 + precision)
        for _ in range(200):
            misses = close - scipy.special.expit(terms @ found)
            slope = terms.T @ misses - precision @ (found - _USUAL)
            found += step @ slope
        return cls(float(found[0]), min(float(found[1]), -0.1), len(risks), distance)

    def confidence(self, risks: Floats, distance: float) -> Floats:
        """For the gates of a sample at this ``distance`` from its nearest reference."""
        unlike = np.log(max(distance / max(self.distance, _NOISE), 1))
        return _SURE * scipy.special.expit(self.intercept + self.slope * risks - _UNLIKE * unlike)
