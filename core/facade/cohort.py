"""What is in the study? The cohort, its counts, its notes and the progress of its results."""

from ..arrays import Bools, Floats, Ints
from ..cytometry.names import UNGATED, natural_key, path_key, population_key
from ..study.attention import cohort_notes, refuse_skipped, scaling_notes
from ..study.cohort import Cohort
from ..study.counts import (
    ALL_EVENTS,
    NO_GATES,
    UNMASKED,
    gates_table,
    measure_table,
    measures,
    stored_counts_table,
    wide_table,
)
from ..study.distances import require_gates
from ..study.gating.gating import REJECTED
from ..study.lookup import resolve
from ..study.notes import Note, listing, merged
from ..study.results import Pending, Progress
from ..study.storage.decisions import COMPARISON, MASK, NODE, SHEET

__all__ = [
    "ALL_EVENTS", "COMPARISON", "MASK", "NODE", "NO_GATES", "REJECTED", "SHEET", "UNGATED",
    "UNMASKED", "Bools", "Cohort", "Floats", "Ints", "Note", "Pending", "Progress", "cohort_notes",
    "gates_table", "listing", "measure_table", "measures", "merged", "natural_key", "path_key",
    "population_key", "refuse_skipped", "require_gates", "resolve", "scaling_notes",
    "stored_counts_table", "wide_table",
]  # fmt: skip
