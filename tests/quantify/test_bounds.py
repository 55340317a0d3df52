import numpy as np
import pytest

from gatescope.core import quantify
from gatescope.core.embedding.distances import delta_min
from gatescope.core.embedding.features import draw_directions, feature_map
from gatescope.core.quantify.solver import solve
from support.quantify import draw

DIRECTIONS = draw_directions(3, 40)


def features(events):
    return feature_map(events, DIRECTIONS, 0.3)


def class_features(seed, size):
    events, labels = draw([1 / 3] * 3, size=size, seed=seed, width=0.15)
    return [features(events[labels == k]) for k in range(3)]


def test_the_bounds_cover_the_error_as_often_as_they_promise():
    delta, size, rng = 0.1, 3000, np.random.default_rng(0)
    covariances = np.array([np.cov(part.T) for part in class_features(1000, 9000)])
    values, vectors = np.linalg.eigh(covariances.mean(axis=0) + 1e-2 * np.eye(40))
    matrix = vectors / np.sqrt(values) @ vectors.T
    far = features(draw([1], seed=1001, shift=3.0, width=0.5)[0])
    results = []
    for seed in range(60):
        means = np.array([part.mean(axis=0) for part in class_features(seed, size)])
        truth = rng.multinomial(size, rng.dirichlet([2, 2, 2])) / size
        target = features(draw(truth, size=size, seed=100 + seed, width=0.15)[0]).mean(axis=0)
        dirty = 0.8 * target + 0.2 * far[rng.choice(len(far), size // 4)].mean(axis=0)
        given = (means, [size // 3] * 3)
        known = {"proportions": truth, "delta": delta}
        errors = [
            solve(means, target, soft=False) - truth,
            solve(means, target, soft=True) - truth,
            solve(means @ matrix, target @ matrix, soft=False) - truth,
            solve(means, dirty, soft=True) - 0.8 * truth,
        ]
        bounds = [
            quantify.hoeffding_bound(*given, size, **known),
            quantify.hoeffding_bound(*given, size, soft=True, **known),
            quantify.bernstein_bound(*given, size, covariances=covariances, matrix=matrix, **known),
            quantify.contamination_bound(
                *given, size * 5 // 4, contaminant=far.mean(axis=0), share=0.2, delta=delta
            ),
        ]
        results.append([np.linalg.norm(errors, axis=1), bounds])
    errors, bounds = np.swapaxes(results, 0, 1)
    assert ((errors <= bounds).mean(axis=0) >= 1 - delta).all()
    assert bounds.max() < np.sqrt(2), "a bound beyond the simplex's diameter would cover anything"


def test_the_bounds_on_orthonormal_embeddings_are_the_closed_forms():
    means, counts, delta = np.eye(3)[:2], [100, 400], 4 / np.e**2
    assert quantify.hoeffding_bound(means, counts, 25, delta=delta) == pytest.approx(6 * 0.3)
    sharper = quantify.hoeffding_bound(means, counts, 25, proportions=[0, 1], delta=delta)
    assert sharper == pytest.approx(6 * 0.25)
    bernstein = quantify.bernstein_bound(
        means, counts, 25, proportions=[1, 0], covariances=[np.eye(3) / 3] * 2, delta=8 / np.e**3
    )
    assert bernstein == pytest.approx(4 * 0.05 + 2 * np.sqrt(6) * 0.3)
    contaminated = quantify.contamination_bound(
        means, counts, 25, contaminant=np.array([0.6, 0, 0.8]), share=0.15, delta=delta
    )
    assert contaminated == pytest.approx(0.9 + (1 + np.sqrt(4 - 2 * np.log(2))) / 5 + 0.3 + 0.6)
    assert quantify.hoeffding_bound(np.ones((2, 3)), counts, 25) > 1e6


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_hull_gap_brackets_delta_min(count):
    largest = count / 4 if count % 2 == 0 else (count**2 - 1) / (4 * count)
    assert quantify.hull_gap(np.eye(count)) == pytest.approx(1 / largest)
    means = np.random.default_rng(count).normal(size=(count, 6))
    gap = quantify.hull_gap(means)
    assert gap / 2 - 1e-9 <= delta_min(means) <= largest * gap + 1e-9


def test_errors():
    assert quantify.absolute_error([0.5, 0.5], [0.9, 0.1]) == pytest.approx(0.4)
    assert quantify.relative_error([0.9, 0.1], [1, 0], events=5) == pytest.approx((1 / 11 + 1) / 2)


def test_dirichlet_shift_has_the_dirichlet_mean_and_variance():
    rng, labels = np.random.default_rng(0), np.repeat([3, 7], [80, 20])
    draws = [
        labels[quantify.dirichlet_shift(labels, tau=10, size=1000, rng=rng)] for _ in range(800)
    ]
    shares = np.mean(np.array(draws) == 7, axis=1)
    assert shares.mean() == pytest.approx(0.2, abs=0.015)
    assert shares.var() == pytest.approx(0.2 * 0.8 / 11, rel=0.2)


def test_methods_are_compared_in_pairs():
    base = np.logspace(-1, 1, 21)
    wobble = np.resize([1.01, 1 / 1.009], 21)
    found = quantify.compare_methods({"a": base, "like a": base * wobble, "worse": 1.1 * base})
    assert [standing.among_best for standing in found.values()] == [True, True, False]
    assert (found["worse"].geometric_mean, found["worse"].median_rank) == pytest.approx((1.1, 3))
