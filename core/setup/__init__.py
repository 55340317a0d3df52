"""Changes of the settings, tried on the study before they are saved."""

from .changes import blamed, changes_to_save, default, find_problem
from .channels import Layout, layouts, marker_rows, matches_table
from .choices import (
    chosen_markers,
    marker_changes,
    population_changes,
    sample_changes,
    set_aside,
    usable_selection,
    without_scaling,
)
from .matches import PopulationMatch, match_warnings, population_matches
