"""Proportions that need no estimate, because the sample has gates."""

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..cohort import Cohort


def counted_proportions(cohort: Cohort, sample: str) -> Floats:
    """The shares of a sample's gates, of any origin, with the ungated share last.

    A population whose gate is rejected or missing is NaN, and then so is the ungated share. All are
    NaN in a sample that lacks the parent gate, of which they would be shares.
    """
    gating, populations = cohort.gating, cohort.gating.populations
    counts, undrawn = gating.label_counts(sample), gating.undrawn_populations(sample)
    known = [g not in undrawn and (sample, g) not in gating.rejected for g in populations.names]
    inside = np.delete(counts, populations.outside)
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
