"""The passes over one sample's events that its tree needs. They can run on a worker."""

from typing import Any

import numpy as np

from ..arrays import Bools
from ..cohort import Reader, Space
from ..embedding import Features, array_name, choose_backend, nearest, sweep_sums
from ..errors import InputError
from ..sampling.landmarks import Landmarks
from ..store.cache import Entry, Result
from ..transfer import Labeller, load_landmarks
from .dendrogram import Dendrogram
from .density_tree import DensityTree, grow_tree
from .refinement import refiner
from .shortlists import Shortlists

_PARTS: dict[str, Any] = {"hierarchy": Dendrogram, "landmarks": Landmarks, "shortlists": Shortlists}
TREE_ARRAYS = (
    *(name for part in _PARTS.values() for name in part.__dataclass_fields__),
    "landmark_leaves",
    "sizes",
)


def run_tree(
    reader: Reader, space: Space, seed: int, landmarks: Entry, device: str, entry: Entry
) -> None:
    """Save the tree, and the leaf of each row of the file (-1 where the event is left out)."""
    tree = grow_tree(load_landmarks(reader, space, seed, landmarks))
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
    arrays = {
        name: getattr(getattr(tree, part), name)
        for part, kind in _PARTS.items()
        for name in kind.__dataclass_fields__
    }
    arrays |= {"landmark_leaves": tree.landmark_leaves, "sizes": sizes, "leaves": leaves}
    entry.save({**arrays, "notes": backend.notes})


def read_tree(result: Result) -> DensityTree:
    """The tree that `run_tree` saved."""
    parts = {
        part: kind(*(result[name] for name in kind.__dataclass_fields__))
        for part, kind in _PARTS.items()
    }
    return DensityTree(landmark_leaves=result["landmark_leaves"], **parts)


def run_refinement(
    reader: Reader,
    space: Space,
    tree: DensityTree,
    labeller: Labeller,
    found: Bools,
    device: str,
    entry: Entry,
) -> None:
    """Save the population of each row of the file, among those ``found``; -1 for none."""
    backend = choose_backend(device)
    refine = refiner(tree, labeller, backend)
    kept = np.append(np.where(found, np.arange(len(found)), -1), -1)
    labels = np.empty(reader.sample.source.n_events, np.int16)
    for start, events, strata in reader.chunks(space):
        own = kept[refine.labels(events, backend)]
        labels[start : start + len(own)] = np.where(strata < 0, -1, own)
    entry.save({"labels": labels})


def run_leaf_sums(
    reader: Reader,
    features: Features,
    tree: Entry,
    sigmas: tuple[float, ...],
    device: str,
    entry: Entry,
) -> None:
    """Save the sums of each leaf's features, at each bandwidth."""
    saved = tree.load(("leaves", "sizes"))
    if saved is None:
        raise InputError(tree.path, "was removed while it was in use", "Try again.")
    backend, directions, n_leaves = choose_backend(device), features.directions, len(saved["sizes"])
    sums = np.zeros((n_leaves, len(sigmas), features.features), np.float32)
    for start, events, _ in reader.chunks(features.space):
        leaves = saved["leaves"][start : start + len(events)]
        sums += sweep_sums(events, leaves, n_leaves, directions, sigmas, backend)
    entry.save({array_name(s): sums[:, at] for at, s in enumerate(sigmas)})
