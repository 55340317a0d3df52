"""The populations that are compared, and their measures in each sample."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ..bandwidth import current_sigma
from ..cohort import Cohort


@dataclass(frozen=True)
class ComparedPopulations:
    """Gates, or clusters in their place. Arrays are samples × populations × ..., as in `Measures`.

    Attributes
    ----------
    titles, wholes
        Each population's short name, and that of what it is a share of.
    gating_markers
        The markers that each was drawn on, or is named after.
    key
        Changes with any of the measures.
    distributions
        Loads the quantiles and the embeddings, which are too large to keep.
    """

    names: tuple[str, ...]
    titles: Mapping[str, str]
    wholes: Mapping[str, str]
    gating_markers: Mapping[str, frozenset[str]]
    are_clusters: bool
    counts: Floats
    parents: Floats
    errors: Floats
    medians: Floats
    key: str
    distributions: Callable[[], tuple[Floats, Floats]]
    notes: tuple[str, ...] = ()

    @property
    def percents(self) -> Floats:
        """Each population's percentage of its parent."""
        return 100 * self.counts / np.where(self.parents > 0, self.parents, np.nan)


def bandwidths(cohort: Cohort) -> tuple[float, float]:
    """The study's bandwidth, and about half of it: one population is narrower than two."""
    sigma = current_sigma(cohort)
    return sigma, min(cohort.pipeline.sigmas, key=lambda other: abs(np.log(2 * other / sigma)))
