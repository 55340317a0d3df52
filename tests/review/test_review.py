import json

import numpy as np
import pytest

from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.editing import set_events
from gatescope.core.errors import CannotAnswer, InputError
from gatescope.core.review.judging import give_verdict, write_note
from gatescope.core.review.tables import (
    check_table,
    disputed_examples,
    flagged_gates,
    verdicts_table,
)
from gatescope.core.simulate.demo import write_demo
from gatescope.core.study import Study
from support import studies
from support.review import NK, B, make_sample, regated, write_study


def opened(folder):
    request = Request(folder, None, {"transform": "none"}, "cpu", None, False)
    return Cohort.of(StudyFolder(request).snapshot())


@pytest.fixture
def one_draw(monkeypatch):
    """Real cohorts have many close calls, and drawing those again takes long."""
    monkeypatch.setattr("gatescope.core.review.check.CLOSE", 0)


@pytest.fixture
def samples():
    samples = [make_sample(seed) for seed in range(6)]
    inside = samples[1].membership[B]
    samples[1] = regated(samples[1], {B: inside & (samples[1].events[:, 4] < 0.7)})
    return samples


@pytest.fixture
def folder(tmp_path, samples):
    return write_study(tmp_path / "study", samples, {"Arm": list("aaabbb"), "id": list("uvwxyz")})


def test_verdicts_and_notes_survive_a_restart_and_can_be_undone(folder):
    assert list(flagged_gates(opened(folder))) == [("S2", "B")]
    give_verdict(opened(folder), "S2", "B", "accepted")
    write_note(opened(folder), "S2", "B", " on purpose ")
    row = verdicts_table(opened(folder)).iloc[0]
    assert list(row[:5]) == ["S2", "B", "accepted", False, "on purpose"]
    assert flagged_gates(opened(folder)) == {}
    Study.open(folder).undo()
    assert verdicts_table(opened(folder))["note"].tolist() == [""]
    Study.open(folder).undo()
    assert verdicts_table(opened(folder)).empty


def test_a_verdict_goes_stale_only_with_its_own_gate(folder, samples):
    for gate in ("B", "NK"):
        give_verdict(opened(folder), "S2", gate, "rejected")
    write_study(folder, [samples[0], make_sample(1), *samples[2:]])
    table = verdicts_table(opened(folder))
    assert dict(zip(table["population"], table["stale"], strict=True)) == {"B": True, "NK": False}
    assert check_table(opened(folder)).query("verdict != ''")["population"].tolist() == ["NK"]


def test_a_rejected_gate_is_nobodys_typical_sample(folder):
    typical = check_table(opened(folder)).query("population == 'NK'")["typical_sample"].iloc[0]
    give_verdict(opened(folder), typical, "NK", "rejected")
    after = check_table(opened(folder)).query("population == 'NK'")
    assert typical not in set(after["typical_sample"])


def test_comparing_within_a_column(folder):
    table = check_table(opened(folder), within="Arm").set_index(["sample", "population"])
    assert table.index[table["flagged"]].tolist() == [("S2", "B")]
    assert set(table.loc["S1", "typical_sample"]) <= {"S2", "S3"}
    with pytest.raises(CannotAnswer, match="Too few samples to judge within id"):
        check_table(opened(folder), within="id")
    with pytest.raises(InputError, match="Choose from arm, id"):
        check_table(opened(folder), within="Arms")


def test_a_label_that_one_sample_lacks_is_missing(tmp_path, samples):
    samples[1] = regated(make_sample(1), {NK: False})
    found = flagged_gates(opened(write_study(tmp_path, samples)))
    assert found == {("S2", "NK"): "missing here, present in the rest"}


def test_shifts_need_no_gates(tmp_path):
    samples = [make_sample(seed, shift=np.eye(5)[4] * 0.3 * (seed > 5)) for seed in range(10)]
    ungated = [regated(sample, dict.fromkeys(range(5), False)) for sample in samples]
    table = Study.open(write_study(tmp_path, ungated), transform="none").shifts()
    assert table[["marker", "samples"]].to_numpy().tolist() == [["CD45", "S7;S8;S9;S10"]]


def test_the_demo_s_planted_faults_are_found_and_explained(tmp_path):
    folder = write_demo(tmp_path, samples=15, events=12_000, seed=11)
    truth = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
    study = Study.open(folder)
    table = study.check().set_index(["sample", "population"])
    planted = {one["kind"]: (one["sample"], one["population"]) for one in truth["misplaced_gates"]}
    assert table.index[table["flagged"]].tolist() == list(table.index[:2])
    assert set(table.index[:2]) == set(planted.values())
    assert "looks like B cells, not Plasma cells" in table["reason"][planted["wrong population"]]
    assert "CD45" in table["reason"][planted["too wide"]]
    excess = (truth["plasma_cell_excess"][0], "Cells/Singlets/Plasma cells")
    assert table["note"][excess].startswith("unusually large")

    shift = study.shifts().query("shift == 1")
    assert shift[["marker", "explained_by"]].to_numpy().tolist() == [["CD44", "date"]]
    assert shift["samples"][0].split(";") == truth["reagent_change"]["samples"]


