"""From ``gatescope`` to the demo's first results, with and without compiled kernels at hand.

Usage: ``python benchmarks/first_start.py [PYTHON]``. The other version of gatescope that the
interpreter ``PYTHON`` holds is then timed too, in turn with this one.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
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


def start(browser: Any, python: str, home: Path, kernels: Path) -> list[str]:
    environment = {**os.environ, "GATESCOPE_HOME": str(home), "NUMBA_CACHE_DIR": str(kernels)}
    began, times = time.perf_counter(), []
    with serving(command=(python, "-m", "gatescope.cli", "serve"), env=environment) as server:
        tab, process = Tab(browser, server), psutil.Process(server.process.pid)
        tab.page.set_default_timeout(600_000)
        tab.page.goto(server.address)
        for selector in RESULTS.values():
            tab.page.wait_for_selector(selector)
            used = sum(sum(one.cpu_times()[:4]) for one in (process, *process.children()))
            times.append(f"{time.perf_counter() - began:.1f} ({used:.1f})")
        tab.context.close()
    return times


def starts(browser: Any, folder: Path, versions: dict[str, str]) -> Iterator[list[str]]:
    for case, home in CASES.items():
        for name, python in versions.items():
            own = folder / name
            yield [case, name, *start(browser, python, own / home, own / "numba")]


def main() -> None:
    print(f"{hardware()}. Seconds from the command, with the browser on the same cores.")
    print("In brackets, the processor time of the server and its job.\n")
    versions = dict(zip(("this", "other"), (sys.executable, *sys.argv[1:]), strict=False))
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        print_table(["Start", "Version", *RESULTS], starts(browser, Path(scratch), versions))


if __name__ == "__main__":
    main()
