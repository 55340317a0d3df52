"""Sums of an exact kernel on the CPU. The cost is the product of the two numbers of events."""

import numpy as np

from ..arrays import Floats
from ..threads import thread_map

# A block of this many squared distances stays in the second-level cache.
_ROWS, _COLUMNS = 64, 2048
# exp() of less is as good as 0, and slows to a crawl where it gives subnormal numbers.
LEAST_EXPONENT = -50


def blocked_sums(events: Floats, others: Floats, weights: Floats, sigma: float | None) -> Floats:
    """For each event, Σ weight × k(event, other): a Gaussian, or −‖x − y‖ if there is no σ."""
    centre = others.mean(axis=0)
    events, others = events - centre, others - centre
    precision = np.result_type(events, np.float32)
    # One product of these gives the squared distances.
    left = np.column_stack([-2 * events, (events**2).sum(axis=1), np.ones(len(events))])
    right = np.vstack([others.T, np.ones(len(others)), (others**2).sum(axis=1)])
    left, right, weights = (part.astype(precision) for part in (left, right, weights))

    def block(start: int) -> Floats:
        rows = left[start : start + _ROWS]
        total = np.zeros(len(rows))
        for column in range(0, len(others), _COLUMNS):
            squares = rows @ right[:, column : column + _COLUMNS]
            mass = weights[column : column + _COLUMNS]
            if sigma is None:
                total -= np.sqrt(np.abs(squares, out=squares), out=squares) @ mass
            else:
                squares *= -0.5 / sigma**2
                np.maximum(squares, LEAST_EXPONENT, out=squares)
                total += np.exp(squares, out=squares) @ mass
        return total

    return np.concatenate(thread_map(block, range(0, len(events), _ROWS)))
