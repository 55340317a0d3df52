"""The Overview says what to do next."""

import numpy as np

from gatescope.components.overview.attention import next_steps
from gatescope.components.page import View
from gatescope.core import Study
from gatescope.core.editing.decisions import set_events
from support.studies import write_faulty_study, write_labels, write_study


def next_step(study):
    (item,) = (one for one in next_steps(study._scaled(), View()).children if one.className)
    return item.children[-1].children


def test_the_next_step_follows_the_work(tmp_path):
    labels = write_study(tmp_path, samples=5, ungated=1)["S1"][1]
    cut = (labels == "T") & (np.arange(len(labels)) % 2 == 0)
    write_labels(tmp_path / "S1.labels.csv", np.where(cut, "ungated", labels))
    study = Study.open(tmp_path)
    assert next_step(study) == "1 flagged gate to judge"
    study.judge("T", "S1", "rejected")
    assert next_step(study) == "1 rejected gate to mend"
    study._cohort().decisions.record([set_events(study._cohort(), "S1", "T", labels == "T")])
    assert next_step(study) == "1 sample without gates"
    (tmp_path / "S6.fcs").unlink()
    assert next_step(study) == "Workspace, tables, report"


def test_who_goes_on_to_the_gates_is_no_longer_sent_back_to_the_runs(tmp_path):
    write_faulty_study(tmp_path)
    study = Study.open(tmp_path)
    assert next_step(study) == "1 unsteady run"
    study.judge("T", "S2", "accepted")
    assert next_step(study) == "Workspace, tables, report"
