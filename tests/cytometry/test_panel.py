import pytest

from gatescope.core.cytometry.channels import Channel
from gatescope.core.cytometry.markers import is_scatter
from gatescope.core.cytometry.panel import find_marker, match_panels
from gatescope.core.formats.fcs import open_fcs

DETECTORS = ("FITC-A", "PE-A", "PE-Cy7-A", "APC-A", "BV421-A", "BV510-A", "BV605-A", "BV711-A")
T_PANEL = ("CD45", "CD3", "CD4", "CD8", "CCR7", "CD44")


def tube(*labels):
    stains = [Channel(name, label) for name, label in zip(DETECTORS, labels, strict=False)]
    return [Channel("FSC-A"), Channel("SSC-A"), *stains, Channel("Time")]


def only_panel(*channels, aliases=None):
    listed = [Channel(*channel.split("=")) for channel in channels]
    (panel,) = match_panels({"a": listed}, aliases or {})
    return panel


@pytest.mark.parametrize(
    "channel",
    [
        *("PE-Cy7-A=CD45RA", "PE-Cy7-A=CD45RA PE-Cy7", "PE-Cy7-A=CD45RA PE-Cy7-A"),
        *("FL1=CD45RA-FITC", "FL1=FITC CD45RA", "FL1=CD45RA FL1", "FL1=CD45RA (Alexa Fluor™ 700)"),
        *("FL1=CD45RA_PerCP-Cy5.5", "FL1=CD45RA:BV421", "FL1=CD45RA APC/Fire 750"),
        *("FL1=CD45RA;FITC;530/30@488/B", "FL1=CD45RA PE-CF594", "FL1=CD45RA APC-H7"),
        *("Nd143Di=143Nd_CD45RA", "Nd143Di=CD45RA(Nd143)Di", "Cd114Di=Cd114_CD45RA"),
        *("Y89Di=CD45RA_89Y", "CD45RA", "CD45RA-A", "CD45RA BUV395-A", "Comp-PE-A=CD45RA"),
    ],
)
def test_dyes_and_metals_are_not_part_of_a_marker(channel):
    assert only_panel(channel).markers == ("CD45RA",)


@pytest.mark.parametrize(
    "label",
    [
        *("HLA-DR", "HLA-A", "B220", "CD114", "Cd127", "pSTAT1 Y701", "PD-1", "Ki-67", "S6", "p38"),
        *(
            "IgA",
            "Granzyme A",
            "Live/Dead",
            "GFP",
            "Va7.2",
            "F4/80",
            "Ly6G",
            "B7-H3",
            "I-A/I-E",
            "Sortilin",
            "TIM-3",
        ),
    ],
)
def test_names_that_look_like_dyes_or_pulses_stay_whole(label):
    assert only_panel(f"FITC-A={label}").markers == (label,)


def test_spellings_and_order_give_one_marker():
    samples = {
        "a": tube("CD45RA", "HLA-DR", "IFN-γ"),
        "b": tube("cd45ra", "HLADR", "IFNg")[::-1],
        "c": tube("CD45RA FITC", "HLA-DR", "IFN gamma"),
    }
    (panel,) = match_panels(samples, {})
    assert panel.markers == ("FSC-A", "SSC-A", "CD45RA", "HLA-DR", "IFN-γ")
    assert [panel.columns[sample]["CD45RA"] for sample in "abc"] == [2, 3, 2]
    assert panel.notes == ()


@pytest.mark.parametrize(
    "spellings",
    [
        ("CD14CD20", "CD14/20", "CD14+CD20"),
        ("CD1c/CD141", "CD1c/141"),
        ("CD66aCD66cCD66e", "CD66a/c/e"),
        ("Aqua", "L/D", "Live Dead Aqua", "Viability", "Zombie NIR"),
    ],
)
def test_spellings_of_a_dump_or_viability_channel(spellings):
    (panel,) = match_panels({name: tube("CD3", name) for name in spellings}, {})
    assert {panel.find(name) for name in spellings} == {panel.markers[3]} and not panel.notes


def test_a_dye_names_a_numbered_detector_only_where_that_is_clear():
    def detectors(*dyes):
        return [Channel(f"FL{n}-A", dye) for n, dye in enumerate(dyes, 1)]

    samples = {"a": detectors("FITC", "PE", "APC", "APC"), "b": detectors("", "ECD", "APC", "APC")}
    (panel,) = match_panels(samples, {})
    assert panel.markers == ("FITC-A", "FL2-A", "FL3-A", "FL4-A")
    assert panel.find("fl1-a") == "FITC-A"


def test_different_markers_stay_different():
    names = ("CD45", "CD45RA", "CD45RO", "CD3/19", "CD319", "CD8", "CD8b")
    assert match_panels({"a": tube(*names)}, {})[0].markers[2:] == names


def test_aliases_correct_a_match():
    samples = {"a": tube("CD3", "CCR7"), "b": tube("CD3", "CD197 PE"), "c": tube("CD3", "")}
    (panel,) = match_panels(samples, {"cd197": "CCR7", "PE-A": "CCR7"})
    assert panel.markers == ("FSC-A", "SSC-A", "CD3", "CCR7")
    assert only_panel("Width", "Time", aliases={"Width": "Size"}).markers == ("Size",)


def test_panels_stay_apart_although_they_share_scatter_and_a_backbone():
    other = ("CD45", "CD3", "CD19", "CD20", "CD27", "IgD")
    samples = {"b1": tube(*other)} | {f"t{n}": tube(*T_PANEL) for n in range(3)}
    first, second = match_panels(samples | {"none": tube()}, {})[:2]
    assert (first.samples, first.markers[2:]) == (("t0", "t1", "t2"), T_PANEL)
    assert (second.samples, second.markers[2:]) == (("b1",), other)
    assert (first.name, second.name) == ("CD4 CD8 CCR7 CD44", "CD19 CD20 CD27 IgD")


