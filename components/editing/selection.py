"""What the Gates page's address selects.

Besides ``sample`` and ``gate``, it may hold the population that the editor shows (``parent``), its
markers (``x`` and ``y``), and the grid's ``order``. With ``adapt``, the proposed gates are
shown, and ``group`` and ``from`` say which part of the template they come from; ``choosing``
opens the form for those.
"""

from contextlib import suppress
from typing import Any

from ...core.adapt import Overlay, Sources, chosen_template
from ...core.cohort import Cohort
from ...core.editing import (
    GatePlot,
    SampleGates,
    channel_names,
    drawn_region,
    first_markers,
    gate_plot,
    plot_on,
)
from ...core.errors import CannotAnswer
from ..page import View
from ..readiness import if_ready
from ..selection import chosen_sample

ALL_EVENTS = "/"
"""As ``parent``. No gate has this name."""
HISTOGRAM = "/"
"""As ``y``."""
OWN_PLOT: dict[str, Any] = dict.fromkeys(("parent", "x", "y"))
"""The change of the view that goes back to the plot on which the selected gate is drawn."""
ADAPTING = ("adapt", "group", "from")
NO_PROPOSALS: dict[str, Any] = dict.fromkeys((*ADAPTING, "order", "choosing"))


def sources(cohort: Cohort, view: View) -> Sources:
    samples = tuple(filter(None, [view.get("from")]))
    return Sources(samples, chosen_template(cohort), view.get("group"))


def overlay(cohort: Cohort, view: View) -> Overlay | None:
    """The proposals, if they are asked for and there is something to take gates from."""
    if not (view.get("adapt") and (chosen_template(cohort) or cohort.references)):
        return None
    return Overlay.of(cohort, sources(cohort, view))


def shown_cohort(cohort: Cohort, view: View) -> Cohort:
    """The cohort whose names of gates the page uses."""
    return found.cohort if (found := overlay(cohort, view)) else cohort


def selected_gate(cohort: Cohort, view: View) -> str:
    """The selected gate, or else the first; empty in a study without gates."""
    gate = cohort.index.respell(view.get("gate", ""))
    return gate if gate in cohort.index.paths else next(iter(cohort.gates), "")


def is_editing(cohort: Cohort, view: View) -> bool:
    """Whether a sample is open. Without any gate there is no grid to open one from."""
    return bool(view.get("sample")) or not shown_cohort(cohort, view).gates


def sample_gates(cohort: Cohort, view: View, sample: str) -> SampleGates:
    """A sample's gates with its proposals. While those are made again, the saved ones stand in."""
    if not (found := overlay(cohort, view)):
        return SampleGates(cohort, sample)
    if sample in cohort.gated:
        return if_ready(found.gates, sample) or SampleGates(found.cohort, sample)
    return found.gates(sample)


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
