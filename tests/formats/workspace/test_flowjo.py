"""FlowJo 10: each kind of gate, scale and matrix, on events whose verdicts are known."""

import flowio
import numpy as np
import pytest
from flowutils import transforms as peer

from gatescope.core.formats.fcs import open_fcs
from gatescope.core.formats.workspace import match_samples, read_workspace
from support.workspaces import (
    boolean,
    box,
    ellipse,
    fcs,
    flowjo,
    gated,
    members,
    polygon,
    population,
    sample,
    saved,
    scale,
    spillover_matrix,
)

CORNERS = {"X": [50, 200, 50, 200, 128], "Y": [50, 50, 200, 200, 120]}
LEFT, LOW = box(("X", None, 100)), box(("Y", None, 100))


def run(folder, *populations, events=CORNERS, file_keywords=None, **settings):
    return gated(folder, flowjo(sample(*populations, **settings)), events, file_keywords)


def test_each_kind_of_gate(tmp_path):
    found, bound = run(
        tmp_path,
        population("rectangle", box(("X", 40, 130), ("Y", 40, 130))),
        population("range", box(("X", 128, 200))),
        population("polygon", polygon("X", "Y", [(20, 20), (250, 20), (20, 250)])),
        population("ellipse", ellipse("X", "Y", [(30, 30), (220, 220), (115, 135), (135, 115)])),
        population("quadrant", box(("X", 150, None), ("Y", 150, None))),
        population("outside", box(("X", 40, 130), inside=0)),
        boolean("AndNode", "and", "rectangle", "range"),
        boolean("OrNode", "or", "quadrant", "range"),
        boolean("NotNode", "not", "ellipse"),
    )
    assert found == {
        "rectangle": [0, 4], "range": [4], "polygon": [0, 1, 2, 4], "ellipse": [0, 3, 4],
        "quadrant": [3], "outside": [1, 3], "and": [4], "or": [3, 4], "not": [1, 2],
    }  # fmt: skip
    assert bound.notes == bound.skipped == ()


def test_boolean_gates_keep_to_their_parent_and_may_come_first(tmp_path):
    inner = [boolean("NotNode", "high", "left/low"), population("low", LOW)]
    found, _ = run(
        tmp_path, boolean("OrNode", "any", "left/high"), population("left", LEFT, *inner)
    )
    assert found == {"left": [0, 2], "left/low": [0], "left/high": [2], "any": [2]}


def test_a_negation_outlives_the_gate_that_it_copied(tmp_path):
    found, _ = run(tmp_path, boolean("NotNode", "right", "deleted", gate=LEFT))
    assert found == {"right": [1, 3, 4]}


def test_stored_counts_are_kept_and_minus_one_is_none(tmp_path):
    _, bound = run(tmp_path, population("a", LEFT, count=77), population("b", LOW, count=-1))
    assert [gate.stored_count for gate in bound.gates] == [77, None]


def flowjo_biex(width):
    def invert(position):
        import flowkit

        scale = flowkit.transforms.WSPBiexTransform(0, width, 4.42, 262144)
        return scale.inverse(position * 4096)

    return {"maxRange": 262144, "neg": 0, "width": width, "pos": 4.42}, invert


SCALES = [
    ("linear", {"minRange": -500, "maxRange": 1500}, lambda y: 2000 * y - 500),
    ("log", {"offset": 3, "decades": 4}, lambda y: 3 * 10 ** (4 * y)),
    (
        "fasinh",
        {"T": 1e4, "M": 3, "A": 0},
        lambda y: 1e4 * np.sinh(y * np.log(1e3)) / np.sinh(np.log(1e3)),
    ),
    (
        "logicle",
        {"T": 1e5, "W": 1, "M": 4.5, "A": 0},
        lambda y: peer.logicle_inverse(y[:, None], [0], t=1e5, w=1, m=4.5, a=0)[:, 0],
    ),
    (
        "hyperlog",
        {"T": 1e5, "W": 1, "M": 4.5, "A": 0},
        lambda y: peer.hyperlog_inverse(y[:, None], [0], t=1e5, w=1, m=4.5, a=0)[:, 0],
    ),
    ("biex", flowjo_biex(-10)[0] | {"length": 256}, flowjo_biex(-10)[1]),
    ("biex", flowjo_biex(-631)[0] | {"length": 4096}, flowjo_biex(-631)[1]),
]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("kind", "settings", "invert"), SCALES)
def test_a_polygons_sides_are_straight_on_the_plots_scale(tmp_path, kind, settings, invert):
    along = np.tile(np.linspace(0.2, 0.8, 7), 2)
    events = {"X": invert(along), "Y": 256 * (along + np.repeat([-0.015, 0.015], 7))}
    x = invert(np.array([0.1, 0.9, 0.9]))
    below_diagonal = polygon("X", "Y", zip(x, [25.6, 25.6, 230.4], strict=True))
    scales = [scale("X", kind, **settings), scale("Y")]
    found, _ = run(tmp_path, population("p", below_diagonal), events=events, scales=scales)
    assert found == {"p": list(range(7))}


