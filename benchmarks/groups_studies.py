"""Comparing groups where the answer is known, and in a simulated study of 500 samples.

python benchmarks/groups_studies.py [known] [large]
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import pandas as pd
from cohorts import cohort_folder
from many_samples import SAMPLES, write_study
from timing import hardware, print_table

from gatescope.core import Study, write_demo
from gatescope.core.cohort.gating.gating import Gating
from gatescope.core.compare import cautions
from gatescope.core.formats.fcs import FcsData


def _row(study: str, table: pd.DataFrame, kind: str, population: str, marker: str) -> list[str]:
    own = table[table["kind"] == kind].reset_index(drop=True)
    wanted = own["population"].str.contains(population, regex=False)
    row = own[wanted & (own["marker"] == marker)].iloc[0]
    what = " ".join(filter(None, [kind, marker, "in" if marker else "of", row["population"]]))
    effect = f"{row['effect']:.2f} ({row['low']:.2f} to {row['high']:.2f}), {row['contrast']}"
    return [study, what, effect, f"{row['q_value']:.1g}", f"{row.name + 1} of {len(own)}"]


def known(folder: Path) -> Iterator[list[str]]:
    table = Study.open(cohort_folder("activation"), store=folder / "activation").compare("ova")
    yield _row("`activation`", table, "abundance", "CD69+ CD4", "")
    study = Study.open(cohort_folder("bcrxl"), store=folder / "bcrxl")
    yield _row("`bcrxl`", study.compare("condition", pair="patient_id"), "marker", "CD20+", "pS6")
    table = Study.open(write_demo(folder / "demo")).compare("diagnosis")
    for kind, marker in (("abundance", ""), ("marker", "CD56"), ("distribution", "CD56")):
        yield _row("Demo", table, kind, "Plasma cells", marker)
    batch = table[table["markers"].str.contains("CD44")]
    yield ["Demo", "the best that names CD44", "", f"{batch['q_value'].min():.1g}", ""]


def large(folder: Path) -> Iterator[list[str]]:
    study = Study.open(write_study(folder / "large"), transform="none")
    ungated = study.samples[SAMPLES:]
    study = Study.open(folder / "large", transform="none", exclude_samples=ungated)
    steps = {
        "Gating, medians and embeddings": lambda: (study.gates(medians=True), study.bandwidth()),
        "`compare`": lambda: study.compare("batch"),
    }
    for name, step in steps.items():
        with (
            mock.patch.object(FcsData, "read", autospec=True, side_effect=FcsData.read) as read,
            mock.patch.object(
                Gating, "raw_preview", autospec=True, side_effect=Gating.raw_preview
            ) as previews,
        ):
            began = time.process_time()
            step()
        seconds = time.process_time() - began
        yield [name, f"{seconds:.0f} s", str(read.call_count), str(previews.call_count)]


def main() -> None:
    parts = sys.argv[1:] or ["known", "large"]
    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        if "known" in parts:
            with mock.patch.object(cautions, "MOST_REVIEWED", 0):  # Flags change no number.
                print_table(
                    ["Study", "Test", "Effect", "q", "Rank in its kind"], known(Path(folder))
                )
        if "large" in parts:
            print_table(["Step", "CPU", "Reads of a file", "Of a subsample"], large(Path(folder)))


if __name__ == "__main__":
    main()
