"""Whole hierarchies, templates and decisions, against planted truth."""

import io
import json
import shutil
from dataclasses import replace

import flowkit
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from gatescope.cli import gatescope
from gatescope.core import CannotAnswer, InputError, Study, write_demo
from gatescope.core.adapt import hierarchy, lock_proposal, references
from gatescope.core.adapt.proposals import gates_proposal, propose_gates, samples_to_adapt
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.cohort.passes import gating
from gatescope.core.editing import decisions as editing
from gatescope.core.history.reading import undo
from gatescope.core.review.judging import give_verdict
from gatescope.core.simulate.cohort import simulate_cohort
from support.drifting import CHANNELS, tree, worst_error, write_drifting
from support.studies import range_gates, write_sample
from support.workspaces import flowjo, saved

GATED, UNGATED = {"A": 0, "B": 4}, {"U": 30, "V": -25}


def cohort_of(folder):
    return Cohort.of(StudyFolder(Request(folder)).snapshot())


@pytest.fixture
def truth(tmp_path):
    return write_drifting(tmp_path, GATED, UNGATED)


def test_the_command_adapts_where_copying_fails_and_stores_nothing(tmp_path, truth):
    result = CliRunner().invoke(gatescope, ["apply", str(tmp_path), "--format", "csv"])
    table = pd.read_csv(io.StringIO(result.stdout))
    assert ",".join(table).startswith(
        "sample,population,count,percent_of_parent,confidence,reference"
    )
    assert len(table) == 12 and worst_error(table, truth) < 0.01
    own = table[table["sample"] == "U"].set_index("population")
    assert own.at["T/Single", "count"] == own.loc[["T/CD4 only", "T/CD8 only"], "count"].sum()
    assert own.at["T/Neither", "percent_of_parent"] == pytest.approx(
        100 * truth["U"]["Neither"] / truth["U"]["T"], abs=0.3
    )
    copied = Study.open(tmp_path).apply(method="copy", references="A")
    assert worst_error(copied, truth) > 0.1 and set(copied["reference"]) == {"A"}
    assert copied["confidence"].mean() < table["confidence"].mean()
    assert not cohort_of(tmp_path).decisions.history


def test_copying_moves_nothing(tmp_path, truth):
    cohort = cohort_of(tmp_path)
    copied = {n: one.shape for n, one in propose_gates(cohort, "V", method="copy").items()}
    assert copied == {name: gate.shape for name, gate in cohort.gating.gates_of("A").items()}


def test_accepted_gates_are_counted_undone_at_once_and_teach_only_when_confirmed(tmp_path, truth):
    study = Study.open(tmp_path)
    table = study.apply(accept=True)
    counts = study.gates().set_index(["sample", "population"])["count"]
    assert [counts[key] for key in zip(table["sample"], table["population"], strict=True)] == list(
        table["count"]
    )
    cohort = cohort_of(tmp_path)
    assert set(cohort.gating.origins("U").values()) == {"automatic"}
    assert cohort.references == ("A", "B")
    assert not gates_proposal(cohort, propose_gates(cohort, "U").values()).decisions
    give_verdict(cohort, "U", "B", "accepted")
    proposals = propose_gates(cohort_of(tmp_path), "V")
    assert "U" in proposals["B"].references and "U" not in proposals["T"].references
    undo(cohort.data.snapshot, kind="gate")
    assert cohort_of(tmp_path).gated == ("A", "B")


def test_a_locked_gate_is_copied_through_a_renaming_and_until_it_is_unlocked(tmp_path, truth):
    study = Study.open(tmp_path)

    def counts(**asked):
        table = study.apply(references="A", **asked)
        return table[table["sample"] == "U"].set_index("population")["count"]

    moved, copied = counts(), counts(method="copy")
    result = CliRunner().invoke(
        gatescope, ["lock", str(tmp_path), "--population=b", "--format=csv"]
    )
    assert "B,true" in result.stdout and "T,false" in result.stdout
    assert list(study.history()["description"]) == ["Locked B"]
    assert counts()["B"] == copied["B"] != moved["B"]
    assert counts()["T"] == pytest.approx(truth["U"]["T"], rel=0.02)
    study.edit("B", list(GATED), rename="B cells")
    assert counts()["B cells"] == copied["B"]
    assert not study.lock("B cells", unlock=True)["locked"].any()
    assert counts()["B cells"] == moved["B"]
    study.undo()
    assert study.lock()["locked"].sum() == 1
    assert not lock_proposal(cohort_of(tmp_path), ["T"], locked=True).samples


