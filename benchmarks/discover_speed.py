"""From files to assigned events, and to the first map, on a simulated marrow; and FlowSOM's time.

Usage: ``python benchmarks/discover_speed.py [--flowsom PYTHON] [--folder FOLDER]``. The files are
kept in FOLDER for the next run. Each method runs in a fresh process, with an empty store, and first
does a tiny study, so that imports and compiling stay out of the time. Memory is the process's peak,
without mapped file pages.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
from discover_marrows import Marrow
from timing import hardware, print_table

from gatescope.core import Study
from gatescope.core.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.cytometry.channels import Channel
from gatescope.core.discover import cell_map, discovery
from gatescope.core.formats.fcs import write_fcs

SAMPLES, EVENTS, MARKERS, TYPES, TRANSFORM = 30, 200_000, 30, 20, "asinh:5"
TRAINED_ON = {"FlowSOM, trained on a tenth of the events": 10, "FlowSOM": 1}


def write_study(folder: Path, samples: int, events: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    marrow = Marrow.draw(MARKERS, TYPES, 0)
    channels = [Channel(f"M{n}Di", f"CD{200 + n}", 4096) for n in range(MARKERS)]
    for number in range(samples):
        if not (path := folder / f"S{number:02}.fcs").exists():
            write_fcs(path, channels, [marrow.sample(events, number)[0]], events)
    return folder


def assigned(folder: Path, store: Path) -> None:
    Study.open(folder, store=store, transform=TRANSFORM).discover()


def mapped(folder: Path, store: Path) -> None:
    cohort = Cohort.of(StudyFolder(Request(folder, store, {"transform": TRANSFORM})).snapshot())
    cell_map(cohort, discovery(cohort, ""))


def timed(work: Callable[[Path, Path], None], folder: Path) -> float:
    with tempfile.TemporaryDirectory() as store:
        start = time.perf_counter()
        work(folder, Path(store))
        return time.perf_counter() - start


def watched(process: psutil.Process, run: Callable[[], float]) -> tuple[float, float, float]:
    """The seconds that ``run`` reports, the process's CPU seconds, and its peak in MB."""
    before, peak = sum(process.cpu_times()[:2]), 0
    with ThreadPoolExecutor(1) as thread:
        seconds = thread.submit(run)
        while not seconds.done():
            memory = process.memory_info()
            peak = max(peak, memory.rss - getattr(memory, "shared", 0))
            time.sleep(0.02)
    return seconds.result(), sum(process.cpu_times()[:2]) - before, peak / 1e6


def ours(work: Callable[[Path, Path], None], tiny: Path, folder: Path) -> tuple[float, ...]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        child.submit(timed, work, tiny).result()
        process = child.submit(_pid).result()
        return watched(psutil.Process(process), lambda: child.submit(timed, work, folder).result())


def _pid() -> int:
    return psutil.Process().pid


def flowsom(python: str, step: int, tiny: Path, folder: Path) -> tuple[float, ...]:
    from discover import ask_flowsom, start_flowsom

    with tempfile.TemporaryDirectory() as scratch, start_flowsom(python) as peer:
        ask = partial(ask_flowsom, peer, target=Path(scratch, "clusters.npy"), step=step)
        ask(tiny)
        return watched(psutil.Process(peer.pid), partial(ask, folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flowsom", metavar="PYTHON")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    runs: dict[str, Callable[[Path, Path], tuple[float, ...]]] = {
        "gatescope, to assigned events": partial(ours, assigned),
        "gatescope, to the first map": partial(ours, mapped),
    }
    if options.flowsom:
        runs |= {name: partial(flowsom, options.flowsom, step) for name, step in TRAINED_ON.items()}
    with tempfile.TemporaryDirectory() as scratch:
        root = (options.folder or Path(scratch)).resolve()
        tiny = write_study(root / "tiny", 3, 2000)
        folder = write_study(root / f"{SAMPLES} x {EVENTS}", SAMPLES, EVENTS)
        timed(mapped, tiny)  # The compiler's memory is needed once for each installation.
        print(hardware())
        rows = ([name, *(f"{x:,.1f}" for x in run(tiny, folder))] for name, run in runs.items())
        print_table(["From files", "Seconds", "CPU seconds", "Peak, MB"], rows)


if __name__ == "__main__":
    main()
