"""Groups of samples that differ from the rest, and what explains them."""

from .contrasts import EDGES, Contrast
from .tables import (
    FoundShift,
    MovedMarker,
    covariates,
    found_shifts,
    population_quantiles,
    shift_notes,
    shifts_table,
)
from .two_groups import Side, compare
