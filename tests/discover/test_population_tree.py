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
