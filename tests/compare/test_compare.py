import io
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from gatescope.cli import gatescope
from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.cohort.columns import known_columns, save_sheet
from gatescope.core.cohort.detectors import Reading
from gatescope.core.cohort.gating.gating import REJECTED, Gating
from gatescope.core.compare import cautions, populations
from gatescope.core.compare.answer import comparison
from gatescope.core.compare.events import sample_points
from gatescope.core.compare.methods import methods_paragraph
from gatescope.core.compare.question import Question, design_of
from gatescope.core.formats.fcs import FcsData
from gatescope.core.review.judging import give_verdict
from support.compare import write_groups
from support.studies import write_labels, write_study


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    events = write_groups(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cautions, "MOST_REVIEWED", 0)
        return folder, events, Study.open(folder).compare("state")


@pytest.fixture
def folder(analysed, monkeypatch):
    """The study, without any earlier test's sheet or decisions. Its gates are not scored."""
    monkeypatch.setattr(cautions, "MOST_REVIEWED", 0)
    sheet = (analysed[0] / "samples.csv").read_bytes()
    yield analysed[0]
    (analysed[0] / "samples.csv").write_bytes(sheet)
    shutil.rmtree(analysed[0] / ".gatescope" / "decisions", ignore_errors=True)


def rows(table):
    return table.set_index(["kind", "population", "marker"]).sort_index()


def notes(table):
    return " ".join(table.attrs["notes"])


def test_the_planted_differences_are_found_and_the_values_are_the_files(analysed):
    _, events, table = analysed
    found = rows(table.query("q_value < 0.05"))
    assert {
        ("abundance", "Rest/B", ""),
        ("marker", "T", "CD56"),
        ("distribution", "T", "CD56"),
    } <= {*found.index}
    assert not {("marker", "T", "CD3"), ("marker", "Rest/B", "CD19")} & {*found.index}
    ill = list(events.values())[1::2]
    shares = [100 * np.mean(x[x[:, 0] < 1.5, 1] >= 1.5) for x in ill]
    fewer, brighter = found.loc["abundance", "Rest/B", ""], found.loc["marker", "T", "CD56"]
    assert fewer["compared_value"] == pytest.approx(np.median(shares))
    assert fewer["low"] < np.log2(1 / 3) < fewer["high"]
    assert (fewer["contrast"], fewer["group_sizes"]) == ("ill vs control", "control: 6; ill: 6")
    medians = [np.median(x[x[:, 0] >= 1.5, 2]) for x in ill]
    assert brighter["compared_value"] == pytest.approx(np.median(medians), abs=1e-4)
    assert (table["q_value"] >= table["p_value"]).all()


def test_the_markers_that_drew_a_gate_or_its_parent_are_marked(analysed):
    marked = analysed[2].query("kind == 'marker' and gating_marker").groupby("population")["marker"]
    assert marked.agg(set).to_dict() == {
        "T": {"CD3"},
        "Rest": {"CD3"},
        "Rest/B": {"CD3", "CD19"},
        "Rest/NK": {"CD3", "CD56"},
    }


def test_the_command_prints_the_same_table(analysed, folder):
    arguments = ["compare", str(folder), "--by", "STATE"]
    result = CliRunner().invoke(gatescope, [*arguments, "--format", "csv"])
    assert result.stdout.startswith("kind,population,marker,effect,low,high,p_value,q_value,")
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(result.stdout))["q_value"], analysed[2]["q_value"]
    )
    assert "Warning: The gates have not been scored" in result.stderr
    assert "gating marker" in CliRunner().invoke(gatescope, arguments).stdout


def test_another_question_reads_no_event_and_no_preview(folder, monkeypatch):
    for reader in ((FcsData, "read"), (Gating, "raw_preview")):
        monkeypatch.setattr(*reader, lambda *_: pytest.fail("events were read"))
    table = Study.open(folder).compare("state", adjust="batch", levels="ill,control")
    assert rows(table).loc[("marker", "T", "CD56"), "high"] < 0


