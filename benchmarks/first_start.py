"""From ``gatescope`` to the demo's first results, with and without compiled kernels at hand.

Usage: ``python benchmarks/first_start.py``.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil
from timing import hardware, print_table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.dashboard import Tab, chromium, serving

CASES = {
    "First ever: compiles, writes the demo": "a",
    "Kernels compiled, new study": "b",
    "Second start": "b",
}
RESULTS = {"Page shown": "main h1", "First counts": "main .point", "First flags": ".notes .bad"}


def start(browser: Any, home: Path, kernels: Path) -> list[str]:
    environment = {**os.environ, "GATESCOPE_HOME": str(home), "NUMBA_CACHE_DIR": str(kernels)}
    began, times = time.perf_counter(), []
    with serving(env=environment) as server:
        tab, process = Tab(browser, server), psutil.Process(server.process.pid)
        tab.page.set_default_timeout(600_000)
        tab.page.goto(server.address)
        for selector in RESULTS.values():
            tab.page.wait_for_selector(selector)
            used = sum(sum(one.cpu_times()[:4]) for one in (process, *process.children()))
            times.append(f"{time.perf_counter() - began:.1f} ({used:.1f})")
        tab.context.close()
    return times


def main() -> None:
    print(f"{hardware()}. Seconds from the command, with the browser on the same cores.")
    print("In brackets, the processor time of the server and its job.\n")
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        kernels = Path(scratch, "numba")
        rows = (
            [case, *start(browser, Path(scratch, home), kernels)] for case, home in CASES.items()
        )
        print_table(["Start", *RESULTS], rows)


if __name__ == "__main__":
    main()
