import io
import json
import shutil

import anndata
import flowio
import numpy as np
import pandas as pd
import pytest

from gatescope.core.cytometry.channels import Channel
from gatescope.core.errors import CannotAnswer, InputError
from gatescope.core.export.files import LEGEND
from gatescope.core.export.files import export as export_with_notes
from gatescope.core.formats.fcs import is_fcs, open_fcs
from gatescope.core.formats.fcs.writer import write_extended
from gatescope.core.tree.data import event_leaves
from gatescope.core.tree.decisions import Choice, accept, open_proposals
from support.fcs_files import data_set
from support.tree import MARKERS, blobs, open_cohort, write_study


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "study"


@pytest.fixture
def truth(folder):
    return write_study(folder)


def export(*arguments, **options):
    return export_with_notes(*arguments, **options).files


def labels(path):
    return pd.read_csv(path)["label"].to_numpy(str)


def test_labels_hold_manual_gates_and_on_request_proposals_and_read_back(folder, truth, tmp_path):
    plain = export(open_cohort(folder), "labels", tmp_path / "plain")
    assert [path.name for path in plain] == ["a.labels.csv", "b.labels.csv", LEGEND]
    np.testing.assert_array_equal(labels(plain[0]), labels(folder / "a.labels.csv"))

    export(open_cohort(folder), "labels", tmp_path / "all", proposed=True)

    np.testing.assert_array_equal(labels(tmp_path / "all" / "new.labels.csv"), truth)
    legend = pd.read_csv(tmp_path / "all" / LEGEND).set_index(["sample", "population"])
    assert legend.loc[[("a", "B"), ("new", "B")], "origin"].tolist() == ["manual", "proposed"]
    shutil.copy(tmp_path / "all" / "new.labels.csv", folder)
    assert open_cohort(folder).gating.counts("new")["NK"] == (truth == "NK").sum()


def test_an_accepted_node_replaces_its_gate_and_a_small_one_wins_an_overlap(
    folder, truth, tmp_path
):
    cohort, manual = open_cohort(folder), labels(folder / "a.labels.csv")
    leaves = event_leaves(cohort, "a")
    inside_t, inside_b = (int(leaves[manual == name][0]) for name in "TB")
    accept(cohort, [Choice("a", "Subset", (inside_t,)), Choice("a", "B", (inside_b,))])

    found = labels(export(open_cohort(folder), "labels", tmp_path / "out")[0])

    np.testing.assert_array_equal(found == "T/Subset", leaves == inside_t)
    np.testing.assert_array_equal(found == "B", leaves == inside_b)
    np.testing.assert_array_equal(found == "T", (manual == "T") & (leaves != inside_t))


def test_fcs_files_gain_a_channel_that_another_reader_can_gate_on(folder, truth):
    accept(open_cohort(folder), open_proposals(open_cohort(folder), ["new"]))
    export(open_cohort(folder), "fcs", folder / "for FlowJo")

    old, new = (flowio.FlowData(str(f / "new.fcs")) for f in (folder, folder / "for FlowJo"))
    values = new.as_array()
    assert new.pnn_labels == [*MARKERS, "Population"]
    np.testing.assert_array_equal(values[:, :-1], old.as_array())
    assert [new.text[f"gatescope_population_{code:.0f}"] for code in values[:, -1]] == list(truth)
    assert open_cohort(folder).samples == ("a", "b", "new")


def test_integers_log_amplifiers_and_time_keep_their_stored_values_and_keywords(tmp_path):
    rows = [(1, 1023, 7), (512, 3, 60_000)]
    words = {"$P1E": "4,1", "$P1R": 1024, "$P2G": 2, "$TIMESTEP": 0.01, "NOTE": "a|b"}
    given = data_set(rows, ("FL1", "FSC", "Time"), kinds=[16] * 3, order=">", keywords=words)
    (tmp_path / "in.fcs").write_bytes(given)
    stream = io.BytesIO()

    write_extended(stream, open_fcs(tmp_path / "in.fcs")[0], Channel("P", "", 8), np.r_[2, 0], {})

    old, new = flowio.FlowData(io.BytesIO(given)), flowio.FlowData(stream)
    assert list(new.events) == [1, 1023, 7, 2, 512, 3, 60_000, 0]
    changed = {key for key, value in old.text.items() if new.text[key] != value}
    assert changed == {"par", "begindata", "enddata"}


