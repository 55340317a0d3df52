"""One module a page. The menu groups them by the order of the work, each step's own first."""

from . import (
    bandwidth,
    compensation,
    distances,
    export,
    gate_map,
    history,
    normalise,
    presence,
    proportions,
    runs,
    samples,
)
from .compare import page as compare
from .gates import page as gates
from .overview import page as overview
from .review import page as review
from .setup import page as setup
from .shifts import page as shifts
from .tree import page as tree

MENU = {
    "Open": (setup.PAGE, overview.PAGE, samples.PAGE),
    "Clean": (runs.PAGE, compensation.PAGE),
    "Check": (
        review.PAGE,
        gate_map.PAGE,
        distances.PAGE,
        shifts.PAGE,
        normalise.PAGE,
        bandwidth.PAGE,
    ),
    "Mend and gate": (gates.PAGE, tree.PAGE, proportions.PAGE, presence.PAGE),
    "Compare": (compare.PAGE,),
    "Hand on": (export.PAGE,),
}
PAGES = {page.name: page for pages in (*MENU.values(), [history.PAGE]) for page in pages}
