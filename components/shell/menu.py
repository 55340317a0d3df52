"""The pages. The menu groups them by the order of the work, each step's own first."""

from ..cleaning import page as runs
from ..compare import page as compare
from ..compensation import page as compensation
from ..editing import page as gates
from ..embedding import bandwidth, distances, gate_map
from ..export import page as export
from ..history import page as history
from ..normalise import page as normalise
from ..overview import page as overview
from ..presence import page as presence
from ..quantify import page as proportions
from ..review import page as review
from ..samples import page as samples
from ..setup import page as setup
from ..shifts import page as shifts
from ..tree import page as tree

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
