"""The matrices in use, the pairs that look wrong, and the matrices that could take their place."""

from .choices import (
    IMPORTED,
    chosen_matrices,
    controls_table,
    matrix_choices,
    matrix_file_notes,
    matrix_from_controls,
)
from .command import compensation_table
from .proposals import matrix_proposal, proposal_named
from .tables import (
    changes_summary,
    changes_table,
    channel_marker,
    compensated_markers,
    matrix_numbers,
    matrix_source,
    pairs_summary,
    pairs_table,
    refuse_raw,
    sample_matrix,
    samples_table,
)
from .unmixing import residual_notes, residual_summary, residuals_table, similarity_table
