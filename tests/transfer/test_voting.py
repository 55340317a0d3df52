import numpy as np
import pytest

from gatescope.core.transfer.validation import Trial
from gatescope.core.transfer.voting import LEAST_SAY, attention, reconcile


def test_stray_votes_on_a_common_population_do_not_swell_a_rare_one():
    votes = np.array([[0.95, 0.05, 0, 0]] * 999 + [[0, 1, 0, 0]])
    assert reconcile(votes, 1.1)[:, 1].sum() == pytest.approx(1)
    assert reconcile(votes)[:, 1].sum() == pytest.approx(50.95)


def test_a_reference_has_less_say_where_it_has_fewer_events():
    densities = np.log([[1, 0.25, 1e-9], [0.25, 1, 1]])
    np.testing.assert_allclose(attention(densities, 0.5), [[1, 0.5, LEAST_SAY], [0.5, 1, 1]])
    assert (attention(densities, 0) == 1).all()


@pytest.mark.parametrize("sharpness", [1.1, 4])
def test_a_trials_estimate_is_the_sum_over_all_of_its_events(sharpness):
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(4, size=500), rng.dirichlet(np.ones(500))
    doubt = rng.choice([0, 0.05, 0.8], (500, 1))
    chances = (1 - doubt) * np.eye(4)[labels] + doubt * rng.dirichlet(np.ones(4), (5, 500))
    blend = rng.dirichlet(np.ones(5))
    found = Trial(None, chances, labels, weights, np.ones(4, bool), sharpness).estimate(blend)
    expected = weights @ reconcile(np.tensordot(blend, chances, 1), sharpness)
    np.testing.assert_allclose(found, expected, atol=1e-6)
