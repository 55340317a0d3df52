import csv
import json
import re

import numpy as np
import pandas as pd
import pytest

from gatescope.core.store.decisions import DecisionFile
from support.dashboard import serving, visiting
from support.review import NK, B, make_sample, regated, write_study

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """S2's NK gate holds its B cells, S3's B gate is cut, and CD45 drops from S7 on."""
    samples = [make_sample(seed, shift=np.eye(5)[4] * -0.3 * (seed > 5)) for seed in range(10)]
    samples[1] = regated(samples[1], {NK: samples[1].membership[B], B: samples[1].membership[NK]})
    samples[2] = regated(
        samples[2], {B: samples[2].membership[B] & (samples[2].events[:, 0] < 0.2)}
    )
    return write_study(
        tmp_path_factory.mktemp("study"), samples, {"lot": ["old"] * 6 + ["new"] * 4}
    )


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder, "--transform", "none", "--features", 100) as started:
        yield started


@pytest.fixture
def saved(folder):
    """The standing decisions, of which each test starts with none."""
    path = folder / ".gatescope" / "decisions" / "decisions.json"
    path.unlink(missing_ok=True)

    def read():
        history = DecisionFile(path.parent).history()
        steps = (d for d in history if d.kind in ("verdict", "note") and not d.undone)
        return [(d.sample, d.population, d.value.get("verdict") or d.value["text"]) for d in steps]

    return read


def queued(tab):
    links = tab.tile("queue").locator("[data-view]").all()
    return [tuple(json.loads(link.get_attribute("data-view")).values()) for link in links]


def test_keys_land_on_the_gates_meant_however_slow_the_server(server, saved, browser):
    with visiting(browser, server) as tab:
        keyboard, gates = tab.page.keyboard, queued(tab.open("review"))
        tab.slow_down(300)
        keyboard.type("rncut, a rare crack\n")
        keyboard.press("a")
        assert "{1} in {0}".format(*gates[2]) in tab.tile("gate").inner_text()
        keyboard.type("rjan")
        keyboard.type("typed across redraws, ", delay=60)
        tab.toast("Accepted: {1} in {0}".format(*gates[4]))
        keyboard.type("all of it\n")
        tab.toast("The note is saved on {1} in {0}".format(*gates[4]))
        assert saved() == [
            (*gates[0], "rejected"),
            (*gates[0], "cut, a rare crack"),
            (*gates[1], "accepted"),
            (*gates[2], "rejected"),
            (*gates[4], "accepted"),
            (*gates[4], "typed across redraws, all of it"),
        ]

        keyboard.type("uuurnsecond look\n")
        tab.toast("The note is saved on {1} in {0}".format(*gates[2]))
        assert saved()[3:] == [(*gates[2], "rejected"), (*gates[2], "second look")]

        tab.page.get_by_role("button", name="Accept A").dblclick()
        tab.toast("Accepted")
        assert len(saved()) == 6


def opened(tab):
    return tab.view["sample"], tab.view["gate"]


