"""The gate editor, with a real mouse."""

import re
import shutil

import numpy as np
import pytest

from gatescope.core import Study
from support.dashboard import serving, visiting
from support.editor import counts
from support.studies import write_sample


def at(tab, across, up):
    """The place on the screen at these shares of the plot."""
    box = tab.page.locator(".canvas .frame").bounding_box()
    return box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]


def hold(tab, start, end):
    tab.page.mouse.move(*start)
    tab.page.mouse.down()
    tab.page.mouse.move(*end, steps=2)


def drag(tab, start, end):
    hold(tab, start, end)
    tab.page.mouse.up()


def label(tab, name):
    """The count on the plot, and whether it is exact."""
    text = tab.page.locator(".gate-label", has_text=name).text_content()
    return int(text.rpartition(" ")[2].replace(",", "")), "≈" not in text


def saved(tab):
    tab.page.wait_for_selector('.gate-editor[aria-busy="false"][data-counts="true"]')
    return tab


def name_it(tab, name):
    tab.page.keyboard.type(name)
    tab.page.keyboard.press("Enter")
    tab.page.wait_for_selector(f".gate-label.selected:has-text('{name}')")
    tab.page.wait_for_selector("dialog.gate-form", state="detached")
    saved(tab)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
def test_a_dragged_gate_outlasts_a_restart_and_flowkit_finds_its_events(
    browser, public_data, tmp_path
):
    import flowkit

    source, folder = public_data / "workspaces" / "infants", tmp_path / "study"
    folder.mkdir()
    file = next(source.rglob("*INF179_00_SEB.fcs"))
    for path in (file, source / "FlowJoWSP_OpenedCopy.wsp"):
        shutil.copy(path, folder)
    gate = "Scatter/Singlets/Live/Tcells/CD4+"
    before = counts(Study.open(folder), file.stem)
    # Few features, since the job embeds the sample unasked.
    options = folder, "--features", 16
    with serving(*options) as server, visiting(browser, server) as tab:
        saved(tab.open("gates", sample=file.stem, gate=gate))
        hold(tab, at(tab, 0.35, 0.7), at(tab, 0.35, 0.25))  # onto the double negatives
        live, exact = label(tab, "CD4+")
        assert not exact and 300 < live < 1000 < before[gate]
        tab.page.mouse.up()
        assert label(saved(tab), "CD4+") == (live, True)
    with serving(*options) as server, visiting(browser, server) as tab:
        saved(tab.open("gates", sample=file.stem, gate=gate))
        assert label(tab, "CD4+") == (live, True)
        assert "Moved CD4+" in tab.page.locator("#undo").get_attribute("title")
        with tab.page.expect_download() as download:
            tab.press("Export to FlowJo")
        download.value.save_as(tmp_path / download.value.suggested_filename)
        cohort = Study.open(folder)._cohort()
        tab.page.keyboard.press("u")
        tab.toast("Undone: Moved CD4+")
        assert label(tab, "CD4+") == (before[gate], True)

    def flowkit_events(path):
        peer = flowkit.Workspace(
            str(path), fcs_samples=[flowkit.Sample(str(file), sample_id=file.name)]
        )
        peer.analyze_samples(use_mp=False)
        (name,) = peer.get_sample_ids()
        gates = peer.get_gate_ids(name)
        return {"/".join((*p[1:], g)): peer.get_gate_membership(name, g, p) for g, p in gates}

    old, new = (flowkit_events(next(place.glob("*.wsp"))) for place in (folder, tmp_path))
    preview = cohort.pipeline.preview(file.stem)
    ours = dict(zip(preview.gates, preview.members, strict=True))
    assert ours[gate].sum() == live
    for name in old:
        if name.startswith(gate):
            # FlowKit does not gate on FlowJo's grid, so events on an outline may fall either way.
            assert (new[name] != ours[name]).sum() <= 0.06 * ours[name].sum() + 2, name
        else:
            assert (new[name] == old[name]).all(), name


