"""Whole samples and shared clusters, as the populations of a comparison without gates."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Floats, Ints
from ..cohort import ALL_EVENTS, Cohort, cached
from ..embedding import Features
from ..sampling.kmeans import kmeans
from ..sampling.search import nearest_point
from ..store.cache import Result, digest
from .measures import describe_events
from .populations import ComparedPopulations, bandwidths

TRAINING_EVENTS = 40_000
"""From all samples together, equally many of each: 200 events of a cell type of 0.5%."""
# About as many as a panel has lineages. More would part a lineage by its state, and then a marker
# that rose would read as one cluster replacing another.
_MOST_CLUSTERS, _FEWEST_CLUSTERS = 12, 2
# The mean cluster has at least this many events in a typical sample, so that it has medians.
_EVENTS_A_CLUSTER = 60
_RESTARTS, _ROUNDS = 8, 50
# A cluster is named after markers whose median is this share of their range from the cohort's.
_NAMING_GAP, _NAMING_MARKERS = 0.15, 3


@dataclass(frozen=True)
class Clusters:
    """``centres`` and ``gaps`` are clusters × markers, the largest cluster first.

    A gap is how far the cluster's median lies above that of all events.
    """

    centres: Floats
    gaps: Floats

    def assign(self, events: Floats) -> Ints:
        """The cluster of each event (events × markers)."""
        return nearest_point(events, self.centres)[0]

    def defining(self, cluster: int) -> list[tuple[int, bool]]:
        """The markers that set a cluster apart and whether each is high, the high ones first."""
        gaps = self.gaps[cluster]
        order = np.lexsort((-np.abs(gaps), gaps < 0))
        named = order[np.abs(gaps[order]) >= _NAMING_GAP][:_NAMING_MARKERS]
        return [(int(marker), bool(gaps[marker] > 0)) for marker in named]


def find_clusters(events: Floats, typical_size: float, *, seed: int = 0) -> Clusters:
    """k-means of pooled events × markers, for samples that typically have this many events."""
    count = np.clip(round(typical_size / _EVENTS_A_CLUSTER), _FEWEST_CLUSTERS, _MOST_CLUSTERS)
    tries = (
        kmeans(events, count, seed=seed + start, spread=True, rounds=_ROUNDS)
        for start in range(_RESTARTS)
    )
    centres, labels, _ = min(tries, key=lambda found: found[2].sum())
    order = np.argsort(-np.bincount(labels), kind="stable")
    medians = np.array([np.median(events[labels == one], axis=0) for one in order])
    return Clusters(centres[order], medians - np.median(events, axis=0))


_STAGE = "Finding clusters that the samples share"


@cached
def _key(cohort: Cohort) -> str:
    samples = [cohort.pipeline.events_key(sample) for sample in cohort.samples]
    return digest(samples, cohort.settings.seed, cohort.settings.features)


@cached(key=_key, stage=_STAGE)
def shared_clusters(cohort: Cohort) -> Clusters:
    """Clusters of equally many events from each sample."""
    sizes = [summary.n_events for summary in cohort.gating.summaries.values()]
    rng, each = np.random.default_rng(cohort.settings.seed), TRAINING_EVENTS // len(sizes) + 1

    def draw(sample: str) -> Floats:
        events = random_events(cohort, sample)
        return events[rng.permutation(len(events))[:each]]

    pooled = np.vstack([*cohort.results.for_each(cohort.samples, draw, stage=_STAGE).values()])
    return find_clusters(pooled, float(np.median(sizes)), seed=cohort.settings.seed)


def random_events(cohort: Cohort, sample: str) -> Floats:
    """Up to 100,000 of the sample's scaled events, drawn without regard to gates."""
    preview = cohort.pipeline.preview(sample)
    return preview.events[preview.uniform]


def compared_clusters(cohort: Cohort) -> ComparedPopulations:
    """All events, and then each cluster."""
    clusters, key = shared_clusters(cohort), digest(_key(cohort), bandwidths(cohort))
    named = {ALL_EVENTS: frozenset[str]()}
    for number in range(len(clusters.centres)):
        markers = [(cohort.markers[place], high) for place, high in clusters.defining(number)]
        signs = " ".join(marker + ("+" if high else "-") for marker, high in markers)
        named[f"Cluster {number + 1}" + f" ({signs})" * bool(signs)] = frozenset(dict(markers))

    def distributions() -> tuple[Floats, Floats]:
        quantiles, embeddings = _stacked(cohort, key, "quantiles", "embeddings")
        return quantiles, embeddings

    counts, medians = _summary(cohort, key)
    return ComparedPopulations(
        names=tuple(named),
        titles={name: name for name in named},
        wholes=dict.fromkeys(named, ALL_EVENTS),
        gating_markers=named,
        are_clusters=True,
        counts=counts,
        parents=np.broadcast_to(counts[:, :1], counts.shape),
        errors=np.zeros(counts.shape),
        medians=medians,
        key=key,
        distributions=distributions,
        notes=(
            f"Whole samples are compared, and {len(named) - 1} clusters that they share. A cluster "
            "is named after the markers that set it apart, and need not be one cell type.",
        ),
    )


@cached(key=lambda _, key: key, stage=_STAGE)
def _summary(cohort: Cohort, key: str) -> list[Floats]:
    return _stacked(cohort, key, "counts", "medians")


def _stacked(cohort: Cohort, key: str, *names: str) -> list[Floats]:
    describe = partial(_described, cohort, key)
    found = cohort.results.for_each(cohort.samples, describe, stage="Measuring the clusters")
    return [np.array([one[name] for one in found.values()]) for name in names]


@cached(key=lambda cohort, key, sample: (key, cohort.samples.index(sample)), stage=_STAGE)
def _described(cohort: Cohort, key: str, sample: str) -> Result:
    clusters = shared_clusters(cohort)
    events = random_events(cohort, sample)
    rest = Features.of(cohort).directions, bandwidths(cohort)
    whole = describe_events(events, np.zeros(len(events), int), 1, *rest)
    parts = describe_events(events, clusters.assign(events), len(clusters.centres), *rest)
    return {name: np.concatenate([whole[name], parts[name]]) for name in whole}
