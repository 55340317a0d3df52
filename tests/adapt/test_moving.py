"""Gates on one plot, against planted shifts and sizes."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatescope.core.adapt.borders import Borders
from gatescope.core.adapt.confidence import Calibration
from gatescope.core.adapt.profiles import PlotEvents
from gatescope.core.adapt.voting import GatedPlot, adapt_plot, beside
from gatescope.core.cytometry.quadrants import quadrants_at
from gatescope.core.cytometry.regions import region_test
from gatescope.core.cytometry.shapes import Axis, Ellipsoid, Polygon, Rectangle

X, Y, INF = Axis("X"), Axis("Y"), np.inf
GRID = list(np.random.default_rng(0).random((2, 20_000)))
LEFT = Polygon((X, Y), ((0.1, 0.1), (0.5, 0.1), (0.55, 0.5), (0.45, 0.9), (0.1, 0.9)))
RIGHT_LOW = Polygon((X, Y), ((0.5, 0.1), (0.9, 0.1), (0.9, 0.3), (0.525, 0.3)))
APART = Ellipsoid((X, Y), (0.75, 0.65), ((0.02, 0.005), (0.005, 0.02)))


def plot_of(parent, others=np.zeros((0, 2))):  # noqa: B008
    everything = np.vstack([parent, others])
    outside = np.arange(len(everything)) >= len(parent)
    return PlotEvents(parent, np.ones(len(parent)), everything, outside)


def clusters(*groups, seed=0, width=0.04):
    """Each group is (events, x, y)."""
    rng = np.random.default_rng(seed)
    points = np.vstack([rng.normal(centre, width, (n, 2)) for n, *centre in groups])
    return plot_of(points)


def adapted(region, reference, target):
    found = adapt_plot([0], [GatedPlot({0: region}, reference)], target)
    return found.borders.regions[0]


def share(region, events):
    return region_test(region)(list(events.points.T.copy())).mean()


def shaken(regions, seed, size=0.08):
    borders = Borders.of(regions)
    offsets = np.random.default_rng(seed).uniform(-size, size, (len(borders.owners), 1))
    return borders.moved(offsets, np.ones(1)).regions


@given(st.integers(0, 1000))
def test_a_quadrants_parts_take_every_event_once_however_its_sides_are_pulled(seed):
    parts = shaken(list(quadrants_at(X, Y, 0.4, 0.6).values()), seed)
    assert (sum(region_test(part)(GRID).astype(int) for part in parts) == 1).all()
    assert parts[1].low != (0.4, 0.6)


@given(st.integers(0, 1000))
def test_neighbours_keep_their_kind_and_do_not_come_to_overlap(seed):
    regions = shaken([LEFT, RIGHT_LOW, APART], seed)
    assert [type(one) for one in regions] == [Polygon, Polygon, Ellipsoid]
    assert [len(one.vertices) for one in regions[:2]] == [5, 4]
    assert (sum(region_test(one)(GRID).astype(int) for one in regions) > 1).mean() < 5e-4


def test_a_corner_on_the_edge_of_the_plot_keeps_the_events_piled_there():
    borders = Borders.of(
        [Polygon((X, Y), ((0, 0.2), (0.5, 0.2), (0, 0.8)))], np.array([[0, 1]] * 2)
    )
    moved = borders.moved(borders.normals[:, :1] * 0.1, np.ones(1)).regions[0]
    assert [x for x, _ in moved.vertices] == [0, pytest.approx(0.6, abs=0.02), 0]


def test_neighbours_are_fitted_exactly_to_a_gate_that_stays():
    parts = Borders.of(list(quadrants_at(X, Y, 0.4, 0.6).values()))
    wanted = list(quadrants_at(X, Y, 0.47, 0.52).values())
    assert list(beside(parts, {1: wanted[1]}).regions) == wanted


@pytest.mark.parametrize(
    "gate",
    [
        Rectangle((X, Y), (0.45, -INF), (INF, INF)),
        Polygon((X, Y), ((0.45, 0.3), (0.75, 0.3), (0.78, 0.7), (0.45, 0.7))),
        Ellipsoid((X, Y), (0.6, 0.5), ((0.02, 0), (0, 0.02))),
    ],
)
def test_a_gate_follows_a_shift_while_its_population_triples(gate):
    reference = clusters((3600, 0.3, 0.5), (400, 0.6, 0.5))
    target = clusters((2800, 0.42, 0.55), (1200, 0.72, 0.55), seed=1)
    assert abs(share(gate, target) - 0.3) > 0.05
    assert share(adapted(gate, reference, target), target) == pytest.approx(0.3, abs=0.006)


@pytest.mark.parametrize(("before", "after"), [(0, 600), (0, 2400), (1500, 0), (1500, 40)])
def test_a_population_that_appears_or_vanishes_keeps_its_true_size(before, after):
    gate = Rectangle((X, Y), (0.42, -INF), (INF, INF))
    reference = clusters((4000 - before, 0.3, 0.5), (before, 0.55, 0.5))
    target = clusters((4000 - after, 0.3, 0.5), (after, 0.55, 0.5), seed=1)
    assert share(adapted(gate, reference, target), target) == pytest.approx(after / 4000, abs=0.008)


@pytest.mark.parametrize(
    ("before", "after", "drift"),
    [*product([0], [0.3, 0.85, 1], [0, 0.08]), (0.4, 0, 0), (0.4, 0.9, 0), (0.4, 0.4, 0.08)],
)
def test_a_threshold_follows_the_instrument_and_not_a_response(before, after, drift):
    def tube(responding, shift, seed):
        cells = (round(1000 * (1 - responding)), 0.3, 0.5), (round(1000 * responding), 0.39, 0.5)
        others = clusters((2000, 0.25, 0.3), seed=seed + 2).points
        shift = np.array([shift, 0])
        return plot_of(clusters(*cells, seed=seed).points + shift, others + shift)

    gate = Rectangle((X,), (0.385,), (INF,))
    found = adapted(gate, tube(before, 0, 0), tube(after, drift, 1))
    assert found.low[0] - 0.385 == pytest.approx(drift, abs=0.02 if drift else 0.002)


@pytest.mark.parametrize("drift", [0, 0.06])
def test_a_gate_in_an_empty_region_moves_with_the_drift_and_no_further(drift):
    gate = Rectangle((X, Y), (0.75, 0.75), (0.9, 0.9))
    reference = clusters((4000, 0.2, 0.2))
    moved = adapted(gate, reference, clusters((4000, 0.2 + drift, 0.2), seed=1))
    assert [*moved.low, *moved.high] == pytest.approx(
        [0.75 + drift, 0.75, 0.9 + drift, 0.9], abs=0.012
    )


def test_a_threshold_on_an_even_smear_stays():
    rng = np.random.default_rng(0)
    smears = [plot_of(p) for p in rng.uniform(0.1, 0.9, (2, 5000, 2))]
    assert adapted(Rectangle((X,), (0.4,), (INF,)), *smears).low[0] == pytest.approx(0.4, abs=0.01)


def test_one_wrong_reference_is_outvoted_and_raises_the_expected_error():
    def propose(*thresholds):
        plots = [
            GatedPlot({0: Rectangle((X,), (at,), (INF,))}, clusters(*groups, seed=seed + 1), 0.1)
            for seed, at in enumerate(thresholds)
        ]
        return adapt_plot([0], plots, clusters(*groups))

    groups = (2000, 0.3, 0.5), (2000, 0.6, 0.5)
    agreed, disputed = propose(0.45, 0.45, 0.45), propose(0.45, 0.45, 0.7)
    assert disputed.borders.regions[0].low[0] == pytest.approx(0.45, abs=0.02)
    assert disputed.misplaced[0] > 10 * agreed.misplaced[0]


def test_calibration_finds_a_planted_curve():
    rng = np.random.default_rng(0)
    risks = rng.normal(0, 1.5, 6000)
    curve = Calibration.fit(risks, rng.random(6000) < 1 / (1 + np.exp(1 + 2 * risks)))
    assert (curve.intercept, curve.slope) == pytest.approx((-1, -2), abs=0.15)


def test_a_sample_unlike_all_references_is_less_sure_than_the_held_out_ones_were():
    curve = Calibration(distance=0.05)
    near, usual, far = (curve.confidence(np.zeros(1), at)[0] for at in (0.01, 0.05, 0.2))
    assert near == usual > far + 0.15
