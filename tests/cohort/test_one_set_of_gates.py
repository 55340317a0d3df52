"""Whatever is decided about a gate, every answer reads the same events."""

import shutil
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from gatescope.core import InputError, Study, write_demo
from gatescope.core.cleaning.stretches import remove_stretch
from gatescope.core.counts.tables import count_notes, gates_table
from gatescope.core.cytometry.compensation import from_spillover
from gatescope.core.cytometry.shapes import AllOf, Axis, Ellipsoid, Member, Not, Polygon, Rectangle
from gatescope.core.cytometry.transforms import Arcsinh, Biex, Logicle, Tabulated
from gatescope.core.editing import decisions as editing
from gatescope.core.quantify.tables import proportions_table
from gatescope.core.review.judging import give_verdict
from gatescope.core.store.decisions import DecisionFile
from gatescope.core.store.shapes import read_shape, shape_record
from gatescope.core.tree.decisions import Choice, accept
from gatescope.core.tree.estimates import labelling
from support.studies import notes_of, range_gates, write_study


def above(channel, low):
    return Rectangle((Axis(channel),), (low,), (np.inf,))


def counts(study, sample="S1"):
    return dict(study.gates().query("sample == @sample")[["population", "count"]].to_numpy())


def decide(study, make, *arguments, **options):
    cohort = study._cohort()
    cohort.decisions.record([make(cohort, *arguments, **options)])


@pytest.fixture
def drawn(tmp_path):
    """A study with the gates T and T/bright, and the events of S1."""
    events = write_study(tmp_path, samples=0, ungated=3)["S1"][0]
    range_gates(
        tmp_path / "gates.xml", [("T", "", "FL1-A", 1.5, 9), ("bright", "T", "FL2-A", 0, 9)]
    )
    return Study.open(tmp_path), events


def test_children_follow_an_edit_and_undo_redo_and_restore_outlast_a_restart(drawn, tmp_path):
    study, events = drawn
    imported, other = counts(study), counts(study, "S2")
    decide(study, editing.set_shape, "S1", "T", above("FL1-A", 3))
    moved = events[:, 0] >= 3
    edited = {"T": moved.sum(), "T/bright": (moved & (events[:, 1] >= 0)).sum()}
    assert (counts(study), counts(study, "S2")) == (edited, other)
    assert study._cohort().gating.origins("S1") == {"T": "edited", "T/bright": "imported"}
    Study.open(tmp_path).undo()
    assert counts(Study.open(tmp_path)) == imported
    Study.open(tmp_path).undo(redo=True)
    assert counts(study) == edited
    assert not study.undo(redo=True)
    study._cohort().decisions.record([editing.restore_gate("S1", ("T",))])
    assert counts(study) == imported


def test_drawing_renaming_and_deleting(drawn):
    study, events = drawn
    imported = counts(study)
    decide(study, editing.draw_gate, "S1", ("dim",), AllOf((Member(("T",)), above("FL3-A", 0))))
    dim = ((events[:, 0] >= 1.5) & (events[:, 2] >= 0)).sum()
    decide(study, editing.rename_gate, "S1", "T", "CD3+")
    assert counts(study) == {"CD3+": imported["T"], "CD3+/bright": imported["T/bright"], "dim": dim}
    with pytest.raises(InputError, match="already has a gate dim"):
        editing.rename_gate(study._cohort(), "S1", "CD3+", " DIM")
    decide(study, editing.delete_gate, "S1", "CD3+")
    assert counts(study) == {}
    assert "dim is skipped" in notes_of(study, "skipped")
    study._cohort().decisions.record([editing.restore_gate("S1", ("CD3+",))])
    assert counts(study) == imported | {"dim": dim}


def test_an_automatic_gate_is_a_reference_only_once_a_person_confirms_it(tmp_path):
    write_study(tmp_path, ungated=1)
    study = Study.open(tmp_path)
    decide(study, editing.set_shape, "S4", "T", above("FL1-A", 1.5), origin="automatic")
    assert "S4" in set(study._cohort().gated) - set(study._cohort().references)
    give_verdict(study._cohort(), "S4", "T", "accepted")
    assert "S4" in study._cohort().references


def test_accepted_nodes_give_the_proportions_of_their_sample(tmp_path):
    labels = write_study(tmp_path, ungated=1)["S4"][1]
    study = Study.open(tmp_path)
    half = (labels == "T") & (np.arange(len(labels)) % 2 == 0)
    decide(study, editing.accept_node, "S4", "T", half)
    rows = study.quantify().set_index("population")
    assert rows.loc["T", ["estimate", "counted"]].tolist() == [half.mean(), True]
    assert rows["counted"].sum() == 1
    assert rows["estimate"].sum() == pytest.approx(1)


