"""A sample's own gate, brought to where the references would draw it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..cytometry.shapes import Polygon, Region
from .borders import Borders
from .plot import AdaptedPlot, beside

_TORN = 0.7
"""A gate that shares less than this of the borders it usually shares was moved by itself."""
_NOISE = 0.6
"""A side within this many standard deviations of where it is expected is about right."""
_ROUNDS = 3  # of matching sides and moving, since a gate far off first meets the wrong sides
_ASTRAY, _MOSTLY = 0.06, 0.85  # an outline has arrived if this share of it lies so near
_LEAST_SPREAD = 0.004  # one channel of FlowJo's 256


def mended(own: Sequence[Region], place: int, expected: AdaptedPlot) -> dict[int, Region]:
    """New shapes of the same kinds for the region at ``place``, and for those that go with it.

    A gate that has come away from its neighbours goes back to them. One that still shares its
    borders takes its neighbours along, so that a quadrant's parts still meet.

    Parameters
    ----------
    own
        The sample's regions on one plot, in the order of the ``expected`` ones.
    """
    goal, whole = expected.borders, Borders.of(own)
    torn = (
        whole.shared[whole.owners == place].sum() < _TORN * goal.shared[goal.owners == place].sum()
    )
    spreads = expected.spreads
    if torn:
        goal = beside(goal, {at: region for at, region in enumerate(own) if at != place})
        if len(goal.owners) == len(spreads):
            spreads = np.where(goal.shared > 0.5, 0, spreads)
    places = [place] if torn or not whole.shared[whole.owners == place].any() else range(len(own))
    partners = np.array([at if at == place else -1 for at in places])
    regions: Sequence[Region] = [own[at] for at in places]
    for rigid in [True] * _ROUNDS * (len(places) == 1) + [False]:
        borders = Borders.of(regions, rigid=rigid)
        offsets = borders.offsets_to(goal, partners)
        known, noise = ~np.isnan(offsets), _spreads_at(borders, goal, spreads)
        offsets = np.nan_to_num(offsets)
        if rigid:
            weights = known * noise.min(initial=1) / noise
        else:
            off = np.abs(offsets).mean(axis=1, keepdims=True) / (_NOISE * noise)
            offsets, weights = offsets * (off > 1), np.where(known, 1.0, 1e-3)
        regions = borders.moved(offsets, weights).regions
    if len(places) == 1:
        return {place: _unless_astray(regions[0], goal.regions[place])}
    return dict(zip(places, regions, strict=True))


def _unless_astray(found: Region, goal: Region) -> Region:
    """The references' own corners for a polygon whose sides could not be brought to theirs."""
    if not (isinstance(found, Polygon) and isinstance(goal, Polygon)):
        return found
    offsets = Borders.of([goal]).offsets_to(Borders.of([found]), np.zeros(1, int))
    near = np.abs(np.nan_to_num(offsets, nan=np.inf)) < _ASTRAY
    return found if near.mean() > _MOSTLY else replace(found, vertices=goal.vertices)


def _spreads_at(borders: Borders, goal: Borders, spreads: Floats) -> Floats:
    """Sides × 1: the spread of the expected side that is most like each."""
    if len(spreads) != len(goal.owners) or not len(spreads):
        return np.full((len(borders.owners), 1), _LEAST_SPREAD)
    gaps = np.abs(borders.points.mean(axis=1)[:, None] - goal.points.mean(axis=1)).sum(axis=2)
    nearest = (gaps + 1 - borders.normals @ goal.normals.T).argmin(axis=1)
    return spreads[nearest, None] + _LEAST_SPREAD
