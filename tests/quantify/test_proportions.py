from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from gatescope.core import Study
from gatescope.core.cohort.gating.gating import REJECTED
from gatescope.core.cohort.passes import gating
from gatescope.core.errors import CannotAnswer, InputError
from gatescope.core.quantify import tables
from gatescope.core.quantify.tables import held_out_table
from gatescope.core.simulate.demo import write_demo
from gatescope.core.store.decisions import VERDICT, Decision
from support.quantify import NAMES, write_study
from support.studies import write_labels
from support.studies import write_study as write_plain_study


def opened(folder, **options):
    return Study.open(folder, transform="none", features=200, **options)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return write_study(folder), opened(folder)


@pytest.mark.parametrize("method", ["auto", "rffm", "rffm-soft", "kmm", "pacc-pooled", "quapy:EMQ"])
def test_a_sample_without_gates_is_estimated(written, method):
    truth, study = written
    table = study.quantify(method=method).set_index("population")
    assert list(table.columns[:4]) == ["sample", "estimate", "low", "high"]
    assert set(table["sample"]) == {"new"}
    assert table["estimate"].sum() == pytest.approx(1)
    tolerance = {"auto": 0.005, "rffm-soft": 0.08}.get(method, 0.04)
    np.testing.assert_allclose(table.loc[NAMES, "estimate"], truth["new"], atol=tolerance)
    assert (table["low"] <= table["estimate"]).all()
    assert (table["estimate"] < table["high"]).all()


@pytest.mark.parametrize("method", ["auto", "rffm", "cc"])
def test_nothing_of_a_hidden_samples_labels_reaches_an_estimate(tmp_path, monkeypatch, method):
    # The preview then holds extra events of small gates, which must not betray them either.
    monkeypatch.setattr(gating, "PREVIEW_EVENTS", 400)
    tables = []
    for name in ("right", "wrong"):
        write_study(tmp_path / name, gated=3)
        if name == "wrong":
            path = tmp_path / name / "s0.labels.csv"
            labels = pd.read_csv(path).sample(frac=1, random_state=0)
            labels.iloc[:400] = "NK cells"
            labels.to_csv(path, index=False)
        study = opened(tmp_path / name)
        tested = held_out_table(study._cohort(), method=method).query("sample == 's0'")
        tables.append((study.quantify(method=method, hide="s0"), tested.drop(columns="manual")))
    for right, wrong in zip(*tables, strict=True):
        pd.testing.assert_frame_equal(right, wrong, check_like=True, atol=1e-5)


def test_evaluate_is_the_error_of_hiding_each_group(written):
    truth, study = written
    errors = study.evaluate(hold_out="Donor", methods=["average", "RFFM", "auto"])
    assert errors["method"].tolist() == ["auto", "rffm", "average"]
    gaps = []
    for hidden in (["s0", "s1"], ["s2", "s3"]):
        found = study.quantify(method="rffm", hide=hidden).set_index(["sample", "population"])
        gaps += [found.loc[name].loc[NAMES, "estimate"] - truth[name] for name in hidden]
    assert errors.at[1, "mean_absolute_error"] == pytest.approx(np.abs(gaps).mean(), rel=1e-3)


def test_own_gates_give_the_manual_proportions_back(written):
    truth, study = written
    table = study.quantify(method="rffm", reference="own").set_index(["sample", "population"])
    np.testing.assert_allclose(table.loc["s1"].loc[NAMES, "estimate"], truth["s1"], atol=1e-4)
    assert table["low"].isna().all()
    assert any("new: Left out" in note for note in table.attrs["notes"])


@pytest.mark.parametrize("method", ["auto", "rffm"])
def test_a_population_whose_gates_are_all_rejected_is_blank_and_not_zero(tmp_path, method):
    write_study(tmp_path, gated=2)
    cohort = opened(tmp_path)._cohort()
    values = {
        s: {"verdict": REJECTED, "fingerprint": cohort.gating.fingerprint(s, "B cells")}
        for s in cohort.gated
    }
    cohort.decisions.record(
        Decision(VERDICT, sample, "B cells", value) for sample, value in values.items()
    )
    table = opened(tmp_path).quantify(method=method)
    assert table.loc[table["estimate"].isna(), "population"].tolist() == ["B cells"]
    assert any("No estimate for B cells" in note for note in table.attrs["notes"])


def test_a_drifted_sample_is_marked_with_its_marker(tmp_path):
    truth = write_study(tmp_path, gated=2, shift=[0, -0.2, 0])
    table = opened(tmp_path).quantify().set_index("population")
    np.testing.assert_allclose(table.loc[NAMES, "estimate"], truth["new"], atol=0.01)
    assert "new: Unlike every reference" in table.attrs["notes"][0]
    assert "dimmer CD19" in table["warning"].iloc[0]


