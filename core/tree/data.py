"""A sample's tree from the cache, and the passes over its events, which can run on a worker."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypedDict

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..cohort import Cohort, Job, Reader, Space, Work, cached, cached_pass
from ..embedding import (
    Features,
    array_name,
    choose_backend,
    device_key,
    nearest,
    sigma_grid,
    stratum_sums,
    sweep_sums,
)
from ..sampling.dendrogram import Dendrogram
from ..sampling.landmarks import Landmarks
from ..store.cache import Result, digest
from ..transfer import Labeller, sample_landmarks
from .density_tree import DensityTree, grow_tree
from .matching import count_by_leaf
from .proposals import refiner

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


class Grown(TypedDict, total=False):
    """A tree, its leaves' sizes, and the leaf of each row of the file (-1 for one left out)."""

    tree: DensityTree
    sizes: Ints
    leaves: Ints
    notes: tuple[str, ...]


@cached
def _tree_key(cohort: Cohort, sample: str) -> object:
    return cohort.pipeline.events_key(sample), cohort.settings.seed, device_key(cohort.data.device)


@cached_pass(key=_tree_key, stage=_GROWING)
def _grown(cohort: Cohort, sample: str) -> Work[Grown]:
    pipeline, landmarks = cohort.pipeline, sample_landmarks.job(cohort, sample)
    return partial(run_tree, pipeline.reader(sample), pipeline.space, landmarks, cohort.data.device)


def grow_trees(cohort: Cohort, samples: Iterable[str]) -> None:
    """See to it that the samples have their trees."""
    _grown.ensure(cohort, samples)


@cached(key=_tree_key)
def sample_tree(cohort: Cohort, sample: str) -> SampleTree:
    grown = _grown.parts(("tree", "sizes", "notes"), cohort, sample)
    tree, sizes = grown["tree"], grown["sizes"]
    key = digest(cohort.pipeline.events_key(sample), tree.hierarchy.children, sizes)
    return SampleTree(key, tree, sizes, grown["notes"])


def event_leaves(cohort: Cohort, sample: str) -> Ints:
    """The leaf of each row of the file, or -1 for an event that is left out."""
    return _grown.parts(["leaves"], cohort, sample)["leaves"]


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


def _sums_key(cohort: Cohort, sample: str, sigmas: object) -> object:
    return sample_tree(cohort, sample).key, cohort.settings.features, cohort.settings.seed, sigmas


@cached(key=_sums_key)
def leaf_sums(cohort: Cohort, sample: str, sigma: float) -> Floats:
    """The sum of the features of each leaf's events.

    A small sample's come from its cached events. A large one's are cached for the whole grid.
    """
    if cohort.pipeline.preview(sample).complete:
        shown, directions = shown_events(cohort, sample), Features.of(cohort).directions
        n_leaves = sample_tree(cohort, sample).hierarchy.n_leaves
        return stratum_sums(shown.events, shown.leaves, n_leaves, directions, sigma)
    sigmas = sigma_grid(cohort) if sigma in sigma_grid(cohort) else (float(sigma),)
    return _leaf_sums.parts([array_name(sigma)], cohort, sample, sigmas)[array_name(sigma)]


def run_tree(reader: Reader, space: Space, landmarks: Job[Landmarks], device: str) -> Grown:
    tree = grow_tree(landmarks.result())
    backend = choose_backend(device)
    leaves = np.empty(reader.sample.source.n_events, np.int16)
    sizes = np.zeros(tree.hierarchy.n_leaves, np.int64)
    for start, events, strata in reader.chunks(space):
        if backend.on_gpu:
            own = tree.landmark_leaves[nearest(events, tree.landmarks.points, backend)]
        else:
            own = tree.assign(events)
        own[strata < 0] = -1
        leaves[start : start + len(own)] = own
        sizes += np.bincount(own + 1, minlength=len(sizes) + 1)[1:]
    return {"tree": tree, "sizes": sizes, "leaves": leaves, "notes": tuple(backend.notes)}


def run_refinement(
    reader: Reader, space: Space, tree: DensityTree, labeller: Labeller, found: Bools, device: str
) -> Ints:
    """The population of each row of the file, among those ``found``; -1 for none."""
    backend = choose_backend(device)
    refine = refiner(tree, labeller, backend)
    kept = np.append(np.where(found, np.arange(len(found)), -1), -1)
    labels = np.empty(reader.sample.source.n_events, np.int16)
    for start, events, strata in reader.chunks(space):
        own = kept[refine.labels(events, backend)]
        labels[start : start + len(own)] = np.where(strata < 0, -1, own)
    return labels


def run_leaf_sums(
    reader: Reader, features: Features, tree: Job[Grown], sigmas: tuple[float, ...], device: str
) -> Result:
    """The sums of each leaf's features, at each bandwidth."""
    saved = tree.result(("leaves", "sizes"))
    backend, directions, n_leaves = choose_backend(device), features.directions, len(saved["sizes"])
    sums = np.zeros((n_leaves, len(sigmas), features.features), np.float32)
    for start, events, _ in reader.chunks(features.space):
        leaves = saved["leaves"][start : start + len(events)]
        sums += sweep_sums(events, leaves, n_leaves, directions, sigmas, backend)
    return {array_name(s): sums[:, at] for at, s in enumerate(sigmas)}


@cached_pass(key=_sums_key, stage="Embedding the tree")
def _leaf_sums(cohort: Cohort, sample: str, sigmas: tuple[float, ...]) -> Work[Result]:
    reader, tree = cohort.pipeline.reader(sample), _grown.job(cohort, sample)
    return partial(run_leaf_sums, reader, Features.of(cohort), tree, sigmas, cohort.data.device)


@cached(
    key=lambda cohort, s: (sample_tree(cohort, s).key, cohort.pipeline.sample_key(s)),
    stage=_GROWING,
)
def _by_gate(cohort: Cohort, sample: str) -> Result:
    """The events in each leaf and stratum of the gates, and the leaves of the preview's events."""
    tree = sample_tree(cohort, sample)
    reader, leaves = cohort.pipeline.reader(sample), event_leaves(cohort, sample)
    strata = reader.strata()
    shape = (tree.hierarchy.n_leaves, len(cohort.gating.summaries[sample].stratum_counts))
    counts = np.zeros(shape, np.int64)
    for start in range(0, len(leaves), _ROWS_A_STEP):
        rows = slice(start, start + _ROWS_A_STEP)
        counts += count_by_leaf(leaves[rows].clip(0), strata[rows].astype(np.int64), *shape)
    return {"strata": counts, "preview": leaves[cohort.gating.raw_preview(sample)["rows"]]}
