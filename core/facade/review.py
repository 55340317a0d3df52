"""Which gates are wrong, and which samples have shifted?"""

from ..review.contrasts import EDGES, Contrast
from ..review.quantiles import MEDIAN
from ..review.scores import THRESHOLD
from ..study.review.check import (
    check_table,
    findings,
    flagged_gates,
    peer_columns,
    trusted_samples,
    verdicts_table,
)
from ..study.review.references import disputed_examples
from ..study.review.shifts import (
    ALL_EVENTS,
    FoundShift,
    MovedMarker,
    covariates,
    found_shifts,
    population_quantiles,
    shift_notes,
    shifts_table,
)
from ..study.review.shifts_contrast import Side, compare
from ..study.review.verdicts import (
    ACCEPTED,
    Verdict,
    give_verdict,
    undo_verdict,
    verdicts,
    write_note,
)

__all__ = [
    "ACCEPTED", "ALL_EVENTS", "EDGES", "MEDIAN", "THRESHOLD", "Contrast", "FoundShift",
    "MovedMarker", "Side", "Verdict", "check_table", "compare", "covariates", "disputed_examples",
    "findings", "flagged_gates", "found_shifts", "give_verdict", "peer_columns",
    "population_quantiles", "shift_notes", "shifts_table",
    "trusted_samples", "undo_verdict", "verdicts",
    "verdicts_table", "write_note",
]  # fmt: skip
