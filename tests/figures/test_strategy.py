"""The gating strategy figure."""

import numpy as np
import pytest
from lxml import etree

from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.editing.plots import SampleGates, gating_steps
from support.studies import range_gates, write_study


def texts(path):
    return [node.text for node in etree.parse(path).iter("{*}text")]


def test_the_plots_follow_the_hierarchy_with_exact_shares(tmp_path):
    events = write_study(tmp_path, samples=0, ungated=1)["S1"][0]
    gates = [("T$1$", "", "FL1-A", 1.5, 9), ("B", "", "FL2-A", 1.5, 9)]
    range_gates(tmp_path / "gates.xml", [*gates, ("bright", "T$1$", "FL2-A", 0, 9)])
    study, in_t = Study.open(tmp_path), events[:, 0] >= 1.5
    plots = gating_steps(SampleGates(study._cohort(), "S1"))
    assert [(p.parent, *p.drawn) for p in plots] == [
        (None, "T$1$"),
        ("T$1$", "T$1$/bright"),
        (None, "B"),
    ]
    shown = texts(study.strategy("S1", tmp_path / "figure.svg", population="bright"))
    assert f"{in_t.sum()} events, from A" in shown and "T$1$" in shown
    assert any(f"{100 * np.mean(events[in_t, 1] >= 0):.3g}%" in text for text in shown)
    assert "C" not in shown
    assert study.strategy("S1", tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")
    for name, options in (("figure.png", {}), ("figure.svg", {"population": "nothing"})):
        with pytest.raises(InputError):
            study.strategy("S1", tmp_path / name, **options)


def test_labels_are_marked_among_all_events_and_a_sample_without_gates_is_refused(tmp_path):
    labels = write_study(tmp_path, samples=1, ungated=1)["S1"][1]
    study = Study.open(tmp_path)
    plots = gating_steps(SampleGates(study._cohort(), "S1"))
    marked = {plot.marked: plot.marked_events.tolist() for plot in plots}
    assert marked == {gate: (labels == gate).tolist() for gate in ("T", "B", "NK")}
    assert f"NK {100 * np.mean(labels == 'NK'):.3g}%" in texts(
        study.strategy("S1", tmp_path / "f.svg")
    )
    with pytest.raises(CannotAnswer, match="S2 does not have gates"):
        study.strategy("S2", tmp_path / "f.svg")
