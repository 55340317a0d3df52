import pytest

from gatescope.components.cleaning.page import unsteady_runs
from gatescope.core import Study
from support.dashboard import serving, visiting
from support.studies import write_faulty_study


def drag(tab, start, end):
    area = tab.tile("curves").locator(".nsewdrag").first
    area.scroll_into_view_if_needed()
    box, mouse = area.bounding_box(), tab.page.mouse
    mouse.move(box["x"] + start * box["width"], box["y"] + 9)
    mouse.down()
    mouse.move(box["x"] + end * box["width"], box["y"] + 9, steps=2)
    mouse.up()


def test_the_report_lists_the_commands_stretches(tmp_path):
    write_faulty_study(tmp_path)
    Study.open(tmp_path).clean(accept=True)
    parts = list(unsteady_runs(Study.open(tmp_path)._current()))
    assert parts[0].text == "Unsteady stretches: 1 removed, in 1 sample."
    assert parts[2].rows[0][:4] == ["S1", "800 to 1,199", "8 to 12", "20.00%"]
    (band,) = parts[-1].parts[0].figure["layout"]["shapes"]
    assert (band["x0"], band["x1"]) == pytest.approx((8, 12))


@pytest.mark.browser
def test_stretches_are_accepted_dragged_added_and_put_back(tmp_path, browser):
    write_faulty_study(tmp_path)

    def removed():
        table = Study.open(tmp_path).clean().query("removed")
        return table[["first_event", "last_event"]].to_numpy().ravel().tolist()

    with serving(tmp_path, "--features", 20) as server, visiting(browser, server) as tab:
        keyboard = tab.open("runs").page.keyboard
        assert "CD19 is higher" in tab.text() and "20.0% proposed" in tab.text()
        keyboard.press("a")
        tab.toast("Removed 1 stretch from S1")
        assert removed() == [800, 1199]

        drag(tab, 0.6, 0.75)
        keyboard.press("a")
        tab.toast("Removed events 800")
        assert removed() == pytest.approx([800, 1499], abs=4)

        drag(tab, 0.2, 0.1)
        tab.settle().page.get_by_label("To event").fill("333")
        keyboard.press("Enter")
        tab.toast("to 333")
        assert removed() == pytest.approx([200, 333, 800, 1499], abs=4)

        tab.page.get_by_role("button", name="Put back").last.dblclick()
        tab.toast("back in S1")
        assert len(removed()) == 2 and "20.0% proposed" in tab.text()
        keyboard.press("u")
        tab.toast("Undone: Put back stretches of S1")
        assert len(removed()) == 4

        tab.page.get_by_role("button", name="Put back").last.click()
        tab.page.get_by_role("button", name="Keep").click()
        tab.toast("stay in S1")
        assert "20.0% kept" in tab.text() and len(removed()) == 2
