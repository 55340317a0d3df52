"""The table that people come for: counts and medians of every sample, long or wide."""

import io
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

from gatescope.cli import gatescope
from gatescope.core import InputError, Study, inspect
from gatescope.core.cohort.loading.gate_sources import label_paths
from gatescope.core.cytometry.gates import MOST_GATES
from support.studies import draw, notes_of, range_gates, write_labels, write_sample, write_study


def run(*arguments, **options):
    return CliRunner().invoke(gatescope, list(map(str, arguments)), **options)


def by_gate(study, sample="S1", **options):
    return study.gates(**options).query("sample == @sample").set_index("population")


def test_a_label_that_a_sample_lacks_is_zero_and_flat_labels_have_no_parent(tmp_path):
    labels = write_study(tmp_path)["S1"][1]
    write_labels(tmp_path / "S1.labels.csv", np.where(labels == "NK", "ungated", labels))
    study = Study.open(tmp_path)
    rows = by_gate(study, medians=True)
    assert rows.loc["NK", ["count", "percent_of_total"]].tolist() == [0, 0]
    assert np.isnan(rows.loc["NK", "median CD3"])
    assert study.gates()["percent_of_parent"].isna().all()
    assert "no hierarchy" in study.gates().attrs["notes"][0]
    study.edit("bright", "S1", bounds={"CD3": (1.5, 9)})
    assert study.gates().query("population == 'bright'")["sample"].tolist() == ["S1"]


def test_a_label_that_is_renamed_or_deleted_in_one_sample_counts_zero_in_none(tmp_path):
    write_study(tmp_path, samples=3)
    study = Study.open(tmp_path)
    study.edit("NK", "S1", rename="killers")
    study.edit("B", "S2", delete=True)
    assert study.gates().groupby("sample")["population"].agg(set).tolist() == [
        {"T", "B", "killers"},
        {"T", "NK"},
        {"T", "B", "NK"},
    ]
    assert study._cohort().gating.undrawn_populations("S2") >= {"B"}


def test_labels_state_a_hierarchy_by_paths_or_by_the_settings(tmp_path):
    events, labels = write_study(tmp_path, samples=1)["S1"]
    bright = (labels == "T") & (events[:, 1] > 0)
    for name, settings in (("T/bright", ""), ("bright", '[parents]\nBright = "t"\n')):
        write_labels(tmp_path / "S1.labels.csv", np.where(bright, name, labels))
        (tmp_path / "gatescope.toml").write_text(settings, encoding="utf-8")
        rows = by_gate(Study.open(tmp_path))
        assert rows.loc["T", "count"] == (labels == "T").sum()
        share = 100 * bright.sum() / (labels == "T").sum()
        assert rows.loc["T/bright", "percent_of_parent"] == pytest.approx(share)


@pytest.mark.parametrize(
    ("labels", "parents", "paths"),
    [
        (["NK/T", "B"], {}, [("NK/T",), ("B",)]),
        (["T/CD4", "T / CD8"], {}, [("T", "CD4"), ("T", "CD8")]),
        (["NK/T", "NK"], {"NK/T": ""}, [("NK/T",), ("NK",)]),
        (["a"], {"a": "b", "b": "c"}, [("c", "b", "a")]),
    ],
)
def test_when_a_label_is_a_path(labels, parents, paths):
    assert label_paths(labels, parents) == paths


def test_cd69_is_a_share_of_cd4_once_it_has_that_parent(public_data, tmp_path):
    for path in (public_data / "cohorts/activation").glob("Activation_24.*"):
        shutil.copyfile(path, tmp_path / path.name)
    parents = '[parents]\n"CD69+ CD4 T Cells" = "CD4 T Cells"\n'
    (tmp_path / "gatescope.toml").write_text(parents, encoding="utf-8")
    row = by_gate(Study.open(tmp_path), "Activation_24").loc["CD4 T Cells/CD69+ CD4 T Cells"]
    assert row["percent_of_parent"] == pytest.approx(22.2, abs=0.01)


def test_the_wide_table_has_the_sheet_and_is_the_same_in_csv_and_xlsx(tmp_path):
    truth = write_study(tmp_path / "study", ungated=1)
    sheet = "sample,code\nS1,007\nS2,=1+1\nS3,c\nS4,d\n"
    (tmp_path / "study/samples.csv").write_text(sheet, encoding="utf-8")
    arguments = ("gates", tmp_path / "study", "--wide", "--medians")
    table = pd.read_csv(io.StringIO(run(*arguments, "--format", "csv").stdout), index_col="sample")
    events, labels = truth["S2"]
    assert table.loc["S2", "B | count"] == (labels == "B").sum()
    assert table.loc["S2", "B | median CD19"] == pytest.approx(np.median(events[labels == "B", 1]))
    assert table.loc["S4", "events"] == 600 and np.isnan(table.loc["S4", "B | count"])
    assert run(*arguments, "--output", tmp_path / "t.xlsx").exit_code == 0
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["B"]
    assert [(c.value, c.data_type) for c in cells[1:3]] == [("007", "s"), ("=1+1", "s")]
    saved = pd.read_excel(tmp_path / "t.xlsx", index_col="sample")
    np.testing.assert_allclose(*(one.drop(columns=["code", "values"]) for one in (saved, table)))
    one = Study.open(tmp_path / "study").gates(measure="cd19")
    assert list(one.columns) == ["sample", "code", "events", "B", "NK", "T", "values"]
    refused = run(*arguments, "--output", tmp_path / "study/samples.csv")
    assert refused.exit_code == 2 and (tmp_path / "study/samples.csv").read_text() == sheet


