"""Finding samples, labels and the sheet in a folder."""

import re

import numpy as np
import pandas as pd
import pytest

from gatescope.core import CannotAnswer, InputError, Study, write_demo
from support.studies import draw, notes_of, range_gates, write_labels, write_sample, write_study


def counts(study):
    return study.gates().set_index(["sample", "population"])["count"].to_dict()


def test_counts_percentages_and_medians_are_those_of_the_labels(tmp_path):
    truth = write_study(tmp_path, ungated=1)
    table = Study.open(tmp_path).gates(medians=True)
    assert len(table) == 9
    for row in table.to_dict("records"):
        events, labels = truth[row["sample"]]
        inside = events[labels == row["population"]]
        assert row["count"] == len(inside)
        assert row["percent_of_total"] == pytest.approx(len(inside) / 6)
        assert row["median CD19"] == pytest.approx(np.median(inside[:, 1]))


def test_medians_are_of_compensated_values(tmp_path):
    events, labels = draw(0)
    spill = np.array([[1, 0.3, 0], [0.1, 1, 0], [0, 0, 1]])
    text = "3,FL1-A,FL2-A,FL3-A," + ",".join(map(str, spill.ravel()))
    write_sample(tmp_path / "a.fcs", events @ spill, keywords={"spillover": text})
    write_labels(tmp_path / "a.labels.csv", labels)
    row = Study.open(tmp_path).gates(medians=True).set_index("population").loc["T"]
    assert row["median CD19"] == pytest.approx(np.median(events[labels == "T", 1]), abs=1e-5)


def test_a_sample_without_the_others_compensation_gets_a_warning(tmp_path):
    write_study(tmp_path, samples=1)
    for name, spill in (("S2", 0.2), ("singular", 1)):
        keywords = {"spillover": f"2,FL1-A,FL2-A,1,{spill},{spill},1"}
        write_sample(tmp_path / f"{name}.fcs", draw(0)[0], keywords=keywords)
    study = Study.open(tmp_path)
    assert study.samples == ["S1", "S2"] and "singular.fcs" in notes_of(study, "skipped")
    assert "S1: No compensation" in notes_of(study, "warning")


def test_an_ungated_sample_gets_the_matrix_that_the_workspace_corrected(tmp_path):
    write_demo(tmp_path, samples=2, events=300)
    assert "matrix" not in notes_of(Study.open(tmp_path), "warning")
    workspace = next(tmp_path.glob("*.wsp"))
    text = workspace.read_text(encoding="utf-8")
    workspace.write_text(re.sub(r'(coefficient [^>]*value=")0\.0"', r'\g<1>0.02"', text), "utf-8")
    study = Study.open(tmp_path)
    assert "U01, U02, U03: The workspace corrects" in notes_of(study, "warning")
    matrices = study.compensation().set_index("sample")["matrix"]
    assert set(matrices) == {1}


def test_names_take_as_much_of_the_path_as_makes_them_unique(tmp_path):
    for name in ("day1/x/a.fcs", "day2/x/a.FCS", "day1/b.fcs", "P10.fcs", "P2.001", "007.fcs"):
        write_sample(tmp_path / name, draw(0)[0])
    (tmp_path / "day1" / "._b.fcs").write_bytes(b"a resource fork")
    write_labels(tmp_path / "day2/x/a.labels.csv", draw(0)[1])
    study = Study.open(tmp_path)
    assert study.samples == ["007", "b", "day1/x/a", "day2/x/a", "P2.001", "P10"]
    assert set(study.gates()["sample"]) == {"day2/x/a"}
    assert notes_of(study, "skipped") == ""


def test_bad_files_are_named_and_the_rest_still_load(tmp_path):
    write_study(tmp_path, samples=4)
    (tmp_path / "S1.fcs").write_bytes((tmp_path / "S1.fcs").read_bytes()[:-500])
    write_labels(tmp_path / "S2.labels.csv", ["T"] * 599)
    (tmp_path / "junk.fcs").write_text("not events")
    study = Study.open(tmp_path)
    assert study.samples == ["S3", "S4"]
    skipped = notes_of(study, "skipped")
    assert all(word in skipped for word in ("S1.fcs", "S2.labels.csv", "599", "600", "junk.fcs"))
    with pytest.raises(InputError, match="`strict`"):
        Study.open(tmp_path, strict=True).gates()


def test_a_folder_with_nothing_readable_is_refused_with_the_cause(tmp_path):
    with pytest.raises(InputError, match="no FCS file"):
        Study.open(tmp_path)
    (tmp_path / "junk.fcs").write_text("not events")
    with pytest.raises(InputError, match=r"junk\.fcs"):
        Study.open(tmp_path)


def test_events_that_are_not_numbers_are_left_out_and_counted(tmp_path):
    truth = write_study(tmp_path)
    events, labels = truth["S1"]
    events[:7, 0], events[7:10, 2] = np.nan, np.inf
    write_sample(tmp_path / "S1.fcs", events)
    study = Study.open(tmp_path)
    row = study.gates(medians=True).set_index(["sample", "population"]).loc["S1", "T"]
    kept = events[10:][labels[10:] == "T"]
    assert (row["count"], row["median CD3"]) == (len(kept), pytest.approx(np.median(kept[:, 0])))
    assert row["percent_of_total"] == pytest.approx(100 * len(kept) / 590)
    assert "10 events" in notes_of(study, "info")
    assert study.distances()["distance"].max() < 0.5


def test_spellings_of_a_population_are_one(tmp_path):
    truth = write_study(tmp_path)
    for name, spelling in (("S1", "B cells"), ("S2", "b Cells "), ("S3", "B cells")):
        labels = [spelling if label == "B" else label for label in truth[name][1]]
        write_labels(tmp_path / f"{name}.labels.csv", labels)
    assert sorted(Study.open(tmp_path).populations) == ["B cells", "NK", "T"]


