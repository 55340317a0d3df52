"""A study with a reference study, against the same samples in one folder."""

import shutil

import pytest
from pandas.testing import assert_frame_equal

from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.store.decisions import VERDICT, Decision
from support import studies
from support.drifting import MARKERS, draw, tree, write_drifting
from support.studies import notes_of, write_sample
from support.workspaces import box, flowjo, sample, saved, scale

OLD = {"A": 0, "C": 4, "E": -3, "G": 2}


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


def new_sample(folder, name="D", seed=99, drift=6, markers=MARKERS):
    write_sample(folder / f"{name}.fcs", draw(seed, drift)[0], markers)
    return folder


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """A reference study with an edit, a rejected gate, a sheet and a saved scaling."""
    write_drifting(old := tmp_path_factory.mktemp("analysed") / "old", OLD)
    saved(old / "samples.csv", "sample,patient\nA,p1\nC,p1\nE,p2\nG,p3\n")
    saved(old / "gatescope.toml", 'transform = "none"\nfeatures = 32\n')
    study = Study.open(old)
    study.edit("T", "C", bounds={"CD3": (118, 300), "CD19": (0, 108)})
    study.judge("B", "E", "rejected")
    study.worth_gating(1)
    return old


@pytest.fixture
def old(analysed, tmp_path):
    return shutil.copytree(analysed, tmp_path / "old")


def test_results_equal_those_of_one_folder_and_the_reference_is_only_read(old, tmp_path):
    new = new_sample(new_sample(tmp_path / "new"), "F", 98, 1)
    misplaced = {"CD8 only": box(("FL3-A", None, 105), ("FL4-A", 150, None))}
    gates = tree(1, change=lambda right: right | misplaced)
    scales = [scale(f"FL{place}-A") for place in range(1, 5)]
    saved(new / "new.wsp", flowjo(sample(*gates, name="F.fcs", scales=scales)))
    one = shutil.copytree(new, shutil.copytree(old, tmp_path / "one"), dirs_exist_ok=True)
    before = listing(old)
    apart, together = Study.open(new, reference_study=old), Study.open(one)

    def same(question, **asked):
        found, whole = (getattr(study, question)(**asked) for study in (apart, together))
        wanted = whole[whole["sample"].isin(["D", "F"])].reset_index(drop=True)
        assert len(found)
        assert_frame_equal(found, wanted, check_exact=True)
        return found

    assert apart.samples == ["D", "F"] and apart.sigma == Study.open(one, exclude_samples="F").sigma
    for question in ("gates", "apply", "quantify", "presence", "repair"):
        same(question)
    same("quantify", method="rffm", hide="F")
    assert set(same("check").query("flagged")["population"]) == {"T/CD8 only", "T/Single"}
    same("apply", accept=True)
    same("gates")
    apart, together = Study.open(new, reference_study=old, sigma=0.3), Study.open(one, sigma=0.3)
    assert set(same("distances")["other"]) == {*OLD, "D", "F"}
    assert list(apart.gates(wide=True)["sample"]) == ["D", "F"] and apart.verdicts().empty
    assert listing(old) == before and not (new / "gatescope.toml").exists()


def test_the_next_study_finds_what_was_learnt_from_the_reference(old, tmp_path):
    Study.open(new_sample(tmp_path / "first"), reference_study=old).quantify()
    stages = []
    second = new_sample(tmp_path / "second", "H", 97)
    Study.open(second, reference_study=old, progress=stages.append).quantify()
    assert {step.sample for step in stages if step.stage == "Reading and gating"} == {"H"}
    kinds = {path.name for path in (second / ".gatescope/cache").glob("*/*")}
    assert "transfer.cohort.sample_labels" in kinds and "transfer.cohort.model" not in kinds


def test_a_change_is_announced_until_it_is_accepted_and_a_copy_is_no_change(old, tmp_path):
    saved(new_sample(new := tmp_path / "new") / "gatescope.toml", 'reference_study = "../old"\n')
    study = Study.open(new)
    (first,) = set(study.reference()["state"])
    assert f"old, state {first} (4 samples, 4 gated" in notes_of(study, "info")
    copied = Study.open(new, reference_study=shutil.copytree(old, tmp_path / "copy"))
    assert set(copied.reference()["state"]) == {first} and "changed" not in notes_of(
        copied, "warning"
    )
    Study.open(old).judge("T", "A", "rejected")
    new_sample(old, "I", 96)
    for _ in range(2):
        assert "new I; other gates, verdicts or values in A" in notes_of(study, "warning")
    assert study.reference(accept=True).set_index("sample")["gates"].to_dict() == (
        {"A": 1, "C": 6, "E": 5, "G": 6, "I": 0}
    )
    assert "has changed" not in notes_of(study, "warning")
    assert "reference study old" in study.undo() and "has changed" in notes_of(study, "warning")


