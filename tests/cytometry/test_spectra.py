"""Spectra against planted ones, the names of detectors and dyes, and ions against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls

from gatescope.core.cytometry.channels import Channel
from gatescope.core.cytometry.dyes import awaits_unmixing, dye_markers, dye_names
from gatescope.core.cytometry.non_negative import non_negative_amounts
from gatescope.core.cytometry.spectra import dye_spectrum, has_one_dye
from gatescope.core.cytometry.spillover import Tube
from gatescope.core.errors import InputError
from gatescope.core.formats.fcs import open_fcs
from support.spectral import SPECTRA, control, cosine, specimen


def tube(events):
    return Tube(events[:, 2:], events[:, :2])


@pytest.mark.parametrize("negative", [True, False])
@pytest.mark.parametrize(
    ("carrier", "share", "brightness"),
    [
        ("beads", 0.5, 1e5),
        ("beads", 1, 1e5),
        ("cells", 0.3, 3e4),
        ("cells", 1, 3e4),
        ("cells", 0.02, 3e4),
        ("cells", 0.2, 2000),  # no brighter than the cells' own glow
    ],
)
def test_planted_spectra_are_found(carrier, share, brightness, negative):
    unstained = tube(control(0, 0, carrier, events=2000)) if negative else None
    for seed, planted in enumerate(SPECTRA.values(), 1):
        stained = tube(control(seed, planted, carrier, share, brightness, events=2000))
        assert cosine(dye_spectrum(stained, unstained).light, planted) > 0.995


def test_a_tube_has_no_dye_one_or_several():
    assert dye_spectrum(tube(control(1, 0)), tube(control(2, 0))) is None
    assert has_one_dye(control(1, SPECTRA["PE"])[:, 2:])
    assert not has_one_dye(specimen(1)[0][:, 2:])


def test_a_real_dim_stain_on_cells_needs_no_unstained_tube(public_data):
    (source,) = open_fcs(next((public_data / "fcs/aurora").glob("*BUV615*")))
    events, names = source.read(0, 2000), np.array([one.name for one in source.channels])
    lit = np.array([name[0] in "UVBYR" for name in names])
    found = dye_spectrum(Tube(events[:, lit], events[:, np.isin(names, ["FSC-A", "SSC-A"])]), None)
    spectrum = dict(zip(names[lit], found.light, strict=True))
    # The dye emits at 615 nm under the ultraviolet laser. The cells glow most in V7.
    assert spectrum["UV10-A"] == 1 and spectrum["V7-A"] < 0.05


@pytest.mark.parametrize(
    ("names", "raw"),
    [
        ([f"B{n}-A" for n in range(1, 15)], True),
        ([f"{laser}CH{n}-A" for laser in (405, 488) for n in range(4, 36)], True),
        ([f"V{n} ({400 + 20 * n})-{pulse}" for n in range(1, 21) for pulse in "AH"], True),
        ([f"V{420 + 30 * n}-A" for n in range(14)], True),
        ([*(f"V{n}-A" for n in range(1, 17)), "FITC-A", "V450-A", "PE-A"], False),
        ([f"{laser}{n}-A" for laser in "VBR" for n in range(1, 7)], False),
        ([f"{laser}{420 + 40 * n}-A" for laser in ("UV", "V", "B") for n in range(8)], False),
        ([f"V{n}" for n in range(1, 30)], False),
    ],
)
def test_raw_spectral_files_are_known_by_their_detectors(names, raw):
    assert awaits_unmixing(tuple(map(Channel, ["FSC-A", *names])), None) == raw


def test_no_other_public_file_is_taken_for_raw(public_data):
    raw = set()
    for path in (p for p in public_data.rglob("*") if p.suffix.lower() in (".fcs", ".lmd")):
        try:
            channels = open_fcs(path)[0].channels
        except InputError:
            continue
        if awaits_unmixing(channels, None):
            raw.add(path.stem if path.parent.name == "cytoflow" else path.parent.name)
    assert raw == {"study", "aurora", "Cytek NL-2000"}


@pytest.mark.parametrize(
    ("tubes", "markers"),
    [
        (["Reference Group-CD4 BUV395 (Cells)", "Reference Group-HLA-DR PE-Cy7 (Beads)"], 0),
        (["DR_CD4 Alexa Fluor 700 (Cells)", "DR_HLA-DR Spark Blue 550 (Cells)"], 0),
        (["A01 Well - CD4_BV421", "B12 Well - HLA-DR_APC-Fire 750"], 0),
        (["Raw/Beads_PB_CD4", "Raw/Dead_PO_HLA-DR"], 0),
        (["Compensation Controls_BV421 Stained Control_003", "Comp_PE-A"], ["BV421", "PE"]),
        (["CD4 PE (Beads)", "CD4 APC (Beads)", "Zombie NIR (Cells)"], ["PE", "APC", "Zombie NIR"]),
        (["CD8 (Cells)", "Live Dead Blue (Cells)"], ["CD8", "Live Dead Blue"]),
    ],
)
def test_markers_are_read_from_the_controls_names(tubes, markers):
    dyes = dye_names(tubes, ["Dead_unstained", "Unstained (Cells)"])
    assert dye_markers(dyes) == (markers or ["CD4", "HLA-DR"])


@pytest.mark.parametrize("spill", [0.04, 0.6])
def test_non_negative_amounts_are_scipys(spill):
    rng = np.random.default_rng(0)
    matrix = np.eye(12) + spill * rng.random((12, 12)) * (rng.random((12, 12)) < 0.3)
    counts = rng.poisson((rng.lognormal(4, 2, (200, 12)) * (rng.random((200, 12)) < 0.4)) @ matrix)
    counts = counts - rng.random(counts.shape)
    counts[0], counts[1, 3] = 0, np.nan
    found = non_negative_amounts(counts, matrix)
    assert_allclose(found[2:], [nnls(matrix.T, event)[0] for event in counts[2:]], atol=1e-3)
    assert not found[0].any() and np.isnan(found[1]).all()
