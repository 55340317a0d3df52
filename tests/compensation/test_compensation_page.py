import pytest

from gatescope.components.compensation.page import PAGE
from gatescope.components.page import Press, View
from gatescope.components.shell.actions import perform
from gatescope.components.workbench import OpenStudy
from gatescope.core import Study
from gatescope.core.cohort import Request
from support.dashboard import serving, visiting
from support.spectral import SPECTRA, cosine, write_spectral_study
from support.spillover import write_spilled_study


@pytest.mark.browser
def test_a_wrong_pair_is_seen_and_the_single_stains_mend_it(tmp_path, browser):
    write_spilled_study(tmp_path)
    (tmp_path / "mine.csv").write_text("FL1-A,FL2-A\n1,16.8\n0,1\n", encoding="utf-8")
    expected = Study.open(tmp_path).compensation(single_stains=True)
    with serving(tmp_path) as server, visiting(browser, server) as tab:
        tab.open("compensation").tile("pairs").get_by_text("over-compensated").first.click()
        assert (tab.settle().view["dye"], tab.view["detector"]) == ("CD19", "CD56")
        assert "mine.csv: It spills 1,680%" in tab.text()
        assert "unstained" in tab.tile("tubes").inner_text()
        tab.choose("Matrix to show", "From the single stains")
        assert "changes 2 of 4 counts" in tab.text() and "No pair looks wrong" in tab.text()
        tab.press("Use this matrix").toast("Counts that changed: 2")
        table = Study.open(tmp_path).gates().query("population == 'B'")
        assert table["count"].tolist() == expected["proposed_count"].tolist()
        tab.press("Back to the imported").toast("Using the imported")
        assert "under-compensated" in tab.text()


def test_raw_files_open_on_their_spectra_and_one_press_unmixes_them(tmp_path):
    write_spectral_study(folder := tmp_path / "study")
    dashboard = OpenStudy(Request(folder), tmp_path, lambda step: None)

    def drawn(name, **view):
        return PAGE.tile(name).render(dashboard.cohort(View()), View(view))

    assert "Unmix with these spectra" in str(drawn("changes"))
    lines = {trace["name"]: trace["y"] for trace in drawn("matrix").figure["data"]}
    assert cosine(lines["CD19"], SPECTRA["PE"]) > 0.999
    perform(PAGE.actions["use"], dashboard, Press(View(), "single stains", {}))
    study = Study.open(folder)
    assert "CD19" in study.markers and "Stop unmixing" in str(drawn("changes"))
    for name, column in (("similarity", "similarity"), ("residuals", "high")):
        shown, listed = drawn("matrix", showing=name).data(), study.compensation(show=name)
        assert shown[column].tolist() == listed[column].tolist()[: len(shown)] != []
