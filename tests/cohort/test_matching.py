"""One population has one name, however the samples' trees differ."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gatescope.components.form import field_name
from gatescope.components.page import Press, View
from gatescope.components.setup.populations import save_trees
from gatescope.components.workbench import OpenStudy
from gatescope.core import Study
from gatescope.core.cohort.gating.index import index_gates
from gatescope.core.cohort.gating.matching import match_populations
from gatescope.core.cohort.loading.folder import Request
from support.studies import notes_of, write_labels, write_study

EVENTS = np.arange(100)
CD4, CD8, ACTIVE, ALL = EVENTS < 50, EVENTS >= 50, EVENTS % 10 == 0, EVENTS >= 0


def names(trees, chosen=None, axes=lambda sample, path: frozenset({"x"})):
    """The cohort's name of each sample's gates, each given as its path and its events."""
    summaries = {
        sample: SimpleNamespace(
            paths=tuple(tuple(path.split("/")) for path in tree),
            members=np.array(list(tree.values())).T,
            stratum_counts=np.ones(len(EVENTS), int),
        )
        for sample, tree in trees.items()
    }
    matches, _ = match_populations(summaries, axes, chosen or {})
    index = index_gates({sample: one.paths for sample, one in summaries.items()}, matches)
    return {sample: list(columns) for sample, columns in index.columns.items()}


PLAIN = {"T": ALL, "T/CD4": CD4}
DEEPER = {"Live": ALL, "Live/T": ALL, "Live/T/CD4": CD4}


def test_an_extra_ancestor_changes_no_name_unless_the_axes_or_the_user_object():
    assert names({"a": PLAIN, "b": DEEPER})["b"] == ["Live", "T", "T/CD4"]
    other_axes = names({"a": PLAIN, "b": DEEPER}, axes=lambda sample, path: frozenset({sample}))
    assert other_axes["b"] == list(DEEPER)
    assert names({"a": PLAIN, "b": DEEPER}, {"Live/T/CD4": ""})["b"] == ["Live", "T", "T/CD4 (2)"]


def test_one_odd_tree_does_not_rename_the_others():
    found = names({"odd": PLAIN, **dict.fromkeys("abcd", DEEPER)})
    assert (found["odd"], found["a"]) == (list(DEEPER)[1:], list(DEEPER))


@pytest.mark.parametrize("other", [{"CD8/CD69": ACTIVE & CD8}, {"CD69": ACTIVE}])
def test_the_same_name_on_other_cells_stays_apart(other):
    both = {"CD4": CD4, "CD8": CD8}
    found = names({"a": both | {"CD4/CD69": ACTIVE & CD4}, "b": both | other})
    assert found["b"] == [*both, *other]


def test_the_same_name_under_another_parent_stays_apart():
    tubes = {"a": {"CD4": CD4, "CD4/M1": ACTIVE & CD4}, "b": {"CD8": CD8, "CD8/M1": ACTIVE & CD8}}
    assert names(tubes)["b"] == ["CD8", "CD8/M1"]


def test_a_gate_that_fits_two_stays_apart():
    twice = {"CD4": CD4, "CD4/CD69": ACTIVE & CD4, "CD8": CD8, "CD8/CD69": ACTIVE & CD8}
    assert names({"a": twice, "b": {"CD69": ACTIVE}})["b"] == ["CD69"]


def test_the_user_matches_other_names_but_never_two_gates_of_a_sample():
    trees = {"a": PLAIN, "b": {"CD3+": ALL, "CD3+/CD4": CD4}}
    assert names(trees, {"cd3+": "T"})["b"] == list(PLAIN)
    assert names(trees, {"T/CD4": "T"})["a"] == list(PLAIN)


def test_tissues_is_one_study_with_one_th1(public_data, tmp_path):
    folder = public_data / "workspaces/tissues"
    study = Study.open(folder, store=tmp_path)
    table = study.gates(medians=True)
    th1 = table[table["population"].str.endswith("| Th1")]
    assert (len(th1), th1["population"].nunique(), th1["own_path"].nunique()) == (11, 1, 3)
    t_cells = table.query("population == 'T cells'").set_index("sample")
    assert t_cells.loc[["428_Donor_Ileum_030", "428_Donor_Lung_029"], "count"].tolist() == [
        6828,
        7350,
    ]
    assert t_cells.loc["428_Donor_Lung_029", "percent_of_parent"] == pytest.approx(735000 / 12076)
    assert pd.notna(t_cells.loc["390C_BM_027", "median Foxp3"])
    assert study._cohort().index.find("non-B/T cells/CD8") == "T cells/CD8"


def test_embeddings_suggest_a_match_between_names_which_set_up_then_saves(tmp_path):
    labels = write_study(tmp_path)["S1"][1]
    write_labels(tmp_path / "S1.labels.csv", np.where(labels == "B", "CD19+", labels))
    study = Study.open(tmp_path)
    study.distances()
    assert "S1: CD19+ looks like the other samples' B." in notes_of(study, "warning")
    opened = OpenStudy(Request(tmp_path), tmp_path)
    press = Press(View(), {"matches:CD19+": ""}, {field_name("matches:CD19+"): "B"})
    opened.save(save_trees(opened, press).settings)
    rows = study.gates().query("sample == 'S1'").set_index("population")
    assert rows.loc["B", ["count", "own_path"]].tolist() == [(labels == "B").sum(), "CD19+"]
    study.distances()
    assert "look" not in notes_of(Study.open(tmp_path), "warning")


def test_embeddings_speak_against_a_wrong_match(tmp_path):
    labels = write_study(tmp_path)["S1"][1]
    renamed = np.select([labels == "B", labels == "NK"], ["CD19+", "ungated"], labels)
    write_labels(tmp_path / "S1.labels.csv", renamed)
    (tmp_path / "gatescope.toml").write_text('[matches]\n"CD19+" = "NK"\n', encoding="utf-8")
    study = Study.open(tmp_path)
    study.distances()
    assert "counted as NK, but its events look more like B" in notes_of(study, "warning")
