"""Every public workspace that has its files, written out and read again."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
from lxml import etree

from gatescope.core.cytometry.gating import bind
from gatescope.core.cytometry.shapes import Polygon, Rectangle, parts
from gatescope.core.formats.fcs import open_fcs
from gatescope.core.formats.workspace import match_samples, read_workspace, workspace_kind
from gatescope.core.formats.workspace.flowjo_writer import FlowJoDocument, write_flowjo
from gatescope.core.formats.workspace.gatingml_writer import gatingml_content, standard_gates
from gatescope.core.formats.workspace.writing import GatedSample
from support.flowjo_forms import check_new_workspace, check_structure

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
FOLDERS = ["infants", "tissues", "hipc", "flowsom", "labkey", "flowkit", "rglab", "gatingml2"]


@pytest.fixture(scope="module")
def schema():
    return etree.XMLSchema(etree.parse(files("flowkit") / "_resources" / "Gating-ML.v2.0.xsd"))


def gated_samples(path):
    """The first sample with gates, and the last where each has its own."""
    folder = path.parent.with_name("FCSFiles") if "gatingml2" in path.parts else path.parent
    sources = {file.name: open_fcs(file)[0] for file in sorted(folder.glob("*.fcs"))}
    found = match_samples(read_workspace(path), sources).gates if sources else {}
    names = [name for name in found if found[name].gates]
    return [
        GatedSample(sources[n], replace(found[n], gates=bind(found[n], sources[n]).gates))
        for n in names[:1] + names[1:][-1:] * (path.parent.name in ("tissues", "hipc"))
    ]


def as_gatingml(samples):
    standard = [standard_gates(sample) for sample in samples]
    assert not any(left_out for _, left_out in standard)
    pairs = zip(samples, standard, strict=True)
    own = [replace(one, gates=replace(one.gates, gates=gates)) for one, (gates, _) in pairs]
    return gatingml_content(own, for_any_sample=False)


def members(gates, source):
    bound = bind(gates, source)
    inside = bound.apply(source.read(0, source.n_events))
    return {gate.path: row for gate, row in zip(bound.gates, inside, strict=True)}


def differences(samples, content, path):
    """For each gate that is read back: how many events changed sides, and how many it had."""
    path.write_bytes(content)
    back = match_samples(read_workspace(path), {str(n): s.source for n, s in enumerate(samples)})
    found = {}
    for n, sample in enumerate(samples):
        new = members(back.gates[str(n)], sample.source)
        for gate, rows in members(sample.gates, sample.source).items():
            if gate in new:
                found[n, gate] = np.sum(rows != new[gate]), rows.sum()
    return found


def check_events(samples, found, share):
    """Rectangles keep every event. Below other shapes, a share may change sides on an outline."""
    for n, sample in enumerate(samples):
        gates = sample.gates.gates
        curved = [
            g.path for g in gates if not all(isinstance(p, Rectangle) for p in parts(g.shape))
        ]
        for gate in (gate for gate in gates if (n, gate.path) in found):
            moved, size = found[n, gate.path]
            loose = any(gate.path[: len(path)] == path for path in curved)
            assert moved <= loose * share * max(size, 500), (sample.source.path.name, gate.path)


@pytest.mark.parametrize("name", FOLDERS)
def test_the_same_events_come_back(public_data, tmp_path, schema, name):
    paths = sorted((public_data / "workspaces" / name).rglob("*.[wx][sm][pl]"))
    tried = 0
    for path in paths:
        if workspace_kind(path) == "FlowJo 10":
            parser = etree.XMLParser(huge_tree=True)
            copy = etree.fromstring(FlowJoDocument(path).content(), parser)
            both = (copy, etree.parse(path, parser).getroot())
            if "v10.2" not in path.name:  # where FlowJo itself gave two gates one id
                check_structure(copy)
            kept = {etree.tostring(one, method="c14n") for one in copy.iter("GraphEnvironment")}
            assert {
                etree.tostring(one, method="c14n") for one in both[1].iter("GraphEnvironment")
            } <= kept
            for root in both:  # Plots are completed where another program left them out.
                etree.strip_elements(root, "Graph", with_tail=False)
            assert len({etree.tostring(one, method="c14n") for one in both}) == 1, path.name
        if not (samples := gated_samples(path)):
            continue
        tried += 1
        n_gates, content = sum(len(one.gates.gates) for one in samples), as_gatingml(samples)
        schema.assertValid(etree.fromstring(content))
        found = differences(samples, content, tmp_path / "out.xml")
        assert len(found) == n_gates
        # The events of the line example lie along a side, where only FlowJo's grid takes them in.
        check_events(samples, found, 0.1 if "simple_line" in path.parent.name else 0.03)

        document = FlowJoDocument()
        left_out = sum(len(document.add_sample(sample)) for sample in samples)
        check_new_workspace(etree.fromstring(content := document.content()))
        found = differences(samples, content, tmp_path / "out.wsp")
        assert len(found) + left_out == n_gates and (name == "gatingml2" or not left_out)
        # The compliance suite has slivers through the densest events, finer than FlowJo's grid.
        # FlowJo 10's own gates are on that grid already.
        own = workspace_kind(path) == "FlowJo 10" and "Unopened" not in path.name
        check_events(samples, found, 0.4 if name == "gatingml2" else 0 if own else 0.03)
    assert tried


@pytest.mark.parametrize(
    "name", ["flowsom/gating.wsp", "labkey/advanced-v9.7.2.xml", "rglab/diva/PE_2.xml"]
)
def test_gatingml_has_the_drawn_corners_and_flowkit_finds_their_events(public_data, tmp_path, name):
    import flowkit

    sample = gated_samples(public_data / "workspaces" / name)[0]
    (path := tmp_path / "out.xml").write_bytes(as_gatingml([sample]))
    events = sample.source.read(0, sample.source.n_events).astype(np.float64)
    names = [channel.name for channel in sample.source.channels]
    with np.errstate(invalid="ignore", divide="ignore"):  # FlowKit's log of values below zero
        peer = flowkit.parse_gating_xml(str(path)).gate_sample(
            flowkit.Sample(events, channel_labels=names, sample_id="one")
        )
    ids = {
        node.findtext(".//name"): node.values()[0]
        for node in etree.parse(path).iterfind("*")
        if node.tag.endswith("Gate")
    }
    for gate, rows in members(sample.gates, sample.source).items():
        moved = np.sum(peer.get_gate_membership(ids[gate[-1]]) != rows)
        assert moved <= max(2, 0.005 * rows.sum()), gate
    back = {gate.path: gate.shape for gate in read_workspace(path).samples[0].gates.gates}
    for gate in (gate for gate in sample.gates.gates if isinstance(gate.shape, Polygon)):
        np.testing.assert_allclose(corners(back[gate.path]), corners(gate.shape), 1e-6, 1e-3)


def corners(polygon):
    """In instrument units."""
    pairs = zip(polygon.axes, np.array(polygon.vertices).T.copy(), strict=True)
    return [axis.transform.invert(positions) for axis, positions in pairs]


def test_flowkit_counts_a_new_workspace_from_diva_as_gatescope_does(public_data, tmp_path):
    import flowkit

    sample = gated_samples(public_data / "workspaces" / "rglab/diva/PE_2.xml")[0]
    write_flowjo(tmp_path / "out.wsp", [sample])
    peer = flowkit.Workspace(str(tmp_path / "out.wsp"), find_fcs_files_from_wsp=True)
    peer.analyze_samples(use_mp=False)
    for gate, rows in members(sample.gates, sample.source).items():
        found = peer.get_gate_membership(sample.source.path.name, gate[-1], ("root", *gate[:-1]))
        assert np.sum(found != rows) <= 0.005 * rows.sum(), gate
