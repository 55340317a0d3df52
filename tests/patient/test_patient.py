"""One patient's report: ranges from planted shares, and a sign-off that any change withdraws."""

import shutil
from dataclasses import astuple

import lxml.html
import numpy as np
import pytest
from click.testing import CliRunner

from gatescope.cli import gatescope
from gatescope.components import write_report
from gatescope.components.page import Press, View
from gatescope.components.samples.page import PAGE
from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.cleaning import remove_stretch
from gatescope.core.patient.ranges import Range
from support.studies import range_gates, write_sample

# Each sample's patient, state and T cells among 600 events.
SAMPLES = {
    "A1": ("A", "healthy", 60),
    "A2": ("A", "healthy", 540),
    "B1": ("B", "healthy", 120),
    "B2": ("B", "healthy", 180),
    **{name: (name, "healthy", 180 + 30 * n) for n, name in enumerate("CDEF")},
    "G": ("G", "ill", 480),
}


def events(seed, cells):
    rng = np.random.default_rng(seed)
    values = rng.normal(0, 0.3, (600, 3))
    values[rng.permutation(600)[:cells], 0] += 3
    return values


def write(folder, samples=SAMPLES):
    for seed, (name, (_, _, cells)) in enumerate(samples.items()):
        write_sample(folder / f"{name}.fcs", events(seed, cells))
    rows = (f"{name},{patient},{state}\n" for name, (patient, state, _) in samples.items())
    (folder / "samples.csv").write_text("sample,patient,state\n" + "".join(rows))
    (folder / "gatescope.toml").write_text('transform = "none"\nauthor = "the <b>reader"\n')
    range_gates(folder / "gates.xml", [("T", None, "FL1-A", 1.5, 9)])
    return Study.open(folder)


def text_of(study, sample, file, **asked):
    write_report(study, file, sample=sample, **asked)
    return " ".join(lxml.html.fromstring(file.read_bytes()).body.text_content().split())


def test_a_range_is_the_central_95_percent_and_under_20_patients_only_a_spread():
    assert astuple(Range.of(range(1, 200))) == pytest.approx((199, 5, 100, 195))
    assert Range.of(range(19)) == Range(19, 0, 9, 18)
    kinds = [Range.of(range(n)).kind for n in (0, 19, 20)]
    assert kinds == ["", "observed spread", "reference range"]


def test_the_range_counts_patients_and_never_the_one_whose_report_it_is(tmp_path):
    study = write(tmp_path)
    shutil.copy(tmp_path / "A1.fcs", tmp_path / "copy.fcs")

    def row(**asked):
        table = study.patient("A1", **asked)
        return table.loc[0, ["percent", "low", "high", "patients", "outside"]].tolist()

    assert row() == [10, 25, 45, 5, "below"]  # B is the mean of 20% and 30%.
    assert row(against="all") == [10, 25, 80, 6, "below"]
    study.judge("T", "F", "rejected")
    assert row() == [10, 25, 40, 4, ""]
    with pytest.raises(InputError, match="Did you mean state=ill"):
        study.patient("A1", against="ill")


def test_a_new_file_is_read_against_a_reference_study_and_signed_with_its_gates(tmp_path):
    write(tmp_path / "old")
    write_sample(tmp_path / "new/N.fcs", events(20, 420))
    (tmp_path / "new/samples.csv").write_text("sample,donor\nN,b\n")
    study = Study.open(tmp_path / "new", reference_study=tmp_path / "old")
    file, options = tmp_path / "N.html", ["--reference-study", str(tmp_path / "old")]
    command = ["report", str(tmp_path / "new"), "--sample", "N", "--output", str(file), *options]
    assert CliRunner().invoke(gatescope, command, catch_exceptions=False).exit_code == 0
    text = text_of(study, "N", file)
    for said in (
        "For research use only",
        "Not signed off",
        "T 420 70 ▲ above all events 30 to 50 5",
    ):
        assert said in text
    assert "not confirmed" in text and "are not saved" in text and study.history().empty
    assert study.sign_off("N")["signed"].all() and study.gates()["count"].tolist() == [420]
    Study.open(tmp_path / "old").edit("T", "C", bounds={"CD3": (3, 9)})
    text = text_of(study, "N", file)
    assert "The references have changed since" in text and "above all events 30 to 50 5" in text
    study.sign_off("N", withdraw=True)
    assert study.patient("N")["low"].item() == pytest.approx(15, abs=3)


