"""Other parents, Boolean gates, deleting, and what follows a gate; against numpy and FlowKit."""

import shutil
from itertools import product
from math import inf

import numpy as np
import pytest

from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.editing import gate_changes
from gatescope.core.tree import Choice, accept, accepted_gates, node_events, withdraw
from support.editor import MARKERS, counts, write_gated_study
from support.studies import notes_of, write_sample

BOTH = ["S1", "S2"]


@pytest.fixture
def gated(tmp_path):
    """Beside T and its quadrants: Low, with a gate on each marker in it."""
    events = write_gated_study(tmp_path)
    study = Study.open(tmp_path)
    study.edit("Low", BOTH, bounds={"CD8": (-inf, 200)})
    for marker in MARKERS:
        study.edit(f"Low/{marker}+", BOTH, bounds={marker: (150, inf)})
    return study, events


def verdicts(study):
    return study.verdicts()[["population", "verdict", "stale", "note"]].to_numpy().tolist()


def test_a_gate_takes_its_children_boolean_gates_verdicts_and_settings_to_another_parent(
    gated, tmp_path
):
    study, events = gated
    before = counts(study)
    study.edit("Either", BOTH, any_of=["Q++", "CD3+"])
    study.judge("Q--", "S1", "accepted", note="Loses nothing")
    study.judge("Q++", "S1", "accepted")
    study.edit("T", BOTH, parent="Low")
    for sample in BOTH:
        cd3, cd4, cd8 = events[sample].T
        double = (cd8 < 200) & (cd3 >= 100) & (cd3 < 240) & (cd4 >= 120) & (cd8 >= 120)
        found = counts(study, sample)
        assert "T" not in found and found["Low/T/Q++"] == double.sum()
        assert found["Either"] == (double | (cd8 < 200) & (cd3 >= 150)).sum()
    assert verdicts(study) == [
        ["Low/T/Q++", "accepted", True, ""],
        ["Low/T/Q--", "accepted", False, "Loses nothing"],
    ]
    assert study.history()["description"].iloc[-1] == "Moved T under Low in S1, S2"
    changes = {one.name: one.changes for one in gate_changes(study._cohort())}
    assert changes["Low/T"] == ("reparented",) and "Low/T/Q++" not in changes

    study.edit("Low/T", BOTH, restore=True)
    assert before.items() <= counts(study).items()
    assert [row[:3] for row in verdicts(study)] == [
        ["T/Q++", "accepted", False],
        ["T/Q--", "accepted", False],
    ]
    study.edit("Q++", BOTH, rename="DP")
    assert Study.open(tmp_path, populations=["T/Q++"])._cohort().populations == ("T/DP",)


def test_a_quadrant_moves_whole_in_one_sample_and_a_gate_never_into_what_needs_it(gated):
    study, _ = gated
    study.edit("Q++", "S1", parent="/")
    own = study._cohort().gating.summaries["S1"]
    assert sum(n for p, n in zip(own.paths, own.counts, strict=True) if p[0][0] == "Q") == 2000
    assert "T/Q++" in counts(study, "S2")
    study.edit("/Not T", BOTH, none_of="T")
    for parent in ("T", "T/Q--", "Not T"):
        with pytest.raises(CannotAnswer, match="depends on T"):
            study.edit("T", "S2", parent=parent)
    study.edit("T/Low", "S2", bounds={"CD3": (0, 9)})
    with pytest.raises(InputError, match="already has a gate T/Low"):
        study.edit("/Low", "S2", parent="T")


def test_boolean_gates_follow_their_gates_and_combinations_divide_the_parent(gated):
    study, events = gated
    gates = [f"{marker}+" for marker in MARKERS]
    for name, how in (("And", "all_of"), ("Or", "any_of"), ("Neither", "none_of")):
        study.edit(name, BOTH, **{how: gates[:2]})
    table = study.edit("", study.samples, combinations=gates)
    assert "Not changed: S3" in table.attrs["notes"][0]
    study.edit("Low/CD3+", "S2", bounds={"CD3": (60, inf)})
    low, up = events["S2"][:, 2] < 200, events["S2"] >= [60, 150, 150]
    found = counts(study, "S2")
    assert found["Low/And"] == (low & up[:, 0] & up[:, 1]).sum()
    assert (
        found["Low/Or"] == (low & (up[:, 0] | up[:, 1])).sum() == low.sum() - found["Low/Neither"]
    )
    for signs in product("+-", repeat=3):
        name = " ".join(marker + sign for marker, sign in zip(MARKERS, signs, strict=True))
        assert found[f"Low/{name}"] == (low & (up == np.equal(signs, "+")).all(axis=1)).sum()
    study.edit("T", "S2", combinations=["Q++", "Q+-"])
    assert counts(study, "S2")["T/Q++ & not Q+-"] == found["T/Q++"]
    with pytest.raises(InputError, match="at most 7"):
        study.edit("", "S1", combinations=list(found)[:8])
    with pytest.raises(InputError, match="too few"):
        study.edit("Same", "S1", all_of=["T", "t"])


