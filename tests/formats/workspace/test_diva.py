"""FACSDiva experiments, on small files."""

import numpy as np
from flowutils.transforms import logicle_inverse

from gatescope.core.formats.workspace import read_workspace
from support.workspaces import diva, diva_gate, gated

CORNERS = {"X": [2e4, 2e5, 2e4, 2e5], "Y": [2e4, 2e4, 2e5, 2e5]}
LEFT = diva_gate("P1", region="INTERVAL", points=[(1e4, 7), (1e5, 7)], count=2)


def test_regions_and_their_combinations(tmp_path):
    text = diva(
        diva_gate("P1/P3", region="POLYGON", points=[(0, 0), (2e5, 0), (0, 2e5)]),
        LEFT,
        diva_gate("P2", region="RECTANGLE", points=[(-9, -9), (3e5, -9), (3e5, 1e5), (-9, 1e5)]),
        diva_gate("and", "AND_Classifier", inputs=["P1", "P2"]),
        diva_gate("or", "OR_Classifier", inputs=["P1", "P2"]),
        diva_gate("not", "NOT_Classifier", inputs=["P1"]),
        diva_gate("rest", "RestOf_Classifier", inputs=["P1", "P2"]),
        diva_gate("$14", "Composite_Classifier", region="BINNER", points=[(1, 1)]),
        diva_gate("odd", "Spiral_Classifier"),
        events=4,
    )
    found, bound = gated(tmp_path, text, CORNERS)
    assert found == {
        "P1": [0, 2], "P1/P3": [0], "P2": [0, 1], "and": [0], "or": [0, 1, 2], "not": [1, 3],
        "rest": [3],
    }  # fmt: skip
    assert bound.gates[0].stored_count == 2
    assert len(bound.skipped) == 1 and "Spiral_Classifier" in bound.skipped[0]
    assert read_workspace(tmp_path / "gates.xml").groups == {"Blood": ("0",)}


def test_log_and_biexponential_coordinates(tmp_path):
    width = (4.5 - np.log10(262144 / 300)) / 2
    x = logicle_inverse(np.array([[0.09], [0.11], [0.49], [0.51]]), [0], t=262144, w=width, m=4.5)
    text = diva(
        diva_gate("biex", region="INTERVAL", points=[(409.6, 0), (2048, 0)], x=300),
        diva_gate("log", region="INTERVAL", points=[(2, 0), (4, 0)], x="log"),
    )
    found, _ = gated(tmp_path, text, {"X": x[:, 0], "Y": [0] * 4})
    assert found == {"biex": [1, 2], "log": [2, 3]}


def test_the_tubes_inverted_matrix_wins_over_the_files(tmp_path):
    text = diva(LEFT, inverse=[[1, -0.75], [0, 1]])
    assert gated(tmp_path, text, CORNERS, {"SPILL": "2,X,Y,1,0,0.01,1"})[0] == {"P1": [3]}


def test_a_tube_without_gates_takes_the_global_worksheets_but_not_its_counts(tmp_path):
    found, bound = gated(tmp_path, diva(LEFT, events=4, on_worksheet=True), CORNERS)
    assert found == {"P1": [0, 2]} and bound.gates[0].stored_count is None