def test_polygons_are_gated_on_flowjos_grid(tmp_path):
    square = [(10.4, 10), (19.6, 10), (19.6, 20), (10.4, 20)]
    events = {"X": [9.4, 9.6, 20.4, 20.6], "Y": [15] * 4}
    gates = (
        population("256", polygon("X", "Y", square)),
        population("1024", polygon("X", "Y", square, bins=1024)),
    )
    assert run(tmp_path, *gates, events=events)[0] == {"256": [1, 2], "1024": []}


def test_the_parts_of_a_spider_gate_do_not_overlap(tmp_path):
    left = polygon("X", "Y", [(0, 0), (100, 0), (100, 256), (0, 256)], quadrant=0)
    right = polygon("X", "Y", [(100, 0), (256, 0), (256, 256), (100, 256)], quadrant=1)
    events = {"X": [99.9, 100.1, -5, 999], "Y": [5, 5, 999, -5]}
    found, _ = run(tmp_path, population("l", left), population("r", right), events=events)
    assert found == {"l": [0, 2], "r": [1, 3]}


def test_a_gate_on_the_plots_edge_takes_the_events_piled_there(tmp_path):
    found, _ = run(
        tmp_path,
        population("top", box(("X", 200, 256))),
        population("bottom", box(("X", 0, 20))),
        population("short", box(("X", 1, 250))),
        population("polygon", polygon("X", "Y", [(200, 0), (256, 0), (256, 90), (200, 90)])),
        events={"X": [-40, 10, 256, 9000], "Y": [-7] * 4},
    )
    assert found == {"top": [2, 3], "bottom": [0, 1], "short": [1], "polygon": [2, 3]}


def test_a_box_that_a_rescaled_plot_no_longer_shows_keeps_its_inner_bound(tmp_path):
    gates = population("above", box(("X", 500, 900))), population("below", box(("X", -90, -50)))
    found, _ = run(tmp_path, *gates, events={"X": [-70, -20, 300, 600]})
    assert found == {"above": [3], "below": [0]}


def test_negative_events_pile_up_at_the_foot_of_a_log_axis(tmp_path):
    scales = [scale("X", "log", offset=1, decades=4), scale("Y")]
    foot = polygon("X", "Y", [(-3, 0), (10, 0), (10, 90), (-3, 90)])
    gates = population("box", box(("X", 1, 10))), population("polygon", foot)
    found, _ = run(tmp_path, *gates, events={"X": [-40, 0, 5, 50], "Y": [9] * 4}, scales=scales)
    assert found == {"box": [0, 1, 2], "polygon": [0, 1, 2]}


def test_a_ratio_of_two_channels(tmp_path):
    formula = "&lt;Param name=&quot;X&quot; /&gt; / &lt;Param name=&quot;Y&quot; /&gt;"
    derived = (
        f'<DerivedParameters><DerivedParameter name="R" formula="{formula}"/>'
        '<DerivedParameter name="tSNE" type="importCsv"/></DerivedParameters>'
    )
    gates = population("even", box(("R", 0.9, 1.05))), population("island", box(("tSNE", 0, 1)))
    found, bound = run(tmp_path, *gates, extra=derived)
    assert found == {"even": [0, 3]}
    assert "island" in bound.skipped[0] and "derived parameter" in bound.skipped[0]


