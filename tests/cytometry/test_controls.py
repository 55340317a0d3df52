import pytest

from gatescope.core.cytometry.controls import control_reason, is_unstained, treatment_arms


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("Specimen_001_Unstained_003", "unstained"),
        ("P1 no stain", "unstained"),
        ("Compensation Controls_FITC Stained Control", "single-stain"),
        *((name, "single-stain") for name in ("Comp_PE", "comp_01", "Day2_comp_CD4", "Comp")),
        ("SingleStain-CD4", "single-stain"),
        ("CCR4 BUV615 (Cells)", "single-stain"),
        ("Reference Group/CD4 BUV805", "single-stain"),
        ("CD25FMO", "minus-one"),
        ("FMOCD25", "minus-one"),
        ("IgG1 isotype", "isotype"),
        ("Rainbow beads 01", "bead"),
    ],
)
def test_control_tubes_by_name(name, kind):
    assert kind in control_reason(name)


@pytest.mark.parametrize(
    "name",
    [
        *("INF052_00_Ctrl", "Healthy Control 3", "PTLG021_Unstim_Control_1", "donor1_unst"),
        *("Compound A", "complete medium", "P12_comp", "P12_compensated", "singlets", "SS_patient"),
        *("111_Comp_Trans", "P3 comp clean", "comp_Patient7", "P1_comp_logicle_QC"),
        *("CD3 CD28 beads 24h", "P1_beadNormalized", "P1 with counting beads", "Beadle"),
    ],
)
def test_biological_controls_and_lookalikes_are_specimens(name):
    assert control_reason(name, ("All Samples", "Controls"), {"group": "control"}) is None


def test_groups_and_the_sheet():
    assert "Compensation" in control_reason("tube 1", ("All Samples", "Compensation"), {})
    assert "sample sheet" in control_reason("tube 1", (), {"sample type": "FMO"})
    assert "sample sheet" in control_reason("tube 1", (), {"control tube": "yes"})
    assert control_reason("tube 1", (), {"remark": "see the FMO", "control": "yes"}) is None


@pytest.mark.parametrize("row", [{"control tube": "No"}, {"type": "Patient"}])
def test_the_sheet_overrules_the_name_and_the_group(row):
    assert control_reason("unstained", ("Compensation",), row) is None


@pytest.mark.parametrize(
    ("name", "title", "own", "others", "is_arm"),
    [
        ("Isotype_M1", "treatment", "IgG2a", "anti-PD1", True),
        ("Isotype_M1", "Group", "Isotype", "aPD1", True),
        ("Isotype_M1", "injected", "isotype", "aPD1", True),
        ("Blank_M1", "study arm", "empty liposomes", "loaded", True),
        ("P1_isotype", "treatment", "LPS", "LPS", False),
        ("P1_isotype", "stain", "isotype", "CD25", False),
        ("P1_isotype", "antibody", "isotype", "full stain", False),
        ("P1_isotype", "batch", "2", "1", False),
        ("P1_FMO", "treatment", "none", "LPS", False),
        ("CD3 FITC beads", "condition", "beads", "healthy", False),
    ],
)
def test_a_treatment_arm_is_no_control_tube(name, title, own, others, is_arm):
    sheet = {name: {title: own}, "S": {title: others}}
    reasons = {name: control_reason(name, (), sheet[name])}
    assert treatment_arms(reasons, sheet) == ({name} if is_arm else set())


def test_the_unstained_tube_among_controls():
    reason = control_reason("Compensation/x")
    assert all(is_unstained(name, reason) for name in ("negative", "Neg beads", "cells only", "US"))
    assert not any(is_unstained(name, reason) for name in ("CD3 pos+neg", "FITC", "neg FITC"))
    assert is_unstained("Unstained", control_reason("Unstained", (), {"control tube": "yes"}))
