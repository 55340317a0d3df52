import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri

from gatescope.core.embedding.backends import bandwidth_grid, sweep_sums
from gatescope.core.embedding.features import draw_directions
from gatescope.core.errors import InputError
from support.embedding import clusters, exact_sums, relative_errors

GRID = bandwidth_grid(0.8)


def errors(events, strata, n_strata, sigmas=GRID, backend=None, features=100):
    """Relative errors, strata × sigmas."""
    directions = draw_directions(events.shape[1], features)
    found = sweep_sums(events, strata, n_strata, directions, sigmas, backend)
    right = [exact_sums(events, strata, n_strata, directions, sigma) for sigma in sigmas]
    return relative_errors(found, np.stack(right, axis=1))


def test_strata_of_every_size(backend):
    sizes = [6000, 0, 1, 23, 24, 61, 127, 128, 700]
    found = errors(*clusters(sizes, 5, skipped=40), len(sizes), backend=backend)
    assert found.max() < 4e-3
    assert found[:, GRID >= 0.25].max() < 1e-4


@pytest.mark.parametrize("distance", [2, 8, 30, 1000])
def test_outliers_are_neither_lost_nor_wrapped_around(backend, distance):
    events, strata = clusters([2000, 150], 5)
    events[::10, 2] += distance
    events[3::50] -= distance
    assert errors(events, strata, 2, backend=backend).max() < 4e-3


def test_events_piled_on_one_point_are_the_worst_case(backend):
    events, strata = clusters([3000, 200], 5, spread=0)
    assert errors(events, strata, 2, backend=backend).max() < 4e-3


def test_a_stratum_with_nothing_near_its_centre(backend):
    assert errors(*clusters([200], 5, spread=50), 1, backend=backend).max() < 4e-3


def test_binning_has_no_bias_that_a_huge_diffuse_stratum_would_show(backend):
    """Evenly spread events have almost no noise, like many millions drawn at random."""
    events = np.zeros((30_000, 5), np.float32)
    events[:, 0] = ndtri((np.arange(len(events)) + 0.5) / len(events)) * 0.2
    strata, directions = np.zeros(len(events), int), np.ones((3, 5))
    found = sweep_sums(events, strata, 1, directions, GRID, backend)[:, 0]
    right = exact_sums(events, strata, 1, directions, GRID[0])
    assert np.linalg.norm(found - right) / len(events) < 1e-6


def test_a_stratum_of_several_pieces():
    events, strata = clusters([70_000, 100], 2, spread=0.2)
    assert errors(events, strata, 2, GRID[::8], features=20).max() < 4e-3


def test_events_along_the_longest_direction_stay_inside_the_histogram():
    directions = draw_directions(3, 20)
    longest = directions[np.linalg.norm(directions, axis=1).argmax()]
    edge = 4096 * GRID[0] / 5 * longest / (longest @ longest)
    along = np.r_[np.zeros(4001), np.linspace(0.99, 1.01, 1000), -np.linspace(0.99, 1.01, 1000)]
    events = (along[:, None] * edge).astype(np.float32)
    assert errors(events, np.zeros(len(events), int), 1, features=20).max() < 4e-3


def test_bandwidths_in_any_order_and_far_apart(backend):
    sigmas = np.array([0.25, 30, 0.004, 0.5, 10, 0.1, 3, 1, 0.25, 0.02])
    assert errors(*clusters([800, 30], 5), 2, sigmas, backend).max() < 4e-3


@given(
    sizes=st.lists(st.integers(0, 400), min_size=1, max_size=3),
    markers=st.integers(1, 40),
    half=st.integers(8, 40),
    count=st.integers(1, 9),
    spread=st.sampled_from([0.001, 0.05, 0.5]),
)
def test_any_shape(sizes, markers, half, count, spread):
    events, strata = clusters(sizes, markers, spread=spread, skipped=2)
    assert errors(events, strata, len(sizes), GRID[::4][:count], features=2 * half).max() < 0.01


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_no_number_is_refused(backend, value):
    events, strata = clusters([500], 5)
    events[17, 1] = value
    with pytest.raises(InputError, match="NaN"):
        sweep_sums(events, strata, 1, draw_directions(5, 20), GRID, backend)


@given(st.floats(1e-3, 1e4))
def test_the_grid_surrounds_the_typical_distance(distance):
    grid = bandwidth_grid(distance)
    assert len(grid) >= 33
    assert grid[0] < distance / 14 < 2 * distance < grid[-1]
    np.testing.assert_allclose(grid[1:] / grid[:-1], 2 ** (1 / 6), rtol=0.011)
    assert all(float(f"{sigma:.3g}") == sigma for sigma in grid)


def test_grids_share_a_lattice_that_holds_the_thesis_bandwidth():
    narrow, wide = bandwidth_grid(0.5), bandwidth_grid(1.4)
    assert 0.25 in narrow and 0.25 in wide
    assert set(narrow[narrow >= wide[0]]) == set(wide[wide <= narrow[-1]])
    assert 0.25 in bandwidth_grid(0.0)
