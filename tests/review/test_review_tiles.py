"""The pages' tiles, without a browser, on studies that allow little."""

import pandas as pd
import pytest

from gatescope.components.page import Press, View
from gatescope.components.review import page as review
from gatescope.components.review.queue import queue
from gatescope.components.shell.actions import find_action, perform
from gatescope.components.shifts import page as shifts
from gatescope.components.workbench import OpenStudy
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.cohort.results import Pending
from gatescope.core.errors import CannotAnswer
from gatescope.core.review.judging import give_verdict, verdicts
from gatescope.core.review.tables import check_table, flagged_gates
from support.review import NK, B, make_sample, regated, write_study


def opened(folder, *, compute=True, **options):
    request = Request(folder, None, {"transform": "none", **options}, "cpu", None, False)
    return Cohort.of(StudyFolder(request, compute=compute).snapshot())


def answers(cohort, **view):
    """For each tile that needs no embedding, why it cannot answer; empty where it can."""
    found = {}
    for page in (review.PAGE, shifts.PAGE):
        for tile in page.tiles:
            try:
                if tile.name not in ("map", "heatmap"):
                    result = tile.render(cohort, View(view))
                    getattr(result, "data", lambda: None)()
            except CannotAnswer as reason:
                found[f"{page.name}/{tile.name}"] = str(reason)
    return found


@pytest.fixture
def folder(tmp_path):
    samples = [make_sample(seed) for seed in range(5)]
    samples[1] = regated(samples[1], {NK: False})
    samples[4] = regated(
        samples[4], {B: samples[4].membership[B] & (samples[4].events[:, 4] < 0.7)}
    )
    return write_study(tmp_path, samples)


@pytest.mark.parametrize("markers", [None, ["CD19"]])
def test_a_missing_gate_has_evidence_but_no_histograms(folder, markers):
    found = answers(opened(folder, markers=markers), sample="S2", gate="NK")
    assert "review/events" not in found and "review/gate" not in found
    assert "holds no events in S2" in found["review/histograms"]


def test_the_histograms_numbers_are_their_curves(folder):
    table = (
        review.PAGE.tile("histograms").render(opened(folder), View(sample="S1", gate="B")).data()
    )
    curves = table.groupby(["marker", "events_of"])["share_of_events"].sum()
    assert len(curves) == 8 and curves.to_numpy() == pytest.approx(1)
    events = pd.read_csv(folder / "S1.csv").query("label == 'B'")
    for marker, own in table[table["events_of"] == "S1"].groupby("marker"):
        mean = own["value"] @ own["share_of_events"]
        assert mean == pytest.approx(events[marker].mean(), abs=0.005)


def test_one_sample_is_too_few_but_its_gates_can_be_compared(tmp_path):
    cohort = opened(write_study(tmp_path, [make_sample(0)]))
    found = answers(cohort, second="sample:S1", first_gate="B", second_gate="NK")
    assert "Too few samples" in found["review/gate"] and "Too few samples" in found["shifts/found"]
    assert "shifts/histograms" not in found


def test_the_queue_stays_open_while_a_rejection_is_scored(folder):
    before = flagged_gates(opened(folder))
    give_verdict(opened(folder), "S5", "B", "rejected")
    server = opened(folder, compute=False)
    with pytest.raises(Pending):
        check_table(server)
    assert flagged_gates(server) == before
    found = queue(server, View())
    assert found.view(found.current) == {"sample": "S2", "gate": "NK"}


def test_a_redrawn_gate_returns_to_the_queue_as_stale(folder):
    give_verdict(opened(folder), "S5", "B", "accepted")
    cohort, view = opened(write_study(folder, map(make_sample, range(5)))), View(show="stale")
    found = queue(cohort, view)
    assert [found.view(rank) for rank in found.listed] == [{"sample": "S5", "gate": "B"}]
    assert "That verdict no longer counts" in str(review.PAGE.tile("gate").render(cohort, view))


def test_trusting_a_sample_saves_the_setting_and_can_be_taken_back(folder):
    def press(trusted, *argument):
        cohort = opened(folder, trusted_samples=trusted)
        outcome = review.PAGE.actions["trust"].run(cohort, Press(View({}), list(argument), {}))
        return outcome.settings["trusted_samples"]

    assert press(["S1"], "S3", True) == ["S1", "S3"]
    assert press(["S1", "S3"], "S1", False) == ["S3"]
    assert press(["S1", "S3"], "", False) == []


def test_a_press_that_comes_late_or_twice_changes_only_what_it_saw(folder):
    study = OpenStudy(Request(folder, None, {"transform": "none"}), folder, lambda progress: None)

    def press(step_id, action, **argument):
        pressed = Press(View(page="review"), argument, {}, step_id)
        return perform(find_action("review", action), study, pressed)["message"]

    gate = {"sample": "S5", "gate": "B"}
    seen = {**gate, "events": opened(folder).gating.fingerprint("S5", "B"), "follows": []}
    for step_id, verdict in (("1", "accepted"), ("2", "rejected"), ("1", "accepted")):
        press(step_id, "verdict", verdict=verdict, **seen)
    press("3", "note", note="from one tab", replaces="", **gate)
    press("4", "note", note="from another", replaces="", **gate)
    saved = verdicts(opened(folder))["S5", "B"]
    assert (saved.verdict, saved.note) == ("rejected", "from one tab from another")

    study.save({"seed": 5})
    setting = study.snapshot().log()[-1].step_id
    press("5", "note", note="", replaces=saved.note, **gate)
    with pytest.raises(CannotAnswer, match="Something else was changed"):
        press("6", "undo", redo=False, step=setting)
    write_study(folder, map(make_sample, range(5)))
    with pytest.raises(CannotAnswer, match="has changed since the key was pressed"):
        press("7", "verdict", verdict="accepted", **seen)
    assert [one.step_id for one in study.snapshot().log()] == [*"1234", setting, "5"]
