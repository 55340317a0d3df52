"""What a person does on the pages is also a method of `Study`."""

import pytest

from gatescope.core import InputError, Study
from support.studies import range_gates, write_study


@pytest.fixture
def study(tmp_path):
    write_study(tmp_path, samples=4)
    for labels in tmp_path.glob("*.labels.csv"):
        labels.unlink()
    gates = [("T", None, "FL1-A", 1.5, 9), ("Dim", "T", "FL2-A", -9, 0)]
    range_gates(tmp_path / "gates.xml", gates)
    return Study.open(tmp_path)


def test_verdicts_are_given_as_one_step_and_refused_whole(study):
    table = study.judge("dim", ["S1", "S2"], "rejected", note="Too wide")
    assert table[["sample", "population", "verdict", "note"]].to_numpy().tolist() == [
        [sample, "T/Dim", "rejected", "Too wide"] for sample in ("S1", "S2")
    ]
    for wrong in (("B", "S3", "accepted"), ("T", ["S3", "S9"], "accepted"), ("T", "S3", "good")):
        with pytest.raises(InputError):
            study.judge(*wrong)
    assert study.undo() and study.verdicts().empty


def test_a_verdict_lapses_when_the_parent_moves_events_in_or_out(study):
    study.judge("Dim", ["S1", "S2"], "accepted")
    study.edit("T", "S1", bounds={"CD3": (3, 9)})
    assert study.verdicts()["stale"].tolist() == [True, False]


def test_a_group_is_chosen_by_the_sheet_as_it_was_filled_in(study, tmp_path):
    (tmp_path / "samples.csv").write_text("sample,arm\nS1,a\nS2,a\nS3,b\nS4,b\n")
    sheet = study.sheet(arm={"S2": "b"}, dose={"S1": 5, "S3": 5})
    assert sheet.to_numpy().tolist()[:2] == [["S1", "a", "5"], ["S2", "b", ""]]
    assert Study.open(tmp_path, group="arm=b").samples == ["S2", "S3", "S4"]
    assert Study.open(tmp_path, group="dose=5").samples == ["S1", "S3"]


def test_edits_do_not_pile_embeddings_up(study, tmp_path):
    before = study.distances()
    for low in (2, 2.5, 2.7, 2.9, 3.1, 3.3):
        study.edit("T", "S1", bounds={"CD3": (low, 9)})
        study.distances()
    assert len(list(tmp_path.glob(".gatescope/**/*.embedded/*"))) == 3 + 4
    study.edit("T", "S1", restore=True)
    assert study.distances()["distance"].tolist() == pytest.approx(before["distance"], abs=1e-5)
