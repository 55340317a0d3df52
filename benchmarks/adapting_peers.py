"""What adapting is compared with. Each gives the events of the preview in each gate."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from scipy.ndimage import gaussian_filter1d

from gatescope.core.adapt.hierarchy import Adaptation, plan_gates, shape_from
from gatescope.core.adapt.plots import Plot
from gatescope.core.adapt.profiles import PlotEvents
from gatescope.core.adapt.references import Reference, plot_positions
from gatescope.core.arrays import Bools, Floats
from gatescope.core.cohort import Cohort, cached
from gatescope.core.cytometry.redraw import on_axes, with_coordinates
from gatescope.core.cytometry.shapes import GatePath, Region
from gatescope.core.editing.trial import preview_members, preview_test

Gates = dict[str, Bools]
GRID = np.linspace(-0.1, 1.1, 241)


def adapted(cohort: Cohort, sample: str, references: Sequence[Reference]) -> Gates:
    """gatescope's ``auto``."""
    return {
        n: gate.members for n, gate in Adaptation.of(cohort, sample, references).gates().items()
    }


@cached(key=lambda cohort, sample, one: (cohort.pipeline.sample_key(sample), one.key))
def copied(cohort: Cohort, sample: str, reference: Reference) -> Gates:
    """One reference's gates as they are."""
    plan, known = plan_gates(cohort, sample, [reference], {})[0], dict[GatePath, Bools]()
    known[()] = preview_members(cohort, sample, None)
    for name, planned in plan.items():
        shape = shape_from(
            name, plan, lambda _, r: on_axes(r, reference.axes_in(cohort, sample, r.axes))
        )
        known[planned.path] = preview_test(cohort, sample, shape, known[planned.path[:-1]], known)
    return {name: known[planned.path] for name, planned in plan.items()}


def nearest_copy(cohort: Cohort, sample: str, references: Sequence[Reference]) -> Gates:
    """gatescope's ``copy``: each gate from the nearest reference that has it."""
    found = Adaptation.of(cohort, sample, references, move=False).gates()
    return {name: gate.members for name, gate in found.items()}


def median_gate(cohort: Cohort, sample: str, references: Sequence[Reference]) -> Gates:
    """The events that most references' gates take, which for a threshold is the median."""
    copies = [copied(cohort, sample, one) for one in references]
    names = dict.fromkeys(name for one in copies for name in one)
    return {name: np.mean([c[name] for c in copies if name in c], axis=0) >= 0.5 for name in names}


def nearest_median(cohort: Cohort, sample: str, references: Sequence[Reference]) -> Gates:
    """The median gate of the three nearest references."""
    ranked = sorted(references, key=lambda one: one.distance(cohort, sample))
    return median_gate(cohort, sample, ranked[:3])


def flowlearn(cohort: Cohort, sample: str, references: Sequence[Reference]) -> Gates:
    """After flowLearn (Lux et al., 2018), from the root down.

    On each plot the reference with the nearest densities, by their absolute difference, is aligned
    on each axis by derivative dynamic time warping, and its gate follows the alignment.
    """
    plan = Adaptation.of(cohort, sample, references).plan
    known = {(): preview_members(cohort, sample, None)}
    for name, planned in plan.items():
        parent = known[planned.path[:-1]]

        def warped(place: int, theirs: Region, name: str = name, parent: Bools = parent) -> Region:
            axes = plan[name].source.axes_in(cohort, sample, theirs.axes)
            own = plot_positions(cohort, sample, parent, axes)
            plot = Plot.of(cohort, sample, axes, own, boxes=False)
            target = _densities(plot.events(own, axes))
            drawn = filter(None, (plot.drawn(one, [(name, place)], 0) for one in references))
            best = min(drawn, key=lambda one: np.abs(_densities(one.events) - target).sum())
            slopes = np.gradient(_densities(best.events), axis=1), np.gradient(target, axis=1)
            moves = [
                np.interp(_warp(*pair), np.arange(len(GRID)), GRID) - GRID
                for pair in zip(*slopes, strict=True)
            ]
            region = best.regions[name, place]
            return plot.leave(
                with_coordinates(region, lambda at, x: x + np.interp(x, GRID, moves[at]))
            )

        shape = shape_from(name, plan, warped)
        known[planned.path] = preview_test(cohort, sample, shape, parent, known)
    return {name: known[planned.path] for name, planned in plan.items()}


def _densities(events: PlotEvents) -> Floats:
    step = GRID[1] - GRID[0]
    bins = np.rint((events.points.T - GRID[0]) / step).clip(0, len(GRID) - 1).astype(int)
    counts = np.array([np.bincount(row, events.weights, len(GRID)) for row in bins], float)
    return gaussian_filter1d(counts, 0.02 / step) / max(events.weights.sum(), 1)


@njit(cache=True)
def _warp(ours: Floats, theirs: Floats) -> Floats:
    """For each of our bins, the place among theirs on the best path of slopes from 1/2 to 2."""
    size = len(ours)
    steps = np.array([(1, 1), (1, 2), (2, 1)])
    costs, taken = np.full((size, size), np.inf), np.zeros((size, size), np.int64)
    costs[0, 0] = 0
    for i in range(1, size):
        for j in range(1, size):
            for k in range(3):
                a, b = i - steps[k, 0], j - steps[k, 1]
                if a >= 0 and b >= 0:
                    cost = costs[a, b] + (steps[k].sum()) * abs(ours[i] - theirs[j])
                    if cost < costs[i, j]:
                        costs[i, j], taken[i, j] = cost, k
    i, j, places = size - 1, size - 1, np.zeros(size)
    while i > 0:
        a, b = steps[taken[i, j]]
        for back in range(a):
            places[i - back] = j - back * b / a
        i, j = i - a, j - b
    return places
