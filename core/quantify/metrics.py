"""The Mahalanobis metrics of M-DFM (thesis, section 4.4)."""

from typing import Literal

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..arrays import Floats

Metric = Literal["identity", "pooled", "optimal"]
# The values of γ that are tried, as multiples of the covariance's trace. Below the least of
# them, a covariance summed in float32 is rounding error.
GAMMAS = np.logspace(-6, 0, 13)


def metric_problem(
    means: Floats, target: Floats, covariance: Floats, gamma: float, metric: Metric
) -> tuple[Floats, Floats]:
    """G and q of the quadratic program under the pooled metric (Σ + γI)⁻¹, or the optimal one."""
    regular = covariance + max(gamma, GAMMAS[0] * np.trace(covariance)) * np.eye(len(covariance))
    weighted = cho_solve(cho_factor(regular, overwrite_a=True, check_finite=False), means.T).T
    if metric == "pooled":
        return weighted @ means.T, weighted @ target
    matrix = optimal_matrix(means, weighted)
    images = means @ matrix.T
    return images @ images.T, images @ (matrix @ target)


def unexplained_variance(residual: Floats, covariance: Floats, noise: float) -> float:
    """What to add to γ for the part of a target that sampling (``noise`` × Σ) cannot explain.

    Unknown cells lie in the directions where the references hardly vary, which are just those
    that a small γ magnifies. They are taken for noise of the same size in every direction.
    """
    return max(float(residual @ residual / noise - 2 * np.trace(covariance)), 0) / len(residual)


def optimal_matrix(means: Floats, weighted: Floats) -> Floats:
    """An M (c × D) of Theorem 4.3, from V and VΣ⁻¹: with W = Σ^-½Vᵀ, M = W⁺Σ^-½."""
    return np.linalg.pinv(weighted @ means.T, rcond=1e-12, hermitian=True) @ weighted


def choose_gamma(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> float:
    """The γ whose M, fitted on one half of the events, scores best on the other half.

    Each half is its populations' means and their pooled covariance. The score is criterion (4.10),
    Tr(MΣMᵀ)/λ_min(G^M). On the events that M was fitted to, it would always favour the least γ.
    """
    values, vectors = np.linalg.eigh(first[1])
    values = values.clip(min=0)
    means, held_means = first[0] @ vectors, second[0] @ vectors
    rank = max(np.linalg.matrix_rank(means), 1)

    def score(gamma: float) -> float:
        matrix = optimal_matrix(means, means / (values + gamma))
        least = np.linalg.svd(held_means @ matrix.T, compute_uv=False)[rank - 1] ** 2
        rows = matrix @ vectors.T
        return float(np.sum(rows @ second[1] * rows) / max(least, 1e-300))

    return float(min(GAMMAS * (values.sum() if values.sum() > 1e-12 else 1), key=score))
