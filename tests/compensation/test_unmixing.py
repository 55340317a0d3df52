"""Raw spectral studies, mass cytometry's spillover, and a matrix for each panel."""

import flowio
import flowkit
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls

from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.cohort import Cohort, Request, StudyFolder
from support import workspaces as wsp
from support.spectral import (
    AURORA,
    GLOW,
    SPECTRA,
    STAINS,
    bump,
    control,
    cosine,
    specimen,
    write_raw,
    write_spectral_study,
)
from support.spillover import DETECTORS, MARKERS, TRUE, WRONG, tube
from support.studies import notes_of, range_gates, write_sample

PLANTED = pd.DataFrame(
    [*SPECTRA.values(), GLOW["cells"]], [*map(" ".join, STAINS.items()), "AF"], AURORA
)


def unmixed(events):
    values = np.linalg.lstsq(PLANTED.values.T, events[:, 2:].T, rcond=None)[0].T
    return pd.DataFrame(values, columns=[*STAINS, "AF"])


def stains(study):
    return [marker for marker in study.markers if "SC-" not in marker]


def read_fcs(path):
    data = flowio.FlowData(str(path))
    names = [label or name for name, label in zip(data.pnn_labels, data.pns_labels, strict=True)]
    return pd.DataFrame(data.as_array(), columns=names)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "study"


@pytest.fixture
def samples(folder):
    return write_spectral_study(folder)


@pytest.fixture
def gated(folder, samples, tmp_path):
    """The study unmixed with the planted spectra, with a gate on CD4 in both samples."""
    PLANTED.to_csv(tmp_path / "planted.csv")
    (study := Study.open(folder)).compensation(matrix=tmp_path / "planted.csv", accept=True)
    for name in samples:
        study.edit("Helpers", name, bounds={"CD4": (15_000, 1e6)})
    return study


def helpers(samples):
    return [int((unmixed(events)["CD4"] >= 15_000).sum()) for events, _ in samples.values()]


def test_real_spectra_agree_with_the_published_ones(public_data, tmp_path):
    folder = public_data / "spectral/study"
    published = pd.read_csv(folder.parent / "published_spectra.csv", index_col=0)
    published = published.rename(index={"Autofluo": "Autofluorescence"})
    for options in ({"single_stains": True}, {"controls": folder}):
        Study.open(folder, store=tmp_path).compensation(output=tmp_path / "ours.csv", **options)
        ours = pd.read_csv(tmp_path / "ours.csv", index_col=0)
        assert ours.shape == published.shape and list(ours) == list(published)
        assert min(cosine(ours.loc[dye], row) for dye, row in published.iterrows()) >= 0.995


def test_unmixing_with_the_published_spectra_equals_flowkits(public_data, tmp_path):
    folder, table = public_data / "spectral/study", public_data / "spectral/published_spectra.csv"
    Study.open(folder, store=tmp_path).compensation(matrix=table, accept=True)
    cohort = Cohort.of(StudyFolder(Request(folder, tmp_path)).snapshot())
    sample, published = cohort.data.samples["fullPanel"], pd.read_csv(table, index_col=0)
    theirs = flowkit.Sample(str(folder / "fullPanel.fcs"))
    order = [*sample.compensation.places]
    order += [name for name in published if name not in order]
    matrix = flowkit.SpectralMatrix(published[order].values, order, order[: len(published)])
    columns = [theirs.pnn_labels.index(name) for name in order[: len(published)]]
    assert [sample.channels[column].name for column in columns] == list(published.index)
    ours = sample.compensated(sample.source.read(0, 8000))
    assert_allclose(ours[:, columns], matrix.apply(theirs)[:, columns], rtol=1e-5, atol=1)
    assert {"CD3", "CD4", "IgM"} < set(cohort.markers) and len(cohort.markers) == 14


