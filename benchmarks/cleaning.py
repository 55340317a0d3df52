"""Faults in time, beside peacoqc-rs. Usage: ``python benchmarks/cleaning.py [PART ...]``.

The parts are ``planted``, ``steady``, ``real`` and ``speed``. They need GATESCOPE_DATA, and all but
``steady`` the package peacoqc-rs.
"""

import os
import sys
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from timing import hardware, print_table

from gatescope.core.arrays import Bools, Floats
from gatescope.core.cleaning.run import check_run
from gatescope.core.cytometry.markers import is_scatter, sample_markers, time_column
from gatescope.core.formats.fcs import open_fcs

# Each set's files, and the arcsinh cofactor of its stains; None where they come transformed.
CHOSEN_ON = {
    "acquisition": ("acquisition/flowai_Bcells3.fcs", 150),
    "activation": ("cohorts/activation/*.fcs", 150),
    "gvhd": ("cohorts/gvhd/*.fcs", None),
}
HELD_OUT = {
    "cytof": ("cohorts/cytof/*.fcs", 5),
    "flowsom": ("workspaces/flowsom/*.fcs", 150),
    "hipc": ("workspaces/hipc/*.fcs", None),
    "infants": ("workspaces/infants/*.fcs", 3000),
    "tissues": ("workspaces/tissues/*.fcs", 150),
}
KINDS = ("shift", "gain", "burst", "drift")
TRIALS = int(os.environ.get("TRIALS", "20"))
SHUFFLES = 250
# When each real fault begins, in the file's own ticks: model-labelled, from plots against time.
ONSETS = {"Bcells1": 2700, "Bcells2": 1100, "B6_LSK": 7500, "macrophages": 1600}


@dataclass(frozen=True)
class Run:
    """Events x markers as the file holds them; ``cofactors`` are NaN for linear markers."""

    markers: list[str]
    events: Floats
    cofactors: Floats
    times: Floats | None

    def transformed(self) -> Floats:
        curved = np.arcsinh(self.events / self.cofactors)
        return np.where(np.isnan(self.cofactors), self.events, curved)

    def from_transformed(self, values: Floats) -> "Run":
        with np.errstate(over="ignore"):
            events = np.where(np.isnan(self.cofactors), values, np.sinh(values) * self.cofactors)
        return replace(self, events=events.astype(np.float32))


def load(path: Path, cofactor: float | None) -> Run:
    source = open_fcs(path)[0]
    markers = [m for m in sample_markers(source.channels, {}) if m.role != "auxiliary"]
    events, clock = source.read(0, source.n_events), time_column(source.channels)
    cofactors = [np.nan if is_scatter(m.name) or not cofactor else cofactor for m in markers]
    return Run(
        [marker.name for marker in markers],
        events[:, [marker.column for marker in markers]].astype(np.float32),
        np.array(cofactors, np.float32),
        None if clock is None else events[:, clock] / float(source.keywords.get("$TIMESTEP", 1)),
    )


def ours(run: Run) -> Callable[[], Bools]:
    table = run.events if run.times is None else np.column_stack([run.events, run.times])
    columns = {name: place for place, name in enumerate(run.markers)}
    clock = None if run.times is None else len(columns)

    def removed() -> Bools:
        flags = np.zeros(len(table), np.bool_)
        for one in check_run(lambda a, b: table[a:b], len(table), columns, clock).stretches:
            flags[one.first : one.last + 1] = True
        return flags

    return removed


def peer(run: Run) -> Callable[[], Bools]:
    """With its defaults, on the same markers, transformed as it expects them."""
    import peacoqc
    import polars as pl

    table = pl.DataFrame(dict(zip(run.markers, run.transformed().T, strict=True)))
    ranges = {name: (float(table[name].min()), float(table[name].max())) for name in run.markers}
    return lambda: ~np.array(peacoqc.run_qc(table, run.markers, ranges).good_cells)


def shuffled(run: Run, random: np.random.Generator) -> Run:
    times = np.cumsum(random.exponential(1e-3, len(run.events)))
    return replace(run, events=random.permutation(run.events), times=times)


def planted(run: Run, kind: str, random: np.random.Generator) -> tuple[Run, Bools]:
    """One fault over 2 to 20% of the run."""
    length = int(random.uniform(0.02, 0.2) * len(run.events))
    start = random.integers(len(run.events) - length + 1)
    part, truth = slice(start, start + length), np.zeros(len(run.events), np.bool_)
    truth[part], sign = True, random.choice([-1, 1])
    if kind in ("shift", "drift"):
        values, marker = run.transformed(), random.integers(len(run.markers))
        size = 0.5 if kind == "shift" else np.linspace(0, 1, length)
        values[part, marker] += sign * size * values[:, marker].std()
        events = run.events.copy()
        events[part, marker] = run.from_transformed(values).events[part, marker]
        return replace(run, events=events), truth
    events = run.events.copy()
    if kind == "gain":
        events[part] *= 1.3**sign
    else:
        scatter = np.flatnonzero([is_scatter(name) for name in run.markers])
        rows = start + np.flatnonzero(random.random(length) < 0.5)
        events[np.ix_(rows, scatter if len(scatter) else range(len(run.markers)))] *= 0.2
    return replace(run, events=events), truth


