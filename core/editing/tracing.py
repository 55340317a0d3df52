"""The gates of a plot as lines and labels, for the pages and for paper alike.

Places are shares of the plot's sides, from its lower left corner.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats
from ..cytometry.label_layout import LINE_PIXELS, Label, lines_of, spread_out
from ..cytometry.regions import outline_vertices, region_test
from ..cytometry.shapes import Not, Region
from .plots import GatePlot, drawn_region

PEAK = 0.8
"""How high a histogram is drawn, which leaves room for its gates' labels."""
_GRID = 128  # Squares along a side, in which labels look for room.
_GAP_PIXELS = 4
_ON_EVENTS = 0.6  # How bad a label is on events, against one in another gate.


@dataclass(frozen=True)
class Outline:
    """A gate on a plot.

    Attributes
    ----------
    corners
        The closed line around it, or the bar of a range. Open sides lie outside the plot.
    outside
        Whether the gate keeps the events outside the line.
    lines, centre
        Its name and share, and where they stand.
    apart
        Whether they stand where they could be taken for another gate's.
    """

    gate: str
    corners: Floats
    outside: bool
    lines: list[str]
    centre: Floats
    apart: bool


def outlines(plot: GatePlot, pixels: int, bullet: str = "") -> list[Outline]:
    """The plot's `drawn` gates, with labels laid out for a side of so many ``pixels``.

    The ``bullet`` stands before each name.
    """
    regions = {gate: one for gate, shape in plot.drawn.items() if (one := drawn_region(shape))}
    corners = {gate: _corners(plot, regions[gate], place) for place, gate in enumerate(regions)}
    insides, clutter = _insides(plot, regions), {}
    if insides:
        events = _ON_EVENTS * (plot.counts(_GRID) > 0)
        taken = np.maximum(np.any(list(insides.values()), axis=0), events)
        clutter = {gate: np.where(inside, events, taken) for gate, inside in insides.items()}
    outside = {gate: isinstance(plot.drawn[gate], Not) for gate in regions}
    alone, labels = len(insides) < 2, []
    for gate, own in corners.items():
        share = plot.gates.share(gate, plot.parent) + " outside" * outside[gate]
        lines = [*lines_of(bullet + plot.gates.name(gate), 0.55 * pixels), share]
        x, y, free = _wanted(own, (LINE_PIXELS * len(lines) / 2 + _GAP_PIXELS) / pixels, alone)
        labels.append(Label(lines, x * pixels, y * pixels, clutter.get(gate) if free else None))
    found = []
    for gate, label, place in zip(regions, labels, spread_out(labels, pixels, pixels), strict=True):
        centre = np.where(np.isnan(place), (label.x, label.y), place) / pixels
        column, row = (centre * _GRID).clip(0, _GRID - 1).astype(int)
        apart = not alone and not insides[gate][row, column]
        found.append(Outline(gate, corners[gate], outside[gate], [*label.lines], centre, apart))
    return found


def _corners(plot: GatePlot, region: Region, place: int) -> Floats:
    vertices = outline_vertices(region)
    own = [
        np.nan_to_num(plot.shares(at, vertices[:, at]), neginf=-1, posinf=2) for at in plot.sides
    ]
    if len(own) == 2:
        return np.column_stack(own)[[*range(len(vertices)), 0]]
    ends = np.repeat(np.clip([own[0].min(), own[0].max()], 0, 1), 3)
    return np.c_[ends, PEAK - 0.2 * (place % 4) + np.array([0.02, -0.02, 0, 0, 0.02, -0.02])]


def _insides(plot: GatePlot, regions: Mapping[str, Region]) -> dict[str, Bools]:
    """The squares that each region holds; none on a histogram."""
    if len(plot.axes) == 1:
        return {}
    middles = (np.linspace(*ends, 2 * _GRID + 1)[1::2] for ends in plot.ranges)
    grid = [side.ravel() for side in np.meshgrid(*middles)]
    return {
        gate: region_test(region)(grid[: len(region.axes)]).reshape(_GRID, _GRID)
        for gate, region in regions.items()
    }


def _wanted(corners: Floats, half: float, alone: bool) -> tuple[float, float, bool]:
    """Where a label of this ``half`` height would best be, and whether it moves off the events.

    A quadrant's is at the plot's edge, a lone gate's beside it, and any other in its middle.
    """
    (left, bottom), (right, top) = corners.min(axis=0), corners.max(axis=0)
    x, y = np.clip([(left, bottom), (right, top)], 0, 1).mean(axis=0).tolist()
    if (left < 0 or right > 1) and (bottom < 0 or top > 1):
        return x, 1 - half if top > 1 else half, False
    if alone:
        y = bottom - half if top + 2 * half > 1 and bottom >= 2 * half else top + half
    return x, y, True
