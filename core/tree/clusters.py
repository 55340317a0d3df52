"""A set of a sample's events to look at: some nodes, an accepted gate, or a refined proposal."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..cohort import Cohort, cached
from .data import event_leaves, leaf_counts, sample_tree, shown_events
from .decisions import accepted_events
from .labels import refined_labels

_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Cluster:
    """Its events in each leaf, manual gate and population, and some of them to draw."""

    by_leaf: Ints
    by_gate: dict[str, int]
    by_population: Ints
    events: Floats
    weights: Floats

    @property
    def size(self) -> int:
        return int(self.by_leaf.sum())


def nodes_cluster(cohort: Cohort, sample: str, nodes: tuple[int, ...]) -> Cluster:
    tree, counts = sample_tree(cohort, sample), leaf_counts(cohort, sample)
    leaves, shown = tree.hierarchy.leaves_of(nodes), shown_events(cohort, sample)
    inside = leaves[shown.leaves]
    return Cluster(
        tree.leaf_sizes * leaves,
        {gate: int(own[leaves].sum()) for gate, own in counts.gates.items()},
        counts.populations[leaves].sum(axis=0),
        shown.events[inside],
        shown.weights[inside],
    )


def _key(cohort: Cohort, sample: str, gate: str) -> object:
    return cohort.key, sample, sample_tree(cohort, sample).key, gate


@cached(key=_key)
def accepted_cluster(cohort: Cohort, sample: str, gate: str) -> Cluster:
    return _cluster(cohort, sample, accepted_events(cohort, sample, gate))


@cached(key=_key)
def refined_cluster(cohort: Cohort, sample: str, gate: str) -> Cluster:
    population = cohort.populations.index(gate)
    return _cluster(cohort, sample, refined_labels(cohort, sample) == population)


def marker_profile(events: Floats, weights: Floats) -> Floats:
    """The 5th, 25th, 50th, 75th and 95th percentiles of each marker (5 × markers)."""
    step = max(len(events) // 10_000, 1)
    return np.quantile(
        events[::step], _LEVELS, axis=0, weights=weights[::step], method="inverted_cdf"
    )


def _cluster(cohort: Cohort, sample: str, members: Bools) -> Cluster:
    reader, summary, preview = (
        cohort.pipeline.reader(sample),
        cohort.gating.summaries[sample],
        cohort.pipeline.preview(sample),
    )
    leaves = event_leaves(cohort, sample)
    members = members & (leaves >= 0)
    strata = reader.strata()[members]
    by_stratum = np.bincount(strata, minlength=len(summary.stratum_counts))
    by_gate, count = by_stratum @ summary.members, len(cohort.populations)
    inside = members[preview.rows]
    return Cluster(
        np.bincount(leaves[members], minlength=sample_tree(cohort, sample).hierarchy.n_leaves),
        {gate: int(by_gate[column]) for gate, column in cohort.index.columns[sample].items()},
        by_stratum @ (cohort.gating.stratum_labels(sample)[:, None] == np.arange(count)),
        preview.events[inside],
        preview.weights[inside],
    )
