"""What lies behind one finding: its samples, and where one group has more events."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from ..arrays import Bools, Floats
from ..cohort import Cohort, cached
from ..errors import CannotAnswer
from ..transfer import NORMAL
from .answer import Comparison
from .measures import FEWEST_EVENTS
from .ungated import cluster_events

BINS = 64
# More units a side change the picture too little to pay for loading their events.
_MOST_UNITS = 16
# The plot leaves out this share of the events at each end, and adds a margin.
_TAIL, _MARGIN = 0.005, 0.15
# Scott's rule for two axes, in bins: about this much for one event, less with the sixth root.
_SMOOTHING_BINS = 8.0
_STAGE = "Finding the extra events"


def sample_points(cohort: Cohort, found: Comparison, test: int, marker: str) -> pd.DataFrame:
    """One row for each sample that took part in a ``test``, the number of a row of the table.

    ``value`` is a percentage, or the marker's median in the instrument's units. ``y`` is the
    percentage or the scaled median, and ``low`` to ``high`` its 90% interval where it is
    ``estimated``. ``unit``, ``group``, ``second`` and ``pair`` are the design's, and ``place`` is
    the group's number or its place in the trend.
    """
    design, own = found.design, found.populations
    column = own.names.index(found.table.at[test, "population"])
    errors = own.errors[:, column] * (not marker)
    if marker:
        y = low = high = own.medians[:, column, cohort.markers.index(marker)]
        value = cohort.pipeline.space.unscale(marker, np.nan_to_num(y))
    else:
        y = value = own.percents[:, column]
        margin = NORMAL * np.sqrt(errors)
        low, high = (
            100 * scipy.special.expit(scipy.special.logit(y / 100) + side * margin)
            for side in (-1, 1)
        )
    groups = design.groups[design.units]
    columns = {
        "sample": cohort.samples,
        "unit": design.units,
        "group": groups,
        "group_name": np.array(design.levels)[groups],
        "place": groups if design.trend is None else design.trend[design.units],
        "pair": design.blocks[design.units],
        "second": design.second.groups[design.units] if design.second else 0,
        "value": value,
        "y": y,
        "low": low,
        "high": high,
        "estimated": errors > 0,
    }
    return pd.DataFrame(columns)[found.used[test] & np.isfinite(y)].astype({"group_name": object})


@dataclass(frozen=True)
class ExtraEvents:
    """Each side's share of the events in each bin (2 × y × x), with every patient counting alike.

    ``limits`` holds the scaled ends of x and of y, and ``names`` the two sides.
    """

    densities: Floats
    limits: Floats
    names: tuple[str, str]

    @property
    def centres(self) -> Floats:
        """2 × bins: the middle of each bin, on x and on y."""
        return self.limits[:, :1] + np.diff(self.limits) * (np.arange(BINS) + 0.5) / BINS


@cached(key=lambda _, found, test, axes: (found.key, test, axes), stage=_STAGE)
def extra_events(
    cohort: Cohort, found: Comparison, test: int, axes: tuple[str, str]
) -> ExtraEvents:
    """A test's samples on two markers, in its two groups or the two halves of its trend."""
    population, *named = found.table.loc[test, ["population", "reference", "compared"]]
    design, place, sides = found.design, found.populations.names.index(population), tuple(named)
    if design.trend is None:
        members = [design.groups == design.levels.index(side) for side in sides]
    else:
        middle = np.median(np.unique(design.trend))
        members = [design.trend < middle, design.trend > middle]
        sides = (f"lower {design.by}", f"higher {design.by}")
    own = found.populations
    columns = [cohort.markers.index(marker) for marker in axes]
    usable = found.used[test] & np.isfinite(own.medians[:, place, columns]).all(axis=1)
    usable &= own.counts[:, place] >= FEWEST_EVENTS

    def of_sample(row: int) -> tuple[Floats, Floats]:
        cohort.results.report(_STAGE, sample := cohort.samples[row])
        if own.are_clusters:
            events = cluster_events(cohort, sample, place)
            return events[:, columns], np.ones(len(events))
        preview = cohort.pipeline.preview(sample)
        inside = preview.members[preview.gates.index(population)]
        return preview.events[inside][:, columns], preview.weights[inside]

    def of_side(chosen: Bools) -> tuple[Floats, Floats]:
        units = np.flatnonzero(chosen & (design.total(usable) > 0))
        if not len(units):
            raise CannotAnswer("One of the two groups has no sample with enough of these events.")
        points, weights = [], []
        for unit in units[:: -(-len(units) // _MOST_UNITS)]:
            rows = np.flatnonzero(usable & (design.units == unit)).tolist()
            for events, mass in map(of_sample, rows):
                points.append(events)
                weights.append(mass / mass.sum() / len(rows))
        return np.vstack(points), np.concatenate(weights)

    both = [of_side(chosen) for chosen in members]
    ends = np.array(
        [np.quantile(x, [_TAIL, 1 - _TAIL], 0, weights=w, method="inverted_cdf") for x, w in both]
    )
    low, high = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    margin = _MARGIN * np.maximum(high - low, 0.1)
    limits = np.column_stack([low - margin, high + margin])
    binned = [np.histogramdd(x, BINS, limits.tolist(), weights=w / w.sum())[0].T for x, w in both]
    width = max(_SMOOTHING_BINS / min(len(x) for x, _ in both) ** (1 / 6), 1)
    smooth = [scipy.ndimage.gaussian_filter(one, width) for one in binned]
    return ExtraEvents(np.array(smooth), limits, sides)
