"""The gates of one plot: where the references' votes put them, and a wrong one brought there."""

from collections.abc import Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from ..arrays import Bools, Floats, Ints
from ..cytometry.redraw import with_coordinates
from ..cytometry.shapes import Polygon, Rectangle, Region
from .borders import POINTS, UNLIMITED, Borders
from .profiles import PLACES, STEP, PlotEvents, side_movement
from .thresholds import within_drift

_LEAST_SAY = 0.02  # of the nearest reference's weight; further ones are not worth moving
_FIXED, _ROUNDING = 500.0, 2e-3  # the weight of a side that may not move, and how near it comes
_VOTERS = 8
"""The most references whose gates are moved on one plot."""
_DISTANCE_POWER = 2.5
"""A reference's weight falls with this power of its distance."""
_PLOT_SHARE = 0.5
"""The part of that distance which is measured on the plot itself, not on the whole sample."""
_OUTLIER = 0.08
"""A reference whose side lies this far from the median side loses half its weight."""
_HABIT = 0.04
"""How far a person's gate lies from any prediction, for each unit of distance."""
_TORN = 0.7
"""A gate that shares less than this of the borders it usually shares was moved by itself."""
_NOISE = 0.6
"""A side within this many standard deviations of where it is expected is about right."""
_ROUNDS = 3  # of matching sides and moving, since a gate far off first meets the wrong sides
_ASTRAY, _MOSTLY = 0.06, 0.85  # an outline has arrived if this share of it lies so near
_LEAST_SPREAD = 0.004  # one channel of FlowJo's 256


@dataclass(frozen=True)
class GatedPlot:
    """A reference's plot. ``distance`` is that of the whole sample from the target, from 0 to 1."""

    regions: Mapping[Hashable, Region]
    events: PlotEvents
    distance: float = 0.0


@dataclass(frozen=True)
class AdaptedPlot:
    """The gates as they are proposed.

    Attributes
    ----------
    borders
        Their regions, in the order asked for.
    voters
        The places of the references that were used, the one with the most say first.
    spreads
        For each side, the standard deviation of where a person would put it.
    misplaced
        For each region, the share of the parent's events expected on the wrong side of it.
    """

    borders: Borders
    voters: tuple[int, ...]
    spreads: Floats
    misplaced: Floats


def adapt_plot(
    names: Sequence[Hashable],
    references: Sequence[GatedPlot],
    target: PlotEvents,
    *,
    limits: Floats = UNLIMITED,
) -> AdaptedPlot:
    """Move each reference's gates onto the target, and take the weighted mean of their sides.

    Parameters
    ----------
    names
        The regions to propose. At least one reference has all of them, and lends them their form.
    limits
        2 × 2: where events pile up on each axis.
    """
    on_plot, overall = np.array(
        [(one.events.distance(target), one.distance) for one in references]
    ).T
    distances = _PLOT_SHARE * on_plot + (1 - _PLOT_SHARE) * overall
    weights = (distances + STEP) ** -_DISTANCE_POWER
    places = np.array([_places(names, one.regions) for one in references])
    voters = _voters(weights, np.all(places >= 0, axis=1))
    weights, places = weights[voters] / weights[voters].sum(), places[voters]
    moved, uncertain = [], 0.0
    for voter, weight in zip(voters, weights, strict=True):
        own = references[voter]
        borders = Borders.of([own.regions[name] for name in names if name in own.regions], limits)
        if len(borders.owners):
            movement = side_movement(borders, own.events, target)
            offsets = within_drift(movement.offsets, borders, own.events, target)
            borders = borders.moved(offsets[:, None], movement.weights[:, None])
            uncertain += weight * np.average(movement.spreads**2, weights=movement.weights)
        moved.append(borders)
    form = moved[_most_typical(moved, places, weights)]
    if not len(form.owners):
        return AdaptedPlot(form, tuple(voters), np.zeros(0), np.zeros(len(names)))
    offsets = np.array([form.offsets_to(*pair) for pair in zip(moved, places, strict=True)])
    mean, variance = _robust_mean(offsets, weights)
    found = form.moved(mean, (weights[:, None, None] * ~np.isnan(offsets)).sum(axis=0) ** 2 + 1e-3)
    habit = _HABIT * (weights @ distances[voters])
    spreads = np.sqrt(variance.mean(axis=1) + uncertain * (weights @ weights) + habit**2 + 1e-8)
    if len(found.owners) != len(spreads):
        spreads = np.full(len(found.owners), spreads.mean())
    return AdaptedPlot(found, tuple(voters), spreads, _misplaced(found, spreads, target))


