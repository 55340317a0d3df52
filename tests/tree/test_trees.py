import numpy as np
import pytest

from gatescope.core import Study
from gatescope.core.cohort.gating.gating import REJECTED
from gatescope.core.cohort.passes import gating
from gatescope.core.cohort.passes.space import Reader
from gatescope.core.embedding.backends import nearest
from gatescope.core.embedding.features import feature_map
from gatescope.core.embedding.gates import Features, sigma_grid
from gatescope.core.errors import CannotAnswer, InputError
from gatescope.core.store.decisions import VERDICT, Decision
from gatescope.core.tree import data as tree_tasks
from gatescope.core.tree import decisions
from gatescope.core.tree.data import event_leaves, leaf_sums
from gatescope.core.tree.decisions import Choice
from gatescope.core.tree.estimates import labellings, reference_samples
from gatescope.core.tree.tables import tree_table
from support.tree import blobs, open_cohort, write_sample, write_study


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "study"


@pytest.fixture
def truth(folder):
    return write_study(folder)


def root(table, column="estimate"):
    return table[table["parent"].isna()].set_index("population")[column]


@pytest.mark.parametrize("method", ["auto", "rffm", "RFFM-soft"])
def test_the_table_adds_up_and_finds_the_planted_shares(folder, truth, method):
    table = tree_table(open_cohort(folder), "new", method=method)

    assert ",".join(table.columns[:7]) == "node,parent,events,label,population,estimate,observed"
    nodes = table.drop_duplicates("node").set_index("node")
    below = nodes.groupby("parent")["events"].sum()
    assert below.tolist() == nodes.loc[below.index, "events"].tolist()
    assert root(table, "events").iloc[0] == len(truth) - 1
    np.testing.assert_allclose(table.groupby("node")["estimate"].sum(), 1, atol=1e-6)
    assert table["observed"].isna().all()
    for name in ("T", "B", "NK"):
        assert root(table)[name] == pytest.approx((truth == name).mean(), abs=0.05)
        chosen = tuple(nodes.index[nodes["label"] == name])
        assert set(truth[decisions.node_events(open_cohort(folder), "new", chosen)]) == {name}


def test_a_samples_own_gates_are_observed_but_do_not_move_its_estimates(folder, truth):
    before = tree_table(open_cohort(folder), "a")
    events, kinds = blobs(0)
    assert root(before, "observed")["B"] == pytest.approx((kinds == 1).mean())
    write_sample(folder, "a", events, np.array([1, 0, 2, 3])[kinds])

    after = tree_table(open_cohort(folder), "a")

    assert root(after, "observed")["T"] == pytest.approx((kinds == 1).mean())
    np.testing.assert_allclose(after["estimate"], before["estimate"], atol=1e-6)
    own = tree_table(open_cohort(folder), "a", method="rffm", reference="own", rule="hybrid")
    np.testing.assert_allclose(root(own), root(own, "observed"), atol=2e-3)


def test_too_few_gates_are_said_and_never_guessed(folder, truth):
    (folder / "b.labels.csv").unlink()
    assert set(tree_table(open_cohort(folder), "a")["reference"]) == {"own"}
    with pytest.raises(CannotAnswer, match="no gates of its own"):
        tree_table(open_cohort(folder), "new", reference="own")
    with pytest.raises(InputError, match="no method 'kmm'"):
        tree_table(open_cohort(folder), "new", method="kmm")
    (folder / "a.labels.csv").unlink()
    assert tree_table(open_cohort(folder), "a")["estimate"].isna().all()


def test_a_population_whose_every_gate_is_rejected_has_no_estimate(folder, truth):
    cohort = open_cohort(folder)
    cohort.decisions.record(
        Decision(
            VERDICT,
            s,
            "NK",
            {"verdict": REJECTED, "fingerprint": cohort.gating.fingerprint(s, "NK")},
        )
        for s in "ab"
    )
    table = tree_table(open_cohort(folder), "new")
    assert np.isnan(root(table)["NK"])
    assert "NK" not in set(table["label"])


