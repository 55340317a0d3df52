"""Workspaces that FlowJo, Diva, Floreada and Cytobank saved, and the Gating-ML compliance suite."""

import csv
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from gatescope.core.cytometry.gating import bind
from gatescope.core.cytometry.shapes import Polygon
from gatescope.core.formats.fcs import open_fcs
from gatescope.core.formats.workspace import match_samples, read_workspace


@pytest.fixture(scope="module")
def folder(public_data):
    return public_data / "workspaces"


def load(path):
    sources = {file.name: open_fcs(file)[0] for file in sorted(path.parent.glob("*.fcs"))}
    return sources, match_samples(read_workspace(path), sources)


def counted(gate_set, source):
    """{path: (our count, the stored one)}."""
    bound = bind(gate_set, source)
    assert bound.skipped == ()
    totals = bound.apply(source.read(0, source.n_events)).sum(axis=1).tolist()
    return {"/".join(g.path): (n, g.stored_count) for g, n in zip(bound.gates, totals, strict=True)}


def counts(path):
    sources, matching = load(path)
    return {
        (name, gate): pair
        for name, gate_set in matching.gates.items()
        for gate, pair in counted(gate_set, sources[name]).items()
    }


def beyond_tolerance(pairs):
    known = {key: pair for key, pair in pairs.items() if pair[1] is not None}
    return [
        key for key, (ours, stored) in known.items() if abs(ours - stored) > max(3, 0.02 * stored)
    ]


