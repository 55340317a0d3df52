import itertools

import numpy as np
import pytest
from sklearn.metrics import f1_score

from gatescope.core.embedding.features import draw_directions, feature_map
from gatescope.core.sampling.dendrogram import Dendrogram
from gatescope.core.sampling.landmarks import choose_landmarks
from gatescope.core.tree import matching
from gatescope.core.tree.density_tree import grow_tree
from gatescope.core.tree.matching import count_by_leaf, node_agreement
from gatescope.core.tree.proposals import CONFIDENT, label_tree, likeliest, refiner, select_nodes
from support.transfer import ensemble, fit, reference
from support.tree import blobs

FOUR = Dendrogram(np.array([[0, 1], [2, 3], [4, 5]]), np.array([1.0, 2.0, 3.0]))


@pytest.fixture(scope="module")
def references():
    return [reference(*blobs(seed)) for seed in range(3)]


def label(events, references):
    tree = grow_tree(choose_landmarks([events], events))
    leaves = tree.assign(events)
    transfer = fit(ensemble(references), tree.landmarks.points, tree.landmarks.weights)
    votes = transfer.probabilities(tree.landmarks.points)
    given = votes.labels, votes.familiar, transfer.least_shares
    labelling = label_tree(tree, np.bincount(leaves), *given)
    members = [tree.hierarchy.leaves_of(p.nodes)[leaves] for p in labelling.proposals]
    return labelling, members, refiner(tree, transfer.labeller)


def test_populations_are_found_after_a_drift_that_carries_them_past_the_gates(references):
    events, kinds = blobs(7, shares=(0.2, 0.4, 0.1, 0.3), shift=np.array([0.35, 0, -0.1, 0]))
    labelling, members, _ = label(events, references)
    assert all(f1_score(kinds == k, members[k]) > 0.98 for k in range(3))
    assert np.sum(members, axis=0).max() == 1
    np.testing.assert_allclose(labelling.sums[:, :3].sum(axis=0), np.bincount(kinds)[:3], rtol=0.05)


def test_an_absent_population_is_not_found(references):
    labelling, *_ = label(blobs(7, shares=(0.5, 0, 0.2, 0.3))[0], references)
    assert [proposal.found for proposal in labelling.proposals] == [True, False, True]
    assert labelling.proposals[1].nodes == ()


def test_a_depleted_population_with_a_node_of_its_own_is_found(references):
    events, kinds = blobs(7, n=4000, shares=(0.6, 0.015, 0.1, 0.285))
    _, members, _ = label(events, references)
    assert f1_score(kinds == 1, members[1]) > 0.95


def test_cells_that_no_reference_has_go_to_no_population(references):
    events, _ = blobs(7)
    strange = np.random.default_rng(0).normal([0.8, 0.8, 0.8, 0.3], 0.04, (200, 4))
    labelling, members, _ = label(np.vstack([events, strange]).astype("f4"), references)
    assert not np.array(members)[:, -200:].any()
    assert labelling.unfamiliar.sum() == pytest.approx(200, abs=5)


def test_one_reference_with_swapped_gates_is_outvoted_even_when_nearest(references):
    events, kinds = blobs(7, shift=0.03)
    twin, right = blobs(8, shift=0.03)
    labelling, members, _ = label(
        events, [*references, reference(twin, np.array([0, 2, 1, 3])[right])]
    )
    assert all(f1_score(kinds == k, members[k]) > 0.98 for k in range(3))
    assert min(proposal.confidence for proposal in labelling.proposals) > CONFIDENT


def test_a_reference_has_no_say_on_a_population_that_it_lacks(references):
    events, kinds = blobs(7)
    twin, right = blobs(8)
    labelling, *_ = label(events, [references[0], reference(twin, np.where(right == 2, 3, right))])
    assert labelling.sums[:, 2].sum() == pytest.approx((kinds == 2).sum(), rel=0.1)


