"""Presence and unexplained clusters, against planted truth."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from gatescope.core import CannotAnswer, Study
from gatescope.core.presence import detection as evidence
from gatescope.core.presence.detection import CANNOT_TELL, NOT_DETECTED, PRESENT, Evidence, detect
from support.studies import draw, write_labels, write_sample

RARE, NEW = (3, 3, 0), (0, 3, 3)


def sample(seed, rare, new=0, events=3000):
    values, labels = draw(seed, events)
    rng = np.random.default_rng(seed)
    extra = np.repeat([RARE, NEW], [rare, new], axis=0) + rng.normal(0, 0.25, (rare + new, 3))
    return np.vstack([values, extra]), [*labels, *["Rare"] * rare, *["ungated"] * new]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("presence")
    for seed in range(3):
        events, labels = sample(seed, rare=70)
        write_sample(folder / f"G{seed}.fcs", events)
        write_labels(folder / f"G{seed}.labels.csv", labels)
    write_sample(folder / "with.fcs", sample(5, rare=30)[0])
    write_sample(folder / "with_three.fcs", sample(7, rare=3)[0])
    write_sample(folder / "without.fcs", sample(6, rare=0, new=60)[0])
    return folder


def test_a_rare_population_is_kept_and_called_only_where_it_is(folder):
    table = Study.open(folder, transform="none").presence().set_index(["population", "sample"])
    assert table.loc["Rare", "call"].tolist() == [PRESENT] * 4 + [NOT_DETECTED] * 2
    assert table.loc[("Rare", "with"), "events"] == pytest.approx(30, abs=3)
    assert table.loc["Rare", "quantifiable"].tolist() == [True] * 3 + [False] * 3
    limits = table.loc[("Rare", "without"), ["limit", "quantification_limit"]].tolist()
    assert limits == pytest.approx([20, 50], rel=0.1)
    assert set(table.loc["T", "call"]) == {PRESENT}


def test_a_rare_population_is_followed_into_a_shifted_sample(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    write_sample(tmp_path / "dim.fcs", sample(5, rare=30)[0] * [1, 0.45, 1])
    table = Study.open(tmp_path, transform="none").presence(samples="dim").set_index("population")
    assert table.loc["Rare", "call"] == PRESENT
    assert table.loc["Rare", "events"] == pytest.approx(30, abs=6)


def test_a_cluster_that_nobody_gated_is_named_by_its_marker(folder):
    (row,) = Study.open(folder, transform="none").presence(unexplained=True).itertuples()
    assert (row.sample, row.events) == ("without", pytest.approx(60, abs=10))
    assert (row.nearest, row.difference) in {("B", "more CD56"), ("NK", "more CD19")}


def test_a_large_sample_has_all_its_rare_events_counted(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(evidence, "EVENTS_AT_LARGE", 300)
    table = Study.open(folder, transform="none", store=tmp_path).presence(samples="with")
    assert table.set_index("population").loc["Rare", "events"] == pytest.approx(30, abs=3)


def test_one_gated_sample_is_too_few(folder):
    with pytest.raises(CannotAnswer, match="two gated samples"):
        Study.open(folder, transform="none", exclude_samples="G1,G2").presence()


def counted(like, hits=0, total=100_000):
    like = np.full((1, 4), like)
    return Evidence(like, like, np.full((1, 4), hits), np.r_[hits], np.r_[1], total, 0)


@pytest.mark.parametrize(
    ("events", "call", "quantifiable"),
    [
        (3, NOT_DETECTED, False),
        (19, NOT_DETECTED, False),
        (20, PRESENT, False),
        (49, PRESENT, False),
        (50, PRESENT, True),
    ],
)
def test_without_background_it_takes_20_events_to_detect_and_50_to_quantify(
    events, call, quantifiable
):
    found = detect(counted(events, total=10**6), [counted(500, 500, 10**6)] * 5, 0)
    assert (found.call, found.quantifiable) == (call, quantifiable)
    assert (found.limit, found.quantification_limit) == (20, 50)


def test_one_stray_event_of_a_large_sample_does_not_stand_for_dozens():
    stray = replace(counted(33, total=10**6), seen=np.ones((1, 4)))
    assert detect(stray, [counted(500, 500, 10**6)] * 5, 0).call == NOT_DETECTED


def test_on_a_varying_background_a_size_at_the_limit_of_quantification_is_precise():
    rng = np.random.default_rng(0)
    backgrounds = 100 * np.exp(rng.normal(0, 0.3, 2000))
    found = detect(counted(100), [counted(2000 + stray, 2000) for stray in backgrounds[:8]], 0)
    sizes = rng.poisson(backgrounds + found.quantification_limit) - found.background
    assert found.quantification_limit > found.limit and 0.1 < sizes.std() / sizes.mean() <= 0.2


def test_false_calls_are_rare_and_the_limit_is_found_19_times_in_20():
    rng = np.random.default_rng(0)
    blanks = [counted(200 + stray, 200) for stray in (7, 8, 9, 10, 10, 11, 12, 13)]
    limit = detect(counted(10), blanks, 0).limit

    def share(size):
        calls = [detect(counted(n), blanks, 0).call for n in rng.poisson(10 + size, 300)]
        return np.mean(np.array(calls) == PRESENT)

    assert share(0) <= 0.05
    assert 0.92 <= share(limit) <= 0.98


def test_a_sample_too_small_to_show_it_cannot_tell():
    assert detect(counted(0, total=500), [counted(201, 200)] * 3, 0).call == CANNOT_TELL


def test_blanks_with_a_stray_event_or_two_do_not_make_a_population_untestable():
    stray = replace(counted(0), sizes=np.r_[1])
    assert detect(counted(60), [stray] * 5 + [counted(30, 30)] * 2, 0).call == PRESENT
