"""The events of a sample that a frozen study keeps, and how many each stands for."""

import numpy as np

from ..arrays import Floats, Ints
from ..cohort import FEWEST_EVENTS, Cohort, FrozenArrays, blocks, cached
from ..sampling.priority import random_stream

EVENTS_AT_LARGE = 100_000
"""As many as a plot shows. A smaller sample is kept whole."""
EVENTS_A_STRATUM, _FEWEST_A_STRATUM = 3000, 50
EVENTS_NEARBY = 20_000
"""Around each rare population. The few that stray into its gate are its background, and an even
draw would lose them."""
_RARE_SHARE, _NEARBY_WIDTHS, _LEAST_WIDTH = 0.05, 2.0, 0.02


def kept_events(cohort: Cohort, sample: str) -> FrozenArrays:
    """Every stratum keeps its exact count."""
    summary, reader = cohort.gating.summaries[sample], cohort.pipeline.reader(sample)
    strata, counts, rng = reader.strata(), summary.stratum_counts, random_stream(0)
    quota = np.clip(EVENTS_AT_LARGE // len(counts), _FEWEST_A_STRATUM, EVENTS_A_STRATUM)
    shares = np.maximum(EVENTS_AT_LARGE / summary.n_events, quota / counts)
    preview = cohort.pipeline.preview(sample)
    crowds = (preview.weights @ _nearby(cohort, preview.events)).clip(min=1)
    rates = np.where(crowds < _RARE_SHARE * summary.n_events, EVENTS_NEARBY / crowds, 0)
    parts = []
    for start, stop in blocks(0, len(strata)):
        own = strata[start:stop]
        events, own = reader.sample.source.read(start, stop)[own >= 0], own[own >= 0]
        near = _nearby(cohort, cohort.pipeline.space.scale(reader.linear(events))) * rates
        chances = np.maximum(shares[own], near.max(axis=1, initial=0)).clip(max=1)
        kept = rng.random(len(own)) < chances
        parts.append((events[kept], own[kept], chances[kept]))
    events, own, chances = map(np.concatenate, zip(*parts, strict=True))
    return FrozenArrays(events, _repeats(own, chances, counts), own, summary.members)


def _repeats(strata: Ints, chances: Floats, counts: Ints) -> Ints:
    """Each event stands for itself, and for its share of those that its stratum has lost."""
    repeats = np.ones(len(strata), np.int32)
    for stratum in np.flatnonzero(np.bincount(strata, minlength=len(counts)) < counts):
        rows = np.flatnonzero(strata == stratum)
        ends = np.cumsum(1 / chances[rows] - 1 + 1e-9)
        lost = np.rint(ends * (counts[stratum] - len(rows)) / ends[-1]).astype(np.int32)
        repeats[rows] += np.diff(lost, prepend=0)
    return repeats


def _nearby(cohort: Cohort, events: Floats) -> Floats:
    """Scaled events × populations: 1 where an event lies within a few widths of a population."""
    centres, precisions = _populations(cohort)
    squares = np.square(events) @ precisions.T - 2 * events @ (centres * precisions).T
    squares += (np.square(centres) * precisions).sum(axis=1)
    return (squares < _NEARBY_WIDTHS**2 * events.shape[1]).astype(np.float32)


@cached
def _populations(cohort: Cohort) -> tuple[Floats, Floats]:
    """Populations × markers, over all samples: their centres, and 1 ÷ their variances."""
    sums = np.zeros((2, len(cohort.populations), len(cohort.markers)))
    holders = np.zeros(len(cohort.populations))
    for sample in cohort.gated:
        events, labels = cohort.pipeline.preview(sample).events, cohort.pipeline.labels(sample)
        for place in range(len(holders)):
            if len(own := events[labels == place]):
                say = min(len(own), FEWEST_EVENTS)
                sums[:, place] += say * np.array([own.mean(axis=0), np.square(own).mean(axis=0)])
                holders[place] += say
    centres, squares = sums[:, holders > 0] / holders[holders > 0, None]
    return centres, 1 / (squares - np.square(centres)).clip(min=_LEAST_WIDTH**2)
