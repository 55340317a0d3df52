"""Thresholds that follow a control, against percentiles of the events as they were written."""

import numpy as np
import pytest

from gatescope.components.editing.page import PAGE
from gatescope.components.page import Press, View
from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.cytometry.channels import Channel
from gatescope.core.cytometry.controls import markers_named
from support.studies import MARKERS, notes_of, range_gates, write_sample

SHEET = "sample,batch\nS1,a\nS2,b\nS3,c\nCD56 FMO a,a\nCD56 FMO b,b\nCD19 FMO,a\n"
GATES = [("T", None, "FL1-A", 1.5, 9), ("Pos", "T", "FL3-A", 2, 9), ("Neg", "T", "FL3-A", -9, 2)]


def events(seed, background, positive=0):
    """Half are T cells, whose background on CD56 is higher than the others'."""
    values = np.random.default_rng(seed).normal(0, 0.3, (1000, 3))
    values[:500] += [3, 0, background]
    values[:positive, 2] += 3
    return values.astype(np.float32)


TUBES = {
    **{f"S{n}": events(n, n / 2, 100) for n in (1, 2, 3)},
    **{"CD56 FMO a": events(4, 0.5), "CD56 FMO b": events(5, 1), "CD19 FMO": events(6, 0.5, 100)},
}


@pytest.fixture
def study(tmp_path):
    for name, values in TUBES.items():
        write_sample(tmp_path / f"{name}.fcs", values)
    (tmp_path / "samples.csv").write_text(SHEET)
    (tmp_path / "gatescope.toml").write_text('transform = "none"')
    range_gates(tmp_path / "gates.xml", GATES)
    return Study.open(tmp_path)


def line(tube, percentile=99, parent=1.5):
    return np.percentile(tube[tube[:, 0] >= parent, 2].astype(float), percentile)


def above(sample, value, parent=1.5):
    return int(((sample[:, 0] >= parent) & (sample[:, 2] >= value)).sum())


def counts(study, gate):
    return study.gates().query("population == @gate").set_index("sample")["count"].to_dict()


def test_a_threshold_lies_at_its_batchs_control_and_is_absent_without_one(study):
    before = study.gates()
    proposed = study.threshold("Pos")
    assert study.gates().equals(before) and study.threshold().empty
    assert study.threshold("Pos", accept=True).equals(proposed) and study.threshold().equals(
        proposed
    )
    lines = {"S1": line(TUBES["CD56 FMO a"]), "S2": line(TUBES["CD56 FMO b"])}
    found = proposed.query("population == 'T/Pos'").set_index("sample")
    assert found["threshold"].dropna().to_dict() == pytest.approx(lines)
    assert counts(study, "T/Pos") == {s: above(TUBES[s], at) for s, at in lines.items()}
    assert counts(study, "T/Neg") == {s: 500 - above(TUBES[s], at) for s, at in lines.items()}
    assert "has the batch c" in found["note"]["S3"]
    assert "has the batch c" in study.notes().query("level == 'skipped'")["note"].iloc[0]
    assert study.samples == list(study._cohort().references) == ["S1", "S2", "S3"]
    beside = study.controls("S1").set_index(["tube", "population"])
    assert beside["count"]["CD56 FMO a", "T/Pos"] == 5
    assert study.controls().set_index("tube")["samples"].to_dict() == {
        "CD19 FMO": "S1",
        "CD56 FMO a": "S1",
        "CD56 FMO b": "S2",
    }
    assert "percentile 99 of the FMO tube, by batch" in study.undo()
    assert study.gates().equals(before)


