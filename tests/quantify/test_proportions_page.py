import numpy as np
import pandas as pd
import pytest

from gatescope.components.page import View
from gatescope.components.quantify.figures import sample_figure
from gatescope.components.quantify.page import PAGE
from gatescope.components.shell.tiles import draw_tile
from gatescope.components.workbench import OpenStudy
from gatescope.core import Study
from gatescope.core.cohort.loading.folder import Request
from gatescope.core.errors import CannotAnswer
from support.dashboard import serving, visiting
from support.quantify import NAMES, write_study
from support.studies import write_study as write_plain_study


@pytest.mark.browser
def test_estimates_errors_groups_and_download(browser, tmp_path):
    truth = write_study(tmp_path, gated=3, shift=[0, -0.2, 0])
    with serving(tmp_path, "--transform", "none") as server, visiting(browser, server) as tab:
        tab.open("proportions", by="diagnosis")
        assert "Unlike every reference" in tab.tile("sample").inner_text()
        shown = np.square(tab.traces("sample")[0]["x"])
        np.testing.assert_allclose(sorted(shown), sorted(truth["new"]), atol=0.01)
        assert "Guess the references' average" in tab.traces("errors")[0]["y"]
        assert "well (2)" in tab.tile("groups").inner_text()

        tab.choose("Sample", "s1")
        manual = np.square(tab.traces("sample")[1]["x"])
        np.testing.assert_allclose(sorted(manual), sorted(truth["s1"]))

        with tab.page.expect_download() as download:
            tab.press("Download all proportions")
        table = pd.read_csv(download.value.path()).set_index(["sample", "population"])
        np.testing.assert_allclose(table.loc["s0"].loc[NAMES, "manual"], truth["s0"])
        np.testing.assert_allclose(table.loc["new"].loc[NAMES, "estimate"], truth["new"], atol=0.01)


@pytest.mark.parametrize(("gated", "drawn"), [(0, 0), (1, 5)])
def test_with_too_few_gated_samples_each_tile_draws_or_says_why(tmp_path, gated, drawn):
    write_study(tmp_path, gated=gated)
    cohort, reasons = Study.open(tmp_path, transform="none")._cohort(), []
    for tile in PAGE.tiles:
        try:
            tile.render(cohort, View())
        except CannotAnswer as reason:
            reasons.append(str(reason))
    assert len(reasons) == len(PAGE.tiles) - drawn
    assert all("gate" in reason for reason in reasons)


def test_finished_samples_show_before_the_others_with_the_numbers_that_they_keep(tmp_path, queue):
    write_plain_study(tmp_path, samples=3, ungated=3, events=200)
    job = OpenStudy(Request(tmp_path), tmp_path, lambda progress: None)
    server, view = OpenStudy(Request(tmp_path), tmp_path), View(method="cc", sample="S5")

    def table():
        drawn = draw_tile(queue, server, PAGE, PAGE.tile("table"), view, fresh=True)
        rows = drawn.content[1].children.rowData if drawn.content else []
        return drawn.state, [row for row in rows if row["c0"] == "S5"], len(rows)

    assert table() == ("waiting", [], 0)
    PAGE.tile("sample").prepare(job.cohort(view), view)
    queue.stop("Cancelled.")
    state, rows, count = table()
    assert state == "partial" and len(rows) == count > 0
    PAGE.tile("table").prepare(job.cohort(view), view)
    assert table() == ("ready", rows, 3 * count)


def test_a_large_study_tests_the_other_methods_when_asked(tmp_path, monkeypatch):
    monkeypatch.setattr("gatescope.components.quantify.page.SMALL_STUDY", 2)
    write_plain_study(tmp_path, samples=3, events=200)
    cohort = Study.open(tmp_path)._cohort()
    first, asked = (PAGE.tile("errors").render(cohort, v) for v in (View(), View(compare="usual")))
    assert len(first.figure["data"][0]["y"]) == 2
    assert len(asked.figure["data"][0]["y"]) == 8


@pytest.mark.parametrize("largest", [0.0004, 0.008, 0.075, 0.4, 1])
def test_the_axis_has_true_ticks_however_rare_the_populations(largest):
    rows = pd.DataFrame({"sample": ["s"], "population": "A", "estimate": largest})
    rows = rows.assign(low=np.nan, high=np.nan, manual=np.nan)
    axis = sample_figure(rows, {"A": "A"}, {"A": "red"})["layout"]["xaxis"]
    assert 3 <= sum(tick <= axis["range"][1] for tick in axis["tickvals"]) <= 6
    written = [float(text.rstrip("%")) / 100 for text in axis["ticktext"]]
    np.testing.assert_allclose(np.square(axis["tickvals"]), written)