def test_a_correction_stays_takes_its_neighbours_along_and_improves_a_like_sample(tmp_path):
    write_drifting(tmp_path, GATED, {"U": 30, "V": 30})
    Study.open(tmp_path).apply(accept=True)
    cohort, gate = cohort_of(tmp_path), "T/CD4 only"
    shape = cohort.gating.gates_of("U")[gate].shape
    stricter = replace(shape, low=(shape.low[0] + 0.05, shape.low[1]))
    edits = [editing.set_shape(cohort, "U", gate, stricter), editing.delete_gate(cohort, "U", "B")]
    cohort.decisions.record(edits)
    cohort = cohort_of(tmp_path)
    assert samples_to_adapt(cohort) == ["U", "V"]
    own, other = propose_gates(cohort, "U"), propose_gates(cohort, "V")
    assert gate not in own and "B" not in own
    assert own["T/Neither"].shape.high[0] == pytest.approx(stricter.low[0], abs=1e-9)
    assert other[gate].references[0] == "U"
    assert other[gate].shape.low[0] == pytest.approx(stricter.low[0], abs=0.012)
    assert other["T/Neither"].shape.high[0] == other[gate].shape.low[0]


def test_hidden_gates_have_no_bearing(tmp_path):
    wrong = {"C": lambda gates: {**gates, "T": gates["B"]}}
    tables = []
    for name, changes in (("right", None), ("wrong", wrong)):
        write_drifting(tmp_path / name, {**GATED, "C": 20}, changes=changes)
        tables.append(Study.open(tmp_path / name).apply(hide="C"))
    pd.testing.assert_frame_equal(*tables)


def test_of_many_references_the_like_ones_are_compared(tmp_path, monkeypatch):
    monkeypatch.setattr(references, "MOST_CANDIDATES", 2)
    truth = write_drifting(tmp_path, {"A": 0, "B": -20, "C": 28}, {"U": 30})
    table = Study.open(tmp_path).apply()
    assert set(table["reference"]) == {"C"} and worst_error(table, truth) < 0.01


def test_a_rare_parent_is_read_from_the_file_and_counts_are_exact(tmp_path, monkeypatch):
    monkeypatch.setattr(gating, "PREVIEW_EVENTS", 250)
    monkeypatch.setattr(gating, "EVENTS_A_STRATUM", 50)
    asked, within = [], hierarchy.events_within
    monkeypatch.setattr(hierarchy, "events_within", lambda *a: asked.append(a[3]) or within(*a))
    truth = write_drifting(tmp_path, {"A": 0}, {"U": 20})
    assert worst_error(Study.open(tmp_path).apply(), truth) < 0.02
    assert asked == [("T",)]


def test_another_study_is_matched_by_marker_and_left_as_it_was(tmp_path):
    write_drifting(tmp_path / "old", GATED)
    truth = write_drifting(tmp_path / "new", {}, UNGATED, order=(3, 2, 0, 1))
    before = set((tmp_path / "old").iterdir())
    table = Study.open(tmp_path / "new").apply(template=tmp_path / "old", accept=True)
    assert len(table) == 12 and worst_error(table, truth) < 0.01
    assert set(table["reference"]) <= {"old/A", "old/B"}
    assert worst_error(Study.open(tmp_path / "new").gates(), truth) < 0.01
    assert set((tmp_path / "old").iterdir()) == before


