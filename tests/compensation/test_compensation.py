"""Looking at the compensation and choosing another matrix, against NumPy's own solution."""

import io
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from gatescope.cli import gatescope
from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.cytometry.channels import Channel
from gatescope.core.cytometry.gating import bind
from gatescope.core.export.provenance import settings_text
from gatescope.core.formats.fcs import open_fcs, spillover, write_fcs
from gatescope.core.formats.workspace import read_workspace
from support import workspaces as wsp
from support.spillover import DETECTORS, TRUE, WRONG, tube, write_spilled_study
from support.studies import draw, notes_of, write_labels, write_sample, write_study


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


def uses(study, **options):
    return study.compensation(show="controls", **options).set_index("control")


def test_beads_of_a_viability_dye_are_assigned_by_their_events(public_data, tmp_path):
    study = Study.open(public_data / "reports/viability-bead-control", store=tmp_path)
    matrix = square(study.compensation(single_stains=True, show="matrices"))
    assert matrix.loc["APC-Cy7-A", "APC-A"] == pytest.approx(0.2, abs=0.005)
    assert uses(study)["used_for"]["Zombie NIR (Beads)"] == "APC-Cy7-A"


@pytest.mark.parametrize(("name", "use"), [("negative", "unstained"), ("Tube_001", "not used")])
def test_a_tube_without_a_stain_is_no_single_stain(public_data, tmp_path, name, use):
    folder, controls = public_data / "reports/negative-tube-as-stain", tmp_path / "controls"
    controls.mkdir()
    for path in (folder / "controls").iterdir():
        shutil.copyfile(path, controls / path.name.replace("negative", name))
    study = Study.open(folder / "study", store=tmp_path / "store")
    table = uses(study, controls=controls)
    assert table["used_for"][name] == use and "FITC-A" not in set(table["used_for"])
    assert "no control, and are taken to spill nowhere: FITC-A" in " ".join(table.attrs["notes"])


def test_every_control_tube_is_listed(tmp_path, events):
    for name, dyes in {"CD3 FMO": [1, 2], "Rainbow beads": [0, 1, 2], "Compensation/d": []}.items():
        write_sample(tmp_path / f"{name}.fcs", tube(9, dyes))
    table = uses(Study.open(tmp_path))
    used = {"a": "FL2-A", "b": "FL1-A", "c": "FL3-A", "Unstained": "unstained"}
    unused = dict.fromkeys(["CD3 FMO", "Rainbow beads", "d"], "not used")
    assert table["used_for"].to_dict() == used | unused
    assert "minus-one" in table["reason"]["CD3 FMO"] and table["reason"][list(unused)].all()


@pytest.mark.parametrize("file", ["spillover.csv", "square.xlsx"])
def test_a_mass_cytometers_matrices(public_data, tmp_path, file):
    folder = public_data / "reports/cytof-spillover-matrix"
    ours = square(
        Study.open(folder, store=tmp_path).compensation(matrix=folder / file, show="matrices")
    )
    theirs = (pd.read_csv if "csv" in file else pd.read_excel)(folder / file, index_col=0)
    assert_allclose(ours.loc[theirs.index, theirs.columns], theirs)


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("0.1o", "'0.1o', which is no number"),
        ("16.8", "1,680% of FL1-A"),
        ("1.68", "168% of FL1-A"),
    ],
)
def test_a_matrix_file_with_a_slip_is_pointed_out(tmp_path, events, entry, said):
    wsp.saved(tmp_path / "mine.csv", f"FL1-A,FL2-A\n1,{entry}\n0.03,1\n")
    wsp.saved(tmp_path / "doses.csv", "mouse,dose\n1,5\n")
    study = Study.open(tmp_path)
    (note,) = study.compensation().attrs["notes"]
    assert note.startswith("mine.csv: ") and said in note
    if entry == "1.68":
        assert said in study.compensation(matrix=tmp_path / "mine.csv").attrs["notes"][0]
    else:
        with pytest.raises(InputError, match=said):
            study.compensation(matrix=tmp_path / "mine.csv", accept=True)


