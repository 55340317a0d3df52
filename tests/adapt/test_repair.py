"""Planted faults, and the repairs that are proposed for them."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from gatescope.cli import gatescope
from gatescope.core import InputError, Study
from gatescope.core.adapt.repairs import repairs_proposal, suggest_repair
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.history.reading import undo
from support.drifting import CHANNELS, worst_error, write_drifting
from support.workspaces import box, polygon

SAMPLES = {"A": 0, "B": 3, "C": -3, "D": 6, "E": 15}
CD3, CD19, CD4, CD8 = CHANNELS
CUT = polygon(CD3, CD19, [(75, 120), (120, 120), (120, 210), (75, 210)])
FAULTS = {
    "cut": ("B", "move", lambda g: {**g, "B": CUT}),
    "torn": (
        "T/CD4 only",
        "move",
        lambda g: {**g, "CD4 only": box((CD4, 165, None), (CD8, None, 120))},
    ),
    "swapped": (
        "T/CD4 only",
        "swap",
        lambda g: {**g, "CD4 only": g["CD8 only"], "CD8 only": g["CD4 only"]},
    ),
    "missing": ("T/Neither", "missing", lambda g: {n: s for n, s in g.items() if n != "Neither"}),
    "quadrant": (
        "T/CD4 only",
        "move",
        lambda g: {n: s.replace('"120"', '"165"', 1) if "Rect" in s else s for n, s in g.items()},
    ),
}


def cohort_of(folder):
    return Cohort.of(StudyFolder(Request(folder)).snapshot())


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_mended_in_one_step_with_shapes_of_the_same_kind(tmp_path, fault):
    gate, kind, change = FAULTS[fault]
    truth = write_drifting(tmp_path, SAMPLES, changes={"E": change})
    cohort = cohort_of(tmp_path)
    before, repair = cohort.gating.gates_of("E"), suggest_repair(cohort, "E", gate, ())
    assert repair.kind == kind
    repairs_proposal(cohort, [repair]).accept()
    after = cohort_of(tmp_path).gating
    assert after.counts("E")[gate] == repair.proposed_count
    counts = {name.split("/")[-1]: count for name, count in after.counts("E").items()}
    assert counts == pytest.approx(truth["E"], rel=0.02)
    shapes = {name: one.shape for name, one in after.gates_of("E").items()}
    assert shapes["T/CD4 only"].low[0] == pytest.approx(shapes["T/Neither"].high[0], abs=1e-9)
    assert len(shapes["B"].vertices) == len(before["B"].shape.vertices)
    assert len(repair.changed) == {"swapped": 2, "quadrant": 3}.get(fault, 1)
    undo(cohort.data.snapshot)
    assert cohort_of(tmp_path).gating.gates_of("E") == before


def test_a_gate_on_other_markers_is_drawn_again_on_those_of_the_references(tmp_path):
    def elsewhere(gates):
        return {**gates, "B": box((CD4, 120, None), (CD8, None, 120))}

    truth = write_drifting(tmp_path, SAMPLES, changes={"E": elsewhere})
    repair = suggest_repair(cohort_of(tmp_path), "E", "B", ())
    assert repair.text.startswith("Draw it on CD3 and CD19")
    assert repair.proposed_count == pytest.approx(truth["E"]["B"], rel=0.02)


def test_a_flag_lifts_the_presumption_that_a_gate_is_sound(tmp_path):
    clipped = polygon(CD3, CD19, [(30, 120), (120, 120), (120, 177), (30, 177)])
    truth = write_drifting(tmp_path, SAMPLES, changes={"E": lambda g: {**g, "B": clipped}})
    cohort = cohort_of(tmp_path)
    assert 0.75 < cohort.gating.counts("E")["B"] / truth["E"]["B"] < 0.95
    assert suggest_repair(cohort, "E", "B", ()).kind == "none"
    repair = suggest_repair(cohort, "E", "B", (("E", "B"),))
    assert repair.proposed_count == pytest.approx(truth["E"]["B"], rel=0.02)


def test_a_gate_below_one_that_only_its_sample_has_is_repaired(public_data, tmp_path):
    request = Request(public_data / "workspaces/tissues", tmp_path)
    cohort = Cohort.of(StudyFolder(request).snapshot())
    sample, gate = "390C_Lung_029", cohort.index.find("CD4 | Th1")
    assert cohort.index.own_parents(sample)[gate].endswith("non-Tfh")
    assert suggest_repair(cohort, sample, gate, ((sample, gate),)).kind == "move"


def test_the_command_repairs_what_is_flagged_and_agrees_with_check(tmp_path):
    truth = write_drifting(tmp_path, SAMPLES, changes={"E": FAULTS["cut"][2]})
    result = CliRunner().invoke(gatescope, ["repair", str(tmp_path), "--format", "csv"])
    table, study = pd.read_csv(io.StringIO(result.stdout)), Study.open(tmp_path)
    assert ",".join(table).startswith("sample,population,count,proposed_count,score,proposed_score")
    assert table[["sample", "population"]].to_numpy().tolist() == [["E", "B"]]
    assert worst_error(table, truth, "proposed_count") < 0.02 < 0.4 < worst_error(table, truth)

    def score():
        return study.check().set_index(["sample", "population"]).at[("E", "B"), "score"]

    assert table.at[0, "score"] == score() and not cohort_of(tmp_path).decisions.history
    sound = study.repair(sample="A")
    assert set(sound["repair"]) == {"none"} and len(sound) == 6
    assert sound["note"].str.startswith("Nothing better was found").all()
    assert sound["count"].equals(sound["proposed_count"])
    study.repair(accept=True)
    assert table.at[0, "proposed_score"] == score() < table.at[0, "score"]
    assert study.repair().empty
    with pytest.raises(InputError, match="does not name one gate"):
        study.repair(population="NK")


def swapped(labels):
    return np.select([labels == "B", labels == "Neither"], ["Neither", "B"], labels)


def halved(labels):
    return np.where((labels == "B") & (np.arange(len(labels)) % 2 == 0), "Neither", labels)


def dropped(labels):
    return np.where(labels == "B", "ungated", labels)


@pytest.mark.parametrize(
    ("change", "kind"), [(swapped, "swap"), (halved, "move"), (dropped, "missing")]
)
def test_labels_are_swapped_back_or_given_again(tmp_path, change, kind):
    few = {"A": 0, "B": 3, "E": 6}
    truth = write_drifting(tmp_path, few, changes={"E": change}, labels=True)
    study = Study.open(tmp_path)
    table = study.repair(sample="E", population="B", accept=True)
    assert list(table["repair"]) == [kind] and worst_error(table, truth, "proposed_count") < 0.02
    assert worst_error(study.gates(), truth) < 0.02
    assert list(study.repair(sample="A", population="B")["repair"]) == ["none"]
