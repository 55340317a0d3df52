import numpy as np
import pytest

from gatescope.core import Study
from support.dashboard import serving, visiting
from support.review import B, make_sample, regated, write_study

pytestmark = pytest.mark.browser


def test_changes_on_four_pages_are_undone_and_redone_in_order_from_another(browser, tmp_path):
    samples = [make_sample(seed) for seed in range(6)]
    cut = samples[2].membership[B] & (samples[2].events[:, 0] < 0.2)
    samples[2] = regated(samples[2], {B: cut})
    folder = write_study(tmp_path, samples, {"lot": ["old", "new"] * 3})
    (folder / "gatescope.toml").write_text('transform = "none"\nfeatures = 100\n')

    def b_cells():
        return Study.open(folder).gates().set_index(["sample", "population"])["count"]["S3", "B"]

    with serving(folder) as server, visiting(browser, server) as tab:
        page, keyboard = tab.page, tab.page.keyboard
        tab.open("review", sample="S1", gate="NK").slow_down(200)
        keyboard.press("a")
        tab.toast("Accepted: NK in S1").open("review", sample="S3", gate="B")
        keyboard.press("m")
        tab.press("Save the repair").toast("Repaired B in S3")
        repaired = b_cells()
        assert repaired > np.sum(cut)
        keyboard.press("u")
        tab.toast("Undone: Repaired B in S3")
        assert b_cells() == np.sum(cut) and len(Study.open(folder).verdicts()) == 1
        tab.press("Redo").toast("Redone: Repaired B in S3")

        tab.open("setup", step="settings").page.get_by_label("Author").fill("Lab 2")
        tab.press("Save").toast("Saved")
        tab.open("compare", sheet="lot").page.get_by_label("S1", exact=True).fill("new")
        tab.press("Save").toast("Saved lot for 1 sample")

        page.get_by_role("link", name="History").click()
        tab.settle().tile("steps").get_by_text("Repaired B in S3").click()
        assert f"{np.sum(cut)}\n{repaired}" in tab.settle().tile("counts").inner_text()

        page.evaluate("""() => {
          const show = gatescope.toast;
          window.toasts = [];
          gatescope.toast = (text, isError) => toasts.push(text) && show(text, isError);
        }""")
        for key in ("u", "Control+z", "u", "Control+z", "u", "y", "Control+Shift+z", "y", "y"):
            keyboard.press(key)
        tab.toast("Redone: Filled in")
        steps = ["Confirmed NK in S1", "Repaired B in S3", "Set author: Lab 2"]
        steps.append("Filled in lot for S1")
        toasts = page.evaluate("toasts")
        toasts.remove("There is nothing to undo.")  # The fifth key is answered as it is pressed.
        assert toasts == [
            *(f"Undone: {step}." for step in reversed(steps)),
            *(f"Redone: {step}." for step in steps),
        ]
        assert tab.tile("steps").inner_text().count("in force") == 4
    assert b_cells() == repaired
