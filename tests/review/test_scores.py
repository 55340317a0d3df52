import numpy as np
import pytest

from gatescope.core.review.scores import among_others


@pytest.mark.parametrize("levels", [[0.5], [0.3, 0.8]])
def test_what_is_usual_for_a_sample_is_the_mean_of_quantiles_of_the_others(levels):
    rng = np.random.default_rng(0)
    values, counted = rng.random((7, 40)).round(1), rng.random((7, 40)) < np.linspace(0, 1, 40)
    found = among_others(values, counted, levels)
    for sample, gate in np.ndindex(values.shape):
        others = values[counted[:, gate] & (np.arange(7) != sample), gate]
        assert found[sample, gate] == pytest.approx(
            np.quantile(others, levels).mean() if len(others) else 0
        )
