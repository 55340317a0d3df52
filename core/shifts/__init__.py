"""Groups of samples that differ from the rest, what explains them, and a control over time."""

from .over_time import (
    ALL,
    IN_CONTROL,
    NO_LIMITS,
    REJECTED,
    WARNED,
    Series,
    control_runs,
    date_columns,
    over_time_table,
    repeated_controls,
    run_groups,
)
from .tables import (
    FoundShift,
    MovedMarker,
    covariates,
    found_shifts,
    population_quantiles,
    shift_notes,
    shifts_table,
)
from .two_groups import EDGES, Contrast, Side, compare
from .westgard import RULES