def test_it_follows_the_file_the_sheet_the_parent_the_matrix_and_a_new_name(study, tmp_path):
    def compensate(spill):
        (tmp_path / "matrix.csv").write_text(f",FL1-A,FL3-A\nFL1-A,1,{spill}\nFL3-A,0,1\n")
        study.compensation(matrix=tmp_path / "matrix.csv", accept=True)

    (file := tmp_path / "gates.xml").write_text(file.read_text().replace("uncompensated", "FCS"))
    compensate(1e-7)
    study.threshold("T/Bright", "CD56", percentile=95, accept=True)
    write_sample(tmp_path / "CD56 FMO a.fcs", tube := events(9, 0.1))
    assert counts(study, "T/Bright")["S1"] == above(TUBES["S1"], line(tube, 95))
    study.sheet(batch={"S3": "a"})
    assert counts(study, "T/Bright")["S3"] == above(TUBES["S3"], line(tube, 95))
    study.edit("Bright", study.samples, rename="High")
    study.edit("T", "S1", bounds={"CD3": (-5, 9)})
    assert counts(study, "T/High")["S1"] == above(TUBES["S1"], line(tube, 95, -5), -5)
    compensate(0.3)
    unmixed = [one - np.outer(one[:, 0], [0, 0, 0.3]) for one in (TUBES["S1"], tube)]
    assert counts(study, "T/High")["S1"] == above(unmixed[0], line(unmixed[1], 95, -5), -5)


def test_a_hand_overrules_it_and_releasing_or_exporting_keeps_the_counts(study, tmp_path):
    study.threshold("Pos", accept=True)
    study.edit("Pos", "S2", bounds={"CD56": (3.9, 9)})
    expected = {"S1": above(TUBES["S1"], line(TUBES["CD56 FMO a"])), "S2": above(TUBES["S2"], 3.9)}
    assert counts(study, "T/Pos") == expected
    assert study.notes()["note"].str.contains("S2: .* changed by hand").any()
    (file,) = study.export("flowjo", tmp_path / "out.wsp")
    assert counts(Study.open(tmp_path, workspace=file, store=tmp_path / ".s"), "T/Pos") == expected
    study.threshold("Pos", release=True)
    (tmp_path / "CD56 FMO a.fcs").unlink()
    assert counts(study, "T/Pos") == expected | {"S3": above(TUBES["S3"], 2)}  # as it was imported
    study.threshold("T/New", "CD56", accept=True)
    assert study.threshold("New", release=True).empty and list(counts(study, "T/New")) == ["S2"]


def test_the_parts_of_a_quadrant_move_together_and_each_marker_has_its_own_control(study):
    study.edit("T", study.samples, quadrants={"CD19": 2, "CD56": 2})
    with pytest.raises(InputError, match="the gate has several"):
        study.threshold("CD19+ CD56+")
    study.threshold("CD19+ CD56+", "CD56", accept=True)
    table = study.threshold("CD19- CD56-", "CD19", by="none").query("sample == 'S1'")
    assert table.groupby("marker")["count"].sum().tolist() == [500, 500]
    assert table.groupby("marker")["threshold"].max().tolist() == pytest.approx(
        [np.percentile(TUBES["CD19 FMO"][:500, 1], 99), line(TUBES["CD56 FMO a"])]
    )


@pytest.mark.parametrize(
    ("values", "markers", "keywords", "said"),
    [
        (events(7, 0)[450:], MARKERS, None, "under 100 events in T"),
        (events(7, 0), ["CD4", *MARKERS[1:]], None, "has the batch a and this panel"),
        (events(7, 20), MARKERS, None, "beyond the gate's other side"),
        (events(7, 0), MARKERS, {"P3V": "620"}, "another voltage on FL3-A"),
    ],
)
def test_an_unfit_control_sets_nothing(study, tmp_path, values, markers, keywords, said):
    write_sample(tmp_path / "S1.fcs", TUBES["S1"], keywords={"P3V": "500"})
    study.threshold("Pos", accept=True)
    write_sample(tmp_path / "CD56 FMO a.fcs", values, markers, keywords)
    assert "S1" not in counts(study, "T/Pos") and said in study.threshold()["note"].iloc[0]


def test_events_that_pile_up_at_the_percentile_are_negative(study, tmp_path):
    for name in ("S1", "CD56 FMO a"):
        write_sample(
            tmp_path / f"{name}.fcs", TUBES[name] * ([1, 1, 0] + (TUBES[name] > 2.2) * [0, 0, 1])
        )
    table = study.threshold("T/Any", "CD56")
    assert table["count"].iloc[0] == 100