def test_without_gates_the_medians_are_those_of_all_events(tmp_path):
    events = write_study(tmp_path, samples=0, ungated=2)["S1"][0]
    row = by_gate(Study.open(tmp_path), medians=True).loc["all events"]
    assert (row["count"], row["median CD3"]) == (600, pytest.approx(np.median(events[:, 0])))
    assert "No sample has gates" in run("gates", tmp_path).stderr


def test_every_panel_is_counted_with_its_own_markers(tmp_path):
    write_study(tmp_path)
    events, labels = draw(9)
    write_sample(tmp_path / "M.fcs", events, ["CD14", "CD16", "CD33"])
    write_labels(tmp_path / "M.labels.csv", np.where(labels == "T", "Mono", "ungated"))
    row = by_gate(Study.open(tmp_path), "M", medians=True).loc["Mono"]
    assert row["median CD14"] == pytest.approx(np.median(events[labels == "T", 0]))
    assert np.isnan(row["median CD3"])
    assert "M" not in set(Study.open(tmp_path, panel="S1").gates()["sample"])


def test_a_blank_channel_costs_only_itself(tmp_path):
    truth = write_study(tmp_path, samples=0, ungated=2)
    for name, (events, _) in truth.items():
        write_sample(tmp_path / f"{name}.fcs", events * [1, 1, np.nan])
    range_gates(tmp_path / "g.xml", [("T", "", "FL1-A", 1.5, 9), ("NK", "", "FL3-A", 1.5, 9)])
    for study in (Study.open(tmp_path), Study.open(tmp_path, exclude_markers="CD56")):
        assert by_gate(study)["count"].to_dict() == {"T": (truth["S1"][0][:, 0] >= 1.5).sum()}
        assert study.markers == ["CD3", "CD19"]
        assert "FL3-A (CD56) holds no numbers" in notes_of(study, "warning")
        assert "NK is skipped" in notes_of(study, "skipped")
    assert study.distances()["distance"].notna().all()
    assert inspect(tmp_path / "S1.fcs")["median"].isna().tolist() == [False, False, True]
    with pytest.raises(InputError, match="CD56 holds no numbers"):
        Study.open(tmp_path, markers="CD3,CD56")


def test_gates_up_to_the_limit_are_counted_and_more_are_refused(tmp_path):
    write_sample(tmp_path / "S1.fcs", draw(1, MOST_GATES + 1)[0])
    write_labels(tmp_path / "S1.labels.csv", [f"p{n % MOST_GATES}" for n in range(MOST_GATES + 1)])
    assert Study.open(tmp_path).gates()["count"].tolist() == [2] + [1] * (MOST_GATES - 1)
    write_labels(tmp_path / "S1.labels.csv", [f"p{n}" for n in range(MOST_GATES + 1)])
    with pytest.raises(InputError, match=r"S1\.labels\.csv.*2,001 gates, and the limit is 2,000"):
        Study.open(tmp_path).gates()
    range_gates(tmp_path / "g.xml", [(f"g{n}", "", "FL1-A", 0, 9) for n in range(MOST_GATES + 1)])
    with pytest.raises(InputError, match="the limit is 2,000"):
        Study.open(tmp_path).gates()


def test_check_fits_a_terminal_and_lists_the_flagged_gates_alone(tmp_path):
    labels = write_study(tmp_path, samples=5)["S1"][1]
    swapped = np.select([labels == "T", labels == "B"], ["B", "T"], labels)
    write_labels(tmp_path / "S1.labels.csv", swapped)
    lines = run("check", tmp_path, "--flagged", env={"COLUMNS": "60"}).stdout.splitlines()
    assert max(map(len, lines)) <= 60
    rows = [line.split()[:2] for line in lines[1:] if not line.startswith(" ")]
    assert sorted(rows) == [["S1", "B"], ["S1", "T"]]


@pytest.mark.parametrize("option", ["--parent=T", "--sigma=0.1", "--markers=CD3", "--seed=4"])
def test_an_option_without_effect_says_so(tmp_path, option):
    write_study(tmp_path, samples=1)
    plain, given = run("gates", tmp_path), run("gates", tmp_path, option)
    assert f"{option.split('=')[0]} has no effect" in given.stderr
    assert "no effect" not in plain.stderr and given.stdout == plain.stdout
    assert "no effect" not in run("gates", tmp_path, "--medians", "--markers=CD3").stderr