def written_compensated(original, copy, matrix=None):
    """A copy of a file of floats, with a matrix applied to its events and all its keywords kept."""
    (source,) = open_fcs(original)
    detectors, matrix = matrix or spillover(source)
    columns = [[channel.name for channel in source.channels].index(name) for name in detectors]
    shutil.copyfile(original, copy)
    shape = source.n_events, len(source.channels)
    stored = np.memmap(copy, ">f4" if source.big_endian else "<f4", "r+", source.offset, shape)
    stored[:, columns] = stored[:, columns] @ np.linalg.inv(matrix)
    stored.flush()


def medians(folder, **options):
    return Study.open(folder, **options).gates(medians=True).filter(like="median")


def test_a_compensated_file_that_kept_its_matrix_gives_the_medians_of_the_original(
    public_data, tmp_path
):
    for folder in ("raw", "mixed"):
        (tmp_path / folder).mkdir()
        for path in sorted((public_data / "cohorts/activation").glob("*.fcs"))[:2]:
            shutil.copyfile(path, tmp_path / folder / path.name)
    written_compensated(path, tmp_path / "mixed" / path.name)
    assert_allclose(medians(tmp_path / "mixed"), medians(tmp_path / "raw"), rtol=1e-4, atol=0.01)
    sources = Study.open(tmp_path / "mixed").compensation()["source"]
    assert sorted(sources) == ["none: compensated already", "the FCS file"]


def test_a_workspaces_gates_see_the_values_that_they_were_drawn_on(public_data, tmp_path):
    shared = public_data / "workspaces/flowsom"
    original = Study.open(shared, store=tmp_path / "a", workspace="gating.wsp")
    matrix, counts = square(original.compensation(show="matrices")), original.gates()
    (folder := tmp_path / "study").mkdir()
    shutil.copyfile(shared / "gating.wsp", folder / "gating.wsp")
    written_compensated(shared / "68983.fcs", folder / "68983.fcs", (matrix.columns, matrix))
    assert_allclose(Study.open(folder).gates()["count"], counts["count"], atol=2)

    # Had FlowJo been given the compensated file, it would have stored other counts.
    (source,) = open_fcs(folder / "68983.fcs")
    bound = bind(read_workspace(folder / "gating.wsp").samples[0].gates, source)
    twice = bound.apply(source.read(0, source.n_events)).sum(axis=1)
    text = (folder / "gating.wsp").read_text(encoding="utf-8")
    for gate, count in zip(bound.gates, twice, strict=True):
        text = text.replace(f'count="{gate.stored_count}"', f'count="{count}"')
    wsp.saved(folder / "gating.wsp", text)
    study = Study.open(folder)
    assert sorted(study.gates()["count"]) == sorted(twice) != sorted(counts["count"])
    assert "did apply it again" in notes_of(study, "warning")


def keyword(matrix):
    return {"spillover": f"3,{','.join(DETECTORS)},{','.join(map(str, matrix.flat))}"}


def test_a_file_too_small_to_judge_goes_with_those_exported_beside_it(tmp_path):
    values = [tube(n, [0, 1, 2], size) @ np.linalg.inv(TRUE) for n, size in enumerate((4000, 60))]
    for name, own in zip("ab", values, strict=True):
        write_sample(tmp_path / f"{name}.fcs", own, keywords=keyword(TRUE))
    assert_allclose(medians(tmp_path), [np.median(own, axis=0) for own in values], rtol=1e-4)


def test_a_file_that_lost_its_matrix_gets_the_others_if_its_events_need_it(tmp_path):
    raw = tube(0, [0, 1, 2], 4000)
    values = raw @ np.linalg.inv(TRUE)
    write_sample(tmp_path / "a.fcs", raw, keywords=keyword(TRUE))
    write_sample(tmp_path / "lost.fcs", raw)
    write_sample(tmp_path / "exported.fcs", values)
    assert_allclose(medians(tmp_path), [np.median(values, axis=0)] * 3, rtol=1e-3)