def test_a_shared_name_or_file_mixes_up_no_samples(old, tmp_path):
    new = new_sample(tmp_path / "new", "E")
    shutil.copy(old / "A.fcs", new / "again.fcs")
    study = Study.open(new, reference_study=old)
    assert set(study.apply(accept=True)["reference"]) <= {"C", "E (reference)", "G"}
    assert "A: In the reference study too" in notes_of(study, "warning")
    cohort = study._cohort()
    assert cohort.joint.gating.rejected == {("E (reference)", "B")} and not cohort.gating.rejected
    with pytest.raises(InputError, match="does not name one analysed sample"):
        study.edit("T", "C", delete=True)
    with pytest.raises(InputError, match="which is only read"):
        cohort.joint.decisions.record([Decision(VERDICT, "C", "T", None)])


def test_a_reference_that_cannot_serve_is_refused_by_name(old, tmp_path):
    new = new_sample(tmp_path / "new")
    other = new_sample(tmp_path / "other", "X", markers=["CD3", "CD14", "CD16", "CD33"])
    saved(new_sample(tmp_path / "chain", "Y", 5) / "gatescope.toml", 'reference_study = "../old"\n')
    for folder, reference, cause in [
        (new, new, "is this study itself"),
        (tmp_path, old, "lies within this study"),
        (new, tmp_path / "absent", "no such folder or file"),
        (new, tmp_path / "chain", "has a reference study of its own"),
        (other, old, "another panel than X. Only it has CD19, CD4, CD8, and only this study CD14"),
        (shutil.copytree(old, tmp_path / "copy"), old, "every sample of the reference study"),
    ]:
        with pytest.raises(InputError, match=f"`reference_study`: .*{cause}"):
            Study.open(folder, reference_study=reference)
    with pytest.raises(CannotAnswer, match="gated samples"):
        Study.open(tmp_path / "chain", reference_study="none").quantify()


def test_a_sample_unlike_every_reference_is_named(old, tmp_path):
    study = Study.open(new_sample(new_sample(tmp_path / "new"), "far", 9, 45), reference_study=old)
    study.apply()
    notes = study.notes()
    assert list(notes["subjects"][notes["note"].str.contains("Unlike every")]) == [("far",)]
    assert set(study.quantify().query("warning.str.startswith('Unlike')")["sample"]) == {"far"}


def test_a_run_is_moved_onto_the_reference_by_its_control_alone(tmp_path):
    """The new patient's T cells are truly brighter by 1, and the day makes all brighter by half."""
    for folder, specimens in {
        "old": {"c1": (1, 0), "c2": (1, 0), "p1": (1, 0), "p2": (1, 0)},
        "new": {"c3": (1.5, 0), "p3": (1.5, 1)},
    }.items():
        for name, (gain, more) in specimens.items():
            events, labels = studies.draw(int(name[1]) + 10 * (name[0] == "c"), 1500)
            events[labels == "T", 0] += more
            write_sample(tmp_path / folder / f"{name}.fcs", events * [gain, 1, 1])
            studies.write_labels(tmp_path / folder / f"{name}.labels.csv", labels)
        rows = "".join(f"{n},{n[1]},{'yes' * (n[0] == 'c')}\n" for n in specimens)
        saved(tmp_path / folder / "samples.csv", f"sample,batch,anchor\n{rows}")
    saved(tmp_path / "old/gatescope.toml", 'transform = "none"\nfeatures = 16\n')
    Study.open(tmp_path / "old").freeze(tmp_path / "old.gsref", keep="anchor")
    for reference in ("old", "old.gsref"):
        store = tmp_path / f"store of {reference}"
        study = Study.open(tmp_path / "new", store=store, reference_study=tmp_path / reference)
        assert study.normalise("batch", anchors="anchor=yes", accept=True)["batch_left"][0] < 0.8
        medians = study.gates(medians=True).query("population == 'T'")["normalised median CD3"]
        assert list(medians) == pytest.approx([3, 4], abs=0.25)


def test_populations_that_were_accepted_there_are_gates_here_once_their_parent_is(old, tmp_path):
    Study.open(old, parent="T").discover(count=3, accept=True)
    one = new_sample(shutil.copytree(old, tmp_path / "one"))
    apart, together = Study.open(new_sample(tmp_path / "new"), reference_study=old), Study.open(one)
    assert apart.gates().empty
    for study in (apart, together):
        study.apply(accept=True)
    counts = together.gates().query("sample == 'D'").reset_index(drop=True)
    assert len(counts) == 6 + 3
    assert_frame_equal(apart.gates(), counts)
    new = Study.open(tmp_path / "new", reference_study=old, parent="T")
    for anew in (False, True):
        whole = Study.open(one, parent="T").discover(anew=anew).query("sample == 'D'")
        assert_frame_equal(new.discover(anew=anew), whole.reset_index(drop=True))
