"""Small simulated studies whose populations are known event by event."""

import flowio
import numpy as np

from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder

MARKERS = ("CD3", "CD19", "CD56", "CD38")
CENTRES = {
    "T": (0.8, 0.2, 0.2, 0.3),
    "B": (0.2, 0.8, 0.2, 0.3),
    "NK": (0.2, 0.2, 0.8, 0.3),
    "ungated": (0.2, 0.2, 0.2, 0.8),
}
SHARES = (0.5, 0.2, 0.05, 0.25)


def blobs(seed, *, n=1500, shares=SHARES, shift=0.0):
    """Events, and each one's position in CENTRES."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(len(shares), n, p=np.divide(shares, sum(shares)))
    events = np.array(list(CENTRES.values()))[kinds] + rng.normal(0, 0.04, (n, 4)) + shift
    return events.astype(np.float32), kinds


def write_sample(folder, name, events, kinds=None):
    with (folder / f"{name}.fcs").open("wb") as file:
        flowio.create_fcs(file, events.ravel().tolist(), list(MARKERS))
    if kinds is not None:
        lines = ["label", *np.array(list(CENTRES))[kinds]]
        (folder / f"{name}.labels.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_study(folder):
    """Gated samples a and b, and a sample `new` without gates whose fourth row is NaN."""
    folder.mkdir()
    for seed, name in enumerate("ab"):
        write_sample(folder, name, *blobs(seed))
    events, kinds = blobs(9, shares=(0.3, 0.4, 0.1, 0.2), shift=0.03)
    events[3], kinds[3] = np.nan, 3
    write_sample(folder, "new", events)
    return np.array(list(CENTRES))[kinds]


def open_cohort(folder, **options):
    request = Request(folder, options={"transform": "none", "sigma": 0.25, **options})
    return Cohort.of(StudyFolder(request).snapshot())
