"""What is in the study? The cohort, its counts, its notes and the progress of its results."""

from ..arrays import Bools, Floats, Ints
from ..cytometry.names import UNGATED, natural_key
from ..study.attention import cohort_notes, refuse_skipped, scaling_notes
from ..study.cohort import Cohort
from ..study.counts import MEDIAN, count_differs, gates_table
from ..study.distances import require_gates
from ..study.gating.gating import REJECTED
from ..study.notes import Note, listing, merged
from ..study.results import Pending, Progress
from ..study.storage.decisions import NODE

__all__ = [
    "MEDIAN", "NODE", "REJECTED", "UNGATED", "Bools", "Cohort", "Floats", "Ints", "Note", "Pending",
    "Progress", "cohort_notes", "count_differs", "gates_table", "listing", "merged", "natural_key",
    "refuse_skipped", "require_gates", "scaling_notes",
]  # fmt: skip
