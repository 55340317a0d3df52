"""The two markers on which groups of events are best separated."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..arrays import Floats

_MOST_EVENTS = 3000  # of a group: enough for its mean and covariance
_VARIANCE_FLOOR = 1e-3  # keeps the covariance of a constant marker invertible
_CRITERION_FLOOR = 0.1  # keeps two groups that no marker separates from deciding the sum of logs


def separating_pair(groups: Sequence[Floats], markers: int) -> tuple[int, int]:
    """The two columns with the largest sum of log Fisher criteria over all pairs of groups.

    Parameters
    ----------
    groups
        Scaled events, each of shape (events, markers).
    markers
        The number of columns.
    """
    shown = [group[:: len(group) // _MOST_EVENTS + 1] for group in groups if len(group) > 1]
    if markers < 3 or len(shown) < 2:
        return 0, min(1, markers - 1)
    a, b = np.array(list(combinations(range(markers), 2))).T
    moments = [(group.mean(axis=0), np.cov(group.T)) for group in shown]
    total = np.zeros(len(a))
    for (mean, covariance), (other_mean, other_covariance) in combinations(moments, 2):
        gap = mean - other_mean
        spread = covariance + other_covariance + _VARIANCE_FLOOR * np.eye(markers)
        aa, ab, bb = spread[a, a], spread[a, b], spread[b, b]
        apart = gap[a] ** 2 * bb - 2 * gap[a] * gap[b] * ab + gap[b] ** 2 * aa
        total += np.log(_CRITERION_FLOOR + apart / (aa * bb - ab**2))
    return int(a[total.argmax()]), int(b[total.argmax()])