def f1(removed: Bools, truth: Bools) -> float:
    return float(2 * (removed & truth).sum() / (removed.sum() + truth.sum()))


def planted_faults(root: Path) -> None:
    scores: defaultdict[tuple[str, str], list[list[float]]] = defaultdict(list)

    def line(name: str) -> list[str]:
        means = [np.mean(scores[name, kind], axis=0) for kind in (*KINDS, "steady")]
        return [name, *(f"{mine:.2f} / {theirs:.2f}" for mine, theirs in means)]

    def rows() -> Iterator[list[str]]:
        for number, (name, (pattern, cofactor)) in enumerate({**CHOSEN_ON, **HELD_OUT}.items()):
            random, paths = np.random.default_rng(number), sorted(root.glob(pattern))
            for trial in range(TRIALS):
                steady = shuffled(load(paths[trial % len(paths)], cofactor), random)
                found = {"steady": [float(not tool(steady)().any()) for tool in (ours, peer)]}
                for kind in KINDS:
                    run, truth = planted(steady, kind, random)
                    found[kind] = [f1(tool(run)(), truth) for tool in (ours, peer)]
                for kind, pair in found.items():
                    for group in (name, "held out" if name in HELD_OUT else "chosen on"):
                        scores[group, kind].append(pair)
            yield line(name)
        yield from map(line, ("chosen on", "held out"))

    print(f"F1 of the events removed, gatescope / peacoqc-rs; {TRIALS} trials each.\n")
    print_table(["Data", *KINDS, "steady runs left whole"], rows())


def steady_runs(root: Path) -> None:
    random, rows = np.random.default_rng(0), []
    for name, (pattern, cofactor) in {**CHOSEN_ON, **HELD_OUT}.items():
        runs = [load(path, cofactor) for path in sorted(root.glob(pattern))]
        cut = [ours(shuffled(run, random))().any() for run in islice(cycle(runs), SHUFFLES)]
        rows.append([name, f"{sum(cut)} of {len(cut)}"])
    print_table(["Data", "Shuffled runs that lose an event"], rows)


def real_faults(root: Path) -> None:
    rows = []
    for path in sorted(root.glob("acquisition/*.fcs")):
        run = load(path, 150 if path.name.startswith("flowai") else None)
        onset = next((tick for name, tick in ONSETS.items() if name in path.name), np.inf)
        after, removed = run.times >= onset, [tool(run)() for tool in (ours, peer)]
        shares = [
            " / ".join(f"{own[part].mean():.1%}" for own in removed) if part.any() else ""
            for part in (~after, after)
        ]
        rows.append([path.stem, f"{onset:,}" * bool(after.any()), *shares])
    print("Share of the events removed, gatescope / peacoqc-rs.\n")
    print_table(["File", "Fault from", "Before it, or in all", "From then on"], rows)


def cpu_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def speed(root: Path) -> None:
    base, random, rows = (
        load(root / "acquisition/flowai_Bcells3.fcs", 150),
        np.random.default_rng(0),
        [],
    )
    columns = {name: place for place, name in enumerate(base.markers)}

    def read(start: int, stop: int) -> Floats:
        return base.events[random.integers(len(base.events), size=stop - start)]

    for size in (10_000, 100_000, 1_000_000, 4_000_000):
        steady = shuffled(replace(base, events=read(0, size)), random)
        run, _ = planted(steady, "gain", random)
        mine, theirs = (cpu_seconds(tool(run)) for tool in (ours, peer))
        tracemalloc.start()
        check_run(read, size, columns, None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        times = f"{mine:.3f}", f"{theirs:.3f}", f"{mine / theirs:.2f}"
        rows.append([f"{size:,}", *times, f"{peak / 1e6:.0f}"])
    print(f"CPU seconds for 10 markers. {hardware()}\n")
    print_table(["Events", "gatescope", "peacoqc-rs", "Ratio", "gatescope's peak, MB"], rows)


def main() -> None:
    if not os.environ.get("GATESCOPE_DATA"):
        sys.exit("Set GATESCOPE_DATA to the folder of public data.")
    parts = {"planted": planted_faults, "steady": steady_runs, "real": real_faults, "speed": speed}
    for name in sys.argv[1:] or parts:
        parts[name](Path(os.environ["GATESCOPE_DATA"]))


if __name__ == "__main__":
    main()
