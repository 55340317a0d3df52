"""Gaussian mixtures that describe a gated sample, a few components to each stratum.

A Gaussian's log density is linear in an event's quadratic terms, and so are the moments that
refit it. Each step of expectation-maximisation is therefore two matrix products.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..sampling.kmeans import kmeans
from .parameters import Parameters

STEPS = 6
"""Steps of expectation-maximisation after k-means."""
EVENTS_A_MARKER, FEWEST_EVENTS = 5, 20
"""A stratum gets a further component only with this many events for it."""
PRIOR_EVENTS, PRIOR_VARIANCE = 5, 0.005
"""Imaginary events of a typical width, which keep a component of very few from collapsing."""
MIDDLE, RANGE = 0.5, (-1, 2)
"""Terms are taken about the middle of the scale, and far outliers clipped, to suit float32."""
_LEAST_LOG = -30
"""Smaller shares would soon be denormal numbers, which are slow."""


@dataclass(frozen=True)
class Mixture:
    """Weights (k), means (k × d) and covariances (k × d × d), and each component's stratum."""

    weights: Floats
    means: Floats
    covariances: Floats
    owners: Ints

    @property
    def variances(self) -> Floats:
        return np.einsum("kii->ki", self.covariances)

    @cached_property
    def coefficients(self) -> Floats:
        """Components × quadratic terms: the log of each component's weighted density."""
        rows, columns = _upper(self.means.shape[1])
        precisions = np.linalg.inv(self.covariances)
        centres = self.means - MIDDLE
        linear = np.einsum("kij,kj->ki", precisions, centres)
        constant = np.log(self.weights) - 0.5 * (
            np.linalg.slogdet(2 * np.pi * self.covariances)[1] + (linear * centres).sum(axis=1)
        )
        quadratic = -precisions[:, rows, columns] * np.where(rows == columns, 0.5, 1)
        return np.column_stack([constant, linear, quadratic]).astype(np.float32)

    def log_densities(self, terms: Floats) -> Floats:
        """Components × events."""
        return self.coefficients @ terms

    def memberships(self, terms: Floats, background: float = -np.inf) -> tuple[Floats, Floats]:
        """Each component's share of each event (k × n), and each event's log density.

        An event whose log density is below ``background`` belongs mostly to no component.
        """
        return _softmax(self.log_densities(terms), background)


def _softmax(logs: Floats, background: float) -> tuple[Floats, Floats]:
    peak = np.maximum(logs.max(axis=0), background)
    logs -= peak
    shares = np.exp(np.maximum(logs, _LEAST_LOG, out=logs), out=logs)
    total = shares.sum(axis=0) + np.exp(background - peak)
    shares /= total
    return shares, np.log(total) + peak


@cache
def _upper(markers: int) -> tuple[Ints, Ints]:
    return np.triu_indices(markers)


def quadratic_terms(events: Floats) -> Floats:
    """1, x and the upper triangle of xxᵀ, one column an event, about the middle of the range."""
    centred = np.ascontiguousarray(events.T.clip(*RANGE) - MIDDLE, dtype=np.float32)
    products = [row * centred[index:] for index, row in enumerate(centred)]
    return np.vstack([np.ones_like(centred[:1]), centred, *products])


def moments(shares: Floats, terms: Floats, markers: int) -> tuple[Floats, Floats, Floats]:
    """The mass, mean and covariance of the events in each component."""
    sums = (shares @ terms.T).astype(np.float64)
    mass = sums[:, 0] + 1e-12
    sums /= mass[:, None]
    means = sums[:, 1 : markers + 1]
    rows, columns = _upper(markers)
    second = np.empty((len(mass), markers, markers))
    second[:, rows, columns] = second[:, columns, rows] = sums[:, markers + 1 :]
    return mass, means + MIDDLE, second - means[:, :, None] * means[:, None]


def shape_trust(events: Floats, markers: int) -> Floats:
    """How far to believe a full covariance of so many events (k × 1 × 1): it has d²/2 terms."""
    return (events / (events + markers**2 / 16))[:, None, None]


def fit_mixture(events: Floats, strata: Ints, weights: Floats, parameters: Parameters) -> Mixture:
    """A mixture with more components for the larger strata.

    Parameters
    ----------
    events, strata, weights
        Events × markers, each one's stratum (from 0, none empty), and the events it stands for.
    """
    markers, sizes = events.shape[1], np.bincount(strata)
    roots = np.sqrt(np.bincount(strata, weights))
    counts = np.minimum(
        (parameters.components * roots / roots.sum()).round(),
        sizes // max(FEWEST_EVENTS, EVENTS_A_MARKER * markers),
    )
    start, taken = np.empty(len(events), int), 0
    for stratum, count in enumerate(counts.astype(int)):
        rows = np.flatnonzero(strata == stratum)
        start[rows] = taken
        if count > 1:
            points = events[rows].clip(*RANGE)
            start[rows] += kmeans(points, count, seed=parameters.seed, spread=True)[1]
        taken = start[rows].max() + 1
    owners = np.empty(taken, int)
    owners[start] = strata

    terms, own = quadratic_terms(events), owners[:, None] == strata
    # Each stratum counts as the events that were drawn from it, whatever they stand for.
    drawn = (weights * (sizes / roots**2)[strata]).astype(np.float32)
    shares: Floats = (np.arange(taken)[:, None] == start).astype(np.float32)
    for step in range(STEPS + 1):
        mass, means, scatter = moments(shares * drawn, terms, markers)
        kept = shape_trust(mass, markers)
        scatter *= kept + (1 - kept) * np.eye(markers)
        trust = (mass / (mass + PRIOR_EVENTS))[:, None, None]
        floor = (1 - trust) * PRIOR_VARIANCE + parameters.least_width**2
        overall = mass * (roots**2 / sizes)[owners] / weights.sum()
        mixture = Mixture(overall, means, trust * scatter + floor * np.eye(markers), owners)
        if step == STEPS or taken == len(sizes):
            break
        shares = _softmax(np.where(own, mixture.log_densities(terms), -np.inf), -np.inf)[0]
    return mixture
