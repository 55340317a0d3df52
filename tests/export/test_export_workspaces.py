"""The gates as they stand go back to FlowJo, and out as Gating-ML."""

import shutil
from copy import deepcopy
from dataclasses import replace

import flowkit
import numpy as np
import pytest
from lxml import etree

from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.cleaning.stretches import remove_stretch
from gatescope.core.cytometry.gates import Gate, GateSet
from gatescope.core.cytometry.shapes import Axis, Ellipsoid, Member, Not, Polygon, Rectangle
from gatescope.core.cytometry.transforms import Arcsinh
from gatescope.core.editing import decisions as editing
from gatescope.core.editing.edited import gate_changes
from gatescope.core.export.files import export
from gatescope.core.formats.fcs import open_fcs
from gatescope.core.formats.workspace import read_templates, read_workspace
from gatescope.core.formats.workspace.flowjo_writer import FlowJoDocument
from gatescope.core.formats.workspace.writing import GatedSample, with_paths
from support import workspaces as w
from support.flowjo_forms import check_gate, check_structure, parameter_scales, plain
from support.studies import write_labels, write_study

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
EVENTS = 3000
LAYOUT = '<LayoutEditor><Layout name="Figure 1">text &amp; more</Layout></LayoutEditor>'


def decide(study, make, *arguments, **options):
    cohort = study._cohort()
    cohort.decisions.record([make(cohort, *arguments, **options)])


def events_of(study):
    """{(sample, path): rows}."""
    gating, found = study._cohort().gating, {}
    for name, summary in gating.summaries.items():
        strata = gating.first_pass(name).load_strata()
        members = summary.members[strata] & (strata >= 0)[:, None]
        for path, column in zip(summary.paths, members.T, strict=True):
            found[name, "/".join(path)] = np.flatnonzero(column).tolist()
    return found


def read_back(folder, path):
    return Study.open(folder, workspace=path, store=path.with_suffix(".store"))


def by_flowkit(path, folder):
    peer = flowkit.Workspace(str(path), fcs_samples=str(folder))
    peer.analyze_samples(use_mp=False)
    return {
        (name[:-4], "/".join((*above[1:], gate))): np.flatnonzero(
            peer.get_gate_membership(name, gate, above)
        ).tolist()
        for name in peer.get_sample_ids()
        for gate, above in peer.get_gate_ids(name)
    }


def canonical(node):
    return etree.tostring(node, method="c14n", with_comments=False)


def population(path, sample, name):
    return etree.parse(path).find(
        f".//SampleNode[@name='{sample}.fcs']//Subpopulations/*[@name='{name}']"
    )


