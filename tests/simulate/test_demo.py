import json

import flowio
import pytest

from gatescope.core.cytometry.gating import bind
from gatescope.core.errors import InputError
from gatescope.core.formats.fcs import acquired, open_fcs
from gatescope.core.formats.sheet import read_sheet
from gatescope.core.formats.workspace import match_samples, read_workspace
from gatescope.core.simulate.demo import WORKSPACE, write_demo
from support.fcs_files import data_set


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("demo"), samples=6, events=4000)


def truth_of(folder):
    return json.loads((folder / "truth.json").read_text(encoding="utf-8"))


def test_the_workspace_gives_its_stored_counts_and_the_truth(demo):
    sources = {path.stem: open_fcs(path)[0] for path in demo.glob("*.fcs")}
    gates, truth = match_samples(read_workspace(demo / WORKSPACE), sources).gates, truth_of(demo)
    assert sorted(sources.keys() - gates.keys()) == truth["ungated"] == ["U01", "U02", "U03"]
    misplaced = {(fault["sample"], fault["population"]) for fault in truth["misplaced_gates"]}
    differing = set()
    for sample, gate_set in gates.items():
        bound = bind(gate_set, sources[sample])
        counts = bound.apply(sources[sample].read(0, 4000)).sum(axis=1)
        assert counts.tolist() == [gate.stored_count for gate in bound.gates]
        right = truth["patients"][sample]["proportions_in_right_gates"]
        for gate, count in zip(bound.gates, counts, strict=True):
            if count / 4000 != right.get(gate.path[-1], count / 4000):
                differing.add((sample, "/".join(gate.path)))
    assert differing == misplaced
    assert len(misplaced) == 2


@pytest.mark.filterwarnings("ignore:::flowkit")
def test_flowkit_reads_the_workspace(demo):
    import flowkit

    workspace = flowkit.Workspace(str(demo / WORKSPACE), fcs_samples=str(demo / "P01.fcs"))
    workspace.analyze_samples(sample_id="P01.fcs", use_mp=False)
    counts = workspace.get_gating_results("P01.fcs").report.set_index("gate_name")["count"]
    right = truth_of(demo)["patients"]["P01"]["proportions_in_right_gates"]
    del right["ungated"]
    for population, share in right.items():
        assert counts[population] == pytest.approx(4000 * share, rel=0.02, abs=3)


def test_files_sheet_and_truth_agree(demo):
    patients = truth_of(demo)["patients"]
    sheet = read_sheet(demo / "samples.csv").table
    assert sheet["sample"].tolist() == list(patients)
    for sample, date in zip(sheet["sample"], sheet["date"], strict=True):
        assert flowio.FlowData(demo / f"{sample}.fcs").text["gatescope_simulated"] == "true"
        assert str(acquired(open_fcs(demo / f"{sample}.fcs")[0])) == date
        assert sum(patients[sample]["proportions"].values()) == pytest.approx(1)


def test_an_earlier_demo_is_replaced_and_its_store_is_kept(tmp_path):
    write_demo(tmp_path, samples=3, events=50)
    (tmp_path / ".gatescope").mkdir()
    write_demo(tmp_path, samples=1, events=1, faults=False)
    assert sorted(path.stem for path in tmp_path.glob("*.fcs")) == ["P01", "U01", "U02", "U03"]
    assert truth_of(tmp_path)["misplaced_gates"] == []
    assert (tmp_path / ".gatescope").is_dir()


@pytest.mark.parametrize("name", ["P01.fcs", "samples.csv", "gatescope.toml"])
def test_other_data_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_bytes(data_set([[1, 2]]))
    with pytest.raises(InputError, match=f"other data .{name}"):
        write_demo(tmp_path, samples=1, events=10)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [data_set([[1, 2]])]
    with pytest.raises(InputError, match="cannot be written"):
        write_demo(tmp_path / name, samples=1, events=10)


def test_the_gates_have_few_enough_corners_to_be_moved_by_hand(demo):
    samples = read_workspace(demo / WORKSPACE).samples
    assert max(len(gate.shape.vertices) for one in samples for gate in one.gates.gates) <= 12
