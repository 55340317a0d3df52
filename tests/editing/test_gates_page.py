"""The Gates page's proposals and repairs, through its tiles and actions."""

import json
import shutil

import pytest

from gatescope.components.page import Press, View
from gatescope.components.shell.actions import find_action, perform
from gatescope.components.shell.menu import PAGES
from gatescope.components.workbench import OpenStudy
from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.cohort.loading.folder import Request
from gatescope.core.store.cache import digest
from support import workspaces as xml
from support.editor import counts
from support.studies import draw, write_sample, write_study


class Visit:
    """A page without a browser, in a study that computes what it lacks."""

    def __init__(self, folder, **view):
        self.study, self.view = OpenStudy(Request(folder), folder.parent, lambda _: None), view

    def tile(self, name, page="gates"):
        tile = PAGES[page].tile(name)
        return tile.render(self.study.cohort(View()), tile.own_view(self.view))

    def data(self, tile, name):
        return json.loads(getattr(self.tile(tile), f"data-{name}"))

    def press(self, action, argument=None, **fields):
        outcome = perform(
            find_action("gates", action),
            self.study,
            Press(View(self.view, page="gates"), argument, fields),
        )
        self.view = {k: v for k, v in (self.view | outcome["view"]).items() if v is not None}
        return outcome["message"]

    def move(self, gate, **changes):
        plot = self.data("editor", "plot")
        shape = next(one["shape"] for one in plot["gates"] if one["gate"] == gate) | changes
        on_plot = {key: plot[key] for key in ("sample", "parent", "scales", "view")}
        return self.press("move", on_plot | {"shapes": {gate: shape}})


@pytest.fixture
def folder(tmp_path):
    """S1 to S4 have the gates T and T/dim, and S5 and S6 none. Also returns the true labels."""
    folder, labels = tmp_path / "study", {}
    for n in range(1, 7):
        events, labels[f"S{n}"] = draw(n, 500)
        write_sample(folder / f"S{n}.fcs", events)
    scales = [xml.scale(f"FL{n}-A", minRange=-2, maxRange=6) for n in (1, 2, 3)]
    dim = xml.population("dim", xml.box(("FL3-A", None, 1.5)))
    gate = xml.population("T", xml.box(("FL1-A", 1.5, 5), ("FL2-A", -1.5, 1.5)), dim)
    samples = [
        xml.sample(gate, name=f"S{n}.fcs", identifier=n, scales=scales) for n in (1, 2, 3, 4)
    ]
    xml.saved(folder / "gates.wsp", xml.flowjo(*samples))
    (folder / "gatescope.toml").write_text('transform = "none"\n', encoding="utf-8")
    return folder, labels


def test_proposals_change_nothing_until_one_is_corrected_confirmed_or_all_are_accepted(folder):
    folder, labels = folder
    study, visit = Study.open(folder), Visit(folder, adapt="1", order="confidence", sample="S5")
    cards = visit.data("grid", "grid")["cards"]
    assert {card["sample"] for card in cards[:2]} == {"S5", "S6"}
    assert cards[0]["confidence"] <= cards[1]["confidence"] and "Modelled on S" in cards[0]["hint"]
    (shown,) = visit.data("editor", "plot")["gates"]
    assert shown["proposed"] and shown["count"] == (labels["S5"] == "T").sum()
    assert counts(study, "S5") == {}

    visit.move("T", low=[5 / 8, 0.1])
    assert study._cohort().gating.origins("S5") == {"T": "edited", "T/dim": "automatic"}
    assert 0.3 < counts(study, "S5")["T"] / shown["count"] < 0.7
    visit.press("undo")
    assert counts(study, "S5") == {}

    visit.press("confirm", {"sample": "S5", "gate": "T", "view": visit.view})
    visit.press("accept-all", ["S5", "S6"])
    assert study._cohort().gating.unconfirmed == {("S5", "T/dim"), ("S6", "T"), ("S6", "T/dim")}
    assert counts(study, "S6")["T"] == (labels["S6"] == "T").sum() and "adapt" not in visit.view
    visit.press("undo")
    assert counts(study, "S6") == {} and "S5" in study._cohort().references


def test_another_study_is_a_template_for_one_without_gates(folder, tmp_path):
    folder, labels = folder
    shutil.copytree(folder, tmp_path / "new", ignore=shutil.ignore_patterns("*.wsp", "S[1-4].fcs"))
    visit = Visit(tmp_path / "new", adapt="1", sample="S6")
    with pytest.raises(InputError, match="no such file"):
        visit.press("template", template="other")
    visit.press("template", template="study")
    (shown,) = visit.data("editor", "plot")["gates"]
    assert (shown["gate"], shown["count"]) == ("T", (labels["S6"] == "T").sum())
    assert Study.open(tmp_path / "new").gates().empty
    visit.move("T", low=[0.45, 0.05])
    assert set(Study.open(tmp_path / "new").gates()["sample"]) == {"S6"}


def test_gates_that_are_learnt_from_labels_can_be_corrected(tmp_path):
    labels = write_study(tmp_path / "study", ungated=1)["S4"][1]
    visit = Visit(tmp_path / "study", adapt="1", sample="S4", gate="T")
    shown = next(g for g in visit.data("editor", "plot")["gates"] if g["gate"].endswith("T"))
    assert shown["count"] == pytest.approx((labels == "T").sum(), abs=3)
    assert visit.move(shown["gate"]).startswith("Moved T in S4")


def test_review_shows_a_repair_with_its_counts_and_saves_only_what_it_showed(folder):
    folder, labels = folder
    study = Study.open(folder)
    study.edit("T", "S2", bounds={"CD3": (3, 5), "CD19": (-1.5, 1.5)})
    cut, whole = counts(study, "S2")["T"], (labels["S2"] == "T").sum()
    visit = Visit(folder, sample="S2", gate="T", repair=digest("S2", "T"))
    chart = visit.tile("repair", "review")
    titles = [note["text"] for note in chart.figure["layout"]["annotations"]]
    assert titles == [f"Now: {cut} events", f"After: {whole} events"]
    shown = json.loads(getattr(chart.caption.children[1], "data-argument"))
    with pytest.raises(CannotAnswer, match="have changed"):
        visit.press("repair", shown | {"proposal": "another"})
    assert visit.press("repair", shown) == "Repaired T in S2."
    assert counts(study, "S2")["T"] == whole


def test_many_edits_leave_few_previews_and_all_can_be_undone(folder):
    folder, _ = folder
    study, visit, sizes = Study.open(folder), Visit(folder, sample="S1"), []
    for low in (0.55, 0.6, 0.63, 0.66, 0.7):
        sizes.append(counts(study)["T"])
        visit.move("T", low=[low, 0.1])
    assert len(list(folder.glob(".gatescope/cache/*/*.gated/*"))) == 6 + 2
    for size in reversed(sizes):
        visit.press("undo")
        assert visit.data("editor", "plot")["gates"][0]["count"] == size