def test_a_choice_that_serves_no_sample_is_refused(study):
    with pytest.raises(CannotAnswer, match="several tubes could be its control"):
        study.threshold("Pos", by="none")
    with pytest.raises(CannotAnswer, match="control of CD3"):
        study.threshold("T")
    assert study.history().empty


def test_the_page_sets_what_the_library_does_and_shows_the_tube(study):
    expected, view = study.threshold("T/New", "CD56", percentile=98), View(sample="S1", gate="T")
    fields = {"threshold-name": "New", "threshold-marker": "CD56", "threshold-percentile": 98}
    outcome = PAGE.actions["threshold"].run(study._cohort(), Press(view, "T", fields))
    assert study.threshold().equals(expected) and "In 1 sample without" in outcome.message
    chart = PAGE.tile("tubes").render(study._cohort(), View(sample="S1", gate="T/New"))
    assert chart.data().groupby("plot", sort=False)["events"].sum().to_dict() == dict.fromkeys(
        ["S1", "CD56 FMO a", "CD19 FMO"], 500
    )


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("Specimen_001_CD4FMO_003", ["CD4"]),
        ("FMOCD45RA", ["CD45RA"]),
        ("FMO PE-Cy7", ["CD45RA"]),
        ("fmo_pe_2", ["CD4"]),
        ("CD4 T cells FMO IFNg", ["IFN-γ"]),
        ("CD4_5 FMO", ["CD4"]),
        ("FMO CD8", []),
    ],
)
def test_a_tubes_name_tells_its_marker(name, named):
    dyes = {"CD4": "PE-A", "CD45": "FITC-A", "CD45RA": "PE-Cy7-A", "IFN-γ": "APC-A"}
    assert markers_named(name, {m: Channel(dye, m) for m, dye in dyes.items()}) == named


def test_replicates_of_an_unstimulated_sample_are_pooled(study):
    study.sheet(stimulus={"S1": "none", "S2": "none", "S3": "SEB"})
    table = study.threshold("Pos", control="stimulus=none", by="none", percentile=90)
    pooled = line(np.vstack([TUBES["S1"], TUBES["S2"]]), 90)
    assert table["threshold"].tolist() == pytest.approx([pooled] * 6)


def test_a_later_sample_follows_its_own_control_also_in_another_study(study, tmp_path):
    study.threshold("T/Bright", "CD56", accept=True)
    (tmp_path / "gates.xml").rename(template := tmp_path.with_suffix(".xml"))
    study.apply(template=template, accept=True)
    study.edit("T", "S1", bounds={"CD3": (1.5, 9)})
    write_sample(tmp_path / "S4.fcs", late := events(8, 1, 100))
    (tmp_path / "samples.csv").write_text(f"{SHEET}S4,b\n")
    proposed = study.apply(method="copy", accept=True).set_index(["sample", "population"])
    expected = above(late, line(TUBES["CD56 FMO b"]))
    assert counts(study, "T/Bright")["S4"] == proposed["count"]["S4", "T/Bright"] == expected
    assert "lacks its control" in proposed["note"]["S3", "T/Bright"]
    write_sample((folder := tmp_path.with_suffix(".week")) / "N.fcs", late[::-1])
    week = Study.open(folder, reference_study=tmp_path)
    week.apply(method="copy", accept=True)
    assert "Bright: It follows a control in the reference study" in notes_of(week, "warning")
    write_sample(folder / "CD56 FMO.fcs", tube := events(9, 0.8))
    study.freeze(frozen := tmp_path.with_suffix(".gsref"))
    for one in (Study.open(folder, reference_study=frozen), week):
        assert counts(one, "T/Bright") == {"N": above(late, line(tube))}
    week.threshold("T/Bright", release=True)
    assert week.threshold().empty and counts(week, "T/Bright") == {"N": above(late, line(tube))}


def test_accepted_populations_do_not_make_a_threshold_seem_moved_by_hand(study):
    study.discover(count=3, accept=True)
    study.threshold("T/Bright", "CD56", accept=True)
    assert counts(study, "T/Bright")["S1"] == above(TUBES["S1"], line(TUBES["CD56 FMO a"]))
