"""The scaling and the edits are the same whatever was done, or looked at, first."""

import shutil

import numpy as np
import pytest

from gatescope.core import Study, write_demo
from gatescope.core.cleaning import remove_stretch
from gatescope.core.cytometry.compensation import from_spillover
from gatescope.core.cytometry.shapes import Axis, Rectangle
from gatescope.core.store.decisions import GATE, Decision
from gatescope.core.store.shapes import shape_record


@pytest.fixture
def twins(tmp_path):
    first = write_demo(tmp_path / "first", samples=2, events=1000, faults=False)
    second = shutil.copytree(first, tmp_path / "second")
    return Study.open(first), Study.open(second)


def space(study):
    return study._scaled().pipeline.space


def detectors(study):
    columns = study._cohort().data.columns("P01")
    channels = study._cohort().data.samples["P01"].source.channels
    return [channels[columns[marker]].name for marker in ("CD45", "CD38")]


def choose_matrix(study, path):
    one, other = detectors(study)
    path.write_text(f",{one},{other}\n{one},1,0.6\n{other},0,1\n")
    study.compensation(matrix=path, accept=True)


def test_each_matrix_has_its_own_scaling(twins, tmp_path):
    looked, other = twins
    imported = space(looked)
    for study in twins:
        choose_matrix(study, tmp_path / "matrix.csv")
    assert space(looked) == space(other)
    assert [s.low for s in space(looked).scalings] != [s.low for s in imported.scalings]
    other.undo()
    assert space(other) == imported


def test_the_scaling_is_the_same_before_and_after_cleaning(twins):
    looked, cleaned = twins
    remove_stretch(cleaned._cohort(), "P01", 0, 700)
    assert cleaned._cohort().data.samples["P01"].mask
    assert space(cleaned) == space(looked)


def test_an_edit_with_a_matrix_of_its_own_follows_the_chosen_one(twins, tmp_path):
    study = twins[0]
    one, other = detectors(study)
    own = from_spillover([one, other], np.array([[1, 0.01], [0, 1]]), "the workspace")
    cohort, shape = study._cohort(), Rectangle((Axis(other, compensation=own),), (0.0,), (1e9,))
    value = {"action": "set", "path": ["High"], "shape": shape_record(shape, cohort.decisions.file)}
    cohort.decisions.record([Decision(GATE, "P01", "High", value)])
    choose_matrix(study, tmp_path / "matrix.csv")
    source = cohort.data.samples["P01"].source
    names, events = [channel.name for channel in source.channels], source.read(0, source.n_events)
    spilling, receiving = (events[:, names.index(name)] for name in (one, other))
    expected = np.count_nonzero(receiving - 0.6 * spilling >= 0)
    assert expected != np.count_nonzero(receiving - 0.01 * spilling >= 0)
    assert study._cohort().gating.counts("P01")["High"] == expected


@pytest.mark.parametrize("part", [{"group": "diagnosis=Healthy"}, {"exclude_samples": ["P01"]}])
def test_a_run_on_some_samples_leaves_the_whole_study_its_own_scaling(twins, tmp_path, part):
    of_part = space(Study.open(tmp_path / "first", **part))
    assert space(twins[0]) == space(twins[1]) != of_part
