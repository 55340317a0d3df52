"""The transfer's error on held-out references, and the blend of predictors that makes it least."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from ..arrays import Bools, Floats, Ints
from .parameters import Parameters
from .voting import STRAY, Vote, angle, reconcile

Groups = Mapping[str, str]


UNLIKE_DISTANCE, UNLIKE_FACTOR = 0.1, 1.5
"""A sample is unlike others only beyond this distance, and this many times their own spacing."""
LEAST_LOSS = 1e-4
"""A trial in which all predictors are this good says little about the blend."""
NEGLIGIBLE = 0.02
"""A predictor with less weight is not worth its time."""


@dataclass(frozen=True)
class HoldOut:
    """A plan of cross-validation.

    Attributes
    ----------
    allowed
        For each reference, the positions of those that may be used to estimate it.
    independent
        The number of separate patients, batches or samples that are held out.
    columns, untested
        The groups that are held out whole, and those that should be but cannot.
    """

    allowed: tuple[tuple[int, ...], ...]
    independent: int
    columns: tuple[str, ...]
    untested: tuple[str, ...]


def plan_hold_out(references: Sequence[Groups], target: Groups) -> HoldOut:
    """Hold out whole groups of each kind in which the target is new.

    A sample from a new patient gets no help from replicates, so no trial may have any. A sample
    whose patient is among the references does get that help, and so may the trials.
    """
    values = {
        column: [groups.get(column) or f"\0{index}" for index, groups in enumerate(references)]
        for column in dict.fromkeys(column for groups in references for column in groups)
    }
    new = [column for column, known in values.items() if target.get(column) not in known]
    new.sort(key=lambda column: len(set(values[column])))
    positions = range(len(references))
    for dropped in range(len(new) + 1):
        columns = new[dropped:]
        allowed = tuple(
            tuple(
                other
                for other in positions
                if other != one and all(values[c][one] != values[c][other] for c in columns)
            )
            for one in positions
        )
        if any(allowed):
            break
    independent = min((len(set(values[column])) for column in columns), default=len(references))
    return HoldOut(allowed, independent, tuple(columns), tuple(new[:dropped]))


@dataclass(frozen=True)
class Trial:
    """The vote on the probe of one held-out reference, beside its own labels.

    Attributes
    ----------
    chances
        Predictors × events × labels.
    labels, weights
        Each event's own label, and its share of the sample.
    judged
        The labels that both it and the voters know.
    """

    vote: Vote
    chances: Floats
    labels: Ints
    weights: Floats
    judged: Bools

    @cached_property
    def truth(self) -> Floats:
        """Each label's share by its own gates; NaN where that cannot be compared."""
        return np.where(
            self.judged, np.bincount(self.labels, self.weights, len(self.judged)), np.nan
        )

    @cached_property
    def loss(self) -> Floats:
        """The Brier score of a blend ``b`` is ``b @ loss @ b``; a predictor's is 1 on average.

        Rare populations count for more than their events, or they would not count at all.
        """
        rows = self.judged[self.labels]
        own = self.labels[rows]
        errors = reconcile(self.chances[:, rows]) - (own[:, None] == np.arange(len(self.judged)))
        errors *= np.sqrt(self.weights[rows] / np.sqrt(self.truth[own]))[:, None]
        flat = errors[..., self.judged].reshape(len(errors), -1)
        return flat @ flat.T / (np.square(flat).sum(axis=1).mean() + LEAST_LOSS)

    def estimate(self, blend: Floats, sharpness: float) -> Floats:
        """Each label's share as the transfer gives it."""
        sure, chances, weights = (
            self._settled if sharpness != 1 else (0, self.chances, self.weights)
        )
        return sure + weights @ reconcile(np.tensordot(blend.astype("f4"), chances, 1), sharpness)

    @cached_property
    def _settled(self) -> tuple[Floats | int, Floats, Floats]:
        """The shares of the events whose label no blend can change, and the other events."""
        votes = reconcile(self.chances)
        kept = (votes > STRAY[0] * votes.max(axis=2, keepdims=True)).any(axis=0)
        sure = kept.sum(axis=1) == 1
        return self.weights[sure] @ kept[sure], self.chances[:, ~sure], self.weights[~sure]


@dataclass(frozen=True)
class Validation:
    """References that were each estimated from the others, from about as far as the sample is.

    Attributes
    ----------
    plan
        The groups that were held out whole.
    unlike
        Whether the sample lies further from every reference than they do from each other.
    """

    trials: tuple[Trial, ...]
    plan: HoldOut
    unlike: bool


def is_beyond(distance: float, spacing: float) -> bool:
    """Whether a sample at ``distance`` lies clearly further out than others at ``spacing``."""
    return distance > max(UNLIKE_DISTANCE, UNLIKE_FACTOR * spacing)


def choose_blend(trials: Sequence[Trial], distance: float, parameters: Parameters) -> Floats:
    """The predictors' weights that best labelled the events of samples about as far away.

    ``distance`` is from the sample to its nearest reference. Without trials this is the default.
    """
    near, far = np.array(parameters.near_blend), np.array(parameters.far_blend)
    default = near + (far - near) * np.interp(distance, parameters.near_and_far, [0, 1])
    departure = np.eye(len(default)) - default[:, None]
    loss = parameters.blend_trials * departure.T @ departure + 1e-9 * np.eye(len(default))
    loss += sum(_likeness(trial, distance, parameters) * trial.loss for trial in trials)
    # The least of a quadratic form on the simplex is a multiple of this solution.
    design = np.vstack([np.linalg.cholesky(loss).T, np.ones(len(default))])
    blend = nnls(design, np.eye(len(design))[-1])[0]
    blend[blend < NEGLIGIBLE * blend.sum()] = 0
    return blend / blend.sum()


def choose_sharpness(
    trials: Sequence[Trial], blend: Floats, distance: float, parameters: Parameters
) -> float:
    """The power that gave the best proportions in samples about as far away; else the default."""
    powers = np.array(parameters.sharpness_choices, float)
    errors = parameters.blend_trials * np.abs(np.log(powers / parameters.sharpness))
    for trial in trials:
        found = np.array([trial.estimate(blend, power) for power in powers.tolist()])
        gaps = np.nansum(np.abs(angle(found) - angle(trial.truth)), axis=1)
        # Each trial counts once, however large its errors.
        errors += _likeness(trial, distance, parameters) * gaps / (gaps.mean() + LEAST_LOSS)
    return float(powers[errors.argmin()])


def _likeness(trial: Trial, distance: float, parameters: Parameters) -> float:
    """Near 1 for a trial that lay as far from its references as the sample does."""
    ratio = (trial.vote.distance + parameters.same_distance) / (distance + parameters.same_distance)
    return float(np.exp(-((np.log(ratio) / parameters.like_distance) ** 2)))
