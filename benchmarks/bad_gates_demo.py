"""The review on the simulated demo, with and without its planted faults.

python benchmarks/bad_gates_demo.py [--seeds 5]
"""

import argparse
import json
import tempfile
from pathlib import Path

from gatescope.core import Study, write_demo


def planted(folder: Path) -> None:
    """Print the head of the queue and the shifts, beside what was planted."""
    truth = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
    faults = {(one["sample"], one["population"]): one["kind"] for one in truth["misplaced_gates"]}
    study = Study.open(folder)
    table = study.check()
    for row in table.head(max(table["flagged"].sum(), len(faults)) + 1).itertuples():
        kind = faults.get((row.sample, row.population), "not planted")
        gate = row.population.rpartition("/")[2]
        print(f"  {row.score:5.1f} {row.sample} {gate} [{kind}] {row.reason}")
    for row in table[table["sample"].isin(truth["plasma_cell_excess"])].itertuples():
        if row.population.endswith("Plasma cells"):
            print(f"  {row.score:5.1f} {row.sample} [many plasma cells] {row.note}")
    changed = set(truth["reagent_change"]["samples"])
    for row in study.shifts().itertuples():
        wrong = len(changed ^ set(row.samples.split(";")))
        print(
            f"  shift {row.shift}: {row.marker} {row.effect:+.2f}, p = {row.p_value}, "
            f"{wrong} samples unlike the planted group; {row.explanation}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    for seed in range(options.seeds):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"seed {seed}", flush=True)
            planted(write_demo(Path(scratch, "faults"), seed=seed))
            folder = write_demo(Path(scratch, "none"), seed=seed, faults=False).resolve()
            study = Study.open(folder)
            table, shifts = study.check(), study.shifts().drop_duplicates("shift")
            print(
                f"  without faults: {table['flagged'].sum()} of {len(table)} gates flagged, "
                f"highest score {table['score'].max():.1f}; "
                f"shifts: {(shifts['explanation'] + ' in ' + shifts['populations']).tolist()}"
            )


if __name__ == "__main__":
    main()
