import numpy as np
import pytest

from gatescope.core.sampling.kmeans import kmeans
from gatescope.core.sampling.priority import subsample


def test_weighted_sums_are_unbiased_whatever_the_importance():
    rng = np.random.default_rng(0)
    values, weights = rng.random(5000), rng.gamma(2, 1, 5000)
    draws = [subsample(weights, 500, importance=values + 0.1, seed=seed) for seed in range(40)]
    assert {len(rows) for rows, _ in draws} == {500}
    sums = [drawn @ values[rows] for rows, drawn in draws]
    assert np.mean(sums) == pytest.approx(weights @ values, rel=0.01)


def test_every_group_keeps_an_event_and_its_exact_total():
    groups = np.repeat([0, 1, 3], [9000, 999, 1])
    rows, weights = subsample(np.full(10_000, 2.0), 50, groups=groups)
    np.testing.assert_allclose(np.bincount(groups[rows], weights), [18_000, 1998, 0, 2])


def test_spread_starts_give_a_small_distant_group_a_cluster():
    points = np.random.default_rng(0).normal(0, 0.02, (1000, 3))
    points[:5] += 3
    centres, clusters, squared = kmeans(points, 3, spread=True)
    assert np.flatnonzero(clusters == clusters[0]).tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_allclose(squared, np.square(points - centres[clusters]).sum(1), atol=1e-5)
