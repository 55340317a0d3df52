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


def measure(python: str, samples: int, *, add_one: bool = False) -> dict[str, float]:
    """`page_times` on a new study, with the sums over the pages as ``all``.

    With ``add_one``, the pages are timed again after one more gated sample.
    """
    with tempfile.TemporaryDirectory() as scratch:
        study, held_back = write_study(Path(scratch, "study"), samples + 1), Path(scratch, "held")
        held_back.mkdir()
        for path in study.glob(f"S{samples // 2:03}.*"):
            path.rename(held_back / path.name)
        folders = [study, held_back] if add_one else [study]
        command = [python, Path(__file__).with_name("page_times.py"), *folders]
        times = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    times["all"] = sum(times[page] for page in TIMED)
    if add_one:
        times["all again"] = sum(times[f"{page} again"] for page in TIMED)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--beside", metavar="PYTHON")
    options = parser.parse_args()
    print(f"{hardware()}. Seconds of processor time, {options.samples} simulated samples.\n")
    measure(sys.executable, 10)  # compiles the kernels, which would flatter the ratio to a tenth
    tenth = measure(sys.executable, options.samples // 10)
    whole = measure(sys.executable, options.samples, add_one=True)
    other = measure(options.beside, options.samples) if options.beside else {}
    header = ["Page", "First visit", "After one more sample", "A tenth of the study"]
    rows = []
    for page in (*TIMED, "all"):
        first, again, few = whole[page], whole[f"{page} again"], tenth[page]
        row = [page, f"{first:.1f}", f"{again:.1f} ({again / first:.0%})"]
        row.append(f"{few:.1f} ({first / few:.1f}× less)")
        rows.append(row + ([f"{other[page]:.0f}", f"{first / other[page]:.2f}"] if other else []))
    print_table(header + (["The other version", "Ratio"] if other else []), rows)


if __name__ == "__main__":
    main()
