import numpy as np

from gatescope.core.embedding.marginals import QUANTILES, histogram_quantiles, marker_histograms
from support.embedding import clusters


def test_quantiles_are_numpys_to_within_a_bin():
    events, strata = clusters([4000, 1000], 3)
    strata[:50], events[:50] = -1, 9
    events[50:54] = [[1e30], [-1e30], [5], [-5]]
    found = histogram_quantiles(marker_histograms(events, strata, 3))
    for stratum in range(2):
        right = np.quantile(events[strata == stratum], QUANTILES, axis=0).T
        np.testing.assert_allclose(found[stratum], right, atol=0.004)
    assert np.isnan(found[2]).all()
