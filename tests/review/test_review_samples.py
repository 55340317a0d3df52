import numpy as np
import pytest

from gatescope.core.review.hierarchy import Hierarchy
from gatescope.core.review.imitation import imitate
from gatescope.core.review.portraits import alignment, portray
from gatescope.core.review.samples import GatedSample, thin
from support.review import NK, make_sample


def test_thinning_keeps_a_rare_gate_whole_and_the_counts_unbiased():
    sample = make_sample(0, shares=(0.3, 0.2, 0.1, 0.001, 0.3), events=60_000)
    runs = [thin(sample, seed=seed) for seed in range(5)]
    assert len(runs[0].events) < 4000
    assert runs[0].membership[NK].sum() == sample.counts[NK]
    counts = np.mean([run.membership @ run.weights for run in runs], axis=0)
    assert counts == pytest.approx(sample.counts, rel=0.06)


def test_an_imitation_reproduces_overlapping_gates_on_new_events():
    def gated(seed):
        events = np.random.default_rng(seed).random((8000, 6), np.float32)
        membership = np.array([events[:, 0] > 0.6, events[:, 0] + events[:, 3] < 0.9])
        return GatedSample.from_membership(events, membership)

    votes = imitate(thin(gated(0))).apply(gated(1).events)
    assert (gated(1).membership == (votes > 0.5).T).mean() > 0.97


def test_alignment_recovers_a_line_although_a_gate_is_wrong():
    own = make_sample(0)
    slope, offset = np.array([1.2, 1, 0.8, 1, 1]), np.array([-0.1, 0.1, 0.05, 0, 0])
    peer = GatedSample.from_membership(own.events * slope + offset, own.membership[[0, 1, 2, 4, 4]])
    found = alignment(portray(thin(own)), portray(thin(peer)), np.arange(5) > 0)
    assert own.events * found[0] + found[1] == pytest.approx(peer.events, abs=0.04)


def test_names_are_as_short_as_is_unambiguous():
    paths = [("T",), ("T", "CD4"), ("T", "CD4", "Naive"), ("T", "CD8", "Naive"), ("B",)]
    hierarchy = Hierarchy.from_paths(paths)
    assert hierarchy.names == ("T", "CD4", "CD4/Naive", "CD8/Naive", "B")
    assert hierarchy.parents.tolist() == [-1, 0, 1, 0, -1]
    assert hierarchy.with_descendants(np.arange(5) == 1).tolist() == [0, 1, 1, 0, 0]
