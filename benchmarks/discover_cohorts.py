"""Labelled cohorts for ``discover.py``, as scaled arrays, and the two scores."""

from dataclasses import dataclass

import numpy as np
from cohorts import COHORTS, open_study
from proportions_simulated import KINDS, simulate
from scipy.optimize import linear_sum_assignment

from gatescope.core.arrays import Floats, Ints

EVENTS = 100_000
TYPE_MARKERS = {"signalling": 9}
NAMES = (*COHORTS, "demo", *KINDS)


@dataclass(frozen=True)
class Pooled:
    """Events, each with its sample and its label, which is -1 where it has none."""

    events: Floats
    samples: Ints
    labels: Ints


def pooled(name: str) -> Pooled:
    """Up to `EVENTS` of a public cohort, of the simulated demo or of one of `KINDS`, at random."""
    if name in KINDS:
        simulated = simulate(name)
        events, labels, types = simulated.events, simulated.labels, len(KINDS[name].shares)
    else:
        with open_study(name) as cohort:
            previews = {sample: cohort.pipeline.preview(sample) for sample in cohort.references}
            events = tuple(one.events[one.uniform] for one in previews.values())
            labels = tuple(cohort.pipeline.labels(s)[one.uniform] for s, one in previews.items())
            types = len(cohort.populations)
    samples, every = np.repeat(range(len(labels)), list(map(len, labels))), np.concatenate(labels)
    rows = np.sort(np.random.default_rng(0).permutation(len(every))[:EVENTS])
    chosen = np.concatenate(events)[rows, : TYPE_MARKERS.get(name)]
    return Pooled(chosen, samples[rows], np.where(every < types, every, -1)[rows])


def f1_scores(labels: Ints, clusters: Ints) -> tuple[float, float]:
    """The mean F1 over labels, on the labelled events: with each label matched to one cluster,
    and with each cluster given its commonest label."""
    known = np.unique(labels[labels >= 0], return_inverse=True)[1]
    table = np.zeros((known.max() + 1, clusters.max() + 1))
    np.add.at(table, (known, clusters[labels >= 0]), 1)
    sizes = table.sum(axis=1)
    f1 = 2 * table / (sizes[:, None] + table.sum(axis=0))
    painted = table @ np.eye(len(table))[table.argmax(axis=0)]
    commonest = 2 * painted.diagonal() / (sizes + painted.sum(axis=0))
    return f1[linear_sum_assignment(-f1)].sum() / len(table), commonest.mean()
