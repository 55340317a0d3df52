"""Forms from public bug reports: each one's own small study, and others of its kind."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gatescope.core import InputError, Study
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.cohort.passes.space import saved_scalings
from gatescope.core.cytometry.channels import Channel
from gatescope.core.cytometry.gating import bind
from gatescope.core.cytometry.markers import time_column
from gatescope.core.cytometry.panel import match_panels
from gatescope.core.cytometry.scales import default_transform
from gatescope.core.formats.fcs import open_fcs, spillover
from gatescope.core.formats.fcs.keywords import read_timed
from gatescope.core.formats.spreadsheet import as_text, from_text
from gatescope.core.formats.workspace import read_workspace
from support.fcs_files import data_set, save
from support.studies import draw, notes_of, range_gates, write_labels, write_sample, write_study


@pytest.fixture
def report(public_data, tmp_path):
    return lambda name: Study.open(public_data / "reports" / name, store=tmp_path, strict=True)


def test_flowjo_for_the_mac_with_a_gain_and_mixed_formulas(report):
    table = report("mac-axis-gain").gates()
    assert len(table) == 13
    assert_allclose(table["count"], table["stored_count"].astype(float), rtol=0.03)


def test_flowjo_for_the_mac_with_corners_in_channels(public_data):
    """FlowJo counted the file's first 1,000 events; the counts for all are ten times those."""
    folder = public_data / "reports/mac-channel-corners"
    (source,) = open_fcs(folder / "118795.fcs")
    bound = bind(read_workspace(folder / "workspace.xml").samples[0].gates, source)
    stored = [gate.stored_count for gate in bound.gates]
    assert stored[:5] == [958, 341, 231, 192, 94]
    assert_allclose(bound.apply(source.read(0, 1000)).sum(axis=1), stored, atol=2)


def with_matrix(folder, numbers, size=2, **keywords):
    names = [f"FL{n}" for n in range(size)]
    keywords["$SPILLOVER"] = ",".join([str(size), *names, numbers])
    return open_fcs(save(folder, data_set([[1] * size], names, keywords=keywords)))[0]


@pytest.mark.parametrize("form", ["{:g}", "{:.6f}", "{:.4e}"])
def test_a_matrix_with_decimal_commas(tmp_path, form):
    matrix = np.random.default_rng(0).choice([0, 0, 0.125, -0.02, 1.37, 0.00005], (8, 8))
    np.fill_diagonal(matrix, 1)
    source = with_matrix(tmp_path, ",".join(map(form.format, matrix.flat)).replace(".", ","), 8)
    assert_allclose(spillover(source)[1], matrix)
    assert "decimal commas" in source.notes[0]


def test_decimal_commas_that_can_be_read_in_two_ways_are_refused(tmp_path):
    assert_allclose(spillover(with_matrix(tmp_path, "1,0,125,0,02,1"))[1], [[1, 0.125], [0.02, 1]])
    with pytest.raises(InputError, match="two ways"):
        spillover(with_matrix(tmp_path, "1,0,1,2,1"))


def test_values_that_were_transformed_in_r_are_taken_as_written(report, public_data):
    source = open_fcs(public_data / "reports/compensated-in-r/a.fcs")[0]
    assert spillover(source) is None and "transformed in R" in source.notes[0]
    values, channel = source.read(0, 2000)[:, 1], source.channels[1]
    for shown in (values, values * 900):
        choice = default_transform(shown, channel=channel, keywords=source.keywords, scatter=False)
        assert choice == "none"


@pytest.mark.parametrize(("top", "applied"), [(4.5, False), (4096, False), (262143, True)])
def test_flowcore_marks_untransformed_files_too(tmp_path, top, applied):
    words = {"transformation": "custom", "flowCore_$P1Rmax": top, "$P1R": 262144}
    assert (spillover(with_matrix(tmp_path, "1,0.1,0,1", **words)) is not None) == applied