@pytest.fixture
def folder(tmp_path):
    """Samples a and b, gated in FlowJo with a group's gates, and c, which the workspace lacks."""
    folder, rng = tmp_path / "study", np.random.default_rng(0)
    for name in "abc":
        columns = {channel: rng.uniform(0, 1000, EVENTS) for channel in ("CD3", "CD4", "CD8")}
        columns |= {"Time": np.arange(EVENTS) // 2} if name != "b" else {}
        w.fcs(folder / f"{name}.fcs", columns, {"$FIL": f"{name}.fcs"})
    bright = w.box(("CD4", 500, 900))
    gates = [
        w.population(
            "T",
            w.box(("CD3", 300, 900)),
            w.population("CD4", bright, count=7),
            w.population("CD8", w.box(("CD8", 600, 950)), count=7),
            w.boolean("NotNode", "CD4-", "T/CD4", gate=bright),
            count=7,
        ),
        w.population("Other", w.box(("CD3", 10, 300)), count=7),
    ]
    scales = [w.scale(name, minRange=0, maxRange=1024) for name in ("CD3", "CD4", "CD8")]
    samples = [w.sample(*gates, scales=scales, name=f"{n}.fcs", identifier=ord(n)) for n in "ab"]
    text = w.flowjo(*samples, groups={"All Samples": [97, 98]}, extra=LAYOUT)
    tree = etree.fromstring(text.encode())
    tree.find(".//GroupNode").append(deepcopy(tree.find(".//Subpopulations")))
    for number, gate in enumerate(tree.iter("Gate")):
        gate.set(f"{{{w.STANDARD}/gating}}id", f"ID{number}")
    for node in tree.iterfind(".//Subpopulations/*"):
        node.set("owningGroup", "All Samples")
    (folder / "own.wsp").write_bytes(etree.tostring(tree))
    return folder


def moved(study, sample, gate, low):
    shape = study._cohort().gating.gates_of(sample)[gate].shape
    return Rectangle.in_units(shape.axes, [low], [900])


def test_an_edit_changes_that_gate_and_the_counts_below_it_and_nothing_else(folder, tmp_path):
    study, original = Study.open(folder), folder / "own.wsp"
    before = original.read_bytes()
    decide(study, editing.set_shape, "a", "T", moved(study, "a", "T", 450))
    (path,) = study.export("flowjo", tmp_path / "out.wsp")
    assert original.read_bytes() == before
    old, new, ours = by_flowkit(original, folder), by_flowkit(path, folder), events_of(study)
    assert new == ours
    below = {("a", gate) for gate in ("T", "T/CD4", "T/CD8", "T/CD4-")}
    assert {key for key in old if old[key] != new[key]} == below
    for _, gate in below:
        node = population(path, "a", gate.split("/")[-1])
        assert int(node.get("count")) == len(ours["a", gate])
        assert node.get("owningGroup") == ("" if gate == "T" else "All Samples")
    for part in (".//LayoutEditor", ".//Sample[2]//Gate", ".//Sample[1]/Transformations"):
        assert canonical(etree.parse(path).find(part)) == canonical(
            etree.parse(original).find(part)
        )
    assert population(path, "a", "Other").get("count") == "7"


def test_drawn_renamed_deleted_and_automatic_gates_and_an_added_sample(folder, tmp_path):
    study = Study.open(folder)
    x, y = (Axis(name, Arcsinh(150)) for name in ("CD4", "CD8"))
    wedge = Polygon.in_units(x, y, [(100, 100), (900, 150), (500, 950)])
    oval = Ellipsoid((Axis("CD4"), Axis("CD8")), (500, 400), ((9e4, 2e4), (2e4, 4e4)))
    decide(study, editing.draw_gate, "a", ("T", "Wedge"), wedge)
    decide(study, editing.draw_gate, "a", ("T", "Wedge", "Rim"), Not(oval))
    decide(study, editing.set_shape, "a", "T/CD4", moved(study, "a", "T/CD4", 650))
    decide(study, editing.rename_gate, "a", "T/CD4", "Helper <T>")
    decide(study, editing.delete_gate, "a", "Other")
    decide(study, editing.delete_gate, "b", "T/CD4")
    decide(study, editing.set_shape, "c", "T", moved(study, "b", "T", 200), origin="automatic")
    decide(study, editing.draw_gate, "c", ("Not T",), Not(Member(("T",))))
    ours = events_of(study)
    assert len(ours) == 11 and min(map(len, ours.values())) > 100
    for kind in ("flowjo", "gatingml"):
        (path,) = study.export(kind, tmp_path / f"{kind}.xml")
        back = events_of(read_back(folder, path))
        assert {key for key in back if "(part" not in key[1]} == ours.keys()
        for key, rows in ours.items():
            assert len(np.setxor1d(back[key], rows)) <= 0.005 * EVENTS * ("Wedge" in key[1]), key
    path = tmp_path / "flowjo.xml"
    tree, peer = etree.parse(path), by_flowkit(path, folder)
    assert peer.keys() == ours.keys()
    assert all(len(np.setxor1d(peer[key], ours[key])) <= 0.03 * len(ours[key]) for key in ours)
    check_structure(tree.getroot())
    for gate in tree.iterfind(".//*[@owningGroup='']/Gate/*"):
        check_gate(gate)
    assert len(tree.findall(".//GroupNode[@name='All Samples']//SampleRef")) == 3
    assert tree.xpath(".//DataSet/@uri") == [f"file:{folder.as_posix()}/{n}.fcs" for n in "abc"]
    negated = population(path, "a", "CD4-").find(".//{*}dimension")
    assert float(negated.values()[0]) == 650
    changes = {(one.sample, one.name): one.changes for one in gate_changes(study._cohort())}
    assert changes == {
        ("a", "T/Helper <T>"): ("moved", "renamed"),
        ("a", "T/Wedge"): ("drawn",),
        ("a", "T/Wedge/Rim"): ("drawn",),
        ("a", "Other"): ("deleted",),
        ("b", "T/CD4"): ("deleted",),
        ("c", "T"): ("automatic",),
        ("c", "Not T"): ("drawn",),
    }


def test_a_gate_without_a_shape_is_listed_as_left_out_of_the_own_workspace(folder, tmp_path):
    study = Study.open(folder)
    decide(study, editing.set_events, "a", "Other", np.arange(EVENTS) < 50)
    for kind in ("flowjo", "gatingml"):
        done = export(study._cohort(), kind, tmp_path / f"{kind}.xml")
        (note,) = (note for note in done.notes if note.level == "skipped")
        assert note.subjects == ("a",) and note.text.startswith("Other is left out")
    with pytest.raises(InputError, match="Other is left out"):
        Study.open(folder, strict=True).export("flowjo", tmp_path / "strict.wsp")


def test_labels_become_gates_on_a_channel_of_copied_files(tmp_path):
    truth = write_study(tmp_path / "study", samples=2)
    nested = np.char.add("/", truth["S2"][1]).astype(object)
    nested[(nested == "/T") & (np.arange(600) > 200)] = "/T/bright"
    nested[nested == "/ungated"] = "ungated"
    write_labels(tmp_path / "study" / "S2.labels.csv", nested)
    study = Study.open(tmp_path / "study")
    path, *copies = study.export("flowjo", tmp_path / "out" / "labels.wsp")
    assert [copy.name for copy in copies] == ["S1.fcs", "S2.fcs"]
    peer = flowkit.Workspace(str(path), find_fcs_files_from_wsp=True)
    peer.analyze_samples(use_mp=False)
    for gate in ("T", "B", "NK"):
        for name, (_, labels) in truth.items():
            found = peer.get_gate_membership(f"{name}.fcs", gate)
            np.testing.assert_array_equal(found, labels == gate)
    np.testing.assert_array_equal(
        peer.get_gate_membership("S2.fcs", "bright"), nested == "/T/bright"
    )
    with pytest.raises(CannotAnswer, match="with a shape"):
        study.export("gatingml", tmp_path / "out" / "gates.xml")


def group_gates(path):
    """{path: the lower bound of its first axis}."""
    (group,) = read_templates(path)
    bounds = {
        "/".join(g.path): g.shape for g in group.gates.gates if isinstance(g.shape, Rectangle)
    }
    return {name: round(1024 * shape.low[0]) for name, shape in bounds.items()}


def test_a_group_follows_the_changes_that_all_its_samples_share(folder, tmp_path):
    study = Study.open(folder)
    for sample, low in (("a", 400), ("b", 450)):
        decide(study, editing.set_shape, sample, "T", moved(study, sample, "T", low))
        decide(study, editing.set_shape, sample, "T/CD4", moved(study, sample, "T/CD4", 650))
        decide(study, editing.draw_gate, sample, ("T", "New"), moved(study, sample, "T", 700))
        decide(study, editing.delete_gate, sample, "T/CD8")
        decide(study, editing.rename_gate, sample, "T", "T cells")
    decide(study, editing.delete_gate, "a", "Other")
    (path,) = study.export("flowjo", tmp_path / "out.wsp")
    assert group_gates(path) == {
        "T cells": 300,
        "T cells/CD4": 650,
        "T cells/New": 700,
        "Other": 10,
    }
    owners = [
        population(path, "a", n).get("owningGroup") for n in ("T cells", "CD4", "CD4-", "New")
    ]
    assert owners == ["", "All Samples", "All Samples", "All Samples"]
    check_structure(etree.parse(path).getroot())
    assert by_flowkit(path, folder) == events_of(study)


def test_a_gate_goes_to_its_new_parent_with_its_branch(folder, tmp_path):
    source = open_fcs(folder / "a.fcs")[0]
    imported = read_workspace(folder / "own.wsp").samples[0].gates
    t, cd4, _, negated, other = (
        replace(g, imported_path=g.path, stored_count=None) for g in imported.gates
    )
    top = Gate(("Top",), Rectangle.in_units(t.shape.axes, [100], [800]))
    places = {t.path: ("Top", "T"), cd4.path: ("Top", "T", "CD4"), negated.path: ("Top", "CD4-")}
    gates = GateSet((*with_paths([t, cd4, negated], places.get), top, other))
    document = FlowJoDocument(folder / "own.wsp")
    assert not document.change_sample(0, imported, GatedSample(source, gates))
    (path := tmp_path / "out.wsp").write_bytes(document.content())
    check_structure(etree.parse(path).getroot())
    peer = {
        gate: rows for (sample, gate), rows in by_flowkit(path, folder).items() if sample == "a"
    }
    assert peer == w.members(gates, source)[0]
    assert population(path, "a", "CD4").get("count") == "-1"


@pytest.mark.parametrize(
    "stretches", [[(0, 999)], [(500, 999)], [(0, 99), (500, 999), (2000, 2099)]]
)
def test_removed_stretches_go_out_as_time_gates_at_the_top(folder, tmp_path, stretches):
    study = Study.open(folder)
    for first, last in stretches:
        remove_stretch(study._cohort(), "a", first, last)
    (path,) = study.export("flowjo", tmp_path / "out.wsp")
    check_structure(etree.parse(path).getroot())
    assert group_gates(path) == group_gates(folder / "own.wsp")
    top = "/".join(["Steady run", "Steady run (2)", "Steady run (3)"][: len(stretches)])
    ours = {(s, f"{top}/{g}" if s == "a" else g): rows for (s, g), rows in events_of(study).items()}
    ours["a", top] = [n for n in range(EVENTS) if not any(a <= n <= b for a, b in stretches)]
    assert ours.items() <= by_flowkit(path, folder).items()
    for gate in (gate for sample, gate in ours if sample == "a"):
        assert int(population(path, "a", gate.split("/")[-1]).get("count")) == len(ours["a", gate])
    (path,) = study.export("gatingml", tmp_path / "out.xml")
    back = events_of(read_back(folder, path))
    assert ours.items() <= back.items()


def test_a_time_gate_is_in_seconds(public_data, tmp_path):
    folder = public_data / "workspaces" / "flowsom"
    study = Study.open(folder, workspace="gating.wsp", store=tmp_path / "store")
    remove_stretch(study._cohort(), "68983", 5000, 8999)
    (path,) = study.export("flowjo", tmp_path / "out.wsp")
    gate = population(path, "68983", "Steady run").find("Gate/*")
    check_gate(gate)
    events = flowkit.Sample(str(folder / "68983.fcs"))
    seconds = events.get_events("raw")[[5000, 8999], events.time_index]
    ends = [float(plain(gate[0])[key]) for key in ("min", "max")]
    # FlowJo has its own length of a tick, from the times at which the run began and ended.
    tick = float(etree.parse(path).find(".//Transformations/*").get("gain"))
    np.testing.assert_allclose(ends, seconds * tick / float(events.metadata["timestep"]), rtol=1e-3)


def test_a_file_without_a_clock_goes_out_as_a_copy_that_lacks_the_stretch(folder, tmp_path):
    study = Study.open(folder)
    remove_stretch(study._cohort(), "b", 0, 999)
    path, copy = study.export("flowjo", tmp_path / "out.wsp")
    peer = flowkit.Workspace(str(path), find_fcs_files_from_wsp=True)
    peer.analyze_samples(use_mp=False)
    rows = np.flatnonzero(peer.get_gate_membership("b.fcs", "CD4")) + 1000
    assert copy.name == "b.fcs" and rows.tolist() == events_of(study)["b", "T/CD4"]
    assert int(population(path, "b", "CD4").get("count")) == len(rows)
    with pytest.raises(InputError, match="clock cannot tell"):
        Study.open(folder, strict=True).export("gatingml", tmp_path / "out.xml")


def test_removed_events_stay_out_of_labels_that_are_read_back(folder, tmp_path):
    study = Study.open(folder)
    remove_stretch(study._cohort(), "a", 500, 999)
    study.export("labels", tmp_path / "labels")
    labels = (tmp_path / "labels" / "a.labels.csv").read_text().split("\n")[1:-1]
    assert [n for n, label in enumerate(labels) if label == "(removed)"] == list(range(500, 1000))
    (again := tmp_path / "again").mkdir()
    shutil.copy(folder / "a.fcs", again)
    shutil.copy(tmp_path / "labels" / "a.labels.csv", again)
    back = Study.open(again)
    table = back.gates().set_index("population")
    other = len(events_of(study)["a", "Other"])
    assert table.at["Other", "percent_of_total"] == pytest.approx(100 * other / (EVENTS - 500))
    assert "(removed)" not in table.index
    assert open_fcs(back.export("fcs", tmp_path / "fcs")[0])[0].n_events == EVENTS - 500


def test_differences_are_told_as_other_programs_will_find_them(public_data, tmp_path):
    folder = public_data / "workspaces" / "rglab"
    study = Study.open(folder, workspace="A2004Analysis.xml", store=tmp_path / "store")
    done = export(study._cohort(), "flowjo", tmp_path / "out.wsp")
    ours, back = events_of(study), events_of(read_back(folder, done.files[0]))
    moved = {key: len(np.setxor1d(rows, back[key])) for key, rows in ours.items()}
    notable = {
        key[1].split("/")[-1] for key, n in moved.items() if n >= max(10, len(ours[key]) / 95)
    }
    warned = " ".join(note.text for note in done.notes if note.level == "warning")
    assert notable and all(f"{name} by about" in warned for name in notable)


def test_a_download_holds_no_hidden_file(tmp_path):
    write_study(tmp_path, samples=2)
    cohort = Study.open(tmp_path)._cohort()
    scratch = cohort.data.snapshot.store.folder / "scratch"
    export(cohort, "flowjo", scratch / "one" / "out.wsp", portable=True)
    export(cohort, "labels", scratch / "other")
    assert len(list(scratch.rglob("*.*"))) == 6 and not list(scratch.rglob(".*"))


def test_only_an_untouched_export_is_replaced_and_none_is_read_as_input(folder, tmp_path):
    study = Study.open(folder)
    shutil.copy(folder / "own.wsp", tmp_path / "theirs.wsp")
    for path in (folder / "own.wsp", tmp_path / "theirs.wsp", tmp_path):
        with pytest.raises(InputError):
            study.export("flowjo", path)
    for _ in range(2):
        study.export("flowjo", folder / "mended.wsp")
        assert len(study.export("gatingml", folder / "each")) == 2
    assert {s.gates.origin for s in study._cohort().data.samples.values() if s.gates} == {"own.wsp"}
    with pytest.raises(InputError, match="never changed"):
        read_back(folder, folder / "mended.wsp").export("flowjo", folder / "mended.wsp")


@pytest.mark.parametrize("kind", ["flowjo", "gatingml"])
def test_the_samples_of_every_panel_go_out(public_data, tmp_path, kind):
    folder = public_data / "workspaces" / "labkey"
    study = Study.open(folder, workspace="advanced-v9.7.2.xml", store=tmp_path / "store")
    (path,) = study.export(kind, tmp_path / "out.xml")
    ours, back = study.gates()["count"], read_back(folder, path).gates()
    back = back["count"][~back["population"].str.contains("(part", regex=False)]
    assert len(ours) > 150
    np.testing.assert_allclose(sorted(back), sorted(ours), rtol=0.03, atol=2)  # on FlowJo 10's grid


def test_another_matrix_is_written_with_the_counts_that_it_gives(public_data, tmp_path):
    folder = public_data / "workspaces" / "flowsom"
    study = Study.open(folder, workspace="gating.wsp", store=tmp_path / "store")
    cohort, before = study._cohort(), events_of(study)
    sample = cohort.data.samples["68983"]
    weaker = (np.array(sample.compensation.matrix) + np.eye(len(sample.compensation.matrix))) / 2
    matrix = replace(sample.compensation, matrix=tuple(map(tuple, weaker.tolist())))
    gates = replace(sample.gates, gate_set=replace(sample.gates.gate_set, compensation=matrix))
    sample = replace(sample, compensation=matrix, gates=gates, matrix_source="a table")
    other = cohort.with_data(replace(cohort.data, samples={"68983": sample}))
    back = read_back(folder, export(other, "flowjo", tmp_path / "out.wsp").files[0])
    table = back.gates()
    assert (
        list(table["count"])
        == list(table["stored_count"])
        == list(other.gating.counts("68983").values())
    )
    assert events_of(back) != before
    root = etree.parse(tmp_path / "out.wsp")
    own = root.find("SampleList/Sample/{*}spilloverMatrix")
    _, listed = root.find("Matrices")
    assert canonical(listed) == canonical(own)
    assert plain(own)["id"] in root.xpath(".//TransformStore/MatrixID/@matrixId")
    assert {f"Comp-{name}" for name in matrix.outputs} <= parameter_scales(own.getparent()).keys()


def test_each_of_several_workspaces_gets_its_copy(folder, tmp_path):
    second = w.sample(w.population("T", w.box(("CD3", 1, 500))), name="c.fcs")
    w.saved(folder / "second.wsp", w.flowjo(second))
    files = Study.open(folder).export("flowjo", tmp_path / "out.wsp")
    names = {path.name: [one.name for one in read_workspace(path).samples] for path in files}
    assert names == {"out.wsp": ["a.fcs", "b.fcs"], "out-second.wsp": ["c.fcs"]}


def test_flowkit_finds_only_the_edit_in_a_workspace_that_flowjo_wrote(public_data, tmp_path):
    folder = public_data / "workspaces" / "flowsom"
    study = Study.open(folder, workspace="gating.wsp", store=tmp_path / "store")
    gates = study._cohort().gating.gates_of("68983")
    name = next(g for g in gates if isinstance(gates[g].shape, Polygon) and g.count("/") > 1)
    shape = gates[name].shape
    shifted = replace(shape, vertices=tuple((x, y + 0.1) for x, y in shape.vertices))
    decide(study, editing.set_shape, "68983", name, shifted)
    (path,) = study.export("flowjo", tmp_path / "out.wsp")
    ours = events_of(study)
    assert events_of(read_back(folder, path)) == ours
    old, new = by_flowkit(folder / "gating.wsp", folder), by_flowkit(path, folder)
    changed = {gate for _, gate in old if old[_, gate] != new[_, gate]}
    assert name in changed and all(gate.startswith(name) for gate in changed)
    key = "68983", name  # FlowKit does not bin, so events on the outline may fall either way.
    assert len(np.setxor1d(new[key], ours[key])) < len(np.setxor1d(old[key], ours[key])) / 10