@pytest.mark.parametrize(
    ("name", "gates"), [("infants/FlowJoWSP_OpenedCopy.wsp", 114), ("flowsom/gating.wsp", 15)]
)
def test_flowjo_10_counts_are_exact(folder, name, gates):
    path = folder / name
    with (path.parent / "flowjo_counts.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["workspace"] == path.name]
    listed = {(row["fcs_file"], row["population"]): (int(row["count"]),) * 2 for row in rows}
    assert len(listed) == gates and counts(path) == listed


def test_flowsom_agrees_with_its_labels_event_by_event(folder):
    sources, matching = load(folder / "flowsom/gating.wsp")
    bound = bind(matching.gates["68983.fcs"], source := sources["68983.fcs"])
    inside = dict(
        zip(
            (gate.path[-1] for gate in bound.gates),
            bound.apply(source.read(0, source.n_events)),
            strict=True,
        )
    )
    labels = np.char.strip(
        (folder / "flowsom/gatingResult.csv").read_text(encoding="utf-8").splitlines(), '"'
    )
    # The labels were made in R, which does not bin polygons.
    for name in ("B cells", "CD4 T cells", "CD8 T cells", "gd T cells", "NK cells", "NK T cells"):
        assert (inside[name] != (labels == name)).sum() <= 0.01 * inside[name].sum() + 1, name


@pytest.mark.parametrize(
    "name",
    [
        "simple_diamond_example/simple_diamond_example_quad_gate.wsp",
        "simple_diamond_example/test_data_diamond_asinh_rect.wsp",
        "simple_diamond_example/test_data_diamond_asinh_rect2.wsp",
        "simple_diamond_example/test_data_diamond_biex_rect.wsp",
        "simple_line_example/single_ellipse_51_events.wsp",
    ],
)
def test_small_geometric_cases_are_exact(folder, name):
    ours, stored = zip(*counts(folder / "flowkit" / name).values(), strict=True)
    assert ours == stored


def test_every_gate_of_the_eight_colour_workspaces_is_read(folder):
    with (folder / "flowkit/flowjo_counts.csv").open(encoding="utf-8") as file:
        listed = {
            (row["workspace"], row["sample"], row["population"]) for row in csv.DictReader(file)
        }
    found = set()
    for path in (folder / "flowkit").glob("*/*.wsp"):
        for sample in read_workspace(path).samples:
            assert sample.gates.skipped == ()
            found |= {(path.name, sample.name, "/".join(gate.path)) for gate in sample.gates.gates}
    assert len(listed) > 200 and listed <= found


@pytest.mark.parametrize(
    "version",
    [
        "7.2.5.wsp",
        "7.5.5.wsp",
        "7.6.3.wsp",
        "7.6.5.wsp",
        "8.5.3.xml",
        "9.6.4.xml",
        "9.7.2.xml",
        "10.0.5.wsp",
        "10.0.7.wsp",
        "10.0.8.wsp",
    ],
)
def test_labkey_counts_are_within_tolerance(folder, version):
    pairs = counts(folder / f"labkey/advanced-v{version}")
    assert sum(stored is not None for _, stored in pairs.values()) >= 164
    assert beyond_tolerance(pairs) == []


def test_labkey_flowjo_10_misplaces_the_older_scatter_gates_and_the_user_is_told(folder):
    """FlowJo 10 takes linear forward scatter to be logarithmic, so few lymphocytes are left."""
    key = ("931115-B02- Sample 01.fcs", "Lymphocytes")
    assert counts(folder / "labkey/advanced-v7.6.5.wsp")[key][0] > 7000
    assert counts(folder / "labkey/advanced-v10.0.8.wsp")[key] == (70, 70)
    _, matching = load(folder / "labkey/advanced-v10.0.8.wsp")
    assert "takes the linear channel ForSc to be logarithmic" in matching.gates[key[0]].notes[0]


def test_labkey_10_0_6_stores_counts_that_were_never_recalculated(folder):
    """They cannot be right: four donors have the same count in each gate of a group."""
    stored = Counter(
        (gate, count)
        for (_, gate), (_, count) in counts(folder / "labkey/advanced-v10.0.6.wsp").items()
    )
    assert sum(times for times in stored.values() if times >= 4) >= 160
    # The gates are those of the next version, whose counts are matched.
    ours, later = (counts(folder / f"labkey/advanced-v{v}.wsp") for v in ("10.0.6", "10.0.7"))
    assert beyond_tolerance({key: (ours[key][0], later[key][1]) for key in later}) == []


@pytest.mark.parametrize("version", ["10.2", "10.4", "10.8"])
def test_labkey_from_10_2_stores_the_counts_of_other_files(folder, version):
    """FlowJo 10.2 linked the samples to each other's files, and later versions kept its counts."""
    links = {
        s.id: s.location.rpartition("/")[2]
        for s in read_workspace(folder / "labkey/advanced-v10.2.wsp").samples
    }
    path = folder / f"labkey/advanced-v{version}.wsp"
    sources, matching = load(path)
    for sample in read_workspace(path).samples:
        assert beyond_tolerance(counted(sample.gates, sources[links[sample.id]])) == []
        assert matching.gates[sample.name] == sample.gates  # Each file still gets its own gates.
    assert sum("may be another file's" in note for note in matching.notes) >= 14


def test_rglab_flowjo_9_differs_only_below_a_magnetic_gate(folder):
    """FlowJo moves a magnetic gate for each sample, and saves it unmoved.

    Both samples hold the same corners. The move is not stored; one of two of the plot's 256
    channels to the right and one down brings the whole branch within tolerance.
    """
    sources, matching = load(folder / "rglab/A2004Analysis.xml")
    [(name, gate_set)] = matching.gates.items()
    pairs = counted(gate_set, sources[name])
    assert len(pairs) == 19
    assert beyond_tolerance(pairs) == ["Live/Monocytes/IL-12+", "Live/Monocytes/TNFa+"]
    assert any(note.startswith("Live/Monocytes is a magnetic gate") for note in gate_set.notes)

    both = read_workspace(folder / "rglab/A2004Analysis.xml").samples
    assert len({g.shape for s in both for g in s.gates.gates if g.path[-1] == "Monocytes"}) == 1

    def moved(gate):
        if gate.path != ("Live", "Monocytes"):
            return gate
        corners = tuple((x + 2 / 256, y - 1 / 256) for x, y in gate.shape.vertices)
        return replace(gate, shape=Polygon(gate.shape.axes, corners))

    shifted = replace(gate_set, gates=tuple(map(moved, gate_set.gates)))
    assert beyond_tolerance(counted(shifted, sources[name])) == []


def test_rglab_diva(folder):
    pairs = counts(folder / "rglab/diva/PE_2.xml")
    assert len(pairs) == 5 and max(abs(ours - stored) for ours, stored in pairs.values()) <= 3
    assert all(
        not tube.gates.skipped for tube in read_workspace(folder / "rglab/diva/PE_2.xml").samples
    )


def test_floreadas_two_exports_give_each_infant_the_same_events(folder):
    """Three files share each name, and their gates differ. The .wsp export has the files' paths."""
    ours = counts(folder / "infants/FloreadaWorkspace.xml")
    sources, matching = load(folder / "infants/FlowJoWSP_Unopened.wsp")
    assert len(ours) == 114
    for name, gate_set in matching.gates.items():
        unbinned = tuple(
            replace(gate, shape=replace(gate.shape, bins=None))
            if isinstance(gate.shape, Polygon)
            else gate
            for gate in gate_set.gates
        )
        for gate, (count, _) in counted(replace(gate_set, gates=unbinned), sources[name]).items():
            assert abs(ours[name, gate][0] - count) <= 1, (name, gate)


def test_cytobanks_populations(folder):
    gates = read_workspace(folder / "cytobank/logtGml.xml").template
    quadrants = [("cd3", f"tsub {corner}") for corner in ("UR", "UL", "LL", "LR")]
    assert [gate.path for gate in gates.gates] == [("cd3",), *quadrants] and gates.skipped == ()
    sides = [tuple(np.isinf(gate.shape.high)) for gate in gates.gates[1:]]
    assert sides == [(True, True), (False, True), (False, False), (True, False)]


# The suite shortens some ids in the names of its results, and two of its gates have names.
COMPLIANCE_NAMES = {
    "myPolygonGate": "Some Gate 1",
    "myEllipseGate": "Some gate 3",
    "myRect4LogicleArcSinHFCSComp": "myRectangleGate4LogicleArcSinHFCSCompensated",
    "myRect4bHyperlogArcSinHFCSComp": "myRectangleGate4bHyperlogArcSinHFCSCompensated",
    "myPolygonWithCustInvAlrSpil": "myPolygonGateWithCustomInvertedAlreadySpillover",
    "myPolygonWCustSpillAndArcSinH": "myPolygonGateWithCustomSpilloverAndArcSinH",
    "myPolygonWFCSSpillAndArcSinH": "myPolygonGateWithFCSSpilloverAndArcSinH",
    "myPolygonWithCustNonSqSpecMat": "myPolygonGateWithCustomNonSquareSpectrumMatrix",
    "myPolygonWCustNonSqSpecInvAlrd": (
        "myPolygonGateWithCustomNonSquareSpectrumMatrixInvertedAlready"
    ),
    "myPolygonWCustNonSqSpecArcSinH": "myPolygonGateWithCustomNonSquareSpectrumMatrixOnArcSinH",
}


@pytest.mark.parametrize(
    ("number", "file", "results"),
    [
        (1, "data1", 60),
        (2, "data2", 40),
        (3, "9399_1_3_NKR", 56),
        (4, "9399_1_3_NKR", 21),
        (5, "9399_1_3_NKR", 13),
    ],
)
def test_gatingml_compliance_event_by_event(folder, number, file, results):
    suite = folder / "gatingml2"
    source = open_fcs(suite / f"FCSFiles/{file}.fcs")[0]
    workspace = read_workspace(suite / f"Gating-MLFiles/gates{number}.xml")
    bound = bind(match_samples(workspace, {file: source}).gates[file], source)
    inside = dict(
        zip(
            (gate.path[-1] for gate in bound.gates),
            bound.apply(source.read(0, source.n_events)),
            strict=True,
        )
    )
    inside |= {f"Not_{name}": ~events for name, events in inside.items()}  # Set 5 lists two such.
    expected = sorted((suite / f"ExpectedResults/set_{number}").glob("Results_*.txt"))
    assert len(expected) == results and bound.skipped == ()
    for path in expected:
        name = path.stem.removeprefix("Results_")
        verdicts = np.frombuffer(path.read_bytes().translate(None, b"\r\n"), np.uint8) == ord("1")
        assert np.array_equal(inside[COMPLIANCE_NAMES.get(name, name)], verdicts), name