def test_groups_come_from_a_keyword_or_from_the_page(analysed, folder):
    by_keyword = Study.open(folder).compare("src")
    np.testing.assert_allclose(by_keyword["effect"], analysed[2]["effect"])
    before = (folder / "samples.csv").read_bytes()
    save_sheet(Study.open(folder)._cohort(), {"arm": {f"S{n:02}": "xy"[n % 2] for n in range(12)}})
    save_sheet(Study.open(folder)._cohort(), {"State": {"S00": ""}})
    np.testing.assert_allclose(Study.open(folder).compare("arm")["effect"], analysed[2]["effect"])
    assert "S00: Left out: no state is given" in notes(Study.open(folder).compare("state"))
    assert (folder / "samples.csv").read_bytes() == before


def test_groups_come_from_flowjo_groups_and_workspace_keywords(tmp_path, public_data):
    source = public_data / "workspaces" / "tissues"
    for path in source.glob("*.fcs"):
        (tmp_path / path.name).symlink_to(path)
    tree = ElementTree.parse(source / "workspace.wsp")
    groups = tree.find("Groups")
    groups.clear()
    nodes = {
        name: ElementTree.SubElement(groups, "GroupNode", name=name) for name in ("Lung", "Ileum")
    }
    members = {
        name: ElementTree.SubElement(ElementTree.SubElement(node, "Group"), "SampleRefs")
        for name, node in nodes.items()
    }
    for sample in tree.iterfind("SampleList/Sample"):
        data = sample.find("DataSet")
        for name in (name for name in members if name in data.get("uri")):
            ElementTree.SubElement(members[name], "SampleRef", sampleID=data.get("sampleID"))
            ElementTree.SubElement(sample.find("Keywords"), "Keyword", name="Organ", value=name)
    tree.write(tmp_path / "workspace.wsp")
    cohort = Study.open(tmp_path)._cohort()
    expected = tuple(next((n for n in members if n in name), "") for name in cohort.samples)
    columns = known_columns(cohort)
    assert columns["FlowJo group"].values == columns["ORGAN"].values == expected
    assert design_of(
        cohort, Question("flowjo group", levels=("Lung,Ileum",), patient="none")
    ).levels == ("Lung", "Ileum")
    assert design_of(cohort, Question("Lung", patient="none")).levels == ("no", "yes")


def test_replicates_count_once_and_few_patients_are_warned_of(folder):
    sheet = pd.read_csv(folder / "samples.csv")
    sheet.assign(donor=np.arange(12) % 4).to_csv(folder / "samples.csv", index=False)
    table = Study.open(folder).compare("state")
    assert set(zip(table["samples"], table["patients"], strict=True)) == {(12, 4)}
    assert "Too few samples: state" in notes(table) and "Replicates were averaged" in notes(table)
    assert table.query("kind == 'distribution'")["p_value"].min() > 0.3
    assert set(Study.open(folder).compare("state", patient="none")["patients"]) == {12}


def with_columns(folder, **columns):
    pd.read_csv(folder / "samples.csv").assign(**columns).to_csv(
        folder / "samples.csv", index=False
    )
    return Study.open(folder)


def test_patients_count_once_under_any_title(folder):
    codes = [f"X{n % 6}" for n in range(12)]
    table = with_columns(folder, code=codes).compare("state")
    assert set(table["patients"]) == {6} and "share a value of code" in notes(table)
    named = with_columns(folder, patient=codes).compare("state")
    np.testing.assert_allclose(table["q_value"], named["q_value"])


@pytest.mark.parametrize("column", ["code", "cage", "patient_id"])
def test_a_group_of_one_patient_or_cage_is_refused_with_the_column(folder, column):
    study = with_columns(folder, **{column: ["X1", "X2", "X1", "X3"] * 3})
    with pytest.raises(CannotAnswer, match=f"column {column} has one value.*control.*patient=none"):
        study.compare("state")
    assert set(study.compare("state", patient="none")["patients"]) == {12}


