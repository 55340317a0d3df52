"""Reports in a folder that fills with patients: ``python benchmarks/patient.py``.

The reference study is the simulated demo. Each report is written by a new process, as from the
command line, so its times include the imports. The peer is FlowKit, which only loads, compensates
and gates the same file, with gates that were drawn for it.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from reference import FLOWKIT, timed
from timing import hardware, print_table

from gatescope.core import write_demo


def main(work: Path, events: int) -> None:
    reference, week = write_demo(work / "reference"), work / "week"
    new = write_demo(work / "new", samples=2, events=events, seed=1, faults=False)
    week.mkdir()

    def report(sample: str, *files: str) -> tuple[float, float]:
        for name in (f"{sample}.fcs", *files):
            shutil.copy(new / name, week)
        options = "--sample", sample, "--output", work / "report.html"
        return timed(
            "-m", "gatescope.cli", "report", week, "--reference-study", reference, *options
        )

    steps = {
        "The first report against this reference study": lambda: report("U01"),
        "A new sample without gates": lambda: report("U02"),
        "The first sample that was gated by hand": lambda: report("P01", "myeloma.wsp"),
        "The second": lambda: report("P02"),
        "A sample without gates, after those two became references": lambda: report("U03"),
        "FlowKit, gating alone": lambda: timed("-c", FLOWKIT, new / "myeloma.wsp", new / "P01.fcs"),
    }
    print(hardware())
    print_table(
        ["Step", "Clock, s", "Processor, s"],
        ((name, *(f"{time:.1f}" for time in run())) for name, run in steps.items()),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), parser.parse_args().events)
