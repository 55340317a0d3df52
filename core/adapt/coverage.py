"""Which samples are most worth gating by hand."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from ..arrays import Floats
from ..cohort import Cohort, cached
from ..errors import InputError
from .references import sample_quantiles

_STAGE = "Comparing the samples"


def worth_gating(cohort: Cohort, n: int = 3) -> list[str]:
    """Up to ``n`` samples whose gates, with those there are, leave no sample far from all."""
    return coverage_table(cohort, n)["sample"].tolist()


def coverage_table(cohort: Cohort, count: int) -> pd.DataFrame:
    """`worth_gating`, with the samples that each would be the nearest reference of."""
    if count < 1:
        raise InputError("`count`", f"{count} is no number of samples", "Ask for one or more.")
    samples = cohort.samples
    distances = sample_distances(cohort, samples)
    given = [samples.index(name) for name in cohort.references]
    chosen = medoids(distances, count, given)
    nearest = np.array([*given, *chosen])[distances[:, [*given, *chosen]].argmin(axis=1)]
    covered = [
        [samples[at] for at in np.flatnonzero(nearest == one) if at != one] for one in chosen
    ]
    rows = [
        (samples[at], len(own), ", ".join(own)) for at, own in zip(chosen, covered, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["sample", "covers", "covered_samples"])
    return table.sort_values("covers", ascending=False, kind="stable", ignore_index=True)


def sample_distances(cohort: Cohort, samples: Sequence[str]) -> Floats:
    """Samples × samples: the mean gap between their markers' deciles, as the transfer ranks by."""

    found = cohort.results.for_each(samples, partial(_deciles, cohort), stage=_STAGE)
    rows = np.array([one.ravel() for one in found.values()])
    return cdist(rows, rows, "cityblock") / rows.shape[1]


def medoids(distances: Floats, count: int, given: Sequence[int] = ()) -> list[int]:
    """The further medoids, by partitioning around medoids (Kaufman and Rousseeuw, 1990).

    Distances are squared, so that a small batch far from the rest gets one of its own.
    """
    costs = distances**2

    def best(others: Sequence[int]) -> int:
        left = costs[:, [*given, *others]].min(axis=1, initial=costs.max())
        totals = np.minimum(costs, left[:, None]).sum(axis=0)
        totals[[*given, *others]] = np.inf
        return int(totals.argmin())

    chosen: list[int] = []
    for _ in range(min(count, len(costs) - len(given))):
        chosen.append(best(chosen))
    for _ in range(3 * len(chosen)):
        chosen = [*chosen[1:], best(chosen[1:])]
    return chosen


@cached(key=lambda cohort, sample: cohort.pipeline.events_key(sample), stage=_STAGE)
def _deciles(cohort: Cohort, sample: str) -> Floats:
    return sample_quantiles(cohort, sample)