@pytest.mark.parametrize(
    "detectors",
    [
        AURORA,
        [f"{laser}CH{n}-A" for laser in (405, 488) for n in range(1, 15)],
        [f"{laser}{n} ({400 + 25 * n})-A" for laser in "VB" for n in range(1, 15)],
    ],
)
def test_a_raw_study_is_unmixed_in_one_step_that_can_be_undone(folder, detectors):
    samples = write_spectral_study(folder, detectors)
    study = Study.open(folder)
    assert "next step is to unmix" in notes_of(study, "warning")
    with pytest.raises(CannotAnswer, match="not unmixed yet"):
        study.compensation(show="spectra")
    uses = study.compensation(show="controls").set_index("control")["used_for"]
    assert uses["Reference Group-CD3 BV421 (Beads)"].endswith("Unstained (Beads)")
    assert uses["Reference Group-CD19 PE (Cells)"].endswith("Unstained (Cells)")

    notes = study.compensation(single_stains=True, accept=True).attrs["notes"]
    assert len(notes) == 1 and stains(study) == list(STAINS) and not notes_of(study, "warning")
    spectra = study.compensation(show="spectra").set_index("dye")[detectors]
    for dye, row in PLANTED.rename(index={"AF": "Autofluorescence"}).iterrows():
        assert cosine(spectra.loc[dye], row) > 0.999
    study.edit("T", "S1", bounds={"CD3": (3000, 1e6)})
    amounts = samples["S1"][1][:, 0]
    row = study.gates(medians=True).iloc[0]
    assert row["count"] == (amounts > 0).sum()
    assert row["median CD3"] == pytest.approx(np.median(amounts[amounts > 0]), rel=0.01)
    assert not any(name in title for name in detectors for title in row.index)

    assert study.history()["kind"].tolist().count("matrix") == 1
    study.undo()
    study.undo()
    assert stains(study) == detectors


def test_a_written_table_gives_the_same_values_again(folder, samples, tmp_path):
    study = Study.open(folder)
    first = study.compensation(single_stains=True, show="spectra", output=tmp_path / "m.csv")
    assert study.compensation(matrix=tmp_path / "m.csv", show="spectra").equals(first)
    alike = study.compensation(matrix=tmp_path / "m.csv", show="similarity").iloc[0]
    rows = first.set_index("dye")[AURORA]
    assert alike["similarity"] == pytest.approx(cosine(*rows.loc[alike[["dye", "other"]]].values))


def test_a_dye_without_its_control_shows_in_the_residuals(folder, samples):
    study = Study.open(folder)
    whole = study.compensation(single_stains=True, show="residuals")
    next(folder.glob("*CD8 PE-Cy7*")).unlink()
    lacking = study.compensation(single_stains=True, show="residuals")
    assert lacking.loc[lacking["high"].idxmax(), "detector"] == "B13-A"
    assert lacking["high"].max() > 10 * whole["high"].max()
    assert "do not explain, most in B13-A" in " ".join(lacking.attrs["notes"])


def test_cells_are_not_compared_with_unstained_beads(folder, samples):
    next(folder.glob("*Unstained (Cells)*")).unlink()
    next(folder.glob("*Unstained (Beads)*")).rename(folder / "Unstained.fcs")
    table = Study.open(folder).compensation(single_stains=True, show="spectra")
    notes = " ".join(table.attrs["notes"])
    assert "own dim events" in notes and "Autofluorescence is not taken out" in notes
    for dye, row in table.set_index("dye")[AURORA].iterrows():
        assert cosine(row, PLANTED.loc[dye]) > 0.998


def test_a_dye_twice_counts_once_and_lookalikes_are_named(folder, samples):
    write_raw(folder / "CD4 FITC (Cells).fcs", control(7, SPECTRA["FITC"]))
    write_raw(folder / "CD25 BB515 (Cells).fcs", control(8, bump(16, 1.2)))
    study = Study.open(folder)
    table = study.compensation(single_stains=True, show="similarity")
    assert set(table.iloc[0][["dye", "other"]]) == {"CD4 FITC", "CD25 BB515"} and len(table) == 21
    notes = " ".join(table.attrs["notes"])
    assert "has the same dye" in notes and "Both will spread widely" in notes
    write_raw(folder / "CD25 BB515 (Cells).fcs", control(8, SPECTRA["FITC"]))
    with pytest.raises(InputError, match=r"BB515.*cannot be told apart"):
        study.compensation(single_stains=True, accept=True)


