"""Damaged workspaces give a result or a refusal. GATESCOPE_FUZZ_ROUNDS asks for a longer run."""

import json
import os
import random
import re

import numpy as np
import pytest

from gatescope.core.cytometry.gating import bind
from gatescope.core.cytometry.regions import outline_vertices
from gatescope.core.editing.plots import drawn_region
from gatescope.core.errors import InputError
from gatescope.core.formats.workspace import match_samples, read_workspace
from support import workspaces as w

TRIANGLE = [(20, 20), (250, 20), (20, 250)]
EDGE = [(30, 30), (220, 220), (115, 135), (135, 115)]
KEYWORDS = {
    "$TOT": "50",
    "$PAR": "3",
    "$DATATYPE": "I",
    "$P1N": "X",
    "$P1E": "0,0",
    "$P1R": "256",
    "$P1G": "2",
}
KEYWORDS |= {"$P2N": "Y", "$P2E": "4,1", "$P2R": "1024", "$FIL": "a.fcs"}
POPULATIONS = [
    w.population(
        "a",
        w.polygon("Comp-X", "Comp-Y", TRIANGLE),
        w.population("b", w.ellipse("X", "Y", EDGE)),
        count=7,
    ),
    w.population("t", w.box(("Time", 1, 9), ("Y", 3, None), inside=0)),
    w.boolean("NotNode", "n", "a/b", gate=w.box(("X", 1, 2))),
    w.boolean("AndNode", "both", "n", "t"),
]
SCALES = [
    w.scale("Comp-X", "biex", maxRange=262144, neg=0, width=-10, pos=4.4),
    w.scale("Comp-Y", "logicle", T=1000, W=1, M=4, A=0),
    w.scale("X", "log", offset=1, decades=3),
    w.scale("Y", "fasinh", T=1000, M=3, A=1),
    w.scale("Time", minRange=0, maxRange=10, gain=0.1),
]
MATRIX = w.spillover_matrix("XY", "XY", [[1, 0.1], [0.5, 1]])
PLANE = w.dimension("A", scale="h", matrix="m") + w.dimension("Y", scale="l", matrix="FCS")
ROW = '<row><entry value="{}"/><entry value="{}"/></row>'
OVAL = (
    '<mean><coordinate value="1"/><coordinate value="2"/></mean><distanceSquare value="2"/>'
    f"<covarianceMatrix>{ROW.format(2, 1)}{ROW.format(1, 3)}</covarianceMatrix>"
)
HALF = (
    '<divider id="d"><new-dimension transformation-ref="r"/><value>5</value></divider>'
    '<Quadrant id="G_1_QQ.."><position divider_ref="d" location="6"/></Quadrant>'
)
DEFINITIONS = [
    w.transformation("h", "hyperlog", T=1000, W=1, M=4, A=0),
    w.transformation("l", "flog", T=1000, M=4),
    w.transformation(
        "r", "fratio", '<fcs-dimension name="X"/><fcs-dimension name="Y"/>', A=1, B=0, C=0
    ),
    w.spectrum_matrix("m", "AB", "XY", [[1, 0.1], [0.5, 1]]),
]
PLOT = json.dumps({"scale": {"x": {"min": 1, "max": 99}, "y": {"min": 1, "max": 99}}})
SEEDS = {
    "flowjo 10": w.flowjo(
        w.sample(*POPULATIONS, scales=SCALES, extra=MATRIX, keywords=KEYWORDS), groups={"G": [1]}
    ),
    "flowjo 7": w.flowjo(
        w.sample(*POPULATIONS, scales=[], extra=MATRIX, keywords=KEYWORDS), version=("1.6", "7.5.5")
    ),
    "flowjo 9": w.mac(
        w.mac_population(
            "a", "Polygon", "<X>", "Y", TRIANGLE, w.mac_population("b", "Ellipse", "X", "Y", EDGE)
        ),
        w.mac_population("r", "PolyRect", "X", "<Y>", EDGE),
        w.mac_boolean("c", "G0 & ! G1", "r", "/a/b"),
    ),
    "gating-ml": w.gatingml(
        *DEFINITIONS,
        w.element("PolygonGate", "p", PLANE, w.vertices(TRIANGLE)),
        w.element("EllipsoidGate", "e", PLANE, OVAL, parent="p"),
        w.element("QuadrantGate", "q", HALF, parent="e"),
        w.element("BooleanGate", "b", w.references("or", "e", "!p")),
    ),
    "cytobank": w.gatingml(
        *DEFINITIONS,
        w.element(
            "EllipsoidGate", "e", w.cytobank_info(name="E", gate_id=1, definition=PLOT), PLANE, OVAL
        ),
        w.element(
            "RectangleGate",
            "f",
            w.cytobank_info(gate_id=1, fcs_file_filename="a.fcs", definition=PLOT),
            PLANE,
        ),
        w.element("QuadrantGate", "q", w.cytobank_info(gate_id=2), HALF),
        w.element("BooleanGate", "b", w.cytobank_info(name="B"), w.references("and", "e", "e")),
    ),
    "floreada": w.gatingml(
        '<custom-info><workspace><fcsfile name="a.fcs" hash="1" hash-type="xxh64" pipelines="All">'
        '<gate id="p" name="P"><gate id="G_1_QQ.." name="Q"/></gate>'
        "</fcsfile></workspace></custom-info>",
        *DEFINITIONS,
        w.element("PolygonGate", "p", PLANE, w.vertices(TRIANGLE)),
        w.element("QuadrantGate", "q", HALF),
    ),
    "diva": w.diva(
        w.diva_gate("P1", region="POLYGON", points=TRIANGLE, x=300),
        w.diva_gate("P1/P2", region="INTERVAL", points=[(1, 0), (3, 0)], x="log"),
        w.diva_gate("N", "NOT_Classifier", inputs=["P1"]),
        events=50,
        inverse=[[1, -0.1], [-0.2, 1]],
    ),
}
VALUES = "0 -1 1 2 0.5 -0.999 29 1e-29 1e29 1e-320 1e308 -1e308 inf -inf nan 1,5 ²".split(" ")  # noqa: SIM905
VALUES += ["", "9" * 30, "9" * 5000, "X", "a", "a/b", "/", "true", "Comp-", "[]", "{}"]
VALUE = re.compile(r'(?<==")[^"<>]*(?=")|(?<=>)[^<>]+(?=<)')
ELEMENT = re.compile(r"(?=(<[\w:-]+[^<>]*/>|<([\w:-]+)[^<>]*>.*?</\2>))")
ATTRIBUTE = re.compile(r' [\w:-]+="[^"]*"')


