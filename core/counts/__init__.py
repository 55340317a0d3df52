"""The events in each gate, and their medians."""

from .background import LESS, Background, backgrounds, likely_backgrounds, matched
from .files import write_table
from .intensities import PERCENTILE
from .medians import sample_medians
from .tables import (
    UNMASKED,
    count_notes,
    count_table,
    gates_table,
    holds,
    stored_counts_table,
    unsteady,
    unsteady_note,
    whole_of,
)
from .wide import (
    column_titles,
    find_measures,
    further_measures,
    is_subtractable,
    measure_notes,
    measure_table,
    measures,
    wide_table,
    with_backgrounds,
)
