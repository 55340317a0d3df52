"""A cohort's samples as the quantifiers take them: references, targets and manual proportions.

Labels are those of `Populations`: the populations, then ungated, then outside the parent.
"""

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..cohort import Cohort
from ..cytometry.names import UNGATED
from ..errors import CannotAnswer
from ..sampling.priority import subsample
from ..transfer import OUTSIDE

LEAST_SHARE = 1 / 30
"""A rarer population gets this share of the events that a method learns from."""


def counted_proportions(cohort: Cohort, sample: str) -> Floats:
    """The shares of a sample's gates, of any origin, with the ungated share last.

    A population whose gate is rejected or missing is NaN, and then so is the ungated share. All are
    NaN in a sample that lacks the parent gate, of which they would be shares.
    """
    gating, populations = cohort.gating, cohort.gating.populations
    counts, undrawn = gating.label_counts(sample), gating.undrawn_populations(sample)
    known = [g not in undrawn and (sample, g) not in gating.rejected for g in populations.names]
    inside = counts[:OUTSIDE]
    if populations.parent and populations.parent not in cohort.index.columns[sample]:
        return np.full(len(inside), np.nan)
    return np.where([*known, all(known)], inside, np.nan) / (inside.sum() or np.nan)


def with_counted(cohort: Cohort, estimates: pd.DataFrame) -> pd.DataFrame:
    """A table of estimates in which accepted gates have their own shares, marked ``counted``.

    The sample's other estimates share what those leave, so that all still add up to 1.
    """
    table, columns = estimates.assign(counted=False), ["estimate", "low", "high"]
    for sample in set(cohort.gated) & set(table["sample"]):
        rows, shares = table["sample"] == sample, counted_proportions(cohort, sample)
        counted, values = ~np.isnan(shares), table.loc[rows, columns].to_numpy(float)
        if not counted.any():
            continue
        left, estimated = 1 - np.nansum(shares), np.nansum(values[~counted, 0])
        values = np.clip(values * (left / estimated if estimated else 1), 0, left)
        table.loc[rows, columns] = np.where(counted[:, None], shares[:, None], values)
        table.loc[rows, "counted"] = counted
        if counted.all():
            table.loc[rows, "warning"] = ""
    return table


def row_names(cohort: Cohort) -> list[str]:
    """The populations that a table of proportions has a row for."""
    if not cohort.joint.references or not cohort.populations:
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
