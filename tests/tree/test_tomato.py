import numpy as np
import pytest
from gudhi.clustering.tomato import Tomato
from gudhi.point_cloud.dtm import DTMDensity
from scipy.spatial import KDTree

from gatescope.core.sampling.dendrogram import from_merges
from gatescope.core.tree.tomato import join_islands, log_density, tomato


def blobs(seed, markers):
    rng = np.random.default_rng(seed)
    centres = rng.normal(0, 3, (5, markers))
    return centres[rng.integers(5, size=2000)] + rng.normal(size=(2000, markers))


@pytest.mark.parametrize(("markers", "k"), [(2, 6), (3, 4), (5, 10), (8, 5)])
def test_basins_merges_and_prominences_are_those_of_gudhi(markers, k):
    points = blobs(markers, markers)
    distances, neighbours = KDTree(points).query(points, 20)
    density = log_density(distances**2, np.ones_like(distances), markers)
    peer = Tomato(graph_type="manual", density_type="manual")
    peer.fit(neighbours[:, :k], weights=density)

    modes = tomato(neighbours[:, :k], density)

    assert len(modes.children) > 10
    np.testing.assert_array_equal(modes.basin, peer.leaf_labels_)
    np.testing.assert_array_equal(np.sort(modes.children), np.sort(peer.children_))
    np.testing.assert_allclose(modes.prominence, np.sort(peer.diagram_ @ [1, -1]))


def test_density_is_gudhis_up_to_a_constant():
    points = blobs(0, 4)
    distances, _ = KDTree(points).query(points, 20)
    peer = np.log(DTMDensity(k=20, q=2, dim=4).fit_transform(points))
    assert np.ptp(log_density(distances**2, np.ones_like(distances), 4) - peer) < 1e-9


def test_a_chain_of_three_peaks():
    density = np.array([5.0, 1.0, 4.0, 2.5, 3.0])
    chain = np.array([[1, 1], [0, 2], [1, 3], [2, 4], [3, 3]])
    modes = tomato(chain, density)
    assert modes.basin.tolist() == [0, 0, 1, 1, 2]
    assert modes.children.tolist() == [[1, 2], [0, 3]]
    assert modes.prominence.tolist() == [0.5, 3.0]


def test_islands_join_their_nearest_first():
    points = np.array([[0.0], [10.0], [1.0], [12.0]])
    modes = join_islands(tomato(np.arange(4)[:, None], np.array([4.0, 3, 2, 1])), points)
    assert modes.children.tolist() == [[0, 2], [1, 3], [4, 5]]
    assert np.isinf(modes.prominence).all()


@pytest.mark.parametrize("max_leaves", [1, 7, 1000])
def test_folding_gives_gudhis_flat_clusters_and_nodes_are_runs_of_leaves(max_leaves):
    points = np.random.default_rng(1).normal(size=(1500, 2))
    distances, neighbours = KDTree(points).query(points, 12)
    density = -np.log(distances.mean(axis=1))
    modes = tomato(neighbours, density)
    hierarchy, leaf = from_merges(modes.children, modes.prominence, max_leaves=max_leaves)
    peer = Tomato(graph_type="manual", density_type="manual", n_clusters=hierarchy.n_leaves)
    flat = peer.fit(neighbours, weights=density).labels_

    assert hierarchy.n_leaves == min(max_leaves, peer.n_leaves_)
    assert len(set(zip(flat, leaf[modes.basin], strict=True))) == hierarchy.n_leaves
    under = hierarchy.sum_up(np.eye(hierarchy.n_leaves))
    for node in range(hierarchy.n_nodes):
        np.testing.assert_array_equal(hierarchy.leaves_of((node,)), under[node] == 1)
        assert hierarchy.cover(under[node] == 1) == (node,)
