"""Nearest-neighbour searches, compiled and on all cores."""

import numpy as np

from ..arrays import Floats, Ints
from ..threads import thread_map

EVENTS_A_TASK = 131_072


def nearest_point(events: Floats, points: Floats) -> tuple[Ints, Floats]:
    """Each event's nearest point and its squared distance, by comparing with all of them."""
    from .lanes import nearest_among

    events, points = _plain(events), _plain(points)
    index = np.empty(len(events), np.int32)
    squared = np.empty(len(events), np.float32)
    everyone = np.arange(len(points), dtype=np.int32)

    def search(start: int) -> None:
        rows = np.arange(start, min(start + EVENTS_A_TASK, len(events)), dtype=np.int32)
        nearest_among(events, rows, points, everyone, index, squared)

    thread_map(search, range(0, len(events), EVENTS_A_TASK))
    return index, squared


def nearest_in_cluster(
    events: Floats, centres: Floats, points: Floats, starts: Ints, candidates: Ints
) -> Ints:
    """Each event's nearest point among the candidates of its nearest centre.

    The candidates of centre ``c`` are ``candidates[starts[c]:starts[c + 1]]``.
    """
    from .lanes import nearest_among

    # Each cluster's candidates, and then its events, are laid side by side for the cache's sake.
    centres, listed = _plain(centres), _plain(points).take(candidates, axis=0)
    everyone, places = (np.arange(len(one), dtype=np.int32) for one in (centres, listed))
    found = np.empty(len(events), np.int32)

    def search(start: int) -> None:
        part = _plain(events[start : start + EVENTS_A_TASK])
        index, squared = np.empty(len(part), np.int32), np.empty(len(part), np.float32)
        rows = np.arange(len(part), dtype=np.int32)
        nearest_among(part, rows, centres, everyone, index, squared)
        order = np.argsort(index.astype(np.uint16), kind="stable")
        part, ends = part.take(order, axis=0), np.bincount(index, minlength=len(centres)).cumsum()
        for cluster, inside in enumerate(np.split(rows, ends[:-1])):
            near = places[starts[cluster] : starts[cluster + 1]]
            nearest_among(part, inside, listed, near, index, squared)
        found[start + order] = candidates[index]

    thread_map(search, range(0, len(events), EVENTS_A_TASK))
    return found


def nearest_neighbours(points: Floats, k: int, clusters: Ints) -> tuple[Ints, Floats]:
    """The exact ``k`` nearest of each point, itself first, and their squared distances.

    ``clusters`` groups points that lie close together. It only sets the order of the search.
    """
    from .lanes import POINTS_A_TASK, neighbours

    order = np.argsort(clusters, kind="stable")
    grouped = _plain(points[order])
    index = np.zeros((len(points), k), np.int32)
    squared = np.full((len(points), k), np.inf, np.float32)
    thread_map(
        lambda start: neighbours(grouped, start, index, squared),
        range(0, len(points), POINTS_A_TASK),
    )
    back = np.argsort(order)
    return order[index[back]], squared[back]


def _plain(values: Floats) -> Floats:
    return np.require(values, np.float32, ["C", "W"])