def test_any_change_withdraws_a_sign_off_until_it_is_undone(tmp_path):
    study = write(folder := tmp_path / "study", dict(list(SAMPLES.items())[2:8]))
    (tmp_path / "m.csv").write_text(",FL2-A,FL3-A\nFL2-A,1,0.05\nFL3-A,0,1\n")
    study.sheet(run=dict(zip(study.samples, "xyxyxy", strict=True)))
    assert study.sign_off("C").loc[0, ["signed", "author"]].tolist() == [True, "the <b>reader"]
    changes = {
        "gates": lambda: study.edit("T", "C", bounds={"CD3": (1.5001, 9)}),  # the same events
        "cleaning": lambda: remove_stretch(study._cohort(), "C", 0, 9),
        "matrix": lambda: study.compensation(matrix=tmp_path / "m.csv", accept=True),
        "normalisation": lambda: study.normalise("run", keep="none", accept=True),
        "verdicts": lambda: study.judge("T", "C", "accepted"),
        "sheet values": lambda: study.sheet(state={"C": "ill"}),
        "took it back": lambda: study.sign_off("C", withdraw=True),
    }
    for word, change in changes.items():
        change()
        assert word in study.sign_off()["withdrawn"].item()
        assert word in study.history()["stale"].iloc[1]
        study.undo()
        assert study.sign_off()["signed"].item(), word
    copy = Study.open(shutil.copytree(folder, tmp_path / "copy"))
    assert copy.sign_off()["signed"].item()
    (tmp_path / "copy/C.fcs").rename(tmp_path / "copy/Other.fcs")
    assert "file's name" in copy.sign_off()["withdrawn"].item()
    next(tmp_path.glob("copy/.gatescope/decisions/reports/*")).write_text("{}")
    assert "damaged" in Study.open(tmp_path / "copy").sign_off()["withdrawn"].item()
    write_sample(folder / "C.fcs", events(30, 100))
    assert "other events" in study.sign_off()["withdrawn"].item()


def test_a_button_left_over_from_the_patient_before_signs_nobody(tmp_path):
    study = write(tmp_path, dict(list(SAMPLES.items())[2:8]))
    press = Press(View(sample="D"), {"sample": "C", "against": "all"}, {})
    with pytest.raises(CannotAnswer, match="from C to D"):
        PAGE.actions["sign-off"].run(study._cohort(), press)
    assert study.history().empty


def test_other_patients_leave_a_signed_report_as_it_was(tmp_path):
    study = write(tmp_path, dict(list(SAMPLES.items())[2:8]))
    study.judge("T", "C", "accepted", note="<i>Seen</i>")
    asked = {"sample": "C", "against": "all"}
    PAGE.actions["sign-off"].run(study._cohort(), Press(View(), asked, {}))
    before = study.patient("C")
    write_sample(tmp_path / "Later.fcs", events(40, 590))
    study.edit("T", "B1", bounds={"CD3": (3, 9)})
    study.judge("T", "F", "rejected")
    assert study.patient("C").equals(before) and study.patient("D")["high"].item() > 98
    page = PAGE.actions["patient"].run(study._cohort(), Press(View(), asked, {})).download.content
    assert "Signed off by the &lt;b&gt;reader" in page and "<i>" not in page
    assert "Imported; confirmed by the &lt;b&gt;reader, 20" in page
    other = text_of(study, "C", tmp_path / "C.html", against="state=healthy")
    assert "Sign-off withdrawn: it is for the report against all" in other


def test_a_specimen_is_read_against_its_like_and_a_control_tube_is_not_the_healthy(tmp_path):
    tubes = {"Ctrl": 6, "SEB": 300}
    samples = {
        f"{p}{t}": (p, t, n + 6 * at) for at, p in enumerate("ABC") for t, n in tubes.items()
    }
    study = write(tmp_path, samples)
    table = study.patient("ASEB")
    assert table.loc[0, ["low", "high", "patients"]].tolist() == [51, 52, 2]
    assert "the references with state=SEB" in table.attrs["notes"][0]
    assert study.patient("ASEB", against="state=Ctrl").loc[0, ["low", "high"]].tolist() == [2, 3]


@pytest.mark.parametrize("drawn", [True, False])
def test_accepted_populations_have_ranges_and_leave_a_new_file_open_to_gates(tmp_path, drawn):
    old = write(tmp_path / "old", dict(list(SAMPLES.items())[2:8]))
    if not drawn:
        (tmp_path / "old/gates.xml").unlink()
    old.discover(count=2, accept=True)
    write_sample(tmp_path / "new/N.fcs", events(20, 420))
    study = Study.open(tmp_path / "new", reference_study=tmp_path / "old")
    table = study.patient("N").query("percent == 70")
    assert table[["low", "high", "patients"]].to_numpy().tolist() == [[25, 45, 5]] * (1 + drawn)
    assert "25 to 45" in text_of(study, "N", tmp_path / "N.html")
    assert not drawn or study.apply()["count"].tolist() == [420]
