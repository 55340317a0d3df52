import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.manifold import TSNE, trustworthiness

from gatescope.core.embedding.layout import sklearn_layout, tsne_layout
from gatescope.core.errors import InputError
from support.embedding import clusters


def layout(points, **options):
    return tsne_layout(cdist(points, points), **{"perplexity": 20, "seed": 0} | options)


def nearest_other(positions):
    return (cdist(positions, positions) + np.diag([np.inf] * len(positions))).argmin(axis=1)


def test_the_map_is_as_faithful_as_scikit_learns():
    points, _ = clusters([60, 40, 40, 15, 5], 8, spread=0.2)
    peer = TSNE(perplexity=20, random_state=0).fit_transform(points)
    assert trustworthiness(points, layout(points)) > trustworthiness(points, peer) - 0.005


def test_both_maps_agree_on_each_gates_neighbours():
    points, kinds = clusters([30] * 5, 8, spread=0.1)
    ours, theirs = layout(points), sklearn_layout(cdist(points, points), perplexity=20, seed=0)
    near = [np.argsort(cdist(places, places))[:, 1:11] for places in (ours, theirs)]
    shared = [len(set(one) & set(other)) / 10 for one, other in zip(*near, strict=True)]
    assert np.mean(shared) > 0.75  # Knowing the kind alone would give a third.
    assert (kinds[nearest_other(theirs)] == kinds).all()


@pytest.mark.parametrize("sizes", [[2, 2], [3, 3, 3]], ids=str)
def test_scikit_learn_maps_a_few_gates(sizes):
    points, kinds = clusters(sizes, 10, spread=0.05)
    positions = sklearn_layout(cdist(points, points), perplexity=15, seed=0)
    assert (kinds[nearest_other(positions)] == kinds).all()


@pytest.mark.parametrize("sizes", [[2, 2], [3, 3, 3], [10, 10], [29] * 4, [300] * 4], ids=str)
@pytest.mark.parametrize("perplexity", [5, 100])
def test_each_gate_sits_among_its_kind(sizes, perplexity):
    points, kinds = clusters(sizes, 10, spread=0.05)
    positions = layout(points, perplexity=perplexity)
    assert (kinds[nearest_other(positions)] == kinds).all()


@pytest.mark.parametrize("count", [0, 1, 2, 3, 4])
def test_few_gates_get_places_of_their_own(count):
    points = np.random.default_rng(0).random((count, 3))
    first = layout(points)
    for positions in first, layout(points, start=first):
        assert positions.shape == (count, 2)
        assert np.isfinite(positions).all()
        assert len(np.unique(positions.round(3), axis=0)) == count


def test_identical_gates():
    assert np.isfinite(layout(np.zeros((12, 3)))).all()


def test_the_seed_decides_and_the_unit_does_not():
    points, _ = clusters([20, 20], 4)
    np.testing.assert_array_equal(layout(points), layout(points))
    np.testing.assert_array_equal(layout(points), layout(points / 1024))


def test_a_small_change_moves_no_gate_far():
    points, _ = clusters([30] * 10, 12)
    last = layout(points)
    kept = last.copy()
    stretched = points * np.exp(0.05 * np.random.default_rng(1).standard_normal(12))
    moves = np.linalg.norm(layout(stretched, start=last) - last, axis=1) / np.ptp(last)
    assert np.median(moves) < 0.03
    assert moves.max() < 0.1
    np.testing.assert_array_equal(last, kept)


def test_following_is_not_standing_still():
    points, kinds = clusters([30] * 5, 12, spread=0.05)
    last = layout(points)
    mover, kind = 0, (kinds[0] + 1) % 5
    points[mover] = points[kinds == kind].mean(axis=0)
    assert kinds[nearest_other(layout(points, start=last))[mover]] == kind


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="perplexity"):
        layout(np.eye(5), perplexity=0)
    with pytest.raises(ValueError, match="empty gates"):
        layout(np.full((5, 2), np.nan))
    with pytest.raises(ValueError, match="each of the 5 gates"):
        layout(np.eye(5), start=np.zeros((4, 2)))
