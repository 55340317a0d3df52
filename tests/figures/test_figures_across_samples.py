"""Curves, grids and backgating, against the events that were written."""

import numpy as np
import pytest
from lxml import etree
from scipy.stats import norm

from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.editing import SampleGates, gating_steps
from gatescope.core.figures.gating import lost_events
from gatescope.core.figures.histograms import histograms
from support.studies import range_gates, write_sample

SIZES = {"A1": (4000, 0), "A2": (400, 4), "B1": (1000, 2), "B2": (10, 2), "C": (300, 1)}
GROUP = "$x^2$ <b>"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """CD19 is normal around each sample's own mean. C measures it on another detector."""
    folder, rng, events = tmp_path_factory.mktemp("study"), np.random.default_rng(0), {}
    for name, (size, mean) in SIZES.items():
        events[name] = rng.normal([1, mean, 0], [1, 0.5, 1], (size, 3)).astype(np.float32)
        order = [0, 2, 1] if name == "C" else [0, 1, 2]
        markers = np.array(["CD3", "CD19", "CD56"])[order].tolist()
        write_sample(folder / f"{name}.fcs", events[name][:, order], markers)
    rows = [f"{name},{GROUP if name[0] == 'A' else 'control'}" for name in SIZES]
    (folder / "samples.csv").write_text("\n".join(["sample,arm", *rows]), encoding="utf-8")
    (folder / "gatescope.toml").write_text('transform = "none"\n', encoding="utf-8")
    range_gates(folder / "gates.xml", [("T", "", "FL1-A", 0, 9), ("NKT", "T", "FL3-A", 1, 9)])
    return Study.open(folder), events


def text_of(path):
    return " ".join(node.text for node in etree.parse(path).iter("{*}text"))


def test_a_group_weighs_its_samples_alike_and_detectors_stay_apart(written):
    names = {"A1": "A", "A2": "A", "B1": "rest", "C": "rest"}
    usual, other = histograms(written[0]._cohort(), names, "T", "CD19", pooled=True)
    assert [curve.size for curve in (*usual.curves, *other.curves)] == [
        "2 samples",
        *["1 sample"] * 2,
    ]
    for plot, curve, means in ((usual, 0, [0, 4]), (usual, 1, [2]), (other, 0, [1])):
        shares = plot.curves[curve].shares
        ends = np.linspace(*plot.scale.ranges[0], len(shares) + 1)[1:]
        values = plot.scale.axes[0].transform.invert(ends)
        truth = np.mean([norm.cdf(values, mean, 0.5) for mean in means], axis=0)
        np.testing.assert_allclose(shares.cumsum(), truth, atol=0.06)


def test_curves_say_what_they_hold_and_keep_names_as_text(written, tmp_path):
    study, events = written
    shown = text_of(study.figure("overlay", tmp_path / "a.svg", marker="cd19", by="arm"))
    for part in (f"arm: {GROUP}", "CD19 (FL2-A)", "CD19 (FL3-A)", "not normalised", "out: B2."):
        assert part in shown
    asked = {"marker": "CD19", "population": "T", "samples": "A2,B1"}
    shown = text_of(study.figure("ridge", tmp_path / "b.svg", **asked))
    assert f"A2 {np.sum(events['A2'][:, 0] >= 0)} events" in shown and "A1" not in shown
    assert study.figure("ridge", tmp_path / "b.pdf", **asked).read_bytes().startswith(b"%PDF")


def test_normalised_values_are_drawn_and_called_so(tmp_path):
    rng, rows = np.random.default_rng(0), ["sample,batch"]
    for number in range(6):
        write_sample(tmp_path / f"S{number}.fcs", rng.normal(2 + number % 2, 0.5, (1500, 3)))
        rows.append(f"S{number},{'ab'[number % 2]}")
    (tmp_path / "samples.csv").write_text("\n".join(rows), encoding="utf-8")
    study = Study.open(tmp_path, transform="none")

    def gap():
        (plot,) = histograms(study._cohort(), {"S0": "a", "S1": "b"}, "", "CD3", pooled=False)
        return np.abs(np.cumsum(plot.curves[0].shares - plot.curves[1].shares)).max()

    assert gap() == pytest.approx(2 * norm.cdf(1) - 1, abs=0.05)
    study.normalise("batch", accept=True)
    assert gap() < 0.08
    assert "CD3, normalised" in text_of(study.figure("ridge", tmp_path / "a.svg", marker="CD3"))


def test_a_grid_has_each_samples_share_in_the_order_of_the_groups(written, tmp_path):
    study, events = written
    asked = {"population": "T", "samples": ["A2", "B1"], "by": "arm"}
    shown = text_of(study.figure("grid", tmp_path / "a.svg", **asked))
    assert shown.index("B1") < shown.index("A2")
    for name in asked["samples"]:
        assert f"{100 * np.mean(events[name][:, 0] >= 0):.3g}%" in shown


def test_backgating_shows_what_each_gate_costs(written, tmp_path):
    study, events = written
    t, bright = events["A1"][:, 0] >= 0, events["A1"][:, 2] >= 1
    first, last = gating_steps(SampleGates(study._cohort(), "A1"), "T/NKT")
    assert lost_events(first, "T/NKT").tolist() == (bright & ~t).tolist()
    assert not lost_events(last, "T/NKT").any()
    figure = study.figure("backgating", tmp_path / "a.svg", population="NKT", samples="A1")
    assert f"the {np.sum(t & bright)} events of NKT" in text_of(figure)


@pytest.mark.parametrize(
    ("kind", "asked", "cause"),
    [
        ("pie", {}, "not a kind"),
        ("ridge", {}, "Choose the marker"),
        ("ridge", {"marker": "CD99"}, "CD99"),
        ("ridge", {"marker": "CD3", "samples": "B2"}, "fewer than 20 events"),
        ("grid", {}, "one gate"),
        ("grid", {"population": "T", "marker": "CD3"}, "means nothing"),
        ("backgating", {"population": "T"}, "one sample"),
    ],
)
def test_a_figure_that_cannot_be_drawn_is_refused(written, tmp_path, kind, asked, cause):
    with pytest.raises((InputError, CannotAnswer), match=cause):
        written[0].figure(kind, tmp_path / "a.svg", **asked)
    assert not (tmp_path / "a.svg").exists()
