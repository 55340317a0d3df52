"""Edits by hand, against the events counted with numpy."""

from math import inf

import numpy as np
import pytest

from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.counts import medians
from gatescope.core.cytometry.shapes import Axis, Rectangle
from gatescope.core.cytometry.transforms import Log
from gatescope.core.editing import changes, edited
from gatescope.core.editing.axes import marker_axis
from gatescope.core.editing.plots import SampleGates, gate_plot
from gatescope.core.embedding import gates as embeddings
from gatescope.core.embedding.gates import gate_embeddings, gate_quantiles, sigma_grid
from gatescope.core.history.reading import steps
from support.editor import counts, write_gated_study, write_workspace
from support.studies import notes_of, write_sample, write_study


@pytest.fixture
def gated(tmp_path):
    events = write_gated_study(tmp_path)
    return Study.open(tmp_path), events


def in_t(events):
    return (events[:, 0] >= 100) & (events[:, 0] < 240)


def test_a_gate_goes_to_other_detectors_and_scales_with_the_parent_that_is_lacking(gated):
    study, events = gated
    study.edit("T/dim", study.samples, bounds={"cd4": (30, 90), "CD8": (-inf, 150)})
    for name, own in events.items():
        inside = in_t(own) & (own[:, 1] >= 30) & (own[:, 1] < 90) & (own[:, 2] < 150)
        assert counts(study, name)["T/dim"] == inside.sum()
    axes = study._cohort().gating.gates_of("S2")["T/dim"].shape.axes
    assert [(a.channel, type(a.transform)) for a in axes] == [("FL2-A", Log), ("FL1-A", Log)]
    assert study.undo() == "Drew dim in S1, S2, S3"
    assert counts(study, "S3") == {}
    study.undo(redo=True)
    assert list(counts(study, "S3")) == ["T", "T/dim"]


def test_polygons_and_ellipses_hold_the_events_within_them(gated):
    study, events = gated
    study.edit("corner", "S3", polygon={"CD4": [0, 200, 0], "CD8": [0, 0, 200]})
    study.edit("round", "S3", ellipse={"CD4": (40, 200), "CD8": (80, 160)})
    _, x, y = events["S3"].T
    inside = ((x - 120) / 80) ** 2 + ((y - 120) / 40) ** 2 <= 1
    assert counts(study, "S3") == {"corner": (x + y <= 200).sum(), "round": inside.sum()}
    study.edit("round", ["S1", "S2"], copy_from="S3")
    _, x, y = events["S2"].T
    radii = np.log(200 / 40) / 2, np.log(160 / 80) / 2
    on_logs = (np.log(x / 8000**0.5) / radii[0]) ** 2 + (np.log(y / 12800**0.5) / radii[1]) ** 2
    assert counts(study, "S2")["round"] == pytest.approx((on_logs <= 1).sum(), rel=0.04)


def test_quadrants_move_and_go_back_together(gated):
    study, events = gated
    imported = counts(study)
    study.edit("Q++", "S1", quadrants={"CD4": 60, "CD8": 200})
    t, x, y = in_t(events["S1"]), events["S1"][:, 1] >= 60, events["S1"][:, 2] >= 200
    parts = {"T/Q++": x & y, "T/Q+-": x & ~y, "T/Q-+": ~x & y, "T/Q--": ~x & ~y}
    assert counts(study) == {"T": t.sum()} | {name: (t & p).sum() for name, p in parts.items()}
    with pytest.raises(InputError, match="part of a quadrant"):
        study.edit("Q++", "S1", bounds={"CD4": (1, 2)})
    study.edit("Q--", "S1", restore=True)
    assert counts(study) == imported


def test_the_grid_shows_all_samples_on_one_scale(gated):
    study, events = gated
    cohort = study._cohort()
    for name, own in events.items():
        plot = gate_plot(SampleGates(cohort, name), "T/Q++", common=True)
        shown = own if name == "S3" else own[in_t(own)]
        assert plot.names == ("CD4", "CD8")
        np.testing.assert_allclose(plot.values[1], shown[:, 2] / 256, rtol=1e-6)


def test_a_study_without_gates_is_gated_on_compensated_values(tmp_path):
    true = np.random.default_rng(1).lognormal(7, 1, (3000, 2))
    spill = {"SPILLOVER": "2,FL1-A,FL2-A,1,0.4,0,1"}
    write_sample(tmp_path / "A.fcs", true @ [[1, 0.4], [0, 1]], ["CD3", "CD19"], spill)
    study = Study.open(tmp_path)
    assert marker_axis(study._cohort(), "A", "CD19").limits == (0, 1)
    table = study.edit("", "A", quadrants={"CD3": 1000, "CD19": 2000}).set_index("population")
    assert table.loc["CD3+ CD19-", "count"] == ((true[:, 0] >= 1000) & (true[:, 1] < 2000)).sum()
    assert table["count"].sum() == 3000


