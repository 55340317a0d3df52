"""One reference fitted to one sample, and what it then makes of that sample's events."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..sampling.kmeans import kmeans
from ..sampling.priority import subsample
from .drift import fit_drift, undo_drift
from .mixture import Mixture, quadratic_terms
from .parameters import Parameters
from .reference import Reference, ReferenceModel, marker_quantiles

PREDICTORS = (
    "gates as drawn",
    "gates moved with the sample",
    "gates moved with each population",
    "mixture moved with the sample",
    "mixture moved with each population",
)
CERTAIN = 255
"""Chances are kept as bytes."""


@dataclass(frozen=True)
class Target:
    """A sample to be labelled.

    Attributes
    ----------
    key
        Changes with its events.
    events, weights
        Scaled events × markers, and how many of the sample's events each stands for.
    """

    key: str
    events: Floats
    weights: Floats
    parameters: Parameters

    @cached_property
    def quantiles(self) -> Floats:
        return marker_quantiles(self.events, self.weights)

    @cached_property
    def drift_terms(self) -> tuple[Floats, Floats]:
        """The quadratic terms and weights of the events that the drift is fitted to."""
        rows, weights = subsample(
            self.weights, self.parameters.drift_events, seed=self.parameters.seed
        )
        return quadratic_terms(self.events[rows]), weights

    @cached_property
    def probe(self) -> tuple[Ints, Floats]:
        """The rows on which votes are compared, and each one's share of the sample."""
        size, seed = self.parameters.probe_events, self.parameters.seed
        # Half-way between the rows and what they stand for, so that rare events keep a place.
        rows, weights = subsample(self.weights, size, importance=np.sqrt(self.weights), seed=seed)
        return rows, (weights / weights.sum()).astype(np.float32)

    @cached_property
    def probe_events(self) -> tuple[Floats, Floats, Floats]:
        """The probe's events, their quadratic terms, and clusters × events: their shares."""
        rows, shares = self.probe
        events = np.ascontiguousarray(self.events[rows], dtype=np.float32)
        clusters = kmeans(events, self.parameters.probe_clusters, seed=self.parameters.seed)[1]
        members = np.arange(clusters.max() + 1)[:, None] == clusters
        return events, quadratic_terms(events), members * shares


@dataclass(frozen=True)
class Alignment:
    """A reference's mixture moved onto a sample: as a whole, and each population by itself."""

    model: ReferenceModel
    whole: Mixture
    each: Mixture

    @cached_property
    def squares(self) -> Floats:
        """How far each component has moved, squared."""
        return np.square(self.each.means - self.model.mixture.means).sum(axis=1)

    @property
    def distance(self) -> float:
        """The root mean square displacement of the sample's events."""
        return float(np.sqrt(self.each.weights @ self.squares))

    @property
    def shift(self) -> Floats:
        """The sample's mean displacement on each marker."""
        return self.whole.weights @ (self.whole.means - self.model.mixture.means)

    def predict(self, events: Floats, terms: Floats, wanted: Bools) -> tuple[list[Floats], Bools]:
        """Events × classes by the ``wanted`` `PREDICTORS`; and which events are like its own."""
        forest, own = self.model.forest, self.model.mixture
        with_whole = self.whole.memberships(terms)[0]
        with_each, density = self.each.memberships(terms)
        owners = (own.owners[:, None] == np.arange(len(self.model.strata))).astype(np.float32)
        predictors = (
            lambda: forest.probabilities(events),
            lambda: forest.probabilities(undo_drift(events, with_whole, self.whole, own)),
            lambda: forest.probabilities(
                undo_drift(events, with_each, self.each, own, widths=True)
            ),
            lambda: with_whole.T @ owners,
            lambda: with_each.T @ owners,
        )
        return [one() for one in compress(predictors, wanted)], density > self.model.background


@dataclass(frozen=True)
class Tally:
    """What a reference makes of a sample's probe: enough to weigh it, and to measure its error.

    Attributes
    ----------
    shares
        Predictors × the probe's clusters × columns: shares of the sample.
    chances
        Predictors × the probe's events × labels, in units of 1 / `CERTAIN`.
    distance, distances
        How far the whole sample, and each column's events, lie from the reference's.
    """

    shares: Floats
    chances: Ints
    distance: float
    distances: Floats


def align(model: ReferenceModel, target: Target) -> Alignment:
    """Fit a sample's drift from a reference."""
    parameters, (terms, weights) = target.parameters, target.drift_terms
    whole, each = (
        fit_drift(model.mixture, model.background, terms, weights, prior, parameters)
        for prior in (parameters.whole_sample, parameters.each_population)
    )
    return Alignment(model, whole, each)


def tally(reference: Reference, alignment: Alignment, target: Target) -> Tally:
    """Let an aligned reference label the target's probe."""
    events, terms, clusters = target.probe_events
    own, table = alignment.model.mixture, reference.table[alignment.model.strata].astype("f4")
    predictions = np.array(alignment.predict(events, terms, np.ones(len(PREDICTORS), bool))[0])
    sizes = own.weights[:, None] * table[own.owners]
    return Tally(
        shares=clusters @ predictions @ table,
        chances=(predictions @ (CERTAIN * table[:, len(reference.drawn) :]) + 0.5).astype(np.uint8),
        distance=alignment.distance,
        distances=np.sqrt(alignment.squares @ sizes / (sizes.sum(axis=0) + 1e-12)),
    )
