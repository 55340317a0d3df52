"""Scaling, distances, the criterion and medians, against direct computations."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from gatescope.core import Study
from gatescope.core.cohort.passes import gating, space
from gatescope.core.counts import medians
from support.studies import draw, kernel_mean, notes_of, write_labels, write_sample, write_study


def scaled(folder, events):
    entries = tomllib.loads((folder / "gatescope.toml").read_text())["scaling"]
    low, high = (np.array([entry[end] for entry in entries]) for end in ("low", "high"))
    return (events - low) / (high - low)


def test_scaling_spans_the_cohorts_percentiles(tmp_path):
    truth = write_study(tmp_path)
    Study.open(tmp_path).distances()
    pool = scaled(tmp_path, np.concatenate([events for events, _ in truth.values()]))
    assert np.allclose(np.percentile(pool, [0.5, 99.5], axis=0), [[0], [1]], atol=1e-5)


def test_a_marker_that_is_always_negative_is_not_stretched(tmp_path):
    events, labels = draw(0)
    events = 5 * np.sinh(2 * events)
    events[:, 2] = np.random.default_rng(0).uniform(0, 1, len(events))
    write_sample(tmp_path / "a.fcs", events)
    write_labels(tmp_path / "a.labels.csv", labels)
    spread = (
        Study.open(tmp_path, transform="asinh:5")._cohort().pipeline.preview("a").events.std(axis=0)
    )
    assert spread[2] < 0.05 < 0.2 < spread[0]


def test_data_that_the_saved_scaling_does_not_fit_get_a_warning(tmp_path):
    truth = write_study(tmp_path)
    study = Study.open(tmp_path)
    study.distances()
    write_sample(tmp_path / "S3.fcs", truth["S3"][0] * 100)
    study.distances()
    assert "S3: Over a quarter" in notes_of(study, "warning")


def test_distances_are_the_unbiased_mmd(tmp_path):
    truth = write_study(tmp_path, samples=2)
    write_sample(tmp_path / "S2.fcs", moved := truth["S2"][0] + np.float32(0.4))
    table = Study.open(tmp_path, sigma=0.3, features=20_000).distances()
    assert len(table) == 6
    for gate, distance in zip(table["population"], table["distance"], strict=True):
        x = scaled(tmp_path, truth["S1"][0][truth["S1"][1] == gate])
        y = scaled(tmp_path, moved[truth["S2"][1] == gate])
        own = sum((len(z) * kernel_mean(z, z, 0.3) - 1) / (len(z) - 1) for z in (x, y))
        assert distance == pytest.approx(np.sqrt(own - 2 * kernel_mean(x, y, 0.3)), rel=0.03)


def test_the_curves_are_eigenvalues_of_the_exact_gram_matrix(tmp_path):
    truth = write_study(tmp_path, samples=2)
    study = Study.open(tmp_path, features=10_000)
    table = study.bandwidth()
    assert table.groupby("sample").size().to_dict() == {"": 33, "S1": 33, "S2": 33}
    for name, members in (("S1", ["S1"]), ("", ["S1", "S2"])):
        events, labels = (np.concatenate([truth[m][part] for m in members]) for part in (0, 1))
        gates = [scaled(tmp_path, events[labels == gate]) for gate in ("T", "B", "NK")]
        gram = np.array([[kernel_mean(x, y, 0.25) for x in gates] for y in gates])
        centring = np.eye(3) - 1 / 3
        row = table.set_index(["sample", "sigma"]).loc[name, 0.25]
        assert row["lambda_min"] == pytest.approx(np.linalg.eigvalsh(gram)[0], rel=0.04)
        assert row["delta_min"] == pytest.approx(
            np.linalg.eigvalsh(centring @ gram @ centring)[1], rel=0.04
        )
    best = table.loc[table[table["sample"] != ""].groupby("sample")["delta_min"].idxmax(), "sigma"]
    assert best.min() <= study.sigma <= best.max()


def test_results_do_not_depend_on_how_a_sample_is_cut_into_chunks(tmp_path, monkeypatch):
    folder = tmp_path / "study"
    folder.mkdir()
    events, _ = write_study(folder, samples=2, events=3001)["S1"]
    write_sample(folder / "S1.fcs", events.round(1))  # ties, and zeros of both signs
    whole = Study.open(folder)
    expected = whole.gates(medians=True), whole.distances()
    monkeypatch.setattr("gatescope.core.formats.events._BLOCK", 256)
    monkeypatch.setattr(space, "CHUNK_VALUES", 3 * 700)
    monkeypatch.setattr(medians, "CHUNK_VALUES", 0)
    pieces = Study.open(folder, store=tmp_path / "store")
    pd.testing.assert_frame_equal(pieces.gates(medians=True), expected[0])
    pd.testing.assert_frame_equal(pieces.distances(), expected[1], atol=1e-3)


def test_a_large_samples_preview_keeps_a_rare_gate_and_its_weights_add_up(tmp_path, monkeypatch):
    events, labels = write_study(tmp_path, samples=1, events=20_000)["S1"]
    labels = np.where(np.arange(20_000) % 1000 == 0, "Rare", labels)
    write_labels(tmp_path / "S1.labels.csv", labels)
    monkeypatch.setattr(gating, "PREVIEW_EVENTS", 1000)
    cohort = Study.open(tmp_path)._scaled()
    preview = cohort.pipeline.preview("S1")
    members = dict(zip(preview.gates, preview.members, strict=True))
    assert len(preview.events) < 1500 and members["Rare"].sum() == 20
    assert preview.weights[members["T"]].sum() == pytest.approx((labels == "T").sum())
    assert np.allclose(preview.events, scaled(tmp_path, events[preview.rows]), atol=1e-5)
    blind = cohort.hiding(["S1"]).pipeline.preview("S1")
    assert np.array_equal(blind.rows, preview.rows[preview.uniform])


@pytest.mark.parametrize(("name", "transform"), [("hipc", "none"), ("cytof", "asinh:5")])
def test_public_cohorts_get_their_transform_and_a_usual_bandwidth(
    public_data, tmp_path, name, transform
):
    study = Study.open(public_data / "cohorts" / name, store=tmp_path, strict=True)
    assert 0.2 <= study.sigma <= 0.45
    entries = tomllib.loads((tmp_path / "gatescope.toml").read_text())["scaling"]
    assert {entry["transform"] for entry in entries} == {transform}
