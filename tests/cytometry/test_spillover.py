"""Spillover from single stains, and what is left of it, against simulated truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gatescope.core.cytometry.spillover import (
    Tube,
    assign_detectors,
    dye_spillover,
    residual_spillover,
)
from support.spillover import TRUE, WRONG, tube


def glowing(seed, stained):
    """A tenth of the cells are large and glow in every detector; only they take up the dye."""
    rng = np.random.default_rng(seed)
    large = rng.random((4000, 1)) < 0.1
    light = large * (800 + stained * rng.lognormal(np.log(5000), 0.3, (4000, 1)) * TRUE[0])
    scatter = rng.normal(np.where(large, 150_000, 40_000), 4000, (4000, 2))
    return Tube(light + rng.normal(0, 40, (4000, 3)), scatter)


def test_the_glow_of_the_stained_cells_is_not_taken_for_spillover():
    assert_allclose(dye_spillover(glowing(0, True), 0, glowing(1, False)), TRUE[0], atol=0.003)


def test_beads_are_their_own_background_beside_unstained_cells():
    beads = Tube(tube(0, [1]) + 3000, np.random.default_rng(0).normal(9000, 200, (2000, 2)))
    for unstained in (None, glowing(1, False)):
        assert_allclose(dye_spillover(beads, 1, unstained), TRUE[1], atol=0.003)


def test_a_control_without_bright_events_gives_no_row():
    empty, other = (Tube(tube(seed, []), np.empty((2000, 0))) for seed in (0, 1))
    assert dye_spillover(empty, 0, other) is None


def test_each_detector_gets_one_control_and_a_name_settles_a_doubt():
    signals = np.array([[9.0, 1, 0], [90, 10, 0], [0, 11, 10]])
    assert assign_detectors(signals, np.zeros((3, 3), bool)) == [None, 0, 1]
    assert assign_detectors(signals, np.diag([False, False, True])) == [None, 0, 2]


@pytest.mark.parametrize("seed", range(3))
def test_what_a_wrong_matrix_leaves_is_found_and_measured(seed):
    raw = tube(seed, [0, 1, 2], 5000)
    assert residual_spillover(raw @ np.linalg.inv(TRUE)) == []
    left = TRUE @ np.linalg.inv(WRONG)
    found = {(r.dye, r.detector): r.error for r in residual_spillover(raw @ np.linalg.inv(WRONG))}
    assert {(0, 1), (1, 2)} <= found.keys()
    for (dye, detector), error in found.items():
        assert error == pytest.approx(left[dye, detector] / left[dye, dye], abs=0.01)


def test_double_positive_cells_are_not_spillover():
    rng = np.random.default_rng(0)
    positive = rng.lognormal(np.log([20_000, 3000]), 0.7, (5000, 2)) * (rng.random((5000, 1)) < 0.4)
    assert residual_spillover(positive + rng.normal(0, 50, (5000, 2))) == []
