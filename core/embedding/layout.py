"""A t-SNE map of gates that can follow its last layout.

scikit-learn's t-SNE always runs hundreds of steps from an exaggerated start, which is too slow and
too jumpy for a map that moves with a slider. Here attraction is between near neighbours, as there,
and repulsion is exact: in vector lanes that is the quicker way up to tens of thousands of points.
"""

import numpy as np
from numba import njit

from ..arrays import Floats, Ints
from ..errors import InputError

_EXAGGERATION = 12.0
_EARLY_STEPS, _LATE_STEPS, _FOLLOWING_STEPS = 150, 400, 150


def tsne_layout(
    distances: Floats, *, perplexity: float, seed: int, start: Floats | None = None
) -> Floats:
    """A position (n × 2) for each gate, given their pairwise distances.

    Parameters
    ----------
    perplexity
        About how many neighbours each gate keeps close; lowered where there are too few gates.
    start
        The same gates' last layout, which the new one then stays close to.
    """
    n = len(distances)
    if not (np.isfinite(perplexity) and perplexity > 0):
        raise InputError("perplexity", f"{perplexity} is not a positive number", "Try 30.")
    if distances.shape != (n, n) or not np.isfinite(distances).all():
        raise ValueError("Distances must be a square matrix of numbers: leave out empty gates.")
    if start is not None and (start.shape != (n, 2) or not np.isfinite(start).all()):
        raise ValueError(f"The last layout must hold a position for each of the {n} gates.")
    if n < 3:
        return np.column_stack([np.arange(n), np.zeros(n)]) if start is None else start.copy()
    neighbours, affinities = _affinities(distances, max(min(perplexity, (n - 1) / 3), 1.0))
    if start is not None:
        return _align(_descend(start, neighbours, affinities, _FOLLOWING_STEPS, 0.8), start)
    first = _principal_axes(distances, np.random.default_rng(seed))
    layout = _descend(first, neighbours, _EXAGGERATION * affinities, _EARLY_STEPS, 0.5)
    # Exaggeration pulls a few gates into a single point, which the first layout opens again.
    layout = _descend(layout + first, neighbours, affinities, _LATE_STEPS, 0.8)
    return layout - layout.mean(axis=0)


def _affinities(distances: Floats, perplexity: float) -> tuple[Ints, Floats]:
    """Each gate's nearest neighbours, and Gaussian weights of that perplexity that sum to 1/2n."""
    n = len(distances)
    count = min(n - 1, int(3 * perplexity) + 1)
    neighbours = np.empty((n, count), dtype=np.uint32)
    for gate in range(n):
        row = distances[gate].copy()
        row[gate] = np.inf
        neighbours[gate] = np.argpartition(row, count - 1)[:count]
    squared = np.take_along_axis(distances, neighbours, axis=1).astype(np.float64) ** 2
    squared -= squared.min(axis=1, keepdims=True)
    squared /= np.maximum(squared.mean(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    log_precision = np.zeros((n, 1))
    for step in 16 * 0.5 ** np.arange(20):
        exponents = np.minimum(squared * np.exp(log_precision), 60)
        weights = np.exp(-exponents)
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * exponents).sum(axis=1, keepdims=True) / total
        log_precision += np.where(entropy > np.log(perplexity), step, -step)
    return neighbours, (weights / total / (2 * n)).astype(np.float32)


def _principal_axes(distances: Floats, rng: np.random.Generator) -> Floats:
    """A tiny first layout that keeps the large-scale arrangement: pivot MDS and a little noise."""
    n = len(distances)
    squared = distances[:, rng.permutation(n)[:100]].astype(np.float64) ** 2
    squared -= squared.mean(axis=0)
    squared -= squared.mean(axis=1, keepdims=True)
    vectors, values, _ = np.linalg.svd(squared, full_matrices=False)
    axes = vectors[:, :2] * np.sqrt(n * values[:2] / (values[0] or 1))
    return 1e-4 * (axes + 0.01 * rng.standard_normal((n, 2)))


def _descend(
    layout: Floats, neighbours: Ints, affinities: Floats, steps: int, momentum: float
) -> Floats:
    """Gradient descent with momentum and a gain for each coordinate."""
    points = np.array(layout.T, dtype=np.float32, order="C")
    # The longest step at which attraction alone is stable (Belkina et al., 2019).
    rate = len(layout) / (2 * float(affinities.sum()))
    velocity, gains = np.zeros_like(points), np.ones_like(points)
    for _ in range(steps):
        pull, push = np.zeros_like(points), np.zeros_like(points)
        total = _forces(points, neighbours, affinities, pull, push)
        gradient = pull - push / total
        gains = np.maximum(np.where(velocity * gradient < 0, gains + 0.2, gains * 0.8), 0.01)
        velocity = momentum * velocity - rate * gains * gradient
        velocity *= 5 / np.maximum(np.hypot(*velocity), 5)
        points += velocity
    return points.T.astype(np.float64)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _forces(
    points: Floats, neighbours: Ints, affinities: Floats, pull: Floats, push: Floats
) -> float:
    """Add attraction to ``pull`` and repulsion, times the returned normaliser, to ``push``."""
    n, one, total = points.shape[1], np.float32(1), np.float64(0)
    for i in range(n):
        x, y = points[0, i], points[1, i]
        along_x = along_y = closeness = np.float32(0)
        for j in range(i):
            dx, dy = x - points[0, j], y - points[1, j]
            q = one / (one + dx * dx + dy * dy)
            closeness += q
            along_x += q * q * dx
            along_y += q * q * dy
            push[0, j] -= q * q * dx
            push[1, j] -= q * q * dy
        push[0, i] += along_x
        push[1, i] += along_y
        total += 2 * np.float64(closeness)
        along_x = along_y = np.float32(0)
        for k in range(neighbours.shape[1]):
            other = neighbours[i, k]
            dx, dy = x - points[0, other], y - points[1, other]
            q = affinities[i, k] / (one + dx * dx + dy * dy)
            along_x += q * dx
            along_y += q * dy
            pull[0, other] -= q * dx
            pull[1, other] -= q * dy
        pull[0, i] += along_x
        pull[1, i] += along_y
    return total


def _align(layout: Floats, last: Floats) -> Floats:
    """Turn and move a layout onto the last one, and undo the slow swelling of every t-SNE."""
    centred, middle = layout - layout.mean(axis=0), last.mean(axis=0)
    left, _, right = np.linalg.svd(centred.T @ (last - middle))
    size = np.linalg.norm(last - middle) / (np.linalg.norm(centred) or 1)
    return centred @ left @ right * np.clip(size, 0.85, 1) + middle
