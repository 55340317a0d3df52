import numpy as np
import pytest
from scipy.optimize import minimize

from gatescope.core.quantify.solver import inseparable, solve


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_agrees_with_a_general_optimiser_at_any_scale(soft, scale):
    rng = np.random.default_rng(0)
    references, targets = rng.normal(size=(5, 8)), rng.normal(size=(6, 8))
    found = solve(references * scale, targets * scale, soft=soft)
    for target, proportions in zip(targets, found, strict=True):
        peer = minimize(
            lambda alpha, target=target: np.sum((alpha @ references - target) ** 2),
            np.full(5, 0.2),
            bounds=[(0, 1)] * 5,
            constraints={"type": "ineq" if soft else "eq", "fun": lambda alpha: 1 - alpha.sum()},
            tol=1e-12,
        )
        np.testing.assert_allclose(proportions, peer.x, atol=1e-5)


def test_soft_leaves_the_orthogonal_part_unexplained():
    np.testing.assert_allclose(solve(np.eye(3)[:2], [0.2, 0.3, 0.5], soft=True), [0.2, 0.3])


@pytest.mark.parametrize("soft", [False, True])
def test_identical_references_share_and_are_named(soft):
    references = np.array([[1.0, 0], [0, 1], [1, 0]])
    np.testing.assert_allclose(solve(references, [0.6, 0.4], soft=soft), [0.3, 0.4, 0.3], atol=1e-5)
    assert inseparable(references @ references.T, soft=soft) == [[0, 2]]
    assert inseparable(np.eye(3), soft=soft) == []


@pytest.mark.parametrize("references", [np.zeros((3, 4)), np.ones((3, 4)), np.ones((1, 4))])
def test_degenerate_references_still_give_proportions(references):
    found = solve(references, np.arange(4.0), soft=False)
    np.testing.assert_allclose(found, 1 / len(references), atol=1e-5)


def test_an_empty_population_is_refused():
    with pytest.raises(ValueError, match="not finite"):
        solve(np.array([[1.0, 0], [np.nan, np.nan]]), np.ones(2), soft=True)