def test_deleting_says_beforehand_all_that_goes(gated):
    study, _ = gated
    study.edit("Both", "S2", all_of=["Q++", "CD3+"])
    study.edit("Both/Dim", "S2", bounds={"CD4": (0, 200)})
    steps = len(study.history())
    table = study.edit("T", study.samples, delete=True, accept=False)
    assert table.attrs["notes"] == [
        "This removes T from 2 samples. With it, 4 gates below it: Q++, Q+-, Q-+, Q--. "
        "With it, 2 gates built on it as Boolean, or below those: Both, Dim."
    ]
    assert len(study.history()) == steps
    study.edit("T", study.samples, delete=True)
    assert (
        set(counts(study, "S2"))
        == set(table["population"])
        == {"Low"} | {f"Low/{marker}+" for marker in MARKERS}
    )
    assert not notes_of(study, "skipped")
    assert study.undo() == "Deleted T and 6 more gates in S1, S2"


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
def test_flowkit_finds_a_moved_gate_and_boolean_gates_in_the_export(public_data, tmp_path):
    import flowkit

    source, folder = public_data / "workspaces" / "infants", tmp_path / "study"
    folder.mkdir()
    file = next(source.rglob("*INF179_00_SEB.fcs"))
    for path in (file, source / "FlowJoWSP_OpenedCopy.wsp"):
        shutil.copy(path, folder)
    study = Study.open(folder)
    study.edit("Tcells/CD4+", file.stem, parent="Scatter")
    study.edit("Scatter", file.stem, combinations=["Scatter/CD4+", "Tcells"])
    study.edit("Neither", file.stem, none_of=["Scatter/CD4+", "Tcells"])
    (output,) = study.export("flowjo", tmp_path / "out.wsp")
    sample = flowkit.Sample(str(file), sample_id=file.name)
    peer = flowkit.Workspace(str(output), fcs_samples=[sample])
    peer.analyze_samples(use_mp=False)
    for gate, count in counts(study, file.stem).items():
        *above, name = "root", *gate.split("/")
        found = peer.get_gate_membership(file.name, name, tuple(above)).sum()
        # FlowKit does not gate on FlowJo's grid, so events on an outline may fall either way.
        assert found == pytest.approx(count, rel=0.06, abs=10), gate


def test_a_verdict_outlasts_small_moves_of_the_parent_until_they_add_up(tmp_path):
    """CD8 is uniform, so a parent's bound that moves by 1 changes 1% of the events."""
    write_sample(tmp_path / "A.fcs", np.random.default_rng(0).uniform(0, 250, (70_000, 3)), MARKERS)
    study = Study.open(tmp_path, transform="none")

    def stale_after(gate, marker, *bounds):
        study.edit(gate, "A", bounds={marker: bounds})
        return study.verdicts()["stale"].any()

    stale_after("P", "CD8", 50, 150)
    stale_after("P/G", "CD3", 50, 150)
    study.judge("G", "A", "accepted")
    assert not stale_after("P", "CD8", 50, 151) and not stale_after("P", "CD8", 51, 152)
    assert stale_after("P", "CD8", 54, 154)  # as many events as before, but not the same
    assert not stale_after("P", "CD8", 50, 150)
    assert stale_after("G", "CD3", 50, 150.2)  # the gate itself


def test_an_accepted_node_gets_a_parent_a_new_name_and_a_shape(tmp_path):
    rng = np.random.default_rng(0)
    kinds = rng.choice(3, 3000, p=[0.6, 0.3, 0.1])
    centres = np.array([(60, 60, 60), (180, 60, 60), (180, 180, 60)])
    write_sample(tmp_path / "A.fcs", centres[kinds] + rng.normal(0, 8, (3000, 3)), MARKERS)
    study = Study.open(tmp_path, transform="none")
    study.edit("Cells", "A", bounds={"CD8": (0, 250)})
    study.edit("Cells/T", "A", bounds={"CD3": (120, 250)})
    sizes = study.tree("A").groupby("node")["events"].first()
    node, size = int(sizes.index[sizes == (kinds == 2).sum()][0]), (kinds == 2).sum()
    assert (node_events(study._cohort(), "A", (node,)) == (kinds == 2)).all()

    accept(study._cohort(), [Choice("A", "Odd", (node,))])
    study.judge("Cells/T/Odd", "A", "accepted")
    study.edit("Odd", "A", rename="Helper")
    study.edit("Helper", "A", parent="Cells")
    assert set(study.tree("A").query("accepted")["label"]) >= {"Cells/Helper"}
    assert verdicts(study) == [["Cells/Helper", "accepted", False, ""]]

    table = study.edit("Helper", "A", outline=1)
    assert "CD4" in table.attrs["notes"][0] and "F1 of 1.00" in table.attrs["notes"][0]
    assert counts(study, "A")["Cells/Helper"] == pytest.approx(size, abs=2)
    study.export("gatingml", output := tmp_path.parent / f"{tmp_path.name}.xml")
    assert "Helper" in output.read_text()

    accept(study._cohort(), [Choice("A", "T/Odd", (node,))])
    withdraw(study._cohort(), "A", "Cells/Helper")
    assert list(accepted_gates(study._cohort(), "A")) == ["Cells/T/Odd"]
