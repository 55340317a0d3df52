"""One new sample of a million events against a reference study: from its file to its report.

Usage: ``python benchmarks/reference.py [FOLDER]``. The simulated studies are kept in FOLDER.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from timing import hardware, print_table, verdict

from gatescope.core import Study, write_demo

PATIENTS, THEIR_EVENTS, NEW_EVENTS, TARGET = 29, 200_000, 1_000_000, 10.0
FLOWKIT = """
import flowkit, sys
workspace = flowkit.Workspace(sys.argv[1], fcs_samples=sys.argv[2])
workspace.analyze_samples(use_mp=False)
"""


def timed(*arguments: object) -> tuple[float, float]:
    """Seconds on the clock and on the processor, for a Python of its own."""
    began, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - began, sum(os.times()[2:4]) - before


def alone(file: Path, scratch: Path) -> Path:
    """A folder that holds nothing but this file, and has never been opened."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    shutil.copy(file, folder)
    return folder


def report(file: Path, reference: Path, scratch: Path) -> tuple[float, float]:
    asked = "--sample", file.stem, "--output", scratch / "report.html", "--reference-study"
    return timed("-m", "gatescope.cli", "report", alone(file, scratch), *asked, reference)


def agreement(studies: list[Study]) -> list[object]:
    """How far the frozen study's answers lie from the folder's."""

    def both(question: str, column: str) -> list[pd.Series]:
        return [getattr(study, question)()[column] for study in studies]

    shares, gates = both("quantify", "estimate"), both("apply", "percent_of_parent")
    calls, limits = both("presence", "call"), both("presence", "limit")
    ratios = limits[1] / limits[0]
    return [
        f"{100 * (shares[0] - shares[1]).abs().max():.2f}",
        f"{(gates[0] - gates[1]).abs().max():.2f}",
        f"{(calls[0] == calls[1]).sum()} of {len(calls[0])}",
        f"{ratios.min():.2f} to {ratios.max():.2f}",
    ]


def main(kept: Path, scratch: Path) -> None:
    os.environ["GATESCOPE_HOME"] = str(scratch / "home")
    old, new, frozen = kept / "old", kept / "new", scratch / "old.gsref"
    if not new.exists():
        write_demo(old, samples=PATIENTS, events=THEIR_EVENTS)
        write_demo(new, samples=1, events=NEW_EVENTS, seed=1, faults=False)
    gated, *files = sorted(new.rglob("*.fcs"))
    peer = timed("-c", FLOWKIT, next(new.glob("*.wsp")), gated)
    print(f"{hardware()}. Each run is a new process on a new folder.\n")

    def row(title: str, file: Path, reference: Path) -> list[object]:
        clock, processor = report(file, reference, scratch)
        ratio = f"{processor / peer[1]:.2f}"
        return [title, f"{clock:.1f} s", f"{processor:.1f} s", ratio, verdict(clock < TARGET)]

    Study.open(old, store=scratch / "store").freeze(frozen, keep="diagnosis")
    runs = [
        (f"{which} sample, against {kind}", file, reference)
        for kind, reference in (("a folder", old), ("a frozen study", frozen))
        for which, file in zip(("The first", "The second", "The third"), files, strict=True)
    ]
    print_table(["", "Clock", "Processor", "÷ FlowKit", "Target"], (row(*run) for run in runs))
    print(f"FlowKit loads and gates such a file in {peer[1]:.1f} s on the processor.")
    print(f"The frozen study has {frozen.stat().st_size / 1e6:.0f} MB. Against the folder:\n")
    titles = ["Proportions, points", "Proposed gates, points", "Same calls", "Limits of detection"]
    folder = alone(files[0], scratch)
    stores = ((scratch / f"store {at}", reference) for at, reference in enumerate((old, frozen)))
    studies = [Study.open(shutil.copytree(folder, to), reference_study=r) for to, r in stores]
    print_table(titles, [agreement(studies)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary), Path(temporary))
