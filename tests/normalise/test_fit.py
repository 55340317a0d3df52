"""Planted batch effects come out, and planted biology stays."""

import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from gatescope.core.normalise.curves import apply_curves
from gatescope.core.normalise.effects import Design, precisions
from gatescope.core.normalise.fit import fit_curves
from gatescope.core.normalise.tables import marker_quantiles, mean_gap

CENTRES = np.array([[0.2, 0.2, 0.8], [0.8, 0.2, 0.2], [0.2, 0.8, 0.2]])
BATCHES = np.repeat([0, 1], 4)
FIRST_IS_GOAL = np.array([True, False])


def draw(seed, shares=(1, 1, 1), dimmer=0.0, biology=0.0):
    """Events and labels. ``dimmer`` moves marker 0's positive ones, and ``biology`` marker 1's."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, 1500, p=np.divide(shares, sum(shares)))
    events = CENTRES[labels] + rng.normal(0, 0.04, (1500, 3)) + rng.normal(0, 0.004, 3)
    events[labels == 1, 0] -= dimmer
    events[labels == 2, 1] += biology
    return events.astype(np.float32), labels


def corrected(samples, kept=BATCHES * 0, anchors=BATCHES < 0):
    events = [own for own, _ in samples]
    curves = fit_curves(events, Design(BATCHES, kept, anchors, FIRST_IS_GOAL))
    return [apply_curves(curves[batch], own) for batch, own in zip(BATCHES, events, strict=True)]


def medians(events, labels):
    return np.array([np.median(events[labels == n], axis=0) for n in range(3)])


def test_positive_events_move_back_and_negative_ones_and_the_mix_stay():
    samples = [
        draw(n, (1, 6, 1) if b else (4, 1, 2), dimmer=0.25 * b) for n, b in enumerate(BATCHES)
    ]
    for (before, labels), after in zip(samples, corrected(samples), strict=True):
        np.testing.assert_allclose(medians(after, labels), CENTRES, atol=0.025)
        order = np.argsort(before, axis=0)
        assert (np.diff(np.take_along_axis(after, order, axis=0), axis=0) >= -1e-6).all()


@pytest.mark.parametrize("protection", ["keep", "anchors"])
def test_biology_that_one_batch_has_more_of_is_kept(protection):
    ill = np.array([0, 0, 0, 1, 0, 1, 1, 1] if protection == "keep" else [0, 0, 0, 0, 0, 1, 1, 1])
    samples = [draw(n, dimmer=0.2 * b, biology=0.15 * ill[n]) for n, b in enumerate(BATCHES)]
    design = {"kept": ill} if protection == "keep" else {"anchors": np.arange(8) % 4 == 0}
    for own, (_, labels), after in zip(ill, samples, corrected(samples, **design), strict=True):
        expected = CENTRES + 0.15 * own * np.outer([0, 0, 1], [0, 1, 0])
        np.testing.assert_allclose(medians(after, labels), expected, atol=0.035)


@pytest.mark.parametrize(("noise", "strays"), [(0, 0), (0.04, 0), (0, 30)])
def test_a_failed_stain_gets_no_values_and_the_other_markers_are_corrected(noise, strays):
    samples = [draw(n, dimmer=0.2 * b) for n, b in enumerate(BATCHES)]
    for events, _ in samples[4:]:
        events[:, 2] = np.random.default_rng(0).normal(0.2, noise, len(events))
        events[:strays, 2] = np.linspace(0, 1, strays)
    for (before, labels), after in zip(samples, corrected(samples), strict=True):
        np.testing.assert_array_equal(after[:, 2], before[:, 2])
        np.testing.assert_allclose(medians(after, labels)[:, :2], CENTRES[:, :2], atol=0.025)


def test_a_cluster_weighs_by_how_little_the_samples_of_a_batch_differ_in_it():
    batches = np.repeat([0, 1], 200)
    spreads, weights = np.array([0.02, 0.04, 0.02]), np.ones((400, 3))
    quantiles = np.random.default_rng(0).normal(0.3 * batches[:, None], spreads)
    weights[1:-1, 2] = 0  # One patient of each batch has this cluster: its spread is not seen.
    design = Design(batches, 0 * batches, batches < 0, FIRST_IS_GOAL)
    found = precisions(quantiles[..., None, None], weights, np.array([0.5, 0.5, 0]), design)
    expected = [0.02, 0.04, np.sqrt(np.mean(spreads[:2] ** 2))]
    np.testing.assert_allclose(found.ravel() ** -0.5, expected, rtol=0.12)


def test_a_mass_cytometers_zeros_stay_zero():
    samples = [draw(n) for n in range(8)]
    samples = [
        (np.maximum(x - 0.2 + 0.04 * b, 0), own)
        for (x, own), b in zip(samples, BATCHES, strict=True)
    ]
    for (before, _), after in zip(samples, corrected(samples), strict=True):
        np.testing.assert_allclose(after[before == 0], 0, atol=1e-6)


def test_the_gap_is_the_wasserstein_distance():
    a, b = draw(0)[0], draw(1, (1, 3, 1))[0]
    expected = [wasserstein_distance(x, y) for x, y in zip(a.T, b.T, strict=True)]
    gaps = mean_gap(marker_quantiles([a, b]), np.ones((2, 2), bool))
    np.testing.assert_allclose(gaps, expected, atol=0.004)
