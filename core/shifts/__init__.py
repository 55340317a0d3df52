"""Groups of samples that differ from the rest, and what explains them."""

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