def test_dyes_and_a_sorters_bookkeeping_are_not_markers(report, public_data):
    assert len(report("dye-names").markers) == 7
    source = open_fcs(public_data / "reports/sorter-bookkeeping/a.fcs")[0]
    (panel,) = match_panels({"a": source.channels}, {})
    assert panel.default_markers == ("FSCPerp", "SSC", "530/40 [488]", "670/30 [640]")
    assert list(panel.columns["a"].values()) == [4, 6, 8, 10]


def test_a_marker_loses_its_cytoflex_dye():
    channels = [Channel("FL6-A", "CD3 PB450-A"), Channel("FL7-A", "CD4 KO525-A")]
    assert match_panels({"a": channels}, {})[0].markers == ("CD3", "CD4")


@pytest.mark.parametrize("kinds", [None, [16] * 3])
def test_a_file_that_was_copied_as_text_is_refused(tmp_path, kinds):
    rows = np.random.default_rng(0).integers(0, 60_000, (2000, 3)).tolist()
    content = data_set(rows, ("A", "B", "C"), **({"kinds": kinds} if kinds else {}))
    assert open_fcs(save(tmp_path, content + b"\r\n" * 500))[0].n_events == 2000
    with pytest.raises(InputError, match="copied as text"):
        open_fcs(save(tmp_path, content.replace(b"\n", b"\r\n")))


def test_gates_are_found_by_their_content_but_backups_are_not(report, tmp_path):
    assert report("gates-extension").gates()["count"].tolist() == [818]
    write_sample(tmp_path / "s" / "a.fcs", draw(0)[0])
    for name in ("gates", "gates.xml.bak"):
        range_gates(tmp_path / "s" / name, [("T", None, "FL1-A", 2, 9)])
    assert Study.open(tmp_path / "s").gates()["count"].tolist() == [(draw(0)[0][:, 0] >= 2).sum()]


def test_every_mass_channel_gets_the_same_transform(public_data):
    source = open_fcs(next((public_data / "cohorts/bcrxl").glob("*.fcs")))[0]
    values = source.read(0, 1000)[:, 0]
    for name in ("CD3(110:114)Dd", "CD3 sum"):
        channel = Channel(name)
        choice = default_transform(values, channel=channel, keywords=source.keywords, scatter=False)
        assert choice == "asinh:5"


@pytest.mark.parametrize("name", ["metadata.csv", "Sample Sheet.TSV", "sample_info.txt"])
def test_a_sheet_under_another_usual_name_is_used(tmp_path, name):
    write_study(tmp_path, samples=2, events=50)
    (tmp_path / name).write_text("file,arm\nS1.fcs,a\nS2.fcs,b\n", encoding="utf-8")
    assert Study.open(tmp_path, group="arm=b").samples == ["S2"]


def test_a_table_that_could_be_the_sheet_is_pointed_out(tmp_path):
    write_study(tmp_path, samples=2, events=50)
    (tmp_path / "patients 2024.csv").write_text("sample,arm\nS1,a\nS2,b\n", encoding="utf-8")
    (tmp_path / "counts.csv").write_text("sample,n\nS1,1\nS1,2\nS2,3\n", encoding="utf-8")
    warnings = notes_of(Study.open(tmp_path), "warning")
    assert "patients 2024.csv" in warnings and "counts.csv" not in warnings


def test_a_study_is_not_refused_for_its_samples_names_alone(tmp_path):
    for name in ("blank 1", "blank 2"):
        write_sample(tmp_path / f"{name}.fcs", draw(0)[0])
    study = Study.open(tmp_path)
    assert len(study.samples) == 2 and "control tubes" in notes_of(study, "warning")


def test_a_name_with_a_line_break_keeps_its_labels(tmp_path):
    events, labels = draw(0)
    write_sample(tmp_path / "a\nb.fcs", events)
    write_labels(tmp_path / "a\nb.labels.csv", labels)
    assert Study.open(tmp_path).gates()["count"].sum() == (labels != "ungated").sum()


@pytest.mark.parametrize("name", ["+1", "+1.5", "-007", "-1+1", "=A1", "@x"])
def test_names_that_a_spreadsheet_would_change_get_an_apostrophe(name):
    assert as_text(name) == f"'{name}" and from_text(as_text(name)) == name
    assert as_text("-1.5") == "-1.5"


