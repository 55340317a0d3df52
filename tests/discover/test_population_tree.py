import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from gatescope.core.discover.model import fit
from gatescope.core.discover.stability import resample
from gatescope.core.sampling.landmarks import choose_landmarks

CENTRES = np.array([[2, 2, 2, 2], [8, 2, 2, 2], [2, 8, 8, 2], [8, 8, 2, 8]]) / 10


def draw(seed, size=1500, shares=(0.55, 0.3, 0.1, 0.05)):
    rng = np.random.default_rng(seed)
    kinds = rng.choice(len(shares), size, p=shares)
    return (CENTRES[kinds] + 0.05 * rng.normal(size=(size, 4))).astype("f4"), kinds


def landmarks(events):
    return choose_landmarks([events], events)


@pytest.fixture(scope="module")
def samples():
    return [landmarks(draw(seed)[0]) for seed in range(3)]


@pytest.fixture(scope="module")
def tree(samples):
    return fit(samples)


def test_a_new_sample_falls_into_the_planted_populations(tree):
    events, kinds = draw(9)
    assert adjusted_rand_score(kinds, tree.places(tree.cut(4))[tree.assign(events)]) > 0.99


def test_one_more_population_splits_one_and_keeps_the_others(tree):
    for count in range(1, 25):
        fewer, more = set(tree.cut(count)), set(tree.cut(count + 1))
        (split,) = fewer - more
        assert more - fewer == set(tree.children[split - tree.hierarchy.n_leaves])
        assert len(fewer) == count and tree.places(tree.cut(count)).min() == 0
    assert tree.cut(10_000) == tuple(range(tree.hierarchy.n_leaves))


def test_planted_populations_are_stable_and_a_jumble_of_leaves_is_not(tree, samples):
    resamples = resample(tree, samples)
    assert min(resamples.stability(tree.hierarchy.leaves_of((n,))) for n in tree.cut(4)) > 0.95
    assert resamples.stability(np.arange(tree.hierarchy.n_leaves) % 3 == 0) < 0.6


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_population_of_one_sample_is_suggested(samples, seed):
    rare = np.random.default_rng(seed).normal([0.2, 0.2, 0.8, 0.8], 0.035, (25, 4)).astype("f4")
    events = np.vstack([rare, draw(9)[0]])
    tree = fit([*samples, landmarks(events)])
    found = tree.places(tree.cut())[tree.assign(events)]
    assert tree.count == 5 and np.flatnonzero(found == found[0]).tolist() == list(range(25))


def test_the_batches_of_a_population_are_joined_before_two_populations():
    drawn = [draw(seed) for seed in range(4)]
    shifted = [events + np.float32(0.25 * (at % 2)) for at, (events, _) in enumerate(drawn)]
    tree = fit([landmarks(events) for events in shifted])
    found = tree.places(tree.cut(4))[tree.assign(np.vstack(shifted))]
    assert adjusted_rand_score(np.concatenate([kinds for _, kinds in drawn]), found) > 0.99


def test_one_cloud_is_one_population():
    events = np.random.default_rng(0).normal(0.5, 0.15, (3000, 10)).astype("f4")
    assert fit([landmarks(events)]).count == 1
