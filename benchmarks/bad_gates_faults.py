"""Faults planted in one gate of a labelled sample."""

import numpy as np

from gatescope.core.arrays import Floats, Ints

FAULTS = ("swap", "leak", "cut")
UNGATED = -1


def neighbours(events: Floats, labels: Ints, gates: int, *, sigma: float = 0.25) -> Ints:
    """For each gate, the other gate whose mean embedding is nearest."""
    directions = np.random.default_rng(0).normal(size=(events.shape[1], 500)) / sigma
    means = []
    for gate in range(gates):
        phases = events[labels == gate][:3000] @ directions.astype(np.float32)
        means.append(np.r_[np.cos(phases).mean(axis=0), np.sin(phases).mean(axis=0)])
    distances = np.linalg.norm(np.array(means)[:, None] - np.array(means), axis=2)
    np.fill_diagonal(distances, np.inf)
    return distances.argmin(axis=1)


def spoil(
    events: Floats, labels: Ints, fault: str, *, gate: int, neighbour: int, marker: int
) -> Ints:
    """The labels after one fault.

    *swap*: the gate and its neighbour exchange labels. *leak*: the gate takes the neighbour's
    events nearest to its own mean, until they are 30% of it or half of the neighbour. *cut*: the
    gate's events above its median on the marker become ungated.
    """
    spoiled = labels.copy()
    own, other = np.flatnonzero(labels == gate), np.flatnonzero(labels == neighbour)
    if fault == "swap":
        spoiled[own], spoiled[other] = neighbour, gate
    elif fault == "leak":
        distance = np.linalg.norm(events[other] - events[own].mean(axis=0), axis=1)
        taken = min(round(len(own) * 0.3 / 0.7), len(other) // 2)
        spoiled[other[np.argsort(distance)[:taken]]] = gate
    else:
        values = events[own, marker]
        spoiled[own[values > np.median(values)]] = UNGATED
    return spoiled
