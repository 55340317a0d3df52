"""The folds of the cross-patient benchmark, and the peers' estimates in them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from cohorts import PublicCohort
from lightgbm import LGBMClassifier
from quapy.method.aggregative import CC, EMQ, PACC, KDEyML
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gatescope.core.arrays import Floats, Ints
from gatescope.core.quantify.dfm import RFFM
from gatescope.core.quantify.protocols import dirichlet_shift

RESAMPLED_EVENTS = 10_000
TAU = 10
LEARNING_FROM_ALL, FEW_EVENTS = ("LightGBM CC", "Network CC"), 40_000
"""The other peers are linear, or too slow, and learn from this many events."""


@dataclass(frozen=True)
class Truth:
    """Events to estimate, and the answer."""

    events: Floats
    truth: Floats


class BlockedKDEyML(KDEyML):
    """KDEyML with the same densities summed by matrix products, which is ten times quicker."""

    def pdf(self, kde: Any, X: Floats, kernel: str, log_densities: bool = False) -> Floats:
        width = kde.bandwidth_
        centres = (np.asarray(kde.tree_.data) / width).astype(np.float32)
        points = (X / width).astype(np.float32)
        centres = np.c_[centres, -0.5 * (centres**2).sum(1), np.ones_like(centres[:, 0])]
        points = np.c_[points, np.ones_like(points[:, 0]), -0.5 * (points**2).sum(1)]
        sums = [
            np.exp(np.maximum(points[start : start + 64] @ centres.T, -60)).mean(axis=1)
            for start in range(0, len(points), 64)
        ]
        return np.concatenate(sums).astype(float) / (2 * np.pi * width**2) ** (X.shape[1] / 2)


def logistic() -> LogisticRegression:
    return LogisticRegression(max_iter=1000)


PEERS: dict[str, Callable[[], Any]] = {
    "Logistic CC": lambda: CC(logistic()),
    # Without a penalty on the leaves, boosting diverges now and then on hipc's rarest subset.
    "LightGBM CC": lambda: CC(LGBMClassifier(reg_lambda=1, random_state=0, verbose=-1)),
    "Network CC": lambda: CC(
        make_pipeline(StandardScaler(), MLPClassifier((64, 64), max_iter=12, random_state=0))
    ),
    "Boosted CC": lambda: CC(HistGradientBoostingClassifier(l2_regularization=1, random_state=0)),
    "QuaPy PACC": lambda: PACC(logistic()),
    "QuaPy EMQ": lambda: EMQ(logistic()),
    "QuaPy KDEyML": lambda: BlockedKDEyML(logistic(), random_state=0),
    "RFFM": lambda: RFFM(soft=False, sigma=0.25),
}


def folds(cohort: PublicCohort, column: str, most: int) -> list[Ints]:
    """The samples that are hidden together: the column's values, dealt into ``most`` folds."""
    numbers = cohort.sheet.reset_index()[column].factorize()[0] % most
    return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]


def targets(cohort: PublicCohort, sample: int) -> tuple[Truth, Truth]:
    """A sample as it is, and resampled to proportions drawn from Dirichlet(τ × its own)."""
    rng = np.random.default_rng(sample)
    events, labels, truth = (
        cohort.events[sample],
        cohort.labels[sample],
        cohort.proportions(sample),
    )
    rows = dirichlet_shift(labels, tau=TAU, size=RESAMPLED_EVENTS, rng=rng)
    shifted = np.bincount(labels[rows], minlength=len(truth)) / len(rows)
    return Truth(events, truth), Truth(events[rows], shifted)


def training_set(cohort: PublicCohort, hidden: Ints, most: int | None) -> tuple[Floats, Ints]:
    """At most ``most`` events of the samples that are not hidden."""
    kept = np.setdiff1d(np.arange(len(cohort.samples)), hidden)
    events = np.vstack([cohort.events[sample] for sample in kept])
    labels = np.concatenate([cohort.labels[sample] for sample in kept])
    rows = np.random.default_rng(0).permutation(len(labels))[:most]
    rows = rows[np.bincount(labels[rows])[labels[rows]] > 1]  # boosting refuses a class of one
    return events[rows], labels[rows]


def peer_estimates(
    cohort: PublicCohort, hidden: Ints, peer: str, *, resampled: bool, cache: Path
) -> Floats:
    """Hidden samples × (as it is, perhaps resampled) × populations; computed once for each fold."""
    most = None if peer in LEARNING_FROM_ALL else FEW_EVENTS
    fold = "-".join(map(str, hidden))
    path = cache / f"{cohort.name} {fold} {peer} {resampled} {version('quapy')}.npy"
    if not path.exists():
        with warnings.catch_warnings(action="ignore"):
            events, labels = training_set(cohort, hidden, most)
            met, codes = np.unique(labels, return_inverse=True)
            model = PEERS[peer]().fit(events, codes)
            found = np.zeros((len(hidden), 1 + resampled, len(cohort.populations)))
            found[..., met] = [
                [model.predict(t.events) for t in targets(cohort, s)[: 1 + resampled]]
                for s in hidden
            ]
        cache.mkdir(parents=True, exist_ok=True)
        np.save(path, found)
    return np.load(path)
