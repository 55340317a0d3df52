"""The time to build a tree beside gudhi's, and to give every event of a large sample its leaf.

python benchmarks/tree_speed.py [--events N]
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from gudhi.clustering.tomato import Tomato
from scipy.spatial import KDTree

from gatescope.core.arrays import Floats, Ints
from gatescope.core.sampling.landmarks import choose_landmarks
from gatescope.core.tree.density_tree import (
    DENSITY_NEIGHBOURS,
    GRAPH_NEIGHBOURS,
    DensityTree,
    grow_tree,
)
from gatescope.core.tree.matching import count_by_leaf, node_agreement

Value = TypeVar("Value")

MARKERS, CHUNK = 12, 1_000_000
SHARES = (0.5, 0.2, 0.1, 0.08, 0.05, 0.04, 0.02, 0.0095, 0.0005)
WIDTHS = np.array([0.06, 0.05, 0.04, 0.06, 0.2, 0.05, 0.04, 0.05, 0.06], np.float32)


def simulate(count: int) -> tuple[Floats, Ints]:
    """Round populations, one of them diffuse. The last is rare, and lies beside the largest."""
    rng = np.random.default_rng(0)
    centres = rng.random((len(SHARES), MARKERS), np.float32)
    centres[-1] = centres[0] + 0.4 * (np.arange(MARKERS) < 2)
    kinds = rng.choice(len(SHARES), count, p=SHARES).astype(np.int8)
    events = rng.standard_normal((count, MARKERS), np.float32)
    for part, own in zip(chunks(events), chunks(kinds), strict=True):
        part *= WIDTHS[own, None]
        part += centres[own]
    return events, kinds


def chunks(values: Floats | Ints) -> Iterator[Floats]:
    return iter(np.split(values, range(CHUNK, len(values), CHUNK)))


def timed(name: str, work: Callable[[], Value]) -> Value:
    wall, processor = time.perf_counter(), time.process_time()
    value = work()
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    print(f"{name:<52}{wall:7.2f} s {processor:7.2f} core-seconds")
    return value


def build(events: Floats) -> DensityTree:
    return grow_tree(choose_landmarks(chunks(events), events[:100_000]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=17_000_000)
    events, kinds = simulate(parser.parse_args().events)
    build(events[:1000]).assign(events[:1000])  # Compiles.

    small = events[:20_000]
    timed("20,000 events: tree and leaves", lambda: build(small).assign(small))
    peer = Tomato(k=GRAPH_NEIGHBOURS, k_DTM=DENSITY_NEIGHBOURS, n_jobs=-1)
    timed("20,000 events: gudhi", lambda: peer.fit(small))

    tracemalloc.start()
    tree = timed(f"{len(events):,} events: landmarks and tree", lambda: build(events))
    leaves = timed(
        f"{len(events):,} events: leaves",
        lambda: np.concatenate([tree.assign(chunk) for chunk in chunks(events)]),
    )
    print(f"Peak memory besides the events: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()

    some = events[-20_000:]
    timed("20,000 of them: leaves", lambda: tree.assign(some))
    exact = timed(
        "20,000 of them: SciPy's k-d tree",
        lambda: KDTree(tree.landmarks.points).query(some, workers=-1)[1],
    )
    same = (tree.landmark_leaves[exact] == leaves[-len(some) :]).mean()
    print(f"Events in the leaf of their very nearest landmark: {same:.1%}")
    hierarchy = tree.hierarchy
    counts = hierarchy.sum_up(count_by_leaf(leaves, kinds, hierarchy.n_leaves, len(SHARES)))
    main_kind = counts.argmax(axis=1)
    alike = (main_kind[tree.landmark_leaves[exact]] == main_kind[leaves[-len(some) :]]).mean()
    print(f"Events in a leaf of the same population as that one: {alike:.2%}")
    rare = node_agreement(counts, counts.sum(axis=1)).f1[:, -1].max()
    print(f"Best F1 for the population of {SHARES[-1]:.2%}: {rare:.3f}")


if __name__ == "__main__":
    main()
