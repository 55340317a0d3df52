"""The two markers on which groups of events are best told apart."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..arrays import Floats

_MOST_EVENTS = 3000


def telling_pair(groups: Sequence[Floats], markers: int) -> tuple[int, int]:
    """The columns with the best Fisher criterion, on a log scale, over all pairs of groups."""
    shown = [group[:: len(group) // _MOST_EVENTS + 1] for group in groups if len(group) > 1]
    if markers < 3 or len(shown) < 2:
        return 0, min(1, markers - 1)
    a, b = np.array(list(combinations(range(markers), 2))).T
    moments = [(group.mean(axis=0), np.cov(group.T)) for group in shown]
    total = np.zeros(len(a))
    for (mean, covariance), (other_mean, other_covariance) in combinations(moments, 2):
        gap, spread = mean - other_mean, covariance + other_covariance + 1e-3 * np.eye(markers)
        aa, ab, bb = spread[a, a], spread[a, b], spread[b, b]
        apart = gap[a] ** 2 * bb - 2 * gap[a] * gap[b] * ab + gap[b] ** 2 * aa
        total += np.log(0.1 + apart / (aa * bb - ab**2))
    return int(a[total.argmax()]), int(b[total.argmax()])
