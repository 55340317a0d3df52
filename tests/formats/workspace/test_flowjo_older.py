"""FlowJo 7 for Windows, and FlowJo 8 and 9 for the Mac."""

import pytest

from gatescope.core.formats.workspace import workspace_kind
from support.workspaces import (
    boolean,
    box,
    flowjo,
    gated,
    mac,
    mac_boolean,
    mac_population,
    polygon,
    population,
    sample,
    spillover_matrix,
)

# X is linear up to 256. Y is log-amplified, from 1 to 10,000.
KEYWORDS = {"$P1N": "X", "$P1E": "0,0", "$P1R": "256", "$P2N": "Y", "$P2E": "4,0", "$P2R": "1024"}
# The first event is under the diagonal only where Y is logarithmic; the second on neither scale.
EVENTS = {"X": [128, 128], "Y": [60, 160]}
TRIANGLE = [(0, 1), (256, 1), (256, 10000)]


def test_flowjo_7_2_has_its_own_elements_and_takes_scales_from_keywords(tmp_path):
    plane = '<Axis dimension="y" name="Y"/><Axis dimension="x" name="X"/>'
    corners = "".join(f'<Point x="{x}" y="{y}"/>' for x, y in TRIANGLE)
    edge = "".join(
        f'<Point x="{x}" y="{y}"/>' for x, y in [(90, 141), (160, 141), (125, 131), (125, 151)]
    )
    side = '<RangeGate min="100" max="200"><Axis dimension="x" name="Y"/></RangeGate>'
    shapes = {
        "polygon": f"<PolygonGate>{plane}{corners}</PolygonGate>",
        "ellipse": f"<EllipseGate>{plane}<EdgePoints>{edge}</EdgePoints></EllipseGate>",
        "range": side,
        "outside": f'<RectangleGate eventsInside="0">{side}</RectangleGate>',
    }
    gates = [f'<Population name="{name}">{shape}</Population>' for name, shape in shapes.items()]
    text = flowjo(sample(*gates, scales=[], keywords=KEYWORDS), version=("1.5", "Version 7.2.5"))
    assert gated(tmp_path, text, EVENTS)[0] == {
        "polygon": [0],
        "ellipse": [1],
        "range": [1],
        "outside": [0],
    }
    assert workspace_kind(tmp_path / "gates.xml") == "FlowJo 7"


def test_flowjo_7_5_never_declares_its_prefixes_and_names_siblings_alone(tmp_path):
    below = [population("p", polygon("X", "Y", TRIANGLE)), boolean("NotNode", "rest", "p")]
    entry = sample(population("all", box(("X", 1, None)), *below), scales=[], keywords=KEYWORDS)
    text = flowjo(entry, version=("1.6", "7.5.5"), namespaces="")
    assert gated(tmp_path, text, EVENTS)[0] == {"all": [0, 1], "all/p": [0], "all/rest": [1]}


def test_flowjo_7_6_keeps_matrices_and_biexponentials_in_its_editor(tmp_path):
    editor = (
        f"<CompensationEditor><Compensation>{spillover_matrix('XY', 'XY', [[1, 0], [0.5, 1]])}"
        '<logicle parameter="Comp-X" T="4.5" w="0" m="-100"/><Samples><Sample sampleID="1"/>'
        "</Samples></Compensation></CompensationEditor>"
    )
    keywords = KEYWORDS | {"$P1R": "262144"}
    entry = sample(population("g", box(("Comp-X", 70, None))), scales=[], keywords=keywords)
    found, bound = gated(tmp_path, flowjo(entry, version=("1.61", "7.6.5"), extra=editor), EVENTS)
    assert found == {"g": [0]}
    assert bound.gates[0].shape.axes[0].transform.width == -100


def test_each_kind_of_gate_from_the_mac(tmp_path):
    inner = [
        mac_population("low", "Range", "Y", None, [(0, 3), (100, 3)]),
        mac_boolean("high", "! G0", "/low"),
    ]
    text = mac(
        mac_population(
            "left", "PolyRect", "X", "Y", [(0, 0), (0, 256), (99, 256), (99, 0)], *inner
        ),
        mac_population("outside", "Polygon", "X", "Y", [(20, 20), (250, 20), (20, 250)], negated=1),
        mac_population(
            "ellipse", "Ellipse", "X", "Y", [(30, 30), (220, 220), (115, 135), (135, 115)]
        ),
        mac_boolean("and not", "G1 & ! G0", "left", "ellipse"),
        mac_boolean("or", "G0 | G1", "/left/high", "outside"),
    )
    found, _ = gated(tmp_path, text, {"X": [50, 200, 50, 200], "Y": [50, 50, 200, 200]})
    assert found == {
        "left": [0, 2], "left/low": [0], "left/high": [2], "outside": [3], "ellipse": [0, 3],
        "and not": [3], "or": [2, 3],
    }  # fmt: skip
    assert workspace_kind(tmp_path / "gates.xml") == "FlowJo 8 or 9"


def test_the_macs_compensated_axes_use_their_calibration_table(tmp_path):
    # On the table of squares the diagonal passes through (64, 128); on a linear axis it would not.
    text = mac(mac_population("g", "Polygon", "<X>", "Y", [(0, 0), (225, 0), (225, 240)]))
    events = {"X": [64 + 60, 64 + 68], "Y": [120, 136]}
    assert gated(tmp_path, text, events)[0] == {"g": [0]}


@pytest.mark.parametrize("formula", ["(G0 | G0", "G0 G0", "!" * 999 + "G0", "G7", "", "G0 +"])
def test_a_formula_that_is_malformed_is_skipped(tmp_path, formula):
    text = mac(
        mac_population("a", "Range", "X", None, [(0, 0), (200, 0)]), mac_boolean("b", formula, "a")
    )
    found, bound = gated(tmp_path, text, EVENTS)
    assert list(found) == ["a"] and "formula" in bound.skipped[0]