@pytest.mark.parametrize("period", [None, 250])
def test_a_marker_that_rises_like_a_clock_is_left_out(tmp_path, period):
    events, labels = draw(0, 2000)
    events = events[np.argsort(labels, kind="stable")]  # Sorted populations are no clock.
    clock = np.arange(2000) % period if period else np.arange(2000) + 20 * events[:, 0]
    write_sample(tmp_path / "a.fcs", np.c_[events, clock], ["CD3", "CD19", "CD56", "Tick"])
    study = Study.open(tmp_path)
    assert list(study.markers) == ["CD3", "CD19", "CD56"]
    assert "Tick: Not used as a marker" in notes_of(study, "warning")
    assert "Tick" in Study.open(tmp_path, markers="CD3,Tick").markers


def test_a_numbered_detector_is_shown_as_its_dye(report):
    dyes = ["FITC-A", "PE-A", "APC-A", "KO525-A", "Violet610-A"]
    assert list(report("dye-names").markers) == ["FSC-A", "SSC-A", *dyes]


def test_settings_that_name_a_numbered_detector_hold_for_its_dye(tmp_path):
    write_sample(tmp_path / "a.fcs", draw(0)[0], ["FITC-A", "PE-A", "APC-A"])
    (tmp_path / "gatescope.toml").write_text(
        'markers = ["FL1-A", "FL2-A", "FL3-A"]\nexclude_markers = ["FL3-A"]\n'
        '[transforms]\n"FL2-A" = "asinh:7"\n'
        '[[scaling]]\nmarker = "FL2-A"\nchannel = "FL2-A"\nasked = "asinh:7"\n'
        'transform = "asinh:7"\nlow = -3.0\nhigh = 11.0\nspread = 0.2\n',
        encoding="utf-8",
    )
    cohort = Cohort.of(StudyFolder(Request(tmp_path)).snapshot())
    assert cohort.data.transforms == {"FITC-A": "auto", "PE-A": "asinh:7"}
    samples, data = list(cohort.data.samples.values()), cohort.data
    kept = saved_scalings(data.transforms, samples, data.panel, cohort.settings.scaling)
    assert [(one.marker, one.low) for one in kept.values()] == [("PE-A", -3)]


def test_a_panel_that_is_spelled_twice_is_one(report, public_data, tmp_path):
    study = report("same-panel-spelled-twice")
    assert (len(study.samples), len(study.markers)) == (6, 12)
    chosen = {"panel": "Aqua CD14CD20 CD1cCD141 CD158aCD158b", "markers": "Aqua,CD14CD20,CD1c/141"}
    study = Study.open(public_data / "reports/same-panel-spelled-twice", store=tmp_path, **chosen)
    assert (len(study.samples), len(study.markers)) == (6, 3)


def test_image_features_can_be_gated_on_but_are_not_analysed(public_data, tmp_path):
    study = Study.open(public_data / "reports/imaging-features-as-markers", store=tmp_path)
    assert list(study.markers[3:]) == ["CD3", "CD4", "CD8", "CD19"]
    study.edit("large", samples="S0", bounds={"Size (FSC)": (8, 100)})
    source = open_fcs(public_data / "reports/imaging-features-as-markers/S0.fcs")[0]
    large = study.gates().query("population == 'large' and sample == 'S0'")["count"]
    assert large.tolist() == [(source.read(0, 1500)[:, 27] >= 8).sum()]


@pytest.mark.parametrize("bits", [16, 32])
def test_a_clock_in_two_words_is_one(tmp_path, bits):
    ticks = np.arange(50) * (2**bits // 3 + 1)
    words = {"$P1S": "TIME-", "$P2S": "TIME-", "$TIMESTEP": 0.001}
    rows = np.c_[np.divmod(ticks, 2**bits)].tolist()
    content = data_set(rows, ("TIME_MSW", "TIME_LSW"), kinds=[bits] * 2, keywords=words)
    (source,) = open_fcs(save(tmp_path, content))
    assert_allclose(read_timed(source, 0, 50)[:, time_column(source.channels)], ticks / 1000)
