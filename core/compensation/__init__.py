"""The matrices in use, the pairs that look wrong, and the matrices that could take their place."""

from .choices import (
    IMPORTED,
    controls_table,
    matrix_choices,
    matrix_file_notes,
    matrix_from_controls,
    matrix_proposal,
    proposal_named,
)
from .command import compensation_table
from .tables import (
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
