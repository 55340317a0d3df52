"""A frozen study: what it serves, what it never holds, and the files that are refused."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from gatescope.core import InputError, Study
from gatescope.core.adapt import locked_gates
from gatescope.core.cohort import Cohort, patients_of
from gatescope.core.cohort.loading import frozen
from gatescope.core.freeze import group_columns, thinning
from gatescope.core.transfer import reference_ensemble
from support import studies
from support.drifting import MARKERS, draw, write_drifting
from support.studies import write_sample
from support.workspaces import saved

FIXTURE = Path(__file__).parent.parent / "fixtures/frozen-1/reference.gsref"
NAMES = {"Adler": 0, "Brandt": 4, "Cordes": -3, "Dreyer": 2}
SHEET = """sample,patient,diagnosis,date,operator,remark
Adler,Mrs Lorenz,healthy,2024-05-06,Quist,lives in Ulm
Brandt,Mrs Lorenz,healthy,2024-05-06,Quist,
Cordes,Mr Maurer,healthy,2024-06-07,Rieger,twin
Dreyer,Ms Nolte,Fanconi,2024-06-07,Rieger,pilot
"""


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """A study with every kind of gate and verdict, and names in every place."""
    write_drifting(old := tmp_path_factory.mktemp("frozen") / "Ward Seven", NAMES)
    write_sample(old / "Engel.fcs", draw(7, 1)[0], MARKERS, {"$SRC": "Orlov", "$OP": "Pohl"})
    saved(old / "samples.csv", SHEET)
    saved(old / "gatescope.toml", 'transform = "none"\nfeatures = 32\nauthor = "Sommer"\n')
    study = Study.open(old)
    study.edit("T", "Brandt", bounds={"CD3": (118, 300), "CD19": (0, 108)})
    study.judge("B", "Cordes", "rejected", note="ask Thiel")
    study.apply(accept=True)
    study.judge("T", "Engel", "accepted")
    study.lock("B")
    Study.open(old, parent="T").discover(count=2, accept=True)
    study.freeze(old.with_name("old.gsref"), keep="diagnosis")
    return old


def new_study(folder, reference):
    write_sample(folder / "new.fcs", draw(99, 6)[0], MARKERS)
    return Study.open(folder, reference_study=reference)


def test_it_serves_as_the_folder_does(analysed, tmp_path):
    live = new_study(tmp_path / "a", analysed)
    thawed = new_study(tmp_path / "b", analysed.with_name("old.gsref"))
    ours, theirs = thawed._cohort().joint, live._cohort().joint
    codes = dict(zip(theirs.borrowed, ours.borrowed, strict=True))
    assert list(codes.values()) == ["R01", "R02", "R03", "R04", "R05"]
    assert all(ours.gating.counts(codes[n]) == theirs.gating.counts(n) for n in codes)
    assert ours.gating.excluded == {(codes[name], gate) for name, gate in theirs.gating.excluded}
    ensembles = [reference_ensemble(joint) for joint in (ours, theirs)]
    assert ensembles[0]._shuffled == ensembles[1]._shuffled  # Beyond 16, only the first are tried.
    assert (thawed.sigma, ours.pipeline.space) == (live.sigma, theirs.pipeline.space)
    assert [patients_of(ours)[name] for name in ours.borrowed] == [
        "RP01",
        "RP01",
        "RP02",
        "RP03",
        "",
    ]
    assert list(ours.sheet["diagnosis"][list(ours.borrowed)]) == [*["healthy"] * 3, "", ""]
    assert_frame_equal(*(one.quantify().drop(columns="warning") for one in (thawed, live)))
    notes = [study.apply(accept=True).set_index("population")["note"] for study in (thawed, live)]
    assert notes[0]["B"] == "copied: it is locked" and len(thawed.gates()) == 6 + 2
    assert_frame_equal(thawed.gates(), live.gates())
    within = Study.open(tmp_path / "b", reference_study=analysed.with_name("old.gsref"), parent="T")
    assert list(within.discover()["count"]) == list(live.gates()["count"][5:7])
    assert_frame_equal(thawed.presence(), live.presence())


def test_it_holds_no_name_date_or_note(analysed):
    content = analysed.with_name("old.gsref").read_bytes().lower()
    told = (
        "Engel Lorenz Maurer Nolte Quist Rieger Orlov Pohl Sommer Thiel Fanconi pilot 2024-0 seven"
    )
    private = [*NAMES, *told.split(), "gates.wsp", ".fcs", str(analysed.parent)]
    assert [text for text in private if text.lower().encode() in content] == []
    assert b"healthy" in content


def test_what_could_name_a_patient_is_refused(analysed, tmp_path):
    study = Study.open(shutil.copytree(analysed, tmp_path / "old"))
    for column in ("patient", "date", "remark"):
        with pytest.raises(InputError, match=f"{column} could tell who a patient is"):
            study.freeze(tmp_path / "a.gsref", keep=column)
    study.sheet(
        town=dict(zip(study.samples, ["Ulm", "Ulm", "", "", ""], strict=True)),
        tissue=dict(zip(study.samples, ["lung", "gut", "lung", "gut", "liver"], strict=True)),
    )
    assert group_columns(study._cohort()) == ["diagnosis", "tissue"]
    study.edit("B", "Adler", rename="B of mr maurer")
    with pytest.raises(InputError, match="'B of mr maurer' holds the name mr maurer"):
        study.freeze(tmp_path / "a.gsref")
    assert not (tmp_path / "a.gsref").exists()


def test_a_large_sample_keeps_its_counts_and_the_strays_near_a_rare_gate(tmp_path, monkeypatch):
    monkeypatch.setattr(thinning, "EVENTS_AT_LARGE", 500)
    rng = np.random.default_rng(0)
    labels = rng.permutation(["T"] * 9900 + ["rare"] * 80 + ["stray"] * 20)
    events = rng.normal(0, 0.3, (10_000, 3)) + np.where(labels == "T", 0, 3)[:, None]
    write_sample(tmp_path / "old/S1.fcs", events)
    studies.write_labels(tmp_path / "old/S1.labels.csv", np.where(labels == "stray", "T", labels))
    study = Study.open(tmp_path / "old", transform="none", features=16)
    file = tmp_path / "a.gsref"
    assert study.freeze(file)["events_kept"].item() < 700
    thawed = Cohort.of(study._cohort().data.snapshot.read_other(file))
    assert thawed.gating.counts("R01") == {"T": 9920, "rare": 80}
    again = thawed.data.samples["R01"].source.read(0, 10_000)
    assert 98 <= (again[:, 0] > 1.5).sum() <= 100  # An even draw would keep one stray, or none.
    assert thawed.data.samples["R01"].has_labels
    assert again[:2000].mean(axis=0) == pytest.approx(events.mean(axis=0), abs=0.05)


def test_a_file_of_format_1_opens_whole(tmp_path):
    """It was frozen from the study of the fixture format-3, whose counts these are."""
    events, labels = studies.draw(0)
    write_sample(tmp_path / "S1.fcs", events)
    study = Study.open(tmp_path, reference_study=FIXTURE)
    joint = study._cohort().joint
    assert joint.gating.counts("R01") == {"T": 173, "B": 202, "Top": 71}
    assert (
        joint.gating.counts("R04")["Odd"] == 25 and joint.gating.counts("R05")["Wide/Either"] == 418
    )
    assert joint.gating.rejected == {("R03", "B")}
    assert {gate for _, gate in joint.gating.unconfirmed} == {"Odd", "Wide/CD3+", "Wide/CD3-"}
    assert "".join(joint.sheet["arm"]) == "abbaab" and joint.settings.trusted_samples == ("R05",)
    assert study.sigma == 0.111 and joint.pipeline.space.scalings[0].low == -6.73267
    assert locked_gates(joint) == {"B"} and joint.data.samples["R03"].normalisation
    found = study.edit("Wide", "S1", bounds={"CD56": (-9, 9)}).set_index("population")["count"]
    assert found["Wide/CD3+"] == pytest.approx((labels == "T").sum(), rel=0.1)
    assert found["Wide/CD3+"] + found["Wide/CD3-"] == len(labels)


def test_a_damaged_or_newer_file_is_refused(tmp_path, monkeypatch):
    whole, file = FIXTURE.read_bytes(), tmp_path / "a.gsref"
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    with zipfile.ZipFile(pickled := tmp_path / "b.gsref", "w") as archive:
        np.save(member := archive.open("contents.npy", "w"), np.array([{}]), allow_pickle=True)
        member.close()
    for content in (b"", whole[:-100], flipped, pickled.read_bytes()):
        file.write_bytes(content)
        with pytest.raises(InputError, match=r"a\.gsref: is no frozen study, or is damaged"):
            new_study(tmp_path / "new", file)
    monkeypatch.setattr(frozen, "FORMAT", 0)
    with pytest.raises(InputError, match="frozen by a newer gatescope"):
        new_study(tmp_path / "new", FIXTURE)
