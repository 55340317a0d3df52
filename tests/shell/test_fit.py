"""Every page on a laptop's screen, with the long names of a real study."""

from pathlib import Path

import pytest

from gatescope.components.shell.menu import PAGES
from support.dashboard import serving, visiting

pytestmark = pytest.mark.browser

FAULTS = (Path(__file__).parent / "fit.js").read_text()
SPOILED = """() => document.querySelector("[data-tile] .body").append(
  gatescope.element("p", { style: "white-space: nowrap" }, "Give `sample`. ".repeat(40)))"""


def test_no_page_cuts_text_scrolls_sideways_or_shows_backticks(browser, public_data, tmp_path):
    study = public_data / "workspaces" / "infants", "--workspace", "FlowJoWSP_OpenedCopy.wsp"
    left_out = ",".join(f"2025_07_26_AB_02_INF{donor}_00_SEB" for donor in ("052", "100"))
    with (
        serving(
            *study, "--store", tmp_path, "--features", 16, "--exclude-samples", left_out
        ) as server,
        visiting(browser, server) as tab,
    ):
        tab.page.set_default_timeout(300_000)  # Proportions tests its methods on real samples.
        tab.page.set_viewport_size({"width": 1280, "height": 800})
        tab.open("distances")
        assert "Greyed" not in tab.tile("heatmap").inner_text(), "it opens on a gate with events"
        tab.click_at(tab.tile("heatmap").locator(".nsewdrag"), 0.25, 0.75)  # selects a gate
        faults = []
        for name in PAGES:
            tab.page.evaluate("page => gatescope.setView({ page })", name)
            if tab.settle().page.evaluate(FAULTS):
                tab.page.wait_for_timeout(1500)  # A grid sizes its columns after it has appeared.
            faults += tab.page.evaluate(FAULTS)
        assert faults == []

        tab.page.evaluate(SPOILED)
        found = " ".join(tab.page.evaluate(FAULTS))
        assert all(kind in found for kind in ("cut", "sideways", "backticks"))
