"""Clusters of events that are unlike any reference's, and the markers that set them apart."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..sampling.search import nearest_point
from ..transfer import UNGATED, Transfer
from .detection import DETECTED_FROM

NEIGHBOURS = 10
"""An event of a cluster has this many others within a usual population's radius."""
APART_WIDTHS, MOST_MARKERS = 2.0, 3
"""A marker sets a cluster apart if it lies this many widths from the nearest population."""
_LEAST_WIDTH = 0.04  # of a marker's range: mass cytometry piles events on 0
NEARER = 5
"""Its own sample is about this many times as dense around it as the references together."""
REFERENCES = 4
"""The nearest references, whose events an unexplained one is far from. Those that alone know a
population are added."""
REMOTE_SHARE = 0.1
"""Only this share of the events, those furthest from the references', is looked at."""


@dataclass(frozen=True)
class UnexplainedCluster:
    """``nearest`` is a population. ``markers`` are the places of those on which the cluster lies
    furthest from it, and ``above`` says on which side."""

    events: float
    nearest: int
    markers: tuple[int, ...]
    above: tuple[bool, ...]


def unexplained_clusters(
    transfer: Transfer, points: Floats, weights: Floats
) -> list[UnexplainedCluster]:
    """Unfamiliar events that lie as close together as a population's do, the largest first.

    ``points`` are scaled events × markers, each of which stands for ``weights`` of the sample's.
    """
    from sklearn.cluster import DBSCAN

    chances, strange = transfer.probabilities(points).labels[:, :UNGATED], _unlike(transfer, points)
    shares = chances.T * weights
    shares[:, strange] = 0
    labels = np.flatnonzero(shares.sum(axis=1) >= DETECTED_FROM)
    if len(strange) < NEIGHBOURS or not len(labels):
        return []
    shares = shares[labels] / shares[labels].sum(axis=1, keepdims=True)
    centres = shares @ points
    widths = np.sqrt((shares @ np.square(points) - np.square(centres)).clip(min=_LEAST_WIDTH**2))
    radius = float(np.median(np.linalg.norm(widths, axis=1)))
    members = DBSCAN(radius, min_samples=NEIGHBOURS).fit_predict(points[strange])
    found = []
    for cluster in range(members.max() + 1):
        rows = strange[members == cluster]
        gaps = np.average(points[rows], axis=0, weights=weights[rows]) - centres
        nearest = int(np.linalg.norm(gaps, axis=1).argmin())
        apart = gaps[nearest] / widths[nearest]
        markers = [m for m in np.argsort(-np.abs(apart)) if abs(apart[m]) >= APART_WIDTHS]
        events, markers = float(weights[rows].sum()), markers[:MOST_MARKERS]
        if events >= DETECTED_FROM and markers:
            sides = tuple(bool(apart[marker] > 0) for marker in markers)
            found.append(
                UnexplainedCluster(events, int(labels[nearest]), tuple(map(int, markers)), sides)
            )
    return sorted(found, key=lambda cluster: -cluster.events)


def _unlike(transfer: Transfer, points: Floats) -> Ints:
    """The events that have `NEARER` of their own nearer than any event of the references.

    The mixtures cannot tell: one of their components would move onto the new cluster.
    """
    from sklearn.neighbors import NearestNeighbors

    events = np.ascontiguousarray(points, dtype=np.float32)
    squares, says = np.full(len(events), np.inf), transfer.vote.weights
    for place in {*range(min(REFERENCES, len(says))), *(says > 0).argmax(axis=0)}:
        # One shift for all events: each one's own would be that of a component that has moved.
        back = events - transfer.alignments[place].shift.astype(np.float32)
        known = transfer.references[place].sample().events
        squares = np.minimum(squares, nearest_point(back, known)[1])
    remote = np.argsort(-squares)[: round(REMOTE_SHARE * len(events))]
    if len(remote) <= NEIGHBOURS:
        return remote[:0]
    own = NearestNeighbors(n_neighbors=NEARER).fit(events[remote]).kneighbors()[0][:, -1]
    return remote[np.square(own) < squares[remote]]
