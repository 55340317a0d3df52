"""The samples behind one finding."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ...compare.measures import FEWEST_EVENTS
from ...quantify.intervals import NORMAL
from ..cohort import Cohort
from .comparison import Comparison


def sample_points(cohort: Cohort, found: Comparison, population: str, marker: str) -> pd.DataFrame:
    """One row for each compared sample that has the population's share, or a marker's median.

    ``value`` is a percentage or in the instrument's units. ``y`` is the percentage or the scaled
    median, and ``low`` to ``high`` its 90% interval where it is ``estimated``. ``unit``, ``group``
    and ``pair`` are the design's, and ``place`` is the group's number or its place in the trend.
    """
    design, own = found.design, found.populations
    column = own.names.index(population)
    errors = own.errors[:, column] * (not marker)
    if marker:
        medians = own.medians[:, column, cohort.markers.index(marker)]
        y = low = high = np.where(own.counts[:, column] >= FEWEST_EVENTS, medians, np.nan)
        value = cohort.pipeline.space.unscale(marker, np.nan_to_num(y))
    else:
        y = value = own.percents[:, column]
        low, high = (
            100 * expit(logit(y / 100) + side * NORMAL * np.sqrt(errors)) for side in (-1, 1)
        )
    groups = design.groups[design.units]
    table = pd.DataFrame(
        {
            "sample": cohort.samples,
            "unit": design.units,
            "group": groups,
            "group_name": np.array(design.levels)[groups],
            "place": groups if design.trend is None else design.trend[design.units],
            "pair": design.blocks[design.units],
            "value": value,
            "y": y,
            "low": low,
            "high": high,
            "estimated": errors > 0,
        }
    )
    return table[(design.units >= 0) & np.isfinite(y)].astype({"group_name": object})
