"""A cohort's samples as the quantifiers take them: references, targets and manual proportions.

Labels are those of `Populations`: the populations, then ungated, then outside the parent.
"""

import numpy as np

from ..arrays import Floats, Ints
from ..cohort import Cohort
from ..cytometry.names import UNGATED
from ..errors import CannotAnswer
from ..sampling.priority import subsample
from .counted import counted_proportions

LEAST_SHARE = 1 / 30
"""A rarer population gets this share of the events that a method learns from."""


def row_names(cohort: Cohort) -> list[str]:
    """The populations that a table of proportions has a row for."""
    if not cohort.references or not cohort.populations:
        raise CannotAnswer(
            "Proportions are learnt from gated samples, and none has a population to learn from. "
            "Add gates for at least one sample, or hide fewer."
        )
    return [*cohort.populations, UNGATED]


def manual_proportions(cohort: Cohort, sample: str) -> Floats:
    """`counted_proportions` as the truth for an error: NaN for an automatic gate too."""
    unknown = cohort.gating.unknown_populations(sample)
    known = [*(population not in unknown for population in cohort.populations), not unknown]
    return np.where(known, counted_proportions(cohort, sample), np.nan)


def target_events(cohort: Cohort, sample: str) -> Floats:
    """Events drawn without regard to gates, so that they betray nothing of a hidden sample's."""
    preview = cohort.pipeline.preview(sample)
    return preview.events[preview.uniform]


def training_events(cohort: Cohort, sample: str, size: int) -> tuple[Floats, Ints, Floats]:
    """About ``size`` events, their labels and their shares of the sample; rare labels are kept."""
    preview, labels = cohort.pipeline.preview(sample), cohort.pipeline.labels(sample)
    weights = preview.weights / preview.weights.sum()
    importance = weights * np.maximum(1, LEAST_SHARE / np.bincount(labels, weights)[labels])
    seed = cohort.settings.seed
    rows, weights = subsample(weights, size, importance=importance, groups=labels, seed=seed)
    return preview.events[rows], labels[rows], weights