def test_refinement_follows_a_line_through_a_continuum_where_nodes_cannot():
    def cut(seed):
        events, kinds = blobs(seed, n=4000, shares=(0.7, 0.3, 0, 0))
        return events, np.where((kinds == 0) & (events[:, 3] > 0.33), 2, kinds)

    events, kinds = cut(7)
    labelling, members, refine = label(events, [reference(*cut(seed)) for seed in range(2)])
    whole, refined = f1_score(kinds == 2, members[2]), refine.labels(events)
    assert whole < 0.85 < 0.93 < f1_score(kinds == 2, refined == 2)
    assert labelling.proposals[2].confidence == pytest.approx(whole, abs=0.05)
    fresh = cut(8)[0]
    assert (
        refine.labels(fresh) == likeliest(refine.labeller.probabilities(fresh).labels[:, :3])
    ).mean() > 0.995


@pytest.mark.parametrize("seed", range(5))
def test_selection_comes_close_to_the_best_of_all_labellings(seed):
    counts = np.random.default_rng(seed).gamma(0.4, 100, (4, 3))
    sizes, expected = counts.sum(axis=1), counts[:, :2]

    def score(masks):
        return sum(
            2 * expected[mask, k].sum() / (sizes[mask].sum() + expected[:, k].sum())
            for k, mask in enumerate(masks)
        )

    every = itertools.product(range(3), repeat=4)
    best = max(score([np.equal(labels, k) for k in range(2)]) for labels in every)
    chosen = select_nodes(FOUR, expected, sizes, node_cost=0)
    assert score([FOUR.leaves_of(nodes) for nodes in chosen]) >= best - 0.05


def test_node_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    leaves, labels = rng.integers(4, size=300), rng.integers(-1, 2, size=300)
    counts = FOUR.sum_up(count_by_leaf(leaves, labels, 4, 2))
    scores = node_agreement(counts, FOUR.sum_up(np.bincount(leaves)))
    assert scores.f1[5, 1] == pytest.approx(f1_score(labels == 1, leaves >= 2))
    assert scores.precision[0, 0] == pytest.approx((labels[leaves == 0] == 0).mean())
    assert scores.recall[4, 0] == pytest.approx((leaves[labels == 0] < 2).mean())


def test_the_thesis_rules_and_matching_on_leaves_that_are_populations():
    events, kinds = blobs(0)
    features = feature_map(events, draw_directions(4), 0.25)
    sizes = np.bincount(kinds)
    sums = np.array([features[kinds == k].sum(axis=0) for k in range(4)])
    nodes = matching.node_embeddings(FOUR, sums, sizes)
    np.testing.assert_allclose(nodes[5], features[kinds >= 2].mean(axis=0), atol=1e-6)

    assert matching.nearest_nodes(nodes, nodes[:3] + 0.001).tolist() == [0, 1, 2]
    scores = np.full((7, 3), 0.1)
    scores[[0, 4, 6, 5], [0, 1, 1, 2]] = 0.7, 0.7, 0.9, 0.3
    assert matching.hybrid_nodes(nodes, nodes[:3], scores)[[0, 2]].tolist() == [0, 5]
    assert matching.hybrid_nodes(nodes, nodes[:3], scores)[1] in (4, 6)

    truth = sizes[:3] / sizes.sum()
    hard = matching.matched_proportions(nodes, nodes[:3], soft=False, ungated=nodes[3])
    np.testing.assert_allclose(hard[-1], truth, atol=1e-5)
    soft = matching.matched_proportions(nodes, nodes[:3], soft=True)
    np.testing.assert_allclose(soft[-1], truth, atol=0.03)


def test_references_without_ungated_events_leave_none_even_when_one_is_outvoted():
    def cut(seed, line):
        events, kinds = blobs(seed, shares=(0.7, 0.3, 0, 0))
        return events, np.where((kinds == 0) & (events[:, 3] > line), 2, kinds)

    references = [reference(*cut(seed, line)) for seed, line in enumerate((0.37, 0.37, 0.37, 0.28))]
    events = cut(7, 0.37)[0]
    chances = fit(ensemble(references), events).probabilities(events).labels[:, :3]
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
