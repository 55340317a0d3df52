"""The transfer's error on held-out references, and the blend of predictors that makes it least."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from ..arrays import Bools, Floats, Ints
from .alignment import BY_REFERENCE
from .parameters import Parameters
from .voting import STRAY, Vote, angle, reconcile

Groups = Mapping[str, str]


UNLIKE_DISTANCE, UNLIKE_FACTOR = 0.1, 1.5
"""A sample is unlike others only beyond this distance, and this many times their own spacing."""
LEAST_EVENT_LOSS, LEAST_SHARE_LOSS = 1e-4, 1e-6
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
    sharpness
        As in `Parameters`.
    """

    vote: Vote
    chances: Floats
    labels: Ints
    weights: Floats
    judged: Bools
    sharpness: float

    @cached_property
    def truth(self) -> Floats:
        """Each label's share by its own gates; NaN where that cannot be compared."""
        return np.where(
            self.judged, np.bincount(self.labels, self.weights, len(self.judged)), np.nan
        )

    @cached_property
    def loss(self) -> Floats:
        """The loss of a blend ``b`` is ``b @ loss @ b``. It has two parts, each 1 on average.

        The Brier score of the events is the steadier; in it rare populations count for more than
        their events, or they would not count at all. The error of the proportions sees the bias of
        a predictor that is wrong on few events, but always in the same direction.
        """
        settled, chances, labels, weights = self._in_doubt
        errors = chances - (labels[:, None] == np.arange(len(self.judged)))
        errors *= np.sqrt(np.nan_to_num(weights / np.sqrt(self.truth[labels])))[:, None]
        gaps = angle(settled + weights @ reconcile(chances, self.sharpness)) - angle(self.truth)
        return self._squares(errors, LEAST_EVENT_LOSS) + self._squares(gaps, LEAST_SHARE_LOSS)

    def estimate(self, blend: Floats) -> Floats:
        """Each label's share as the transfer gives it."""
        settled, chances, _, weights = self._in_doubt
        return settled + weights @ reconcile(np.tensordot(blend, chances, 1), self.sharpness)

    @cached_property
    def _in_doubt(self) -> tuple[Floats, Floats, Ints, Floats]:
        """The shares of the events that any blend labels rightly; then all about the others."""
        own = self.chances[:, np.arange(len(self.labels)), self.labels]
        rest = (self.chances.sum(axis=2) - own > STRAY[0] * own).any(axis=0)
        settled = np.bincount(self.labels[~rest], self.weights[~rest], len(self.judged))
        chances = reconcile(self.chances[:, rest])
        return settled.astype(float), chances, self.labels[rest], self.weights[rest]

    def _squares(self, errors: Floats, least: float) -> Floats:
        flat = errors[..., self.judged].reshape(len(errors), -1)
        products = flat @ flat.T
        return products / (products.diagonal().mean() + least)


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


def deal_folds(groups: Sequence[Groups], plan: HoldOut, most: int) -> list[int]:
    """Each reference's fold. Those of one group of the plan's coarsest kind share a fold."""
    column = plan.columns[0] if plan.columns else None
    units = [(column and one.get(column)) or place for place, one in enumerate(groups)]
    return [list(dict.fromkeys(units)).index(unit) % most for unit in units]


def choose_blend(tested: Validation | None, distance: float, parameters: Parameters) -> Floats:
    """The predictors' weights that best labelled the held-out samples about as far away.

    ``distance`` is from the sample to its nearest reference. Without trials this is the default,
    and where nothing was ``tested``, only its part that needs no pool.
    """
    unlike = tested.unlike if tested else is_beyond(distance, 0)
    default = np.array(parameters.far_blend if unlike else parameters.near_blend, float)
    default[BY_REFERENCE:] *= tested is not None
    default /= default.sum()
    # Trials within one batch say nothing about what works in another.
    if not tested or (unlike and tested.plan.untested):
        return default
    departure = np.eye(len(default)) - default[:, None]
    loss = parameters.blend_trials * departure.T @ departure + 1e-4 * np.eye(len(default))
    loss += sum(_likeness(trial, distance, parameters) * trial.loss for trial in tested.trials)
    # The least of a quadratic form on the simplex is a multiple of this solution.
    design = np.vstack([np.linalg.cholesky(loss).T, np.ones(len(default))])
    blend = scipy.optimize.nnls(design, np.eye(len(design))[-1])[0]
    blend[blend < NEGLIGIBLE * blend.sum()] = 0
    return blend / blend.sum()


def _likeness(trial: Trial, distance: float, parameters: Parameters) -> float:
    """Near 1 for a trial that lay as far from its references as the sample does."""
    ratio = (trial.vote.distance + parameters.same_distance) / (distance + parameters.same_distance)
    return float(np.exp(-((np.log(ratio) / parameters.like_distance) ** 2)))