def mutated(text, rng):
    """Mostly still XML, so that the damage reaches the readers."""
    choice = rng.random()
    if choice < 0.05:
        at = rng.randrange(len(text) + 1)
        return text[:at] + chr(rng.randrange(256)) + text[at + rng.choice([0, 1, 30, 9999]) :]
    pattern, group = (
        (VALUE, 0) if choice < 0.65 else (ATTRIBUTE, 0) if choice < 0.75 else (ELEMENT, 1)
    )
    spans = [found.span(group) for found in pattern.finditer(text)] or [(0, 0)]
    (start, stop), other = rng.choice(spans), text[slice(*rng.choice(spans))]
    options = {
        VALUE: [other, *rng.choices(VALUES, k=4)],
        ATTRIBUTE: [""],
        ELEMENT: ["", "", other, text[start:stop] * 2],
    }
    return text[:start] + rng.choice(options[pattern]) + text[stop:]


def exercise(path, source):
    """Read, match, bind, apply and draw; the number of gates that got through."""
    applied, events = 0, source.read(0, source.n_events)
    for gates in match_samples(read_workspace(path), {"a": source}).gates.values():
        bound = bind(gates, source)
        assert len(bound.gates) == len(gates.gates) or bound.skipped
        applied += len(bound.apply(events))
        for region in filter(None, (drawn_region(gate.shape) for gate in bound.gates)):
            assert not np.isnan(outline_vertices(region)).any()
    return applied


@pytest.mark.parametrize("kind", SEEDS)
def test_damage_gives_a_result_or_a_refusal(tmp_path, kind):
    values = np.random.default_rng(0).uniform(-20, 300, (3, 50))
    values[:, :4] = [0, np.nan, np.inf, -3e38]
    columns = dict(zip(["X", "Y", "Time"], values, strict=True))
    source = w.fcs(tmp_path / "a.fcs", columns, {"$SPILLOVER": "2,X,Y,1,0,0.5,1"})
    assert exercise(w.saved(tmp_path / "w.xml", SEEDS[kind]), source) >= 2
    rounds, survivors = int(os.environ.get("GATESCOPE_FUZZ_ROUNDS", "120")), 0
    for seed in range(rounds):
        rng, text = random.Random(seed), SEEDS[kind]
        for _ in range(rng.choice([1, 1, 2, 4])):
            text = mutated(text, rng)
        try:
            survivors += exercise(w.saved(tmp_path / "w.xml", text), source) > 0
        except InputError as refusal:
            assert refusal.source.endswith("w.xml") and refusal.remedy
    assert survivors > rounds / 3
