"""Recognising files, refusing them, and the limits on their XML."""

import zipfile

import pytest

from gatescope.core.errors import InputError
from gatescope.core.formats.workspace import document, read_workspace, workspace_kind
from support.workspaces import box, diva, flowjo, gatingml, mac, population, sample, saved

SOUND = flowjo(sample(population("CD8 µ", box(("X", 1, 2))), keywords={"$COM": "here"}))


def gate_names(path):
    return [gate.path[-1] for gate in read_workspace(path).samples[0].gates.gates]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (SOUND, "FlowJo 10"),
        (flowjo(version=("1.7", "10.0.5")), "FlowJo 10"),
        (flowjo(version=("1.61", "7.6.5")), "FlowJo 7"),
        (mac(), "FlowJo 8 or 9"),
        ("<!-- <Workspace> -->\n" + gatingml(), "Gating-ML"),
        (diva(), "FACSDiva"),
        ("<html><Workspace version='20.0'/></html>", None),
        ("sample,batch\n", None),
        ("", None),
    ],
)
def test_the_kind_comes_from_the_content(tmp_path, text, kind):
    assert workspace_kind(saved(tmp_path / "gates.txt", text)) == kind


def test_flowjo_11_is_named_with_a_way_out(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "study.flowjo", "w") as archive:
        archive.writestr("analyses/analysis.json", "{}")
    assert workspace_kind(path) == "FlowJo 11"
    with pytest.raises(InputError, match=r"study.flowjo: it is a FlowJo 11 .* export .*\.wsp"):
        read_workspace(path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("old.jo", "FlowJo\x00\x01", "save it as XML"),
        ("all.acs", "PK\x03\x04", "unpack"),
        ("g.xml", gatingml().replace("v2.0", "v1.5"), "only version 2.0"),
        ("t.wspt", flowjo(), "no samples"),
        ("cut.wsp", SOUND[:-40], "damaged or cut short"),
        ("notes.xml", "<notes/>", "not a FlowJo, Gating-ML or FACSDiva file"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_workspace(saved(tmp_path / name, text))


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_workspace(tmp_path / "gone.wsp")


@pytest.mark.parametrize(
    "data",
    [
        SOUND.encode("utf-8-sig"),
        SOUND.replace("UTF-8", "UTF-16").encode("utf-16"),
        SOUND.replace("UTF-8", "windows-1252").encode("cp1252"),
        SOUND.replace("here", "\x01 and &#x1f; and &#0;").encode(),
        b"\r\n" + SOUND.encode(),
    ],
)
def test_encodings_and_stray_characters(tmp_path, data):
    (tmp_path / "w.wsp").write_bytes(data)
    assert gate_names(tmp_path / "w.wsp") == ["CD8 µ"]


@pytest.mark.parametrize(
    "definition",
    [
        '[<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]',
        '[<!ENTITY b SYSTEM "other.txt">]',
        'SYSTEM "other.txt"',
    ],
)
def test_entities_are_never_expanded(tmp_path, definition):
    saved(tmp_path / "other.txt", "words")
    text = SOUND.replace("\n", f"<!DOCTYPE Workspace {definition}>").replace(
        "<Groups>", "<Groups>&b;"
    )
    with pytest.raises(InputError, match="defines entities or refers to another file"):
        read_workspace(saved(tmp_path / "w.wsp", text))


def test_a_hundred_levels_of_gates_are_read_and_endless_nesting_is_refused(tmp_path):
    def nested(levels):
        tree = ""
        for _ in range(levels):
            tree = population("g", box(("X", 1, 2)), tree)
        return saved(tmp_path / "w.wsp", flowjo(sample(tree)))

    assert len(gate_names(nested(100))) == 100
    with pytest.raises(InputError, match="nested more than 256 deep"):
        read_workspace(nested(200))


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MAX_BYTES", "the limit is"), ("MAX_ELEMENTS", "more than 10 XML elements")],
)
def test_size_limits(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(document, limit, 10)
    with pytest.raises(InputError, match=message):
        read_workspace(saved(tmp_path / "w.wsp", SOUND))


def test_bytes_that_break_the_declared_encoding_cost_only_themselves(tmp_path):
    (tmp_path / "w.wsp").write_bytes(SOUND.encode("cp1252"))
    assert gate_names(tmp_path / "w.wsp") == ["CD8 \ufffd"]
    assert "does not allow" in read_workspace(tmp_path / "w.wsp").notes[0]


def test_a_writer_finds_each_gates_element(tmp_path):
    tree = population("a", box(("X", 1, 2)), population("b &amp; c", box(("X", 1, 2))))
    text = flowjo(sample(tree)).replace("<Groups>", "<!-- x --><Graph><Axis/></Graph><Groups>")
    path = saved(tmp_path / "w.wsp", text)
    _, elements = document.read_whole_document(path)
    gates = read_workspace(path).samples[0].gates.gates
    found = [(elements[gate.element].tag, elements[gate.element].get("name")) for gate in gates]
    assert found == [("Population", gate.path[-1]) for gate in gates] and len(found) == 2
