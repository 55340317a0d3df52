"""The further measures and the summary by group, against numpy, scipy and planted volumes."""

import numpy as np
import pytest
from scipy import stats

from gatescope.core import InputError, Study
from support.studies import MARKERS, range_gates, write_faulty_study, write_sample, write_study

GATES = [
    ("Live", None, "FL1-A", 0.5, 1e9),
    ("T", "Live", "FL1-A", 1, 1e9),
    ("Hi", "T", "FL1-A", 2, 1e9),
]
KEYWORDS = [{"$VOL": "50000"}, {"$VOL": "50", "$CYT": "Aurora"}, {"$VOL": "50"}, {}, {}]


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """CD19 has 2% of its values below zero, and CD56 most. S0 and S1 are of one patient."""
    folder, truth = tmp_path_factory.mktemp("measures"), {}
    for number, keywords in enumerate(KEYWORDS):
        rng = np.random.default_rng(number)
        events = np.column_stack([rng.lognormal(0, 1, (501, 2)), rng.normal(-1, 1, 501)])
        events[::50, 1] *= -1
        truth[f"S{number}"] = events.astype(np.float32).astype(float)
        write_sample(folder / f"S{number}.fcs", events, keywords=keywords)
    range_gates(folder / "gates.xml", GATES)
    sheet = "sample,patient,arm\nS0,p,a\nS1,p,a\nS2,q,a\nS3,r,a\nS4,s,b\n"
    (folder / "samples.csv").write_text(sheet, encoding="utf-8")
    return Study.open(folder, transform="none"), truth


@pytest.mark.parametrize(
    ("typed", "header", "peer"),
    [
        ("geometric_mean cd19", "geometric mean CD19", lambda x: stats.gmean(x[x > 0])),
        ("97.5th percentile of CD19", "percentile 97.5 CD19", lambda x: np.percentile(x, 97.5)),
        ("percentile 0 CD19", "percentile 0 CD19", np.min),
        (
            "robust CV CD19",
            "robust CV CD19",
            lambda x: 50 * np.ptp(np.percentile(x, [15.87, 84.13])) / np.median(x),
        ),
    ],
)
def test_a_statistic_is_its_peers(case, typed, header, peer):
    study, truth = case
    expected = [peer(events[events[:, 0] >= 0.5, 1]) for events in truth.values()]
    assert study.gates(measure=typed)[f"Live | {header}"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("measure", ["geometric mean CD56", "robust CV CD56"])
def test_a_negative_population_has_no_ratio(case, measure):
    assert case[0].gates(measure=measure)[f"Live | {measure}"].isna().all()


def test_a_share_of_a_grandparent(case):
    study, truth = case
    table = study.gates(measure="% of live").filter(like="|")
    expected = [100 * (x[:, 0] >= 2).sum() / (x[:, 0] >= 0.5).sum() for x in truth.values()]
    assert list(table) == ["Live/T | % of Live", "Live/T/Hi | % of Live"]
    assert table.iloc[:, 1].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("typed", ["cells_per_ul", "cells per µL"])
def test_a_volume_is_read_in_its_instruments_unit_or_withheld(case, typed):
    study, truth = case
    table = study.gates(measure=typed)
    expected = [(truth[name][:, 0] >= 0.5).sum() / 50 for name in ("S0", "S1")] + [np.nan] * 3
    assert table["Live | cells per µL"].tolist() == pytest.approx(expected, nan_ok=True)
    assert any("S2" in text and "unknown unit" in text for text in table.attrs["warnings"])


def test_a_removed_stretch_takes_its_volume_along(tmp_path):
    events = np.column_stack([write_faulty_study(tmp_path)["S1"][0], np.arange(2000) / 100])
    write_sample(tmp_path / "S1.fcs", events, [*MARKERS, "Time"], {"$VOL": "20000"})
    study = Study.open(tmp_path)
    study.clean(accept=True)
    count, cells = (study.gates(measure=m).iloc[0] for m in ("count", "cells_per_ul"))
    assert count["events"] < 1700  # The whole run had 100 events a µL.
    assert cells["T | cells per µL"] == pytest.approx(100 * count["T"] / count["events"], rel=0.01)


def test_labels_without_a_hierarchy_are_summed_up_as_shares_of_all(tmp_path):
    truth = write_study(tmp_path, samples=2)
    (tmp_path / "samples.csv").write_text("sample,arm\nS1,a\nS2,a\n", encoding="utf-8")
    means = Study.open(tmp_path).gates(by="arm").set_index("population")["mean"]
    assert means["T"] == pytest.approx(np.mean([100 * (own == "T") for _, own in truth.values()]))


def test_a_summary_counts_patients(case):
    study, truth = case
    counts = [(events[:, 0] >= 0.5).sum() for events in truth.values()]
    patients = [np.mean(counts[:2]), *counts[2:4]]
    first, second = study.gates(measure="count", by="arm").query("population == 'Live'").to_numpy()
    quartiles = np.percentile(patients, [50, 25, 75])
    assert list(first[3:]) == pytest.approx(
        [3, np.mean(patients), np.std(patients, ddof=1), *quartiles, 4]
    )
    assert list(second[2:5]) == ["b", 1, counts[4]]
    assert study.gates(measure="CD3", by="arm", patient="none")["n"][0] == 4


@pytest.mark.parametrize("typed", ["percentile 101 CD3", "robust CV CD99", "% of Hi", "% of x"])
def test_a_wrong_measure_is_refused(case, typed):
    with pytest.raises(InputError):
        case[0].gates(measure=typed)
