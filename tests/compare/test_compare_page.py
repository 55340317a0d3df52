import numpy as np
import pandas as pd
import pytest

from gatescope.components.compare.page import PAGE, comparisons
from gatescope.components.page import Plot, View
from gatescope.components.report_parts import Group, Picture, Text
from gatescope.core import Study
from gatescope.core.compare import cautions
from support.compare import write_groups
from support.dashboard import serving, visiting


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    events = write_groups(folder, events=300)
    sheet = pd.read_csv(folder / "samples.csv")
    more = {"twin": np.arange(12) // 2, "dose": [0, 1, 0.01, 10] * 3, "arm": ["<b>x", "y", "z"] * 4}
    sheet.assign(**more).to_csv(folder / "samples.csv", index=False)
    return folder, events


@pytest.fixture
def cohort(study, monkeypatch):
    monkeypatch.setattr(cautions, "MOST_REVIEWED", 0)
    return Study.open(study[0])._cohort()


@pytest.mark.parametrize(
    "view",
    [
        {"by": "dose", "kind": "marker"},
        {"by": "arm", "kind": "distribution", "adjust": "state,gone", "levels": "ill"},
        {"within": "clusters", "pair": "twin"},
    ],
    ids=str,
)
def test_every_tile_draws_every_design_and_names_stay_text(cohort, view):
    for tile in PAGE.tiles:
        drawn = tile.render(cohort, View(view))
        if isinstance(tile, Plot):
            drawn.figure["layout"].pop("meta")  # It names the download, and is not drawn.
            assert len(drawn.data()) and "<b>x" not in str(drawn.figure)


def test_the_dots_are_the_samples_with_a_line_for_each_pair(study, cohort):
    view = View(pair="twin", kind="abundance", gate="T")
    lines, control, ill = PAGE.tile("dots").render(cohort, view).figure["data"]
    shares = [100 * np.mean(events[:, 0] >= 1.5) for events in study[1].values()]
    np.testing.assert_allclose([control["y"], ill["y"]], [shares[::2], shares[1::2]])
    np.testing.assert_allclose([y for y in lines["y"] if y is not None], shares)
    assert lines["y"].count(None) == 6


def test_the_extra_events_lie_where_they_were_put(cohort):
    table = PAGE.tile("events").render(cohort, View(kind="distribution", gate="T")).data()
    extra = table["share in ill"] - table["share in control"]
    assert table["x: CD56"][extra.idxmax()] > 0.5 > 0.1 > table["x: CD56"][extra.idxmin()]


def test_the_report_has_the_kept_comparison_with_its_methods(study, cohort, tmp_path):
    def chapter():
        parts = list(comparisons(Study.open(study[0], store=tmp_path)._cohort()))
        (methods,) = (part.parts[0].text for part in parts if isinstance(part, Group))
        assert sum(isinstance(part, Picture) for part in parts) >= 4
        return " ".join(part.text for part in parts if isinstance(part, Text)), methods

    text, methods = chapter()
    assert "No comparison was chosen" in text and "control, n = 6; ill, n = 6" in methods
    Study.open(study[0], store=tmp_path).compare("state", pair="twin", accept=True)
    text, methods = chapter()
    assert text.startswith("Differences by state") and "paired by twin" in methods


@pytest.mark.browser
def test_from_no_sheet_to_a_finding_and_its_events(browser, tmp_path):
    write_groups(tmp_path, patients=8, events=300, gates=False)
    (tmp_path / "samples.csv").unlink()
    for number, path in enumerate(sorted(tmp_path.glob("*.fcs"))):
        path.rename(path.with_stem(f"{path.stem}_{['ctrl', 'ill'][number % 2]}"))
    with serving(tmp_path) as server, visiting(browser, server) as tab:
        assert "Nothing tells the samples' groups" in tab.open("compare").text()
        tab.page.get_by_label("Samples whose name contains").fill("S0")
        tab.press("Save").toast("Type the value that they get")
        tab.page.get_by_label("get the value").fill("ill")
        for number in range(0, 8, 2):
            tab.page.get_by_label(f"S{number:02}_ctrl", exact=True).fill("control")
        tab.press("Save").toast("Saved group for 8 samples")
        tab.page.get_by_text("Differences by group").wait_for()
        tab.press("Close").settle()
        with tab.page.expect_download() as download:
            tab.press("Download the table")
        best = pd.read_csv(download.value.path()).query("kind == 'marker'").iloc[0]
        assert (best["marker"], best["contrast"]) == ("CD56", "ill vs control")
        tab.tile("table").scroll_into_view_if_needed()  # A grid out of view draws no rows.
        tab.tile("table").get_by_role("gridcell", name="marker", exact=True).first.click()
        tab.tile("dots").get_by_text("Median CD56").wait_for()
        tab.settle().tile("dots").locator(".point").last.click(force=True)
        tab.tile("selection").get_by_text(best["population"].split("/")[-1]).first.wait_for()
        assert tab.view["page"] == "discover"
        assert (tab.settle().view["sample"], tab.view["x"]) == ("S07_ill", "CD56")
