"""What is written is read back alike, here and by FlowKit."""

import numpy as np
import pytest

from gatescope.core.cytometry.compensation import from_spillover
from gatescope.core.cytometry.gates import Gate, GateSet
from gatescope.core.cytometry.shapes import (
    AllOf,
    AnyOf,
    Axis,
    Ellipsoid,
    Member,
    Not,
    Polygon,
    Ratio,
    Rectangle,
)
from gatescope.core.cytometry.transforms import Arcsinh, Biex, Linear, Log, Logicle
from gatescope.core.formats.workspace import match_samples, read_workspace
from gatescope.core.formats.workspace.flowjo_writer import write_flowjo
from gatescope.core.formats.workspace.writing import GatedSample
from support.workspaces import fcs, members

SIZE = Axis("FSC-A", Linear(0, 262144))


@pytest.fixture
def source(tmp_path):
    rng = np.random.default_rng(0)
    columns = {"FSC-A": rng.uniform(1e4, 2.5e5, 5000)}
    columns |= {name: 10 ** rng.uniform(2, 5, 5000) for name in ("FITC-A", "PE-A")}
    return fcs(tmp_path / "day 1" / "tube 1.fcs", columns, {"$FIL": "tube 1.fcs"})


def gate_set(transform):
    x, y = (Axis(name, transform, compensation=True) for name in ("FITC-A", "PE-A"))
    cells, bright, wedge = ("Cells",), ("Cells", "Bright"), ("Cells", "Wedge")
    gates = (
        Gate(cells, Rectangle.in_units([SIZE], [4e4], [np.inf]), 12),
        Gate(bright, Rectangle.in_units([x, y], [900, 500], [7e4, np.inf])),
        Gate(wedge, Polygon.in_units(x, y, [(200, 200), (8e4, 300), (6e4, 7e4)], bins=256)),
        Gate(
            ("Cells", "Oval"), Ellipsoid((SIZE, y), (0.5, 0.7), ((0.06, 0.01), (0.01, 0.02)), 256)
        ),
        Gate(("Cells", "Dim"), Not(Rectangle.in_units([x], [900], [np.inf]))),
        Gate(("Cells", "Both"), AllOf((Member(bright), Member(wedge)))),
        Gate(("Cells", "Either"), AnyOf((Member(bright), Member(wedge)))),
        Gate(("Cells", "No wedge"), Not(Member(wedge))),
    )
    return GateSet(gates, from_spillover(["FITC-A", "PE-A"], [[1, 0.2], [0.03, 1]], "test"))


SCALES = [
    Biex(width=-100),
    Logicle(262144, 0.8, 4.5),
    Arcsinh.from_decades(262144, 4, 0.5),
    Log(262144, 5),
]


@pytest.mark.parametrize("transform", SCALES)
def test_round_trip(tmp_path, source, transform):
    gates = gate_set(transform)
    write_flowjo(tmp_path / "w.wsp", [GatedSample(source, gates, ("Patients",))])
    matching = match_samples(read_workspace(tmp_path / "w.wsp"), {"tube 1": source})
    found, bound = members(matching.gates["tube 1"], source)
    assert found == members(gates, source)[0]
    assert matching.groups == {"tube 1": ("All Samples", "Patients")}
    assert bound.gates[0].stored_count == 12
    assert matching.notes == bound.notes == bound.skipped == ()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("transform", SCALES[:3])
def test_flowkit_finds_the_files_and_the_same_events(tmp_path, source, transform):
    import flowkit

    gates = gate_set(transform)
    write_flowjo(tmp_path / "w.wsp", [GatedSample(source, gates)])
    peer = flowkit.Workspace(str(tmp_path / "w.wsp"), find_fcs_files_from_wsp=True)
    peer.analyze_samples(use_mp=False)
    for path, rows in members(gates, source)[0].items():
        theirs = np.flatnonzero(peer.get_gate_membership("tube 1.fcs", path.split("/")[-1]))
        # FlowKit does not bin, so events on a polygon's outline may fall either way.
        allowed = 0 if path.endswith(("Cells", "Bright", "Dim")) else 0.05 * len(rows)
        assert len(rows) > 300 and len(np.setxor1d(rows, theirs)) <= allowed, path


def test_a_polygon_on_flowjos_grid_keeps_its_corners_at_the_edge_of_the_plot(tmp_path, source):
    x, y = (Axis(name, Biex()) for name in ("FITC-A", "PE-A"))
    corners = ((0.0, 0.0), (1.0, 0.25), (0.5, 1.0))
    gates = GateSet((Gate(("g",), Polygon((x, y), corners, 256)),))
    write_flowjo(tmp_path / "w.wsp", [GatedSample(source, gates)])
    (gate,) = read_workspace(tmp_path / "w.wsp").samples[0].gates.gates
    np.testing.assert_allclose(gate.shape.vertices, corners, atol=1e-6)


def test_gates_that_flowjo_cannot_hold_are_refused(tmp_path, source):
    axis = Axis("PE-A", ratio=Ratio("FITC-A"))
    gates = GateSet((Gate(("g",), Rectangle((axis,), (0,), (1,))),))
    with pytest.raises(ValueError, match="cannot hold g: it is drawn on a ratio"):
        write_flowjo(tmp_path / "w.wsp", [GatedSample(source, gates)])