@pytest.mark.parametrize("column", ["treatment", "mAb", "depletion", "mouse"])
def test_an_arm_called_isotype_is_analysed_or_asked_about(tmp_path, column):
    write_study(tmp_path, samples=2, events=50)
    rows = [f"sample,{column}", "S1,aPD1", "S2,aPD1"]
    for n in (1, 2):
        write_sample(tmp_path / f"Isotype_M{n}.fcs", draw(n, 50)[0])
        write_labels(tmp_path / f"Isotype_M{n}.labels.csv", draw(n, 50)[1])
        rows.append(f"Isotype_M{n},IgG")
    wsp.saved(tmp_path / "samples.csv", "\n".join(rows))
    if column != "mouse":
        assert len(Study.open(tmp_path, strict=True).samples) == 4
    else:
        with pytest.raises(InputError, match="control tube"):
            Study.open(tmp_path, strict=True).gates()


def numbers(matrix):
    return ",".join(map(str, matrix.flat))


@pytest.mark.parametrize(
    "keywords",
    [
        {"$COMP": f"3,{numbers(TRUE)}"},
        {"$COMP": f"3,{numbers(100 * TRUE.T)}"},
        {"$COMP": f"3,{numbers(100 * (TRUE - np.eye(3)))}"},
        {"$COMP": f"3,{numbers(np.linalg.inv(TRUE))}"},
        {"$COMP": f"3,{','.join(DETECTORS)},{numbers(TRUE)}"},
        {"SPILL": f"3,FITC-A,PE-A,APC-A,{numbers(TRUE)}"},
        {"SPILL": f"3,FL1-A,PE-A,FL3-A,{numbers(TRUE)}"},
    ],
)
def test_a_matrix_without_the_files_names_is_applied_where_the_events_need_it(tmp_path, keywords):
    raw = tube(0, [0, 1, 2], 4000)
    values = raw @ np.linalg.inv(TRUE)
    for folder, events in {"raw": raw, "compensated": values}.items():
        channels = list(map(Channel, DETECTORS))
        (tmp_path / folder).mkdir()
        write_fcs(tmp_path / folder / "a.fcs", channels, [events], len(events), keywords)
    assert_allclose(medians(tmp_path / "raw"), [np.median(values, axis=0)], rtol=1e-3)
    if "FL1-A,PE-A" not in keywords.get("SPILL", ""):  # Two named channels are too few to judge.
        assert_allclose(medians(tmp_path / "compensated"), [np.median(values, axis=0)], rtol=1e-3)


def write_tube(path, events, matrix):
    names = [f"FL{place + 1}-A" for place in range(len(matrix))]
    keyword = ",".join(map(str, [len(matrix), *names, *matrix.flat]))
    write_sample(path, events, ["CD3", "CD19", "CD56"][: events.shape[1]], {"spillover": keyword})


@pytest.mark.parametrize("size", [300, 1500])
def test_a_small_compensated_file_is_not_compensated_again(tmp_path, size):
    raw = tube(0, [0, 1, 2], size)
    amounts = raw @ np.linalg.inv(TRUE)
    for name, events in (("raw", raw), ("compensated", amounts)):
        write_tube(tmp_path / name / "S1.fcs", events, TRUE)
        write_labels(tmp_path / name / "S1.labels.csv", ["cells"] * size)
        assert_allclose(medians(tmp_path / name).iloc[0], np.median(amounts, axis=0), atol=0.1)


@pytest.mark.parametrize("in_the_tube", [True, False])
def test_a_dye_without_its_channel_is_not_taken_for_the_other_markers(tmp_path, in_the_tube):
    matrix = np.array([[1, 0.1, 0], [0.02, 1, 0], [0.3, 0.1, 1]])
    amounts = tube(0, [0, 1, 2] if in_the_tube else [0, 1]) @ np.linalg.inv(TRUE)
    write_tube(tmp_path / "S1.fcs", (amounts @ matrix)[:, :2], matrix)
    said = r"lacks \(FL3-A\), so what their dyes spill stays in FL1-A, FL2-A"
    if in_the_tube:
        with pytest.raises(InputError, match=said):
            medians(tmp_path)
    else:
        warnings = Study.open(tmp_path).notes().query("level == 'warning'")
        assert warnings["note"].str.contains(said).any()