def test_channels_in_another_order_give_the_same_distances(tmp_path):
    truth = write_study(tmp_path)
    before = Study.open(tmp_path).distances()
    write_sample(tmp_path / "S2.fcs", truth["S2"][0][:, ::-1], ["cd56", "CD19 PE", "CD3"])
    pd.testing.assert_frame_equal(Study.open(tmp_path).distances(), before)


def test_controls_and_other_panels_are_set_aside_and_can_be_chosen(tmp_path):
    write_study(tmp_path)
    write_sample(tmp_path / "Unstained.fcs", draw(0)[0])
    write_sample(tmp_path / "M1.fcs", draw(0)[0], ["CD14", "CD16", "CD33"])
    study = Study.open(tmp_path)
    assert study.samples == ["S1", "S2", "S3"]
    assert "Unstained" in notes_of(study, "info") and "M1" in notes_of(study, "skipped")
    assert Study.open(tmp_path, panel="M1").markers == ["CD14", "CD16", "CD33"]
    (tmp_path / "gatescope.toml").write_text('include_samples = ["unstained.fcs"]')
    assert "Unstained" in study.samples


def test_the_sheet_chooses_a_group(tmp_path):
    write_study(tmp_path)
    (tmp_path / "samples.csv").write_text("File;Batch\ns1.fcs;a\nS2;b\nS3;a\nS9;a\n")
    study = Study.open(tmp_path, group="batch=a")
    assert study.samples == ["S1", "S3"] and "S9" in notes_of(study, "warning")


@pytest.mark.parametrize(
    "option",
    [
        {"markers": "CD3,CD4"},
        {"exclude_markers": "CD4"},
        {"exclude_samples": "S9"},
        {"populations": "T,Q"},
        {"parent": "Q"},
        {"group": "Q"},
        {"panel": "Q"},
        {"workspace": "Q.wsp"},
        {"transform": "asinh:-1"},
        {"sigma": 0},
        {"sigma": float("nan")},
        {"features": 7},
        {"seed": -1},
    ],
)
def test_a_mistyped_option_is_refused_by_name(tmp_path, option):
    write_study(tmp_path, samples=2, events=100)
    with pytest.raises(InputError, match=f"`{next(iter(option))}`"):
        Study.open(tmp_path, **option).distances()


def test_event_tables_with_a_label_column_are_samples(tmp_path):
    events, labels = draw(0)
    table = pd.DataFrame(events, columns=["CD3", "CD19", "CD56"]).assign(label=labels)
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_parquet(tmp_path / "b.parquet")
    found = counts(Study.open(tmp_path))
    assert found["a", "T"] == found["b", "T"] == (labels == "T").sum()
    write_sample(tmp_path / "c.fcs", events)
    assert Study.open(tmp_path).samples == ["c"]


@pytest.mark.parametrize("whole_file", [False, True])
def test_one_file_a_gate_counts_an_event_in_nested_gates_once(tmp_path, whole_file):
    events, labels = draw(0)
    gates = {"Lymphocytes": labels != "ungated", "T": labels == "T", "B": labels == "B"}
    for name, inside in gates.items():
        write_sample(tmp_path / "P1" / f"{name}.fcs", events[inside])
    if whole_file:
        write_sample(tmp_path / "P1.fcs", events)
    (tmp_path / "gatescope.toml").write_text("gate_files = true")
    study = Study.open(tmp_path)
    table = study.gates().set_index("population")
    total = 600 if whole_file else gates["Lymphocytes"].sum()
    assert study.samples == ["P1"] and sorted(study.populations) == ["B", "T"]
    for name, inside in gates.items():
        assert table.loc[name, "percent_of_total"] == pytest.approx(100 * inside.sum() / total)


def test_rival_workspaces_are_named_and_one_can_be_chosen(tmp_path):
    truth = write_study(tmp_path)
    range_gates(tmp_path / "a.xml", [("High", None, "FL1-A", 1, 9)])
    range_gates(tmp_path / "b.xml", [("High", None, "FL1-A", 3, 9)])
    with pytest.raises(InputError, match=r"a\.xml, b\.xml"):
        Study.open(tmp_path)
    chosen = Study.open(tmp_path, workspace="b.xml")
    assert counts(chosen)["S1", "High"] == (truth["S1"][0][:, 0] >= 3).sum()
    assert "label file" in notes_of(chosen, "warning")
    assert ("S1", "T") in counts(Study.open(tmp_path, workspace="none"))


def test_too_little_to_answer_says_what_to_add(tmp_path):
    write_study(tmp_path, samples=1, ungated=1)
    with pytest.raises(CannotAnswer, match="one more gated sample"):
        Study.open(tmp_path).distances()
    (tmp_path / "S1.labels.csv").unlink()
    with pytest.raises(CannotAnswer, match="no gates"):
        Study.open(tmp_path).bandwidth()


@pytest.mark.parametrize(
    ("folder", "workspace"), [("infants", "FlowJoWSP_OpenedCopy.wsp"), ("flowsom", "gating.wsp")]
)
def test_public_workspaces_give_flowjos_counts(public_data, tmp_path, folder, workspace):
    place = public_data / "workspaces" / folder
    with pytest.raises(InputError, match=workspace):
        Study.open(place, store=tmp_path)
    table = Study.open(place, store=tmp_path, workspace=workspace, strict=True).gates()
    assert len(table) == {"infants": 114, "flowsom": 15}[folder]
    assert ((table["count"] - table["stored_count"]).abs() <= 3).all()
