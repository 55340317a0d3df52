"""The public workspaces for the benchmarks of adapting and repairing, and how gates are scored."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from gatescope.core.arrays import Bools
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.editing.trial import preview_members

STUDIES = {
    "hipc": ("workspaces/hipc", {"transform": "none"}),
    "tissues": ("workspaces/tissues", {}),
    "infants": ("workspaces/infants", {"workspace": "FlowJoWSP_OpenedCopy.wsp"}),
    "activation": ("cohorts/activation", {}),
    "hipc labels": ("cohorts/hipc", {"transform": "none"}),
    "cytof": ("cohorts/cytof", {"transform": "asinh:5"}),
}
FEWEST_EVENTS = 20
"""A gate or a parent with fewer events has no meaningful F1 or percentage."""


def open_cohort(name: str, stores: Path) -> Cohort:
    """One of `STUDIES`. Their samples are small enough for a preview to hold every event."""
    if not os.environ.get("GATESCOPE_DATA"):
        sys.exit("Set GATESCOPE_DATA to the folder of public data.")
    folder, options = STUDIES[name]
    request = Request(Path(os.environ["GATESCOPE_DATA"]) / folder, stores / name, options)
    return Cohort.of(StudyFolder(request, memory_bytes=1 << 30).snapshot())


def f1(found: Bools, true: Bools) -> float:
    return 2 * np.count_nonzero(found & true) / max(int(found.sum() + true.sum()), 1)


def gate_errors(
    cohort: Cohort, sample: str, found: Mapping[str, Bools]
) -> dict[str, tuple[float, float]]:
    """F1 and the error in points of the parent, for each manual gate that was also proposed.

    In hipc only the ten child gates count: its two parents are far apart, and hold all events.
    """
    errors, counts = {}, cohort.gating.counts(sample)
    for gate in counts.keys() & found.keys():
        parent = cohort.index.parents[gate]
        while parent and not (parent in counts and parent in found):
            parent = cohort.index.parents[parent]
        true, above = (preview_members(cohort, sample, name) for name in (gate, parent))
        if above.sum() < FEWEST_EVENTS or (parent is None and cohort.data.folder.name == "hipc"):
            continue
        share = found[gate].sum() / max(found[parent].sum() if parent else len(true), 1)
        agreement = f1(found[gate], true) if true.sum() >= FEWEST_EVENTS else np.nan
        errors[gate] = agreement, 100 * abs(share - true.sum() / above.sum())
    return errors
