from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from gatescope.core.transfer.alignment import Target, align
from gatescope.core.transfer.forest import grow_trees
from gatescope.core.transfer.parameters import Parameters
from gatescope.core.transfer.reference import fit_reference
from gatescope.core.transfer.samples import GatedSample, GateHierarchy, thin, weighted_quantiles
from gatescope.core.transfer.validation import plan_hold_out
from support.review import CD4, NK, T, cohort_of, make_sample
from support.transfer import fit


def test_thinning_keeps_a_rare_gate_whole_and_the_counts_exact():
    sample = make_sample(0, shares=(0.3, 0.2, 0.1, 0.001, 0.3), events=60_000)
    thinned = thin(sample, Parameters())
    assert len(thinned.events) < 7000
    assert thinned.membership[NK].sum() == sample.counts[NK]
    np.testing.assert_array_equal(thinned.counts, sample.membership.sum(axis=1))
    assert not np.array_equal(thin(sample, Parameters(seed=1)).events[:9], thinned.events[:9])


def test_weighted_quantiles_are_numpys():
    rng = np.random.default_rng(0)
    events, levels = rng.random((300, 2)), np.array([0.02, 0.5, 0.9])
    weights = rng.random((3, 300)) * (rng.random((3, 300)) < [[0.5], [0], [0.1]])
    found = weighted_quantiles(events, weights, levels)
    assert np.isnan(found[1]).all()
    for row in (0, 2):
        right = np.quantile(events, levels, axis=0, weights=weights[row], method="inverted_cdf")
        np.testing.assert_array_equal(found[row], right.T)


@pytest.mark.parametrize("digits", [1, 7], ids=["piled up", "distinct"])
def test_the_trees_are_scikit_learns(digits):
    rng = np.random.default_rng(0)
    events = rng.random((700, 2), np.float32).round(digits)
    classes = (3 * events[:, 0] + events[:, 1] + rng.random(700)).astype(int)
    weights = rng.random((1, 700)) * (rng.random(700) < 0.8)
    tree = DecisionTreeClassifier(min_samples_leaf=2, random_state=0)
    right = tree.fit(events, classes, weights[0]).predict_proba(events[weights[0] > 0])
    found = grow_trees(events, classes, weights, rng).probabilities(events[weights[0] > 0])
    np.testing.assert_allclose(found, right, atol=1e-6)


@pytest.mark.parametrize(("most", "right"), [(256, 0.97), (3, 0.9)])
def test_overlapping_gates_are_learnt_also_from_fewer_strata(most, right):
    def gated(seed):
        events = np.random.default_rng(seed).random((4000, 6), np.float32)
        membership = np.array([events[:, 0] > 0.6, events[:, 0] + events[:, 3] < 0.9])
        return GatedSample.from_membership(events, membership)

    model = fit_reference(gated(0), Parameters(most_strata=most))
    votes = model.forest.probabilities(gated(1).events) @ gated(0).members[model.strata]
    assert len(model.strata) == min(most, 4)
    assert (gated(1).membership == (votes > 0.5).T).mean() > right


def test_the_drift_is_the_planted_one_although_proportions_changed():
    shift = np.array([-0.1, 0.15, 0.05, 0, 0], np.float32)
    moved = make_sample(0, shares=(0.1, 0.4, 0.3, 0.1, 0.1), shift=shift)
    model = fit_reference(make_sample(0), Parameters())
    found = align(model, Target("", moved.events, moved.weights, Parameters()))
    np.testing.assert_allclose(found.shift, shift, atol=0.015)
    assert found.distance == pytest.approx(np.linalg.norm(shift), abs=0.02)


def test_a_drift_is_found_although_it_leaves_no_event_like_the_references():
    rng, kinds = np.random.default_rng(0), np.arange(3000) % 3
    centres, shift = rng.choice([0.3, 0.7], (3, 20)), rng.choice([-0.15, 0.15], 20)
    own, moved = (centres[kinds] + rng.normal(0, 0.04, (2, 3000, 20))).astype("f4")
    sample = GatedSample.from_membership(own, kinds == np.arange(2)[:, None])
    target = Target("", moved + shift.astype("f4"), np.ones(3000), Parameters())
    found = align(fit_reference(sample, Parameters()), target)
    np.testing.assert_allclose(found.shift, shift, atol=0.02)


def test_a_gate_has_the_chance_of_its_children_together_and_its_parent_is_given():
    samples = [make_sample(seed, events=800) for seed in range(3)]
    new = make_sample(9, shift=0.1)
    found = fit(cohort_of(samples), new.events, validate=False).probabilities(new.events)
    assert ((found.gates > 0.5) == new.membership.T).mean() > 0.995
    np.testing.assert_allclose(found.gates[:, 1:3].sum(axis=1), found.gates[:, T], atol=0.1)
    np.testing.assert_allclose(found.parents[:, CD4], found.gates[:, T], atol=0.15)
    np.testing.assert_allclose(found.parents[:, T], 1, atol=1e-6)


def test_one_more_reference_replaces_one_held_out_sample_at_most():
    among = cohort_of([make_sample(0, events=100)])
    many = [replace(among.references[0], name=f"S{number}") for number in range(101)]
    before, after = (replace(among, references=some).held_out() for some in (many[:100], many))
    assert len(before) == Parameters().held_out
    assert len(set(before) - set(after)) <= 1


def test_descendants():
    hierarchy = GateHierarchy(("T", "CD4", "Naive", "CD8", "B"), np.array([-1, 0, 1, 0, -1]))
    assert hierarchy.with_descendants(np.arange(5) == 1).tolist() == [0, 1, 1, 0, 0]
    assert hierarchy.with_descendants(np.arange(5) == 0).tolist() == [1, 1, 1, 1, 0]


def test_whole_groups_are_held_out_where_the_sample_is_new():
    references = [{"donor": d, "batch": "x"} for d in "aabbc"]
    known = plan_hold_out(references, {"donor": "a", "batch": "x"})
    assert (known.allowed[0], known.independent, known.untested) == ((1, 2, 3, 4), 5, ())
    new = plan_hold_out(references, {"donor": "d", "batch": "y"})
    assert (new.allowed[0], new.independent, new.untested) == ((2, 3, 4), 3, ("batch",))
