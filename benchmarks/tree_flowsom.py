"""FlowSOM's clusters of each sample, as a peer for ``tree_labels.py``.

The ``flowsom`` package brings scanpy, so this file runs in an interpreter of its own, which need
not have gatescope: ``python tree_flowsom.py EVENTS.npz CLUSTERS.npz``.
"""

import sys

import numpy as np
from flowsom.models import FlowSOMEstimator

METACLUSTERS = 20


def main(source: str, target: str) -> None:
    """Write, for each array of events, its metacluster and its cell of the default 10 × 10 map."""
    clusters = {}
    with np.load(source) as samples:
        for name, events in samples.items():
            model = FlowSOMEstimator(xdim=10, ydim=10, rlen=10, seed=0, n_clusters=METACLUSTERS)
            merged = model.fit_predict(events.astype(np.float64))
            clusters[name] = np.array([merged, model.cluster_labels], dtype=np.int16)
    np.savez(target, allow_pickle=False, **clusters)


if __name__ == "__main__":
    main(*sys.argv[1:])
