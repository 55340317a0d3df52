"""The gates of a plot as lines and labels, for the pages and for paper alike.

Places are shares of the plot's sides, from its lower left corner. Labels look for room on a grid
of squares, whose rows run from the bottom.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from ..arrays import Bools, Floats, Ints
from ..cytometry.label_layout import lines_of, text_size
from ..cytometry.regions import outline_vertices, region_test
from ..cytometry.shapes import Not, Region
from .plots import GatePlot, drawn_region

PEAK = 0.8
"""How high a histogram is drawn, which leaves room for its gates' labels."""
Measure = Callable[[Sequence[str]], tuple[float, float]]
"""The width and height of lines of text, in pixels."""
_GRID = 96
_MARGIN_PIXELS = 2  # around a label
_STRAYS = 3  # The dots that a label may lie on; none in a plot or a gate of `_FEW` events.
_FEW = 1000
_NEAR, _REACH = 8, 22  # squares: a lone gate's label needs no leader; the longest leader
_CANDIDATES = 400
# What a place costs, in squares that a label would move to avoid it.
_IN_ANOTHER, _HIDING, _OTHER_FORM, _BLOCKED = 70, 10, 3, 1000
_HIDDEN = 0.2  # for each square's worth of clutter
_PULL = 0.15  # towards the gate's middle, for each square


@dataclass(frozen=True)
class Outline:
    """A gate on a plot.

    Attributes
    ----------
    corners
        The closed line around it, or the bar of a range. Open sides lie outside the plot.
    outside
        Whether the gate keeps the events outside the line.
    overlaps
        Whether much of its area is another gate's too, so that a place cannot tell them apart.
    lines, centre
        Its label, and where that stands.
    leader
        The ends of a line from the label into the gate, unless it is plain whose it is.
    key
        Its name and share, if the label has no room for both and they must stand by the plot.
    """

    gate: str
    corners: Floats
    outside: bool
    overlaps: bool
    lines: list[str]
    centre: Floats
    leader: Floats | None
    key: str


def outlines(
    plot: GatePlot,
    pixels: int,
    bullet: str = "",
    measure: Measure = text_size,
    *,
    keyed: bool = False,
) -> list[Outline]:
    """The plot's `drawn` gates, with labels laid out for a side of so many ``pixels``.

    A label takes a place clear of outlines, events and other labels. If none is near its gate, it
    stands where it hides little. But if the plot is ``keyed``, a label that has no clear place near
    its gate shrinks to the share, or to nothing. The ``bullet`` stands before each name.
    """
    regions = {gate: one for gate, shape in plot.drawn.items() if (one := drawn_region(shape))}
    corners = {gate: _corners(plot, regions[gate], place) for place, gate in enumerate(regions)}
    insides = {gate: _inside(plot, regions[gate], corners[gate]) for gate in regions}
    depth, found = np.sum(list(insides.values()), axis=0), dict[str, Outline]()
    room = _Room(_clutter(plot, corners, insides), pixels, measure, keyed)
    # Small gates choose first, since they have the fewest places within reach.
    for gate in sorted(regions, key=lambda gate: insides[gate].sum()):
        name, own = bullet + plot.gates.name(gate), insides[gate]
        outside, others = isinstance(plot.drawn[gate], Not), depth > own
        share = plot.gates.share(gate, plot.parent) + " outside" * outside
        wide, narrow = (lines_of(name, part * pixels) for part in (0.6, 0.35))
        forms = [[*wide, *lines_of(share, 0.9 * pixels)], lines_of(f"{name} {share}", 0.9 * pixels)]
        forms += [[*narrow, share]] * (" ".join(narrow) == name and narrow != wide)
        foreign = np.any([others & ~own, *(insides[smaller] for smaller in found)], axis=0)
        whole = room.take(forms, own, foreign)
        label = whole or (len(regions) > 1 and room.take([[share]], own, foreign))
        overlaps = bool(np.sum(own & others) > own.sum() / 4)
        key = "" if whole else f"{name} {share}"
        lines, centre, leader = label or ([], np.zeros(2), None)
        found[gate] = Outline(gate, corners[gate], outside, overlaps, lines, centre, leader, key)
    return [found[gate] for gate in regions]


