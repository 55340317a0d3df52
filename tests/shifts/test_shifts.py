import numpy as np
import pytest
from scipy import stats

from gatescope.core.errors import CannotAnswer
from gatescope.core.review.quantiles import LEVELS
from gatescope.core.shifts.explanations import explain
from gatescope.core.shifts.search import find_shifts
from gatescope.core.shifts.splits import permutation_p_values
from gatescope.core.shifts.two_groups import contrast, histograms


def cohort(seed, *, samples=24, gates=5, staining=0.02):
    """Quantiles of normal populations; each sample's staining moves all its gates together."""
    random = np.random.default_rng(seed)
    centres = random.random((gates, 6)) + random.normal(0, 0.01, (samples, gates, 6))
    centres += random.normal(0, staining, (samples, 1, 6))
    return centres[..., None] + 0.05 * stats.norm.ppf(LEVELS)


def dates(samples):
    return [str(np.datetime64("2024-01-01") + day) for day in range(samples)]


def test_a_shift_is_found_measured_and_dated():
    quantiles = cohort(0)
    quantiles[16:, :, 2] -= 0.2
    quantiles[3, 1], quantiles[20, 4] = np.nan, np.nan
    columns = {"sex": ["f", "m"] * 12, "patient": list(map(chr, range(65, 89))), "date": dates(24)}
    (shift,) = find_shifts(quantiles, columns)
    assert np.flatnonzero(shift.members).tolist() == list(range(16, 24))
    assert shift.markers == (2,)
    assert shift.effects[2] == pytest.approx(-0.2, abs=0.02)
    assert [(e.column, e.values) for e in shift.explanations] == [
        ("date", "2024-01-17 to 2024-01-24")
    ]


def test_crossing_shifts_and_a_lone_sample_are_told_apart():
    quantiles = cohort(1)
    quantiles[14:, :, 0] += 0.3
    quantiles[::3, :, 4] += 0.2
    quantiles[5, :, 1] += 0.25
    found = {s.markers: np.flatnonzero(s.members).tolist() for s in find_shifts(quantiles, {})}
    assert found == {(0,): list(range(14, 24)), (4,): list(range(0, 24, 3)), (1,): [5]}


def test_a_cohort_without_gates_is_searched_as_one_population():
    quantiles = cohort(2, gates=1)
    quantiles[:7, :, 3] += 0.25
    assert [(s.markers, s.members.sum()) for s in find_shifts(quantiles, {})] == [((3,), 7)]


def test_groups_found_in_a_continuum_are_seldom_reported():
    # Permuting the labels of the groups that were found would report every one of these cohorts.
    columns = {"date": dates(24), "arm": ["a", "b", "c"] * 8}
    reported = sum(bool(find_shifts(cohort(seed), columns)) for seed in range(40))
    assert reported <= stats.binom.ppf(0.99, 40, 0.05)


def test_permutation_is_calibrated_when_gates_share_nothing(monkeypatch):
    monkeypatch.setattr("gatescope.core.shifts.splits.PERMUTATIONS", 49)

    def smallest(seed):
        table = np.random.default_rng(seed).standard_t(3, (10, 3, 2, 1)).astype(np.float32)
        return permutation_p_values(table - table.mean(axis=0), seed=seed).min()

    assert stats.kstest([smallest(seed) for seed in range(80)], "uniform").pvalue > 0.02


def test_three_samples_are_too_few():
    with pytest.raises(CannotAnswer, match="Too few samples"):
        find_shifts(cohort(0, samples=3), {})


def test_a_category_has_the_p_value_of_an_exact_test():
    group = np.arange(8) < 4
    ((explanation,),) = explain(group[None], {"site": ["x"] * 4 + ["y"] * 4})
    assert explanation.values == "x"
    assert explanation.p_value == pytest.approx(stats.fisher_exact([[4, 0], [0, 4]])[1], abs=0.012)


@pytest.mark.parametrize(
    ("members", "words"),
    [(range(5), "1 to 5"), (range(7, 12), "8 to 12"), ([0, 1, 2, 17, 18, 19], "all but 4 to 17")],
)
def test_numbers_explain_by_a_range(members, words):
    group = np.isin(np.arange(20), members)
    ((explanation,),) = explain(group[None], {"run": [str(n + 1) for n in range(20)]})
    assert explanation.values == words


def test_shares_follow_the_energy_distance():
    random = np.random.default_rng(0)
    first = random.normal([0.5, 0.5, 0.5], [0.1, 0.1, 0.1], (20_000, 3))
    second = random.normal([0.4, 0.5, 0.5], [0.1, 0.2, 0.1], (20_000, 3))
    sides = [histograms(events, np.ones(20_000))[None] for events in (first, second)]
    result = contrast(*sides, (np.array([20_000]), np.array([20_000])))
    parts = np.square([stats.energy_distance(a, b) for a, b in zip(first.T, second.T, strict=True)])
    assert result.shares == pytest.approx(parts / parts.sum(), abs=0.005)
    assert result.moves == pytest.approx([0.1, 0, 0], abs=0.005)
    assert np.isnan(result.p_values).all()


def test_groups_are_tested_by_their_samples_and_not_their_events():
    random = np.random.default_rng(0)
    centres = random.normal(0.5, 0.03, (12, 2)) + np.outer(np.arange(12) < 6, [0.2, 0])
    each = np.array([histograms(random.normal(c, 0.05, (5000, 2)), np.ones(5000)) for c in centres])
    result = contrast(each[:6], each[6:], (np.full(6, 5000), np.full(6, 5000)))
    assert result.p_values[0] < 0.01 and result.p_values[1] > 0.1
