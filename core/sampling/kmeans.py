"""K-means. scikit-learn's is slower on so few points, and is not safe on threads."""

import numpy as np

from ..arrays import Floats, Ints
from .search import nearest_point


def kmeans(
    points: Floats, count: int, *, seed: int = 0, spread: bool = False, rounds: int = 4
) -> tuple[Floats, Ints, Floats]:
    """Cluster points.

    Parameters
    ----------
    points
        Points × markers.
    count
        The most clusters. None is empty, so there may be fewer.
    spread
        Start from points that lie far apart (k-means++), so that a small, distant group gets a
        cluster. Otherwise the clusters hold about as many points each.
    rounds
        The most. A few suffice where the clusters only seed a fit or shorten a search.

    Returns
    -------
    The centres (clusters × markers), each point's cluster, and its squared distance to the centre.
    """
    rng = np.random.default_rng(seed)
    first = _far_apart(points, count, rng) if spread else rng.permutation(len(points))[:count]
    centres = points[first].astype(np.float32)
    for _ in range(rounds):
        clusters, _ = nearest_point(points, centres)
        sizes = np.bincount(clusters)
        sums = np.column_stack([np.bincount(clusters, marker) for marker in points.T])
        last, centres = centres, (sums[sizes > 0] / sizes[sizes > 0, None]).astype(np.float32)
        if np.array_equal(last, centres):
            break
    clusters, squared = nearest_point(points, centres)
    used = np.bincount(clusters, minlength=len(centres)) > 0
    return centres[used], (used.cumsum() - 1)[clusters], squared


def _far_apart(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    chosen, squared = [int(rng.integers(len(points)))], np.full(len(points), np.inf)
    for _ in range(count - 1):
        squared = np.minimum(squared, np.square(points - points[chosen[-1]]).sum(axis=1))
        chosen.append(int(np.searchsorted(squared.cumsum(), rng.random() * squared.sum())))
    return np.array(chosen).clip(max=len(points) - 1)
