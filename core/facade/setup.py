"""Which samples, markers and populations should be analysed?"""

from ..cytometry.markers import is_scatter
from ..cytometry.scales import parse_transform
from ..study.loading.sample import Sample
from ..study.loading.selection import choose_markers
from ..study.population_matches import PopulationMatch, match_warnings, population_matches
from ..study.setup.changes import TITLES, blamed, changes_to_save, default, find_problem
from ..study.setup.channels import Layout, layouts, marker_rows, matches_table
from ..study.setup.markers import chosen_markers, marker_changes, without_scaling
from ..study.setup.populations import population_changes
from ..study.setup.samples import sample_changes, set_aside, usable_selection
from ..study.storage.settings_repair import repair_settings

__all__ = [
    "TITLES", "Layout", "PopulationMatch", "Sample", "blamed", "changes_to_save", "choose_markers",
    "chosen_markers", "default", "find_problem", "is_scatter", "layouts",
    "marker_changes", "marker_rows", "match_warnings", "matches_table", "parse_transform",
    "population_changes", "population_matches", "repair_settings", "sample_changes", "set_aside",
    "usable_selection", "without_scaling",
]  # fmt: skip
