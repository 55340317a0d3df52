"""The processor time of the slow pages on a large study, beside another version of gatescope.

Usage: ``python benchmarks/page_speed.py [--samples N] [--beside PYTHON]``, where ``PYTHON`` is the
interpreter of an environment that holds the other version.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from many_samples import write_study
from page_times import TIMED
from timing import hardware, print_table


def measure(python: str, samples: int) -> dict[str, float]:
    """`page_times` on a new study, to which the last gated sample is added afterwards."""
    with tempfile.TemporaryDirectory() as scratch:
        study, held_back = write_study(Path(scratch, "study"), samples + 1), Path(scratch, "held")
        held_back.mkdir()
        for path in study.glob(f"S{samples // 2:03}.*"):
            path.rename(held_back / path.name)
        command = [python, Path(__file__).with_name("page_times.py"), study, held_back]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--beside", metavar="PYTHON")
    options = parser.parse_args()
    print(f"{hardware()}. Seconds of processor time, {options.samples} simulated samples.\n")
    versions = {"This": sys.executable, **({"The other": options.beside} if options.beside else {})}
    for name, python in versions.items():
        tenth, whole = (measure(python, n) for n in (options.samples // 10, options.samples))
        rows = []
        for title, pages in [*((page, [page]) for page in TIMED), ("all three", TIMED)]:
            few, first = (sum(times[page] for page in pages) for times in (tenth, whole))
            again = sum(whole[f"{page} again"] for page in pages)
            added = f"{again:.1f} ({again / first:.0%})"
            rows.append([title, f"{first:.1f}", added, f"{few:.1f} ({first / few:.1f}× less)"])
        header = [f"{name} version", "First visit", "After one more sample", "A tenth of the study"]
        print_table(header, rows)


if __name__ == "__main__":
    main()
