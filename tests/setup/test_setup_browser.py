import tomllib

import pytest

from support.dashboard import serving, visiting
from support.studies import range_gates, write_sample, write_study


@pytest.mark.browser
def test_from_an_empty_folder_to_an_uploaded_study_that_is_set_up(tmp_path, browser):
    own, root = tmp_path / "My study", tmp_path / "root"
    truth = write_study(own, samples=0, ungated=3, events=200)
    write_sample(own / "S3.fcs", truth["S3"][0], ["CD3", "CD19", "NCAM"])
    for name in ("first.xml", "second.xml"):
        range_gates(own / name, [("T", None, "FL1-A", 1.5, 9), ("B", None, "FL2-A", 1.5, 9)])
    (own / "notes.docx").write_bytes(b"notes")
    (root / "empty").mkdir(parents=True)

    with serving(root / "empty") as server, visiting(browser, server) as tab:
        page = tab.page
        assert "holds no FCS file" in tab.open("setup").text()
        with page.expect_file_chooser() as chooser:
            tab.press("Choose a folder")
        chooser.value.set_files(own)
        box = page.locator("#upload-box", has_text="6 of 7 files copied")
        assert "notes.docx" in box.inner_text()
        assert (root / "My study" / "S1.fcs").read_bytes() == (own / "S1.fcs").read_bytes()
        tab.press("Close")
        with page.expect_file_chooser() as chooser:
            tab.press("Choose a folder")
        chooser.value.set_files(own)
        page.locator("#upload-box", has_text="My study is there already").wait_for()
        tab.press("Close").page.get_by_role("row", name="My study").get_by_text("Open").click()
        tab.settle()
        assert tab.view == {"page": "overview", "study": "My study"}

        page.get_by_role("link", name="Set-up", exact=True).click()
        tab.settle().press("Workspace").settle()
        page.get_by_label("second.xml").check()
        tab.press("Save").toast("Saved: workspace").press("Markers").settle()
        page.get_by_label("Rename NCAM to").fill("CD56")
        tab.press("Save").toast("Saved: aliases").press("Transforms").settle()
        tab.choose("Transform of CD56", "Arcsinh").press("Save").toast("needs a cofactor")
        page.get_by_label("Numbers of CD56").fill("2")
        tab.press("Save").toast("Saved: transforms")
        tab.tile("transforms-scaling").get_by_text("asinh:2").wait_for()
        tab.press("Samples").settle()
        page.get_by_label("S2").uncheck()
        tab.press("Markers").settle().page.get_by_label("CD19", exact=True).uncheck()
        tab.press("Save").toast("Saved: markers left out")
        page.get_by_label("CD19", exact=True).check()
        tab.press("Save").toast("Saved").press("Samples").settle()
        page.get_by_text("Not saved yet").wait_for()
        assert not page.get_by_label("S2").is_checked()
        assert "Set aside: left out by you (1)" in tab.press("Save").toast("Saved: samples").text()
        page.get_by_text("Not saved yet").wait_for(state="hidden")

    saved = tomllib.loads((root / "My study" / "gatescope.toml").read_text(encoding="utf-8"))
    assert {key: value for key, value in saved.items() if key != "scaling"} == {
        "format": 1,
        "transform": "none",
        "workspace": ["second.xml"],
        "exclude_samples": ["S2"],
        "exclude_markers": [],
        "aliases": {"NCAM": "CD56"},
        "transforms": {"CD56": "asinh:2"},
    }
