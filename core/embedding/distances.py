"""Distances between gates, and the bandwidth that tells the populations apart best."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import CannotAnswer
from .features import unbiased_norm2


def gate_distances(means: Floats, counts: ArrayLike) -> Floats:
    """The distance (MMD) between every two gates, so that a small gate is not far for being small.

    Parameters
    ----------
    means
        Gates × D. The correction supposes that no two of the gates share events.
    counts
        Events in each gate. An empty gate's row and column are NaN.

    Returns
    -------
    Gates × gates, symmetric, from 0 to about √2.

    References
    ----------
    Dussap, *A unified framework for label shift quantification* (thesis, 2024), section 3.4.1.

    Examples
    --------
    >>> gate_distances(np.eye(2), counts=[100, 100]).round(2).tolist()
    [[0.0, 1.41], [1.41, 0.0]]
    """
    rows = np.asarray(means, dtype=np.float64)
    norm2 = unbiased_norm2(rows, counts)
    squared = rows @ rows.T
    squared *= -2
    for row, own in zip(squared, norm2, strict=True):
        row += own + norm2  # One rounding for both halves keeps the matrix exactly symmetric.
    np.fill_diagonal(squared, 0 * norm2)
    return np.sqrt(np.maximum(squared, 0, out=squared), out=squared)


# Below this a criterion is rounding error: the populations coincide, or one holds the others.
_NO_SEPARATION = 1e-9


@dataclass(frozen=True)
class Choice:
    """A bandwidth; at the grid's edge, a better one may lie outside the grid."""

    sigma: float
    at_edge: bool


def lambda_min(embeddings: Floats, *, counts: ArrayLike | None = None) -> Floats:
    """λ_min, the smallest eigenvalue of the Gram matrix G = VVᵀ.

    Parameters
    ----------
    embeddings
        V: ... × populations × D. A matrix that holds NaN gives NaN.
    counts
        Events in each population. If given, the noise of small ones is taken off G's diagonal.

    Returns
    -------
    One value for each matrix: the leading shape of ``embeddings``.

    References
    ----------
    Dussap, *A unified framework for label shift quantification* (thesis, 2024), Theorem 3.1.

    Examples
    --------
    >>> float(lambda_min(np.diag([1.0, 0.5])).round(6))
    0.25
    """
    if embeddings.shape[-2] < 1:
        raise CannotAnswer("There are no populations to choose a bandwidth for. Add gates.")
    return _smallest_eigenvalue(_gram(embeddings, counts))


def delta_min(embeddings: Floats, *, counts: ArrayLike | None = None) -> Floats:
    """Δ_min, the least uᵀGu over unit vectors u that sum to 0.

    The larger it is, the more two different mixtures of the populations differ.

    Parameters
    ----------
    embeddings
        V: ... × populations × D, with two populations or more. G = VVᵀ.
    counts
        Events in each population. If given, the noise of small ones is taken off G's diagonal.

    Returns
    -------
    One value for each matrix: the leading shape of ``embeddings``.

    References
    ----------
    Dussap, *A unified framework for label shift quantification* (thesis, 2024), Theorem 3.2.

    Examples
    --------
    >>> float(delta_min(np.eye(3)).round(6))  # three populations with nothing in common
    1.0
    """
    populations = embeddings.shape[-2]
    if populations < 2:
        raise CannotAnswer(
            "A bandwidth is chosen by how well it separates populations, and that takes two. "
            "Add a gate that does not overlap the first."
        )
    centring = np.eye(populations) - 1 / populations
    contrasts = np.linalg.qr(centring[:, :-1]).Q
    return _smallest_eigenvalue(contrasts.T @ _gram(embeddings, counts) @ contrasts)


def choose_sigma(
    sigmas: ArrayLike, per_sample_curves: Iterable[Floats], pooled_curve: Floats | None
) -> Choice:
    """The median of the samples' own best bandwidths; the pooled best if no sample has a curve.

    Large gates and differences between samples dominate the pool, so it comes second. A curve is
    Δ_min at each of the ascending ``sigmas``; one that is all NaN or zero is left out.
    """
    grid = np.asarray(sigmas, dtype=np.float64)
    peaks = _peaks(per_sample_curves) or _peaks([] if pooled_curve is None else [pooled_curve])
    if not peaks:
        raise CannotAnswer(
            "No bandwidth separates the populations. Choose at least two that do not overlap."
        )
    best = sorted(peaks)[(len(peaks) - 1) // 2]
    return Choice(float(grid[best]), at_edge=best in (0, len(grid) - 1))


def _peaks(curves: Iterable[Floats]) -> list[int]:
    return [
        int(np.nanargmax(curve)) for curve in curves if np.any(np.asarray(curve) > _NO_SEPARATION)
    ]


def _gram(embeddings: Floats, counts: ArrayLike | None) -> Floats:
    rows = np.asarray(embeddings, dtype=np.float64)
    gram = rows @ np.swapaxes(rows, -1, -2)
    if counts is not None:
        diagonal = np.arange(gram.shape[-1])
        gram[..., diagonal, diagonal] = unbiased_norm2(rows, counts)
    return gram


def _smallest_eigenvalue(matrices: Floats) -> Floats:
    known = np.asarray(np.isfinite(matrices).all(axis=(-2, -1)))
    values = np.linalg.eigvalsh(np.where(known[..., None, None], matrices, 0))[..., 0]
    return np.where(known, np.maximum(values, 0), np.nan)[()]
