"""Fit a reference's mixture to another sample, whose populations have moved and changed size.

Proportions and drift are fitted together, so a population that has grown is not mistaken for one
that has moved. On each marker the components' displacements have a Gaussian-process prior: a shift
and a stretch of the whole sample, and a local movement that neighbouring components share.
"""

import numpy as np

from ..arrays import Floats
from .mixture import Mixture, moments, shape_trust
from .parameters import DriftPrior, Parameters

USUAL_WIDTH = 0.2
"""The weight, beside 1 for the events, of the belief that populations keep their widths."""
SMALL_COMPONENT = 0.01
"""A component with less of the sample than this mostly keeps the reference's shape."""
KEPT_SHARE = 0.03
"""Every component keeps this part of its weight in the reference, so that none dies out."""


def fit_drift(
    reference: Mixture,
    background: float,
    terms: Floats,
    weights: Floats,
    prior: DriftPrior,
    parameters: Parameters,
) -> Mixture:
    """The reference's mixture, moved onto a sample by expectation-maximisation.

    Parameters
    ----------
    background
        Events with a lower log density are unlike the reference's, and do not pull on it.
    terms, weights
        The sample's quadratic terms (terms × events), and the events that each stands for.
    """
    count, markers = reference.means.shape
    movements = _displacement_prior(reference, prior, parameters)
    owners, variances = reference.owners, reference.variances
    inner = reference.weights / np.bincount(owners, reference.weights)[owners]
    weights = (weights / weights.sum()).astype(np.float32)
    shares, means, covariances = reference.weights, reference.means, reference.covariances
    for step in range(prior.steps):
        blur = (prior.blur * max(0, 1 - 2 * step / prior.steps)) ** 2 * np.eye(markers)
        members = Mixture(shares, means, covariances + blur, owners).memberships(terms, background)
        mass, centres, scatter = moments(members[0] * weights, terms, markers)

        noise = variances.T / (mass * prior.evidence + 1e-6)
        moved = (centres - reference.means).T[:, :, None]
        pull = np.linalg.solve(movements + noise[:, :, None] * np.eye(count), moved)
        means = reference.means + (movements @ pull)[:, :, 0].T

        ratios = mass @ (np.einsum("kii->ki", scatter) / variances)
        widening = np.sqrt((ratios + USUAL_WIDTH) / (1 + USUAL_WIDTH))
        trust = (prior.shape * mass / (mass + SMALL_COMPONENT))[:, None, None]
        trust *= shape_trust(mass * len(weights), markers)
        expected = reference.covariances * np.outer(widening, widening)
        covariances = trust * scatter + (1 - trust) * expected

        tied = np.bincount(owners, mass)[owners] * inner
        shares = prior.inner * mass + (1 - prior.inner) * tied
        shares = (1 - KEPT_SHARE) * shares + KEPT_SHARE * reference.weights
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
    if not widths:
        return events + members.T @ (reference.means - moved.means).astype(np.float32)
    scale = np.sqrt(reference.variances / moved.variances)
    offset = reference.means - moved.means * scale
    return events * (members.T @ scale.astype(np.float32)) + members.T @ offset.astype(np.float32)