def test_stimulated_infants_are_not_flagged(public_data, tmp_path):
    folder = public_data / "workspaces" / "infants"
    table = Study.open(folder, store=tmp_path, workspace="FlowJoWSP_OpenedCopy.wsp").check()
    assert len(table) == 114 and table["score"].notna().sum() > 80
    assert table["flagged"].mean() < 0.03
    assert not table[table["population"].str.contains("TNFa+", regex=False)]["flagged"].any()


@pytest.mark.usefixtures("one_draw")
def test_few_gates_of_hipc_are_flagged(public_data, tmp_path):
    table = Study.open(public_data / "cohorts" / "hipc", store=tmp_path, transform="none").check()
    assert table["score"].notna().all() and table["flagged"].mean() <= 0.05


def test_the_batches_of_cytof_are_found_without_the_sheet_and_raise_no_flag(public_data, tmp_path):
    for path in (public_data / "cohorts" / "cytof").glob("mc*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    study = Study.open(tmp_path, transform="asinh:5")
    shift = study.shifts().iloc[0]
    assert shift["samples"] == ";".join(f"mc{number:02}" for number in range(9, 17))
    assert shift["p_value"] < 0.01
    assert study.check()["flagged"].mean() <= 0.05


def test_trusted_samples_come_from_the_settings_or_the_call(tmp_path, samples):
    samples[0], samples[2] = samples[1], samples[0]
    folder = write_study(tmp_path / "study", samples[:3])
    (folder / "gatescope.toml").write_text('trusted_samples = ["s3", "gone"]', encoding="utf-8")
    table = check_table(opened(folder))
    assert set(flagged_gates(opened(folder))) == {("S1", "B"), ("S2", "B")}
    extra, lost = disputed_examples(opened(folder), "S1", "B", ["S3"])
    assert len(lost) > 50 > 5 * len(extra)
    assert [note.split()[0] for note in table.attrs["notes"]] == ["Gates", "gone:"]
    assert check_table(opened(folder), trust="S1").query("flagged")["sample"].tolist() == ["S3"]
    with pytest.raises(InputError, match="`trust`"):
        check_table(opened(folder), trust=["gone"])


@pytest.mark.usefixtures("one_draw")
def test_an_ancestor_that_only_some_donors_have_is_no_fault_and_no_reason(public_data, tmp_path):
    study = Study.open(public_data / "workspaces/tissues", store=tmp_path)
    table = study.check()
    assert table["sample"].nunique() == 11 and table["score"].isna().mean() < 0.05
    assert not table["reason"].str.contains("missing").any()
    subsets = table[table["population"].str.startswith("T cells/")]
    assert subsets["flagged"].any() and not subsets["reason"].str.contains("non-B").any()
    flagged = table[table["flagged"]].set_index(["sample", "population"])
    assert ("390C_Lung_029", "T cells/CD4/non-Treg/CD4 | Memory") in flagged.index
    assert "CD4" not in set(flagged["marker"])  # One donor has it on another detector.
    assert not study.check(within="tissue")["reason"].str.contains("missing").any()


def test_a_gate_on_time_is_not_judged_by_other_runs(tmp_path):
    for number in range(8):
        times = np.arange(800) * (3 if number == 0 else 1)  # The first run keeps a third.
        events = np.column_stack([studies.draw(number, 800)[0], times])
        studies.write_sample(tmp_path / f"S{number}.fcs", events, [*studies.MARKERS, "Time"])
        file = tmp_path / f"S{number}.fcs"
        file.write_bytes(file.read_bytes().replace(b"FL4-A", b"Time "))
    gates = [("Steady", None, "Time", 0, 780), ("T", "Steady", "FL1-A", 1.5, 9)]
    studies.range_gates(tmp_path / "gates.xml", gates)
    table = check_table(opened(tmp_path))
    assert table["score"].isna().tolist() == (table["population"] == "Steady").tolist()
    assert not table["flagged"].any()


@pytest.mark.parametrize("gated", [1, 4])
def test_automatic_gates_carry_their_confidence_and_the_unsure_are_flagged(tmp_path, gated):
    samples = [make_sample(seed) for seed in range(gated + 1)]
    bare, name = regated(samples[-1], dict.fromkeys(range(5), False)), f"S{gated + 1}"
    cohort = opened(write_study(tmp_path, [*samples[:-1], bare]))
    own, told = samples[-1].membership, {"origin": "automatic"}
    cohort.decisions.record(
        [
            set_events(cohort, name, "B", own[B], confidence=0.28, **told),
            set_events(cohort, name, "NK", own[NK], confidence=0.95, **told),
            set_events(cohort, name, "CD4", own[1], **told),
        ]
    )
    study = Study.open(tmp_path, transform="none")
    table = study.check()
    assert len(table) == 4 * gated + 3
    assert table["flagged"].tolist() == (table["score"] > 4).tolist()
    assert flagged_gates(opened(tmp_path)) == {(name, "B"): "automatic, and only 28% sure"}
    assert f"2 of {len(table)} gates are automatic" in " ".join(table.attrs["notes"])
    for shown in (table, study.gates()):
        known = shown.dropna(subset="confidence").set_index(["sample", "population"])
        assert known["confidence"].to_dict() == {(name, "B"): 0.28, (name, "NK"): 0.95}
    assert study.gates(wide=True)["B | confidence"].iloc[-1] == 0.28
    give_verdict(opened(tmp_path), name, "B", "accepted")
    assert (name, "B") not in flagged_gates(opened(tmp_path))
