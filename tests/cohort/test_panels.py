"""Which samples of an untidy folder are analysed together."""

import pytest

from gatescope.core import InputError, Study
from support import workspaces as wsp
from support.studies import draw, notes_of, write_sample, write_study


def test_the_tissues_open_as_one_study(public_data, tmp_path):
    study = Study.open(public_data / "workspaces/tissues", store=tmp_path, strict=True)
    assert len(study.samples) == study.gates()["sample"].nunique() == 11
    assert len(study.markers) == 16 and {"CD4", "CD8", "CD45RA", "CCR7"} <= set(study.markers)
    assert "CD3-IgD in 412C" in " ".join(study.notes().query("level == 'warning'")["details"])


def test_the_workspace_names_only_the_markers_that_the_file_does_not(tmp_path):
    write_sample(tmp_path / "a.fcs", draw(0)[0], ["CD3", "", "PE-A"])
    keywords = {f"$P{n}N": f"FL{n}-A" for n in (1, 2, 3)} | {"$P1S": "T", "$P2S": "CD19"}
    keywords |= {"$P4N": "Comp-FL3-A", "$P4S": "CD56"}
    wsp.saved(tmp_path / "w.wsp", wsp.flowjo(wsp.sample(keywords=keywords)))
    study = Study.open(tmp_path)
    assert list(study.markers) == ["CD3", "CD19", "CD56"]
    assert "named as in w.wsp" in notes_of(study, "info")


def test_strict_refuses_another_panel_until_one_is_chosen(tmp_path):
    write_study(tmp_path, samples=2, events=100)
    write_sample(tmp_path / "other.fcs", draw(0)[0], ["CD14", "CD16", "CD33"])
    with pytest.raises(InputError, match=r"other: Set aside: another panel"):
        Study.open(tmp_path, strict=True).gates()
    assert set(Study.open(tmp_path, strict=True, panel="S1").gates()["sample"]) == {"S1", "S2"}
