"""The thesis's bounds on ‖α̂ − α‖₂, each true with probability 1 − δ.

They assume that a population looks the same in the references and in the target. Between patients
it does not, so none of them is the error of an estimate across patients.
"""

from itertools import combinations

import numpy as np
import quadprog
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..embedding import delta_min, lambda_min
from ..errors import InputError
from .solver import RIDGE


def hoeffding_bound(
    embeddings: Floats,
    counts: ArrayLike,
    target_events: int,
    *,
    proportions: ArrayLike | None = None,
    soft: bool = False,
    norm: float = 1.0,
    delta: float = 0.05,
) -> float:
    """Theorem 3.1.

    >>> round(hoeffding_bound(np.eye(2), [10_000, 10_000], 10_000), 2)
    0.16

    Parameters
    ----------
    embeddings, counts
        Each population's mean feature (c × D), and the number of events behind it.
    proportions
        The target's true proportions, for the sharper form (3.2); without them, the worst case.
    norm
        C, a bound on ‖Φ(x)‖: 1 for Fourier features and for a classifier's output.
    """
    sizes = np.asarray(counts, dtype=float)
    source = 1 / sizes.min() if proportions is None else np.sum(np.asarray(proportions) / sizes)
    error = 2 * norm * _radius(len(sizes), delta) * (np.sqrt(source) + target_events**-0.5)
    return _over_root(error, lambda_min(embeddings) if soft else delta_min(embeddings))


def contamination_bound(
    embeddings: Floats,
    counts: ArrayLike,
    target_events: int,
    *,
    contaminant: Floats,
    share: float,
    norm: float = 1.0,
    delta: float = 0.05,
) -> float:
    """Corollary 3.2: soft matching, when ``share`` of the target has the embedding ``contaminant``.

    Other arguments are as in `hoeffding_bound`.

    >>> means, other = np.eye(3)[:2], np.eye(3)[2]
    >>> round(contamination_bound(means, [10**6] * 2, 10**6, contaminant=other, share=0.1), 2)
    0.04
    """
    source = norm * _radius(len(embeddings), delta) / np.sqrt(np.min(counts))
    target = norm * _radius(1, delta) / np.sqrt(target_events)
    across = np.sqrt(2 * share * source * np.linalg.norm(contaminant))
    along = np.linalg.norm(np.linalg.lstsq(embeddings.T, contaminant)[0] @ embeddings)
    return _over_root(3 * source + target + across + along, lambda_min(embeddings))


def bernstein_bound(
    embeddings: Floats,
    counts: ArrayLike,
    target_events: int,
    *,
    proportions: ArrayLike,
    covariances: Floats,
    matrix: Floats | None = None,
    norm: float = 1.0,
    delta: float = 0.05,
) -> float:
    """Theorem 4.2: M-DFM, against the target's empirical ``proportions``.

    ``covariances`` are those of Φ in each population. ``matrix`` is M, the identity by default. It
    must not depend on the events behind the embeddings, so the optimal M is not covered.

    >>> known = {"proportions": [0.5, 0.5], "covariances": np.array([np.eye(2) / 100] * 2)}
    >>> round(bernstein_bound(np.eye(2), [10_000, 10_000], 10_000, **known), 2)
    0.02
    """
    shares = np.asarray(proportions, dtype=float)
    matrix = np.eye(embeddings.shape[1]) if matrix is None else matrix
    source, log = np.sum(shares / counts), np.log(4 * len(shares) / _checked(delta))
    trace = np.sum(matrix @ np.tensordot(shares, covariances, 1) * matrix)
    fast = 4 / 3 * log * np.linalg.norm(matrix, 2) * norm * (source + 1 / target_events)
    slow = 2 * np.sqrt(2 * log * trace) * (np.sqrt(source) + target_events**-0.5)
    return _over_root(fast + slow, delta_min(embeddings @ matrix.T))


def hull_gap(embeddings: Floats) -> float:
    """Γ: the least squared distance between the convex hulls of two complementary groups.

    Every split is tried, so the time doubles with each population.

    >>> round(hull_gap(np.array([[0, 0], [1, 1], [3, 0]])), 2)
    1.0
    """
    count = len(embeddings)
    centred = embeddings - embeddings.mean(axis=0)
    gram = centred @ centred.T
    scale = float(np.trace(gram)) or 1.0
    limits, gaps = np.r_[1.0, 1.0, np.zeros(count)], []
    for size in range(1, count // 2 + 1):
        for group in combinations(range(count), size):
            inside = np.isin(np.arange(count), group)
            signs = np.where(inside, 1, -1)
            signed = gram * np.outer(signs, signs)
            constraints = np.column_stack([inside, ~inside, np.eye(count)])
            matrix = signed / scale + RIDGE * np.eye(count)
            point = quadprog.solve_qp(matrix, np.zeros(count), constraints, limits, 2)[0]
            gaps.append(max(float(point @ signed @ point), 0))
    return min(gaps, default=np.inf)


def _radius(classes: int, delta: float) -> float:
    return float(1 + np.sqrt(2 * np.log(2 * classes / _checked(delta))))


def _checked(delta: float) -> float:
    if not 0 < delta < 1:
        raise InputError("delta", f"{delta} is not between 0 and 1", "Use 0.05 for a 95% bound.")
    return delta


def _over_root(error: float, eigenvalue: Floats) -> float:
    return float(error / np.sqrt(eigenvalue)) if eigenvalue > 0 else np.inf