def beside(borders: Borders, fixed: Mapping[int, Region]) -> Borders:
    """The regions, fitted to the ``fixed`` ones that stand in place of some of them."""
    if not fixed or not len(borders.owners):
        return borders
    names = range(len(borders.regions))
    actual = Borders.of([fixed[at] for at in names if at in fixed], borders.limits)
    offsets = borders.offsets_to(actual, _places(names, fixed))
    found = borders.moved(np.nan_to_num(offsets), np.where(np.isnan(offsets), 1, _FIXED))
    boxes = [box for box in fixed.values() if isinstance(box, Rectangle)]

    def snapped(axis: int, values: Floats) -> Floats:
        for bound in (side[axis] for box in boxes for side in (box.low, box.high)):
            values = np.where(np.abs(values - bound) < _ROUNDING, bound, values)
        return values

    return Borders.of([with_coordinates(one, snapped) for one in found.regions], borders.limits)


def mended(
    own: Sequence[Region], place: int, expected: AdaptedPlot, *, wholly: bool = False
) -> dict[int, Region]:
    """New shapes of the same kinds for the region at ``place``, and for those that go with it.

    A gate that has come away from its neighbours goes back to them. One that still shares its
    borders takes its neighbours along, so that a quadrant's parts still meet.

    Parameters
    ----------
    own
        The sample's regions on one plot, in the order of the ``expected`` ones.
    wholly
        Also move the sides that are about right.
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
            offsets, weights = offsets * ((off > 1) | wholly), np.where(known, 1.0, 1e-3)
        regions = borders.moved(offsets, weights).regions
    if len(places) == 1:
        return {place: _unless_astray(regions[0], goal.regions[place])}
    return dict(zip(places, regions, strict=True))


def _places(names: Sequence[Hashable], regions: Container[Hashable]) -> Ints:
    present = np.array([name in regions for name in names])
    return np.where(present, present.cumsum() - 1, -1)


def _voters(weights: Floats, complete: Bools) -> list[int]:
    """The nearest references, and among them one that has all the regions."""
    ranked = np.argsort(-weights, kind="stable").tolist()
    chosen = [at for at in ranked[:_VOTERS] if weights[at] >= _LEAST_SAY * weights.max()]
    return list(dict.fromkeys([*chosen, next(at for at in ranked if complete[at])]))


def _most_typical(moved: Sequence[Borders], places: Ints, weights: Floats) -> int:
    """The reference with all the regions whose gates lie nearest to the others'."""
    centres = np.full((*places.shape, 2), np.nan)
    for own, borders, row in zip(centres, moved, places, strict=True):
        for name, place in enumerate(row):
            if (sides := borders.owners == place).any():
                own[name] = borders.points[sides].reshape(-1, 2).mean(axis=0)
    gaps = np.nansum(np.abs(centres[:, None] - centres), axis=(2, 3)) @ weights
    return int(np.where((places >= 0).all(axis=1), gaps, np.inf).argmin())


def _robust_mean(offsets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and variance over references (the first axis), in which a lone voice fades."""
    says = weights[:, None, None] * ~np.isnan(offsets)
    values = np.nan_to_num(offsets)
    gaps = (np.abs(values[:, None] - values) * says).sum(axis=1)
    central = np.where(says > 0, gaps, np.inf).argmin(axis=0)
    median = np.take_along_axis(values, central[None], 0)
    trusted = says / (1 + ((values - median) / _OUTLIER) ** 2)
    mean = (trusted * values).sum(axis=0) / trusted.sum(axis=0).clip(min=1e-12)
    variance = (says * (values - mean) ** 2).sum(axis=0) / says.sum(axis=0).clip(min=1e-12)
    return mean.reshape(-1, POINTS), variance


def _misplaced(borders: Borders, spreads: Floats, target: PlotEvents) -> Floats:
    facing = target.profiles(borders, np.zeros(2), margin=0)[0]
    crossing = (facing * scipy.special.ndtr(-np.abs(PLACES) / spreads[:, None])).sum(axis=1)
    return np.bincount(borders.owners, crossing, len(borders.regions)) / max(len(target.points), 1)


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
