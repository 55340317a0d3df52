"""The Populations page: its buttons, and what a click and a lasso select."""

import numpy as np
import pytest

from gatescope.components.compare.page import PAGE as COMPARE
from gatescope.components.discover.page import PAGE
from gatescope.components.page import Plot, Press, View
from gatescope.components.shell.actions import perform
from gatescope.components.workbench import OpenStudy
from gatescope.core import Study
from gatescope.core.cohort import Request
from support.discover import write_cohort

B, NK = "CD19+ (likely B cells)", "CD56+ (likely NK cells)"


@pytest.fixture
def opened(tmp_path):
    truth = write_cohort(tmp_path, gates=False)
    return OpenStudy(Request(tmp_path), tmp_path, lambda step: None), truth


def draw(study, name, page=PAGE, **view):
    return page.tile(name).render(study.cohort(View()), View(view))


def test_each_button_is_a_step_that_the_command_sees(opened, tmp_path):
    def press(action, argument=None, **fields):
        return perform(PAGE.actions[action], opened[0], Press(View(), argument, fields))

    def names():
        return set(Study.open(tmp_path).discover()["population"])

    assert press("name", B, name="<b>B")["view"]["gate"] == "<b>B"
    merged = press("merge", "<b>B", other=NK)["view"]["gate"]
    assert merged == "<b>B" and len(names()) == 3 and Study.open(tmp_path).gates().empty
    for tile in (tile for tile in PAGE.tiles if isinstance(tile, Plot)):
        figure = draw(opened[0], tile.name, gate=merged, split="batch", colour="sample").figure
        texts = [trace.get("text") for trace in figure["data"]], figure["layout"]["yaxis"]
        assert "<b>B" not in str(texts)
    press("accept")
    press("name", "<b>B", name="Others")
    assert set(Study.open(tmp_path).gates()["population"]) == names() >= {"Others"}
    press("withdraw")
    assert Study.open(tmp_path).gates().empty and "Others" in names()
    press("split", "Others")
    assert len(names()) == 4 and "<b>B" in names()
    press("count", 2)
    assert len(names()) == 2
    press("markers", types=["CD3", "Viability"])
    roles = Study.open(tmp_path).discover(show="markers")["role"]
    assert roles.tolist() == ["type", "state", "state", "state", "type"]
    assert len(Study.open(tmp_path).history()) == 8


def test_a_finding_a_click_and_a_lasso_lead_to_the_events(opened):
    study, truth = opened
    dots = draw(study, "dots", COMPARE, by="condition", kind="marker", gate=B, marker="pS6")
    leads = next(trace["meta"]["select"] for trace in dots.figure["data"] if "meta" in trace)
    assert (leads["page"], leads["gate"]) == ("discover", B)
    events = draw(study, "events", gate=B, sample="S2", x="pS6").data()
    held = events.loc[events["events_of"] == B, "events"].sum()
    assert held == pytest.approx((truth["S2"][1] == "B").sum(), abs=2)
    cells = draw(study, "map").data()
    low, high = np.quantile(cells[["x", "y"]], [0.2, 0.7], axis=0)
    corners = [*low, low[0], high[1], *high, high[0], low[1]]
    events = draw(study, "events", lasso="_".join(map(str, corners))).data()
    inside = ((cells[["x", "y"]] > low) & (cells[["x", "y"]] < high)).all(axis=1).sum()
    held = events.loc[events["events_of"] == "the lasso", "events"].sum()
    assert held == pytest.approx(inside, abs=4)
