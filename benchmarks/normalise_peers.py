"""cytonormpy and cycombinepy on the cases in a folder that `normalise.py` wrote.

cytonormpy needs an older FlowIO than gatescope does, so this runs in an environment of its own:
``pip install cytonormpy cycombinepy``.
"""

import sys
import time
import warnings
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd


def annotated(case: dict[str, Any], step: int = 1) -> Any:
    events, samples = case["events"][::step], case["samples"][::step]
    columns = {
        "file_name": samples.astype(str),
        "batch": case["batches"][samples].astype(str),
        "reference": np.where(case["anchors"][samples], "ref", "other"),
        "donor": case.get("groups", case["batches"])[samples].astype(str),
    }
    observations = pd.DataFrame(columns, index=np.arange(len(events)).astype(str))
    markers = pd.DataFrame(index=[f"CD{n}" for n in range(events.shape[1])])
    return anndata.AnnData(events.copy(), observations, markers, layers={"compensated": events})


def cytonorm(data: Any) -> Any:
    """With anchors as CytoNorm 1; without, on a draw from each batch, as CytoNorm 2."""
    import cytonormpy

    model = cytonormpy.CytoNorm()
    model.add_clusterer(cytonormpy.FlowSOM(n_clusters=10))
    model.run_anndata_setup(data, channels=list(data.var_names))
    model.run_clustering(test_cluster_cv=False)
    model.calculate_quantiles()
    model.calculate_splines()
    model.normalize_data(n_jobs=1)
    return data.layers["cyto_normalized"]


def cycombine(data: Any, method: str = "scale", covar: str | None = None) -> Any:
    import cycombinepy

    markers = list(data.var_names)
    cycombinepy.batch_correct(data, markers, norm_method=method, covar=covar, out_layer="corrected")
    return data.layers["corrected"]


PEERS = {
    "cytonormpy": cytonorm,
    "cycombinepy": cycombine,
    "cycombinepy, ranks": lambda data: cycombine(data, "rank"),
    "cycombinepy, donors": lambda data: cycombine(data, covar="donor"),
}


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    compiled = {}
    for path in sorted(folder.glob("*.case.npz")):
        case = dict(np.load(path))
        for name, peer in PEERS.items():
            result = path.with_name(f"{path.name}.{name}.npz")
            if result.exists() or ("donors" in name and "groups" not in case):
                continue
            if name not in compiled:  # Compiling is not timed.
                compiled[name] = peer(annotated(case, step=10))
            data, start = annotated(case), time.process_time()
            events = np.asarray(peer(data))
            np.savez(result, events=events, seconds=time.process_time() - start)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
