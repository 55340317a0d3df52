"""A store with every kind of decision opens whole.

The fixtures are simulated, and stand for what users have stored: never write them again.
"""

import shutil
from pathlib import Path

import flowio
import numpy as np
import pytest

from gatescope.core import Study
from gatescope.core.adapt import chosen_template, locked_gates
from gatescope.core.compare.question import kept_questions
from gatescope.core.store.decisions import VALUES
from support.studies import draw, write_sample

FORMAT_2, FORMAT_3 = (Path(__file__).parents[1] / "fixtures" / f"format-{n}" for n in (2, 3))


def test_a_study_of_format_2_opens_whole(tmp_path):
    shutil.copytree(FORMAT_2, tmp_path / "old")
    study = Study.open(tmp_path / "old/study", store=tmp_path / "old/store", strict=True)
    cohort, table = study._cohort(), study.gates(medians=True).set_index(["sample", "population"])
    cd3, cd19 = (
        {
            n: flowio.FlowData(str(FORMAT_2 / f"study/S{n}.fcs")).as_array()[:, at]
            for n in range(1, 7)
        }
        for at in (0, 1)
    )
    assert {decision.kind for decision in cohort.decisions.history} == set(VALUES) - {
        "template",
        "lock",
        "threshold",
        "sign-off",
        "discovery",
        "reference",
        "setting",
    }
    assert (
        table["count"].to_dict()
        == {
            ("S1", "T"): (cd3[1] >= 3).sum(),  # a polygon on a logicle axis
            ("S1", "T/bright"): ((cd3[1] >= 3) & (cd19[1] >= 0)).sum(),  # drawn
            ("S1", "B"): (cd19[1] >= 1.5).sum(),
            ("S2", "T"): (cd3[2] >= 1.5).sum(),
            ("S2", "B"): (cd19[2] >= 1.5).sum(),  # renamed, and matched in the settings
            ("S3", "T"): (cd3[3] >= 1.5).sum(),  # restored, while its B stays deleted
            ("S4", "T"): (cd3[4] >= 2.5).sum(),  # automatic
            ("S4", "B"): 30,  # saved events
            ("S5", "T"): (cd3[5] >= 1.5).sum(),  # deleted, undone, redone and undone
            ("S5", "B"): (cd19[5] >= 1.5).sum(),
            ("S5", "Odd"): 25,  # an accepted node
            ("S6", "T"): (cd3[6][100:] >= 1.5).sum(),  # after a removed stretch
            ("S6", "B"): (cd19[6][100:] >= 1.5).sum(),
        }
    )
    assert cohort.gating.unconfirmed == {("S5", "Odd")}
    assert study.verdicts().drop(columns="time").to_numpy().tolist() == [
        ["S4", "T", "accepted", False, "Seen"]
    ]
    stretches = study.clean(samples="S6")[["first_event", "last_event", "removed", "kept"]]
    assert stretches.to_numpy().tolist() == [[0, 99, True, False], [150, 179, False, True]]
    assert "".join(cohort.sheet["group"]) == "yxyxyx"
    assert [question.by for question in kept_questions(cohort)] == ["group"]
    # Before the saved normalisation, these are 0.062 and 0.540.
    medians = table.loc[[("S1", "T"), ("S5", "T")], "normalised median CD56"]
    assert medians.tolist() == pytest.approx([0.330110, 0.254722], abs=1e-4)


def test_decisions_of_format_2_are_tied_to_the_events_that_their_files_hold(tmp_path):
    shutil.copytree(FORMAT_2, tmp_path / "old")
    folder, log = tmp_path / "old/study", tmp_path / "old/store/decisions/decisions.json"
    study = Study.open(folder, store=tmp_path / "old/store")
    before = study.gates().query("sample == 'S1'")["count"].tolist()
    assert log.read_bytes() == (FORMAT_2 / "store/decisions/decisions.json").read_bytes()
    (folder / "S1.fcs").rename(folder / "first.fcs")
    write_sample(folder / "S5.fcs", draw(77, 300)[0])
    assert study.gates().query("sample == 'first'")["count"].tolist() == before
    stale = study.history().query("stale != ''").set_index("kind")["stale"]
    assert list(stale.index) == ["node", "sheet", "normalisation"] and stale.str.match("S5:").all()
    assert study.undo() == "Normalised the values" and '"format": 3' in log.read_text()
    assert study.gates().query("sample == 'first'")["count"].tolist() == before


def test_a_study_of_format_3_opens_whole(tmp_path):
    shutil.copytree(FORMAT_3, tmp_path / "old")
    study = Study.open(tmp_path / "old/study", store=tmp_path / "old/store", strict=True)
    cohort, table = study._cohort(), study.gates(medians=True).set_index(["sample", "population"])
    assert {decision.kind for decision in cohort.decisions.history} == set(VALUES)
    for name in study.samples:
        raw = flowio.FlowData(str(FORMAT_3 / f"study/{name}.fcs")).as_array()[:, :2]
        kept = np.delete(raw, range(400, 608) if name == "x0" else [], axis=0)
        cd3 = (kept @ np.linalg.inv([[1, 0.4], [0.5, 1]]))[:, 0]
        assert table["count"][name, "T"] == (cd3 >= (3 if name == "x1" else 1.5)).sum()
    raw = flowio.FlowData(str(FORMAT_3 / "study/y1.fcs")).as_array()
    either = (raw[:, :2] @ np.linalg.inv([[1, 0.4], [0.5, 1]]) >= 1.5).any(axis=1)
    # It was confirmed while Wide ended at 0.5, and the history below has no stale step.
    assert table["count"]["y1", "Wide/Either"] == (either & (raw[:, 2] < 0.52)).sum()
    cd3 = (raw[:, :2] @ np.linalg.inv([[1, 0.4], [0.5, 1]]))[raw[:, 2] < 0.52, 0]
    assert table["count"]["y1", "Wide/CD3+"] == 208 == pytest.approx((cd3 >= 1.5).sum(), abs=3)
    assert table["count"]["y0", "Odd"] == 25 and cohort.gating.rejected == {("x2", "B")}
    assert table["normalised median CD3"]["x2", "T"] == pytest.approx(4.658832, abs=1e-4)
    assert "".join(cohort.sheet["arm"]) == "abbaab" and cohort.settings.trusted_samples == ("y1",)
    assert [question.by for question in kept_questions(cohort)] == ["arm"]
    (own,) = study.threshold().query("sample == 'y2'")["threshold"]
    raw = flowio.FlowData(str(FORMAT_3 / "study/y2.fcs")).as_array()
    assert (
        own == pytest.approx(np.percentile(raw[:, 2], 90))
        and table["count"]["y2", "Top"] == len(raw) // 10
    )
    assert study.sign_off()[["sample", "signed"]].to_numpy().tolist() == [["x0", True]]
    assert locked_gates(cohort) == {"B"}
    assert chosen_template(cohort) == tmp_path / "old/study/gates.xml"
    history = study.history()
    assert set(history["author"]) == {"gatescope tests"} and not history["stale"].any()
    assert study.undo(redo=True) == "Deleted T in y2"