def test_a_column_of_patients_that_holds_the_groups_is_named(public_data, tmp_path):
    study = Study.open(public_data / "reports" / "patient-column-holds-group", store=tmp_path)
    for ask in (lambda: study.compare("condition"), study.shifts):
        with pytest.raises(CannotAnswer, match=r"column patient_id.*give each its own"):
            ask()


def test_batches_are_the_units_or_are_adjusted_for_or_refuse_the_comparison(analysed, folder):
    assert "batch" not in notes(analysed[2])
    assert set(with_columns(folder, batch=np.arange(12) % 4).compare("state")["patients"]) == {4}

    study = with_columns(folder, batch=[2, *[2, 1] * 5, 2])
    np.testing.assert_allclose(
        study.compare("state")["q_value"], study.compare("state", adjust="batch")["q_value"]
    )

    study = with_columns(folder, batch=np.arange(12) % 2)
    with pytest.raises(CannotAnswer, match=r"confounded with batch.*`adjust=none`"):
        study.compare("state")
    with pytest.raises(CannotAnswer, match="confounded"):
        study.compare("state", adjust=["batch"])
    forced = study.compare("state", adjust="none")
    np.testing.assert_allclose(forced["q_value"], analysed[2]["q_value"])
    assert "state is confounded with batch" in " ".join(forced.attrs["warnings"])


def test_copies_count_once_and_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cautions, "MOST_REVIEWED", 0)
    write_groups(tmp_path, patients=8, events=300)
    shutil.copy(tmp_path / "S00.fcs", tmp_path / "S02.fcs")
    table = Study.open(tmp_path).compare("state")
    assert set(table["samples"]) == {7} and "S02: Left out: a copy of S00" in notes(table)
    assert "S02: The same events as S00" in notes(Study.open(tmp_path).shifts())
    for number in range(3, 8):
        shutil.copy(tmp_path / f"S0{number % 2}.fcs", tmp_path / f"S0{number}.fcs")
    study = Study.open(tmp_path)
    for ask in (lambda: study.compare("state"), study.shifts):
        with pytest.raises(CannotAnswer, match=r"Too few.*S02, S04, S06.*S00"):
            ask()


def test_a_marker_is_compared_on_one_detector(folder, monkeypatch):
    def readings(cohort, marker):
        samples = list(cohort.samples)
        split = {Reading(marker, "A"): samples[:8], Reading(marker, "B"): samples[8:]}
        return split if marker == "CD56" else {Reading(marker): samples}

    monkeypatch.setattr(populations, "readings", readings)
    table = Study.open(folder).compare("state")
    sizes = rows(table).xs("T", level="population")["samples"]
    assert (sizes["marker", "CD56"], sizes["marker", "CD3"], sizes["abundance", ""]) == (8, 12, 12)
    assert "S08, S09, S10, S11: Another detector" in notes(table)


