"""A t-SNE map of gates that can follow its last layout.

scikit-learn's t-SNE always runs hundreds of steps from an exaggerated start, which is too slow and
too jumpy for a map that moves with a slider. Here attraction is between near neighbours, as there,
and repulsion is exact: with SIMD that is the quicker way up to tens of thousands of points.
"""

import numpy as np

from ..arrays import Floats, Ints
from ..errors import InputError
from ..kernels import kernel

# The exaggeration, the momenta and the changes of gain are t-SNE's usual ones, as in scikit-learn.
_EXAGGERATION = 12.0
_EARLY_MOMENTUM, _LATE_MOMENTUM = 0.5, 0.8
_GAIN_RISE, _GAIN_DECAY, _LEAST_GAIN = 0.2, 0.8, 0.01
# Neighbours beyond this many times the perplexity have next to no weight.
_NEIGHBOURS_PER_PERPLEXITY = 3
# With the largest stable step, a map of gates has stopped changing its neighbours by then.
_EARLY_STEPS, _LATE_STEPS, _FOLLOWING_STEPS = 150, 400, 150
# No point moves further in one step, or it would overshoot its island.
_LONGEST_MOVE = 5
# The first layout is so small that it decides only the arrangement of the islands.
_FIRST_SIZE, _FIRST_NOISE, _PIVOTS = 1e-4, 0.01, 100
# A following layout is shrunk to the size of the last one, but by no more than this factor.
_MOST_SHRINKING = 0.85


def tsne_layout(
    distances: Floats, *, perplexity: float, seed: int, start: Floats | None = None
) -> Floats:
    """A position (n × 2) for each gate, given their pairwise distances (n × n, symmetric).

    Each gate keeps about ``perplexity`` neighbours close, or fewer where there are too few gates.
    The layout stays close to ``start``, the same gates' last one; without that, ``seed`` decides.
    """
    n, perplexity = len(distances), _usable_perplexity(distances, perplexity)
    if start is not None and (start.shape != (n, 2) or not np.isfinite(start).all()):
        raise ValueError(f"The last layout must hold a position for each of the {n} gates.")
    if n < 3:
        return np.column_stack([np.arange(n), np.zeros(n)]) if start is None else start.copy()
    neighbours, affinities = _affinities(distances, perplexity)
    if start is not None:
        moved = _descend(start, neighbours, affinities, _FOLLOWING_STEPS, _LATE_MOMENTUM)
        return _align(moved, start)
    first = _principal_axes(distances, np.random.default_rng(seed))
    layout = _descend(first, neighbours, _EXAGGERATION * affinities, _EARLY_STEPS, _EARLY_MOMENTUM)
    # Exaggeration pulls a few gates into a single point, which the first layout opens again.
    layout = _descend(layout + first, neighbours, affinities, _LATE_STEPS, _LATE_MOMENTUM)
    return layout - layout.mean(axis=0)


def sklearn_layout(distances: Floats, *, perplexity: float, seed: int) -> Floats:
    """The positions (n × 2) from scikit-learn's t-SNE; the parameters are as in `tsne_layout`."""
    from sklearn.manifold import TSNE

    perplexity = _usable_perplexity(distances, perplexity)
    if len(distances) < 3:
        return tsne_layout(distances, perplexity=perplexity, seed=seed)
    first = _principal_axes(distances, np.random.default_rng(seed))
    # Its automatic step is never below 50, which scatters a map of a few dozen gates.
    step = len(distances) / _EXAGGERATION / 4
    tsne = TSNE(
        perplexity=perplexity, metric="precomputed", init=first, learning_rate=step, random_state=0
    )
    return tsne.fit_transform(distances).astype(np.float64)


def _usable_perplexity(distances: Floats, perplexity: float) -> float:
    n = len(distances)
    if not (np.isfinite(perplexity) and perplexity > 0):
        raise InputError("perplexity", f"{perplexity} is not a positive number", "Try 30.")
    if distances.shape != (n, n) or not np.isfinite(distances).all():
        raise ValueError("Distances must be a square matrix of numbers: leave out empty gates.")
    return max(min(perplexity, (n - 1) / _NEIGHBOURS_PER_PERPLEXITY), 1.0)


def _affinities(distances: Floats, perplexity: float) -> tuple[Ints, Floats]:
    """Each gate's nearest neighbours, and Gaussian weights of that perplexity that sum to 1/2n."""
    n = len(distances)
    count = min(n - 1, int(_NEIGHBOURS_PER_PERPLEXITY * perplexity) + 1)
    neighbours = np.empty((n, count), dtype=np.uint32)
    for gate in range(n):
        row = distances[gate].copy()
        row[gate] = np.inf
        neighbours[gate] = np.argpartition(row, count - 1)[:count]
    squared = np.take_along_axis(distances, neighbours, axis=1).astype(np.float64) ** 2
    squared -= squared.min(axis=1, keepdims=True)
    squared /= np.maximum(squared.mean(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    # Bisection of the logarithm of each Gaussian's precision, between −32 and 32.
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
    squared = distances[:, rng.permutation(n)[:_PIVOTS]].astype(np.float64) ** 2
    squared -= squared.mean(axis=0)
    squared -= squared.mean(axis=1, keepdims=True)
    vectors, values, _ = np.linalg.svd(squared, full_matrices=False)
    axes = vectors[:, :2] * np.sqrt(n * values[:2] / (values[0] or 1))
    return _FIRST_SIZE * (axes + _FIRST_NOISE * rng.standard_normal((n, 2)))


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
        gains = np.where(velocity * gradient < 0, gains + _GAIN_RISE, gains * _GAIN_DECAY)
        gains = np.maximum(gains, _LEAST_GAIN)
        velocity = momentum * velocity - rate * gains * gradient
        velocity *= _LONGEST_MOVE / np.maximum(np.hypot(*velocity), _LONGEST_MOVE)
        points += velocity
    return points.T.astype(np.float64)


@kernel(fastmath=True, error_model="numpy")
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
    return centred @ left @ right * np.clip(size, _MOST_SHRINKING, 1) + middle
