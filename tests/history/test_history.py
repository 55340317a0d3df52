"""One history: every kind of change is a step, and each follows its sample's events."""

import getpass
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from gatescope.cli import gatescope
from gatescope.core import InputError, Study
from support.history import BATCHES, swap_files, write_batches, write_run
from support.studies import notes_of


@pytest.fixture
def folder(tmp_path):
    write_batches(tmp_path / "study")
    return tmp_path / "study"


def tables(study):
    return study.gates(medians=True), study.verdicts().drop(columns="time"), study.sheet()


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(one, other)


def save(study, **settings):
    study._folder.snapshot().save_settings(settings)


def normalised_samples(study):
    table = study.gates(medians=True)
    column = table.get("normalised median CD3", pd.Series(np.nan, table.index))
    return set(table["sample"][column.notna()])


def test_undo_takes_back_each_kind_of_step_in_turn_and_redo_brings_it_back(folder):
    study = Study.open(folder)
    steps = [
        lambda: study.clean(accept=True),
        lambda: study.judge("T", "x1", "rejected", note="wide"),
        lambda: study.edit("T", "x1", bounds={"CD3": (3, 9)}),
        lambda: study.sheet(arm={"x1": "a"}, dose={"x2": 10}),
        lambda: study.compensation(matrix=folder.parent / "matrix.csv", accept=True),
        lambda: study.normalise("batch", accept=True),
        lambda: save(study, exclude_samples=["y3"], author="A. Person"),
    ]
    states = [tables(study)]
    for step in steps:
        step()
        states.append(tables(study))
        assert not all(map(pd.DataFrame.equals, *states[-2:]))
    history = study.history()
    kinds = ["mask", "verdict", "gate", "sheet", "matrix", "normalisation", "setting"]
    assert list(history["kind"]) == kinds
    assert list(history.query("stale != ''")["kind"]) == ["verdict"]  # Its gate was moved since.
    assert list(history["author"]) == [getpass.getuser()] * 6 + ["A. Person"]
    for text, state in zip(history["description"][::-1], states[-2::-1], strict=True):
        assert study.undo() == text
        assert_same(tables(study), state)
    assert study.undo() == "" and study.history()["undone"].all()
    for state in states[1:]:
        study.undo(redo=True)
        assert_same(tables(study), state)
    assert study.undo(redo=True) == ""


def test_a_step_shows_the_counts_that_it_changed_whatever_came_after_it(folder):
    study, before = Study.open(folder), Study.open(folder).gates()
    after = study.edit("T", "x1", bounds={"CD3": (3, 9)})
    study.compensation(matrix=folder.parent / "matrix.csv", accept=True)
    study.edit("T", "x1", delete=True)
    counts = (
        t.query("sample == 'x1' and population == 'T'")["count"].item() for t in (before, after)
    )
    assert study.history(step=1).to_numpy().tolist() == [["x1", "T", *counts]]
    assert study.history(step=2)["sample"].nunique() > 1
    assert study.history(step=3)["count_after"].isna().all()
    with pytest.raises(InputError, match="no step 4"):
        study.history(step=4)


def test_the_commands_list_and_undo_even_a_step_that_left_no_sample(folder):
    def run(*arguments):
        return CliRunner().invoke(gatescope, [arguments[0], str(folder), *arguments[1:]])

    save(Study.open(folder), exclude_samples=list(BATCHES))
    assert run("gates").exit_code == 2
    assert run("undo").stdout.startswith("Undone: Set samples left out: x0")
    listed = run("history", "--format", "csv").stdout
    assert listed.startswith("step,time,author,kind,samples,description,undone,stale\n1,")
    assert run("undo").stdout == "There is nothing to undo.\n" and run("gates").exit_code == 0


def test_undo_keeps_a_setting_that_was_edited_by_hand_since(folder):
    study, file = Study.open(folder), folder / "gatescope.toml"
    save(study, seed=3, features=200)
    file.write_text(file.read_text().replace("seed = 3", "seed = 4"))
    study.undo()
    assert (study._current().settings.seed, study._current().settings.features) == (4, 1000)


def test_every_decision_follows_renamed_and_swapped_files(folder):
    study = Study.open(folder)
    study.clean(accept=True)
    study.edit("T", "x0", bounds={"CD3": (3, 9)})
    study.judge("T", "x0", "accepted")
    study.sheet(arm={"x0": "a"})
    study.normalise("batch", accept=True)
    save(study, exclude_samples=["y3"])
    expected = study.gates(medians=True).set_index(["sample", "population"]).sort_index()
    swap_files(folder, "x0", "x1")
    for old, new in (("x1", "moved"), ("y3", "bad")):
        (folder / f"{old}.fcs").rename(folder / f"{new}.fcs")
    found = study.gates(medians=True).replace({"sample": {"moved": "x0", "x0": "x1"}})
    pd.testing.assert_frame_equal(found.set_index(["sample", "population"]).sort_index(), expected)
    assert study.verdicts()[["sample", "stale"]].to_numpy().tolist() == [["moved", False]]
    assert list(study.sheet().query("arm == 'a'")["sample"]) == ["moved"]
    assert not study.history()["stale"].any()


def test_a_rerun_with_as_many_events_gets_none_of_the_old_files_decisions(folder):
    study = Study.open(folder)
    study.edit("T", ["y0", "y1"], bounds={"CD3": (4.5, 9)})
    study.normalise("batch", accept=True)
    events = write_run(folder / "y0.fcs", 99)
    row = study.gates(medians=True).query("sample == 'y0' and population == 'T'").squeeze()
    assert row["count"] == (events[:, 0] >= 1.5).sum()
    assert row["median CD3"] == pytest.approx(np.median(events[events[:, 0] >= 1.5, 0]), abs=1e-4)
    assert [text[:3] for text in study.history()["stale"]] == ["y0:", "y0:"]
    assert "y0: Edits of gates: kept, but not used" in notes_of(study, "skipped")
    study.normalise("batch", accept=True)
    assert normalised_samples(study) == set(BATCHES)


def test_corrected_batches_withdraw_the_curves_and_are_fitted_afresh(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "right")
    study = Study.open(folder)
    wrong = {"x3": "y", "y3": "x"}
    study.sheet(batch=wrong)
    study.normalise("batch", accept=True)
    study.sheet(batch={name: f"day {old}" for name, old in (BATCHES | wrong).items()})
    assert normalised_samples(study) == set(BATCHES)  # Only the batches' names are new.
    study.sheet(batch=BATCHES)
    assert not normalised_samples(study) and "batch has changed" in study.history()["stale"][1]
    expected = Study.open(tmp_path / "right").normalise("batch")
    pd.testing.assert_frame_equal(study.normalise("batch", accept=True), expected)


def test_nothing_is_lost_as_a_folder_turns_read_only_and_writable_again(folder):
    def visit(mode):
        folder.chmod(mode)
        return Study.open(folder)

    visit(0o755).judge("T", "x0", "rejected")
    locked = visit(0o555)
    locked.edit("T", "x1", bounds={"CD3": (3, 9)})
    locked.judge("T", "x2", "rejected")
    locked.undo()
    save(locked, seed=5)
    expected = tables(locked)
    writable = visit(0o755)
    assert_same(tables(writable), expected)
    assert "seed = 5" in (folder / "gatescope.toml").read_text()
    writable.undo()
    writable.sheet(arm={"x3": "a"})
    for study in (visit(0o555), visit(0o755)):
        assert list(study.history()["undone"]) == [False, False, True, True, False]
        assert study._current().settings.seed == 0 and "arm" in study.sheet()
