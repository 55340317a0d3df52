"""Small populations that stand clear of all others, in any direction."""

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..sampling.search import nearest_neighbours, nearest_point
from .mixture import Mixture, refine
from .thresholds import FEWEST, Pool

REMOTE_SHARE, MOST_REMOTE, MOST_USUAL = 0.06, 12_000, 30_000
"""The share of the events that the mixture explains least, and the landmarks that are compared."""
NEIGHBOURS, SEEDS, ROUNDS = 6, 24, 4
ISOLATED, MOST_ISLANDS = 0.6, 8
"""The `isolation` from which a cell is an island, and how many are kept at most."""
LARGEST = 0.02
"""The share of the events above which a population needs no help to be found."""
PROBES, PROBED_SHARE = 32, 1 / 3
"""Members around which a ball is drawn, and the share of the other members that it holds."""
DOUBT = 6
"""Imaginary members with no member near them: a few events often form a knot by chance."""


def with_islands(pool: Pool, mixture: Mixture) -> Ints:
    """Each landmark's cell, with a new one for each island. Any other knot is given back."""
    points = pool.points @ np.linalg.inv(np.linalg.cholesky(mixture.typical)).T.astype(np.float32)
    cells, known = refine(pool, _seeded(pool, mixture, points), ROUNDS).cells, len(mixture.shapes)
    found = {}
    for cell in known + np.flatnonzero(np.bincount(cells, pool.copies)[known:] >= FEWEST):
        share = isolation(pool, cells == cell, points)
        host = np.bincount(mixture.cells[cells == cell]).argmax()
        # Part of an island that has a component already is no new one.
        if share >= ISOLATED and share > isolation(pool, mixture.cells == host, points):
            found[cell] = share
    kept = sorted(found, key=found.__getitem__)[-MOST_ISLANDS:]
    return np.where((cells < known) | np.isin(cells, kept), cells, mixture.cells)


def _seeded(pool: Pool, mixture: Mixture, points: Floats) -> Ints:
    """The mixture's cells, and a new one for each knot of events that it does not explain.

    The best knots are those that lie furthest from the explained events, for their own width.
    """
    order, cells = np.argsort(-mixture.remoteness, kind="stable"), mixture.cells.copy()
    count = np.searchsorted(pool.weights[order].cumsum(), REMOTE_SHARE * pool.weights.sum())
    remote, usual = _thinned(order[:count], MOST_REMOTE), _thinned(order[count:], MOST_USUAL)
    if len(remote) <= NEIGHBOURS:
        return cells
    own = points[remote]
    tight = nearest_neighbours(own, NEIGHBOURS + 1, cells[remote])[1][:, -1] + 1e-6
    clear = nearest_point(own, points[usual])[1]
    promise = clear / tight
    for cell in range(len(mixture.shapes), len(mixture.shapes) + SEEDS):
        if promise[best := promise.argmax()] <= 0:
            break
        squared = np.square(own - own[best]).sum(axis=1)
        cells[remote[(squared <= max(tight[best], clear[best] / 2)) & (promise > 0)]] = cell
        promise[squared <= max(tight[best], clear[best])] = 0
    return cells


def isolation(pool: Pool, inside: Bools, points: Floats) -> float:
    """The share of a small cell's neighbours that are in the cell too; 0 for a large cell.

    Only neighbours from a member's own sample count, so a population that a few samples have is
    not drowned by the stray events of all the others.
    """
    members, weights = np.flatnonzero(inside), pool.weights
    if weights[members].sum() >= LARGEST * weights.sum() or len(members) <= NEIGHBOURS:
        return 0.0
    rank, own, every = max(int(PROBED_SHARE * len(members)), NEIGHBOURS), 0.0, 1e-9
    for probe in _thinned(members, PROBES):
        squared = nearest_point(points[members], points[probe, None])[1]
        first, end = np.searchsorted(pool.groups, pool.groups[probe] + np.arange(2))
        near = nearest_point(points[first:end], points[probe, None])[1]
        rows = first + np.flatnonzero(near <= np.partition(squared, rank)[rank])
        rows = rows[rows != probe]
        if len(rows):
            own += weights[probe] * np.average(inside[rows], weights=weights[rows])
            every += weights[probe]
    return float(own / every * len(members) / (len(members) + DOUBT))


def _thinned(rows: Ints, most: int) -> Ints:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
