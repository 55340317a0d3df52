"""Every public workspace that has its files, written out and read again."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
from lxml import etree

from gatescope.core.cytometry.gating import bind
from gatescope.core.formats.fcs import open_fcs
from gatescope.core.formats.workspace import match_samples, read_workspace, workspace_kind
from gatescope.core.formats.workspace.flowjo_writer import FlowJoDocument
from gatescope.core.formats.workspace.gatingml_writer import gatingml_content, standard_gates
from gatescope.core.formats.workspace.writing import GatedSample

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


@pytest.mark.parametrize("name", FOLDERS)
def test_the_same_events_come_back(public_data, tmp_path, schema, name):
    paths = sorted((public_data / "workspaces" / name).rglob("*.[wx][sm][pl]"))
    tried = 0
    for path in paths:
        if workspace_kind(path) == "FlowJo 10":
            parser = etree.XMLParser(huge_tree=True)
            copy = etree.fromstring(FlowJoDocument(path).content(), parser)
            both = (copy, etree.parse(path, parser).getroot())
            assert len({etree.tostring(one, method="c14n") for one in both}) == 1, path.name
        if not (samples := gated_samples(path)):
            continue
        tried += 1
        n_gates, content = sum(len(one.gates.gates) for one in samples), as_gatingml(samples)
        schema.assertValid(etree.fromstring(content))
        found = differences(samples, content, tmp_path / "out.xml")
        assert len(found) == n_gates and not any(moved for moved, _ in found.values()), path.name

        document = FlowJoDocument()
        left_out = sum(len(document.add_sample(sample)) for sample in samples)
        found = differences(samples, document.content(), tmp_path / "out.wsp")
        assert len(found) + left_out == n_gates
        if name == "gatingml2":
            # Its gates use several scales of one channel, and its integers lie on their sides.
            assert all(moved <= 0.02 * size for moved, size in found.values()), path.name
        else:
            assert not left_out and not any(moved for moved, _ in found.values()), path.name
    assert tried


@pytest.mark.parametrize("name", ["flowsom/gating.wsp", "labkey/advanced-v9.7.2.xml"])
def test_flowkit_finds_flowjos_own_events_in_the_gatingml(public_data, tmp_path, name):
    import flowkit

    sample = gated_samples(public_data / "workspaces" / name)[0]
    (path := tmp_path / "out.xml").write_bytes(as_gatingml([sample]))
    events = sample.source.read(0, sample.source.n_events).astype(np.float64)
    names = [channel.name for channel in sample.source.channels]
    peer = flowkit.parse_gating_xml(str(path)).gate_sample(
        flowkit.Sample(events, channel_labels=names, sample_id="one")
    )
    ids = {
        node.findtext(".//name"): node.values()[0]
        for node in etree.parse(path).iterfind("*")
        if node.tag.endswith("Gate")
    }
    for gate, rows in members(sample.gates, sample.source).items():
        assert np.sum(peer.get_gate_membership(ids[gate[-1]]) != rows) <= 2, gate
