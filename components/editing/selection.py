"""What the Gates page's address selects.

Besides ``sample``, ``gate`` and the keys of `adapt.proposals`, it may hold the population that the
editor shows (``parent``), its markers (``x`` and ``y``), and the grid's ``order``.
"""

from contextlib import suppress

from ...core.cohort import Cohort
from ...core.editing import GatePlot, channel_names, drawn_region, first_markers, gate_plot, plot_on
from ...core.errors import CannotAnswer
from ..adapt.proposals import sample_gates, shown_cohort
from ..page import View
from ..selection import chosen_sample, selected_gate

ALL_EVENTS = "/"
"""As ``parent``. No gate has this name."""
HISTOGRAM = "/"
"""As ``y``."""


def is_editing(cohort: Cohort, view: View) -> bool:
    """Whether a sample is open. Without any gate there is no grid to open one from."""
    return bool(view.get("sample")) or not shown_cohort(cohort, view).gates


def open_plot(cohort: Cohort, view: View) -> GatePlot:
    """The plot that the editor shows."""
    gates = sample_gates(cohort, view, chosen_sample(cohort, view))
    cohort, gate = gates.cohort, selected_gate(gates.cohort, view)
    asked = view.choice("parent", [*cohort.gates, ALL_EVENTS], "")
    markers = [view[key] for key in ("x", "y") if view.get(key, HISTOGRAM) != HISTOGRAM]
    parent = gates.nearest(None if asked == ALL_EVENTS else asked or gates.parent(gate))
    # A sample that lacks one of the markers shows the same population on others.
    with suppress(CannotAnswer):
        if markers:
            return plot_on(gates, parent, markers)
        if gate and not asked:
            return gate_plot(gates, gate)
    if region := next(filter(None, map(drawn_region, gates.children(parent).values())), None):
        return GatePlot(gates, parent, region.axes)
    if parent:
        return GatePlot(gates, parent, gate_plot(gates, parent).axes)
    return plot_on(gates, None, first_markers(cohort, gates.sample))


def require_gate(cohort: Cohort, view: View) -> str:
    if not (cohort := shown_cohort(cohort, view)).gates:
        raise CannotAnswer("This study has no gates yet. Draw the first one on the plot.")
    return selected_gate(cohort, view)


def marker_choices(cohort: Cohort, plot: GatePlot) -> list[str]:
    return list(dict.fromkeys([*channel_names(cohort, plot.gates.sample), *plot.names]))
