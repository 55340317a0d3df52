"""The nodes of the cohort's tree that a sample has, and that the gated samples do not explain."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..agreement import f1
from ..arrays import Bools, Floats, Ints
from ..sampling.partition import PopulationTree
from .detection import DETECTED_FROM

RARER = 10
"""The cluster is this many times as common in its sample as in most of the gated ones."""
MOST_GATED = 0.6
APART_WIDTHS, MOST_MARKERS = 2.0, 3
"""A marker sets a cluster apart if it lies this many widths from the nearest population."""
_LEAST_WIDTH = 0.04  # of a marker's range: mass cytometry piles events on 0
_MATCH = 0.5


@dataclass(frozen=True)
class Leaves:
    """What is known of the tree's leaves.

    Attributes
    ----------
    references, gated
        The events in each leaf: of each of the other, gated samples, and of each population.
    sizes
        The sample's own events in each leaf.
    events, weights, leaves
        Some of those events, scaled, with how many each stands for and its leaf.
    """

    references: Ints
    gated: Floats
    sizes: Ints
    events: Floats
    weights: Floats
    leaves: Ints


@dataclass(frozen=True)
class UnexplainedCluster:
    """``nearest`` is a population. ``markers`` are the places of those on which the cluster lies
    furthest from it, and ``above`` says on which side."""

    events: int
    nearest: int
    markers: tuple[int, ...]
    above: tuple[bool, ...]


def unexplained_clusters(tree: PopulationTree, known: Leaves) -> list[UnexplainedCluster]:
    """The largest first. Each is held against the sample's own populations, so drift cancels."""
    foreign = list(_foreign(tree, known))
    usual = ~np.any(foreign, axis=0) if foreign else True
    shares = known.gated / known.references.sum(axis=0).clip(min=1) * usual
    members = shares[:, known.leaves] * known.weights
    labels = np.flatnonzero(members.sum(axis=1) >= DETECTED_FROM)
    if not len(labels):
        return []
    members = members[labels] / members[labels].sum(axis=1, keepdims=True)
    centres = members @ known.events
    variances = members @ np.square(known.events) - np.square(centres)
    widths, found = np.sqrt(variances.clip(min=_LEAST_WIDTH**2)), []
    for leaves in foreign:
        rows = leaves[known.leaves]
        gaps = np.average(known.events[rows], axis=0, weights=known.weights[rows]) - centres
        nearest = int(np.linalg.norm(gaps, axis=1).argmin())
        apart = gaps[nearest] / widths[nearest]
        markers = [m for m in np.argsort(-np.abs(apart)).tolist() if abs(apart[m]) >= APART_WIDTHS]
        if markers := markers[:MOST_MARKERS]:
            events, sides = int(known.sizes[leaves].sum()), (apart[markers] > 0).tolist()
            found.append(UnexplainedCluster(events, int(labels[nearest]), (*markers,), (*sides,)))
    return sorted(found, key=lambda cluster: -cluster.events)


def _foreign(tree: PopulationTree, known: Leaves) -> Iterator[Bools]:
    """The leaves of each distinct node that most references lack, and that none has a gate for."""
    rates = known.references / known.references.sum(axis=1, keepdims=True).clip(min=1)
    for node in tree.distinct():
        leaves = tree.hierarchy.leaves_of((node,))
        events, both = known.sizes[leaves].sum(), known.gated[:, leaves].sum(axis=1)
        usual = np.quantile(rates[:, leaves].sum(axis=1), MOST_GATED, method="higher")
        scores = f1(both, known.references[:, leaves].sum(), known.gated.sum(axis=1))
        rare = RARER * usual * known.sizes.sum() <= events
        if events >= DETECTED_FROM and rare and scores.max(initial=0) < _MATCH:
            yield leaves