class _Room:
    """A plot's squares. Clutter that adds up to 1 under a label blocks its place."""

    def __init__(self, clutter: Floats, pixels: int, measure: Measure, strict: bool) -> None:
        self.clutter, self.pixels, self.measure, self.strict = clutter, pixels, measure, strict
        self.labels = np.zeros(clutter.shape, bool)

    def take(
        self, forms: Sequence[list[str]], own: Bools, foreign: Bools
    ) -> tuple[list[str], Floats, Floats | None] | None:
        """The form of a label that stands best for the gate ``own``, its centre and its leader.

        On ``foreign`` squares it would be taken for another gate's.
        """
        sizes = (np.array([*map(self.measure, forms)]) + 2 * _MARGIN_PIXELS) * _GRID / self.pixels
        halves = np.ceil(sizes / 2 - 0.5).astype(int)
        inner = scipy.ndimage.binary_erosion(own, iterations=2)
        aim = next(one for one in (inner & ~foreign, inner, own) if one.any())
        away, nearest = scipy.ndimage.distance_transform_edt(~aim, return_indices=True)
        places = np.indices(own.shape)[::-1].transpose(1, 2, 0)
        pull = _PULL * np.linalg.norm(places - places[aim].mean(axis=0), axis=2)
        costs = np.array([self._hidden(half) for half in halves])
        costs += away + pull + foreign * (_BLOCKED if self.strict else _IN_ANOTHER)
        costs[1:] += _OTHER_FORM
        best = np.argpartition(costs, _CANDIDATES, axis=None)[:_CANDIDATES]
        form, rows, columns = np.unravel_index(best, costs.shape)
        centres, ends = places[rows, columns], nearest[::-1, rows, columns].T
        # A leader starts where the line from the label's centre leaves its box.
        within = (sizes[form] / 2 - 0.5) / np.abs(ends - centres).clip(1e-9)
        starts = centres + within.min(axis=1, keepdims=True).clip(0, 1) * (ends - centres)
        lengths = np.linalg.norm(ends - starts, axis=1)
        led = ~own[rows, columns] & (foreign.any() | (lengths > _NEAR))
        across, up = np.linspace(starts, ends, 2 * _REACH).round().astype(int).T
        astray = led & (self.labels[up, across].any(axis=1) | (lengths > _REACH))
        totals = costs.flat[best] + _BLOCKED * (astray & self.strict)
        if totals[at := int(totals.argmin())] >= _BLOCKED and self.strict:
            return None
        self.labels |= (np.abs(places - centres[at]) <= halves[form[at]]).all(axis=2)
        self.clutter[self.labels] = _BLOCKED
        self.clutter[up[at], across[at]] += led[at]
        centre, *leader = (np.array([centres[at], starts[at], ends[at]]) + 0.5) / _GRID
        return forms[form[at]], centre, np.array(leader) if led[at] else None

    def _hidden(self, half: Ints) -> Floats:
        """The cost of what a box around each square would hide."""
        size = 2 * half[::-1] + 1
        mean = scipy.ndimage.uniform_filter(self.clutter, size, mode="constant", cval=_BLOCKED)
        under = mean * size.prod()
        if self.strict:
            return np.where(under > 0.99, _BLOCKED, 4 * under)
        return np.where(under > 0.99, _HIDING + _HIDDEN * under, 4 * under)


def _corners(plot: GatePlot, region: Region, place: int) -> Floats:
    vertices = outline_vertices(region)
    own = [
        np.nan_to_num(plot.shares(at, vertices[:, at]), neginf=-1, posinf=2) for at in plot.sides
    ]
    if len(own) == 2:
        return np.column_stack(own)[[*range(len(vertices)), 0]]
    ends = np.repeat(np.clip([own[0].min(), own[0].max()], 0, 1), 3)
    return np.c_[ends, PEAK - 0.2 * (place % 4) + np.array([0.02, -0.02, 0, 0, 0.02, -0.02])]


def _along(corners: Floats) -> Floats:
    """Points all along a line, less than a square apart."""
    steps = np.linalg.norm(np.diff(corners, axis=0), axis=1).clip(1e-9, 100).cumsum()
    even = np.linspace(0, steps[-1], int(3 * _GRID * steps[-1]) + 2)
    return np.column_stack([np.interp(even, [0, *steps], side) for side in corners.T])


def _tally(points: Floats) -> Floats:
    """How many of the points lie in each square."""
    return np.histogram2d(points[:, 1], points[:, 0], _GRID, [(0, 1), (0, 1)])[0]


def _inside(plot: GatePlot, region: Region, corners: Floats) -> Bools:
    """The squares that a region holds; those of its line if it is a bar, tiny or out of sight."""
    if len(plot.axes) == 2:
        middles = (np.linspace(*ends, 2 * _GRID + 1)[1::2] for ends in plot.ranges)
        grid = [side.ravel() for side in np.meshgrid(*middles)]
        if (inside := region_test(region)(grid[: len(region.axes)])).any():
            return inside.reshape(_GRID, _GRID)
    return _tally(_along(corners).clip(0, 1)) > 0


def _clutter(plot: GatePlot, corners: dict[str, Floats], insides: dict[str, Bools]) -> Floats:
    """The events and the outlines."""
    if len(plot.axes) == 1:
        heights = PEAK * plot.heights(2 * _GRID)[0].reshape(-1, 2).max(axis=1)
        clutter = 1.0 * (np.arange(_GRID)[:, None] < _GRID * heights)
    else:
        shares = [np.nan_to_num(plot.shares(at, plot.values[at])) for at in plot.sides]
        dots = _tally(np.column_stack(shares).clip(0, 1))
        few = [inside for gate, inside in insides.items() if plot.gates.count(gate) < _FEW]
        precious = np.any(few, axis=0) | (len(plot.rows) < _FEW)
        clutter = np.minimum(dots / np.where(precious, 1, _STRAYS + 1), 1)
    for line in corners.values():
        clutter[_tally(_along(line)) > 0] = _STRAYS
    return clutter
