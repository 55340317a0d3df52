"""All that there is to check on a GPU: its tests, its engines' speed, and whole commands.

python benchmarks/gpu.py [--events N] [--device cuda]

The first job is the thesis's: embed two sets of events in 5 dimensions and solve for the
proportions, which it did for 10⁶ events each in under a second on a laptop's GPU. The commands run
on a study of 20 times the events, which by default is the smallest that `auto` gives to a GPU.
"""

import argparse
import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scale import study
from sweep import grid_for, simulate
from timing import best_time, hardware, print_table, verdict

from gatescope.core.arrays import Floats
from gatescope.core.embedding.backends import (
    Backend,
    CpuEngine,
    nearest,
    stratum_sums,
    sweep_sums,
    torch_engines,
)
from gatescope.core.embedding.features import draw_directions
from gatescope.core.gpus import FEWEST_GPU_EVENTS
from gatescope.core.quantify.solver import solve

MARKERS, POPULATIONS, LANDMARKS, SIGMA = 5, 5, 10_000, 0.25
ON_PAPER = {"resident": 3.6e9, "through the bus": 0.8e9}
COMMANDS = ("check", "bandwidth", "discover", "tree --sample P01")
ON_TORCHS_CPU = """
from gatescope.cli import main
from gatescope.core import gpus
from gatescope.core.embedding import backends
gpus.visible_gpu, gpus.missing_software = lambda: "torch's CPU device", lambda: None
engines = backends.torch_engines
backends.torch_engines = lambda _: engines("cpu")
main()
"""
Row = list[object]


def jobs(count: int) -> dict[str, Callable[[Backend], Floats]]:
    events, labels = simulate(2 * count, MARKERS, POPULATIONS)
    source, labels, target = events[:count], labels[:count], events[count:]
    directions, sigmas = draw_directions(MARKERS), grid_for(events)
    sizes = np.bincount(labels)[:, None]

    def proportions(backend: Backend) -> Floats:
        references = stratum_sums(source, labels, POPULATIONS, directions, SIGMA, backend) / sizes
        mixture = stratum_sums(target, np.zeros_like(labels), 1, directions, SIGMA, backend) / count
        return solve(references, mixture[0], soft=False)

    def curve(backend: Backend) -> Floats:
        return sweep_sums(source, labels, POPULATIONS, directions, sigmas, backend)

    def assignment(backend: Backend) -> Floats:
        landmarks = source[:LANDMARKS]
        return np.linalg.norm(target - landmarks[nearest(target, landmarks, backend)], axis=1)

    return {
        "Embed two sets and solve": proportions,
        f"Sweep {len(sigmas)} bandwidths": curve,
        f"Nearest of {min(LANDMARKS, count):,} landmarks, comparing with all": assignment,
    }


def against_cpu(name: str, job: Callable[[Backend], Floats], device: str) -> Iterator[Row]:
    cpu = Backend([CpuEngine()])
    right, baseline = job(cpu), best_time(partial(job, cpu), repeats=2)
    yield [name, cpu.description, f"{baseline:.3f} s", "", ""]
    for engine in torch_engines(device):
        backend = Backend([engine])  # Alone, so that a failure is not hidden by a fallback.
        try:
            difference = np.linalg.norm(job(backend) - right) / np.linalg.norm(right)
        except Exception as error:
            yield [name, engine.description, f"failed: {error!r}", "", ""]
            continue
        seconds = best_time(partial(job, backend))
        gain = f"{baseline / seconds:.2f}× the CPU"
        yield [name, engine.description, f"{seconds:.3f} s", gain, f"{difference:.0e}"]


def against_paper(count: int, device: str) -> Iterator[Row]:
    """Events a second, with 16 markers and 1,000 features. The aim is half of `ON_PAPER`."""
    events = np.random.default_rng(0).random((count, 16), np.float32)
    directions, whole = draw_directions(16), np.zeros(count, np.int16)
    right = stratum_sums(events, whole, 1, directions, SIGMA)[0]

    def through_the_bus(engine: Any) -> Callable[[], Floats]:
        return lambda: stratum_sums(events, whole, 1, directions, SIGMA, Backend([engine]))[0]

    def resident(engine: Any) -> Callable[[], Floats]:
        there, frequencies = map(engine.device.tensor, (events, directions / SIGMA))
        blocks = there.split(engine._direct_rows(len(directions)))

        def work() -> Floats:
            sums: Any = sum(engine._sincos_sums(block, frequencies).double() for block in blocks)
            return sums.cpu().numpy().ravel() / len(directions) ** 0.5

        return partial(engine.device.run, work)

    for (way, paper), prepare in zip(ON_PAPER.items(), (resident, through_the_bus), strict=True):
        name = f"Embed {count:,} events of 16 markers, {way}"
        for engine in torch_engines(device):
            try:
                work = prepare(engine)
                difference = np.linalg.norm(work() - right) / np.linalg.norm(right)
            except Exception as error:
                yield [name, engine.description, f"failed: {error!r}", "", ""]
                continue
            rate = count / (seconds := best_time(work))
            share = f"{rate:.1e} a second, {rate / paper:.1%} of an H100's on paper"
            said = f"{share}; half: {verdict(2 * rate >= paper)}"
            yield [name, engine.description, f"{seconds:.3f} s", said, f"{difference:.0e}"]