def test_a_gate_moved_for_one_sample(tmp_path):
    text = flowjo(
        sample(population("g", LEFT)),
        sample(population("g", box(("X", None, 150))), name="b.fcs", identifier=2),
        groups={"All Samples": [1, 2], "Moved": [2], "Empty": []},
    )
    sources = {name: fcs(tmp_path / f"{name}.fcs", CORNERS) for name in "ab"}
    matching = match_samples(read_workspace(saved(tmp_path / "w.wsp", text)), sources)
    assert [members(matching.gates[n], sources[n])[0]["g"] for n in "ab"] == [[0, 2], [0, 2, 4]]
    assert matching.groups == {"a": ("All Samples",), "b": ("All Samples", "Moved")}


def test_a_slash_in_a_channels_name_is_mapped_forwards_only(tmp_path):
    events = {"530/30-A": [1, 9], "CD4_A": [9, 1], "CD8/A": [1, 1], "CD8_A": [9, 9]}
    gates = [population(name, box((name, 5, None))) for name in ("530_30-A", "CD4/A", "CD8_A")]
    found, bound = run(tmp_path, *gates, events=events)
    assert found == {"530_30-A": [1], "CD8_A": [0, 1]}
    assert bound.skipped == ("The gate CD4/A is skipped: the sample has no channel CD4/A.",)


def test_a_gate_is_its_path_and_names_are_never_patterns(tmp_path):
    found, bound = run(
        tmp_path,
        population("CD3+", LEFT, population("a.*", LOW)),
        population("CD3", box(("X", 100, None)), population("a.*", LOW)),
        population("CD4/CD8", LOW),
        boolean("AndNode", "both", "CD4/CD8", "CD3+/a.*"),
    )
    assert (found["CD3+/a.*"], found["CD3/a.*"], found["both"]) == ([0], [1], [0])
    assert ("CD4/CD8",) in [gate.path for gate in bound.gates]


def test_siblings_of_one_name_are_told_apart(tmp_path):
    found, bound = run(tmp_path, population("g", LEFT), population("g", LOW))
    assert found == {"g": [0, 2], "g (2)": [0, 1]}
    assert "Two gates are called g" in bound.notes[0]


SPILL = spillover_matrix("XY", "XY", [[1, 0], [0.5, 1]])
SPILLED = {"X": [100, 100], "Y": [0, 160]}  # compensated X: 100 and 20


def test_only_prefixed_dimensions_are_compensated(tmp_path):
    gates = [population(name, box((name, 50, None))) for name in ("X", "Comp-X")]
    other = {"$SPILLOVER": "2,X,Y,1,0,0.01,1"}
    found, bound = run(tmp_path, *gates, events=SPILLED, extra=SPILL, file_keywords=other)
    assert found == {"X": [0, 1], "Comp-X": [0]}
    assert bound.skipped == ()


def test_the_matrix_names_its_own_prefix_and_suffix(tmp_path):
    matrix = spillover_matrix("XY", "XY", [[1, 0], [0.5, 1]], prefix="[", suffix="]")
    gate = population("g", box(("[X]", 50, None)))
    assert run(tmp_path, gate, events=SPILLED, extra=matrix)[0] == {"g": [0]}


def test_without_a_matrix_in_the_workspace_the_files_own_is_used(tmp_path):
    gate, own = population("g", box(("Comp-X", 50, None))), {"$SPILLOVER": "2,X,Y,1,0,0.5,1"}
    assert run(tmp_path, gate, events=SPILLED, file_keywords=own)[0] == {"g": [0]}


@pytest.mark.parametrize("keywords", [{"$PAR": "2", "$P1N": "Comp-X", "$P2N": "Comp-Y"}, {}])
def test_a_file_exported_compensated_is_not_compensated_again(tmp_path, keywords):
    events = {"Comp-X": SPILLED["X"], "Comp-Y": SPILLED["Y"]}
    gate = population("g", box(("Comp-X", 50, None)))
    assert run(tmp_path, gate, events=events, keywords=keywords)[0] == {"g": [0, 1]}


