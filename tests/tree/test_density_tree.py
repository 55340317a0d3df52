import numpy as np
import pytest
from scipy.spatial import KDTree

from gatescope.core.sampling.landmarks import choose_landmarks
from gatescope.core.sampling.search import nearest_neighbours, nearest_point
from gatescope.core.tree.density_tree import grow_tree


def tree_of(events, **options):
    return grow_tree(choose_landmarks([events], events, **options))


def best_f1(tree, leaves, inside):
    n = tree.hierarchy.n_leaves
    hits = tree.hierarchy.sum_up(np.bincount(leaves[inside], minlength=n))
    sizes = tree.hierarchy.sum_up(np.bincount(leaves, minlength=n))
    return (2 * hits / (sizes + inside.sum())).max()


@pytest.mark.parametrize(("n", "markers"), [(5, 1), (67, 3), (2501, 13)])
def test_searches_agree_with_a_kd_tree(n, markers):
    rng = np.random.default_rng(n)
    points, events = rng.random((n, markers), "f4"), rng.random((301, markers), "f4")
    distance, index = KDTree(points).query(events)
    found, squared = nearest_point(events, points)
    np.testing.assert_array_equal(found, index)
    np.testing.assert_allclose(squared, distance**2, rtol=1e-4)

    distance, index = KDTree(points).query(points, 5)
    found, squared = nearest_neighbours(points, 5, rng.integers(4, size=n))
    np.testing.assert_array_equal(found, index)
    np.testing.assert_allclose(squared, distance**2, rtol=1e-4)


def test_landmarks_do_not_depend_on_the_chunks_and_their_weights_count_events():
    events = np.random.default_rng(0).standard_normal((200_000, 4), "f4")
    whole = choose_landmarks([events], events[:20_000], count=5000)
    cut = choose_landmarks(np.array_split(events, 37), events[:20_000], count=5000)
    np.testing.assert_array_equal(whole.points, cut.points)
    np.testing.assert_allclose(whole.weights, cut.weights)
    assert len(whole.points) == 5000
    assert whole.weights.sum() == pytest.approx(200_000, rel=0.03)
    in_tail = whole.points[:, 0] > 2.5
    assert whole.weights[in_tail].sum() == pytest.approx((events[:, 0] > 2.5).sum(), rel=0.2)
    assert in_tail.mean() > 2 * (events[:, 0] > 2.5).mean()


def test_one_event_in_two_thousand_among_five_million_gets_a_node():
    rng = np.random.default_rng(0)
    centres = rng.random((9, 8), "f4")
    centres[8] = centres[0] + np.float32([0.4, 0.4, 0, 0, 0, 0, 0, 0])
    shares = np.array([0.5, 0.2, 0.1, 0.08, 0.05, 0.04, 0.02, 0.0095, 0.0005])
    kinds = rng.choice(9, 5_000_000, p=shares)
    events = rng.standard_normal((len(kinds), 8), "f4")
    events *= np.float32([0.06, 0.05, 0.04, 0.06, 0.2, 0.05, 0.04, 0.05, 0.06])[kinds, None]
    events += centres[kinds]

    tree = grow_tree(choose_landmarks(np.array_split(events, 5), events[::50]))

    assert best_f1(tree, tree.assign(events), kinds == 8) >= 0.8


def test_piles_zeros_and_ties_keep_their_populations_and_the_same_tree():
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=9000)
    means = np.array([[0, 0, 0, 0], [80, 0.3, 0.3, 40], [0.3, 90, 40, 0.3]])
    events = np.arcsinh(rng.poisson(means[kinds]) / 5).astype("f4")

    tree, again = tree_of(events), tree_of(events)

    leaves = tree.assign(events)
    assert tree.landmarks.weights.max() == (kinds == 0).sum()
    assert min(best_f1(tree, leaves, kinds == kind) for kind in range(3)) > 0.99
    np.testing.assert_array_equal(leaves, again.assign(events))
    np.testing.assert_array_equal(tree.hierarchy.children, again.hierarchy.children)
    np.testing.assert_array_equal(tree.assign(tree.landmarks.points), tree.landmark_leaves)


@pytest.mark.parametrize("events", [np.ones((1, 3)), np.zeros((500, 2)), np.eye(3)])
def test_tiny_and_constant_samples_are_one_leaf(events):
    tree = tree_of(events)
    assert tree.hierarchy.n_nodes == 1
    assert tree.assign(events).tolist() == [0] * len(events)


def test_shortlists_nearly_always_give_the_leaf_of_the_nearest_landmark():
    events = np.random.default_rng(0).random((30_000, 6), "f4")
    tree = tree_of(events, count=6000)
    nearest = KDTree(tree.landmarks.points).query(events)[1]
    assert (tree.assign(events) == tree.landmark_leaves[nearest]).mean() > 0.95
