"""A new user's whole path through the dashboard, in Chromium, on a simulated cohort."""

import io
import json
import tomllib

import pandas as pd
import pytest

from gatescope.core import Study, write_demo
from support.dashboard import serving, visiting
from support.studies import range_gates, write_study

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    write_demo(folder / "demo", samples=8, events=3000)
    write_study(folder / "rivals", events=200)
    for name, low in (("first.xml", 1), ("second.xml", 2)):
        range_gates(folder / "rivals" / name, [("High", None, "FL1-A", low, 9)])
    return folder


@pytest.fixture(scope="module")
def server(root):
    with serving(root / "rivals") as started:
        yield started


def menu(tab, title):
    tab.page.get_by_role("link", name=title).first.click()
    return tab.settle()


def downloaded(tab, locator):
    with tab.page.expect_download() as download:
        locator.click()
    return download.value.path().read_bytes()


def test_from_choosing_a_workspace_to_handing_on_the_report(browser, server, root):
    demo = root / "demo"
    with visiting(browser, server) as tab:
        assert tab.open("overview").text().count("Which workspace") == 1
        assert "second.xml" in tab.press("second.xml").toast("Using").tile("loaded").inner_text()

        tab.page.get_by_role("link", name="Set-up", exact=True).click()
        tab.settle().page.get_by_role("button", name="demo", exact=True).click()
        tab.settle().press("Open this folder").page.wait_for_url("**study=demo**")
        menu(tab, "Overview").page.locator("header", has_text="Simulated data").wait_for()
        table = pd.read_csv(
            io.BytesIO(downloaded(tab, tab.tile("controls").get_by_role("button", name="CSV")))
        )
        expected = Study.open(demo).gates()
        assert table.iloc[0][expected["population"].unique()].tolist() == pytest.approx(
            expected.query("sample == 'P01'")["percent_of_parent"].tolist()
        )

        menu(tab, "Bandwidth").click_at(tab.tile("curves").locator(".nsewdrag"), 0.4, 0.05)
        sigma = tab.view["sigma"]
        assert f"σ = {sigma}" in menu(tab, "Distances").tile("heatmap").inner_text()
        tab.page.locator("header").get_by_role("button", name="Save").click()
        tab.toast("Saved")
        assert tomllib.loads((demo / "gatescope.toml").read_text())["sigma"] == float(sigma)

        tab.click_at(tab.tile("heatmap").locator(".nsewdrag"), 4.5 / 8, 1.5 / 8)
        assert (tab.view["sample"], tab.view["other"]) == ("P02", "P05")
        tab.choose("Gate", "B cells")
        tab.click_at(tab.tile("all").locator(".nsewdrag").first, 0.5, 0.5)
        assert tab.page.get_by_label("Gate", exact=True).first.input_value() == "Plasma cells"
        tab.press("see their events").settle().page.keyboard.press("ArrowRight")
        tab.settle().page.reload()
        for name in ("P03", "P05"):
            tab.page.get_by_text(f"{name}: all events").wait_for()

        menu(tab, "Overview").tile("attention").get_by_role("button", name="Plasma cells").click()
        assert "like B cells" in tab.settle().tile("gate").inner_text()
        patient = tab.view["sample"]
        assert patient in json.dumps(
            json.loads((demo / "truth.json").read_text())["misplaced_gates"]
        )
        tab.page.keyboard.press("r")
        tab.toast("Rejected")

        # The figures that test the methods on the whole cohort have tests of their own.
        tab.page.goto(f"{server.origin}/tree?study=demo&sample=U01")
        tab.press("In all samples").page.locator("#toast", has_text="Accepted").wait_for()
        assert "U01 (automatic gates)" in menu(tab, "Overview").tile("table").inner_text()
        assert tab.page.get_by_label("Pages").get_by_role("link").count() == 12
        tab.page.get_by_role("link", name="Tree").click()
        tab.page.get_by_role("link", name="Proportions", exact=True).click()
        tab.tile("table").get_by_text("U02").first.wait_for()

        report = downloaded(tab, tab.page.get_by_role("button", name="Report")).decode()
        assert all(word in report for word in ("imulated", patient, "ejected", f"sigma = {sigma}"))

    study = Study.open(demo)
    assert study.verdicts()[["sample", "verdict"]].values.tolist() == [[patient, "rejected"]]
    assert {"U01", "U02", "U03"} <= set(study.gates().query("automatic")["sample"])


def test_figures_download_and_the_theme_is_kept(browser, server):
    with visiting(browser, server) as tab:
        tile = tab.open("map", study="demo").tile("map")
        svg, png, csv = (downloaded(tab, tile.get_by_text(kind)) for kind in ("SVG", "PNG", "CSV"))
        assert b"Simulated data" in svg and png.startswith(b"\x89PNG") and b"P08" in csv

        def brightness():
            colour = tab.page.evaluate("getComputedStyle(document.body).backgroundColor")
            return int(colour[4:].split(",")[0])

        light = brightness()
        tab.press("Light / dark")
        tab.page.reload()
        tab.settle()
        assert brightness() < 60 < 200 < light


def test_a_changed_file_shows_in_an_open_page(browser, server, root):
    with visiting(browser, server) as tab:
        (root / "rivals" / "gatescope.toml").write_text('workspace = "none"\n')
        assert "S3" in tab.open("overview").tile("table").inner_text()
        (root / "cut").write_bytes(b"FCS3.1 cut short")
        (root / "cut").replace(root / "rivals" / "S3.fcs")
        tab.tile("loaded").get_by_text("Skipped").first.wait_for()
        assert "S3" not in tab.settle().tile("table").inner_text()
