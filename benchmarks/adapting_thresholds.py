"""Thresholds on activation markers, adapted, against the same thresholds left where they are.

Each study was run on one instrument, so a threshold has no reason to move.

GATESCOPE_DATA=... python benchmarks/adapting_thresholds.py
"""

import shutil
import tempfile
from collections.abc import Mapping, Sequence

import numpy as np
from cohorts import cohort_folder
from timing import print_table

from gatescope.core import Study

Bounds = Mapping[str, tuple[float, float]]
INF, CD3 = np.inf, "CD3(110:114)"
MOUSE = {
    "Cells": {"FSC-A": (40_000, 110_000), "SSC-A": (5000, 50_000)},
    "Cells/CD4": {"CD4": (1000, INF), "Va2": (4000, INF)},
    "Cells/CD8": {"CD8": (2500, INF), "Va2": (4000, INF)},
}
ACTIVATED = {"CD69": 2500, "CD44": 12_000}
BLOOD = {"B": {"CD20": (20, INF), CD3: (-INF, 15)}, "T": {"CD20": (-INF, 20), CD3: (15, INF)}}
SCALED = {"B": {"CD20": (2, INF), "CD3": (-INF, 1)}, "T": {"CD20": (-INF, 2), "CD3": (1, INF)}}
PHOSPHO = ("pS6", "pErk", "pPlcg2", "pBtk", "pNFkB", "pp38")
TRIALS = [
    ("activation", [f"Activation_{n}" for n in ("01", "09", "17")], MOUSE, ACTIVATED),
    ("activation", [f"Activation_{n}" for n in ("23", "24", "31")], MOUSE, ACTIVATED),
    ("bcrxl", [f"PBMC_patient{n}_Ref" for n in (1, 2, 3)], BLOOD, dict.fromkeys(PHOSPHO, 30)),
    ("signalling", ["unstimulated"], SCALED, dict.fromkeys(PHOSPHO, 2.5)),
]
"""A cohort, its gated samples, their gates, and the thresholds below the last two of those."""


def row(
    name: str, gated: Sequence[str], gates: Mapping[str, Bounds], thresholds: Mapping[str, float]
) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        for file in cohort_folder(name).glob("*.fcs"):
            shutil.copy(file, folder)
        study = Study.open(folder, **({"transform": "none"} if name == "signalling" else {}))
        for gate, bounds in gates.items():
            study.edit(gate, gated, bounds=bounds)
        below = {f"{p}/{m}+": (m, at) for p in list(gates)[-2:] for m, at in thresholds.items()}
        for gate, (marker, at) in below.items():
            study.edit(gate, gated, bounds={marker: (at, INF)})
        adapted, fixed = (
            study.apply(method=method)
            .set_index(["population", "sample"])
            .loc[list(below), "percent_of_parent"]
            for method in ("auto", "copy")
        )
    gaps = (adapted - fixed).abs()
    worst = f"{gaps.max():.1f} ({gaps.idxmax()[0]})"
    span = f"{fixed.min():.0f} to {fixed.max():.0f}%"
    return [name, ", ".join(gated), len(gaps), span, f"{gaps.mean():.2f}", worst, (gaps > 2).sum()]


if __name__ == "__main__":
    header = ["Cohort", "Drawn on", "Gates", "Fixed", "Mean gap", "Largest", "Over 2 points"]
    print_table(header, (row(*trial) for trial in TRIALS))
