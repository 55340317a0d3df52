"""The matrix from single stains, and the pairs that look wrongly compensated.

Run with GATESCOPE_DATA naming the folder of public data.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from gatescope.core import Study
from gatescope.core.arrays import Floats
from gatescope.core.cytometry.residual_spillover import residual_spillover
from gatescope.core.cytometry.single_stains import Tube, dye_spillover
from gatescope.core.formats.fcs import open_fcs, spillover
from gatescope.core.study.cohort import Cohort
from gatescope.core.study.compensation.tables import compensated_markers
from gatescope.core.study.loading.folder import Request, StudyFolder

DATA = Path(os.environ["GATESCOPE_DATA"])
COHORTS = {
    "cohorts/activation": {},
    "workspaces/flowsom": {"workspace": "gating.wsp"},
    "workspaces/tissues": {},
    "workspaces/infants": {"workspace": "FlowJoWSP_OpenedCopy.wsp"},
    "cohorts/batches": {},
}
ERRORS = (-0.2, -0.05, 0.05, 0.2)
SAMPLES, TRIALS, EVENTS = 6, 60, 20_000


def single_stains(store: str) -> None:
    """Ours beside the author's matrix, and beside the one that the instrument's software made."""
    folder = DATA / "controls"
    study = Study.open(DATA / "cohorts/activation", store=store)
    long = study.compensation(controls=folder, show="matrices")
    author = pd.read_csv(folder / "Compensation-Spillover-Matrix.csv", index_col=0)
    names = list(author.columns)
    ours = long.pivot(index="dye", columns="detector", values="spillover").loc[names, names]
    (unstained,) = open_fcs(folder / "Compensation-Unstained.fcs")
    instrument = pd.DataFrame(spillover(unstained)[1], names, names)
    events = pd.DataFrame(unstained.read(0, 10**6), columns=[c.name for c in unstained.channels])
    glow = events[names].quantile(0.99) - events[names].median()
    print("Entries over 0.02 from the author's:", ((ours - author).abs() > 0.02).sum().sum())
    print("| Dye | Ours - author's | Ours - instrument's | Author's - instrument's | r with glow |")
    for dye in (name for name in names if (author.loc[name] != 0).sum() > 1):
        pairs = ((ours, author), (ours, instrument), (author, instrument))
        gaps = [f"{(a - b).loc[dye].abs().max():.3f}" for a, b in pairs]
        likeness = (author - ours).loc[dye].drop(dye).corr(glow)
        print("|", dye, "|", " | ".join(gaps), f"| {likeness:.2f} |")
    planted_dye(events[names].to_numpy(float), events[["FSC-A", "SSC-A"]].to_numpy(float))


def planted_dye(light: Floats, scatter: Floats) -> None:
    """A simulated dye of known spillover, on half of the real unstained events."""
    rng, half = np.random.default_rng(0), len(light) // 2
    truth = np.r_[np.zeros(light.shape[1] - 3), 0.03, 0.11, 1.0]
    unstained = Tube(light[:half], scatter[:half])
    for cells, chance in (("any cells", np.ones(half)), ("granular cells", scatter[half:, 1] ** 2)):
        stained = rng.choice(half, half // 20, replace=False, p=chance / chance.sum())
        own = light[half:].copy()
        own[stained] += rng.lognormal(np.log(5000), 0.5, (len(stained), 1)) * truth
        ours = dye_spillover(Tube(own, scatter[half:]), len(truth) - 1, unstained)
        medians = np.median(own[stained], axis=0) - np.median(unstained.light, axis=0)
        errors = [np.abs(row - truth).max() for row in (ours, medians / medians[-1])]
        print(f"Planted on {cells}: ours {errors[0]:.3f}, plain medians {errors[1]:.3f}")


def planted_errors(folder: str, store: str) -> None:
    """Add a share of one marker to another, and see whether that pair is reported."""
    cohort = Cohort.of(StudyFolder(Request(DATA / folder, Path(store), COHORTS[folder])).snapshot())
    values = [compensated_markers(cohort, name) for name in cohort.samples[:SAMPLES]]
    samples = [np.column_stack(list(own.values()))[:EVENTS] for own in values]
    markers, rng = samples[0].shape[1], np.random.default_rng(0)
    caught = []
    for error in ERRORS:
        hits = 0
        for trial in range(TRIALS):
            pair = samples[trial % len(samples)][:, rng.choice(markers, 2, replace=False)]
            pair[:, 1] += error * pair[:, 0]
            hits += any(r.dye == 0 and r.error * error > 0 for r in residual_spillover(pair))
        caught.append(f"{hits / TRIALS:.0%}")
    untouched = np.mean([len(residual_spillover(events)) for events in samples])
    print(f"| {folder} | {' | '.join(caught)} | {untouched:.1f} of {markers * (markers - 1)} |")


def main() -> None:
    """Print the tables of docs/benchmarks/compensation.md."""
    with tempfile.TemporaryDirectory() as store:
        single_stains(store)
    print("| Cohort |", " | ".join(f"{error:+.0%}" for error in ERRORS), "| Untouched |")
    for folder in COHORTS:
        with tempfile.TemporaryDirectory() as store:
            planted_errors(folder, store)


if __name__ == "__main__":
    main()
