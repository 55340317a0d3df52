"""Clusters of events that are unlike any reference's, and the markers that set them apart."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..transfer.mixture import quadratic_terms
from ..transfer.model import Transfer

FEWEST_EVENTS = 20
"""Fewer events are not taken for a population, by a common rule in measuring residual disease."""
NEIGHBOURS = 10
"""An event of a cluster has this many others within a usual population's radius."""
APART_WIDTHS, MOST_MARKERS = 2.0, 3
"""A marker sets a cluster apart if it lies this many widths from the nearest population."""
_LEAST_WIDTH = 0.04  # of a marker's range: mass cytometry piles events on 0
_MOST_CLUSTERED = 5000  # events, which bounds the time of a sample that is unlike all others


@dataclass(frozen=True)
class UnexplainedCluster:
    """``nearest`` is a label. ``markers`` are the places of those on which the cluster lies
    furthest from it, and ``above`` says on which side."""

    events: float
    nearest: int
    markers: tuple[int, ...]
    above: tuple[bool, ...]


def unexplained_clusters(
    transfer: Transfer, points: Floats, weights: Floats
) -> list[UnexplainedCluster]:
    """Unfamiliar events that lie as close together as a population's do, the largest first.

    Parameters
    ----------
    points, weights
        Scaled events × markers, and how many of the sample's events each stands for.
    """
    from sklearn.cluster import DBSCAN

    chances = transfer.probabilities(points).labels
    familiar = _familiar(transfer, points, chances.argmax(axis=1))
    strange, shares = np.flatnonzero(~familiar), chances.T * (weights * familiar)
    labels = np.flatnonzero(shares.sum(axis=1) >= FEWEST_EVENTS)
    if len(strange) < NEIGHBOURS or not len(labels):
        return []
    shares = shares[labels] / shares[labels].sum(axis=1, keepdims=True)
    centres = shares @ points
    widths = np.sqrt((shares @ np.square(points) - np.square(centres)).clip(min=_LEAST_WIDTH**2))
    step = -(-len(strange) // _MOST_CLUSTERED)
    strange = np.random.default_rng(0).permutation(strange)[::step]
    radius = float(np.median(np.linalg.norm(widths, axis=1)))
    members = DBSCAN(radius, min_samples=NEIGHBOURS).fit_predict(points[strange])
    found = []
    for cluster in range(members.max() + 1):
        rows = strange[members == cluster]
        gaps = np.average(points[rows], axis=0, weights=weights[rows]) - centres
        nearest = int(np.linalg.norm(gaps, axis=1).argmin())
        apart = gaps[nearest] / widths[nearest]
        markers = [m for m in np.argsort(-np.abs(apart)) if abs(apart[m]) >= APART_WIDTHS]
        events, markers = float(step * weights[rows].sum()), markers[:MOST_MARKERS]
        if events >= FEWEST_EVENTS and markers:
            sides = tuple(bool(apart[marker] > 0) for marker in markers)
            found.append(
                UnexplainedCluster(events, int(labels[nearest]), tuple(map(int, markers)), sides)
            )
    return sorted(found, key=lambda cluster: -cluster.events)


def _familiar(transfer: Transfer, points: Floats, labels: Ints) -> Bools:
    """Whether most of the references that know an event's label have events like it.

    One reference with a few stray events would otherwise explain everything around them.
    """
    terms = quadratic_terms(np.ascontiguousarray(points, dtype=np.float32))
    like = [one.each.memberships(terms)[1] > one.model.background for one in transfer.alignments]
    voters = transfer.vote.weights[:, len(transfer.hierarchy.names) + labels] > 0
    return 2 * (like & voters).sum(axis=0) >= voters.sum(axis=0).clip(min=1)
