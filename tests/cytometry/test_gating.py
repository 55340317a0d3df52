import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from flowutils.gating import points_in_polygon
from hypothesis import given
from hypothesis import strategies as st

from gatescope.core.cytometry.channels import Channel
from gatescope.core.cytometry.compensation import from_spillover
from gatescope.core.cytometry.gates import Gate, GateSet
from gatescope.core.cytometry.gating import bind
from gatescope.core.cytometry.regions import outline_vertices
from gatescope.core.cytometry.shapes import (
    AllOf,
    Axis,
    Ellipsoid,
    Listed,
    Member,
    Not,
    Polygon,
    Rectangle,
)
from gatescope.core.cytometry.transforms import Arcsinh, Linear

SOURCE = SimpleNamespace(channels=(Channel("X"), Channel("Y")), keywords={})
X, Y = Axis("X"), Axis("Y")
POSITIVE = Rectangle((X,), (0,), (np.inf,))


def inside(shape, events):
    return bind(GateSet((Gate(("g",), shape),)), SOURCE).apply(np.array(events, dtype=float))[0]


@given(seed=st.integers(0, 10**6), corners=st.integers(3, 12))
def test_polygons_that_cross_themselves_agree_with_flowutils(seed, corners):
    rng = np.random.default_rng(seed)
    vertices, events = rng.normal(size=(corners, 2)), rng.normal(size=(2500, 2))
    assert np.array_equal(
        inside(Polygon.in_units(X, Y, vertices), events), points_in_polygon(vertices, events)
    )


def test_boundaries():
    diamond = Polygon((X, Y), ((0, 2), (2, 0), (4, 2), (2, 4)))
    events = [(1, 1), (3, 3), (2, 4), (4, 2), (-1, 2), (5, 2), (1, 4), (np.nan, 2)]
    assert inside(diamond, events).tolist() == [True] * 4 + [False] * 4
    assert inside(Rectangle((X,), (1,), (3,)), events[:2]).tolist() == [True, False]


def test_an_ellipse_holds_the_share_of_a_normal_that_it_should():
    covariance = np.array([[4, 1.5], [1.5, 1]])
    events = np.random.default_rng(0).multivariate_normal([3, -1], covariance, 100_000)
    share = inside(Ellipsoid((X, Y), (3, -1), tuple(map(tuple, covariance))), events).mean()
    assert share == pytest.approx(1 - np.exp(-0.5), abs=0.005)


def test_a_hierarchy_gives_the_same_in_any_chunks_and_after_pickling():
    events = np.random.default_rng(1).normal(0, 50, (150_000, 2)).astype(np.float32)
    bright = Rectangle.in_units([Axis("Y", Arcsinh(5), compensation=True)], [10], [np.inf])
    gates = (
        Gate(("a", "neither"), Not(AllOf((Member(("a", "b")), POSITIVE)))),
        Gate(("a", "b"), bright),
        Gate(("a",), POSITIVE),
    )
    gate_set = GateSet(gates, from_spillover("XY", [[1, 0.5], [0, 1]], "test"))
    copy = pickle.loads(pickle.dumps(gate_set))
    bound = bind(copy, SOURCE)
    x, y = events.astype(float).T
    a, b = x >= 0, y - 0.5 * x >= 10
    assert repr(copy) == repr(gate_set)
    assert [gate.path[-1] for gate in bound.gates] == ["a", "b", "neither"]
    assert np.array_equal(bound.apply(events), [a, a & b, a & ~b])
    chunks = [bound.apply(chunk) for chunk in np.split(events, [0, 1, 70_001])]
    assert np.array_equal(np.hstack(chunks), [a, a & b, a & ~b])


def test_gates_that_cannot_be_applied_are_each_accounted_for():
    gates = (
        Gate(("fine",), POSITIVE),
        Gate(("lost",), Rectangle((Axis("Z"),), (0,), (1,))),
        Gate(("lost", "a"), POSITIVE),
        Gate(("lost", "a", "b"), POSITIVE),
        Gate(("hen",), Member(("egg",))),
        Gate(("egg",), Member(("hen",))),
    )
    bound = bind(GateSet(gates, None, ("Assumed.",), ("Unread.",)), SOURCE)
    assert bound.gates == gates[:1] and bound.notes == ("Assumed.",)
    assert bound.skipped == (
        "Unread.",
        "The gate lost is skipped, with the 2 gates below it: the sample has no channel Z.",
        "The gate hen is skipped: it is built on the gate egg, which is not applied.",
        "The gate egg is skipped: it is built on the gate hen, which is not applied.",
    )


def test_outlines_are_in_the_space_of_the_values():
    x = Axis("X", Linear(0, 10), limits=(0, 1))
    oval = Ellipsoid((x, Y), (0.5, 2), ((0.04, 0), (0, 9)))
    assert set(outline_vertices(Rectangle.in_units([x], [5], [np.inf]))[:, 0]) == {0.5, np.inf}
    np.testing.assert_allclose((((outline_vertices(oval) - (0.5, 2)) / (0.2, 3)) ** 2).sum(1), 1)


def test_events_of_another_width_are_refused():
    with pytest.raises(ValueError, match="2 channels"):
        inside(POSITIVE, [[1]])


def test_a_listed_gate_needs_no_parent_and_holds_its_children():
    low = Rectangle((X,), (0.0,), (2.0,))
    gates = (Gate(("absent", "odd"), Listed("odd")), Gate(("absent", "odd", "low"), low))
    events = np.arange(4.0)[:, None].repeat(2, axis=1)
    inside = bind(GateSet(gates), SOURCE).apply(events, {"odd": events[:, 0] % 2 == 1})
    assert inside.tolist() == [[False, True, False, True], [False, True, False, False]]
