"""One embedding on the CPU, against torch, KeOps, scikit-learn and this machine's sgemm.

python benchmarks/kernel.py [--events N]
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch
from sklearn.kernel_approximation import RBFSampler
from timing import best_time, hardware, print_table, verdict

from gatescope.core.arrays import Floats
from gatescope.core.embedding.backends import embed
from gatescope.core.embedding.features import draw_directions, feature_map
from gatescope.core.threads import thread_count, thread_map

FEATURES, SIGMA = 1000, 0.25
TARGETS = {5: 5, 16: 5, 40: 2}
CHUNKS = (64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 65536)
KEOPS_EVENTS = 50_000
# Arithmetic for one event and direction beside the projection: range reduction, two polynomials
# and the sums, counting a fused multiply-add as two.
WAVE_FLOPS = 22


def with_torch(events: Floats, omegas: Floats, *, chunk: int) -> Floats:
    """The plain way, with its buffers reused."""
    frequencies = torch.from_numpy(omegas.T.copy())
    sums = torch.zeros((2, len(omegas)), dtype=torch.float64)
    phases, cosines = torch.empty((2, chunk, len(omegas)))
    for block in torch.from_numpy(events).split(chunk):
        torch.mm(block, frequencies, out=phases[: len(block)])
        sums[0] += torch.cos(phases[: len(block)], out=cosines[: len(block)]).sum(dim=0)
        sums[1] += phases[: len(block)].sin_().sum(dim=0)
    return sums.numpy().ravel() / len(events) / np.sqrt(len(omegas))


def with_keops(events: Floats, omegas: Floats) -> Floats:
    os.environ.setdefault("KEOPS_VERBOSE", "0")
    os.environ.setdefault("PYKEOPS_VERBOSE", "0")
    from pykeops.torch import LazyTensor

    rows, columns = torch.from_numpy(omegas)[:, None], torch.from_numpy(events)[None]
    phases = LazyTensor(rows) | LazyTensor(columns)
    sums = phases.cos().concat(phases.sin()).sum(dim=1)
    return sums.numpy().T.ravel() / len(events) / np.sqrt(len(omegas))


def with_sampler(events: Floats, *, chunk: int) -> Floats:
    """scikit-learn's features are other ones, with a random phase, and as many."""
    sampler = RBFSampler(gamma=0.5 / SIGMA**2, n_components=FEATURES, random_state=0).fit(events)
    starts = range(0, len(events), chunk)
    sums = thread_map(lambda at: sampler.transform(events[at : at + chunk]).sum(axis=0), starts)
    return np.sum(sums, axis=0) / len(events)


def at_best_chunk(peer: Callable[..., Floats], events: Floats) -> tuple[float, int]:
    """Every chunk size is tried on a part of the events, and the two quickest on all."""
    trial = {c: best_time(partial(peer, events[: 2**16], chunk=c), repeats=2) for c in CHUNKS}
    quickest = sorted(CHUNKS, key=lambda chunk: trial[chunk])[:2]
    return min((best_time(partial(peer, events, chunk=c), repeats=2), c) for c in quickest)


def sgemm_rate() -> float:
    """Operations a second of a large float32 product, in the quicker of numpy and torch."""
    matrix = np.random.default_rng(0).random((3072, 3072), dtype=np.float32)
    other, tensor = matrix.copy(), torch.from_numpy(matrix)
    seconds = min(best_time(lambda: matrix @ other), best_time(lambda: tensor @ tensor))
    return 2 * len(matrix) ** 3 / seconds


def measure(count: int, markers: int, sgemm: float) -> list[object]:
    events = np.random.default_rng(markers).random((count, markers), dtype=np.float32)
    directions = draw_directions(markers, FEATURES)
    omegas = (directions / SIGMA).astype(np.float32)
    few = events[:5000]
    right = feature_map(few, directions, SIGMA).mean(axis=0)
    error = np.linalg.norm(embed(few, sigma=SIGMA, device="cpu") - right) / np.linalg.norm(right)
    np.testing.assert_allclose(with_torch(few, omegas, chunk=512), right, atol=1e-6)

    ours = best_time(lambda: embed(events, sigma=SIGMA, device="cpu"), repeats=5)
    peer, chunk = at_best_chunk(partial(with_torch, omegas=omegas), events)
    sampler, _ = at_best_chunk(with_sampler, events)
    keops = "not installed"
    if find_spec("pykeops"):
        np.testing.assert_allclose(with_keops(few, omegas), right, atol=1e-6)
        part = events[:KEOPS_EVENTS]
        seconds = best_time(lambda: with_keops(part, omegas), repeats=1) * count / len(part)
        keops = f"{seconds:.1f} s"
    rate = count * len(directions) * (2 * markers + WAVE_FLOPS) / ours
    return [
        markers,
        f"{ours:.3f} s",
        f"{peer:.2f} s ({chunk})",
        f"{peer / ours:.1f}×",
        f"{TARGETS[markers]}×: {verdict(peer / ours >= TARGETS[markers])}",
        keops,
        f"{sampler:.2f} s",
        f"{rate / sgemm:.0%}",
        f"{error:.0e}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10**6)
    count = parser.parse_args().events
    torch.set_num_threads(thread_count())
    sgemm = sgemm_rate()
    print(f"{count:,} events, D = {FEATURES}. {hardware()}; sgemm {sgemm / 1e9:.0f} GFLOP/s.\n")
    header = ["Markers", "gatescope", "torch (best chunk)", "Speed-up", "Target", "KeOps"]
    header += ["RBFSampler", "Share of sgemm", "Relative error"]
    print_table(header, (measure(count, markers, sgemm) for markers in TARGETS))
    print(f"KeOps is timed on at most {KEOPS_EVENTS:,} events and scaled up.")
    print(f"The share of sgemm counts 2 × markers + {WAVE_FLOPS} operations a pair of features.")


if __name__ == "__main__":
    main()