def test_labels_are_swapped_renamed_and_trimmed(tmp_path):
    events, labels = write_study(tmp_path)["S1"]
    study = Study.open(tmp_path)
    study.edit("T", "S1", swap="B")
    study.edit("NK", study.samples, rename="Killers")
    cohort, bright = study._cohort(), Rectangle((Axis("FL2-A"),), (3.0,), (inf,))
    cohort.decisions.record(changes.redraw(cohort, "S1", "T", bright, keep=True).decisions)
    trimmed = (labels == "B") & (events[:, 1] >= 3)
    expected = {"T": trimmed.sum(), "B": (labels == "T").sum(), "Killers": (labels == "NK").sum()}
    assert counts(study) == expected
    workspace = study.export("flowjo", tmp_path / "out" / "w.wsp")[0]
    assert workspace.read_text(encoding="utf-8").count('<Population name="T"') == 3
    told = [str(step) for step in steps(study._cohort())]
    assert told == ["Swapped T, B in S1", "Renamed NK to Killers in S1, S2, S3", "Redrew T in S1"]
    with pytest.raises(CannotAnswer, match="has no shape"):
        study.edit("B", "S2", copy_from="S1")
    imported = counts(study, "S2")
    study.edit("T", "S2", swap="B")
    study.edit("B", "S2", restore=True)
    assert counts(study, "S2") == imported


@pytest.mark.parametrize("keep", [True, False])
def test_a_workspace_that_changes_under_an_edit_leaves_the_choice(gated, tmp_path, keep):
    study, events = gated
    study.edit("T", "S1", bounds={"CD3": (150, 240)})
    study.edit("T", "S1", rename="CD3+")
    write_workspace(tmp_path)
    assert not edited.conflicts(study._cohort())
    write_workspace(tmp_path, cut=150)  # as an exported one would be
    assert not edited.conflicts(study._cohort())
    write_workspace(tmp_path, cut=50)
    assert "has changed in the workspace" in notes_of(study, "warning")
    cohort = study._cohort()
    (conflict,) = edited.conflicts(cohort)
    cohort.decisions.record([edited.resolve(cohort, conflict, keep=keep)])
    cd3 = events["S1"][:, 0]
    assert (
        next(iter(counts(study).values())) == ((cd3 >= (150 if keep else 50)) & (cd3 < 240)).sum()
    )
    assert not edited.conflicts(study._cohort())


def test_an_edit_embeds_and_takes_medians_of_only_what_it_touches(gated, tmp_path, monkeypatch):
    def results(study):
        cohort = study._scaled()
        means = gate_embeddings(cohort, sigma_grid(cohort)[20]).means
        quantiles = gate_quantiles(cohort, "S1", list(cohort.gating.counts("S1")))
        return means, quantiles, study.gates(medians=True).filter(like="median").to_numpy()

    study, _ = gated
    study.edit("T/dim", "S1", bounds={"CD4": (30, 90)})
    results(study)
    embedded, sorted_, sums, median = [], [], embeddings.sweep_sums, np.median
    with monkeypatch.context() as patch:
        patch.setattr(
            embeddings, "sweep_sums", lambda *a: embedded.append((a[1] >= 0).sum()) or sums(*a)
        )
        study.edit("dim", "S1", bounds={"CD4": (30, 60)})
        patch.setattr(
            medians.np, "median", lambda a, **k: sorted_.append(a.shape) or median(a, **k)
        )
        study.gates(medians=True)
        patch.setattr(medians.np, "median", median)
        after = results(study)
        study.edit("dim", "S1", rename="low")
        results(study)
    assert embedded == [counts(study)["T/low"]]
    assert sorted_ == [(3, counts(study)["T/low"])]
    for cached in tmp_path.glob(".gatescope/cache/*/*/*.result"):
        cached.unlink()
    for reused, fresh in zip(after, results(Study.open(tmp_path)), strict=True):
        np.testing.assert_allclose(reused, fresh, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "what to change"),
        ({"bounds": {"CD4": (9, 1)}}, "lower bound"),
        ({"bounds": {"CD99": (1, 9)}}, "CD99"),
        ({"bounds": {"CD4": "high"}}, "cannot be read"),
        ({"polygon": {"CD4": [1, 9], "CD8": [1, 9]}}, "three corners"),
        ({"ellipse": {"CD4": (9, 9), "CD8": (1, 9)}}, "no area"),
        ({"rename": "ungated"}, "means no gate"),
    ],
)
def test_what_is_no_gate_is_refused_and_not_saved(gated, options, words):
    with pytest.raises(InputError, match=words):
        gated[0].edit("T", "S1", **options)
    assert gated[0].undo() == ""


def test_an_export_that_replaces_the_workspace_contradicts_no_edit(gated, tmp_path_factory):
    study, folder = gated[0], gated[0]._cohort().data.folder
    study.edit("T", study.samples, polygon={"CD3": [90, 240, 200], "CD4": [10, 20, 230]})
    study.edit("T/round", study.samples, ellipse={"CD4": (40, 200), "CD8": (80, 160)})
    study.edit("Q++", ["S1", "S2"], quadrants={"CD4": 60, "CD8": 200})
    before = study.gates()["count"]
    (exported,) = study.export("flowjo", tmp_path_factory.mktemp("out") / "gates.wsp")
    exported.replace(folder / "gates.wsp")
    assert edited.conflicts(study._cohort()) == []
    assert study.gates()["count"].equals(before)
