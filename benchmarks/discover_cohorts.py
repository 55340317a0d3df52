"""Labelled cohorts for ``discover.py``, as scaled arrays, and the two scores."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from cohorts import open_study
from discover_marrows import COFACTOR, Marrow
from proportions_simulated import KINDS, simulate
from scipy.optimize import linear_sum_assignment

from gatescope.core.arrays import Floats, Ints

TYPE_MARKERS = {"signalling": 9}
MARROWS = {
    "mass, 13 markers": (13, 24, 2),
    "mass, 14 markers": (14, 5, 10),
    "mass, 32 markers": (32, 14, 4),
    "mass, 39 markers": (39, 24, 10),
}
"""Simulated marrows: their markers, gated types and samples."""
MARROW_EVENTS, HELD_OUT_SEED, LEAST_SPAN = 600_000, 100, 3
SIMULATED = ("demo", *KINDS, *MARROWS)


@dataclass(frozen=True)
class Pooled:
    """Events, each with its sample and its label, which is -1 where it has none."""

    events: Floats
    samples: Ints
    labels: Ints


def pooled(name: str, most: int) -> Pooled:
    """Up to ``most`` events of a public cohort or one of `SIMULATED`, at random."""
    whole = _whole(name)
    rows = np.sort(np.random.default_rng(0).permutation(len(whole.labels))[:most])
    return Pooled(whole.events[rows], whole.samples[rows], whole.labels[rows])


@lru_cache(maxsize=1)
def _whole(name: str) -> Pooled:
    if name in MARROWS:
        markers, types, count = MARROWS[name]
        marrow = Marrow.draw(markers, types, HELD_OUT_SEED)
        ions, labels = zip(
            *(marrow.sample(MARROW_EVENTS // count, s) for s in range(count)), strict=True
        )
        values = np.arcsinh(np.vstack(ions) / COFACTOR)
        low, high = np.percentile(values[::10], [0.5, 99.5], axis=0)
        events = [((values - low) / np.maximum(high - low, LEAST_SPAN)).astype("f4")]
    elif name in KINDS:
        simulated = simulate(name, seed=HELD_OUT_SEED)
        events, labels, types = list(simulated.events), simulated.labels, len(KINDS[name].shares)
    else:
        with open_study(name) as cohort:
            previews = {sample: cohort.pipeline.preview(sample) for sample in cohort.references}
            events = [one.events[one.uniform] for one in previews.values()]
            labels = tuple(cohort.pipeline.labels(s)[one.uniform] for s, one in previews.items())
            types = len(cohort.populations)
    samples, every = np.repeat(range(len(labels)), list(map(len, labels))), np.concatenate(labels)
    typed = np.concatenate(events)[:, : TYPE_MARKERS.get(name)]
    return Pooled(typed, samples, np.where(every < types, every, -1))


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