def test_a_gate_whose_marker_is_lacking_is_left_out_by_name(tmp_path):
    write_drifting(tmp_path / "old", GATED)
    write_drifting(tmp_path / "new", {}, {"U": 0}, order=(0, 1, 2))
    table = Study.open(tmp_path / "new").apply(template=tmp_path / "old")
    assert list(table["population"]) == ["T", "B"]
    assert "T/CD4 only is skipped: the sample has no channel for CD8" in str(table.attrs["notes"])
    with pytest.raises(InputError, match="no channel for CD8"):
        Study.open(tmp_path / "new", strict=True).apply(template=tmp_path / "old")


def test_group_gates_of_a_template_and_gating_ml_follow_the_typical_sample(tmp_path):
    truth = write_drifting(tmp_path / "study", {}, {"low": -25, "typical": 0, "high": 30})
    study, gates = Study.open(tmp_path / "study"), "".join(tree(change=_unbinned))
    groups = "".join(
        f'<GroupNode name="{name}"><Subpopulations>{gates}</Subpopulations></GroupNode>'
        for name in ("Day 1", "Day 2")
    )
    wspt = saved(tmp_path / "panel.wspt", flowjo().replace("<Groups>", f"<Groups>{groups}"))
    with pytest.raises(InputError, match="several groups have gates: Day 1, Day 2"):
        study.apply(template=wspt)
    table = study.apply(template=wspt, template_group="day 2")
    assert len(table) == 18 and worst_error(table, truth) < 0.01
    assert set(table["reference"]) == {"panel.wspt on typical"}
    range_gates(
        tmp_path / "gates.xml", [("T", "", "CD3", 135, 300), ("B", "", CHANNELS[1], 135, 300)]
    )
    table = study.apply(template=tmp_path / "gates.xml", references="high")
    assert len(table) == 6 and worst_error(table, truth) < 0.01


def _unbinned(gates):
    return {name: text.replace('gateResolution="256"', "") for name, text in gates.items()}


def test_gates_are_learnt_from_labels_and_counted_as_those_labels(tmp_path):
    truth = write_drifting(tmp_path, GATED, UNGATED, labels=True)
    study = Study.open(tmp_path)
    table = study.apply(accept=True)
    assert worst_error(table, truth) < 0.02
    assert "CD4 only 1.00" in table.attrs["notes"][0]
    counts = study.gates()
    assert (
        counts["population"].str.endswith("CD4 only").groupby(counts["population"]).sum() == 4
    ).any()


def test_the_samples_worth_gating_cover_the_batches(tmp_path):
    drifts = {"a1": 0, "a2": 1, "a3": 2, "b1": 30, "b2": 31, "c1": -30}
    write_drifting(tmp_path / "none", {}, drifts)
    assert [name[0] for name in Study.open(tmp_path / "none").worth_gating(3)["sample"]] == [
        "a",
        "b",
        "c",
    ]
    write_drifting(tmp_path / "one", {"a0": 0}, drifts)
    assert [name[0] for name in Study.open(tmp_path / "one").worth_gating(2)["sample"]] == [
        "b",
        "c",
    ]


def test_refusals_say_what_to_do(tmp_path, truth):
    study = Study.open(tmp_path)
    with pytest.raises(InputError, match="U has no gates that a person drew"):
        study.apply(references="U")
    with pytest.raises(InputError, match="belong to single samples"):
        study.apply(template=tmp_path / "gates.wsp")
    with pytest.raises(InputError, match="no such file"):
        study.apply(template=tmp_path / "absent.wspt")
    with pytest.raises(CannotAnswer, match="Gate a few by hand"):
        study.apply(hide="A,B")
    with pytest.raises(CannotAnswer, match="Every sample has gates"):
        Study.open(tmp_path, exclude_samples="U,V").apply()


def test_a_sample_without_events_in_the_parent_gets_empty_gates(tmp_path):
    write_drifting(tmp_path, GATED)
    events = np.random.default_rng(0).normal((60, 150, 60, 60), 8, (300, 4))
    write_sample(tmp_path / "only B.fcs", events, ["CD3", "CD19", "CD4", "CD8"])
    table = Study.open(tmp_path).apply().set_index("population")
    assert table["count"].to_dict() == {**dict.fromkeys(table.index, 0), "B": 300}
    assert "too few events" in table.at["T/Neither", "note"]


