"""Normalising a study: what is proposed, accepted, refused and written."""

import flowio
import numpy as np
import pandas as pd
import pytest

from gatescope.components.normalise.page import normalisation
from gatescope.core import InputError, Study, write_demo
from support.studies import draw, notes_of, write_labels, write_sample

SPILLOVER = {"$SPILLOVER": "2,FL1-A,FL2-A,1,0.2,0.1,1"}
MATRIX = np.array([[1, 0.2, 0], [0.1, 1, 0], [0, 0, 1]])


def add_batch(folder, batch, gain, groups="ab" * 2, brighter=0):
    """Samples whose T cells have ``gain`` times their CD3, and ``brighter`` more in group b."""
    sheet = folder / "samples.csv"
    rows = [sheet.read_text() if sheet.exists() else "sample,batch,group,control\n"]
    for n, group in enumerate(groups):
        events, labels = draw(10 * ord(batch) + n, 900)
        events[labels == "T", 0] += 3 * (gain - 1) + brighter * (group == "b")
        write_sample(folder / f"{batch}{n}.fcs", events @ MATRIX, keywords=SPILLOVER)
        write_labels(folder / f"{batch}{n}.labels.csv", labels)
        rows.append(f"{batch}{n},{batch},{group},{'no' if n else 'yes'}\n")
    sheet.write_text("".join(rows))
    if not (folder / "gatescope.toml").exists():
        (folder / "gatescope.toml").write_text('transform = "none"\n')


def medians_of(study, population, marker):
    """Each sample's, from the column of normalised values or that of the others."""
    table = study.gates(medians=True).query("population == @population").set_index("sample")
    return table.filter(regex=f"median {marker}$").max(axis=1)


def cd3(study):
    """The median CD3 of each batch's T cells."""
    return medians_of(study, "T", "CD3").groupby(lambda sample: sample[0]).mean()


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
    kept = "by batch, keeping group and control"
    assert (new.text["gatescope_normalised"], new.text["gatescope_batch"]) == (kept, "y")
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
    with pytest.raises(InputError, match=r"(?s)confounded with group.*`keep=none`"):
        study.normalise("batch", accept=True)
    study.sheet(group={"x1": "NA", "y1": "NA"})  # Samples without a group link nothing.
    with pytest.raises(InputError, match="confounded with group"):
        study.normalise("batch", keep="control", accept=True)
    assert np.ptp(cd3(study)) > 1.4
    for options in ({"anchors": "control=yes"}, {"keep": "none"}):
        study.normalise("batch", accept=True, **options)
        assert np.ptp(cd3(study)) < 0.2


def test_a_group_that_one_batch_has_more_of_is_kept_without_being_named(tmp_path):
    add_batch(tmp_path, "x", 1, "aaab", brighter=1)
    add_batch(tmp_path, "y", 1.5, "abbb", brighter=1)
    study = Study.open(tmp_path)
    study.normalise("batch", accept=True)
    medians = medians_of(study, "T", "CD3")
    expected = np.array([group == "b" for group in "aaababbb"], float)
    np.testing.assert_allclose(medians - medians.iloc[0], expected, atol=0.2)


def test_what_describes_one_patient_or_the_runs_is_no_reason_to_refuse(folder):
    study, names = Study.open(folder), [f"{batch}{n}" for batch in "xy" for n in range(4)]
    columns = {"donor": "AABBCCDD", "age": "33557799", "cage": "11223344", "lot": "11112222"}
    study.sheet(**{title: dict(zip(names, own, strict=True)) for title, own in columns.items()})
    study.normalise("batch", accept=True)
    assert np.ptp(cd3(study)) < 0.1


def test_a_sample_alone_in_its_batch_stays_as_it_is(folder):
    add_batch(folder, "z", 0.7, "a")
    study = Study.open(folder)
    before = medians_of(study, "T", "CD3")
    study.normalise("batch", accept=True)
    assert "z0: It is alone in its batch" in notes_of(study, "skipped")
    assert medians_of(study, "T", "CD3")["z0"] == before["z0"]
    assert "in 8 of 9 samples" in next(normalisation(study._cohort())).text


def test_a_marker_that_is_constant_in_a_batch_is_left_out_and_said_to_be(folder):
    (folder / "samples.csv").write_text("sample,batch\n")
    for n, name in enumerate(f"{batch}{run}" for batch in "xyz" for run in range(4)):
        events, labels = draw(n, 900)
        events[:, 2] *= name[0] != "z"
        write_sample(folder / f"{name}.fcs", events)
        write_labels(folder / f"{name}.labels.csv", labels)
        with (folder / "samples.csv").open("a") as sheet:
            sheet.write(f"{name},{name[0]}\n")
    study = Study.open(folder)
    before = {marker: medians_of(study, "T", marker) for marker in ("CD3", "CD56")}
    study.normalise("batch", accept=True)
    assert "z0, z1, z2, z3: Not normalised in CD56" in notes_of(study, "warning")
    assert not medians_of(study, "T", "CD56")[-4:].any()
    for marker, medians in before.items():
        np.testing.assert_allclose(medians_of(study, "T", marker), medians, atol=0.1)


def test_after_a_change_of_matrix_nothing_claims_to_be_normalised(folder):
    Study.open(folder).normalise("batch", accept=True)
    settings = (folder / "gatescope.toml").read_text()
    other = 'source = "new", detectors = ["FL1-A", "FL2-A"], matrix = [[1, 0.25], [0.1, 1]]'
    (folder / "gatescope.toml").write_text(f"compensation = {{ {other} }}\n{settings}")
    study = Study.open(folder)
    assert next(normalisation(study._cohort())).text == "The values are not normalised."
    with pytest.raises(InputError, match="no normalisation is in use"):
        study.normalise()
    assert "is not in use" in notes_of(study, "warning")
    assert "are normalised" not in notes_of(study, "info")
    (folder / "gatescope.toml").write_text(settings)
    assert Study.open(folder).normalise().attrs["accepted"]


@pytest.mark.parametrize(
    ("form", "anchors", "marker"),
    [("two-anchor-specimens", "control=yes", "CD4"), ("anchor-lacks-marker", "anchor=yes", "CD19")],
)
def test_the_patients_agree_across_batches(public_data, tmp_path, form, anchors, marker):
    study = Study.open(public_data / "reports" / form, store=tmp_path)

    def spread():
        """Between the batches, of the log median of the patients' brightest population."""
        table = study.gates(medians=True)
        table = table[table["sample"].str.startswith("P")]
        medians = table.filter(regex=f"median {marker}$").iloc[:, 0].groupby(table["sample"]).max()
        return np.ptp(np.log(medians).groupby(medians.index.str[1]).mean())

    assert spread() > 0.5
    study.normalise("batch", anchors=anchors, accept=True)
    assert spread() < 0.12


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "is missing"),
        ({"by": "group"}, "may be biology"),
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


def test_the_control_donor_anchors_the_batches_unasked(public_data, tmp_path):
    """cycombinepy leaves 0.56 of the gap between its runs."""
    study = Study.open(public_data / "cohorts" / "batches", store=tmp_path)
    whole = study.normalise("batch").iloc[0]
    assert whole["replicates_left"] < 0.56 and whole["donors_kept"] > 0.96


def test_normalising_does_not_harm_the_proportions_of_a_hidden_batch(public_data, tmp_path):
    """Their error is 1.84 points on the values as they were acquired."""
    study = Study.open(public_data / "cohorts" / "cytof", store=tmp_path, transform="asinh:5")
    study.normalise("batch", accept=True)
    assert study.evaluate(hold_out="batch", methods=["auto"])["percentage_points"][0] < 1.84
