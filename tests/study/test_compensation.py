"""Looking at the compensation and choosing another matrix, against NumPy's own solution."""

import io
import tomllib

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from gatescope.cli import gatescope
from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.study.cohort import Cohort
from gatescope.core.study.loading.folder import Request, StudyFolder
from gatescope.core.study.provenance import settings_text
from support import workspaces as wsp
from support.spillover import DETECTORS, TRUE, WRONG, write_spilled_study
from support.studies import notes_of


def b_cells(events, matrix):
    return int(((events @ np.linalg.inv(matrix))[:, 1] >= 1000).sum())


def counts(study, gate):
    table = study.gates()
    return table["count"][table["population"] == gate].tolist()


def square(table):
    return table.pivot(index="dye", columns="detector", values="spillover")


@pytest.fixture
def events(tmp_path):
    pd.DataFrame(TRUE, DETECTORS, DETECTORS).to_csv(tmp_path / "true.csv")
    return write_spilled_study(tmp_path)


def test_the_matrix_in_use_and_the_pairs_that_it_gets_wrong(tmp_path, events):
    study = Study.open(tmp_path)
    assert study.compensation().values[:, :3].tolist() == [[s, "the FCS file", 1] for s in events]
    assert_allclose(square(study.compensation(show="matrices")), WRONG)
    pairs = study.compensation(show="pairs")[["dye", "detector", "looks"]]
    wrong = {("CD3", "CD19", "under-compensated"), ("CD19", "CD56", "over-compensated")}
    assert set(pairs.itertuples(index=False)) >= wrong
    assert study.compensation(show="pairs", single_stains=True).empty
    assert_allclose(
        square(study.compensation(show="matrices", single_stains=True)), TRUE, atol=0.003
    )


def test_another_matrix_is_used_only_once_it_is_accepted_and_can_be_taken_back(tmp_path, events):
    study = Study.open(tmp_path)
    old, new = ([b_cells(own, matrix) for own in events.values()] for matrix in (WRONG, TRUE))
    raw = counts(study, "raw")
    changes = study.compensation(matrix=tmp_path / "true.csv")
    assert changes.iloc[:, 1:4].values.tolist() == [
        ["B", a, b] for a, b in zip(old, new, strict=True)
    ]
    assert counts(study, "B") == old != new and not (tmp_path / "gatescope.toml").exists()

    study.compensation(matrix=tmp_path / "true.csv", accept=True)
    (tmp_path / "true.csv").unlink()
    study = Study.open(tmp_path, strict=True)
    assert (counts(study, "B"), counts(study, "raw")) == (new, raw)
    assert "matrix from true.csv, as you chose" in notes_of(study, "info")
    values = events["S1"] @ np.linalg.inv(TRUE)
    median = study.gates(medians=True)["median CD56"][0]
    assert median == pytest.approx(np.median(values[values[:, 1] >= 1000, 2]), abs=0.01)

    study.compensation(imported=True, accept=True)
    assert counts(study, "B") == old


def test_gates_on_a_workspaces_own_dyes_follow_the_chosen_matrix(tmp_path, events):
    matrix = wsp.spectrum_matrix("M", ["FITC", "PE", "APC"], DETECTORS, WRONG)
    gate = wsp.element("RectangleGate", "B", wsp.dimension("PE", 1000, matrix="M"))
    wsp.saved(tmp_path / "gates.xml", wsp.gatingml(matrix, gate))
    study = Study.open(tmp_path)
    assert set(study.compensation()["source"]) == {"gates.xml"}
    changes = study.compensation(matrix=tmp_path / "true.csv")
    assert changes["proposed_count"].tolist() == [b_cells(own, TRUE) for own in events.values()]


def test_compensated_files_are_never_compensated_again(tmp_path):
    wsp.fcs(tmp_path / "a.fcs", {"Comp-X": [1, 2], "Y": [3, 4], "Z": [5, 6]})
    wsp.saved(tmp_path / "m.csv", "Y,Z\n1,0.5\n0,1\n")
    with pytest.raises(CannotAnswer, match="compensated already"):
        Study.open(tmp_path).compensation(matrix=tmp_path / "m.csv", accept=True)
    with pytest.raises(CannotAnswer, match="No single-stain control"):
        Study.open(tmp_path).compensation(single_stains=True)
    wsp.saved(tmp_path / "m.csv", "Y,W\n1,0.5\n0,1\n")
    with pytest.raises(InputError, match="no channel is called W"):
        Study.open(tmp_path).compensation(matrix=tmp_path / "m.csv")


def test_the_command(tmp_path, events):
    def run(*arguments):
        return CliRunner().invoke(gatescope, ["compensation", *map(str, (tmp_path, *arguments))])

    done = run(
        "--controls", tmp_path / "Compensation", "--output", tmp_path / "m.csv", "--format=csv"
    )
    assert pd.read_csv(io.StringIO(done.stdout))["population"].tolist() == ["B", "B"]
    assert "changes 2 of 4 counts" in done.stderr and "a for FL2-A" in done.stderr
    assert_allclose(pd.read_csv(tmp_path / "m.csv", index_col=0), TRUE, atol=0.003)
    for refused in (
        ["--accept"],
        ["--imported", "--single-stains"],
        ["--output", tmp_path / "S1.fcs"],
    ):
        assert run(*refused).exit_code == 2


def test_real_single_stains_agree_with_the_author_and_the_instrument(public_data, tmp_path):
    folder = public_data / "controls"
    study = Study.open(folder, store=tmp_path)
    ours = square(study.compensation(single_stains=True, show="matrices"))
    author = pd.read_csv(folder / "Compensation-Spillover-Matrix.csv", index_col=0)
    bright = ["Alexa Fluor 488-A", "PE-A", "Alexa Fluor 647-A"]
    assert (ours - author).loc[bright].abs().max(axis=None) < 0.005
    assert (ours - square(study.compensation(show="matrices"))).abs().max(axis=None) < 0.035


def test_the_settings_in_a_report_hold_the_chosen_matrix(tmp_path, events):
    Study.open(tmp_path).compensation(matrix=tmp_path / "true.csv", accept=True)
    text = settings_text(Cohort.of(StudyFolder(Request(tmp_path)).snapshot()))
    assert_allclose(tomllib.loads(text)["compensation"]["matrix"], TRUE)
