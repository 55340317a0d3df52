"""Choosing the rough curves that normalising starts from.

Matching whole distributions bridges a large shift, but where a population is merely rarer in one
batch it moves that population onto another. So a start is judged by whether events find neighbours
in other batches, which does not depend on how common each population is.
"""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Ints
from .curves import KNOTS, apply_curves

_JUDGED_EVENTS = 700  # All their distances are kept, and updated for each marker and candidate.


def best_start(samples: Sequence[Floats], batches: Ints, candidates: Sequence[Floats]) -> Floats:
    """For each marker, the best of the candidates' curves and of none.

    Parameters
    ----------
    samples, batches
        Each sample's events × markers in random order, and its batch.
    candidates
        Each is batches × markers × `KNOTS`. The search begins at the first.
    """
    options = np.array([*candidates, np.broadcast_to(KNOTS, candidates[0].shape)])
    each = np.maximum(_JUDGED_EVENTS // (len(options[0]) * np.bincount(batches)), 1)
    drawn = [(batch, own[: each[batch]]) for batch, own in zip(batches, samples, strict=True)]
    moved = np.array([np.concatenate([apply_curves(c[b], x) for b, x in drawn]) for c in options])
    owners = np.concatenate([np.full(len(own), batch) for batch, own in drawn])

    def squares(option: int, marker: int) -> Floats:
        return np.square(np.subtract.outer(*[moved[option, :, marker]] * 2))

    total: Floats = np.where(owners[:, None] == owners, np.float32(np.inf), np.float32(0))
    markers, curves = range(moved.shape[2]), options[0].copy()
    for marker in markers:
        total += squares(0, marker)
    for marker in markers:
        others = total - squares(0, marker)
        totals = [others + squares(option, marker) for option in range(len(options))]
        best = int(np.argmin([np.sqrt(np.abs(one.min(axis=1))).mean() for one in totals]))
        total, curves[:, marker] = totals[best], options[best, :, marker]
    return curves
