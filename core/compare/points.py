"""The samples behind one finding."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..cohort import Cohort
from ..transfer import NORMAL
from .answer import Comparison


def sample_points(cohort: Cohort, found: Comparison, test: int, marker: str) -> pd.DataFrame:
    """One row for each sample that took part in a ``test``, the number of a row of the table.

    ``value`` is a percentage, or the marker's median in the instrument's units. ``y`` is the
    percentage or the scaled median, and ``low`` to ``high`` its 90% interval where it is
    ``estimated``. ``unit``, ``group`` and ``pair`` are the design's, and ``place`` is the group's
    number or its place in the trend.
    """
    design, own = found.design, found.populations
    column = own.names.index(found.table.at[test, "population"])
    errors = own.errors[:, column] * (not marker)
    if marker:
        y = low = high = own.medians[:, column, cohort.markers.index(marker)]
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
    return table[found.used[test] & np.isfinite(y)].astype({"group_name": object})
