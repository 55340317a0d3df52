"""Nested and overlapping gates."""

import numpy as np
import pytest

from gatescope.core import Study
from gatescope.core.cohort.gating.index import index_gates
from gatescope.core.embedding.gates import Features, label_embeddings
from gatescope.core.lookup import resolve
from support.studies import notes_of, range_gates, write_study

GATES = [
    ("Live", None, "FL3-A", -9, 1.5),
    ("T", "Live", "FL1-A", 1.5, 9),
    ("Dim", "Live", "FL1-A", 0.7, 3),
    ("Other", "Live", "FL1-A", -9, 1.5),
    ("B", "Other", "FL2-A", 1.5, 9),
    ("Empty", "B", "FL2-A", 50, 60),
    ("NK", None, "FL3-A", 1.5, 9),
]


@pytest.fixture
def truth(tmp_path):
    written = write_study(tmp_path, samples=0, ungated=3)
    range_gates(tmp_path / "gates.xml", GATES)
    return written


def test_the_default_is_the_deepest_disjoint_gates_that_hold_events(tmp_path, truth):
    study = Study.open(tmp_path)
    assert study.populations == ["Live/T", "Live/Other/B", "NK"]
    assert set(study.distances()["population"]) == {
        *study.populations,
        *("Live", "Live/Dim", "Live/Other"),
    }
    events = truth["S1"][0]
    other = events[(events[:, 2] < 1.5) & (events[:, 0] < 1.5)]
    rows = study.gates().set_index(["sample", "population"]).loc["S1"]
    assert rows.loc["Live/Other/B", "percent_of_parent"] == pytest.approx(
        100 * np.mean(other[:, 1] >= 1.5)
    )
    assert rows.loc["Live/Other/B/Empty", "count"] == 0


def test_a_parent_limits_the_populations(tmp_path, truth):
    assert Study.open(tmp_path, parent="live").populations == ["Live/T", "Live/Other/B"]


@pytest.mark.parametrize("chosen", ["T,B", "T,Dim,B"])
def test_label_embeddings_are_the_mean_features_of_their_events(tmp_path, truth, chosen):
    study = Study.open(tmp_path, populations=chosen, parent="Live")
    cohort = study._cohort()
    events, labels = cohort.pipeline.preview("S1").events, cohort.pipeline.labels("S1")
    phases = events.astype(float) @ Features.of(cohort).directions.T / 0.25
    features = np.hstack([np.cos(phases), np.sin(phases)]) * np.sqrt(2 / 1000)
    counts, means = label_embeddings(cohort, "S1", 0.25)
    assert counts[-1] == (truth["S1"][0][:, 2] >= 1.5).sum()
    for label, mean in enumerate(means):
        assert np.linalg.norm(mean - features[labels == label].mean(axis=0)) < 1e-3
    assert ("overlap" in notes_of(study, "warning")) == ("Dim" in chosen)


def test_gates_are_known_by_path_and_names_are_never_patterns():
    index = index_gates(
        {
            "a": [("T",), ("T", "CD4+"), ("B",), ("B", "CD4+"), ("T/CD4+",)],
            "b": [("t",), ("t", "CD4+"), ("t", "CD4-")],
        }
    )
    assert len(index.paths) == 6 and len(index.columns["a"]) == 5
    assert index.columns["b"] == {"T": 0, "T/CD4+": 1, "T/CD4-": 2}
    assert index.find("cd4+") is None and index.find("b/cd4+") == "B/CD4+"


def test_commas_separate_names_unless_they_belong_to_one():
    names = {"Q1: CD4- , CD8+": "quadrant", "B": "B"}
    assert resolve(["B, Q1: CD4- , CD8+,X"], names.get) == (["B", "quadrant"], ["X"])


@pytest.mark.parametrize("products", [0, 10**6])
def test_gates_share_the_events_that_are_in_both(tmp_path, truth, monkeypatch, products):
    monkeypatch.setattr("gatescope.core.cohort.passes.gating._DENSE_PRODUCTS", products)
    summary = next(iter(Study.open(tmp_path)._cohort().gating.summaries.values()))
    events = np.repeat(summary.members, summary.stratum_counts, axis=0).T
    both = {(a, b): (x & y).sum() for a, x in enumerate(events) for b, y in enumerate(events)}
    found = {(a, b): count for a, b, count in zip(*summary.shared, strict=True)}
    assert found == {pair: count for pair, count in both.items() if count}
