"""Gating-ML 2.0 and its dialects, on small files."""

import json

import numpy as np
import pytest

from gatescope.core.formats.workspace import match_samples, read_workspace
from gatescope.core.formats.workspace.gatingml_dialects import header_hash
from support.workspaces import (
    box,
    cytobank_info,
    dimension,
    element,
    fcs,
    gated,
    gatingml,
    members,
    references,
    saved,
    spectrum_matrix,
    transformation,
)

CORNERS = {"X": [1, 9, 1, 9], "Y": [1, 1, 9, 9]}
LEFT, LOW = dimension("X", None, 5), dimension("Y", None, 5)


def quadrants(*identifiers):
    """The right and the left half."""
    divider = '<gating:divider gating:id="d"><data-type:fcs-dimension data-type:name="X"/>'
    divider += "<gating:value>5</gating:value></gating:divider>"
    positions = (
        f'<gating:position gating:divider_ref="d" gating:location="{at}"/>' for at in (6, 4)
    )
    return divider + "".join(
        element("Quadrant", *pair) for pair in zip(identifiers, positions, strict=True)
    )


def test_paths_follow_parents_and_use_the_names_that_people_gave(tmp_path):
    name = "<data-type:custom_info><name>Low cells</name></data-type:custom_info>"
    text = gatingml(
        element("RectangleGate", "g2", name, LOW, parent="right"),
        element("QuadrantGate", "q", quadrants("right", "left")),
        element("BooleanGate", "rest", references("and", "!g2", "!left")),
    )
    found, _ = gated(tmp_path, text, CORNERS)
    assert found == {"right": [1, 3], "right/Low cells": [1], "left": [0, 2], "rest": [3]}


def test_ratios_scales_and_matrices(tmp_path):
    channels = "".join(f'<data-type:fcs-dimension data-type:name="{name}"/>' for name in "XY")
    ratio = '<gating:dimension gating:min="3">'
    ratio += '<data-type:new-dimension data-type:transformation-ref="r"/></gating:dimension>'
    text = gatingml(
        transformation("r", "fratio", channels, A=1, B=0, C=0),
        transformation("log", "flog", T=100, M=2),
        spectrum_matrix("m", ["FITC", "PE"], "XY", [[1, 0], [0.5, 1]]),
        element("RectangleGate", "ratio", ratio),
        element("RectangleGate", "scaled", dimension("Y", 0.4, 0.5, scale="log")),
        element("RectangleGate", "own", dimension("FITC", 0, 5, matrix="m")),
        element("RectangleGate", "file", dimension("X", None, -5, matrix="FCS")),
    )
    found, _ = gated(tmp_path, text, CORNERS, {"$SPILLOVER": "2,X,Y,1,0,1,1"})
    assert found == {"ratio": [1], "scaled": [2, 3], "own": [0, 3], "file": [2]}


def test_a_sole_matrix_becomes_the_samples_own(tmp_path):
    matrix = spectrum_matrix("m", ["FITC", "PE"], "XY", [[1, 0], [0.5, 1]])
    text = gatingml(matrix, element("RectangleGate", "g", dimension("FITC", 0, 5, matrix="m")))
    gates = read_workspace(saved(tmp_path / "g.xml", text)).template
    assert gates.compensation.apply(np.array([[9.0, 4.0]]), "XY").tolist() == [[7, 4]]


def test_a_file_without_samples_covers_each_sample_that_has_its_channels(tmp_path):
    workspace = read_workspace(
        saved(tmp_path / "g.xml", gatingml(element("RectangleGate", "g", LEFT)))
    )
    sources = {"a": fcs(tmp_path / "a.fcs", CORNERS), "b": fcs(tmp_path / "b.fcs", {"Z": [1]})}
    matching = match_samples(workspace, sources)
    assert list(matching.gates) == ["a"] and matching.notes == ("g.xml has no gates for b.",)


