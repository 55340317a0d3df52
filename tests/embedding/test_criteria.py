import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from gatescope.core.embedding.backends import bandwidth_grid, sweep_sums
from gatescope.core.embedding.distances import (
    Choice,
    choose_sigma,
    delta_min,
    gate_distances,
    lambda_min,
)
from gatescope.core.embedding.features import draw_directions, feature_map, unbiased_norm2
from gatescope.core.errors import CannotAnswer
from support.embedding import clusters

seeds, populations = st.integers(0, 10**6), st.integers(2, 7)


def rows(seed, count):
    return np.random.default_rng(seed).standard_normal((count, 12)) + 1


@given(seeds, populations)
def test_the_criteria_are_the_eigenvalues_that_define_them(seed, count):
    v = rows(seed, count)
    centred = v - v.mean(axis=0)
    assert delta_min(v) == pytest.approx(np.linalg.eigvalsh(centred @ centred.T)[1])
    assert lambda_min(v) == pytest.approx(np.linalg.svd(v).S[-1] ** 2)
    assert delta_min(v) >= lambda_min(v)


@given(seeds)
def test_two_populations(seed):
    v = rows(seed, 2)
    assert delta_min(v) == pytest.approx(np.sum((v[0] - v[1]) ** 2) / 2)


def gap(v):
    """Γ: the least squared distance between mixtures of two complementary sets of populations."""
    found = []
    for sides in itertools.product([1.0, -1.0], repeat=len(v) - 1):
        signs = np.array([1.0, *sides])
        if min(sides) < 0:
            member = np.array([signs > 0, signs < 0], dtype=float)
            best = minimize(
                lambda w, signs=signs: np.sum(((w * signs) @ v) ** 2),
                member.T @ (1 / member.sum(axis=1)),
                bounds=[(0, 1)] * len(v),
                constraints={"type": "eq", "fun": lambda w, member=member: member @ w - 1},
            )
            found.append(best.fun)
    return min(found)


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_theorem_3_2(count):
    v = rows(count, count)
    factor = (count // 2) * ((count + 1) // 2) / count
    assert gap(v) / 2 - 1e-6 <= delta_min(v) <= factor * gap(v) + 1e-6


def test_a_parent_among_its_children_gives_zero():
    v = rows(0, 3)
    assert delta_min(np.vstack([v, [0.2, 0.5, 0.3] @ v])) == pytest.approx(0, abs=1e-12)


def test_a_stack_gives_one_value_each_and_nan_stays_in_its_place():
    stack = np.stack([rows(seed, 3) for seed in range(6)]).reshape(2, 3, 3, -1)
    stack[0, 1, 2] = np.nan
    for criterion in delta_min, lambda_min:
        found = criterion(stack)
        assert np.argwhere(np.isnan(found)).tolist() == [[0, 1]]
        assert found[1, 2] == pytest.approx(criterion(stack[1, 2]))


def test_one_population_cannot_be_separated():
    with pytest.raises(CannotAnswer, match="takes two"):
        delta_min(rows(0, 1))


def test_the_curve_peaks_where_the_closed_form_does():
    spread, markers = 0.1, 4
    events, strata = clusters([8000, 8000], markers, spread=spread)
    apart = np.sum((events[strata == 0].mean(axis=0) - events[strata == 1].mean(axis=0)) ** 2)
    sigmas = bandwidth_grid(0.8)
    means = sweep_sums(events, strata, 2, draw_directions(markers, 8000), sigmas) / 8000
    variance = sigmas**2 + 2 * spread**2
    exact = (sigmas**2 / variance) ** (markers / 2) * (1 - np.exp(-apart / (2 * variance)))
    found = delta_min(means.swapaxes(0, 1))
    np.testing.assert_allclose(found, exact, atol=0.02)
    assert abs(found.argmax() - exact.argmax()) <= 1


def test_the_samples_median_peak_is_chosen_over_the_pooled_one():
    sigmas, peak = [0.1, 0.2, 0.4, 0.8, 1.6], np.eye(5)
    silent = [np.zeros(5), np.full(5, np.nan)] * 2
    assert choose_sigma(sigmas, [peak[1], peak[2], peak[4], *silent], peak[3]) == Choice(0.4, False)
    assert choose_sigma(sigmas, silent, peak[4]) == Choice(1.6, True)
    assert choose_sigma(sigmas, peak[:1], None) == Choice(0.1, True)
    with pytest.raises(CannotAnswer, match="No bandwidth"):
        choose_sigma(sigmas, silent, np.zeros(5))


def test_corrected_norms_and_distances_are_the_u_statistics():
    events, strata = clusters([7, 30, 12], 3)
    features = feature_map(events, draw_directions(3), 0.3)
    gates = [features[strata == stratum] for stratum in range(3)]
    means, counts = np.array([gate.mean(axis=0) for gate in gates]), [7, 30, 12]
    within = [(gate @ gate.T)[~np.eye(len(gate), dtype=bool)].mean() for gate in gates]
    np.testing.assert_allclose(unbiased_norm2(means, counts), within)
    squared = within[0] + within[2] - 2 * (gates[0] @ gates[2].T).mean()
    found = gate_distances(means, counts)
    assert found[0, 2] == pytest.approx(np.sqrt(squared))
    np.testing.assert_array_equal(found, found.T)
    assert not found.diagonal().any()
    assert delta_min(means[::2], counts=counts[::2]) == pytest.approx(squared / 2)


def test_a_small_gate_is_not_far_for_being_small():
    features = feature_map(clusters([4000], 6, spread=0.15)[0], draw_directions(6), 0.25)
    means = np.vstack([features[:2000].mean(axis=0), features[2000:].reshape(100, 20, -1).mean(1)])
    corrected = gate_distances(means, [2000] + [20] * 100)[0, 1:]
    assert corrected.mean() < np.linalg.norm(means[1:] - means[0], axis=1).mean() / 4


def test_an_empty_gate_has_no_distance_and_one_event_has():
    means = feature_map(np.eye(3), draw_directions(3), 0.5)
    found = gate_distances(means, [1, 0, 1])
    assert np.isnan(found[1]).all() and np.isnan(found[:, 1]).all()
    assert found[0, 2] == pytest.approx(np.linalg.norm(means[0] - means[2]))
