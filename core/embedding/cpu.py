"""Sums of features on the CPU's cores."""

import threading

import numpy as np

from ..arrays import Floats, Ints
from ..threads import thread_count, thread_map
from .binning import DIRECT_PASSES
from .cells import Cells
from .histogram import Histograms
from .kernel import Panels, add_direct

# Pieces do not depend on the number of threads, and so neither does any rounding.
_EVENTS_PER_JOB = 2**15
_FEWEST_TO_BIN = 24


def cpu_sums(cells: Cells, directions: Floats, sigmas: Floats) -> Floats:
    """Σφ of each cell at each bandwidth: cells × sigmas × D."""
    panels = Panels.of(directions)
    sums = np.zeros((len(cells), len(sigmas), 2 * len(directions)))
    # A cell's first piece is written in place; its others are added afterwards, in order.
    jobs: list[tuple[int, Ints, Floats]] = []
    extra: list[tuple[int, Floats]] = []
    for cell, rows in cells.pieces(_EVENTS_PER_JOB):
        if jobs and jobs[-1][0] == cell:
            extra.append((cell, np.zeros_like(sums[cell])))
            jobs.append((cell, rows, extra[-1][1]))
        else:
            jobs.append((cell, rows, sums[cell]))
    waiting = sorted(jobs, key=lambda job: len(job[1]))
    lock = threading.Lock()

    def work(_: int) -> None:
        binned = len(sigmas) > DIRECT_PASSES
        histograms = Histograms(directions, panels, sigmas) if binned else None
        while True:
            with lock:
                if not waiting:
                    return
                _, rows, target = waiting.pop()
            waves = np.zeros((len(sigmas), 2, panels.width))
            if histograms and len(rows) >= _FEWEST_TO_BIN:
                histograms.add(cells.events, rows, waves)
            else:
                add_direct(cells.events, rows, panels, sigmas, waves)
            halves = target.reshape(len(sigmas), 2, -1)
            np.multiply(waves[..., : len(directions)], len(directions) ** -0.5, out=halves)

    thread_map(work, range(min(thread_count(), len(jobs))))
    for cell, part in extra:
        sums[cell] += part
    return sums