def test_keys_outlive_lagging_saves_a_reload_and_a_cut_connection(folder, server, saved, browser):
    with visiting(browser, server) as tab, visiting(browser, server) as other:
        page, keyboard, held = tab.page, tab.page.keyboard, []
        # Before the page opens: on a busy machine a first route can come too late for a request.
        page.route("**/press", lambda route: held.append(route))
        gates = queued(tab.open("review"))
        page.get_by_text("As it was drawn").click()
        keyboard.type("aaurnwrong one\naauuynnot finished")
        while not held:
            page.wait_for_timeout(20)
        held[0].fetch()  # The first is saved, but its answer never comes.
        assert saved() == [(*gates[0], "accepted")]
        page.route("**/press", lambda route: route.continue_())
        page.reload()
        tab.toast("The note is saved on {1} in {0}".format(*gates[2]))
        first = [(*gates[0], "accepted"), (*gates[1], "rejected"), (*gates[1], "wrong one")]
        first += [(*gates[2], "accepted"), (*gates[2], "not finished")]
        assert saved() == first
        assert len(DecisionFile(folder / ".gatescope" / "decisions").history()) == 11
        assert page.evaluate("JSON.stringify(localStorage)").count("not finished") == 0

        # While this tab is cut off, another judges one of the same gates, and makes the last step.
        ours = [("S8", "B"), ("S9", "B"), ("S10", "B")]
        tab.open("review", sample="S8", gate="B").context.set_offline(True)
        keyboard.press("a")
        page.locator("#lost", has_text="wait in this browser").wait_for()
        for (sample, gate), keys in zip(ours[1:], ("a", "au"), strict=True):
            page.evaluate("view => gatescope.setView(view)", {"sample": sample, "gate": gate})
            keyboard.type(keys)
        assert opened(tab) == ours[2]
        other.open("review", sample="S8", gate="B").page.keyboard.press("r")
        other.toast("Rejected: B in S8")
        tab.context.set_offline(False)
        tab.toast("Undone: Confirmed B in S10").problems.clear()  # the requests that were cut
        assert saved()[5:] == [(*ours[0], "rejected"), (*ours[1], "accepted")]
        assert "B in S8 was judged elsewhere" in page.locator("#refused").inner_text()
        tab.press("Dismiss")

        # A tab that is closed leaves its keys to the next, and its U means its own step.
        page.route("**/press", lambda route: route.abort())
        keyboard.press("u")
        assert opened(tab) == ours[1]
        other.page.evaluate("gatescope.setView({sample: 'S7', gate: 'B'})")
        other.settle().page.keyboard.press("a")
        other.toast("Accepted: B in S7")
        second = tab.context.new_page()
        page.close()
        second.goto(f"{server.origin}/history")
        second.locator("#toast", has_text="Undone: Confirmed B in S9").wait_for()
        assert saved()[5:] == [(*ours[0], "rejected"), ("S7", "B", "accepted")]
        assert "gatescope-press" not in second.evaluate("JSON.stringify(localStorage)")
        tab.problems.clear()


def test_gates_are_reviewed_by_keyboard_and_a_shift_is_left_out(server, saved, browser):
    with visiting(browser, server) as tab:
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
        assert tab.view["sample"] == "S2" and "ask Ana" not in gate.inner_text()
        keyboard.press("a")
        tab.toast("Accepted:")
        keyboard.press("u")
        tab.toast("Undone: Confirmed")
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


def test_a_click_on_a_heatmaps_column_diagonal_or_name_leads_to_that_sample(server, browser):
    with visiting(browser, server) as tab:
        tab.open("distances", gate="NK")
        area = tab.tile("heatmap").locator(".nsewdrag")
        assert tab.click_at(area, 1.5 / 10, 4.5 / 10).view["sample"] == "S2", "the odd one"
        tab.click_at(area, 6.5 / 10, 6.5 / 10)
        assert re.search(r"S7 \(\d+ events\): see its events", tab.text())
        tab.tile("heatmap").locator(".xtick text", has_text="S9").click()
        assert tab.press("see its events").settle().view == {
            "page": "samples",
            "gate": "NK",
            "sample": "S9",
        }


def test_formats_names_of_downloads_and_the_back_button_follow_the_view(server, folder, browser):
    with visiting(browser, server) as tab:
        count = (pd.read_csv(folder / "S1.csv")["label"] == "CD4").sum()
        tab.open("overview", measure="count").choose("Show", "% of total")
        assert f"\n{count / 25:.3g}\n" in tab.tile("table").inner_text()
        tab.page.go_back()
        assert f"\n{count}\n" in tab.settle().tile("table").inner_text()
        assert tab.page.get_by_label("Show", exact=True).first.input_value() == "Events"

        tab.open("shifts").choose("Compare", "S1")  # A list long enough to be searchable.
        assert tab.page.evaluate("document.activeElement.tagName") == "BODY"

        tab.open("samples", sample="S11").page.keyboard.press("ArrowRight")
        tab.page.keyboard.press("ArrowRight")
        tab.page.go_back()
        assert tab.settle().view["sample"] == "S1"
        for kind in ("SVG", "CSV"):
            with tab.page.expect_download() as download:
                tab.tile("gating").get_by_text(kind).click()
            assert download.value.suggested_filename == f"{folder.name}-S1-gating.{kind.lower()}"
