"""The processor time of the slow pages on a large study.

Usage: ``python benchmarks/page_speed.py [--samples N]``. Every tile is computed and drawn in this
process, page after page, so the times hold on a busy machine.
"""

import argparse
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from many_samples import write_study
from plotly.io.json import to_json_plotly
from timing import hardware, print_table

from gatescope.components.page import Chart, View
from gatescope.components.shell.menu import PAGES
from gatescope.components.workbench import OpenStudy
from gatescope.core import CannotAnswer
from gatescope.core.cohort.loading.folder import Request

TIMED = ("overview", "tree", "proportions")


def draw(study: OpenStudy, name: str) -> float:
    began, page = time.process_time(), PAGES[name]
    for tile in page.tiles:
        with suppress(CannotAnswer):
            content = tile.render(study.cohort(View()), View())
            to_json_plotly(content.figure if isinstance(content, Chart) else content)
    study.cohort(View()).pipeline.keep_scaling()  # as the job does
    return time.process_time() - began


def visit(study: OpenStudy) -> dict[str, float]:
    times = {name: draw(study, name) for name in TIMED}
    return {**times, "all": sum(times.values())}


def measure(samples: int) -> list[dict[str, float]]:
    """Each page's time on a new study, after one more gated sample, and after a gate has moved."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_study(Path(scratch, "study"), samples + 1)
        held_back = [p.rename(Path(scratch, p.name)) for p in folder.glob(f"S{samples // 2:03}.*")]
        study = OpenStudy(Request(folder, None, {"transform": "none"}), folder, lambda _: None)
        first = visit(study)
        for path in held_back:
            path.rename(folder / path.name)
        added, labels = visit(study), folder / "S003.labels.csv"
        moved = labels.read_text(encoding="utf-8").replace("Subset 1\n", "Subset 2\n", 50)
        labels.write_text(moved, encoding="utf-8")
        return [first, added, visit(study)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=500)
    options = parser.parse_args()
    print(f"{hardware()}. Seconds of processor time, {options.samples} simulated samples.\n")
    measure(25)  # compiles the kernels
    whole, *later = measure(options.samples)
    rows = [
        [page, f"{first:.1f}", *(f"{one[page]:.1f} ({one[page] / first:.0%})" for one in later)]
        for page, first in whole.items()
    ]
    print_table(["Page", "First visit", "After one more sample", "After one moved gate"], rows)


if __name__ == "__main__":
    main()
