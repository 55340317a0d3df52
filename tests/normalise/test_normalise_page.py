"""From a shift to normalised values, and back."""

import pytest

from gatescope.components.normalise.page import normalisation
from gatescope.core import Study, write_demo
from support.dashboard import serving, visiting


@pytest.mark.browser
def test_a_shift_is_normalised_said_so_everywhere_and_undone(browser, tmp_path):
    write_demo(tmp_path / "demo", samples=12, events=1500)
    study = Study.open(tmp_path / "demo")
    left = study.normalise("shifts:1")["batch_left"][0]
    with serving(tmp_path / "demo") as server, visiting(browser, server) as tab:
        tab.open("shifts").press("Normalise it").settle()
        assert f"{left:.0%}" in tab.tile("summary").inner_text()
        assert len(tab.traces("histograms")) == 4 * 2 * 2
        tab.press("Use these values").toast("in use on every page")
        assert f"{left:.0%} of the batch gap" in next(normalisation(study._cohort())).text
        heading = tab.open("export").page.locator("#study-heading")
        tab.press("Undo")
        tab.toast("Undone: Normalised by the shift")
        heading.get_by_text("Normalised").wait_for(state="detached")
    assert not study._cohort().data.normalisation