def test_a_spectral_matrix_is_unmixed_by_least_squares(tmp_path):
    rng = np.random.default_rng(0)
    spectra = np.array([[1, 0.6, 0.1], [0.2, 1, 0.7]])
    raw = rng.uniform(0, 200, (300, 2)) @ spectra + rng.normal(0, 9, (300, 3))
    dyes = np.linalg.lstsq(spectra.T, raw.T)[0]
    matrix = spillover_matrix("XY", "XYZ", spectra, spectral=1, weightOptAlgorithmType="OLS")
    gate, events = population("g", box(("Comp-Y", 90, None))), dict(zip("XYZ", raw.T, strict=True))
    assert (
        run(tmp_path, gate, events=events, extra=matrix)[0]["g"]
        == np.flatnonzero(dyes[1] >= 90).tolist()
    )


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (spillover_matrix("XY", "XY", [[1, 1], [1, 1]]), "singular"),
        (spillover_matrix("XY", "XY", [[1, "n/a"], [0, 1]]), "not a number"),
        (spillover_matrix("XZ", "XZ", [[1, 0], [0.1, 1]]), "needs the channel Z"),
        (spillover_matrix("X", "XY", [[1, 0.5]], weightOptAlgorithmType="WLS"), "weights"),
    ],
)
def test_a_bad_matrix_costs_only_the_compensated_gates(tmp_path, matrix, cause):
    gates = population("raw", LEFT), population("compensated", box(("Comp-X", 50, None)))
    found, bound = run(tmp_path, *gates, extra=matrix)
    assert found == {"raw": [0, 2]}
    assert cause in bound.skipped[0] and "gate compensated is skipped" in bound.skipped[1]


def gated_as_stored(folder, text, channel, numbers, keywords):
    with (folder / "a.fcs").open("wb") as file:
        flowio.create_fcs(file, numbers, [channel], metadata_dict=keywords)
    source = open_fcs(folder / "a.fcs")[0]
    assert source.read(0, 1)[0, 0] != numbers[0]
    matching = match_samples(read_workspace(saved(folder / "w.wsp", text)), {"a": source})
    return members(matching.gates["a"], source)[0]


def test_a_time_gate_uses_the_workspaces_gain(tmp_path):
    clock = scale("Time", minRange=0, maxRange=100, gain=0.02)
    text = flowjo(sample(population("g", box(("Time", 15, 30))), scales=[clock]))
    # Ticks that are 5, 10 and 20 seconds by the file, and that FlowJo shows as 10, 20 and 40.
    found = gated_as_stored(tmp_path, text, "Time", [500, 1000, 2000], {"timestep": "0.01"})
    assert found == {"g": [1]}


def test_flowjo_10_ignores_the_files_gain(tmp_path):
    text = flowjo(sample(population("g", box(("X", 90, 110)))))
    assert gated_as_stored(tmp_path, text, "X", [25, 100, 400], {"p1g": "4"}) == {"g": [1]}


@pytest.mark.parametrize(
    ("gate", "tag", "reason"),
    [
        (box(("X", 9, None), ("Y", 9, 20), tag="CurlyQuad"), "Population", "curly quadrant"),
        ("", "ExternalPopNode", "plugin"),
        (LEFT, "HologramNode", "HologramNode"),
        ("<gating:SpiralGate/>", "Population", "SpiralGate"),
        ("", "Population", "no shape"),
        (polygon("X", "Y", [(1, 1), (2, 2)]), "Population", "fewer than three corners"),
        (polygon("X", "Y", [(1, 1), (2, "two"), (3, 9)]), "Population", "not a number"),
        pytest.param(
            polygon("X", "Y", [(1, 1)] * 10_001), "Population", "10,000 corners", id="huge"
        ),
        (ellipse("X", "Y", [(5, 5)] * 4), "Population", "no area"),
        (box(("Z", 1, 2)), "Population", "no channel Z"),
    ],
)
def test_an_odd_gate_costs_its_branch_and_is_reported(tmp_path, gate, tag, reason):
    odd = population("odd", gate, population("child", LOW), tag=tag)
    found, bound = run(
        tmp_path, odd, boolean("OrNode", "uses", "odd", "fine"), population("fine", LEFT)
    )
    assert found == {"fine": [0, 2]}
    assert bound.skipped[0].startswith("The gate odd is skipped, with the gate below it: ")
    assert reason in bound.skipped[0] and "gate uses is skipped" in bound.skipped[1]


def test_an_unknown_scale_spares_rectangles_but_not_polygons(tmp_path):
    gates = (
        population("box", LEFT),
        population("polygon", polygon("X", "Y", [(0, 0), (9, 0), (9, 9)])),
    )
    found, bound = run(tmp_path, *gates, scales=[scale("X", "miltenyi", maxRange=1000), scale("Y")])
    assert found == {"box": [0, 2]}
    assert "miltenyi" in bound.skipped[0]
