import csv

import numpy as np
import pytest

from support.dashboard import serving, visiting
from support.review import NK, B, make_sample, regated, write_study


@pytest.fixture
def folder(tmp_path):
    """S2's NK gate holds its B cells, S3's B gate is cut, and CD45 drops from S7 on."""
    samples = [make_sample(seed, shift=np.eye(5)[4] * -0.3 * (seed > 5)) for seed in range(10)]
    samples[1] = regated(samples[1], {NK: samples[1].membership[B], B: samples[1].membership[NK]})
    samples[2] = regated(
        samples[2], {B: samples[2].membership[B] & (samples[2].events[:, 0] < 0.2)}
    )
    return write_study(tmp_path / "study", samples, {"lot": ["old"] * 6 + ["new"] * 4})


@pytest.mark.browser
def test_gates_are_reviewed_by_keyboard_and_a_shift_is_left_out(folder, browser):
    with (
        serving(folder, "--transform", "none", "--features", 100) as server,
        visiting(browser, server) as tab,
    ):
        keyboard, gate = tab.page.keyboard, tab.tile("gate")
        tab.open("review", sample="S3", gate="B")
        assert "3 of 40 gates flagged" in tab.text()
        assert "CD3" in gate.inner_text() and "Cut off" in gate.inner_text()
        assert tab.traces("events")[2]["x"], "the events that were cut off are marked"

        keyboard.press("n")
        keyboard.type("=ask Ana, re-draw")
        keyboard.press("Enter")
        tab.toast("The note is saved")
        keyboard.press("r")
        tab.toast("Rejected: B in S3")
        assert tab.view["sample"] == "S2" and gate.locator("input").input_value() == ""
        keyboard.press("a")
        tab.toast("Accepted:")
        keyboard.press("u")
        tab.toast("Undone: the verdict")
        assert "Flagged" in gate.inner_text()
        before = tab.view["gate"]
        keyboard.press("j")
        assert tab.settle().view["gate"] != before

        with tab.page.expect_download() as download:
            tab.press("Export verdicts")
        text = download.value.path().read_text(encoding="utf-8-sig")
        (row,) = csv.DictReader(text.splitlines())
        assert (row["sample"], row["population"], row["verdict"]) == ("S3", "B", "rejected")
        assert row["note"].endswith("ask Ana, re-draw") and not row["note"].startswith("=")

        tab.open("shifts")
        assert "4 samples differ on CD45" in tab.text() and "lot (new)" in tab.text()
        assert "CD45" in tab.tile("shares").locator(".ag-row-first").first.inner_text()
        tab.press("Leave it out").settle()
        assert (tab.view["page"], tab.view["without"], tab.view["order"]) == (
            "distances",
            "CD45",
            "lot",
        )
