"""Normalising a study: what is proposed, accepted, refused and written."""

import flowio
import numpy as np
import pandas as pd
import pytest

from gatescope.core import InputError, Study, write_demo
from support.studies import draw, notes_of, write_labels, write_sample

SPILLOVER = {"$SPILLOVER": "2,FL1-A,FL2-A,1,0.2,0.1,1"}
MATRIX = np.array([[1, 0.2, 0], [0.1, 1, 0], [0, 0, 1]])


def add_batch(folder, batch, gain, groups="ab" * 2):
    """Four samples whose T cells have ``gain`` times their CD3."""
    sheet = folder / "samples.csv"
    rows = [sheet.read_text() if sheet.exists() else "sample,batch,group,control\n"]
    for n, group in enumerate(groups):
        events, labels = draw(10 * ord(batch) + n, 900)
        events[labels == "T", 0] += 3 * (gain - 1)
        write_sample(folder / f"{batch}{n}.fcs", events @ MATRIX, keywords=SPILLOVER)
        write_labels(folder / f"{batch}{n}.labels.csv", labels)
        rows.append(f"{batch}{n},{batch},{group},{'no' if n else 'yes'}\n")
    sheet.write_text("".join(rows))
    if not (folder / "gatescope.toml").exists():
        (folder / "gatescope.toml").write_text('transform = "none"\n')


def cd3(study):
    """The median CD3 of each batch's T cells."""
    table = study.gates(medians=True).query("population == 'T'")
    return table.filter(like="CD3").iloc[:, 0].groupby(table["sample"].str[0]).mean()


@pytest.fixture
def folder(tmp_path):
    add_batch(tmp_path / "study", "x", 1)
    add_batch(tmp_path / "study", "y", 1.5)
    return tmp_path / "study"


def test_only_accepting_changes_the_medians_never_a_count_and_undo_goes_back(folder):
    study = Study.open(folder)
    before, counts = cd3(study), study.gates()
    table = study.normalise("Batch", keep="group").set_index("marker")
    assert table.loc["CD3", "batch_left"] < 0.8 and table.index[1] == "CD3"
    pd.testing.assert_series_equal(cd3(Study.open(folder)), before)
    study.normalise("batch", keep="group", accept=True)
    again = Study.open(folder)
    assert np.ptp(before) > 1.4 and np.ptp(cd3(again)) < 0.1
    pd.testing.assert_frame_equal(again.gates(), counts)
    assert "normalised by batch, keeping group" in notes_of(again, "info")
    pd.testing.assert_frame_equal(again.normalise().set_index("marker"), table)
    assert again.normalise("batch", keep="group").attrs["accepted"]
    again.normalise(undo=True)
    pd.testing.assert_series_equal(cd3(study), before)


def test_a_later_batch_moves_onto_the_earlier_ones_which_stay(folder):
    study = Study.open(folder)
    study.normalise("batch", anchors="control=yes", accept=True)
    earlier = study.gates(medians=True)
    add_batch(folder, "z", 0.7)
    assert "z0, z1, z2, z3: Not normalised" in notes_of(study, "warning")
    study.normalise("batch", anchors="control=yes", accept=True)
    pd.testing.assert_frame_equal(study.gates(medians=True)[: len(earlier)], earlier)
    assert np.ptp(cd3(study)) < 0.2 and "Not normalised" not in notes_of(study, "warning")


def test_the_files_compensate_to_the_normalised_values_and_say_so(folder, tmp_path):
    study = Study.open(folder)
    study.normalise("batch", output=tmp_path / "out", accept=True)
    old, new = (flowio.FlowData(str(place / "y1.fcs")) for place in (folder, tmp_path / "out"))
    assert (new.pnn_labels, new.event_count) == (old.pnn_labels, old.event_count)
    assert (new.text["gatescope_normalised"], new.text["gatescope_batch"]) == ("by batch", "y")
    assert new.text["spillover"] == old.text["spillover"]
    t_cells = pd.read_csv(folder / "y1.labels.csv")["label"] == "T"
    written = np.median((new.as_array() @ np.linalg.inv(MATRIX))[t_cells, 0])
    table = study.gates(medians=True).query("population == 'T' and sample == 'y1'")
    assert written == pytest.approx(table.filter(like="CD3").iloc[0, 0], abs=1e-4)


def test_a_confounded_batch_is_refused_with_its_table_unless_anchors_link_it(tmp_path):
    add_batch(tmp_path, "x", 1, "aaaa")
    add_batch(tmp_path, "y", 1.5, "bbbb")
    study = Study.open(tmp_path)
    with pytest.raises(InputError, match=r"(?s)confounded with group.*x +4 +0.*y +0 +4"):
        study.normalise("batch", keep="group", accept=True)
    study.normalise("batch", keep="group", anchors="control=yes", accept=True)
    assert np.ptp(cd3(study)) < 0.2
    study.normalise("batch")
    assert "group differs only between the batches" in notes_of(study, "warning")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "is missing"),
        ({"by": "centre"}, "does not name one column"),
        ({"by": "batch", "anchors": "control"}, "is not COLUMN=VALUE"),
        ({"by": "batch", "anchors": "control=maybe"}, "value of control"),
        ({"by": "batch", "anchors": "batch=x"}, "fewer than two batches"),
        ({"by": "batch", "undo": True}, "no other option"),
    ],
)
def test_what_cannot_be_meant_is_refused(folder, options, cause):
    with pytest.raises(InputError, match=cause):
        Study.open(folder).normalise(**options)


def test_a_lost_file_of_curves_is_reported_and_the_study_opens(folder):
    Study.open(folder).normalise("batch", accept=True)
    next(folder.rglob("normalisations/*.json")).write_text("{")
    study = Study.open(folder)
    assert np.ptp(cd3(study)) > 1.4 and "missing or damaged" in notes_of(study, "skipped")


def test_the_demos_cd44_shift_goes_and_the_other_markers_stay(tmp_path):
    write_demo(tmp_path / "demo", samples=12, events=2000)
    study = Study.open(tmp_path / "demo")
    before = study.gates(medians=True)
    assert study.shifts()["marker"][0] == "CD44"
    table = study.normalise("date", accept=True)
    assert table["marker"][1] == "CD44" and table["batch_left"][1] < 0.2
    after, large = study.gates(medians=True), before["count"] > 50
    assert "CD44" not in set(study.shifts()["marker"])
    ratios = (after.filter(like="CD45") / before.filter(like="CD45").to_numpy())[large]
    assert np.abs(np.log(ratios)).median().max() < 0.05
