"""Fit a reference's mixture to another sample, whose populations have moved and changed size.

Proportions and drift are fitted together, so a population that has grown is not mistaken for one
that has moved. On each marker the components' displacements have a Gaussian-process prior: a shift
and a stretch of the whole sample, and a local movement that neighbouring components share.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from ..arrays import Floats
from ..sampling.kmeans import kmeans
from .mixture import Mixture, moments, quadratic_terms, shape_trust
from .parameters import DriftPrior, Parameters

USUAL_WIDTH = 0.2
"""The weight, beside 1 for the events, of the belief that populations keep their widths."""
SMALL_COMPONENT = 0.01
"""A component with less of the sample than this mostly keeps the reference's shape."""
SETTLED = 0.002
"""The fit ends once a step moves the events less than this, which no gate would notice."""
REACH = 5
"""The log density, for each marker, that a drift may cost: a shift of about a third of the range.
A sample that lies further off is on another scale, and is not followed."""
KEPT_SHARE = 0.03
"""Every component keeps this part of its weight in the reference, so that none dies out."""


@dataclass(frozen=True)
class Summary:
    """Clusters of events: their mean quadratic terms (terms × clusters), and their shares.

    If a cluster's events share their memberships, these give the same steps of
    expectation-maximisation as the ``events`` that they were made from,
    for a small part of the work.
    """

    terms: Floats
    shares: Floats
    events: int


def summarise(events: Floats, weights: Floats, parameters: Parameters) -> Summary:
    """Cluster weighted events (events × markers)."""
    clusters = kmeans(events, parameters.drift_clusters, seed=parameters.seed)[1]
    shares = np.bincount(clusters, weights)
    parts = (weights / shares[clusters]).astype(np.float32)
    averaging = scipy.sparse.csr_array((parts, (clusters, np.arange(len(events)))))
    means = averaging @ quadratic_terms(events).T
    terms = np.ascontiguousarray(means.T)
    return Summary(terms, (shares / shares.sum()).astype(np.float32), len(events))


def fit_drift(
    reference: Mixture,
    background: float,
    sample: Summary,
    parameters: Parameters,
    prior: DriftPrior,
    start: Mixture,
) -> Mixture:
    """The reference's mixture, moved onto a sample by expectation-maximisation from ``start``.

    Events with a log density below ``background`` are unlike the reference's, and do not pull.
    """
    count, markers = reference.means.shape
    movements = _displacement_prior(reference, prior, parameters)
    owners, variances = reference.owners, reference.variances
    inner = reference.weights / np.bincount(owners, reference.weights)[owners]
    terms, weights = sample.terms, sample.shares
    shares, means, covariances = start.weights, start.means, start.covariances
    for step in range(prior.steps):
        blur = (prior.blur * max(0, 1 - 2 * step / prior.steps)) ** 2 * np.eye(markers)
        mixture, least = Mixture(shares, means, covariances + blur, owners), background
        if blur.any():  # after a large drift all events are unlike, so the likeliest half must pull
            middle = np.median(mixture.log_densities(terms).max(axis=0))
            least = float(np.clip(middle, background - REACH * markers, background))
        members = mixture.memberships(terms, least)
        mass, centres, scatter = moments(members[0] * weights, terms, markers)

        noise = variances.T / (mass * prior.evidence + 1e-6)
        moved = (centres - reference.means).T[:, :, None]
        pull = np.linalg.solve(movements + noise[:, :, None] * np.eye(count), moved)
        before, means = means, reference.means + (movements @ pull)[:, :, 0].T

        ratios = mass @ (np.einsum("kii->ki", scatter) / variances)
        widening = np.sqrt((ratios + USUAL_WIDTH) / (1 + USUAL_WIDTH))
        trust = (prior.shape * mass / (mass + SMALL_COMPONENT))[:, None, None]
        trust *= shape_trust(mass * sample.events, markers)
        expected = reference.covariances * np.outer(widening, widening)
        covariances = trust * scatter + (1 - trust) * expected

        tied = np.bincount(owners, mass)[owners] * inner
        shares = prior.inner * mass + (1 - prior.inner) * tied
        shares = (1 - KEPT_SHARE) * shares + KEPT_SHARE * reference.weights
        if not blur.any() and mass @ np.square(means - before).sum(axis=1) < SETTLED**2:
            break
    return Mixture(shares, means, covariances, owners)


def _displacement_prior(reference: Mixture, prior: DriftPrior, parameters: Parameters) -> Floats:
    """The covariance between the components' displacements on each marker (d × k × k)."""
    centred = (reference.means - reference.weights @ reference.means).T
    gaps = ((centred[:, :, None] - centred[:, None]) ** 2).sum(axis=0)
    return (
        parameters.shift**2
        + parameters.stretch**2 * centred[:, :, None] * centred[:, None]
        + prior.local**2 * np.exp(-gaps / (2 * parameters.neighbourhood**2))
        + prior.own**2 * np.eye(len(gaps))
    )


def undo_drift(
    events: Floats, members: Floats, moved: Mixture, reference: Mixture, *, widths: bool = False
) -> Floats:
    """Where events (events × markers) would lie in the reference.

    Each goes back with its components, of which ``members`` (components × events) are its shares.
    With ``widths``, a change of the components' width is undone too.
    """
    scale, offset = (part.astype(np.float32) for part in undoing(moved, reference, widths=widths))
    return (events * (members.T @ scale) if widths else events) + members.T @ offset


def undoing(moved: Mixture, reference: Mixture, *, widths: bool) -> tuple[Floats, Floats]:
    """The scale and offset (components × markers) that carry each component back."""
    scale = np.sqrt(reference.variances / moved.variances) if widths else np.ones_like(moved.means)
    return scale, reference.means - moved.means * scale
