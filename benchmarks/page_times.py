"""The processor time behind each page of a study, as JSON: ``page_times.py FOLDER [HELD_BACK]``.

Every tile is computed and drawn in this process, page after page, so the times hold on a busy
machine. The files in ``HELD_BACK`` are then added to the study, and the pages are drawn again.
It also runs on release 0.1.0, which calls tiles panels.
"""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path

from plotly.io.json import to_json_plotly

from gatescope.components.page import Chart, View
from gatescope.components.shell.menu import PAGES
from gatescope.components.workbench import OpenStudy
from gatescope.core import CannotAnswer
from gatescope.core.cohort.loading.folder import Request

TIMED = ("overview", "tree", "proportions")


def draw(study: OpenStudy, name: str) -> float:
    began, page = time.process_time(), PAGES[name]
    for tile in getattr(page, "tiles", None) or page.panels:
        with suppress(CannotAnswer):
            content = tile.render(study.cohort(View()), View())
            to_json_plotly(content.figure if isinstance(content, Chart) else content)
    if keep_scaling := getattr(getattr(study.cohort(View()), "pipeline", 0), "keep_scaling", None):
        keep_scaling()  # as the job does; in release 0.1.0, fitting it saves it
    return time.process_time() - began


def main(folder: Path, held_back: Path | None = None) -> None:
    study = OpenStudy(Request(folder, None, {"transform": "none"}), folder, lambda progress: None)
    times = {name: draw(study, name) for name in TIMED}
    if held_back:
        for path in held_back.iterdir():
            path.rename(folder / path.name)
        times |= {f"{name} again": draw(study, name) for name in TIMED}
    print(json.dumps(times))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
