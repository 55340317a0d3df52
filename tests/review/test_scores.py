import numpy as np
import pytest

from gatescope.core.review.scores import among_others


@pytest.mark.parametrize("level", [0.5, 0.8])
def test_what_is_usual_for_a_sample_is_a_quantile_of_the_other_samples(level):
    rng = np.random.default_rng(0)
    values, counted = rng.random((7, 40)).round(1), rng.random((7, 40)) < np.linspace(0, 1, 40)
    found = among_others(values, counted, level)
    for sample, gate in np.ndindex(values.shape):
        others = values[counted[:, gate] & (np.arange(7) != sample), gate]
        assert found[sample, gate] == pytest.approx(
            np.quantile(others, level) if len(others) else 0
        )
