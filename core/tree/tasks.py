"""The passes over one sample's events that its tree needs. They can run on a worker."""

from typing import TypedDict

import numpy as np

from ..arrays import Bools, Ints
from ..cohort import Job, Reader, Space
from ..embedding import Features, array_name, choose_backend, nearest, sweep_sums
from ..sampling.landmarks import Landmarks
from ..store.cache import Result
from ..transfer import Labeller
from .density_tree import DensityTree, grow_tree
from .refinement import refiner


class Grown(TypedDict, total=False):
    """A tree, its leaves' sizes, and the leaf of each row of the file (-1 for one left out)."""

    tree: DensityTree
    sizes: Ints
    leaves: Ints
    notes: tuple[str, ...]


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
