"""The Gates page's work in the server, in a large study beside a small one, and an edit's cost.

Usage: ``python benchmarks/editor.py``. The events are simulated, and all times are CPU time.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from timing import hardware, print_table

from gatescope.components.page import Press, View
from gatescope.components.shell.actions import find_action, perform
from gatescope.components.shell.menu import PAGES
from gatescope.components.workbench import OpenStudy
from gatescope.core import Study
from gatescope.core.cohort.loading.folder import Request
from gatescope.core.cytometry.channels import Channel
from gatescope.core.embedding.gates import embed_samples
from gatescope.core.formats.fcs import write_fcs

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.studies import range_gates

MARKERS, IN_SIGHT = 10, 28


def write_study(folder: Path, samples: int, events: int) -> Study:
    """20 gates: two that halve the events, and nine below each that hold a quarter."""
    folder.mkdir()
    rng, channels = np.random.default_rng(0), [Channel(f"M{m}") for m in range(MARKERS)]
    for number in range(samples):
        values = 3.0 * rng.integers(0, 2, (events, MARKERS)) + rng.normal(0, 0.4, (events, MARKERS))
        write_fcs(folder / f"S{number}.fcs", channels, [values], events, {})
    gates = [("A", "", "M0", -9, 1.5), ("B", "", "M0", 1.5, 9)]
    gates += [(f"{top}{m}", top, f"M{m}", 1.5, 9) for top in "AB" for m in range(1, MARKERS)]
    range_gates(folder / "gates.xml", gates)
    (folder / "gatescope.toml").write_text('transform = "none"\n', encoding="utf-8")
    study = Study.open(folder)
    study._scaled()
    return study


def cpu(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def page_times(folder: Path, samples: int) -> list[float]:
    names = write_study(folder, samples, 4000).samples
    server, page = OpenStudy(Request(folder), folder), PAGES["gates"]
    view = View(page="gates", sample="S0", gate="A/A1")
    _ = server.cohort(view).samples

    def tile(name: str) -> object:
        return page.tile(name).render(server.cohort(view), view)

    def grid() -> None:
        tile("grid")
        page.feeds["cards"](server.cohort(view), view, names[:IN_SIGHT])

    def drag(low: float) -> None:
        plot = json.loads(getattr(tile("editor"), "data-plot"))
        moved = {"A/A1": {"kind": "rectangle", "low": [low], "high": [9]}}
        perform(find_action("gates", "move"), server, Press(view, {**plot, "shapes": moved}, {}))
        tile("editor")

    return [cpu(grid), min(cpu(lambda low=low: drag(low)) for low in (2.0, 2.2, 2.4))]


def edit_times(folder: Path, events: int) -> Iterator[list[str]]:
    study = write_study(folder, 1, events)
    works = {
        "Embeddings": lambda: embed_samples(study._scaled(), ("S0",)),
        "Medians": lambda: study.gates(medians=True),
    }
    first = {name: cpu(work) for name, work in works.items()}
    study.edit("A1", "S0", bounds={"M1": (2.5, 9)})
    for name, work in works.items():
        again = cpu(work)
        yield [name, f"{first[name]:.2f}", f"{again:.2f}", f"{again / first[name]:.2f}"]


def main() -> None:
    print(f"{hardware()}.\n")
    with tempfile.TemporaryDirectory() as scratch:
        _, small, large = (page_times(Path(scratch, str(n)), n) for n in (2, IN_SIGHT, 500))
        steps = (f"The grid, with {IN_SIGHT} plots in sight", "From a drop to the exact count")
        print_table(
            ["Step", f"{IN_SIGHT} samples, s", "500 samples, s", "Ratio"],
            (
                [s, f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}"]
                for s, a, b in zip(steps, small, large, strict=True)
            ),
        )
        list(edit_times(Path(scratch, "to load the kernels"), 100_000))
        print_table(
            ["Result", "At first, s", "After the edit, s", "Ratio"],
            edit_times(Path(scratch, "one"), 500_000),
        )


if __name__ == "__main__":
    main()
