"""The pages show the sample that was asked for, with its numbers, or say why they cannot."""

import numpy as np
import pytest

from gatescope.components.page import View
from gatescope.components.shell.menu import PAGES
from gatescope.components.workbench import OpenStudy
from gatescope.core import CannotAnswer
from gatescope.core.cohort.loading.folder import Request
from support.studies import write_labels, write_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """S1 has three NK cells, S2 has none, S5 is left out and S6 has no gates."""
    folder = tmp_path_factory.mktemp("study")
    labels = {n: own for n, (_, own) in write_study(folder, samples=5, ungated=1).items()}
    for name, kept in (("S1", 3), ("S2", 0)):
        labels[name][np.flatnonzero(labels[name] == "NK")[kept:]] = "ungated"
        write_labels(folder / f"{name}.labels.csv", labels[name])
    request = Request(folder, None, {"exclude_samples": ["S5"], "features": 50})
    return OpenStudy(request, folder, lambda progress: None).cohort(View()), labels


def render(study, name, **view):
    page, tile = name.split("/")
    tile = PAGES[page].tile(tile)
    return tile.render(study[0], tile.own_view(view))


@pytest.mark.parametrize("name", ["samples/events", "tree/tree", "proportions/sample"])
def test_a_sample_that_was_left_out_is_not_replaced_by_another(study, name):
    with pytest.raises(CannotAnswer, match="S5 is not analysed: left out by you"):
        render(study, name, sample="S5")
    assert "Choose one" in str(render(study, name.split("/")[0] + "/controls", sample="S5"))


def test_review_says_that_it_opened_another_gate(study):
    assert "S5 is not analysed" in str(render(study, "review/gate", sample="S5", gate="T"))


def test_a_second_sample_has_its_numbers_too(study):
    text = str(render(study, "samples/hierarchy", sample="S3", other="S4"))
    for name in ("S3", "S4"):
        assert f"['{(study[1][name] == 'T').sum()}']" in text


def test_distances_warn_of_a_tiny_gate_and_explain_who_is_absent(study):
    chart = render(study, "distances/heatmap", gate="NK", sample="S5")
    assert chart.figure["data"][0]["y"][0].endswith("S1 (n = 3)")
    assert chart.data().set_index("sample").loc["S1", "events"] == 3
    for words in ("reliable distance: S1 (3)", "no gates: S6", ": S2.", "S5 is not analysed"):
        assert words in str(chart.caption)
