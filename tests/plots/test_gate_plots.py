"""Wherever a gate is plotted, the events inside its outline are the share that its label says."""

import re

import numpy as np
import pytest
from matplotlib.path import Path as Polygon

from gatescope.components.page import View
from gatescope.components.plots.density import BINS
from gatescope.components.plots.gate_plots import outlined_plot
from gatescope.components.samples.page import PAGE
from gatescope.core import Study
from gatescope.core.cytometry.shapes import Axis, Rectangle
from gatescope.core.editing.edited import gate_changes, plots_of
from gatescope.core.editing.plots import SampleGates, gate_plot, gating_steps
from support.studies import draw, range_gates, write_sample

SPILL = np.array([[1, 0.6, 0], [0, 1, 0.5], [0, 0, 1]])


def labelled_and_enclosed(plot):
    """For each gate of the Plotly figure: its label's percent, and that of the events inside."""
    drawn = outlined_plot(plot, "")
    lines = [trace for trace in drawn.traces if trace.get("mode") == "lines"]
    labels = [trace["text"][0] for trace in drawn.traces if "text" in trace]
    assert len(lines) == len(labels) == len(plot.drawn) > 0
    for line, label in zip(lines, labels, strict=True):
        if drawn.layers:
            layer = drawn.layers[0]
            inside = Polygon(np.c_[line["x"], line["y"]]).contains_points(np.c_[layer.x, layer.y])
            share = np.average(inside, weights=layer.weights)
        else:
            middles = np.linspace(drawn.x.low, drawn.x.high, 2 * BINS + 1)[1::2]
            inside = (middles > min(line["x"])) & (middles < max(line["x"]))
            share = np.average(inside, weights=drawn.histogram)
        yield float(re.search(r"([\d.]+)%", label)[1]), 100 * share


def assert_agreement(study, samples):
    cohort = study._cohort()
    plots = [plot for change in gate_changes(cohort) for plot in plots_of(cohort, change).values()]
    for gates in (SampleGates(cohort, name) for name in samples):
        plots += [*gating_steps(gates), *(gate_plot(gates, gate) for gate in gates.shapes)]
    said, shown = np.array([pair for plot in plots for pair in labelled_and_enclosed(plot)]).T
    np.testing.assert_allclose(shown, said, atol=1)
    assert ((said > 2) & (said < 98)).sum() > len(said) / 2


def test_for_imported_drawn_and_adapted_gates_and_after_another_matrix(tmp_path):
    spill = ",".join(["3", "FL1-A,FL2-A,FL3-A", *map(str, SPILL.ravel())])
    truth = {f"S{n}": draw(n, 2000)[0] * 1000 for n in (1, 2, 3)}
    folder = tmp_path / "study"
    for name, events in truth.items():
        write_sample(folder / f"{name}.fcs", events @ SPILL, keywords={"SPILL": spill})
    study = Study.open(folder)
    study.edit("Not T", ["S1", "S2"], bounds={"CD3": (-2000, 1500)})
    study.edit("B", ["S1", "S2"], bounds={"CD19": (1500, 9000)})
    corners = {"CD19": (-1500, 1500, 1500, -1500), "CD56": (1500, 1500, 5000, 5000)}
    study.edit("Not T/NK", ["S1", "S2"], polygon=corners)
    assert study.gates().query("population == 'B'")["count"].iloc[0] == sum(
        truth["S1"][:, 1] > 1500
    )
    study.apply(accept=True)
    raw = Rectangle.in_units([Axis("FL2-A")], [1500], [9000])
    odd = gate_plot(SampleGates(study._cohort(), "S3", {"B": raw}), "B", common=True)
    shown = odd.axes[0].transform.invert(odd.values[0])
    assert np.mean(shown > 1500) == np.mean((truth["S3"] @ SPILL)[:, 1] > 1500)
    assert odd.can_show(raw) and not gate_plot(SampleGates(study._cohort(), "S3"), "B").can_show(
        raw
    )
    assert_agreement(study, truth)
    rows = ["FL1-A,1,0.3,0", "FL2-A,0,1,0", "FL3-A,0,0,1"]
    (tmp_path / "matrix.csv").write_text("\n".join([",FL1-A,FL2-A,FL3-A", *rows]), "utf-8")
    study.compensation(matrix=tmp_path / "matrix.csv", accept=True)
    assert_agreement(study, truth)
    range_gates(folder / "gates.xml", [("Raw", "", "FL2-A", 1000, 9000)])
    study.edit("Raw", "S1", bounds={"CD19": (2500, 9000)})
    assert_agreement(study, truth)


def test_cd69_is_plotted_compensated(public_data, tmp_path):
    name = "Activation_24"
    (tmp_path / f"{name}.fcs").symlink_to(public_data / f"cohorts/activation/{name}.fcs")
    study = Study.open(tmp_path)
    study.edit("CD4", name, bounds={"CD4": (3000, 1e6)})
    study.edit("CD4/CD69", name, bounds={"CD69": (2500, 1e6)})
    *_, plot = gating_steps(SampleGates(study._cohort(), name))
    median = plot.axes[0].transform.invert(np.median(plot.values, axis=1))
    assert median == pytest.approx(study.gates(medians=True)["median CD69"][0], rel=0.01)
    assert_agreement(study, [name])
    assert study.strategy(name, tmp_path / "figure.svg").exists()


def test_for_a_flowjo_workspace(public_data, tmp_path):
    study = Study.open(public_data / "workspaces/tissues", store=tmp_path)
    cohort = study._cohort()
    shown = PAGE.tile("gating").render(cohort, View(sample="412C_BM_032")).figure["layout"]
    assert "412C_BM_032" in shown["title"]["text"]
    assert [title["text"] for title in shown["annotations"][:2]] == ["All events", "non-B"]
    for plot in gating_steps(SampleGates(cohort, "412C_BM_032")):
        if len(plot.rows) > 500 and not plot.marked:
            said, shown = np.array(list(labelled_and_enclosed(plot))).T
            np.testing.assert_allclose(shown, said, atol=2)  # FlowJo's gates follow its bins.
