from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from gatescope.core.compare.findings import (
    abundance_findings,
    compare_groups,
    distribution_findings,
    q_values,
)
from gatescope.core.compare.linear import effects, fit
from gatescope.core.compare.model import Model
from support.compare import design, measures, patient
from support.studies import kernel_mean

GROUPS = "AB" * 8


def effect_of(found, values, weights=None, permutations=0):
    model = Model.of(found, np.isfinite(values), weights)
    return effects([fit(model, values[:, None])], [0], permutations=permutations)[0][0]


def planted(change):
    samples = [patient(seed) for seed in range(len(GROUPS))]
    return [
        change(x, y) if group == "B" else (x, y)
        for (x, y), group in zip(samples, GROUPS, strict=True)
    ]


def findings(samples):
    found = compare_groups(measures(samples), design(GROUPS), permutations=999)
    return {(one.kind, one.population, one.markers[:1]): one for one in found if one.q_value < 0.05}


def test_two_groups_and_pairs_give_scipys_t_tests():
    values = np.random.default_rng(0).normal(size=16) + np.arange(16) % 2
    for found, peer in (
        (design(GROUPS), stats.ttest_ind(values[1::2], values[::2])),
        (design(GROUPS, pair=np.arange(16) // 2), stats.ttest_rel(values[1::2], values[::2])),
    ):
        own = effect_of(found, values)
        assert (own.low, own.high, own.p_value) == pytest.approx(
            (*peer.confidence_interval(), peer.pvalue)
        )


def test_three_groups_with_pairs_a_covariate_weights_and_a_gap_give_the_full_regression():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"g": list("ABC" * 6), "pair": np.arange(18) // 3, "age": rng.integers(20, 80, 18)}
    )
    table["y"], weights = rng.normal(size=18) + 3 * (table["g"] == "C"), rng.uniform(0.5, 2, 18)
    table.loc[4, "y"] = np.nan
    found = design(table["g"], pair=table["pair"], adjust={"age": table["age"]})
    own = effect_of(found, table["y"].to_numpy(), weights)
    peer = smf.wls("y ~ g + C(pair) + age", table.dropna(), weights=np.delete(weights, 4)).fit()
    assert own.p_value == pytest.approx(float(peer.f_test("g[T.B] = 0, g[T.C] = 0").pvalue))
    assert [own.means[1], own.means[2]] == pytest.approx(peer.params[["g[T.B]", "g[T.C]"]].tolist())
    assert own.groups[1] == 2


def test_outliers_that_fall_in_a_small_group_are_no_more_than_their_chance():
    values = np.array([10, 10.1, 0.1, -0.1, 0, 0.2, -0.2, 0.05, 10.2, 10.3])
    found = design("BB" + "A" * 8)
    plain, checked = effect_of(found, values), effect_of(found, values, permutations=1999)
    assert checked.p_value == pytest.approx(5 / 45, abs=0.03) and checked.p_value > plain.p_value
    assert checked.low < 0 < checked.high


def test_groups_that_a_covariate_explains_cannot_be_modelled():
    assert Model.of(design(GROUPS, adjust={"batch": GROUPS}), np.ones(16, bool)) is None


def test_a_thinned_population_is_found_with_its_odds():
    def thin(events, labels):
        kept = (labels == 0) | (np.arange(len(labels)) % 2 == 0)
        return events[kept], labels[kept]

    found = findings(planted(thin))
    assert {key[0] for key in found} == {"abundance"}
    assert found["abundance", 1, ()].effect.low < -1 < found["abundance", 1, ()].effect.high < 0


def test_a_shifted_marker_is_found_with_its_size():
    found = findings(planted(lambda x, y: (x + np.float32([0, 0, 0.1]) * y[:, None], y)))
    assert set(found) == {("marker", 1, (2,)), ("distribution", 1, (2,))}
    assert found["marker", 1, (2,)].effect.effect == pytest.approx(0.1, abs=0.025)


def test_a_wider_marker_is_found_and_named_although_no_median_moves():
    def widen(events, labels):
        own = events[labels == 0, 1]
        events[labels == 0, 1] = np.median(own) + 1.5 * (own - np.median(own))
        return events, labels

    assert set(findings(planted(widen))) == {("distribution", 0, (1,))}


def test_a_correlation_that_no_marker_shows_alone_is_found_and_both_markers_named():
    def correlate(events, labels):
        rows = np.flatnonzero(labels == 0)
        events[rows[np.argsort(events[rows, 0])], 2] = np.sort(events[rows, 2])
        return events, labels

    (found,) = findings(planted(correlate)).values()
    assert (found.kind, found.population, set(found.markers)) == ("distribution", 0, {0, 2})


def test_the_distance_is_the_mmd_between_the_groups():
    samples = planted(lambda x, y: (x + np.float32(0.15), y))
    a, b = (np.vstack([x[y == 0][:80] for x, y in samples[side::2]]) for side in (0, 1))
    exact = np.sqrt(kernel_mean(a, a, 0.3) + kernel_mean(b, b, 0.3) - 2 * kernel_mean(a, b, 0.3))
    effect = next(distribution_findings(measures(samples), design(GROUPS), 99, 0)).effect
    assert (
        effect.effect == pytest.approx(exact, rel=0.12) and effect.low < effect.effect < effect.high
    )


def test_permuted_groups_seldom_give_a_finding_and_replicates_do_not_add_any():
    rng, samples = np.random.default_rng(0), [patient(seed, 200) for seed in range(8)]
    thrice, patients = measures([one for one in samples for _ in range(3)]), np.arange(24) // 3
    false = {"by patient": 0, "by sample": 0}
    for _ in range(20):
        groups = rng.permutation(list("AB" * 4))[patients]
        for name, found in zip(
            false, (design(groups, patient=patients), design(groups)), strict=True
        ):
            false[name] += compare_groups(thrice, found, permutations=199)[0].q_value < 0.05
    assert false["by patient"] <= 2 and false["by sample"] >= 10


def test_an_uncertain_estimate_counts_for_little():
    known = measures([patient(seed) for seed in range(16)])
    counts, errors = known.counts.copy(), known.errors.copy()
    counts[1, 0], errors[1, 0] = 5, 100
    before, trusted, doubted = (
        next(abundance_findings(one, design(GROUPS), 0)).effect.effect
        for one in (
            known,
            replace(known, counts=counts),
            replace(known, counts=counts, errors=errors),
        )
    )
    assert abs(doubted - before) < 0.1 < 0.7 < abs(trusted - before)


def test_q_values_are_scipys_for_one_kind_and_give_each_kind_its_share():
    p_values = np.random.default_rng(0).random(30) ** 4
    np.testing.assert_allclose(
        q_values(p_values, ["marker"] * 30), stats.false_discovery_control(p_values)
    )
    assert q_values([0.01, *[0.9] * 99], ["abundance", *["marker"] * 99])[0] == pytest.approx(0.02)
    shares = [0.04, 0.5, 0.6, 0.7]
    beside_a_response = q_values([*shares, *[1e-6] * 40], ["abundance"] * 4 + ["marker"] * 40)
    assert beside_a_response[0] == pytest.approx(stats.false_discovery_control(shares)[0])
