"""What one gated sample says about the proportions in another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from .drift import EACH_POPULATION, WHOLE_SAMPLE, follow_drift, undo_drift
from .mixture import Mixture, fit_mixture, quadratic_terms

INGREDIENTS = (
    "gates as drawn",
    "gates moved with the sample",
    "gates moved with each population",
    "mixture moved with the sample",
    "mixture moved with each population",
)
TREES = 12
DRIFT_EVENTS = 2500
CHUNK = 8192


@dataclass(frozen=True)
class Reference:
    """A gated sample.

    Attributes
    ----------
    events
        Events × markers, each marker scaled to span about 0 to 1.
    labels
        Each event's population, from 0. Nothing is learnt from an event labelled -1.
    weights
        The number of events that each stands for.
    groups
        Its patient, batch and the like, as column name to value.
    """

    events: Floats
    labels: Ints
    weights: Floats | None = None
    groups: Mapping[str, str] = field(default_factory=dict)

    @property
    def mass(self) -> Floats:
        return np.ones(len(self.labels)) if self.weights is None else self.weights

    def thinned(self, size: int, seed: int = 0) -> "Reference":
        """About ``size`` shuffled events, weighted to the same proportions; rare ones are kept."""
        rng = np.random.default_rng(seed)
        mass, weights = self.mass, np.zeros(len(self.labels))
        labels = np.unique(self.labels[mass > 0])
        for label in labels:
            rows = np.flatnonzero((self.labels == label) & (mass > 0))
            total = mass[rows].sum()
            quota = max(size * total / mass.sum(), size / max(30, len(labels)), 1)
            kept = rng.permutation(rows)[: round(quota)]
            weights[kept] = mass[kept] * total / mass[kept].sum()
        rows = rng.permutation(np.flatnonzero(weights))
        events = np.ascontiguousarray(self.events[rows], dtype=np.float32)
        return Reference(events, self.labels[rows], weights[rows], self.groups)


@dataclass(frozen=True)
class Atlas:
    """A reference's gates as a forest, and its events as a mixture.

    Its unlabelled events are one more population, the last, so that the same cells in another
    sample are not given to their neighbours. ``background`` is a log density that hardly any of
    its own events fall below.
    """

    trees: tuple[Any, ...]
    mixture: Mixture
    background: float
    populations: int

    def count(self, events: Floats, weights: Floats) -> Floats:
        """The weight that the gates give to each population."""
        events = np.ascontiguousarray(events, dtype=np.float32)
        total = np.zeros(self.populations + 1)
        for tree in self.trees:
            leaves = np.bincount(tree.tree_.apply(events), weights, tree.tree_.node_count)
            total[tree.classes_] += leaves @ tree.tree_.value[:, 0]
        return total / len(self.trees)

    def by_population(self, values: Floats) -> Floats:
        """Sums over each population's components."""
        return np.bincount(self.mixture.owners, values, self.populations + 1).astype(float)


@dataclass(frozen=True)
class Opinion:
    """One reference's view of a sample. Populations end with the reference's unlabelled events.

    Attributes
    ----------
    proportions
        Ingredients × populations.
    distances, distance
        How far each population, and the whole sample, lies from the reference's.
    shift
        The sample's mean displacement on each marker.
    unexplained
        The share of the sample that each population was given but does not resemble: one row
        for the mixture, and one for the gates.
    """

    proportions: Floats
    distances: Floats
    distance: float
    shift: Floats
    unexplained: Floats


def build_atlas(reference: Reference, populations: int, seed: int) -> Atlas:
    """Learn from a reference that has been thinned."""
    from sklearn.tree import DecisionTreeClassifier

    rng = np.random.default_rng(seed)
    events, weights = reference.events, reference.mass
    labels = np.where(reference.labels < 0, populations, reference.labels)
    markers = events.shape[1]
    trees = tuple(
        DecisionTreeClassifier(
            max_features=max(min(markers, 2), min(markers // 2, 10)),
            min_samples_leaf=2,
            random_state=int(rng.integers(2**31)),
        ).fit(events, labels, sample_weight=weights * _bootstrap(len(labels), rng))
        for _ in range(TREES)
    )
    # With many markers, events that a mixture was fitted to look far likelier than new ones.
    spare = (np.arange(len(labels)) % 8 == 7) & (np.bincount(labels)[labels] >= 100)
    mixture = fit_mixture(events[~spare], labels[~spare], weights[~spare], rng)
    densities = mixture.memberships(quadratic_terms(events[spare] if spare.any() else events))[1]
    low, middle = np.quantile(densities, [0.005, 0.5])
    return Atlas(trees, mixture, float(low - max(middle - low, 5)), populations)


def _bootstrap(count: int, rng: np.random.Generator) -> Ints:
    return np.bincount(rng.integers(count, size=count), minlength=count)


def consult(atlases: Sequence[Atlas], events: Floats, weights: Floats) -> list[Opinion]:
    """Each atlas's opinion of a sample's shuffled events."""
    weights = weights / weights.sum()
    terms = quadratic_terms(events[:DRIFT_EVENTS])
    drifts = [
        [
            follow_drift(atlas.mixture, terms, weights[:DRIFT_EVENTS], freedom, atlas.background)
            for freedom in (WHOLE_SAMPLE, EACH_POPULATION)
        ]
        for atlas in atlases
    ]
    totals = [np.zeros((len(INGREDIENTS) + 2, atlas.populations + 1)) for atlas in atlases]
    for start in range(0, len(events), CHUNK):
        chunk, mass = events[start : start + CHUNK], weights[start : start + CHUNK]
        terms = quadratic_terms(chunk)
        for total, atlas, (whole, each) in zip(totals, atlases, drifts, strict=True):
            total += _tally(atlas, whole, each, chunk, terms, mass)
    opinions = []
    for total, atlas, (whole, each) in zip(totals, atlases, drifts, strict=True):
        own = atlas.mixture
        squares = ((each.means - own.means) ** 2).sum(axis=1)
        sizes = atlas.by_population(own.weights).clip(min=1e-12)
        opinions.append(
            Opinion(
                proportions=total[:-2],
                distances=np.sqrt(atlas.by_population(own.weights * squares) / sizes),
                distance=float(np.sqrt(each.weights @ squares)),
                shift=whole.weights @ (whole.means - own.means),
                unexplained=total[-2:],
            )
        )
    return opinions


def _tally(
    atlas: Atlas, whole: Mixture, each: Mixture, events: Floats, terms: Floats, weights: Floats
) -> Floats:
    """One row for each ingredient, then two of the events that the reference does not explain."""
    with_whole, density = whole.memberships(terms)
    with_each = each.memberships(terms)[0]
    mass, odd = weights.astype(np.float32), density < atlas.background
    return np.array(
        [
            atlas.count(events, weights),
            atlas.count(
                undo_drift(events, with_whole, whole, atlas.mixture, widths=False), weights
            ),
            atlas.count(undo_drift(events, with_each, each, atlas.mixture, widths=True), weights),
            atlas.by_population(with_whole @ mass),
            atlas.by_population(with_each @ mass),
            atlas.by_population(with_whole @ (mass * odd)),
            atlas.count(events[odd], weights[odd]),
        ]
    )
