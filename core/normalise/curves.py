"""Rising curves through pairs of values, given by their heights at fixed knots."""

import numpy as np

from ..arrays import Floats
from .parameters import Parameters

KNOTS = np.linspace(-0.5, 1.5, 33)
"""On a marker's scale, on which nearly all events lie between 0 and 1."""
_STEP = float(KNOTS[1] - KNOTS[0])
_SLOPES, _BENDS = (d.T @ d for d in (np.diff(np.eye(len(KNOTS)), n, axis=0) for n in (1, 2)))
_REWEIGHTINGS = 2
_PINNED = 1e4  # The weight of a point that must not move, where all others add up to 1.


def apply_curves(curves: Floats, events: Floats) -> Floats:
    """Move events (events × markers) along their markers' curves (markers × `KNOTS`).

    Beyond the outer knots, events move as far as the knot does.
    """
    shifts = (curves - KNOTS).astype(events.dtype)
    places = (events.clip(float(KNOTS[0]), float(KNOTS[-1])) - float(KNOTS[0])) / _STEP
    left = np.minimum(places.astype(np.int32), len(KNOTS) - 2)
    knots = left + len(KNOTS) * np.arange(len(curves))
    below, above = shifts.take(knots), shifts.take(knots + 1)
    return events + below + (places - left.astype(events.dtype)) * (above - below)


def fit_curve(
    values: Floats, shifts: Floats, weights: Floats, floor: float, parameters: Parameters
) -> Floats:
    """At `KNOTS`, the smooth, rising curve that moves ``values`` by about ``shifts``.

    It is a penalised spline with Huber's weights, so one population that disagrees with the others
    at the same value does not carry them along. The more the points miss a first curve, the stiffer
    the second. The value ``floor``, such as a mass cytometer's zero, stays where it is; or is NaN.
    """
    if not weights.sum() > 0:
        return KNOTS.copy()
    basis, weights = _basis(values), weights / weights.sum()
    penalty = parameters.flatness * _SLOPES + parameters.smoothness * _BENDS
    if np.isfinite(floor):
        pinned = _basis(np.array([floor - _STEP, floor])) * [[1e-2], [1]]
        penalty += _PINNED * pinned.T @ pinned
    own, stiffness = weights, 0.0
    for _ in range(_REWEIGHTINGS):
        weighted = basis.T * own
        moved = np.linalg.solve(weighted @ basis + penalty + stiffness * _BENDS, weighted @ shifts)
        misses = np.abs(shifts - basis @ moved)
        own = weights / np.maximum(misses / parameters.outlier, 1)
        stiffness = (weights @ misses / parameters.misfit) ** 4
    slopes = np.clip(np.diff(KNOTS + moved) / _STEP, *parameters.slopes)
    curve = np.append(0, np.cumsum(slopes * _STEP))
    if np.isfinite(floor):
        return curve + floor - np.interp(floor, KNOTS, curve)
    return curve + weights @ basis @ (KNOTS + moved - curve)


def _basis(values: Floats) -> Floats:
    """Points × knots: the weights that interpolate between the knots."""
    places = (values.clip(KNOTS[0], KNOTS[-1]) - KNOTS[0]) / _STEP
    left, rows = np.minimum(places.astype(int), len(KNOTS) - 2), np.arange(len(values))
    basis = np.zeros((len(values), len(KNOTS)))
    basis[rows, left], basis[rows, left + 1] = left + 1 - places, places - left
    return basis
