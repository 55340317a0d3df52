"""The Overview says what to do next."""

import numpy as np

from gatescope.components.page import View
from gatescope.components.pages.overview.steps import next_steps
from gatescope.core import Study
from gatescope.core.study.editing import set_events
from gatescope.core.study.review.verdicts import give_verdict
from support.studies import write_labels, write_study


def next_step(study):
    (item,) = (one for one in next_steps(study._scaled(), View()).children if one.className)
    return item.children[-1].children


def test_the_next_step_follows_the_work(tmp_path):
    labels = write_study(tmp_path, samples=5, ungated=1)["S1"][1]
    cut = (labels == "T") & (np.arange(len(labels)) % 2 == 0)
    write_labels(tmp_path / "S1.labels.csv", np.where(cut, "ungated", labels))
    study = Study.open(tmp_path)
    assert next_step(study) == "1 flagged gate to judge"
    give_verdict(study._cohort(), "S1", "T", "rejected")
    assert next_step(study) == "1 rejected gate to mend"
    study._cohort().decisions.record([set_events(study._cohort(), "S1", "T", labels == "T")])
    assert next_step(study) == "1 sample without gates"
    (tmp_path / "S6.fcs").unlink()
    assert next_step(study) == "Workspace, tables, report"
