import tracemalloc

import numpy as np
import pytest

from gatescope.core.cleaning.run import check_run

N = 12_000
COLUMNS = {"FSC-A": 0, "CD3": 1, "CD4": 2, "CD19": 3}
FAULT = slice(5000, 6000)


def steady(seed=0, n=N):
    """Scatter, a marker with two peaks, one that follows it, one mostly zero, and the time."""
    random = np.random.default_rng(seed)
    positive = random.random(n) < 0.4
    columns = [
        random.normal(8e4, 2e4, n),
        random.normal(3 * positive, 1),
        random.normal(2 * positive, 1),
        random.poisson(0.1, n),
        np.cumsum(random.exponential(1e-3, n)),
    ]
    return np.column_stack(columns)


def check(events, columns=COLUMNS, time=4):
    return check_run(lambda start, stop: events[start:stop], len(events), columns, time)


def shift(events):
    events[FAULT, 2] += events[:, 2].std() / 2


def drift(events):
    events[FAULT, 1] -= np.linspace(0, 2, 1000)


def bubble(events):
    events[5000:6000:2, 0] *= 0.2


def clog(events):
    events[:, 4] += np.clip(np.arange(N) - 5000, 0, 1000) * 3e-3


@pytest.mark.parametrize(
    ("plant", "marker", "reason"),
    [
        (shift, "CD4", "Shift: CD4 is higher"),
        (drift, "CD3", "Drift: CD3 is lower"),
        (bubble, "FSC-A", "Bubble or debris: FSC-A is lower"),
        (clog, "flow rate", "Clog or slow flow: the flow rate is 0.2"),
    ],
)
def test_a_planted_fault_is_one_stretch_with_its_marker_and_reason(plant, marker, reason):
    events = steady()
    plant(events)
    (found,) = check(events).stretches
    assert (found.first, found.last) == pytest.approx(
        (5000, 5999), abs=250 if plant is drift else 100
    )
    assert found.marker == marker and found.reason.startswith(reason)


def test_an_unsteady_start_and_a_later_fault_stay_apart():
    events = steady()
    events[:400, 0] *= 0.7
    shift(events)
    start, later = check(events).stretches
    assert (start.first, start.reason) == (0, "Unsteady start: FSC-A is lower")
    assert (start.last, later.first) == pytest.approx((399, 5000), abs=60)


def test_nothing_is_found_in_steady_runs():
    """Two of these hold a short stretch that only luck has set apart."""
    assert not any(check(steady(seed)).stretches for seed in range(250, 350))


def test_a_brief_and_stark_fault_is_found():
    events = steady()
    events[4992:5024, 0] *= 0.3
    assert [(one.first, one.last) for one in check(events).stretches] == [(4992, 5023)]


@pytest.mark.parametrize(
    ("clock", "note"),
    [
        (np.floor, ""),
        (lambda time: time % 2.5, "wrapping"),
        (lambda time: np.where(np.arange(N) % 50 == 7, np.nan, time), ""),
        (np.zeros_like, "No time channel"),
    ],
)
def test_a_coarse_wrapping_broken_or_dead_clock_changes_nothing(clock, note):
    events = steady()
    shift(events)
    expected, time = check(events).stretches, events[5000, 4]
    events[:, 4] = clock(events[:, 4])
    run = check(events)
    assert run.stretches == expected and note in "".join(run.notes)
    assert np.isnan(run.time_of(5000)) or run.time_of(5000) == pytest.approx(time, abs=0.1)


def test_a_counter_among_the_markers_is_not_taken_for_a_drift():
    run = check(steady(), {**COLUMNS, "Serial": 4}, None)
    assert not run.stretches and "follows the event number: Serial" in "".join(run.notes)


def test_shuffled_or_sorted_events_are_reported_and_left_alone():
    events = steady()
    shift(events)
    mixed = check(np.random.default_rng(0).permutation(events))
    events[:5000, 1] += 10
    for run in (mixed, check(events, time=None)):
        assert not run.stretches and "not in the order of acquisition" in run.warnings[0]


def test_events_at_the_upper_limit_are_counted():
    events = steady()
    events[:, 0] = np.minimum(events[:, 0], 1.1e5)
    run, count = check(events), (events[:, 0] == 1.1e5).sum()
    assert run.piled[0] == count and f"limit of FSC-A ({count / N:.1%})" in run.warnings[0]


def test_the_curves_are_the_quartiles_of_the_events():
    events = steady()
    run = check(events)
    values = np.interp(run.quartiles[3, 0], run.ranks[0], run.edges[0])
    own = events[slice(*run.bounds[run.points[3:5]]), 0]
    np.testing.assert_allclose(values, np.percentile(own, [25, 50, 75]), rtol=0.03)


@pytest.mark.parametrize("n", [1, 17, 499, 500])
def test_short_runs_and_channels_without_numbers_do_no_harm(n):
    events = steady(n=n)
    events[:, 1], events[::3, 2], events[:, 3] = np.nan, np.inf, 7
    run = check(events)
    assert not run.stretches and ("too few" in "".join(run.warnings)) == (n < 500)


def test_memory_does_not_grow_with_the_run():
    events, peaks = steady(n=70_000), []
    for n in (200_000, 2_000_000):
        tracemalloc.start()
        check_run(lambda start, stop: events[: stop - start], n, COLUMNS, None)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
