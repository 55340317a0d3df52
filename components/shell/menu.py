"""The pages, in the order of the work. Those that answer one question are tabs of one entry."""

from ..cleaning import page as runs
from ..compare import page as compare
from ..compensation import page as compensation
from ..discover import page as discover
from ..editing import page as gates
from ..embedding import bandwidth, distances, gate_map
from ..export import page as export
from ..figures import page as figures
from ..history import page as history
from ..normalise import page as normalise
from ..overview import page as overview
from ..page import Page
from ..presence import page as presence
from ..quantify import page as proportions
from ..review import page as review
from ..samples import page as samples
from ..setup import page as setup
from ..shifts import over_time
from ..shifts import page as shifts
from ..tree import page as tree

MENU: dict[str, list[tuple[Page, ...]]] = {
    "Open": [(overview.PAGE, setup.PAGE), (samples.PAGE,)],
    "Clean": [(runs.PAGE, compensation.PAGE)],
    "Check": [
        (review.PAGE,),
        (gate_map.PAGE,),
        (distances.PAGE,),
        (shifts.PAGE, over_time.PAGE, normalise.PAGE),
        (bandwidth.PAGE,),
    ],
    "Mend and gate": [(gates.PAGE,), (tree.PAGE, discover.PAGE, proportions.PAGE, presence.PAGE)],
    "Compare": [(compare.PAGE,)],
    "Hand on": [(export.PAGE, figures.PAGE)],
}
ENTRIES = [tabs for entries in MENU.values() for tabs in entries]
PAGES = {page.name: page for tabs in (*ENTRIES, [history.PAGE]) for page in tabs}
