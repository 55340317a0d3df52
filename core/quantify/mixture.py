"""Gaussian mixtures that describe a gated sample, a few components to each population.

A Gaussian's log density is linear in an event's quadratic terms, and so are the moments that
refit it. Each step of expectation-maximisation is therefore two matrix products.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..arrays import Floats, Ints

COMPONENTS = 24
EVENTS_A_POPULATION = 2000
# No component is narrower than this share of a marker's range: mass cytometry piles events on 0.
MIN_WIDTH = 0.04


@dataclass(frozen=True)
class Mixture:
    """Weights (k), means (k × d) and covariances (k × d × d), and each component's population."""

    weights: Floats
    means: Floats
    covariances: Floats
    owners: Ints

    @property
    def variances(self) -> Floats:
        return np.einsum("kii->ki", self.covariances)

    def memberships(self, terms: Floats, background: float = -np.inf) -> tuple[Floats, Floats]:
        """Each component's share of each event (k × n), and each event's log density.

        An event whose log density is below ``background`` belongs mostly to no component.
        """
        markers = self.means.shape[1]
        rows, columns = _upper(markers)
        precisions = np.linalg.inv(self.covariances)
        centres = self.means - 0.5
        linear = np.einsum("kij,kj->ki", precisions, centres)
        constant = np.log(self.weights) - 0.5 * (
            np.linalg.slogdet(2 * np.pi * self.covariances)[1] + (linear * centres).sum(axis=1)
        )
        quadratic = -precisions[:, rows, columns] * np.where(rows == columns, 0.5, 1)
        shares = np.column_stack([constant, linear, quadratic]).astype(np.float32) @ terms
        peak = np.maximum(shares.max(axis=0), background)
        shares -= peak
        np.exp(np.maximum(shares, -30, out=shares), out=shares)  # denormal numbers are slow
        total = shares.sum(axis=0) + np.exp(background - peak)
        shares /= total
        return shares, np.log(total) + peak


@cache
def _upper(markers: int) -> tuple[Ints, Ints]:
    return np.triu_indices(markers)


def quadratic_terms(events: Floats) -> Floats:
    """1, x and the upper triangle of xxᵀ, one column an event, about the middle of the range."""
    centred = np.ascontiguousarray(events.T.clip(-1, 2) - 0.5, dtype=np.float32)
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
    return mass, means + 0.5, second - means[:, :, None] * means[:, None]


def shape_trust(events: Floats, markers: int) -> Floats:
    """How far to believe a full covariance of so many events (k × 1 × 1): it has d²/2 terms."""
    return (events / (events + markers**2 / 16))[:, None, None]


def fit_mixture(events: Floats, labels: Ints, weights: Floats, rng: np.random.Generator) -> Mixture:
    """A mixture for shuffled events, with more components for the larger populations."""
    shares = np.bincount(labels, weights) / weights.sum()
    parts = []
    for population in np.flatnonzero(shares):
        rows = np.flatnonzero(labels == population)[:EVENTS_A_POPULATION]
        count = round(COMPONENTS * np.sqrt(shares[population]) / np.sqrt(shares).sum())
        count = min(count, len(rows) // max(20, 5 * events.shape[1]))
        part = _fit_population(events[rows], weights[rows], max(count, 1), rng)
        owners = np.full(len(part.weights), population)
        parts.append((part.weights * shares[population], part.means, part.covariances, owners))
    return Mixture(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def _fit_population(
    events: Floats, weights: Floats, components: int, rng: np.random.Generator
) -> Mixture:
    markers = events.shape[1]
    terms = quadratic_terms(events)
    weights = (weights / weights.mean()).astype(np.float32)
    shares = _clusters(events.clip(-1, 2), components, rng)
    for _ in range(10):
        mass, means, scatter = moments(shares * weights, terms, markers)
        kept = shape_trust(mass, markers)
        scatter *= kept + (1 - kept) * np.eye(markers)
        # Five imaginary events keep a component of very few from collapsing.
        trust = (mass / (mass + 5))[:, None, None]
        covariances = trust * scatter + ((1 - trust) * 0.005 + MIN_WIDTH**2) * np.eye(markers)
        mixture = Mixture(mass / mass.sum(), means, covariances, np.zeros(len(mass), dtype=int))
        shares = mixture.memberships(terms)[0]
    return mixture


def _clusters(events: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Memberships (k × n) of k-means clusters. scikit-learn's are not safe to fit on threads."""
    centres = events[:1]
    distances = np.full(len(events), np.inf)
    for _ in range(count - 1):
        distances = np.minimum(distances, ((events - centres[-1]) ** 2).sum(axis=1))
        if distances.any():
            chosen = rng.choice(len(events), p=distances / distances.sum())
            centres = np.vstack([centres, events[chosen]])
    for _ in range(8):
        nearest = ((centres**2).sum(axis=1) - 2 * events @ centres.T).argmin(axis=1)
        shares = (np.unique(nearest)[:, None] == nearest).astype(np.float32)
        centres = shares @ events / shares.sum(axis=1, keepdims=True)
    return shares