@pytest.mark.parametrize("preview", [100_000, 500])
def test_leaves_are_embedded_at_another_bandwidth_without_reading_events(
    folder, truth, monkeypatch, preview
):
    monkeypatch.setattr(gating, "PREVIEW_EVENTS", preview)
    cohort = open_cohort(folder)
    assert cohort.pipeline.preview("new").complete == (preview > 500)
    ((_, events, _),) = cohort.pipeline.chunks("new")
    tree_table(cohort, "new", method="rffm-soft")
    monkeypatch.setattr(Reader, "chunks", None)
    sigma = sigma_grid(cohort)[20]

    tree_table(open_cohort(folder, sigma=sigma), "new", method="rffm-soft")

    direct = feature_map(
        events[event_leaves(cohort, "new") == 0], Features.of(cohort).directions, sigma
    )
    found = leaf_sums(cohort, "new", sigma)[0]
    np.testing.assert_allclose(found / len(direct), direct.mean(axis=0), atol=1e-4)


def test_a_gpu_back_end_assigns_the_same_leaves(folder, truth, tmp_path, monkeypatch):
    on_cpu, calls = event_leaves(open_cohort(folder), "new"), []
    monkeypatch.setattr("gatescope.core.embedding.backends.CpuEngine.on_gpu", True)
    monkeypatch.setattr(tree_tasks, "nearest", lambda *given: calls.append(1) or nearest(*given))
    write_study(tmp_path / "copy")
    np.testing.assert_array_equal(event_leaves(open_cohort(tmp_path / "copy"), "new"), on_cpu)
    assert calls


def test_accepted_nodes_outlast_the_tree_and_are_never_the_truth(folder, truth):
    cohort = open_cohort(folder)
    confident = decisions.open_proposals(cohort, cohort.samples)
    assert {(c.sample, c.gate) for c in confident} == {("new", g) for g in ("T", "B", "NK")}
    decisions.accept(cohort, confident)

    rebuilt = open_cohort(folder, markers=["CD3", "CD19", "CD38"], sigma=0.5)

    np.testing.assert_array_equal(decisions.gate_events(rebuilt, "new", "B"), truth == "B")
    assert rebuilt.gating.counts("new")["B"] == (truth == "B").sum()
    assert rebuilt.gating.automatic("new") == {"T", "B", "NK"}
    table = tree_table(rebuilt, "new")
    assert set(table.loc[table["accepted"], "label"]) == {"T", "B", "NK"}
    assert table["observed"].isna().all()  # No person has gated this sample.
    assert reference_samples(rebuilt, "a", "others") == ["b"]
    assert decisions.open_proposals(rebuilt, rebuilt.samples) == []


def test_naming_changing_withdrawing_and_undoing(folder, truth):
    def accepted():
        gates = decisions.accepted_gates(open_cohort(folder), "new")
        return {gate: decision.value["count"] for gate, decision in gates.items()}

    sizes = np.bincount(event_leaves(open_cohort(folder), "new") + 1)[1:]
    decisions.accept(open_cohort(folder), [Choice("new", " Odd  cells", (0,)), Choice("new", "nk")])
    first = {"Odd cells": sizes[0], "NK": (truth == "NK").sum()}
    assert accepted() == first
    decisions.accept(open_cohort(folder), [Choice("new", "odd cells", (0, 1))])
    assert accepted() == first | {"Odd cells": sizes[0] + sizes[1]}
    decisions.withdraw(open_cohort(folder), "new", "NK")
    assert list(accepted()) == ["Odd cells"]
    for _ in range(2):
        Study.open(folder).undo()
    assert accepted() == first

    for choice in (Choice("new", "Ungated", (0,)), Choice("new", "T", (10_000,))):
        with pytest.raises(InputError):
            decisions.accept(open_cohort(folder), [choice])
    write_sample(folder, "new", blobs(5)[0])
    assert accepted() == {}


def test_labelling_several_samples_moves_one_bar_forwards(folder, truth):
    steps = []
    cohort = Study.open(folder, transform="none", progress=steps.append)._cohort()
    labellings(cohort, cohort.samples)
    seen = [(step.sample, step.fraction) for step in steps if step.stage == "Labelling the tree"]
    assert list(dict.fromkeys(seen)) == [("a", 0), ("b", 1 / 3), ("new", 2 / 3)]
