"""Each GPU engine against the CPU kernel, transfers included.

python benchmarks/gpu.py [--events N] [--device cuda]

The first job is the thesis's: embed two sets of events in 5 dimensions and solve for the
proportions, which it did for 10⁶ events each in under a second on a laptop's GPU.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from sweep import grid_for, simulate
from timing import best_time, hardware, print_table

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
from gatescope.core.quantify.solver import solve

MARKERS, POPULATIONS, LANDMARKS, SIGMA = 5, 5, 10_000, 0.25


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


def rows(count: int, device: str) -> Iterator[list[object]]:
    cpu = Backend([CpuEngine()])
    for name, job in jobs(count).items():
        right = job(cpu)
        baseline = best_time(partial(job, cpu), repeats=2)
        yield [name, cpu.description, f"{baseline:.3f} s", "", ""]
        for engine in torch_engines(device):
            backend = Backend([engine])  # Alone, so that a failure is not hidden by a fallback.
            try:
                difference = np.linalg.norm(job(backend) - right) / np.linalg.norm(right)
            except Exception as error:
                yield [name, engine.description, f"failed: {error!r}", "", ""]
                continue
            seconds = best_time(partial(job, backend))
            gain = f"{baseline / seconds:.2f}×"
            yield [name, engine.description, f"{seconds:.3f} s", gain, f"{difference:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10**6)
    parser.add_argument("--device", default="cuda", help="a torch device; cpu only tries the code")
    options = parser.parse_args()
    if options.device != "cpu" and not torch.cuda.is_available():
        parser.error("torch sees no CUDA device; --device cpu --events 20000 tries the code")
    print(f"{options.events:,} simulated events, {MARKERS} markers, D = 1000. {hardware()}.\n")
    header = ["Work", "Engine", "Time", "Speed-up", "Relative difference"]
    print_table(header, rows(options.events, options.device))


if __name__ == "__main__":
    main()
