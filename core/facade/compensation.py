"""What matrix is in use, which pairs look wrong, and what would another matrix change?"""

from ..study.compensation.choices import (
    IMPORTED,
    checked,
    controls_table,
    matrix_choices,
    matrix_file_notes,
    proposal_named,
)
from ..study.compensation.tables import (
    changes_summary,
    changes_table,
    channel_marker,
    compensated_markers,
    matrix_numbers,
    matrix_source,
    pairs_summary,
    pairs_table,
    sample_matrix,
    samples_table,
)

__all__ = [
    "IMPORTED", "changes_summary", "changes_table", "channel_marker", "checked",
    "compensated_markers", "controls_table", "matrix_choices", "matrix_file_notes",
    "matrix_numbers", "matrix_source", "pairs_summary", "pairs_table", "proposal_named",
    "sample_matrix", "samples_table",
]  # fmt: skip
