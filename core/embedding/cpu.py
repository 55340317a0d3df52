"""Sums of features on the CPU's cores."""

import threading

import numpy as np

from ..arrays import Floats, Ints
from ..threads import thread_count, thread_map
from .binning import DIRECT_PASSES
from .histogram import Histograms
from .kernel import PackedDirections, add_direct
from .strata import Strata

# Pieces do not depend on the number of threads, and so neither does any rounding.
_EVENTS_PER_JOB = 2**15
# For fewer events, direct passes at every bandwidth cost less than transforming the bins.
_FEWEST_TO_BIN = 24


def cpu_sums(strata: Strata, directions: Floats, sigmas: Floats) -> Floats:
    """Σφ of each stratum at each bandwidth: strata × sigmas × D."""
    packed = PackedDirections.of(directions)
    sums = np.zeros((len(strata), len(sigmas), 2 * len(directions)))
    # A stratum's first piece is written in place; its others are added afterwards, in order.
    jobs: list[tuple[int, Ints, Floats]] = []
    extra: list[tuple[int, Floats]] = []
    for stratum, rows in strata.pieces(_EVENTS_PER_JOB):
        if jobs and jobs[-1][0] == stratum:
            extra.append((stratum, np.zeros_like(sums[stratum])))
            jobs.append((stratum, rows, extra[-1][1]))
        else:
            jobs.append((stratum, rows, sums[stratum]))
    waiting = sorted(jobs, key=lambda job: len(job[1]))
    lock = threading.Lock()

    def work(_: int) -> None:
        binned = len(sigmas) > DIRECT_PASSES
        histograms = Histograms(directions, packed, sigmas) if binned else None
        while True:
            with lock:
                if not waiting:
                    return
                _, rows, target = waiting.pop()
            sincos = np.zeros((len(sigmas), 2, packed.width))
            if histograms and len(rows) >= _FEWEST_TO_BIN:
                histograms.add(strata.events, rows, sincos)
            else:
                add_direct(strata.events, rows, packed, sigmas, sincos)
            halves = target.reshape(len(sigmas), 2, -1)
            np.multiply(sincos[..., : len(directions)], len(directions) ** -0.5, out=halves)

    thread_map(work, range(min(thread_count(), len(jobs))))
    for stratum, part in extra:
        sums[stratum] += part
    return sums
