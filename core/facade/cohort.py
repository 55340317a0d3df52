"""What is in the study? The cohort, its counts, its notes and the progress of its results."""

from ..arrays import Bools, Floats, Ints
from ..cytometry.names import UNGATED, natural_key, path_key, population_key
from ..study.attention import cohort_notes, refuse_skipped, scaling_notes
from ..study.cohort import Cohort
from ..study.counts import (
    NO_GATES,
    UNMASKED,
    count_table,
    gates_table,
    median_notes,
    stored_counts_table,
    unsteady,
    unsteady_note,
)
from ..study.distances import require_gates
from ..study.gating.gating import REJECTED
from ..study.lookup import resolve
from ..study.notes import Note, listing, merged
from ..study.results import Pending, Progress
from ..study.storage.decisions import COMPARISON, MASK, NODE, SHEET
from ..study.wide import column_titles, measure_table, measures, wide_table

__all__ = [
    "COMPARISON", "MASK", "NODE", "NO_GATES", "REJECTED", "SHEET", "UNGATED", "UNMASKED", "Bools",
    "Cohort", "Floats", "Ints", "Note", "Pending", "Progress", "cohort_notes", "column_titles",
    "count_table", "gates_table", "listing", "measure_table", "measures", "median_notes", "merged",
    "natural_key", "path_key", "population_key", "refuse_skipped", "require_gates", "resolve",
    "scaling_notes", "stored_counts_table", "unsteady", "unsteady_note", "wide_table",
]  # fmt: skip
