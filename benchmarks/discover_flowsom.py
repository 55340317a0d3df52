"""FlowSOM's metaclusters of a pooled cohort, as a peer for ``discover.py`` and its timing.

The ``flowsom`` package brings scanpy, so this file runs in an interpreter of its own, which need
not have gatescope. It reads one request a line, and answers each with the seconds that it took:
``{"source": EVENTS.npy or a folder of FCS files, "target": CLUSTERS.npy, "seed": 0, "step": 1}``.
The map is trained on every ``step``-th event.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from flowsom.io import read_FCS
from flowsom.models import FlowSOMEstimator

METACLUSTERS, COFACTOR = 20, 5


def cluster(source: str, target: str, seed: int, step: int) -> None:
    if Path(source).is_dir():
        files = sorted(Path(source).glob("*.fcs"))
        events = np.vstack([np.arcsinh(read_FCS(str(file)).X / COFACTOR) for file in files])
    else:
        events = np.load(source)
    model = FlowSOMEstimator(xdim=10, ydim=10, rlen=10, seed=seed, n_clusters=METACLUSTERS)
    events = events.astype(np.float64)
    found = model.fit_predict(events) if step == 1 else model.fit(events[::step]).predict(events)
    np.save(target, found.astype(np.int8))


if __name__ == "__main__":
    for line in sys.stdin:
        start = time.perf_counter()
        cluster(**json.loads(line))
        print(time.perf_counter() - start, flush=True)
