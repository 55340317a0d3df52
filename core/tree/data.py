"""A sample's tree from the cache: its leaves' events, manual gates and embeddings."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..cohort import Cohort, Task
from ..embedding import Features, array_name, device_key, sigma_grid, stratum_sums
from ..store.cache import Result, digest
from ..transfer import landmarks_task
from .dendrogram import Dendrogram
from .density_tree import DensityTree
from .scores import count_by_leaf
from .tasks import TREE_ARRAYS, read_tree, run_leaf_sums, run_tree

_GROWING = "Building the tree"
_ROWS_A_STEP = 1 << 21


@dataclass(frozen=True)
class SampleTree:
    """A sample's tree and the events in each leaf.

    ``key`` changes when the nodes do. ``notes`` tell of a GPU that was not used.
    """

    key: str
    density: DensityTree
    leaf_sizes: Ints
    notes: tuple[str, ...]

    @property
    def hierarchy(self) -> Dendrogram:
        return self.density.hierarchy

    @cached_property
    def sizes(self) -> Ints:
        """The events in each node."""
        return self.hierarchy.sum_up(self.leaf_sizes)

    def shares(self, by_leaf: Floats | Ints) -> Floats:
        """Leaves × populations counts, as shares of each node."""
        return self.hierarchy.sum_up(by_leaf) / np.maximum(self.sizes, 1)[:, None]


@dataclass(frozen=True)
class LeafCounts:
    """The manual gates of each leaf's events: by gate, and by population (leaves × populations)."""

    gates: dict[str, Ints]
    populations: Ints


@dataclass(frozen=True)
class ShownEvents:
    """Events to draw, among which every leaf has some, with the number that each stands for."""

    events: Floats
    weights: Floats
    leaves: Ints


def grow_trees(cohort: Cohort, samples: Iterable[str]) -> None:
    """See to it that the samples have their trees."""
    cohort.results.ensure(_GROWING, run_tree, {name: _task(cohort, name) for name in samples})


def sample_tree(cohort: Cohort, sample: str) -> SampleTree:
    task = _task(cohort, sample)

    def load() -> SampleTree:
        result = cohort.results.load(_GROWING, run_tree, sample, task, TREE_ARRAYS)
        tree = read_tree(result)
        key = digest(cohort.pipeline.events_key(sample), tree.hierarchy.children, result["sizes"])
        return SampleTree(key, tree, result["sizes"], tuple(result.get("notes", ())))

    return cohort.results.memory.get(("tree", task.entry), load)


def event_leaves(cohort: Cohort, sample: str) -> Ints:
    """The leaf of each row of the file, or -1 for an event that is left out."""
    task = _task(cohort, sample)
    return cohort.results.load(_GROWING, run_tree, sample, task, ("leaves",))["leaves"]


def manual_gates(cohort: Cohort, sample: str) -> dict[str, int]:
    """The counts of the gates that judge nodes. An accepted node would agree with itself."""
    automatic = cohort.gating.automatic(sample)
    return {gate: n for gate, n in cohort.gating.counts(sample).items() if gate not in automatic}


def leaf_counts(cohort: Cohort, sample: str) -> LeafCounts:
    by_stratum = _by_gate(cohort, sample)["strata"]
    by_gate = by_stratum @ cohort.gating.summaries[sample].members
    labels = cohort.gating.stratum_labels(sample)[:, None] == np.arange(len(cohort.populations))
    columns = cohort.index.columns[sample]
    return LeafCounts(
        {g: by_gate[:, columns[g]] for g in cohort.gating.counts(sample)}, by_stratum @ labels
    )


def shown_events(cohort: Cohort, sample: str) -> ShownEvents:
    """All the events of a small sample, and the landmarks of a large one."""
    preview, tree = cohort.pipeline.preview(sample), sample_tree(cohort, sample).density
    if preview.complete:
        return ShownEvents(preview.events, preview.weights, _by_gate(cohort, sample)["preview"])
    return ShownEvents(tree.landmarks.points, tree.landmarks.weights, tree.landmark_leaves)


def leaf_sums(cohort: Cohort, sample: str, sigma: float) -> Floats:
    """The sum of the features of each leaf's events.

    A small sample's come from its cached events. A large one's are cached for the whole grid.
    """
    tree, features = sample_tree(cohort, sample), Features.of(cohort)

    def find() -> Floats:
        if cohort.pipeline.preview(sample).complete:
            shown, n_leaves = shown_events(cohort, sample), tree.hierarchy.n_leaves
            return stratum_sums(shown.events, shown.leaves, n_leaves, features.directions, sigma)
        sigmas = sigma_grid(cohort) if sigma in sigma_grid(cohort) else (float(sigma),)
        entry = cohort.results.cache.entry("leaf-sums", (tree.key, features, sigmas))
        grown, device = _task(cohort, sample), cohort.data.device
        arguments = (cohort.pipeline.reader(sample), features, grown.entry, sigmas, device, entry)
        task, name = Task(entry, arguments, grown.size), array_name(sigma)
        if not entry.exists():
            grow_trees(cohort, [sample])
        return cohort.results.load("Embedding the tree", run_leaf_sums, sample, task, (name,))[name]

    return cohort.results.memory.get(("leaf sums", tree.key, digest(features), sigma), find)


def _task(cohort: Cohort, sample: str) -> Task:
    seed, device = cohort.settings.seed, cohort.data.device
    entry = cohort.results.cache.entry(
        "trees", (cohort.pipeline.events_key(sample), seed, device_key(device))
    )
    arguments = (*landmarks_task(cohort, sample).arguments, device, entry)
    return Task(entry, arguments, cohort.gating.summaries[sample].n_events)


def _by_gate(cohort: Cohort, sample: str) -> Result:
    """The events in each leaf and stratum of the gates, and the leaves of the preview's events."""
    tree = sample_tree(cohort, sample)

    def count() -> Result:
        reader, leaves = cohort.pipeline.reader(sample), event_leaves(cohort, sample)
        strata = reader.strata()
        shape = (tree.hierarchy.n_leaves, len(cohort.gating.summaries[sample].stratum_counts))
        counts = np.zeros(shape, np.int64)
        for start in range(0, len(leaves), _ROWS_A_STEP):
            rows = slice(start, start + _ROWS_A_STEP)
            counts += count_by_leaf(leaves[rows].clip(0), strata[rows].astype(np.int64), *shape)
        return {"strata": counts, "preview": leaves[cohort.gating.raw_preview(sample)["rows"]]}

    key = (tree.key, cohort.pipeline.sample_key(sample))
    return cohort.results.cached("leaf-gates", key, count, stage=_GROWING)
