"""A gate's plot in a sample, beside the same plot in each of its control tubes."""

from functools import partial

from ...core.cohort import Cohort
from ...core.controls import Beside, control_plots
from ..page import Chart, Plot, View
from ..plots.density import event_data, event_plots
from ..plots.gate_plots import STEP_PIXELS, outlined_plot
from ..plots.theme import showing
from ..selection import chosen_sample


def _plots(cohort: Cohort, view: View) -> Beside:
    return control_plots(cohort, chosen_sample(cohort, view), view.get("gate", ""))


def _beside(cohort: Cohort, view: View) -> Chart:
    sample, (gate, found, notes) = chosen_sample(cohort, view), _plots(cohort, view)
    plots = [outlined_plot(plot, name, gate) for name, plot in found.items()]
    parent = found[sample].gates.name(found[sample].parent)
    figure = event_plots(plots, columns=4, row_height=STEP_PIXELS)
    caption = f"{parent}. Each tube has passed through the gates of {sample}, with its matrix."
    caption = caption if len(found) > 1 else f"No control tube can be shown beside {sample}."
    return Chart(
        showing(figure, sample, cohort.index.short[gate], "controls"),
        partial(event_data, plots),
        " ".join([caption, *notes]),
    )


CONTROLS = Plot("tubes", _beside, "Beside its controls", needs=(_plots,), uses=("sample", "gate"))
