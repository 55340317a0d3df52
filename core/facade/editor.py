"""Does this gate sit right in every sample? Its plots, and changes made by hand."""

from ..study.editor.axes import channel_names
from ..study.editor.carrying import as_in_workspace, carried_to
from ..study.editor.changes import (
    Change,
    copy_gate,
    count_if_quick,
    delete,
    deleted_gates,
    draw,
    drop_superseded,
    is_changed,
    moving_together,
    redraw,
    rename,
    reshape,
    restore,
    swap,
    with_decisions,
)
from ..study.editor.history import KINDS, conflicts, resolve, shaping_edits, step_of, steps
from ..study.editor.outlines import PEAK, Outline, outlines
from ..study.editor.plots import (
    GatePlot,
    SampleGates,
    drawn_region,
    first_markers,
    gate_plot,
    gating_steps,
    plot_on,
    separating_markers,
)

__all__ = [
    "KINDS", "PEAK", "Change", "GatePlot", "Outline", "SampleGates", "as_in_workspace",
    "carried_to", "channel_names", "conflicts", "copy_gate", "count_if_quick", "delete",
    "deleted_gates", "draw", "drawn_region", "drop_superseded", "first_markers", "gate_plot",
    "gating_steps", "is_changed", "moving_together", "outlines", "plot_on", "redraw", "rename",
    "reshape", "resolve", "restore", "separating_markers", "shaping_edits", "step_of", "steps",
    "swap", "with_decisions",
]  # fmt: skip
