"""The cohort's populations against planted truth, and what is said of them."""

import shutil

import anndata
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.neighbors import KNeighborsClassifier

from gatescope.cli import gatescope
from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.discover.describe import Profiles, descriptions
from gatescope.core.discover.markers import named_role
from support.discover import MARKERS, counts, sample, true_counts, write_cohort
from support.studies import write_sample


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("discover")
    return folder, write_cohort(folder)


def test_the_planted_types_are_found_counted_and_named(cohort):
    folder, truth = cohort
    table = Study.open(folder).discover()
    assert list(table.columns[:4]) == ["sample", "population", "count", "percent_of_parent"]
    for name, (_, labels) in truth.items():
        own = table[table["sample"] == name]
        assert sorted(own["count"]) == pytest.approx(true_counts(labels), abs=2)
        usual = own.set_index("suggestion")["count"]
        for kind in ("T", "B", "NK"):
            assert usual[f"{kind} cells"] == pytest.approx((labels == kind).sum(), abs=2)
    assert "CD19+ (likely B cells)" in set(table["population"])
    assert Study.open(folder).history().empty


def test_the_split_of_the_markers_is_proposed_and_can_be_changed_either_way(cohort):
    def roles(**options):
        return Study.open(cohort[0], **options).discover(show="markers")["role"].tolist()

    assert roles() == ["type", "type", "type", "state", "technical"]
    assert roles(state_markers="none") == ["type"] * 4 + ["technical"]
    assert roles(state_markers="cd56,ps6") == ["type", "type", "state", "state", "technical"]
    assert roles(type_markers="CD3,Viability") == ["type", "state", "state", "state", "type"]
    with pytest.raises(InputError, match="Did you mean pS6"):
        roles(state_markers="pS7")


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("state", "pSTAT5 p-ERK1/2 pp38 p38 IFN-γ TNFa IL-17A Ki-67 CD107a"),
        ("technical", "Dump Lin DNA1 Zombie_NIR Hoechst-405 BC3 Cisplatin EQ_beads"),
        ("type", "CD3 CD3(110:114) HLA-DR FSC-A CD8a"),
        (None, "PD-1 Perforin Pax5 pDCA-1 P-selectin IL-7R CD138x marker1"),
    ],
)
def test_a_markers_name_suggests_its_role(kind, names):
    assert {getattr(named_role(name), "kind", None) for name in names.split()} == {kind}


def test_a_marker_without_a_telling_name_is_a_state_if_the_samples_differ_in_it(tmp_path):
    for seed in range(6):
        events = sample(seed)[0]
        events[:, 3] += 2 * (seed % 2)
        write_sample(tmp_path / f"S{seed}.fcs", events[:, :4], ["m1", "m2", "m3", "m4"])
    table = Study.open(tmp_path, transform="none").discover(show="markers")
    assert table["role"].tolist() == ["type", "type", "type", "state"]


def test_more_fewer_split_merge_and_rename_only_regroup_the_events(cohort):
    study = Study.open(cohort[0])
    whole = study.discover(show="populations").set_index("suggestion")
    assert whole["stability"].min() > 0.9
    assert study.discover(count=2)["population"].nunique() == 2
    merged = study.discover(merge=["B cells", "NK"], show="populations")
    assert (
        whole["count"][["B cells", "NK cells"]].sum() in set(merged["count"]) and len(merged) == 3
    )
    parted = study.discover(
        count=3,
        split=study.discover(count=3, show="populations")
        .sort_values("count")["population"]
        .iloc[-1],
    )
    assert sorted(parted.groupby("population")["count"].sum()) == sorted(whole["count"])
    assert "Bees" in set(study.discover(rename={"likely b": "Bees"})["population"])
    with pytest.raises(InputError, match="there is a x already"):
        study.discover(rename={"likely B": "X", "likely NK": "x"})


def test_descriptions_differ_wherever_the_populations_do():
    rng = np.random.default_rng(0)
    for _ in range(20):
        own = Profiles(rng.random((20, 8)), np.full((20, 8), 0.05))
        limits = np.array([0.5, 0.5, 0.5] + [np.nan] * 5)
        terms = descriptions(own, limits, np.zeros(8, bool), np.zeros((20, 8), bool))
        assert len({frozenset(one.items()) for one in terms}) == 20
        signs = [(own.medians[p, m], s) for p, one in enumerate(terms) for m, s in one.items()]
        assert all(
            (value > 0.5) == ("+" in sign) for value, sign in signs if sign not in ("lo", "hi")
        )