def test_every_public_fcs_file_survives_the_added_channel(public_data, tmp_path):
    checked = 0
    for path in filter(is_fcs, sorted((public_data / "fcs").rglob("*"))):
        try:
            old = open_fcs(path)[0]
        except InputError:
            continue
        if old.packed or not old.n_events:
            continue
        values = np.arange(old.n_events) % 7
        with (tmp_path / "out.fcs").open("wb") as stream:
            write_extended(stream, old, Channel("Population", "", 8), values, {})
        (new,) = open_fcs(tmp_path / "out.fcs")
        names = [[(c.name, c.label) for c in one.channels] for one in (new, old)]
        assert names[0][:-1] == names[1], path
        expected = np.column_stack([old.read(0, old.n_events), values])
        np.testing.assert_array_equal(new.read(0, new.n_events), expected, err_msg=str(path))
        checked += 1
    assert checked > 20


def test_an_event_table_becomes_an_fcs_file(tmp_path):
    events, kinds = blobs(0)
    table = pd.DataFrame(events, columns=MARKERS).assign(label=np.where(kinds == 0, "T", "ungated"))
    (tmp_path / "study").mkdir()
    table.to_csv(tmp_path / "study" / "s.csv", index=False)
    path = export(open_cohort(tmp_path / "study"), "fcs", tmp_path / "out")[0]
    np.testing.assert_allclose(flowio.FlowData(str(path)).as_array(), np.c_[events, kinds == 0])


def test_anndata_has_the_values_labels_and_sheet(folder, truth, tmp_path):
    (folder / "samples.csv").write_text("sample,site\na,x\nb,x\nnew,y\n", encoding="utf-8")
    (path,) = export(open_cohort(folder), "anndata", tmp_path / "all.h5ad", proposed=True)
    data = anndata.read_h5ad(path)
    new = data[data.obs["site"] == "y"]
    assert list(data.var_names) == list(MARKERS)
    np.testing.assert_array_equal(data.X[:1500], blobs(0)[0])
    assert list(new.obs["population"]) == list(np.delete(truth, 3))
    assert list(new.obs["event"][:4]) == [0, 1, 2, 4]
    assert set(new.obs["origin"]) == {"proposed", "none"}
    assert len(export(open_cohort(folder), "anndata", tmp_path / "each")) == 4
    assert anndata.read_h5ad(tmp_path / "each" / "new.h5ad").obs["population"].isna().all()


def test_embeddings_can_be_recomputed_from_their_parameters_alone(folder, truth, tmp_path):
    table, directions, described = export(
        open_cohort(folder), "embeddings", tmp_path / "out", proposed=True
    )
    parameters = json.loads(described.read_text(encoding="utf-8"))
    low, high = (np.array([s[end] for s in parameters["scaling"]]) for end in ("low", "high"))
    events = flowio.FlowData(str(folder / "new.fcs")).as_array()[truth == "B"]
    phases = (
        (events - low) / (high - low) @ pd.read_csv(directions).to_numpy().T / parameters["sigma"]
    )
    expected = np.c_[np.cos(phases), np.sin(phases)].mean(axis=0) * np.sqrt(
        2 / parameters["features"]
    )
    found = pd.read_csv(table).set_index(["sample", "population", "origin", "events"])
    np.testing.assert_allclose(found.loc["new", "B", "proposed", len(events)], expected, atol=1e-5)

    with np.load(export(open_cohort(folder), "embeddings", tmp_path / "e.npz")[0]) as archive:
        np.testing.assert_allclose(archive["embeddings"], found.iloc[:6], atol=1e-7)
        assert json.loads(archive["parameters"].item()) == parameters


def test_an_export_never_overwrites_what_it_did_not_write(folder, truth, tmp_path):
    shutil.copytree(folder, tmp_path / "backup")
    before = {path: path.read_bytes() for path in tmp_path.glob("*/[abn]*")}
    for output in (folder, tmp_path / "backup", folder / "a.fcs"):
        for kind in ("fcs", "labels"):
            with pytest.raises(InputError):
                export(open_cohort(folder), kind, output)
    assert before == {path: path.read_bytes() for path in tmp_path.glob("*/[abn]*")}
    again = [export(open_cohort(folder), "fcs", folder / "out") for _ in range(2)]
    assert again[0] == again[1]


def test_a_study_without_gates_has_nothing_to_export(folder, truth, tmp_path):
    for path in folder.glob("*.labels.csv"):
        path.unlink()
    with pytest.raises(CannotAnswer, match="No sample has a gate"):
        export(open_cohort(folder), "labels", tmp_path / "out", proposed=True)
