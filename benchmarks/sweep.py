"""The whole curve of the criterion from one pass, against one bandwidth embedded directly.

python benchmarks/sweep.py [--events N]
"""

import argparse

import numpy as np
from timing import best_time, hardware, print_table, verdict

from gatescope.core.arrays import Floats, Ints
from gatescope.core.embedding.backends import bandwidth_grid, stratum_sums, sweep_sums
from gatescope.core.embedding.distances import delta_min
from gatescope.core.embedding.features import draw_directions

CHUNK = 2 * 10**6
# Markers and populations: the fewer markers, the cheaper is the direct pass to be compared with.
CASES = ((5, 8), (12, 20), (40, 20))


def simulate(count: int, markers: int, populations: int) -> tuple[Floats, Ints]:
    """Populations from a half to a thousandth of the sample, with one event in 10,000 far out."""
    rng = np.random.default_rng(markers)
    shares = np.geomspace(1, 0.002, populations)
    labels = rng.choice(populations, count, p=shares / shares.sum())
    events = rng.standard_normal((count, markers), dtype=np.float32)
    events *= rng.uniform(0.04, 0.15, (populations, 1)).astype(np.float32)[labels]
    events += rng.uniform(0.1, 0.9, (populations, markers)).astype(np.float32)[labels]
    far = rng.choice(count, count // 10_000, replace=False)
    events[far] *= 10 ** rng.uniform(0, 2, (len(far), 1))
    return events, labels


def grid_for(events: Floats) -> Floats:
    pairs = events[:2000].reshape(2, 1000, -1)
    return bandwidth_grid(float(np.median(np.linalg.norm(pairs[0] - pairs[1], axis=1))))


def measure(count: int, markers: int, populations: int) -> list[object]:
    events, labels = simulate(count, markers, populations)
    directions, sigmas = draw_directions(markers), grid_for(events)
    sizes = np.bincount(labels, minlength=populations)[:, None]
    chunks = [
        (events[start : start + CHUNK], labels[start : start + CHUNK], populations, directions)
        for start in range(0, count, CHUNK)
    ]

    def direct(sigma: float) -> Floats:
        return np.sum([stratum_sums(*chunk, sigma) for chunk in chunks], axis=0) / sizes

    def swept() -> Floats:
        sums = np.sum([sweep_sums(*chunk, sigmas) for chunk in chunks], axis=0)
        return sums.swapaxes(0, 1) / sizes

    # The error falls with the bandwidth, so the smallest are all checked and the others sampled.
    checked = [*range(3), *range(8, len(sigmas), 8)]
    right = np.array([direct(sigmas[index]) for index in checked])
    error = np.max(np.linalg.norm(swept()[checked] - right, axis=2) / np.linalg.norm(right, axis=2))
    one = best_time(lambda: direct(0.25), repeats=2)
    curve = best_time(lambda: delta_min(swept()), repeats=2)
    return [
        markers,
        populations,
        f"{len(sigmas)}, {sigmas[0]} to {sigmas[-1]}",
        f"{one:.2f} s",
        f"{curve:.2f} s",
        f"{curve / one:.1f}×",
        f"{error:.3%}",
        verdict(curve <= 4 * one and error <= 0.01),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10**7)
    count = parser.parse_args().events
    print(f"{count:,} simulated events, D = 1000. {hardware()}.\n")
    header = ["Markers", "Populations", "Bandwidths", "One bandwidth", "Whole curve", "Ratio"]
    header += ["Largest error", "Target: 4×, 1%"]
    print_table(header, (measure(count, *case) for case in CASES))


if __name__ == "__main__":
    main()
