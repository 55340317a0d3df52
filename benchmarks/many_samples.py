"""Every page on a simulated study of 500 samples with 20 gates each.

Usage: ``python benchmarks/many_samples.py [FOLDER]``. A folder keeps the study and a screenshot of
each page.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import hardware, print_table

from gatescope.components.shell.menu import PAGES
from gatescope.core.cytometry.channels import Channel
from gatescope.core.formats.fcs import write_fcs

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.dashboard import Tab, chromium, serving

SAMPLES, GATES, MARKERS, EVENTS = 500, 20, 10, 4000


def write_study(folder: Path, samples: int = SAMPLES) -> Path:
    """Two batches that differ in one marker. The last ten samples have no gates."""
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    centres = rng.integers(0, 2, (GATES, MARKERS)) * 3.0
    channels = [Channel(f"FL{m}-A", f"CD{m + 1}", 10) for m in range(MARKERS)]
    sheet = ["sample,batch"]
    for number in range(samples + 10):
        name, late = f"S{number + 1:03}", number >= 0.6 * samples
        labels = rng.choice(GATES, EVENTS, p=rng.dirichlet([10] * GATES))
        drift = rng.normal(0, 0.08, (GATES, MARKERS)) + 0.6 * late * np.eye(MARKERS)[2]
        events = (centres + drift)[labels] + rng.normal(0, 0.4, (EVENTS, MARKERS))
        write_fcs(
            folder / f"{name}.fcs", channels, [events], EVENTS, {"GATESCOPE_SIMULATED": "true"}
        )
        sheet.append(f"{name},{'late' if late else 'early'}")
        if number < samples:
            lines = ["label", *(f"Subset {label + 1}" for label in labels)]
            (folder / f"{name}.labels.csv").write_text("\n".join(lines), encoding="utf-8")
    (folder / "samples.csv").write_text("\n".join(sheet), encoding="utf-8")
    return folder


def visit(tab: Tab, folder: Path) -> Iterator[list[str]]:
    def opening(page: str) -> str:
        began = time.perf_counter()
        tab.open(page)
        return f"{time.perf_counter() - began:.1f}"

    first = {page: opening(page) for page in PAGES}
    tab.page.wait_for_selector('#job[data-state="idle"]', state="attached")
    for page in PAGES:
        again = opening(page)
        tab.page.screenshot(path=folder / f"{page}.png", full_page=True)
        yield [PAGES[page].title, first[page], again, "; ".join(tab.problems) or "none"]
        tab.problems.clear()


def main() -> None:
    print(f"{hardware()}. {SAMPLES} simulated samples of {EVENTS:,} events, {GATES} gates each.\n")
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
        study = folder / "study" if (folder / "study").exists() else write_study(folder / "study")
        with serving(study, "--transform", "none") as server:
            tab = Tab(browser, server)
            tab.page.set_default_timeout(3600_000)
            print_table(
                ["Page", "With its analysis, s", "Loaded again, s", "Errors"], visit(tab, folder)
            )


if __name__ == "__main__":
    main()
