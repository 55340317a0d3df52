"""A column holds one kind of value, and its header says which."""

import numpy as np
import pytest

from gatescope.components.counts.tiles import _table, counts, counts_download
from gatescope.components.page import View
from gatescope.components.tree.gates import populations_tile
from gatescope.components.tree.node import node_tile
from gatescope.core import Study
from gatescope.core.attention import detector_notes
from gatescope.core.editing.decisions import accept_node
from gatescope.core.editing.plots import SampleGates
from support.studies import MARKERS, draw, write_faulty_study, write_sample, write_study


def test_tissues_keeps_detectors_and_denominators_apart(public_data, tmp_path):
    study = Study.open(public_data / "workspaces/tissues", store=tmp_path)
    long = study.gates(medians=True).set_index(["population", "sample"])
    medians = long.loc["T cells/CD4"].filter(regex=r"median CD4\b")
    assert medians.count().to_dict() == {
        "median CD4 (355 820_60-A)": 7,
        "median CD4 (355 670_30-A)": 4,
    }
    assert medians.iloc[:, 1].dropna().index.str.startswith("390C").all()
    assert "T cells | median CD4 (355 670_30-A)" in study.gates(measure="cd4")
    wide, events = study.gates(measure="percent_of_parent").set_index("sample"), long["count"]
    of_all, of_parent = wide["T cells | % of all events"], wide["T cells | % of non-B"].dropna()
    np.testing.assert_allclose(of_all, 100 * events["T cells"] / wide["events"])
    np.testing.assert_allclose(
        of_parent, (100 * events["T cells"] / events["non-B"])[of_parent.index]
    )
    assert len(of_parent) == 6 and "T cells" not in wide and "T cells/CD4" in wide
    for shown in (_table(study._cohort(), View()), list(counts(study._cohort()))):
        assert "T cells, % of non-B" in str(shown) and "CD4, % of T cells" in str(shown)


@pytest.mark.parametrize(
    ("labels", "columns"),
    [
        (
            ["CD3 APC-H7", "CD3 APC-Cy7"],
            ["median CD3 (APC H7, FL1-A)", "median CD3 (APC Cy7, FL1-A)"],
        ),
        (["CD3 AF488", "CD3 Alexa Fluor 488"], ["median CD3"]),
        (["CD3 FITC", "CD3"], ["median CD3"]),
    ],
)
def test_another_dye_on_one_detector_has_its_own_column(tmp_path, labels, columns):
    for number, label in enumerate(labels):
        write_sample(tmp_path / f"S{number}.fcs", draw(number)[0], [label, *MARKERS[1:]])
    assert list(Study.open(tmp_path).gates(medians=True).filter(like="CD3")) == columns


def test_normalising_joins_detectors_and_renames_the_medians(tmp_path):
    for n in range(8):
        order = [1, 0, 2] if n % 2 else [0, 1, 2]
        events = draw(n, 1500)[0] + [n % 2, 0, 0]
        write_sample(tmp_path / f"S{n}.fcs", events[:, order], [MARKERS[at] for at in order])
    rows = "".join(f"S{n},run{n % 2}\n" for n in range(8))
    (tmp_path / "samples.csv").write_text(f"sample,batch\n{rows}", encoding="utf-8")
    study = Study.open(tmp_path, transform="none")
    raw = counts_download(study._cohort(), "long", "csv").download
    assert len(study.gates(medians=True).filter(like="CD3").columns) == 2
    assert "CD3" in str(*detector_notes(study._cohort()))
    study.normalise("batch", accept=True)
    assert not detector_notes(study._cohort())
    assert list(study.gates(medians=True).filter(like="CD3")) == ["normalised median CD3"]
    assert "all events | normalised median CD3" in study.gates(measure="CD3")
    assert counts_download(study._cohort(), "long", "csv").download.name != raw.name
    write_sample(tmp_path / "new.fcs", draw(9)[0])
    table = study.gates(medians=True).set_index("sample")
    assert table["median CD3 (FL1-A)"].dropna().index.tolist() == ["new"]
    assert np.isnan(table.at["new", "normalised median CD3"])
    assert set(table["values"]) == {"no matrix applied, on the file's own scale"}
    assert "All events, normalised median CD3" in str(_table(study._cohort(), View()))


def test_an_accepted_node_is_a_share_of_what_holds_it_and_is_no_manual_gate(tmp_path):
    labels = write_study(tmp_path, samples=0, ungated=3)["S3"][1]
    study = Study.open(tmp_path)
    study.edit("Lymph", ["S1", "S2"], bounds={"CD56": (-2, 1.5)})
    study.edit("Lymph/T", ["S1", "S2"], bounds={"CD3": (1.5, 9)})
    cohort = study._cohort()
    cohort.decisions.record([accept_node(cohort, "S3", "Lymph/T", labels == "T")])
    wide, cohort = study.gates(measure="percent_of_parent").set_index("sample"), study._cohort()
    assert wide["Lymph/T | % of Lymph"].notna().tolist() == [True, True, False]
    of_all = wide["Lymph/T | % of all events"]
    assert of_all.notna().all() and of_all["S3"] == pytest.approx(100 * np.mean(labels == "T"))
    assert (
        SampleGates(cohort, "S3").share("Lymph/T", "Lymph") == f"{of_all['S3']:.3g}% of all events"
    )
    for sample, is_judged in (("S3", False), ("S1", True)):
        view = View(sample=sample, gate="Lymph/T")
        for tile in (node_tile, populations_tile):
            assert ("'F1'" in str(tile(cohort, view))) == is_judged
        assert study.tree(sample)["observed"].notna().any() == is_judged


def test_a_run_that_cleaning_would_cut_is_marked_until_that_is_answered(tmp_path):
    write_faulty_study(tmp_path)
    study = Study.open(tmp_path)
    for table in (study.gates(), study.gates(wide=True)):
        percents = table.groupby("sample")["unsteady_percent"].first()
        assert percents["S1"] == pytest.approx(20, abs=6) and np.isnan(percents["S2"])
        assert table.attrs["warnings"][0].startswith("S1 (")
    for shown in (_table(study._cohort(), View()), list(counts(study._cohort()))):
        assert f"S1 ({percents['S1']:.0f}% unsteady)" in str(shown)
    study.clean(keep=True)
    assert "unsteady_percent" not in study.gates()
