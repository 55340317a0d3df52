"""A region keeps its events on other scales."""

from types import SimpleNamespace

import numpy as np
import pytest

from gatescope.core.cytometry.gates import Gate, GateSet
from gatescope.core.cytometry.gating import bind
from gatescope.core.cytometry.redraw import AxisChange, redraw
from gatescope.core.cytometry.shapes import Axis, Ellipsoid, Polygon, Rectangle
from gatescope.core.cytometry.transforms import Arcsinh, Biex, Identity, Linear, Log

SOURCE = SimpleNamespace(channels=[SimpleNamespace(name=name) for name in "xy"], keywords={})
EVENTS = np.sinh(np.random.default_rng(0).uniform(-4, 9, (40_000, 2))) * 100
STAR = ((0.1, 0.1), (0.9, 0.8), (0.1, 0.8), (0.9, 0.1), (0.5, 0.95))
REGIONS = {
    "crosses itself": lambda axes: Polygon(axes, STAR),
    "on a grid, with a hole": lambda axes: Polygon(axes, STAR, bins=256),
    "reaches the edges": lambda axes: Polygon(axes, ((0, 0), (1.3, 0.2), (0.6, 0.7), (-0.2, 1))),
    "on a grid, in a corner": lambda axes: Polygon(axes, ((0, 0), (0.6, 0), (0, 1)), bins=64),
    "ellipse": lambda axes: Ellipsoid(axes, (0.3, 0.5), ((0.12, 0.02), (0.02, 0.04))),
    "rectangle": lambda axes: Rectangle(axes, (0, 0.3), (0.5, 1.2)),
}


def inside(region):
    return bind(GateSet((Gate(("g",), region),)), SOURCE).apply(EVENTS)[0]


@pytest.mark.parametrize("kind", REGIONS)
@pytest.mark.parametrize("old", [Biex(width=-100), Log(1e5, 4), Linear(0, 1e5)])
@pytest.mark.parametrize("new", [Identity(), Arcsinh(50)])
def test_events_that_pile_up_or_are_binned_stay_in_their_gate(kind, old, new):
    region = REGIONS[kind](tuple(Axis(name, old, limits=(0, 1)) for name in "xy"))
    changes = [AxisChange(axis, Axis(axis.channel, new)) for axis in region.axes]
    before = inside(region)
    assert 50 < before.sum() < len(EVENTS)
    assert np.sum(inside(redraw(region, changes, grids=False)) != before) <= 1
