"""Time and memory at a real cohort's size, and which files a change makes gatescope read again.

python benchmarks/scale.py [--events N] [--samples N] [--only PART] [--folder DIR]

Each measurement is a fresh process with an empty store. It first does the same work on a tiny
study, so that imports and compiling stay out of the time for gatescope and FlowKit alike. Memory is
the whole process's peak, without mapped file pages (on Linux; elsewhere, with them).
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
from timing import hardware, print_table, verdict

TINY_EVENTS, COHORT_EVENTS = 5000, 100_000
Row = list[object]


def flowkit_gates(folder: Path, store: Path) -> list[int]:
    """Load, compensate and gate, in the way that FlowKit's documentation gives."""
    import flowkit

    workspace = flowkit.Workspace(str(next(folder.glob("*.wsp"))), fcs_samples=str(folder))
    workspace.analyze_samples(use_mp=False)
    return sorted(workspace.get_analysis_report()["count"].tolist())


def one_sample(folder: Path, store: Path) -> list[int]:
    """From the file to gates, curve, tree and node proportions."""
    from gatescope.core.study import Study

    study = Study.open(folder, store=store, device="cpu")
    counts = sorted(study.gates()["count"].tolist())
    study.bandwidth()
    assert study.tree(study.samples[0])["estimate"].notna().all()
    return counts


def cohort(folder: Path, store: Path) -> list[int]:
    """`one_sample` with every sample's gates and curve, and the distances and the gate check."""
    from gatescope.core.study import Study

    counts = one_sample(folder, store)
    study = Study.open(folder, store=store, device="cpu")
    study.distances()
    study.check()
    return counts


Work = Callable[[Path, Path], list[int]]
WORK: dict[str, Work] = {work.__name__: work for work in (flowkit_gates, one_sample, cohort)}


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    counts: list[int]


def measure(
    work: Work,
    folder: Path,
    tiny: Path,
    script: str | Path = __file__,
    environment: dict[str, str] | None = None,
) -> Cost:
    """The cost of the work in a process of its own, which may run another checkout's script."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, script, "--child", work.__name__, folder, tiny, scratch]
        with subprocess.Popen(list(map(str, command)), env=environment) as child:
            watched, peak = psutil.Process(child.pid), 0
            while child.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    memory = watched.memory_info()
                    peak = max(peak, memory.rss - getattr(memory, "shared", 0))
                time.sleep(0.005)
        if child.returncode:
            sys.exit(f"{work.__name__} failed on {folder.name} (status {child.returncode})")
        result = json.loads(Path(scratch, "result.json").read_text(encoding="utf-8"))
    return Cost(result["seconds"], peak / 1e6, result["counts"])


def run_child(work: Work, folder: Path, tiny: Path, scratch: Path) -> None:
    work(tiny, scratch / "tiny")
    start = time.perf_counter()
    counts = work(folder, scratch / "store")
    result = {"seconds": time.perf_counter() - start, "counts": counts}
    (scratch / "result.json").write_text(json.dumps(result), encoding="utf-8")


def compare(name: str, base: Cost, cost: Cost, most_time: float, most_memory: float) -> Row:
    slower, larger = cost.seconds / base.seconds, cost.megabytes / base.megabytes
    return [
        name,
        f"{cost.seconds:.1f} s / {base.seconds:.1f} s = {slower:.2f}",
        f"{most_time}: {verdict(slower <= most_time)}",
        f"{cost.megabytes:,.0f} MB / {base.megabytes:,.0f} MB = {larger:.2f}",
        f"{most_memory}: {verdict(larger <= most_memory)}",
    ]


def study(root: Path, samples: int, events: int) -> Path:
    from scale_studies import patients, write_study

    return write_study(root / f"{samples} x {events}", patients(samples, events))


def by_events(root: Path, events: int) -> Iterator[Row]:
    tiny, large = study(root, 1, TINY_EVENTS), study(root, 1, events)
    measure(one_sample, tiny, tiny)  # The compiler's memory is needed once for each installation.
    ours, peer = measure(one_sample, large, tiny), measure(flowkit_gates, large, tiny)
    gap = max(abs(a - b) for a, b in zip(ours.counts, peer.counts, strict=True)) / events
    name = (
        f"{events:,} events: gates, curve, tree and node proportions / FlowKit's "
        f"{len(peer.counts)} gates alone (counts differ by at most {gap:.2%} of the events)"
    )
    yield compare(name, peer, ours, 1, 0.2)
    tenth = measure(one_sample, study(root, 1, events // 10), tiny)
    yield compare(f"{events:,} / {events // 10:,} events", tenth, ours, 11, 1.5)


def by_samples(root: Path, samples: int) -> Iterator[Row]:
    tiny = study(root, 6, TINY_EVENTS)
    measure(cohort, tiny, tiny)
    sizes = (samples // 10, samples)
    few, many = (measure(cohort, study(root, count, COHORT_EVENTS), tiny) for count in sizes)
    name = (
        f"{samples} / {samples // 10} samples of {COHORT_EVENTS:,} events: gates, curves, "
        "distances, gate check and one tree"
    )
    yield compare(name, few, many, 11, 1.5)


def events_read(folder: Path, store: Path) -> Counter[str]:
    """Analyse the study, and count the events that are read from each file."""
    from gatescope.core.formats.fcs import FcsData

    read, reads = FcsData.read, []

    def counted(source: Any, start: int, stop: int) -> Any:
        events = read(source, start, stop)
        reads.append((source.path.stem, len(events)))
        return events

    with mock.patch.object(FcsData, "read", counted):
        cohort(folder, store)
    return sum((Counter({name: count}) for name, count in reads), Counter())


def by_change() -> Iterator[Row]:
    from scale_studies import patients, with_one_gate_moved, write_study

    *first, added = everyone = patients(7, COHORT_EVENTS // 4)
    moved = [*first, with_one_gate_moved(added, like=first[0])]
    changes = [
        ("First analysis of 6 samples", first, {patient.name for patient in first}),
        ("Nothing", first, set()),
        (f"{added.name} added", everyone, {added.name}),
        (f"One gate of {added.name} moved", moved, {added.name}),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        for change, members, expected in changes:
            read = events_read(write_study(Path(scratch, "study"), members), Path(scratch, "store"))
            passes = [f"{name} ({read[name] / added.n_events:.1f})" for name in sorted(read)]
            yield [change, ", ".join(passes) or "none", verdict(set(read) == expected)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=17_000_000, help="in the large sample")
    parser.add_argument("--samples", type=int, default=100, help="in the large cohort, 30 or more")
    parser.add_argument("--only", choices=["events", "samples", "changes"])
    parser.add_argument("--folder", type=Path, help="keeps the simulated files for the next run")
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return run_child(WORK[options.child[0]], *map(Path, options.child[1:]))

    def rows(root: Path) -> Iterator[Row]:
        if options.only in (None, "events"):
            yield from by_events(root, options.events)
        if options.only in (None, "samples"):
            yield from by_samples(root, options.samples)

    print(f"Simulated samples of 12 channels with a FlowJo workspace. {hardware()}.\n")
    if options.only != "changes":
        with tempfile.TemporaryDirectory() as scratch:
            header = ["Work", "Time", "At most", "Memory", "At most"]
            print_table(header, rows(options.folder or Path(scratch)))
    if options.only in (None, "changes"):
        print_table(["Change", "Files whose events are read (passes)", "Only those"], by_change())


if __name__ == "__main__":
    main()
