"""The review on simulated cohorts: planted faults, false alarms, and one polygon moved.

    python benchmarks/bad_gates_demo.py [--seeds 5] [--trials 100]

For each seed the demo is written with and without its faults, and opened like any study. The
polygons are moved in the first cohort without faults, left or right by a quarter of their width.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from bad_gates import Trials, cohort_of

from gatescope.core.cytometry.gates import GateSet
from gatescope.core.cytometry.gating import bind
from gatescope.core.cytometry.shapes import Polygon
from gatescope.core.review.samples import GatedSample
from gatescope.core.simulate.cohort import simulate_cohort
from gatescope.core.study.cohort import Cohort
from gatescope.core.study.demo import write_demo
from gatescope.core.study.loading.folder import Request, StudyFolder
from gatescope.core.study.study import Study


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


def moved(gates: GateSet, position: int, direction: int) -> GateSet:
    """The gates with one polygon moved along its x axis by a quarter of its width."""
    gate = gates.gates[position]
    assert isinstance(gate.shape, Polygon)
    step = direction * float(np.ptp([x for x, _ in gate.shape.vertices])) / 4
    shape = replace(gate.shape, vertices=tuple((x + step, y) for x, y in gate.shape.vertices))
    return replace(
        gates, gates=tuple(replace(gate, shape=shape) if g is gate else g for g in gates.gates)
    )


def run_moves(folder: Path, trials: int) -> None:
    """Move one polygon at a time in the faultless cohort of seed 0."""
    cohort = Cohort.of(StudyFolder(Request(folder, None, {}, "cpu", None, False)).snapshot())
    patients = [one for one in simulate_cohort(faults=False).patients if one.gates]
    paths = [gate.path for gate in patients[0].right_gates.gates]

    def gated(position: int, gates: GateSet) -> GatedSample:
        patient = patients[position]
        preview, bound = cohort.pipeline.preview(patient.name), bind(gates, patient)
        members = bound.apply(patient.read(0, patient.n_events)[preview.rows])
        order = [[gate.path for gate in bound.gates].index(path) for path in paths]
        sample = GatedSample.from_membership(preview.events, members[order])
        return replace(sample, drawn=np.ones(len(paths), bool))

    samples = [gated(at, patient.right_gates) for at, patient in enumerate(patients)]
    bench = Trials("demo", samples, cohort_of(samples, paths, cohort.markers))
    random, results, changes = np.random.default_rng(0), [], []
    for _ in range(trials):
        position, gate, side = random.integers([len(samples), len(paths), 2]).tolist()
        sample = gated(position, moved(patients[position].right_gates, gate, 2 * side - 1))
        finding, by_peer = bench.judge(position, gate, sample)
        axes = cohort.data.panel.columns[patients[position].name]
        channels = patients[position].channels
        shape = patients[position].right_gates.gates[gate].shape
        assert isinstance(shape, Polygon)
        named = channels[axes[cohort.markers[finding.markers[0]]]].name
        results.append((finding, by_peer, named in [axis.channel for axis in shape.axes]))
        before, after = samples[position].membership[gate], sample.membership[gate]
        changes.append((before ^ after).sum() / (before | after).sum())
    bench.report("moved", results)
    telling = [result for result, change in zip(results, changes, strict=True) if change > 0.1]
    print(f"the {len(telling)} moves that changed over 10% of the gate's events:")
    bench.report("moved", telling)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--trials", type=int, default=100)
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
            if seed == 0 and options.trials:
                run_moves(folder, options.trials)


if __name__ == "__main__":
    main()
