"""How much of each population is in each sample?"""

from ..presence.detection import CANNOT_TELL, DETECTED_FROM, NOT_DETECTED, PRESENT
from ..quantify.methods import parse_method
from ..study.presence import presence_table, unexplained_table
from ..study.proportions.counted import counted_proportions
from ..study.proportions.sources import row_names
from ..study.proportions.tables import (
    ALL_METHODS,
    USUAL_METHODS,
    evaluate_table,
    finished_samples,
    held_out_table,
    proportions_table,
    quantify_table,
    usual_hold_out,
)

__all__ = [
    "ALL_METHODS", "CANNOT_TELL", "DETECTED_FROM", "NOT_DETECTED", "PRESENT", "USUAL_METHODS",
    "counted_proportions", "evaluate_table", "finished_samples", "held_out_table",
    "parse_method", "presence_table", "proportions_table", "quantify_table", "row_names",
    "unexplained_table", "usual_hold_out",
]  # fmt: skip
