"""The forms that a written workspace must have, checked on its XML alone."""

from lxml import etree

NODES = ("GroupNode", "SampleNode", "Population", "AndNode", "OrNode", "NotNode")


def plain(node):
    """A node's attributes without their namespaces."""
    return {etree.QName(key).localname: value for key, value in node.items()}


def parameter_scales(sample):
    """{parameter: the kind of its scale}."""
    scales = sample.iterfind("Transformations/*")
    return {plain(one[0])["name"]: etree.QName(one).localname for one in scales}


def check_structure(root):
    """What holds of any export, also of the parts that FlowJo wrote."""
    for node in root.xpath("Groups//* | SampleList//*"):
        if node.tag in NODES:
            assert {"Axis", "GraphSettings", "GraphEnvironment"} <= {
                part.tag for part in node.find("Graph")
            }
    ids = [plain(gate)["id"] for gate in root.xpath("Groups//Gate | SampleList//Gate")]
    assert len(ids) == len(set(ids))
    for top in root.xpath("Groups/GroupNode | SampleList/Sample/SampleNode"):
        for gate in top.iter("Gate"):
            above = [plain(one)["id"] for one in gate.xpath("../../../Gate")]
            for one in (gate, *gate):
                assert "parent_id" not in plain(one) or [plain(one)["parent_id"]] == above
        paths = {
            "/".join([*node.xpath("ancestor::*[parent::Subpopulations]/@name"), node.get("name")])
            for node in top.iterfind(".//Subpopulations/*[@name]")
        }
        assert set(top.xpath(".//Dependent/@name")) <= paths
    assert not [key for node in root.iter("*") for key in node.attrib if "gatescope" in key]


def check_gate(gate):
    """What holds of the shape of a gate that was written here."""
    sides = [plain(one).keys() & {"min", "max"} for one in gate.iterfind("{*}dimension")]
    kind = etree.QName(gate).localname
    assert len(sides) == 2 and gate.get("eventsInside") in ("0", "1")
    assert ("quadId" in gate.attrib) == (kind == "PolygonGate")
    if kind == "RectangleGate":
        quadrant = len(gate.xpath("../../../*/Gate/*[not(*[count(@*) != 1])]")) > 2
        assert list(map(len, sides)) in ([[1, 1], [2, 2]] if quadrant else [[2, 2]])


def check_new_workspace(root):
    check_structure(root)
    for gate in root.iterfind("SampleList//Gate/*"):
        check_gate(gate)
    listed = [plain(one)["id"] for one in root.iterfind("Matrices/*")]
    assert sorted(listed) == sorted(
        {plain(one)["id"] for one in root.iterfind("SampleList/Sample/{*}spilloverMatrix")}
    )
    for sample in root.iterfind("SampleList/Sample"):
        scales = parameter_scales(sample)
        assert set(scales.values()) <= {"linear", "log", "biex"}
        assert {plain(one)["name"] for one in sample.iter("{*}fcs-dimension")} <= scales.keys()
