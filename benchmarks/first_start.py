"""From ``gatescope`` to the demo's first results, with and without compiled kernels at hand."""

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from timing import hardware, print_table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.dashboard import Tab, chromium, serving

RESULTS = {
    "Page shown": "main h1",
    "First counts": '[data-tile="overview/strips"] .point',
    "Flagged gates and shifts": '[data-tile="overview/attention"][data-state="ready"]',
}


def start(browser: Any, home: Path, kernels: Path) -> list[str]:
    environment = {**os.environ, "GATESCOPE_HOME": str(home), "NUMBA_CACHE_DIR": str(kernels)}
    began, times = time.perf_counter(), []
    with serving(env=environment) as server:
        tab = Tab(browser, server)
        tab.page.goto(server.address)
        for selector in RESULTS.values():
            tab.page.wait_for_selector(selector)
            times.append(f"{time.perf_counter() - began:.1f}")
        tab.context.close()
    return times


def main() -> None:
    print(f"{hardware()}. Seconds from the command, with the browser on the same cores.\n")
    cases = {
        "First ever: compiles, writes the demo": "a",
        "Kernels compiled, new study": "b",
        "Second start": "b",
    }
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder = Path(scratch)
        rows = (
            [case, *start(browser, folder / home, folder / "numba")] for case, home in cases.items()
        )
        print_table(["Start", *RESULTS], rows)


if __name__ == "__main__":
    main()