def test_a_pair_that_lost_its_partner_is_not_drawn_and_the_methods_are_those_that_ran(folder):
    cohort = with_columns(folder, twin=np.arange(12) // 2)._cohort()
    give_verdict(cohort, "S03", "T", REJECTED)
    for sample in cohort.samples:
        give_verdict(Study.open(folder)._cohort(), sample, "Rest/NK", REJECTED)
    cohort = Study.open(folder)._cohort()
    found = comparison(cohort, Question("state", pair="twin"))
    for test, row in found.table.query("population == 'T'").iterrows():
        drawn = set(sample_points(cohort, found, test, row["marker"])["sample"])
        assert drawn == set(cohort.samples) - {"S02", "S03"} and row["samples"] == 10
    text = methods_paragraph(cohort, found)
    abundance, markers = text.split("Median intensities")
    assert "3 of the 4 gates" in abundance and "moderated" not in abundance
    assert "n/(n + 40)" in markers and "moderated" in markers
    listed = CliRunner().invoke(
        gatescope, ["compare", str(folder), "--by", "state", "--not-tested"]
    )
    assert listed.stdout.count("Rest/NK") == 5


def test_a_flag_above_a_gate_is_named_and_a_rejected_gate_left_out(folder, monkeypatch):
    monkeypatch.setattr(cautions, "flagged_gates", lambda cohort: {("S03", "Rest"): "too wide"})
    monkeypatch.setattr(cautions, "is_scored", lambda cohort: True)
    table = Study.open(folder).compare("state")
    row = rows(table).loc["abundance", "Rest/B", ""]
    assert row["flagged"] == "S03" and "Findings on B rest on flagged gates, in S03" in notes(table)
    give_verdict(Study.open(folder)._cohort(), "S03", "Rest", REJECTED)
    after = rows(Study.open(folder).compare("state"))
    assert after.loc[("abundance", "Rest/B", ""), "p_value"] == pytest.approx(
        row["p_without_flagged"]
    )
    assert after.groupby("population")["samples"].max().to_dict() == {
        "T": 12,
        "Rest": 11,
        "Rest/B": 11,
        "Rest/NK": 11,
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "stat"}, "`by`.*Did you mean state"),
        ({"by": "state", "pair": "state"}, "`pair`.*is compared"),
        ({"by": "state", "adjust": "batch,age"}, "`adjust`.*'age'"),
        ({"by": "state", "levels": "ill,dead"}, "`levels`.*'dead'"),
    ],
)
def test_a_mistyped_option_is_refused(folder, options, message):
    with pytest.raises(InputError, match=message):
        Study.open(folder).compare(**options)


def test_samples_without_gates_bring_estimates_that_are_marked(tmp_path, monkeypatch):
    monkeypatch.setattr(cautions, "MOST_REVIEWED", 0)
    truth = write_study(tmp_path, samples=4, ungated=2, events=400)
    for name, (_, labels) in list(truth.items())[:4]:
        write_labels(
            tmp_path / f"{name}.labels.csv",
            [x if x in ("T", "ungated") else f"Rest/{x}" for x in labels],
        )
    (tmp_path / "samples.csv").write_text(
        "sample,arm\n" + "".join(f"S{n},{'ab'[n % 2]}\n" for n in range(1, 7))
    )
    study = Study.open(tmp_path)
    table = study.compare("arm")
    assert rows(table).loc[("abundance", "Rest/B", ""), ["samples", "estimated"]].tolist() == [6, 2]
    assert set(table.query("kind != 'abundance'")["samples"]) == {4}
    cohort = study._cohort()
    (test,) = table.query("kind == 'abundance' and population == 'Rest/B'").index
    point = sample_points(cohort, comparison(cohort, Question("arm")), test, "").iloc[-1]
    labels = truth["S6"][1]
    assert point["y"] == pytest.approx(
        100 * np.mean(labels[np.isin(labels, ["B", "NK"])] == "B"), abs=2
    )
    assert point["estimated"] and point["low"] < point["y"] < point["high"]
    lacking = pd.DataFrame(table.attrs["not_tested"]).set_index(["kind", "population", "marker"])
    assert len(lacking) + len(table) == len(cohort.gates) * (2 + len(cohort.markers))

    arms = "".join(f"S{n},{arm}\n" for n, arm in enumerate("aaabbb", 1))
    (tmp_path / "samples.csv").write_text(f"sample,arm\n{arms}")
    with pytest.raises(CannotAnswer, match="Gate some samples of each group"):
        Study.open(tmp_path).compare("arm")


def test_stimulation_raises_ps6_in_the_b_cells_of_bcrxl_without_gates(public_data, tmp_path):
    study = Study.open(public_data / "cohorts" / "bcrxl", store=tmp_path, features=200)
    table = study.compare("condition", pair="patient_id")
    best = table.query("kind == 'marker'").head(5).query("marker == 'pS6'").iloc[0]
    assert "CD20+" in best["population"] and best["low"] > 0 and best["q_value"] < 0.05
    assert "Too few samples for a finding on a distribution" in notes(table)