def test_a_study_is_gated_from_nothing_at_speed_on_a_slow_server(browser, tmp_path):
    rng, events = np.random.default_rng(0), {}
    for name in ("A", "B", "C"):
        events[name] = rng.uniform(0, 100, (1500, 3)).astype(np.float32)
        write_sample(tmp_path / f"{name}.fcs", events[name])
    (tmp_path / "gatescope.toml").write_text('transform = "none"\nfeatures = 16\n')
    study = Study.open(tmp_path)
    with serving(tmp_path) as server, visiting(browser, server) as tab:
        keys, page = tab.page.keyboard, tab.page
        saved(tab.open("gates")).slow_down(150)

        def places(sample="A"):
            """The events on the open plot, as shares of it."""
            titles = page.evaluate("gatescope.gates.plot().axes.map((axis) => axis.title)")
            cohort = study._cohort()
            scale = cohort.gating.gates_of("A")["Box"].shape.axes[0].transform
            return [scale.apply(events[sample][:, cohort.markers.index(t)]) for t in titles]

        def near(name, inside, sample="A"):
            assert counts(study, sample)[name] == pytest.approx(inside.sum(), abs=15), name

        keys.press("r")
        drag(tab, at(tab, 0.2, 0.2), at(tab, 0.6, 0.7))
        name_it(tab, "Box")
        # Two drags, the second before the first is saved.
        drag(tab, at(tab, 0.4, 0.4), at(tab, 0.5, 0.4))
        drag(tab, at(tab, 0.7, 0.4), at(tab, 0.85, 0.4))
        live, _ = label(tab, "Box")
        assert label(saved(tab), "Box") == (live, True)
        x, y = places()
        box = (x > 0.3) & (x < 0.85) & (y > 0.2) & (y < 0.7)
        near("Box", box)

        keys.press("e")
        drag(tab, at(tab, 0.1, 0.5), at(tab, 0.5, 0.9))
        name_it(tab, "Round")
        near("Round", np.hypot(x - 0.3, y - 0.7) < 0.2)

        keys.press("p")
        for corner in ((0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.1)):
            page.mouse.click(*at(tab, *corner))
        name_it(tab, "Half")
        drag(tab, at(tab, 0.5, 0.5), at(tab, 0.1, 0.9))
        saved(tab)
        near("Half", (np.abs(x - 0.5) < 0.4) & (np.abs(y - 0.5) < 0.4))
        page.mouse.click(*at(tab, 0.9, 0.9), button="right")
        saved(tab)
        near("Half", (x > 0.1) & (y > 0.1) & (x + y < 1))

        page.mouse.dblclick(*at(tab, 0.8, 0.55))
        page.wait_for_selector(".canvas[aria-label^='Box']")
        page.get_by_label("Across").select_option("CD56")
        page.wait_for_selector(".canvas[aria-label*='CD56 and']")
        keys.press("q")
        page.mouse.click(*at(tab, 0.5, 0.5))
        name_it(tab, "Dim")
        drag(tab, at(tab, 0.5, 0.5), at(tab, 0.3, 0.4))
        saved(tab)
        x, y = places()
        near("Box/Dim", box & (x < 0.3) & (y > 0.4))
        assert sum(n for g, n in counts(study, "A").items() if g.startswith("Box/")) == live

        page.get_by_label("Tick C").check()
        keys.press("a")
        page.wait_for_selector("dialog.gate-form")
        keys.press("Enter")
        tab.toast("Copied")
        assert (counts(study, "B"), len(counts(study, "C"))) == ({}, 5)

        page.get_by_label("Up", exact=True).select_option("/")
        page.wait_for_selector(".canvas .curve")
        keys.press("g")
        drag(tab, at(tab, 0.6, 0.5), at(tab, 1.02, 0.5))
        name_it(tab, "Bright")
        near("Box/Bright", box & (x > 0.6))
        keys.press("Control+z")
        tab.toast(re.compile("Undone: Drew Bright"))
        assert "Box/Bright" not in counts(study, "A")

        def answer(button, said, fill=lambda form: None):
            tab.press(button)
            form = page.locator("dialog.gate-form")
            form.wait_for()
            fill(form)
            form.locator(".primary").click()
            tab.toast(said)

        def selection_after(key, said):
            keys.press(key)
            tab.toast(said)
            return tab.view["sample"], page.locator(".gate-list .current .link > span").inner_text()

        tab.slow_down(0).open("gates", sample="A", gate="Round")
        answer("Apply to", "Copied Round")
        assert selection_after("u", "Undone: Copied") == ("A", "Round")
        answer("Rename", "Renamed", lambda form: form.get_by_label("Name").fill("Disc"))
        assert selection_after("u", "Undone: Renamed") == ("A", "Round")
        assert selection_after("y", "Redone: Renamed") == ("A", "Disc")
        answer("Change parent", "under Half", lambda f: f.locator("select").select_option("Half"))
        assert selection_after("u", "Undone: Moved") == ("A", "Disc")
        assert selection_after("y", "Redone: Moved") == ("A", "Disc")

        def combinations(form):
            form.get_by_label("Box", exact=True).check()
            form.get_by_label("All combinations").check()

        answer("Boolean", "Made the Boolean", combinations)
        found = counts(study, "A")
        assert found["Half/Box+ Disc+"] + found["Half/Box- Disc+"] == found["Half/Disc"]
        tab.open("gates", sample="A", gate="Box").press("Delete")
        assert re.search("4 gates below it.*4 gates built", page.locator(".removal").inner_text())