def test_the_dose_response_survives_unstimulated_references(public_data, tmp_path):
    unstimulated, stimulated = ["01", "02", "09", "10"], ["05", "08", "24", "31"]
    kept = [f"Activation_{n}" for n in unstimulated + stimulated]
    others = [f"Activation_{n:02}" for n in range(1, 33) if f"Activation_{n:02}" not in kept]
    study = Study.open(public_data / "cohorts/activation", store=tmp_path, exclude_samples=others)

    def activated(table):
        counts = table.assign(name=table["population"].str.split("/").str[-1])
        counts = counts.pivot_table("count", "sample", "name").loc[kept[4:]]
        return (
            100
            * counts["CD69+ CD4 T Cells"]
            / counts[["CD69+ CD4 T Cells", "CD4 T Cells"]].sum(axis=1)
        )

    manual, adapted = activated(study.gates()), activated(study.apply(hide=kept[4:]))
    assert manual.max() > 10
    assert list(adapted) == pytest.approx(list(manual), rel=0.3, abs=1)


@pytest.mark.parametrize("gated", [("01", "09"), ("23", "24")])
def test_a_threshold_stays_whether_it_was_drawn_on_resting_or_on_activated_cells(
    public_data, tmp_path, gated
):
    for tube in (*gated, "25", "31"):
        shutil.copy(public_data / f"cohorts/activation/Activation_{tube}.fcs", tmp_path)
    study, references = Study.open(tmp_path), [f"Activation_{tube}" for tube in gated]
    study.edit("CD4", references, bounds={"CD4": (1000, np.inf), "Va2": (4000, np.inf)})
    study.edit("CD4/CD69+", references, bounds={"CD69": (2500, np.inf)})
    adapted, fixed = (
        study.apply(method=method).query("population == 'CD4/CD69+'")["percent_of_parent"]
        for method in ("auto", "copy")
    )
    assert fixed.max() > fixed.min() + 20
    assert list(adapted) == pytest.approx(list(fixed), abs=2)


@pytest.mark.filterwarnings("ignore")
def test_the_demos_path_from_three_gated_patients_to_a_workspace(tmp_path):
    folder = write_demo(tmp_path / "demo", samples=5, events=4000, gated=3)
    study, truth = Study.open(folder), json.loads((folder / "truth.json").read_text("utf-8"))
    table = study.apply(accept=True)
    assert sorted(set(table["sample"])) == sorted(truth["ungated"]) and len(truth["ungated"]) == 5
    right = {
        name: {gate: 4000 * share for gate, share in one["proportions_in_right_gates"].items()}
        for name, one in truth["patients"].items()
    }
    large = table[table["count"] > 300]
    assert worst_error(large, right) < 0.06

    cohort, patients = cohort_of(folder), simulate_cohort(samples=5, events=4000).patients
    drawn = {(p.name, "/".join(g.path)): g.shape for p in patients for g in p.right_gates.gates}
    unsure = table.nsmallest(2, "confidence")[["sample", "population"]].itertuples(index=False)
    cohort.decisions.record(editing.set_shape(cohort, *gate, drawn[gate]) for gate in list(unsure))
    assert len(study.apply(accept=True)) == len(table) - 2

    study.export("flowjo", tmp_path / "adapted.wsp")
    name = truth["ungated"][0]
    workspace = flowkit.Workspace(str(tmp_path / "adapted.wsp"), str(folder / f"{name}.fcs"))
    workspace.analyze_samples(sample_id=f"{name}.fcs", use_mp=False)
    theirs = workspace.get_gating_results(f"{name}.fcs").report.set_index("gate_name")["count"]
    ours = study.gates().query("sample == @name")
    assert len(ours) == len(theirs)
    for gate, count in zip(ours["population"], ours["count"], strict=True):
        assert theirs[gate.split("/")[-1]] == pytest.approx(count, rel=0.03, abs=8)
