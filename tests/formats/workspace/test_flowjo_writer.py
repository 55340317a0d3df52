"""What is written is read back alike, here and by FlowKit."""

from pathlib import PurePosixPath, PureWindowsPath

import numpy as np
import pytest
from lxml import etree

from gatescope.core.cytometry.compensation import from_spillover
from gatescope.core.cytometry.gates import Gate, GateSet
from gatescope.core.cytometry.quadrants import quadrants_at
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
from gatescope.core.formats.workspace.flowjo_writer import address, write_flowjo
from gatescope.core.formats.workspace.writing import GatedSample
from support.flowjo_forms import check_new_workspace, parameter_scales, plain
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
    for path, rows in members(gates, source)[0].items():
        # A biexponential stands in for the other scales, and has a grid of its own.
        exact = isinstance(transform, Biex | Log) or path.endswith(("Cells", "Bright", "Dim"))
        assert len(np.setxor1d(found[path], rows)) <= (0 if exact else 0.03 * len(rows)), path
    assert len(bound.gates[0].shape.axes) == 1
    check_new_workspace(etree.parse(tmp_path / "w.wsp").getroot())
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


def written(tmp_path, source, gates=(), matrix=None):
    write_flowjo(tmp_path / "w.wsp", [GatedSample(source, GateSet(tuple(gates), matrix))] * 2)
    check_new_workspace(root := etree.parse(tmp_path / "w.wsp").getroot())
    return root


def bounds(root, name):
    sides = root.find(f".//*[@name='{name}']/Gate/*")
    return [{key: round(float(at), 3) for key, at in plain(side).items()} for side in sides]


def test_only_the_parts_of_a_quadrant_have_open_sides(tmp_path, source):
    x, y = (Axis(name, Linear(0, 1e5)) for name in ("FITC-A", "PE-A"))
    gates = [Gate((signs,), shape) for signs, shape in quadrants_at(x, y, 0.25, 0.5).items()]
    gates += [Gate(("++", "corner"), gates[0].shape)]
    gates += [Gate(("range",), Not(Rectangle((x,), (0.25,), (np.inf,))))]
    root = written(tmp_path, source, gates)
    assert bounds(root, "-+") == [{"max": 25e3}, {"min": 5e4}]
    assert bounds(root, "corner") == [{"min": -1e9, "max": 25e3}, {"min": 5e4, "max": 1e9}]
    assert bounds(root, "range") == [{"min": 25e3, "max": 1e9}, {"min": -1e9, "max": 1e9}]
    assert root.find(".//*[@name='range']/Gate/*").get("eventsInside") == "0"


def test_an_ellipse_is_stored_in_pixels_and_a_not_node_as_flowjo_writes_it(tmp_path, source):
    root = written(tmp_path, source, (gates := gate_set(Biex())).gates, gates.compensation)
    ends = root.find(".//{*}edge").iter("{*}coordinate")
    pixels = np.reshape([float(plain(one)["value"]) for one in ends], (4, 2))
    np.testing.assert_allclose(pixels.mean(axis=0), [0.5 * 256, 0.7 * 256])
    assert [part.tag for part in root.find(".//NotNode")] == ["Graph", "Gate", "Dependents"]
    assert len(root.find("Matrices")) == 1


@pytest.mark.parametrize("matrix", [None, gate_set(Biex()).compensation])
def test_stains_are_on_biex_axes_with_or_without_a_matrix(tmp_path, source, matrix):
    raw = Gate(("g",), Rectangle((Axis("PE-A"),), (500,), (np.inf,)))
    scales = parameter_scales(written(tmp_path, source, [raw], matrix).find(".//Sample"))
    stains = ["FITC-A", "PE-A", *["Comp-FITC-A", "Comp-PE-A"] * bool(matrix)]
    assert scales == {"FSC-A": "linear"} | dict.fromkeys(stains, "biex")


def test_transformed_values_stay_on_linear_axes(tmp_path):
    values = np.random.default_rng(0).uniform(1, 5, 500)
    source = fcs(tmp_path / "a.fcs", {"CD3": values, "CD4": values})
    assert set(parameter_scales(written(tmp_path, source).find(".//Sample")).values()) == {"linear"}


def test_combinations_share_their_negations(tmp_path, source):
    gates = gate_set(Biex()).gates[:3]
    a, b = (Member(gate.path) for gate in gates[1:])
    pairs = {"+-": (a, Not(b)), "-+": (Not(a), b), "--": (Not(a), Not(b))}
    gates += tuple(Gate(("Cells", name), AllOf(pair)) for name, pair in pairs.items())
    names = written(tmp_path, source, gates).xpath("SampleList/Sample[1]//NotNode/@name")
    assert sorted(names) == ["not Bright (part 1)", "not Wedge (part 1)"]
    back = members(read_workspace(tmp_path / "w.wsp").samples[0].gates, source)[0]
    assert members(GateSet(gates), source)[0].items() <= back.items()


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"C:\My data\a.fcs"), "file:/C:/My%20data/a.fcs"),
        (PureWindowsPath(r"\\server\share\a.fcs"), "file://server/share/a.fcs"),
        (PurePosixPath("/data/é #1.fcs"), "file:/data/%C3%A9%20%231.fcs"),
    ],
)
def test_a_files_address(path, uri):
    assert address(path) == uri