def test_a_file_that_is_both_raw_and_unmixed_keeps_its_dyes_until_others_are_chosen(tmp_path):
    events, amounts = specimen(1)
    both, labels = np.column_stack([events, 2 * amounts[:, 2:4]]), {"FITC-A": "CD4", "PE-A": "CD19"}
    padded = np.vstack([PLANTED, np.zeros((len(AURORA) - len(PLANTED), len(AURORA)))])
    spill = ",".join(map(str, [len(AURORA), *AURORA, *padded.flat]))
    write_raw(tmp_path / "a.fcs", both, [*AURORA, *labels], labels, {"spill": spill})
    range_gates(tmp_path / "gates.xml", [("own", "", "FITC-A", 40_000, 1e7)])
    study = Study.open(tmp_path)
    assert stains(study) == ["CD4", "CD19"] and "unmix" not in notes_of(study, "warning")
    PLANTED.to_csv(tmp_path / "planted.csv")
    assert study.compensation(matrix=tmp_path / "planted.csv", accept=True).empty
    row = study.gates(medians=True).iloc[0]
    inside = unmixed(events)["CD4"][both[:, -2] >= 40_000]
    assert stains(study) == list(STAINS)
    assert (row["count"], row["median CD4"]) == (len(inside), pytest.approx(inside.median()))


def test_gates_follow_their_marker_to_other_spectra(gated, samples, tmp_path):
    assert gated.gates()["count"].tolist() == helpers(samples)
    (PLANTED.set_axis([*STAINS, "AF"])[::-1] / 2).to_csv(tmp_path / "halved.csv")
    changes = gated.compensation(matrix=tmp_path / "halved.csv")
    doubled = [(2 * unmixed(events)["CD4"] >= 15_000).sum() for events, _ in samples.values()]
    assert changes["proposed_count"].tolist() == doubled


@pytest.mark.parametrize(("kind", "file"), [("flowjo", "a.wsp"), ("gatingml", "a.xml")])
def test_exported_gates_hold_the_same_events_and_markers(
    gated, folder, samples, tmp_path, kind, file
):
    gated.export(to=kind, output=tmp_path / file)
    again = Study.open(folder, store=tmp_path / "other", workspace=str(tmp_path / file))
    assert again.gates()["count"].tolist() == helpers(samples) and stains(again) == list(STAINS)
    if kind == "flowjo":  # FlowKit applies no Gating-ML matrix that is not square.
        files = [flowkit.Sample(str(folder / f"{n}.fcs"), filename_as_id=True) for n in samples]
        strategy = flowkit.Workspace(str(tmp_path / file), files).get_gating_strategy("S1.fcs")
        assert strategy.gate_sample(files[0]).report["count"].tolist() == helpers(samples)[:1]


def test_exported_events_are_unmixed(gated, samples, tmp_path):
    gated.export(to="fcs", output=tmp_path / "out")
    written, expected = read_fcs(tmp_path / "out/S1.fcs"), unmixed(samples["S1"][0])
    assert set(written) == {"FSC-A", "SSC-A", *STAINS, "AF-A", "Time", "Population"}
    assert_allclose(written[[*STAINS, "AF-A"]], expected, atol=0.1)
    assert written["Population"].sum() == helpers(samples)[0]
    assert stains(Study.open(tmp_path / "out")) == list(STAINS)


def test_cleaning_watches_the_dyes(gated, folder, samples):
    events = samples["S2"][0]
    events[600:900, 2:] += 60_000 * SPECTRA["BV605"]
    write_raw(folder / "S2.fcs", events)
    (stretch,) = gated.clean().itertuples()
    assert stretch.sample == "S2" and "CD14" in str(stretch) and "-A" not in str(stretch)


def test_raw_panels_take_their_own_controls_by_group(tmp_path):
    other = dict(zip(["CD1c", "CD11b", "CD15", "CD16", "CD33"], SPECTRA, strict=True))
    rows = ["sample,stain set"]
    for name, own in {"T": STAINS, "M": other}.items():
        write_spectral_study(tmp_path / name, stains=own)
        rows += [f"{name}/{path.name},{name}" for path in (tmp_path / name).iterdir()]
    wsp.saved(tmp_path / "samples.csv", "\n".join(rows))
    for name in "TM":
        Study.open(tmp_path, group=f"stain set={name}").compensation(
            single_stains=True, accept=True
        )
    assert stains(Study.open(tmp_path, panel="T/S1")) == list(STAINS)
    assert stains(Study.open(tmp_path, panel="M/S1")) == list(other)


