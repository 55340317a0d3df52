"""The populations of a whole cohort: found in one tree, named, and accepted as gates."""

from .cells import (
    Cells,
    cell_gates,
    cell_map,
    event_populations,
    map_positions,
    parent_events,
    population_events,
    shown_cells,
)
from .changes import accept, keep, merge, named, split, with_count, withdraw
from .found import (
    gates_by_leaf,
    last_parent,
    new_tree,
    pooled,
    set_parent,
)
from .grouping import Grouping, found_gates
from .markers import STATE, TECHNICAL, TYPE, marker_roles, marker_settings
from .pool import cohort_key, filled_samples, parent_sizes
from .populations import Discovery, discovery, most_alike
from .tables import (
    UNSTABLE,
    counts_table,
    discover_table,
    discovery_notes,
    found_anew,
    is_outdated,
    populations_table,
    remarks,
    roles,
    stabilities,
)
