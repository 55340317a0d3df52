"""FMO, isotype and unstained tubes beside their samples, and the thresholds that follow them."""

from .beside import Beside, control_options, control_plots, controls_table
from .thresholds import (
    USUAL_PERCENTILE,
    Following,
    release,
    set_threshold,
    threshold_notes,
    threshold_table,
    thresholds_table,
)