def test_small_losses_do_not_add_up_to_an_empty_panel():
    samples = {f"full{n}": tube(*T_PANEL) for n in range(2)}
    samples |= {gone: tube(*(m if m != gone else "" for m in T_PANEL)) for gone in T_PANEL}
    assert len(match_panels(samples, {})[0].markers) >= 2 + len(T_PANEL) / 2


def test_a_marker_that_a_few_samples_lack_is_left_out_and_named():
    (panel,) = match_panels({"a": tube(*T_PANEL), "b": tube(*T_PANEL), "c": tube(*T_PANEL[:5])}, {})
    assert panel.markers[2:] == T_PANEL[:5]
    assert [(note.about, note.details) for note in panel.notes] == [("CD44", ("Missing from c.",))]
    assert panel.columns["a"]["CD44"] == 7


def test_one_detector_with_different_markers():
    (panel,) = match_panels({"a": tube(*T_PANEL), "b": tube(*T_PANEL[:5], "CD27")}, {})
    assert panel.markers[2:] == T_PANEL[:5]
    assert "CD44 and CD27: Named on one detector, BV510-A" in str(panel.notes[0])
    assert panel.notes[0].details == ("CD44 in a.", "CD27 in b.")


def test_without_labels_the_detectors_are_the_markers():
    panel = match_panels({"a": tube("", "")}, {})[0]
    assert panel.default_markers == ("FSC-A", "SSC-A", "FITC-A", "PE-A")


def test_duplicate_stains_are_both_kept():
    panel = only_panel("FITC-A=Dump", "PE-A=Dump", "FL1", "FL1 (2)")
    assert list(panel.columns["a"]) == ["Dump (FITC-A)", "Dump (PE-A)", "FL1", "FL1 (2)"]


def test_heights_widths_and_unstained_detectors_are_not_analysed_by_default():
    panel = only_panel(
        *("FSC-H", "FSC-A", "FSC-W", "FITC-A=CD4", "FITC-H=CD4", "CD8-H", "CD8-A", "PE-A", "GFP-A")
    )
    assert panel.markers == (
        "FSC-H",
        "FSC-A",
        "FSC-W",
        "CD4",
        "CD4-H",
        "CD8-H",
        "CD8",
        "PE-A",
        "GFP",
    )
    assert panel.default_markers == ("FSC-A", "CD4", "CD8", "GFP")
    assert "PE-A" in panel.notes[0].text


def test_older_instruments_measure_heights():
    assert only_panel("FSC-H", "FL1-H", "FL2-H", "FL2-A").default_markers == (
        "FSC-H",
        "FL1-H",
        "FL2-H",
    )
    assert only_panel("FL2-A", "FL2-H=CD8 PE").columns["a"]["CD8"] == 1


def test_a_compensated_copy_is_preferred():
    panel = only_panel("PE-A=CD4", "Comp-PE-A=CD4")
    assert (panel.default_markers, panel.columns["a"]["CD4"]) == (("CD4",), 1)


def test_mass_cytometry_bookkeeping():
    panel = only_panel(
        *("Time", "Event_length", "Center", "Offset", "Width", "Residual", "beadDist", "BCKG190Di"),
        *(
            "Pd102Di=BC1",
            "Ir191Di=191Ir_DNA1",
            "Ce140Di=140Ce",
            "Nd142Di=142Nd_CD19",
            "Er170Di=CD3",
        ),
    )
    assert panel.markers == ("BC1", "DNA1", "Ce140Di", "CD19", "CD3")
    assert panel.default_markers == ("CD19", "CD3")


def test_the_channel_that_an_export_adds_is_no_marker():
    assert only_panel("CD3", "Population", "Population (2)").markers == ("CD3",)


def test_raw_spectral_detectors_are_not_asked_for_their_stains():
    panel = only_panel(*(f"V{n}-A" for n in range(1, 17)))
    assert len(panel.default_markers) == 16
    assert not panel.notes


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("hladr", "HLA-DR"),
        ("cd4 FITC", "CD4"),
        ("CD4-A", "CD4"),
        ("fsc_a", "FSC-A"),
        ("CD45", None),
    ],
)
def test_find_marker(typed, found):
    assert find_marker(typed, ("FSC-A", "CD4", "CD4-H", "CD45RA", "HLA-DR")) == found


def test_is_scatter():
    assert all(map(is_scatter, ("FSC-A", "SSC-B-H", "FS Lin", "SS INT", "VSSC-A", "Side Scatter")))
    assert not any(map(is_scatter, ("CD4", "SSEA-4", "FSP1", "FITC-A", "Sca-1", "CFSE", "SS18")))


def test_real_folders(public_data):
    def panels(pattern):
        return match_panels(
            {p.stem: open_fcs(p)[0].channels for p in public_data.glob(pattern)}, {}
        )

    (spectral,) = panels("workspaces/infants/*.fcs")
    assert len(spectral.default_markers) == 3 + 32
    (mass,) = panels("fcs/cytonorm/*.fcs")
    assert len(mass.default_markers) == 37
    cohorts = {one.name: len(list(one.glob("*.fcs"))) for one in public_data.glob("cohorts/*")}
    cohorts["bcrxl"] += cohorts.pop("signalling")  # Two extracts of one experiment.
    sizes = sorted(len(panel.samples) for panel in panels("cohorts/*/*.fcs"))
    assert sizes == sorted(cohorts.values())
