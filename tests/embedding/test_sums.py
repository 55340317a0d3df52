"""Every engine against the float64 definition, and the definition against the exact kernel."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from gatescope.core.embedding.backends import embed, stratum_sums
from gatescope.core.embedding.features import draw_directions, feature_map, translate
from gatescope.core.errors import InputError
from support.embedding import clusters, exact_sums, relative_errors


@pytest.mark.parametrize("sigma", [0.1, 0.25, 2.0])
def test_engines_agree_with_float64(backend, sigma):
    sizes = np.array([3000, 0, 1, 2, 3, 129, 257])
    events, strata = clusters(sizes, 5, skipped=50)
    directions = draw_directions(5, seed=3)
    found = stratum_sums(events, strata, len(sizes), directions, sigma, backend)
    right = exact_sums(events, strata, len(sizes), directions, sigma)
    assert found.dtype == np.float64
    assert relative_errors(found, right).max() < 1e-5
    assert not found[1].any()


@given(
    st.lists(st.integers(0, 300), min_size=1, max_size=5), st.integers(1, 45), st.integers(1, 70)
)
def test_any_shape(sizes, markers, half):
    events, strata = clusters(sizes, markers, skipped=3)
    directions = draw_directions(markers, 2 * half)
    found = stratum_sums(np.asfortranarray(events, np.float64), strata, len(sizes), directions, 0.5)
    right = exact_sums(events, strata, len(sizes), directions, 0.5)
    assert (np.abs(found - right).max(axis=1) <= 1e-5 * np.array(sizes)).all()


def test_a_million_equal_events_lose_no_digits():
    event, directions = np.array([[0.3, 0.7]], np.float32), draw_directions(2, 64)
    strata = np.zeros(10**6, int)
    found = stratum_sums(event.repeat(10**6, axis=0), strata, 1, directions, 0.25)
    assert relative_errors(found / 10**6, feature_map(event, directions, 0.25)) < 1e-5


def test_more_strata_than_a_short_integer_holds():
    events, directions = clusters([4], 3)[0], draw_directions(3, 8)
    strata = np.array([40_000, -1, 7, 32_768])
    found = stratum_sums(events, strata, 40_001, directions, 0.3)
    assert np.flatnonzero(found.any(axis=1)).tolist() == [7, 32_768, 40_000]
    np.testing.assert_allclose(found[40_000], feature_map(events[0], directions, 0.3), atol=1e-5)


def test_no_events(backend):
    found = stratum_sums(np.zeros((0, 5)), np.zeros(0, int), 2, draw_directions(5, 10), 1, backend)
    np.testing.assert_array_equal(found, np.zeros((2, 10)))


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    events, strata = clusters([100_000, 500, 40_000], 4)
    results = []
    for threads in "1", "3":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(stratum_sums(events, strata, 3, draw_directions(4, 100), 0.3))
    np.testing.assert_array_equal(*results)


def test_kernels_on_a_processor_without_wide_vectors(tmp_path):
    script = """
import numpy as np
from gatescope.core import simd
from gatescope.core.embedding import bandwidth_grid, draw_directions, sweep_sums
from support.embedding import *
events, strata = clusters([900, 7], 6)
directions, sigmas = draw_directions(6, 90), bandwidth_grid(1)
found = sweep_sums(events, strata, 2, directions, sigmas)[:, 20]
right = exact_sums(events, strata, 2, directions, sigmas[20])
print(simd.LANES, relative_errors(found, right).max())
"""
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | settings, cwd=Path(__file__).parents[1]
    )
    lanes, error = map(float, output.split())
    assert lanes == 16
    assert error < 1e-4


def test_distances_converge_to_the_exact_mmd():
    events, strata = clusters([300, 300], 5, spread=0.2)
    x, y = events[strata == 0], events[strata == 1]

    def kernel(a, b):
        return np.exp(-cdist(a, b, "sqeuclidean") / (2 * 0.4**2)).mean()

    def error(features):
        options = [{"sigma": 0.4, "features": features, "seed": seed} for seed in range(12)]
        found = np.array([np.linalg.norm(embed(x, **o) - embed(y, **o)) for o in options])
        return np.sqrt(np.mean((found / mmd - 1) ** 2))

    mmd = np.sqrt(kernel(x, x) + kernel(y, y) - 2 * kernel(x, y))
    few, more, many = error(100), error(2000), error(40_000)
    assert few > 2 * more > 4 * many
    assert many < 0.008


def test_embed_keeps_its_precision_far_from_the_origin():
    events = 1e6 + clusters([500], 3, spread=1)[0].astype(np.float64)
    right = exact_sums(events, np.zeros(500), 1, draw_directions(3), 1.5)[0] / 500
    assert relative_errors(embed(events, sigma=1.5), right) < 1e-5


def test_embed_takes_unsigned_counts():
    counts = np.random.default_rng(0).integers(0, 200, (100, 2), dtype=np.uint8)
    right = exact_sums(counts, np.zeros(100), 1, draw_directions(2), 40)[0] / 100
    assert relative_errors(embed(counts, sigma=40), right) < 1e-5


def test_translating_an_embedding_is_moving_the_events():
    events, directions, shift = clusters([20], 3)[0], draw_directions(3), np.array([0.1, 0, -0.4])
    moved = translate(feature_map(events, directions, 0.3), shift, directions, 0.3)
    np.testing.assert_allclose(moved, feature_map(events + shift, directions, 0.3), atol=1e-12)


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        ([[0.0, np.nan], [1, 1]], {}, "NaN"),
        ([[0.0, np.inf], [1, 1]], {}, "infinite"),
        ([[0.0, 1e300], [1, 1], [1, 2]], {}, "too large"),
        ([1.0, 2.0], {}, "one row an event"),
        (np.zeros((0, 3)), {}, "one row an event"),
        ([["a"]], {}, "Give numbers"),
        ([[1.0]], {"sigma": 0}, "positive"),
        ([[1.0]], {"sigma": np.nan}, "positive"),
        ([[0.1], [0.5], [0.9]], {"sigma": 1e-9}, "too small"),
        ([[1.0]], {"features": 999}, "even"),
        ([[1.0]], {"seed": -1}, "negative"),
        ([[1.0]], {"device": "tpu"}, "auto, cpu, cuda or mps"),
    ],
)
def test_bad_input_is_refused(events, options, message):
    with pytest.raises(InputError, match=message):
        embed(events, **{"sigma": 1.0} | options)


@pytest.mark.parametrize(
    ("strata", "markers"), [([0, 2], 3), ([0, -2], 3), ([0], 3), ([0, 1], 4)], ids=str
)
def test_arrays_that_do_not_fit_never_reach_a_kernel(strata, markers):
    with pytest.raises(ValueError, match=r"fit|between"):
        stratum_sums(np.zeros((2, 3)), np.array(strata), 2, draw_directions(markers), 1)
