"""The Export page, and the report's list of edits."""

import numpy as np
import pytest

from gatescope.components.editing.page import edits
from gatescope.components.report_parts import Group, Table
from gatescope.core import Study
from gatescope.core.cytometry.shapes import Axis, Rectangle
from gatescope.core.editing import decisions as editing
from support.dashboard import serving, visiting
from support.studies import range_gates, write_study


@pytest.fixture
def edited(tmp_path):
    """A study whose gate T was moved in S1, and that gate's events before and after."""
    events = write_study(tmp_path / "study", samples=0, ungated=2)["S1"][0]
    range_gates(tmp_path / "study" / "gates.xml", [("T", "", "FL1-A", 1.5, 9)])
    study = Study.open(tmp_path / "study")
    cohort, shape = study._cohort(), Rectangle((Axis("FL1-A"),), (3,), (9,))
    cohort.decisions.record([editing.set_shape(cohort, "S1", "T", shape)])
    return study, *(np.sum(events[:, 0] >= low) for low in (1.5, 3))


def test_the_report_lists_an_edit_with_its_before_and_after(edited):
    study, before, after = edited
    parts = list(edits(study._cohort()))
    (table,), (plots,) = ([p for p in parts if isinstance(p, kind)] for kind in (Table, Group))
    assert [row[:5] for row in table.rows] == [["S1", "T", "Moved", str(before), str(after)]]
    outlines = [t["x"] for t in plots.parts[0].figure["data"] if t.get("mode") == "lines"]
    assert [min(x) for x in outlines] == [1.5, 3]


@pytest.mark.browser
def test_the_workspace_and_the_figure_are_downloaded(browser, edited, tmp_path):
    with serving(tmp_path / "study") as server, visiting(browser, server) as tab:
        assert "Gates moved" in tab.open("export").tile("workspace").inner_text()
        for label, name in (("FlowJo workspace", "out.wsp"), ("PDF", "out.pdf")):
            if label == "PDF":
                tab.open("figures", figure="ridge").choose("Marker", "CD19")
            with tab.page.expect_download() as download:
                tab.press(label)
            download.value.save_as(tmp_path / name)
            tab.settle()
        assert download.value.suggested_filename == "study-CD19-in-all-events.pdf"
        tile = tab.open("samples", gate="T").tile("gating")
        assert "stroke-width: 3.5px" in tile.inner_html()
        with tab.page.expect_download() as download:
            tile.locator('[data-image="svg"]').dispatch_event("click")
        saved = download.value.path().read_text(encoding="utf-8")
        assert "stroke-width: 1.8px" in saved and "stroke-width: 3.5px" not in saved
    table = Study.open(
        tmp_path / "study", workspace=tmp_path / "out.wsp", store=tmp_path / "new"
    ).gates()
    assert table["count"][0] == table["stored_count"][0] == edited[2]
    assert (tmp_path / "out.pdf").read_bytes().startswith(b"%PDF")
