import numpy as np
import pytest

from gatescope.core import Study, write_demo
from gatescope.core.quantify.tables import held_out_table
from gatescope.core.transfer import cohort as transfer
from support.tree import blobs, open_cohort, write_sample, write_study


def root(table):
    return table[table["parent"].isna()].set_index("population")["estimate"]


def test_the_demo_has_one_number_in_quantify_and_at_the_root_and_one_fit_a_reference(
    tmp_path, monkeypatch
):
    fits, fit = [], transfer.fit_reference
    monkeypatch.setattr(transfer, "fit_reference", lambda *given: fits.append(1) or fit(*given))
    study = Study.open(write_demo(tmp_path / "demo", samples=6, events=4000, seed=7))

    table = study.quantify()
    for sample, rows in table.groupby("sample"):
        found = root(study.tree(sample))[rows["population"]]
        np.testing.assert_allclose(found, rows["estimate"], atol=1e-6)
    study.check()

    assert len(fits) == len(study.samples) - table["sample"].nunique()


def test_a_gated_samples_root_is_its_held_out_estimate(tmp_path):
    write_study(tmp_path / "study")
    held_out = held_out_table(open_cohort(tmp_path / "study")).query("sample == 'a'")
    found = root(Study.open(tmp_path / "study", transform="none").tree("a"))
    np.testing.assert_allclose(found[held_out["population"]], held_out["estimate"], atol=1e-6)


def test_the_seed_reaches_the_transfer(tmp_path):
    (folder := tmp_path / "study").mkdir()
    for name in "ab":
        events, kinds = blobs(ord(name), n=600)
        write_sample(folder, name, events, np.where(events[:, 3] > 0.3, kinds, 3))
    labels = [
        transfer.sample_labels(open_cohort(folder, seed=seed), "a").labels for seed in (0, 1, 0)
    ]
    assert not np.array_equal(labels[0], labels[1])
    np.testing.assert_array_equal(labels[0], labels[2])
    assert labels[0].mean(axis=0) == pytest.approx(labels[1].mean(axis=0), abs=0.03)