def test_populations_are_matched_with_the_gates_and_one_from_one_sample_is_marked(tmp_path):
    truth = write_cohort(tmp_path, gates=True)
    odd = np.random.default_rng(0).normal([3, 3, 3, 0, 0], 0.2, (150, 5))
    odd[:, 0] -= 3
    write_sample(tmp_path / "S1.fcs", np.vstack([truth["S1"][0], odd]), MARKERS)
    table = Study.open(tmp_path, parent="Live").discover(show="populations")
    matched = table[table["matches"] != ""]
    assert matched[["population", "matches"]].to_numpy().tolist() == [["Live/CD3+", "Live/T"]]
    assert matched["f1"].item() > 0.98
    assert (
        table.loc[table["count"] == 150, "remarks"].item() == "matches no gate; from one sample: S1"
    )


def test_a_study_adds_its_own_names(cohort, tmp_path):
    shutil.copytree(cohort[0], tmp_path, dirs_exist_ok=True)
    (table := tmp_path / "cell_types.toml").write_text(
        '"Others" = "cd56 +, CD3−CD19-"\n', "utf-8-sig"
    )
    study = Study.open(tmp_path)
    assert set(study.discover()["suggestion"]) == {"T cells", "B cells", "Others", ""}
    for text in ('"Others" = "CD56"', '"Others" = "CD56+ CD3"', "Others = CD56+", "Others = 3"):
        table.write_text(text)
        with pytest.raises(InputError, match=r"cell_types\.toml"):
            study.discover()


def test_what_cannot_be_answered_is_refused(cohort, tmp_path):
    refused = CliRunner().invoke(
        gatescope, ["discover", str(cohort[0]), "--state-markers", ",".join(MARKERS)]
    )
    assert refused.exit_code == 2 and "No type marker" in refused.stderr
    write_sample(tmp_path / "a.fcs", sample(0, events=60)[0], MARKERS)
    with pytest.raises(CannotAnswer, match="Too few events"):
        Study.open(tmp_path, transform="none").discover()
    write_sample(tmp_path / "b.fcs", sample(0)[0], ["CD1", "CD2", "CD5", "CD6", "CD7"])
    with pytest.raises(CannotAnswer, match="share too few markers"):
        Study.open(tmp_path, transform="none").discover()


def test_compare_counts_what_discover_does_and_finds_the_response(cohort):
    study = Study.open(cohort[0])
    found = study.compare("condition").query("q_value < 0.05")
    assert "abundance" not in set(found["kind"])
    best = found.query("kind == 'marker'").sort_values("effect", key=abs).iloc[-1]
    assert (best["population"], best["marker"]) == ("CD19+ (likely B cells)", "pS6")
    shares = study.discover().query("population == @best.population")["percent_of_parent"]
    row = study.compare("condition").query("kind == 'abundance' and population == @best.population")
    expected = {round(shares[side::2].median(), 6) for side in (0, 1)}
    assert set(row[["reference_value", "compared_value"]].iloc[0].round(6)) == expected


def test_without_a_type_marker_whole_samples_are_still_compared(cohort):
    table = Study.open(cohort[0], markers="pS6").compare("condition")
    assert set(table["population"]) == {"all events"} and "No type marker" in str(table.attrs)


def test_in_bcrxl_the_finding_is_pS6_in_B_cells(public_data, tmp_path):
    table = Study.open(public_data / "cohorts/bcrxl", store=tmp_path, features=100).compare(
        "condition"
    )
    found = table[table["q_value"] < 0.05]
    best = found.query("kind == 'marker'").sort_values("effect", key=abs).iloc[-1]
    assert best["marker"] == "pS6" and "B cells" in best["population"]
    assert (found["kind"] == "abundance").sum() <= 2 < (found["kind"] == "marker").sum()


def test_anndata_has_each_events_population_and_its_place_on_the_map(cohort, tmp_path):
    folder, truth = cohort
    study = Study.open(folder)
    data = anndata.read_h5ad(study.export("anndata", tmp_path / "all.h5ad")[0])
    sizes = data.obs.groupby(["sample", "discovered"], observed=False).size()
    assert sizes.to_dict() == counts(study.discover())
    labels, places = np.concatenate([one[1] for one in truth.values()]), data.obsm["X_tsne"]
    assert (
        KNeighborsClassifier().fit(places[::2], labels[::2]).score(places[1::2], labels[1::2])
        > 0.99
    )
