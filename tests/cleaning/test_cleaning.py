import io

import flowio
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from gatescope.cli import gatescope
from gatescope.core import InputError, Study
from gatescope.core.cleaning import stretches as cleaning
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from support.studies import write_faulty_study, write_labels, write_sample


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "study"


@pytest.fixture
def truth(folder):
    return write_faulty_study(folder)


def opened(folder):
    return Cohort.of(StudyFolder(Request(folder)).snapshot())


def ends(folder):
    table = Study.open(folder).clean()
    return table[["first_event", "last_event", "removed"]].to_numpy().tolist()


def test_the_command_stores_nothing_until_it_is_told_to(folder, truth):
    def clean(*options):
        result = CliRunner().invoke(gatescope, ["clean", str(folder), "--format=csv", *options])
        return pd.read_csv(io.StringIO(result.stdout))

    table = clean()
    assert ",".join(table).startswith(
        "sample,first_event,last_event,start_time,end_time,percent,marker,reason"
    )
    assert table.iloc[0, :6].tolist() == ["S1", 800, 1199, 8, 12, 20] and len(table) == 1
    assert not list(folder.glob(".gatescope/decisions/*"))
    removed = [clean(*options)["removed"].item() for options in (["--accept"], [], ["--put-back"])]
    assert removed == [True, True, False]


def test_a_removed_stretch_is_as_if_the_file_lacked_it(folder, truth, tmp_path):
    study = Study.open(folder, sigma=0.3, features=50)
    before = study.gates()
    study.clean(accept=True)
    study.distances()
    cut, (events, labels) = tmp_path / "cut", truth["S1"]
    write_faulty_study(cut)
    kept = np.r_[:800, 1200:2000]
    write_sample(cut / "S1.fcs", events[kept])
    write_labels(cut / "S1.labels.csv", labels[kept])
    (cut / "gatescope.toml").write_bytes((folder / "gatescope.toml").read_bytes())
    other = Study.open(cut, sigma=0.3, features=50)

    expected, gates = other.gates(medians=True), study.gates(medians=True)
    pd.testing.assert_frame_equal(gates[expected.columns], expected)
    assert gates["count_before_cleaning"].tolist() == before["count"].tolist()
    pd.testing.assert_frame_equal(study.distances(), other.distances(), atol=1e-4)
    assert study.tree("S1")["events"].max() == len(kept)
    np.testing.assert_allclose(
        *(s.quantify(hide="S1")["estimate"] for s in (study, other)), atol=0.01
    )
    written = flowio.FlowData(str(study.export("fcs", tmp_path / "out")[0]))
    np.testing.assert_array_equal(written.as_array(preprocess=False)[:, :3], events[kept])
    assert written.text["gatescope_removed_events"] == "800-1199"

    study.clean(put_back=True)
    pd.testing.assert_frame_equal(study.gates(), before)


def test_a_kept_stretch_stays_in_until_it_is_removed_by_name(folder, truth):
    before = Study.open(folder).gates().drop(columns="unsteady_percent")
    assert Study.open(folder).clean(keep=True)["kept"].tolist() == [True]
    Study.open(folder).clean(accept=True)
    Study.open(folder).clean(put_back=True)
    assert ends(folder) == [[800, 1199, False]]
    assert cleaning.waiting_percents(opened(folder)).empty
    pd.testing.assert_frame_equal(Study.open(folder).gates(), before)
    cleaning.remove_stretch(opened(folder), "S1", 900, 1100, instead_of=800)
    assert ends(folder) == [[900, 1100, True]]


def test_stretches_are_changed_added_joined_and_put_back(folder, truth):
    cleaning.remove_stretch(opened(folder), "S1", 900, 950)
    assert ends(folder) == [[800, 1199, False], [900, 950, True]]
    cleaning.remove_stretch(opened(folder), "S1", 940, 1100, instead_of=800)
    assert ends(folder) == [[900, 1100, True]]
    cleaning.remove_stretch(opened(folder), "S1", 1000, 1050, instead_of=900)
    assert ends(folder) == [[1000, 1050, True]]
    cleaning.put_back(opened(folder), ["S1"], 1000)
    assert ends(folder) == [[800, 1199, False]]
    for first, last, words in (
        (0, 1999, "no event left"),
        (5, 2000, "0 to 1,999"),
        (9, 8, "order"),
    ):
        with pytest.raises(InputError, match=words):
            cleaning.remove_stretch(opened(folder), "S1", first, last)


def test_the_stored_counts_are_still_compared_with_all_events(public_data, tmp_path):
    study = Study.open(public_data / "workspaces/flowsom", store=tmp_path, workspace="gating.wsp")
    before, notes = study.gates(), set(study.notes()["note"])
    cleaning.remove_stretch(study._current(), study.samples[0], 0, 4999)
    assert study.gates()["count"].sum() < 0.8 * before["count"].sum()
    (new,) = set(study.notes()["note"]) - notes
    assert "Stretches of the run were removed" in new


def test_the_public_runs_faults_are_found_in_every_panel(public_data, tmp_path):
    table = Study.open(public_data / "acquisition", store=tmp_path).clean()
    assert table.query("sample == 'flowai_Bcells3'")["percent"].sum() < 2
    # Model-labelled: seconds at which each fault has set in, and before which the run is steady.
    for name, bad, steady in (
        ("Bcells1", 27, 18),
        ("Bcells2", 13, 10),
        ("B6_LSK", 80, 60),
        ("macrophages", 16.5, 15.5),
    ):
        own = table[table["sample"].str.contains(name)]
        assert steady < own["start_time"].iloc[-1] < bad and own["percent"][:-1].sum() < 2


def test_a_run_is_checked_although_its_matrix_is_singular(truth, tmp_path):
    spillover = {"SPILLOVER": "2,FL1-A,FL2-A,1,1,1,1"}
    write_sample(tmp_path / "alone" / "S1.fcs", truth["S1"][0], keywords=spillover)
    study = Study.open(tmp_path / "alone")
    assert study.clean(accept=True)[["first_event", "removed"]].values.tolist() == [[800, True]]
    with pytest.raises(InputError, match="singular"):
        study.gates()


def test_a_run_that_is_mostly_unsteady_is_removed_only_when_it_is_named(folder, truth):
    events = truth["S2"][0]
    events[800:1400, 0] += 8
    events[1400:, 2] += 8
    timed = np.column_stack([events, np.arange(2000) / 100])
    write_sample(folder / "S2.fcs", timed, ["CD3", "CD19", "CD56", "Time"])
    study = Study.open(folder)
    assert study.clean(accept=True)["removed"].tolist() == [True, False]
    assert study.clean(samples="S2", accept=True)["removed"].tolist() == [True]


def test_a_clock_in_two_words_is_read_as_one(public_data, tmp_path):
    study = Study.open(public_data / "reports" / "two-time-words", store=tmp_path)
    (row,) = study.clean().itertuples()
    assert row.reason.startswith("Clog") and row.end_time - row.start_time > 9e6
