"""The constants of normalising."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats


@dataclass(frozen=True)
class Parameters:
    """They were chosen with all the studies of `benchmarks/normalise.py` in view.

    Lengths are shares of a marker's scaled range.

    Attributes
    ----------
    clusters
        In each round, the clusters within which batches are compared. Few let the curves move far
        in one round; many tell more populations apart.
    averaged
        The last rounds, whose curves are averaged, since each clustering is partly chance.
    levels
        The quantiles that describe a cluster on a marker.
    events, least_events
        What the fit draws from all samples together, and at least from each.
    fewest, half_weight
        A sample's cluster counts from ``fewest`` events on, and by half with ``half_weight``.
    smoothness, flatness
        The penalties on a curve's bends, and on its departure from a plain shift.
    misfit
        Where the quantiles miss the curve by this much on average, it is all but straight. Bends
        that the clusters do not agree on would tear populations apart.
    slopes
        The least and greatest slope of a curve. The first keeps the order of values.
    outlier
        A quantile that misses the curve by more than this weighs less.
    freedom
        In about how many independent ways a batch moves one marker. The more, the more of a
        difference that looks like one between specimens is left alone.
    agreement
        The other samples refine the anchors' estimate while they agree with it to within this many
        standard deviations between specimens.
    unanchored
        The weight of a cluster that the anchors lack, beside 1 for one that they have.
    """

    clusters: tuple[int, ...] = (6, 8, 10, 12, 12, 12)
    averaged: int = 4
    levels: int = 32
    events: int = 120_000
    least_events: int = 500
    fewest: int = 10
    half_weight: int = 60
    smoothness: float = 1.5e-3
    flatness: float = 5e-4
    misfit: float = 0.025
    slopes: tuple[float, float] = (0.2, 5.0)
    outlier: float = 0.05
    freedom: float = 6.0
    agreement: float = 1.2
    unanchored: float = 0.1
    seed: int = 0

    @property
    def even_levels(self) -> Floats:
        return (np.arange(self.levels) + 0.5) / self.levels

    def events_each(self, n_samples: int) -> int:
        """The events that the fit uses of each sample."""
        return max(self.events // n_samples, self.least_events)
