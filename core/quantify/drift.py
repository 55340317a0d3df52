"""Fit a reference's mixture to another sample, whose populations have moved and changed size.

Proportions and drift are fitted together, so a population that has grown is not mistaken for one
that has moved. On each marker the components' displacements have a Gaussian-process prior: a shift
and a stretch of the whole sample, and a local movement that neighbouring components share.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .mixture import Mixture, moments, shape_trust

STEPS = 14
# Prior standard deviations and lengths, as shares of a marker's range.
SHIFT, STRETCH, NEIGHBOURHOOD = 0.1, 0.25, 0.4
# The components start this much wider, so that they find populations that have moved far.
BLUR = 0.1


@dataclass(frozen=True)
class Freedom:
    """How far a mixture may depart from its reference.

    Attributes
    ----------
    local, own
        Prior size of the movement of a neighbourhood of components, and of one alone.
    evidence
        The number of events that the sample counts as. The model is never exact, so it is small.
    shape, inner
        How much of a component's covariance, and of its weight in its population, is refitted.
    """

    local: float
    own: float
    evidence: float
    shape: float
    inner: float


WHOLE_SAMPLE = Freedom(local=0.0, own=0.005, evidence=100, shape=0.5, inner=0.2)
EACH_POPULATION = Freedom(local=0.06, own=0.01, evidence=400, shape=0.7, inner=0.5)


def follow_drift(
    reference: Mixture, terms: Floats, weights: Floats, freedom: Freedom, background: float
) -> Mixture:
    """The reference's mixture, moved onto the events whose quadratic terms are given."""
    count, markers = reference.means.shape
    prior = _displacement_prior(reference, freedom)
    owners, variances = reference.owners, reference.variances
    inner = reference.weights / np.bincount(owners, reference.weights)[owners]
    weights = (weights / weights.sum()).astype(np.float32)
    shares, means, covariances = reference.weights, reference.means, reference.covariances
    for step in range(STEPS):
        blur = (BLUR * max(0, 1 - 2 * step / STEPS)) ** 2 * np.eye(markers)
        mixture = Mixture(shares, means, covariances + blur, owners)
        members = mixture.memberships(terms, background)[0]
        mass, centres, scatter = moments(members * weights, terms, markers)

        noise = variances.T / (mass * freedom.evidence + 1e-6)
        moved = (centres - reference.means).T[:, :, None]
        pull = np.linalg.solve(prior + noise[:, :, None] * np.eye(count), moved)
        means = reference.means + (prior @ pull)[:, :, 0].T

        widening = np.sqrt((mass @ (np.einsum("kii->ki", scatter) / variances) + 0.2) / 1.2)
        trust = (freedom.shape * mass / (mass + 0.01))[:, None, None]
        trust *= shape_trust(mass * len(weights), markers)
        expected = reference.covariances * np.outer(widening, widening)
        covariances = trust * scatter + (1 - trust) * expected

        tied = np.bincount(owners, mass)[owners] * inner
        shares = freedom.inner * mass + (1 - freedom.inner) * tied
        shares = 0.97 * shares + 0.03 * reference.weights
    return Mixture(shares, means, covariances, owners)


def _displacement_prior(reference: Mixture, freedom: Freedom) -> Floats:
    """The covariance between the components' displacements on each marker (d × k × k)."""
    centred = (reference.means - reference.weights @ reference.means).T
    gaps = ((centred[:, :, None] - centred[:, None]) ** 2).sum(axis=0)
    return (
        SHIFT**2
        + STRETCH**2 * centred[:, :, None] * centred[:, None]
        + freedom.local**2 * np.exp(-gaps / (2 * NEIGHBOURHOOD**2))
        + freedom.own**2 * np.eye(len(gaps))
    )


def undo_drift(
    events: Floats, members: Floats, moved: Mixture, reference: Mixture, *, widths: bool
) -> Floats:
    """Where the events would lie in the reference: each goes back with its components."""
    scale = np.sqrt(reference.variances / moved.variances) if widths else np.ones_like(moved.means)
    offset = reference.means - moved.means * scale
    return events * (members.T @ scale.astype(np.float32)) + members.T @ offset.astype(np.float32)