@pytest.mark.parametrize(
    "odd",
    [
        element("RectangleGate", "odd", LOW, parent="nowhere"),
        element("RectangleGate", "odd", LOW, parent="odd"),
        element("BooleanGate", "odd", references("not", "odd")),
        element("BooleanGate", "odd", references("or", "fine", "nowhere")),
        element("RectangleGate", "odd", dimension("X", 1, scale="nowhere")),
        element("RectangleGate", "odd", dimension("X", 1, matrix="nowhere")),
        element("DecisionTreeGate", "odd"),
    ],
)
def test_an_odd_gate_is_reported_and_spares_the_rest(tmp_path, odd):
    found, bound = gated(tmp_path, gatingml(odd, element("RectangleGate", "fine", LEFT)), CORNERS)
    assert found == {"fine": [0, 2]}
    assert len(bound.skipped) == 1 and bound.skipped[0].startswith("The gate odd is skipped")


def test_flowjos_export_is_in_instrument_units_and_says_what_it_lacks(tmp_path):
    gate = box(("Comp-X", 3, 1000)).replace("eventsInside", 'gating:id="ID1" eventsInside')
    found, bound = gated(tmp_path, gatingml(gate), CORNERS, {"$SPILLOVER": "2,X,Y,1,0,1,1"})
    assert found == {"ID1": [1]} and "use the .wsp file" in bound.notes[0]


def cytobank_population(name, *gates):
    return element(
        "BooleanGate", f"GateSet_{name}", cytobank_info(name=name), references("and", *gates)
    )


def test_cytobanks_hierarchy_names_edges_and_tailored_gates(tmp_path):
    plot = json.dumps({"scale": {"min": 2, "max": 100}})
    text = gatingml(
        element(
            "RectangleGate",
            "G1",
            cytobank_info(name="g", gate_id=1, definition=plot),
            dimension("Y", 2, 5),
        ),
        element(
            "RectangleGate",
            "G1b",
            cytobank_info(name="g", gate_id=1, fcs_file_filename="b.fcs"),
            dimension("Y", 5, 50),
        ),
        element(
            "QuadrantGate",
            "G2",
            cytobank_info(name="q", gate_id=2),
            quadrants("G_3_UmlnaHQ.", "G_4_TGVmdA.."),
        ),
        cytobank_population("Right of live", "G_3_UmlnaHQ.", "G1"),
        cytobank_population("Live", "G1", "G1"),
        cytobank_population("Other", "G1", "!G_3_UmlnaHQ."),
    )
    sources = {name: fcs(tmp_path / f"{name}.fcs", CORNERS) for name in "ab"}
    matching = match_samples(read_workspace(saved(tmp_path / "g.xml", text)), sources)
    a, b = (members(matching.gates[name], sources[name])[0] for name in "ab")
    assert a == {"Live": [0, 1], "Live/Right of live": [1], "Live/Other": [0], "Left": [0, 2]}
    assert b == {"Live": [2, 3], "Live/Right of live": [3], "Live/Other": [2], "Left": [0, 2]}


def test_floreada_tells_files_of_one_name_apart_by_their_hash(tmp_path):
    sources = {
        name: fcs(tmp_path / f"{name}.fcs", CORNERS, {"$FIL": "tube.fcs", "$SRC": name})
        for name in "ab"
    }
    files = "".join(
        '<floreada:fcsfile name="tube.fcs" hash-type="xxh64" '
        f'hash="{header_hash(sources[name].path)}">'
        f'<floreada:gate id="{outer}" name="Cells"><floreada:gate id="{inner}" name="Half"/>'
        "</floreada:gate></floreada:fcsfile>"
        for name, outer, inner in (("b", "G1", "G3"), ("a", "G2", "G4"))
    )
    text = gatingml(
        f"<data-type:custom-info><floreada:workspace>{files}</floreada:workspace></data-type:custom-info>",
        element("RectangleGate", "G1", LOW),
        element("RectangleGate", "G2", dimension("Y", 5)),
        element("QuadrantGate", "Q", quadrants("G3", "G4")),
    )
    matching = match_samples(read_workspace(saved(tmp_path / "g.xml", text)), sources)
    assert members(matching.gates["a"], sources["a"])[0] == {"Cells": [2, 3], "Cells/Half": [2]}
    assert members(matching.gates["b"], sources["b"])[0] == {"Cells": [0, 1], "Cells/Half": [1]}
