"""Gate plots, and the changes that a person makes to gates."""

from .axes import (
    as_in_workspace,
    axis_name,
    axis_unit,
    bare_axis,
    carried_to,
    channel_names,
    event_positions,
    is_raw,
    marker_axis,
    positions,
    same_scale,
    spread,
)
from .changes import (
    copy_gate,
    count_if_quick,
    deleted_gates,
    draw,
    drop_superseded,
    in_each,
    is_changed,
    moving_together,
    redraw,
    rename,
    reshape,
    restore,
    swap,
)
from .command import typed_change
from .decisions import (
    accept_node,
    delete_gate,
    draw_gate,
    imported_gate,
    place_gate,
    population_name,
    restore_gate,
    set_events,
    set_shape,
)
from .edited import (
    GateChange,
    conflict_notes,
    conflicts,
    gate_changes,
    plots_of,
    resolve,
)
from .hierarchy import MOST_COMBINED, Removal, built_on, combine, delete, reparent
from .plots import (
    GatePlot,
    SampleGates,
    drawn_region,
    first_markers,
    gate_plot,
    gating_steps,
    plot_on,
    separating_markers,
    telling_markers,
)
from .tracing import PEAK, Outline, outlines
from .trial import events_within, exact_counts, gate_events, preview_members, preview_test
