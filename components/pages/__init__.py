"""One module a page, in the order of the menu."""

from . import bandwidth, distances, gate_map, overview, proportions, samples
from .review import page as review
from .setup import page as setup
from .shifts import page as shifts
from .tree import page as tree

_MODULES = (
    overview,
    samples,
    bandwidth,
    gate_map,
    distances,
    review,
    shifts,
    tree,
    proportions,
    setup,
)
PAGES = {module.PAGE.name: module.PAGE for module in _MODULES}
