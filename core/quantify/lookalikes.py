"""Populations that cannot be told apart, and the warning that names them."""

import warnings
from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Ints
from ..embedding import draw_directions, feature_map
from ..transfer import Reference
from .solver import inseparable

EVENTS_A_POPULATION, FEWEST_EVENTS = 500, 20
LOOKALIKE_REFERENCES = 3
"""Populations must look alike in this many references before the user is told."""
FEATURES, BANDWIDTH = 400, 0.7
"""A small embedding is enough, at this share of the events' spread."""


class InseparableWarning(UserWarning):
    """Some populations look the same to a method, so only their sum means anything.

    >>> import warnings
    >>> from gatescope.core.quantify import MeanDFM
    >>> with warnings.catch_warnings(action="error"):
    ...     MeanDFM().fit([[0], [0], [1]], ["B", "NK", "T"])
    Traceback (most recent call last):
    InseparableWarning: B and NK cannot be told apart
    """


def class_shares(codes: Ints, weights: Floats) -> Floats:
    """Classes × events: the rows that average over each class."""
    members = (np.arange(codes.max() + 1)[:, None] == codes) * weights
    return members / members.sum(axis=1, keepdims=True)


def shared_lookalikes(references: Sequence[Reference], n_gates: int) -> list[list[int]]:
    """Groups of labels that look the same in each of the first references."""
    found = []
    for reference in references[:LOOKALIKE_REFERENCES]:
        sample = reference.sample()
        rows = np.random.default_rng(0).permutation(len(sample.strata))
        labels = reference.table[:, n_gates:].argmax(axis=1)[sample.strata]
        found.append(find_lookalikes(sample.events[rows], labels[rows]))
    return [group for group in found[0] if all(group in groups for groups in found)]


def find_lookalikes(events: Floats, labels: Ints) -> list[list[int]]:
    """Groups of labels whose shuffled events differ by no more than sampling explains."""
    names, counts = np.unique(labels[labels >= 0], return_counts=True)
    names, counts = (
        names[counts >= FEWEST_EVENTS],
        counts[counts >= FEWEST_EVENTS].clip(max=EVENTS_A_POPULATION),
    )
    if len(names) < 2:
        return []
    rows = np.concatenate([np.flatnonzero(labels == name)[:EVENTS_A_POPULATION] for name in names])
    sigma = BANDWIDTH * float(np.sqrt(events[rows].var(axis=0).sum())) or 1.0
    features = feature_map(events[rows], draw_directions(events.shape[1], FEATURES), sigma)
    means = class_shares(np.repeat(np.arange(len(names)), counts), np.ones(len(rows))) @ features
    gram = means @ means.T
    groups = inseparable(gram, soft=False, noise=(1 - gram.diagonal()) / counts)
    return [names[group].tolist() for group in groups]


def lookalike_sentence(group: Sequence[int], names: Sequence[object]) -> str:
    *others, last = (str(names[index]) for index in group)
    return (
        f"{', '.join(others)} and {last} cannot be told apart, so only their sum can be trusted. "
        "Merge them, or add a marker that separates them."
    )


def warn_of_lookalikes(groups: Sequence[Sequence[int]], names: Sequence[object]) -> None:
    for group in groups:
        warnings.warn(lookalike_sentence(group, names), InseparableWarning, stacklevel=4)
