import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gatescope.components.page import View
from gatescope.components.readiness import attempt
from gatescope.components.tree import gates as tree_gates
from gatescope.components.tree.figures import fold
from gatescope.components.tree.page import PAGE
from gatescope.components.tree.view import TreeView, token
from gatescope.core.cohort import Cohort
from gatescope.core.errors import CannotAnswer
from gatescope.core.sampling.dendrogram import Dendrogram
from gatescope.core.tree import leaf_counts, nodes_cluster
from gatescope.core.tree.data import sample_tree
from support.dashboard import serving, visiting
from support.tree import blobs, open_cohort, write_sample, write_study


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "study"


@pytest.fixture
def truth(folder):
    return write_study(folder)


def render(cohort, name, **view):
    return PAGE.tile(name).render(cohort, View(view))


def test_folding_opens_the_most_prominent_splits_and_the_way_to_the_selection():
    tree = Dendrogram(np.array([[0, 1], [3, 4], [5, 2], [7, 6]]), np.arange(4.0))
    assert fold(tree, 8, 3).rows == [5, 2, 6]
    assert fold(tree, 8, 2, reveal=3).rows == [7, 3, 4]
    assert fold(tree, 7, 9, reveal=3).rows == [0, 1, 2]
    assert [fold(tree, 7, 2).holder(node) for node in (0, 2, 3)] == [5, 2, None]


def test_a_node_of_another_tree_selects_nothing(folder, truth):
    cohort = open_cohort(folder)
    node = token(sample_tree(cohort, "a"), [0])
    assert TreeView(cohort, View(sample="a", node=node)).picked == (0,)
    for sample, text in (("b", node), ("a", node + "-99999"), ("a", "²")):
        assert TreeView(cohort, View(sample=sample, node=text)).kind == "nothing"


@pytest.mark.parametrize(
    "view",
    [
        {"sample": "new", "gate": "NK", "refine": "1", "colour": "one"},
        {"sample": "a", "labels": "hybrid.own", "estimates": "rffm.own", "colour": "manual"},
    ],
)
def test_the_cohorts_figures_score_only_the_gated_samples(folder, truth, view):
    cohort = open_cohort(folder)
    drawn = {tile.name: tile.render(cohort, tile.own_view(view)) for tile in PAGE.tiles}
    table = drawn["estimated"].data()
    assert set(table["sample"]) == {"a", "b"}
    assert table[["best_f1", "chosen_f1"]].min(axis=None) > 0.98
    np.testing.assert_allclose(table["estimate"], table["observed"], atol=0.05)
    assert drawn["tree"].data()["events"].max() == cohort.gating.summaries[view["sample"]].n_events


def test_without_any_gate_the_tree_still_shows(folder, truth):
    for path in folder.glob("*.labels.csv"):
        path.unlink()
    cohort = open_cohort(folder)
    drawn = {tile.name: render(cohort, tile.name) for tile in PAGE.tiles[:7]}
    assert "Node" in str(drawn["tree"].figure)
    assert "No sample has gates" in str(drawn["populations"])
    with pytest.raises(CannotAnswer, match="needs a sample that has some"):
        render(cohort, "best")


def test_a_flagged_gate_is_offered_the_node_of_its_real_cells(folder, truth, monkeypatch):
    events, kinds = blobs(0)
    write_sample(folder, "a", events, np.array([0, 1, 3, 2])[kinds])
    monkeypatch.setattr(tree_gates, "flagged_gates", lambda cohort: {("a", "NK"): "CD56 is low"})
    offer = str(render(open_cohort(folder), "offer", sample="a"))
    assert f"point to {(kinds == 2).sum()} events" in offer
    assert f"0 of which are among the gate's {(kinds == 3).sum()}" in offer
    assert "Replace the gate" in offer
    assert render(open_cohort(folder), "offer", sample="b") is None


@pytest.mark.browser
def test_clicking_naming_accepting_undoing_and_exporting(browser, folder, truth):
    with serving(folder, "--transform", "none") as server, visiting(browser, server) as tab:
        tab.open("tree", sample="new", rows="8")
        bar = tab.tile("tree").locator(".barlayer .trace").last.locator(".point").first
        box = bar.bounding_box()
        spot = box["x"] + 20, box["y"] + box["height"] / 2
        tab.page.mouse.move(*spot, steps=3)
        tab.page.locator(".hovertext").first.wait_for()
        tab.page.mouse.click(*spot)
        tab.page.get_by_placeholder("Any population").click()
        tab.slow_down(200).page.evaluate("gatescope.redraw((p) => p.dataset.tile == 'tree/node')")
        tab.page.keyboard.type("Odd, unusual", delay=40)
        tab.settle().page.keyboard.type(" cells\n")
        tab.toast("Accepted as Odd, unusual cells")
        assert "Odd, unusual cells, accepted" in tab.tile("node").inner_text()
        tab.press("Undo").toast("Undone: Accepted the tree's nodes as Odd")

        tab.tile("populations").get_by_role("button", name="NK").click()
        tab.settle().page.get_by_role("button", name="Accept as NK").dblclick()
        tab.page.keyboard.type("au")
        tab.toast("Undone: Accepted the tree's nodes as NK").slow_down(0)
        assert "accepted" not in tab.tile("populations").inner_text()

        tab.press("Accept the confident ones").toast("Accepted 3 populations")
        assert tab.tile("populations").inner_text().count("accepted") == 3
        tab.open("tree", sample="new", gate="NK").press("Use this shape").toast(
            "Gave a shape to NK"
        )
        assert "NK has a shape" in tab.text()
        tab.press("Undo").toast("Undone: Gave a shape")
        tab.open("export")
        with tab.page.expect_download() as download:
            tab.press("Labels")
        with zipfile.ZipFile(download.value.path()) as archive:
            labels = pd.read_csv(archive.open("new.labels.csv"))["label"]
    assert list(labels) == list(truth)


def test_the_tree_is_drawn_while_the_other_samples_are_still_being_asked(folder, truth):
    done = open_cohort(folder)
    leaf_counts(done, "new"), nodes_cluster(done, "new", (0,))
    snapshot = done.data.snapshot
    waiting = Cohort.of(replace(snapshot, results=replace(snapshot.results, compute=False)))
    found = attempt(lambda: render(waiting, "tree", sample="new", gate="T"))
    assert found.missing and "Node" in str(found.value.figure)
