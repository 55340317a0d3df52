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
def test_events_stay_in_their_gate_but_for_those_on_the_outline_of_a_grid(kind, old, new):
    region = REGIONS[kind](tuple(Axis(name, old, limits=(0, 1)) for name in "xy"))
    changes = [AxisChange(axis, Axis(axis.channel, new)) for axis in region.axes]
    before = inside(region)
    assert 50 < before.sum() < len(EVENTS)
    moved = inside(redraw(region, changes, grids=False, tolerance=1e-6)) != before
    if getattr(region, "bins", None):
        places = np.clip(old.apply(EVENTS[moved]), 0, 1)
        assert (distances(places, np.array(region.vertices)) < 1.5 / region.bins).all()
    else:
        assert moved.sum() <= 1


def distances(points, corners):
    """From each point to the nearest side of a polygon."""
    sides, offsets = np.roll(corners, -1, axis=0) - corners, points[:, None] - corners
    shares = np.clip((offsets * sides).sum(axis=2) / (sides**2).sum(axis=1), 0, 1)
    return np.linalg.norm(offsets - shares[..., None] * sides, axis=2).min(axis=1)