def test_one_gated_sample_gives_estimates_but_no_errors(tmp_path):
    truth = write_study(tmp_path, gated=1)
    study = opened(tmp_path)
    table = study.quantify().set_index("population")
    np.testing.assert_allclose(table.loc[NAMES, "estimate"], truth["new"], atol=0.01)
    assert "intervals are a guess" in table["warning"].iloc[0]
    assert study.quantify(method="cc")["low"].isna().all()
    with pytest.raises(CannotAnswer, match="two gated samples"):
        study.evaluate()
    with pytest.raises(CannotAnswer, match="hide fewer"):
        study.quantify(hide="s0")


def test_questions_that_make_no_sense_are_refused(written):
    study = written[1]
    with pytest.raises(InputError, match="donor"):
        study.evaluate(hold_out="doner")
    with pytest.raises(InputError, match="its own reference"):
        study.quantify(hide="s0", reference="own")


def test_within_a_parent_gate_the_proportions_are_shares_of_it(tmp_path):
    write_demo(tmp_path, samples=3, events=4000, faults=False)
    study = Study.open(tmp_path, parent="Lymphocytes")
    gates = study.gates().query("sample == 'P01'").set_index("population")
    table = study.quantify(hide="P01").query("sample == 'P01'").set_index("population")
    assert table["estimate"].sum() == pytest.approx(1)
    found = 100 * table["estimate"].drop("ungated")
    np.testing.assert_allclose(found, gates.loc[found.index, "percent_of_parent"], atol=3)


def test_hipc_miami_from_the_other_centres(public_data, tmp_path):
    folder = public_data / "cohorts" / "hipc"
    others = [f"Yale{donor}{copy}" for donor in "123" for copy in "BC"]
    study = Study.open(folder, transform="none", store=tmp_path, exclude_samples=others)
    table = study.quantify(hide=["Miami1A", "Miami3A"]).query("sample == 'Miami3A'")
    manual = pd.read_csv(folder / "Miami3A.labels.csv")["label"].value_counts(normalize=True)
    gaps = table.set_index("population")["estimate"][manual.index] - manual
    assert gaps.abs().mean() < 0.015


def test_the_progress_of_a_test_never_falls_back(tmp_path):
    write_study(tmp_path, gated=4)
    steps = []
    opened(tmp_path, progress=steps.append).evaluate(methods=["average"])
    fractions = [step.fraction for step in steps if step.stage.startswith("Testing")]
    assert fractions == sorted(fractions)
    assert set(fractions) == {0, 0.25, 0.5, 0.75}


@pytest.mark.parametrize("hold_out", [None, "patient"])
def test_a_large_study_hides_samples_together_and_never_learns_from_a_tested_one(
    tmp_path, monkeypatch, hold_out
):
    names = list(write_plain_study(tmp_path, samples=16, events=60))
    patient = {name: place // 2 if hold_out else name for place, name in enumerate(names)}
    rows = "".join(f"{name},{patient[name]}\n" for name in names)
    (tmp_path / "samples.csv").write_text("sample,patient\n" + rows)
    fits, learn = [], tables.learn

    def spy(cohort, method, references, column):
        learnt = learn(cohort, method, references, column)
        fits.append(len(references))

        def estimate(sample):
            assert patient[sample] not in {patient[name] for name in references}
            return learnt.estimate(sample)

        return replace(learnt, estimate=estimate)

    monkeypatch.setattr(tables, "learn", spy)
    monkeypatch.setattr(tables, "MOST_HELD_OUT", 4)
    monkeypatch.setattr(tables, "_FOLDS", 4)
    cohort = opened(tmp_path)._cohort()
    table = held_out_table(cohort, method="average", hold_out=hold_out)
    assert table["sample"].nunique() == 4 and set(fits) == {12} and len(fits) <= 2
    assert "hidden at once" in " ".join(table.attrs["notes"])


def test_by_default_a_donors_replicates_are_hidden_with_the_sample(written):
    error = partial(written[1].evaluate, methods=["average"])
    by_donor, by_sample = (error(hold_out=h)["percentage_points"][0] for h in ("donor", "sample"))
    assert error()["percentage_points"][0] == by_donor != by_sample


def test_the_intervals_of_lookalikes_hold_a_split_that_no_reference_has(tmp_path):
    truth = write_plain_study(tmp_path, samples=4)
    for name, (_, labels) in truth.items():
        twin = (labels == "T") & (np.arange(len(labels)) % 2 == 0) & (name != "S4")
        write_labels(tmp_path / f"{name}.labels.csv", np.where(twin, "Twin", labels))
    table = opened(tmp_path).quantify(hide="S4").set_index("population")
    assert table.at["Twin", "low"] == 0 and table.at["B", "low"] > 0
    assert table.at["T", "high"] >= np.mean(truth["S4"][1] == "T")
