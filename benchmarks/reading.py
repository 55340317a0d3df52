"""Reading one very large sample: time and peak memory, beside FlowIO and pandas.

python benchmarks/reading.py [EVENTS]
"""

import multiprocessing
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import flowio
import pandas as pd
import psutil

from gatescope.core.formats.fcs import open_fcs, write_fcs
from gatescope.core.formats.labels import Labels, read_labels, write_labels
from gatescope.core.simulate.cohort import simulate_cohort

CHUNK = 1_000_000
Reader = Callable[[Path, int], object]


def our_events(folder: Path, events: int) -> None:
    (data,) = open_fcs(folder / "sample.fcs")
    for start in range(0, events, CHUNK):
        data.read(start, start + CHUNK)


def flowio_events(folder: Path, events: int) -> None:
    flowio.FlowData(folder / "sample.fcs").as_array()


def our_labels(folder: Path, events: int) -> None:
    read_labels(folder / "sample.labels.csv", events)


def pandas_labels(folder: Path, events: int) -> None:
    pd.read_csv(folder / "sample.labels.csv", dtype="category", keep_default_na=False)


def measure(reader: Reader, folder: Path, events: int) -> tuple[float, float]:
    """Seconds of processor time, and the most megabytes that the process grew by."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.thread_time()
    reader(folder, events)
    seconds = time.thread_time() - start
    done.set()
    watcher.join()
    return seconds, (max(sizes) - sizes[0]) / 1e6


def in_new_process(reader: Reader, folder: Path, events: int) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, reader, folder, events).result()


def main(events: int) -> None:
    cohort = simulate_cohort(samples=1, events=events)
    patient = cohort.patients[0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        chunks = (chunk for chunk, _ in patient.chunks())
        write_fcs(folder / "sample.fcs", patient.channels, chunks, events, patient.keywords)
        labels = Labels(cohort.populations, patient.true_populations())
        write_labels(folder / "sample.labels.csv", labels)
        print(f"{events:,} simulated events, {len(patient.channels)} channels")
        for job, ours, peer, theirs in (
            ("FCS events", our_events, "FlowIO", flowio_events),
            ("Label file", our_labels, "pandas", pandas_labels),
        ):
            seconds, memory = in_new_process(ours, folder, events)
            peer_seconds, peer_memory = in_new_process(theirs, folder, events)
            print(
                f"{job}: {seconds:.2f} s, {memory:.0f} MB; "
                f"{peer}: {peer_seconds:.2f} s, {peer_memory:.0f} MB; "
                f"{peer_seconds / seconds:.1f} times as fast"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 17_000_000)