def test_each_panel_keeps_a_matrix_of_its_own(tmp_path):
    panels = {"a": (MARKERS, TRUE), "b": (["CD4", "CD8", "CD25"], WRONG)}
    for name, (markers, matrix) in panels.items():
        write_sample(tmp_path / f"{name}.fcs", tube(0, [0, 1, 2]), markers)
        pd.DataFrame(matrix, DETECTORS, DETECTORS).to_csv(tmp_path / f"for {name}.csv")
    gate = wsp.element("RectangleGate", "B", wsp.dimension("FL2-A", 1000, matrix="FCS"))
    wsp.saved(tmp_path / "gates.xml", wsp.gatingml(gate))

    def count(matrix):
        return ((tube(0, [0, 1, 2]) @ np.linalg.inv(matrix))[:, 1] >= 1000).sum()

    for name, file in ("ab", "bb", "aa"):
        Study.open(tmp_path, panel=name).compensation(
            matrix=tmp_path / f"for {file}.csv", accept=True
        )
    assert Study.open(tmp_path).gates()["count"].tolist() == [count(TRUE), count(WRONG)]
    Study.open(tmp_path, panel="a").compensation(imported=True, accept=True)
    assert Study.open(tmp_path).gates()["count"].tolist() == [count(np.eye(3)), count(WRONG)]
    Study.open(tmp_path).undo()
    assert Study.open(tmp_path).gates()["count"].tolist() == [count(TRUE), count(WRONG)]


def test_ions_are_compensated_by_non_negative_least_squares(tmp_path, folder):
    metals, rng = ["Nd142Di", "Nd143Di", "Nd144Di"], np.random.default_rng(0)
    spill = np.array([[1, 0.04, 0.01], [0.02, 1, 0.03], [0, 0.01, 1]])
    beads = rng.poisson(2000 * spill[rng.integers(0, 3, 900)])
    cells = rng.poisson((rng.lognormal(5, 1, (500, 3)) * (rng.random((500, 3)) < 0.5)) @ spill)
    (folder / "Compensation").mkdir(parents=True)
    for name, events in {"Compensation/pooled beads": beads, "a": cells}.items():
        wsp.fcs(folder / f"{name}.fcs", dict(zip(metals, events.T, strict=True)))
    study = Study.open(folder)
    study.compensation(single_stains=True, accept=True, output=tmp_path / "m.csv")
    matrix = pd.read_csv(tmp_path / "m.csv", index_col=0).values
    assert_allclose(matrix, spill, atol=0.001)
    expected = np.array([nnls(matrix.T, event)[0] for event in cells.astype(float)])
    study.edit("low", "a", bounds={"Nd143Di": (-0.01, 1.5)})
    inside = expected[:, 1] < 1.5
    row = study.gates(medians=True).iloc[0]
    assert row["count"] == inside.sum()
    assert row["median Nd142Di"] == pytest.approx(np.median(expected[inside, 0]), abs=1e-3)
    for kind, file in (("flowjo", "a.wsp"), ("gatingml", "a.xml")):
        with pytest.raises(CannotAnswer, match="can only invert the matrix"):
            study.export(to=kind, output=tmp_path / file)
    study.export(to="fcs", output=tmp_path / "out")
    assert_allclose(read_fcs(tmp_path / "out/a.fcs")[metals], expected, atol=1e-3)
    with pytest.raises(CannotAnswer, match="compensated already"):
        Study.open(tmp_path / "out").compensation(matrix=tmp_path / "m.csv")


@pytest.mark.parametrize("frozen", [False, True])
def test_a_raw_file_takes_the_spectra_and_gates_of_its_reference(gated, folder, samples, frozen):
    gated.freeze(file := folder.with_suffix(".gsref"))
    events = next(iter(samples.values()))[0][::-1]
    write_raw((new := folder.with_name("new")) / "N.fcs", events)
    study = Study.open(new, reference_study=file if frozen else folder)
    assert stains(study) == stains(gated) and "reference study has a" in notes_of(study, "warning")
    study.apply(method="copy", accept=True)
    assert study.gates()["count"].tolist() == helpers(samples)[:1]
    assert Study.open(new).gates()["count"].tolist() == helpers(samples)[:1]
    with pytest.raises(CannotAnswer, match="reference study replaces"):
        study.compensation(imported=True)
    study.compensation(matrix=folder.with_name("planted.csv"), accept=True)
    assert study.compensation()["source"].tolist() == ["planted.csv"]
    assert study.gates()["count"].tolist() == helpers(samples)[:1]
