"""What is known of each population in each sample. A comparison needs no events besides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..embedding import histogram_quantiles, marker_histograms, stratum_sums

FEWEST_EVENTS = 10
"""A sample with fewer events of a population says nothing of its markers or its distribution."""


@dataclass(frozen=True)
class Measures:
    """Samples × populations × ... arrays. Markers are scaled; what is not known is NaN.

    Attributes
    ----------
    counts, parents
        The events in each population, and in its parent.
    errors
        The variance of an estimated share's log odds; 0 for one that was counted.
    medians
        ... × markers. A sample that lacks one takes no part in the test of distributions.
    quantiles
        ... × markers × `QUANTILES`.
    embeddings
        ... × ``sigmas`` × D mean features. Effects are given at the first bandwidth.
    directions
        D/2 × markers, those of the embeddings.
    """

    counts: Floats
    parents: Floats
    errors: Floats
    medians: Floats
    quantiles: Floats
    embeddings: Floats
    sigmas: tuple[float, ...]
    directions: Floats

    def described(self, population: int, marker: int | None = None) -> Floats:
        """Each sample's events, if enough to describe the marker (by default, all); else 0."""
        counts, measured = self.counts[:, population], np.isfinite(self.medians[:, population])
        known = measured.all(axis=1) if marker is None else measured[:, marker]
        known = known & (counts >= FEWEST_EVENTS)
        return np.where(known, counts, 0)


def describe_events(
    events: Floats, labels: Ints, n_labels: int, directions: Floats, sigmas: Sequence[float]
) -> dict[str, Floats]:
    """One sample's ``counts``, ``medians``, ``quantiles`` and ``embeddings``, a row for each label.

    ``events`` is events × markers, scaled. Those with the label −1 are skipped.
    """
    counts = np.bincount(labels + 1, minlength=n_labels + 1)[1:]
    medians = np.full((n_labels, events.shape[1]), np.nan)
    for label in np.flatnonzero(counts):
        medians[label] = np.median(events[labels == label], axis=0)
    sums = [stratum_sums(events, labels, n_labels, directions, sigma) for sigma in sigmas]
    means = np.stack(sums, axis=1) / np.maximum(counts, 1)[:, None, None]
    return {
        "counts": counts.astype(float),
        "medians": medians,
        "quantiles": histogram_quantiles(marker_histograms(events, labels, n_labels)),
        "embeddings": means.astype(np.float32),
    }
