"""One reference fitted to one sample, and what it then makes of that sample's events."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..sampling.kmeans import kmeans
from ..sampling.priority import subsample
from .drift import Summary, fit_drift, summarise, undo_drift
from .mixture import Mixture, quadratic_terms
from .parameters import Parameters
from .reference import Reference, ReferenceModel, marker_quantiles

PREDICTORS = (
    "gates as drawn",
    "gates moved with the sample",
    "gates moved with each population",
    "mixture moved with each population",
    "pooled network",
    "pooled network, the sample's drift undone",
    "pooled logistic regression, the sample's drift undone",
)
BY_REFERENCE = 4
"""Each reference gives the first of the `PREDICTORS` by itself."""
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
    probe_size
        The events of the `probe`, if not the parameters' usual number.
    """

    key: str
    events: Floats
    weights: Floats
    parameters: Parameters
    probe_size: int | None = None

    @cached_property
    def quantiles(self) -> Floats:
        return marker_quantiles(self.events, self.weights)

    @cached_property
    def summary(self) -> Summary:
        """The sample in a few hundred clusters, to which the drift is fitted."""
        parameters = self.parameters
        rows, weights = subsample(self.weights, parameters.drift_events, seed=parameters.seed)
        return summarise(self.events[rows], weights, parameters)

    @cached_property
    def probe(self) -> tuple[Ints, Floats]:
        """The rows on which votes are compared, and each one's share of the sample."""
        size, seed = self.probe_size or self.parameters.probe_events, self.parameters.seed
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

    def undone(self, events: Floats, terms: Floats, members: Floats | None = None) -> Floats:
        """Where events would lie in the reference, but for the whole sample's drift."""
        members = self.whole.memberships(terms)[0] if members is None else members
        return undo_drift(events, members, self.whole, self.model.mixture)

    def predict(self, events: Floats, terms: Floats, wanted: Bools) -> tuple[list[Floats], Floats]:
        """Events × classes by its ``wanted`` `PREDICTORS`; and each event's log density."""
        forest, own = self.model.forest, self.model.mixture
        with_each, density = self.each.memberships(terms)
        owners = (own.owners[:, None] == np.arange(len(self.model.strata))).astype(np.float32)
        with_whole = with_each if self.whole is self.each else None
        predictors = (
            lambda: forest.probabilities(events),
            lambda: forest.probabilities(self.undone(events, terms, with_whole)),
            lambda: forest.probabilities(
                undo_drift(events, with_each, self.each, own, widths=True)
            ),
            lambda: with_each.T @ owners,
        )
        return [one() for one in compress(predictors, wanted)], density


@dataclass(frozen=True)
class Tally:
    """What a reference makes of a sample's probe: enough to weigh it, and to measure its error.

    Attributes
    ----------
    shares
        Predictors × the probe's clusters × columns: shares of the sample.
    chances
        Predictors × the probe's events × labels, in units of 1 / `CERTAIN`.
    densities
        The log density of each of the probe's events.
    distance, distances
        How far the whole sample, and each column's events, lie from the reference's.
    """

    shares: Floats
    chances: Ints
    densities: Floats
    distance: float
    distances: Floats


def align(model: ReferenceModel, target: Target) -> Alignment:
    """Fit a sample's drift from a reference."""
    parameters = target.parameters
    fit = partial(fit_drift, model.mixture, model.background, target.summary, parameters)
    whole = fit(parameters.whole_sample, model.mixture)
    each = parameters.each_population
    return Alignment(model, whole, fit(each, whole) if each.steps else whole)


def tally(reference: Reference, alignment: Alignment, target: Target) -> Tally:
    """Let an aligned reference label the target's probe."""
    events, terms, clusters = target.probe_events
    own, table = alignment.model.mixture, reference.table[alignment.model.strata].astype("f4")
    each, densities = alignment.predict(events, terms, np.ones(BY_REFERENCE, bool))
    predictions = np.array(each)
    sizes = own.weights[:, None] * table[own.owners]
    return Tally(
        shares=clusters @ predictions @ table,
        chances=(predictions @ (CERTAIN * table[:, len(reference.drawn) :]) + 0.5).astype(np.uint8),
        densities=densities,
        distance=alignment.distance,
        distances=np.sqrt(alignment.squares @ sizes / (sizes.sum(axis=0) + 1e-12)),
    )