def tests(device: str) -> Iterator[Row]:
    chosen = ["-k", "torch and cpu"] if device == "cpu" else ["-m", "gpu"]
    line = [sys.executable, "-m", "pytest", "-q", "--tb=short", *chosen, "tests/embedding"]
    began = time.perf_counter()
    done = subprocess.run(line, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
    if done.returncode:
        print(done.stdout, done.stderr, file=sys.stderr)
    outcome = done.stdout.strip().rpartition("\n")[2]
    yield [
        " ".join(["pytest", *chosen]),
        device,
        f"{time.perf_counter() - began:.0f} s",
        outcome,
        "",
    ]


def commands(count: int, device: str) -> Iterator[Row]:
    """Fresh processes, in turn on a new store for each device. The first also gates the study."""
    program = ["-m", "gatescope.cli"]
    on_gpu = ["-c", ON_TORCHS_CPU] if device == "cpu" else program
    with tempfile.TemporaryDirectory() as scratch:

        def run(start: list[str], name: str, folder: Path, on: str) -> tuple[float, str, str]:
            store = Path(scratch, f"{folder.name} {on}")
            given = [*name.split(), folder, "--store", store, "--device", on, "--format", "csv"]
            began, line = time.perf_counter(), [sys.executable, *start, *map(str, given)]
            done = subprocess.run(line, capture_output=True, encoding="utf-8")
            faults = [text for text in done.stderr.splitlines() if "failed" in text]
            said = done.stderr.splitlines()[-1:] if done.returncode else faults
            return time.perf_counter() - began, done.stdout, "; ".join(said)

        tiny, folder = study(Path(scratch), 4, 2000), study(Path(scratch), 10, 2 * count)
        for name in COMMANDS:
            run(program, name, tiny, "cpu")  # numba compiles once for each installation.
            baseline, right, fault = run(program, name, folder, "cpu")
            work = f"gatescope {name}, 10 samples of {2 * count:,} events"
            yield [work, "--device cpu", f"{baseline:.1f} s", fault, ""]
            seconds, found, fault = run(on_gpu, name, folder, "cuda")
            gain = fault or f"{baseline / seconds:.2f}× the CPU"
            engine = "torch on the CPU" if device == "cpu" else "--device cuda"
            yield [work, engine, f"{seconds:.1f} s", gain, table_difference(found, right)]


def table_difference(found: str, right: str) -> str:
    """The largest difference in a column of numbers, as a share of that column's largest."""
    if not (found and right):
        return "no table"
    ours, theirs = (pd.read_csv(io.StringIO(text)) for text in (found, right))
    numbers = theirs.select_dtypes("number").columns
    rest = theirs.columns.difference(numbers)
    if ours.shape != theirs.shape or not ours.isna().equals(theirs.isna()):
        return "other rows or columns"
    gaps = (ours[numbers] - theirs[numbers]).abs().max() / theirs[numbers].abs().max()
    return f"{gaps.max():.0e}" + ("" if ours[rest].equals(theirs[rest]) else ", and other words")


def rows(count: int, device: str) -> Iterator[Row]:
    yield from tests(device)
    for name, job in jobs(count).items():
        yield from against_cpu(name, job, device)
    yield from against_paper(20 * count, device)
    yield from commands(count, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=FEWEST_GPU_EVENTS // 20)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu tries it")
    options = parser.parse_args()
    if options.device != "cpu" and not torch.cuda.is_available():
        parser.error("torch sees no CUDA device; --device cpu --events 2000 tries the code")
    print(f"{options.events:,} simulated events, {MARKERS} markers, D = 1000. {hardware()}.\n")
    header = ["Work", "Engine", "Time", "Outcome", "Relative difference from the CPU"]
    print_table(header, rows(options.events, options.device))


if __name__ == "__main__":
    main()