def test_a_replaced_gate_is_replaced_in_labels_proportions_and_the_report(tmp_path):
    study = Study.open(write_demo(tmp_path / "demo", samples=8, events=3000))
    cohort = study._scaled()
    plasma, b_cells = cohort.index.find("plasma cells"), cohort.index.find("B cells")
    before = counts(study, "P03")
    nodes = labelling(cohort, "P03").proposals[cohort.populations.index(plasma)].nodes
    accept(cohort, [Choice("P03", plasma, nodes)])

    after = counts(study, "P03")
    assert after[plasma] < before[plasma] / 2
    study.export("labels", tmp_path / "out")
    labels = pd.read_csv(tmp_path / "out" / "P03.labels.csv")["label"].value_counts()
    assert labels[plasma] == after[plasma]
    assert labels[b_cells] >= before[b_cells] - 3
    table = proportions_table(study._cohort().only(cohort.references))
    share = table.set_index(["sample", "population"]).loc[("P03", plasma), "manual"]
    assert share == pytest.approx(after[plasma] / 3000)
    waiting = study.check().query("flagged and verdict == ''")
    assert ("P03", plasma) not in set(zip(waiting["sample"], waiting["population"], strict=True))


def test_an_export_says_which_gate_an_overlap_shrinks(tmp_path):
    labels = write_study(tmp_path / "study", ungated=1)["S4"][1]
    study = Study.open(tmp_path / "study")
    large, small = labels == "T", (labels == "T") & (np.arange(len(labels)) > 50)
    decide(study, editing.accept_node, "S4", "T", large)
    decide(study, editing.accept_node, "S4", "Subset", small)
    study.export("labels", tmp_path / "out")
    said = f"T holds {large.sum()} events, and labels only {(large & ~small).sum()} in the export"
    assert said in notes_of(study, "warning")


def test_a_removed_stretch_leaves_everything_but_the_comparison_with_the_workspace(tmp_path):
    study = Study.open(write_demo(tmp_path / "demo", samples=2, events=1000, faults=False))
    study.export("labels", tmp_path / "all")
    before = study.gates()
    remove_stretch(study._cohort(), "P01", 100, 599)
    cohort = study._cohort()
    labels = pd.read_csv(tmp_path / "all" / "P01.labels.csv")["label"].drop(range(100, 600))
    for gate in cohort.populations:
        assert cohort.gating.counts("P01")[gate] == (labels == gate).sum()
    assert cohort.pipeline.preview("P01").rows.tolist() == labels.index.tolist()
    assert study.gates()["count_before_cleaning"].equals(before["count"])
    assert not count_notes(cohort)
    study.undo()
    assert study.gates().equals(before)


@dataclass(frozen=True)
class Doubling:
    def apply(self, compensated):
        return 2 * compensated


def test_normalising_changes_medians_and_never_counts(drawn):
    cohort = drawn[0]._cohort()
    samples = {n: replace(s, normalisation=Doubling()) for n, s in cohort.data.samples.items()}
    doubled = cohort.with_data(replace(cohort.data, samples=samples))
    before, after = (gates_table(one, medians=True) for one in (cohort, doubled))
    assert after["count"].equals(before["count"])
    np.testing.assert_allclose(after["median CD3"], 2 * before["median CD3"])
    assert doubled.pipeline.events_key("S1") != cohort.pipeline.events_key("S1")


def test_reading_the_scaling_writes_no_settings_and_a_command_keeps_it(drawn, tmp_path):
    study, settings = drawn[0], tmp_path / "gatescope.toml"
    written = settings.read_bytes()
    space = study._cohort().pipeline.space
    assert settings.read_bytes() == written
    study.distances()
    assert study._cohort().settings.scaling == space.scalings


def test_every_kind_of_shape_is_read_back_as_it_was_saved(tmp_path):
    matrix = from_spillover(["A", "B"], np.array([[1, 0.1], [0.2, 1]]), "test")
    x = Axis("A", Logicle(262144, 0.5, 4.5), matrix, (0.0, 1.0))
    y, z = Axis("B", Biex(), True), Axis("C", Tabulated((0.0, 1.0, 5.0)), gain=0.5)
    regions = (
        Polygon((x, y), ((0.1, 0.2), (0.5, 0.2), (0.3, 0.9)), 256),
        Not(Ellipsoid((x, z), (0.5, 0.5), ((1.0, 0.0), (0.0, 2.0)))),
        Rectangle((Axis("D", Arcsinh(5)),), (-np.inf,), (np.float32(0.5),)),
    )
    shape, file = AllOf((*regions, Member(("T", "a/b")))), DecisionFile(tmp_path)
    record = shape_record(shape, file)
    assert read_shape(record, file) == shape
    shutil.rmtree(tmp_path / "axes")
    with pytest.raises(InputError, match="cannot be read"):
        read_shape(record, file)
