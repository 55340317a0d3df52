"""One module a page, in the order of the menu."""

import traceback
from importlib import import_module

from ..page import Page

PAGES: dict[str, Page] = {}
for _name in [
    "overview",
    "samples",
    "bandwidth",
    "gate_map",
    "distances",
    "review",
    "shifts",
    "tree",
    "proportions",
    "setup",
]:
    try:
        _page = import_module(f".{_name}", __name__).PAGE
        PAGES[_page.name] = _page
    except ModuleNotFoundError:
        pass
    except Exception:
        traceback.print_exc()
