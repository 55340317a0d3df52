"""The quadratic program behind every method: the mixture of references nearest to a target."""

import numpy as np
import quadprog
import scipy

from ..arrays import Floats

# quadprog needs a strictly positive definite matrix. After scaling, this ridge moves a well-posed
# solution by about 1e-9, and shares a proportion evenly between references that are the same.
RIDGE = 1e-9


def solve(references: Floats, target: Floats, *, soft: bool) -> Floats:
    """Proportions α ≥ 0 that bring ``α @ references`` nearest to ``target``.

    Parameters
    ----------
    references
        One embedding a population (c × D). They may be linearly dependent.
    target
        One embedding (D), or several (m × D), which give m × c proportions.
    soft
        Whether the proportions may sum to less than 1, leaving the rest to unknown cells.
    """
    references = np.asarray(references, dtype=np.float64)
    target = np.asarray(target, dtype=np.float64)
    return solve_gram(references @ references.T, target @ references.T, soft=soft)


def solve_gram(gram: Floats, products: Floats, *, soft: bool) -> Floats:
    """Minimise ½αᵀGα − qᵀα, for G = ``gram`` and q = ``products`` or each of its rows."""
    if not (np.isfinite(gram).all() and np.isfinite(products).all()):
        raise ValueError("An embedding is not finite: leave out the populations without events.")
    count = len(gram)
    rows = np.atleast_2d(products).astype(np.float64)
    if count == 0:
        return np.zeros(np.shape(products))
    size = float(np.trace(gram)) / count
    if not soft:
        # On the simplex the origin is free: moving it to the centroid removes what the references
        # have in common, which would otherwise swamp their differences.
        centring = np.eye(count) - 1 / count
        rows = (rows - gram.mean(axis=0)) @ centring
        gram = centring @ gram @ centring
    scale = max(float(np.trace(gram)) / count, 1e-6 * size) or 1.0
    matrix = (gram + gram.T) / (2 * scale) + (0 if soft else 1 / count)
    matrix += (RIDGE - min(np.linalg.eigvalsh(matrix)[0], 0)) * np.eye(count)
    constraints = np.column_stack([-np.ones(count), np.eye(count)])
    limits = np.r_[-1.0, np.zeros(count)]
    found = np.zeros_like(rows)
    for index, row in enumerate(rows / scale):
        found[index] = quadprog.solve_qp(matrix, row, constraints, limits, 0 if soft else 1)[0]
    found = found.clip(min=0)
    totals = found.sum(axis=1, keepdims=True)
    found /= totals.clip(min=1) if soft else totals
    return found.reshape(np.shape(products))


def inseparable(gram: Floats, *, soft: bool, noise: Floats | None = None) -> list[list[int]]:
    """Groups of references between which proportion can move without changing the mixture.

    Parameters
    ----------
    noise
        The squared sampling error of each embedding. A difference that it explains is none.
    """
    count = len(gram)
    basis = np.eye(count)
    if not soft:
        basis = np.linalg.svd(np.ones((1, count)))[2][1:].T
    values, vectors = np.linalg.eigh(basis.T @ gram @ basis)
    moves = basis @ vectors
    floor = np.full(len(values), 1e-7 * values.max(initial=0) + 1e-12 * np.abs(gram).max())
    if noise is not None:
        floor += 3 * noise @ moves**2
    flat = moves[:, values <= floor]
    linked = np.abs(flat @ flat.T) > 0.02
    groups = scipy.sparse.csgraph.connected_components(linked, directed=False)[1]
    members = [np.flatnonzero(groups == group).tolist() for group in np.unique(groups)]
    return [group for group in members if len(group) > 1]
