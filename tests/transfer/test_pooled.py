from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from gatescope.core.transfer.alignment import BY_REFERENCE
from gatescope.core.transfer.parameters import Parameters
from gatescope.core.transfer.pooled import fit_pool
from gatescope.core.transfer.validation import deal_folds, plan_hold_out
from support.transfer import ensemble, fit, reference

BORDERS = np.random.default_rng(0).normal(size=(12, 4))


def oblique(seed, *, size=1500, moved=0.0):
    """One cloud, cut by fixed borders that involve all markers. Only the cells move."""
    rng = np.random.default_rng(seed)
    events = 0.12 * rng.normal(size=(size, 12)) + moved * rng.normal(size=12)
    return (0.5 + events).astype("f4"), (events @ BORDERS).argmax(axis=1)


def test_the_linear_learner_is_logistic_regression():
    def noisy(seed):
        events, labels = oblique(seed, size=4000)
        return events + np.random.default_rng(seed + 9).normal(0, 0.1, (4000, 12)).astype(
            "f4"
        ), labels

    (events, labels), new = noisy(0), noisy(1)[0]
    found = fit_pool([reference(events, labels)], Parameters()).chances(new, linear=True)
    right = LogisticRegression(C=1e4, max_iter=500).fit(events, labels).predict_proba(new)
    assert np.abs(found[:, 3:-1] - right).mean() < 0.02


def test_the_network_learns_a_ring_and_nothing_from_a_rejected_gate():
    def ring(seed):
        events = np.random.default_rng(seed).random((2000, 3), np.float32)
        return events, np.digitize(np.hypot(*(events[:, :2] - 0.5).T), [0.2, 0.35, 0.5])

    lacking = [reference(*ring(seed), rejected=[1]) for seed in (1, 2)]
    events, labels = ring(3)
    found = fit_pool([reference(*ring(0)), *lacking], Parameters()).chances(events, linear=False)
    assert (found[:, 3:].argmax(axis=1) == labels).mean() > 0.95
    assert ((found[:, 1] > 0.5) == (labels == 1)).mean() > 0.95
    assert not fit_pool(lacking, Parameters()).chances(events, linear=False)[:, [1, 4]].any()


def test_a_study_with_fixed_oblique_borders_chooses_the_pooled_network():
    among = ensemble([reference(*oblique(seed, moved=0.03)) for seed in range(4)])
    events, labels = oblique(9, size=4000, moved=0.03)
    transfer, truth = fit(among, events), np.bincount(labels) / len(labels)
    assert transfer.blend[BY_REFERENCE] > 0.7
    found = transfer.probabilities(events)
    np.testing.assert_allclose(found.labels.mean(axis=0)[:4], truth, atol=0.005)
    np.testing.assert_allclose(found.gates.mean(axis=0), truth[:3], atol=0.01)
    assert (
        np.abs(transfer.as_cast().probabilities(events).labels.mean(axis=0)[:4] - truth).max()
        > 0.02
    )


def test_no_trial_is_labelled_by_a_pool_that_learnt_from_it():
    rng = np.random.default_rng(0)
    noise = [(rng.random((150, 12), np.float32), rng.integers(4, size=150)) for _ in range(3)]
    transfer = fit(ensemble([reference(*one) for one in noise]), noise[0][0])
    learnt = transfer.pooled.pools[1].chances(noise[0][0], linear=False)[:, 3:].argmax(axis=1)
    assert (learnt == noise[0][1]).mean() > 0.9
    for trial in transfer.validation.trials:
        assert (trial.chances[BY_REFERENCE].argmax(axis=1) == trial.labels).mean() < 0.45


def test_a_population_that_no_pool_knows_is_left_to_the_references():
    def blobs(seed):
        labels = np.arange(600) % 4
        return np.random.default_rng(seed).normal(0.2 * labels[:, None], 0.02, (600, 3)).astype(
            "f4"
        ), labels

    lacking = [reference(*blobs(seed), rejected=[1]) for seed in (1, 2)]
    transfer = fit(ensemble([reference(*blobs(0)), *lacking]), events := blobs(3)[0])
    pooled = replace(transfer.pooled, pools=transfer.pooled.pools[:1])
    assert not pooled.knows[4]
    alone = replace(transfer, pooled=pooled, blend=np.eye(len(transfer.blend))[BY_REFERENCE])
    assert alone.probabilities(events).labels.mean(axis=0)[:4] == pytest.approx(0.25, abs=0.01)


def test_a_new_patients_trials_keep_each_patient_in_one_fold():
    groups = [{"donor": donor} for donor in "aabbcd"]
    assert deal_folds(groups, plan_hold_out(groups, {"donor": "e"}), 3) == [0, 0, 1, 1, 2, 0]
    assert deal_folds(groups, plan_hold_out(groups, {"donor": "a"}), 3) == [0, 1, 2, 0, 1, 2]
