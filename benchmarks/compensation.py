"""The matrix and the spectra from single stains, and the pairs that look wrongly compensated.

Run with GATESCOPE_DATA naming the folder of public data.
"""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from gatescope.core import InputError, Study
from gatescope.core.arrays import Floats
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.compensations import compensated_once
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.cohort.loading.probe import Probes
from gatescope.core.cohort.loading.sample import Sample
from gatescope.core.compensation.tables import compensated_markers
from gatescope.core.cytometry.non_negative import non_negative_amounts
from gatescope.core.cytometry.spectra import similarity
from gatescope.core.cytometry.spillover import Tube, dye_spillover, residual_spillover
from gatescope.core.formats.event_table import open_event_table
from gatescope.core.formats.fcs import open_fcs, spillover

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


def spectra(place: Path) -> None:
    """Ours beside the published ones, also without unstained tubes; and each dye left out."""
    folder, store = DATA / "spectral/study", place / "spectral"
    published = pd.read_csv(folder.parent / "published_spectra.csv", index_col=0)
    published = published.rename(index={"Autofluo": "Autofluorescence"})
    shutil.copytree(folder, place / "stained", ignore=shutil.ignore_patterns("*unstained*"))
    study = Study.open(folder, store=store)
    whole, alone = (
        study.compensation(controls=own, show="spectra").set_index("dye")[published.columns]
        for own in (folder, place / "stained")
    )
    alone = alone.rename(index=lambda dye: dye.removeprefix("Dead_"))
    print("| Dye | Cosine | Without unstained tubes | Noticed if left out |")
    for dye, row in published.iterrows():
        cosines = [
            f"{similarity(np.array([row, ours.loc[dye]]))[0, 1]:.5f}" if dye in ours.index else ""
            for ours in (whole, alone)
        ]
        published.drop(dye).to_csv(place / "fewer.csv")
        notes = " ".join(study.compensation(matrix=place / "fewer.csv").attrs["notes"])
        print("|", dye, "|", " | ".join(cosines), "|", "do not explain" in notes, "|")


def ions() -> None:
    """Non-negative least squares beside SciPy's, on simulated counts of 50 metals."""
    rng, size, events, compared = np.random.default_rng(0), 50, 1_000_000, 20_000
    spills = {-1: 0.005, 1: 0.03, 2: 0.005, 16: 0.02}
    matrix = np.eye(size) + sum(share * np.eye(size, k=step) for step, share in spills.items())
    amounts = rng.lognormal(3.5, 1.5, (events, size)) * (rng.random((events, size)) < 0.4)
    counts = rng.poisson(amounts @ matrix).astype(np.float32)
    non_negative_amounts(counts[:1], matrix)
    start = time.process_time()
    ours = non_negative_amounts(counts, matrix)
    middle = time.process_time()
    theirs = [nnls(matrix.T, event)[0] for event in counts[:compared]]
    ratio = (time.process_time() - middle) / compared / ((middle - start) / events)
    gap = np.abs(ours[:compared] - theirs).max()
    print(f"A million events in {middle - start:.1f} s, {ratio:.0f} times SciPy; gap {gap:.1g}")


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


def compensated_already(store: str) -> None:
    """Judge every real file that has a matrix: as it is, and with that matrix applied."""
    studies = [(path.parent, path.name) for path in sorted(DATA.glob("workspaces/**/*.*"))]
    studies = [one for one in studies if one[1].endswith((".wsp", "PE_2.xml", "Analysis.xml"))]
    studies += [(folder, "none") for folder in sorted(DATA.glob("[acfs]*/")) if folder.is_dir()]
    found: dict[object, tuple[str, bool, bool]] = {}
    for folder, workspace in studies:
        with suppress(InputError):
            request = Request(folder, Path(tempfile.mkdtemp(dir=store)), {"workspace": workspace})
            for sample in StudyFolder(request).snapshot().inventory.samples.values():
                if (matrix := sample.compensation) or sample.looks_compensated:
                    again = bool(matrix) and _judged_after_compensating(sample)
                    place = str(sample.source.path.parent.relative_to(DATA))
                    found[sample.source.path, matrix] = place, sample.looks_compensated, again
    table = pd.DataFrame(found.values(), columns=["folder", "as it is", "compensated"])
    print(table.assign(files=1).groupby("folder").sum())


def _judged_after_compensating(sample: Sample) -> bool:
    source, names = sample.source, [channel.name for channel in sample.source.channels]
    with tempfile.TemporaryDirectory() as folder:
        events = sample.compensated(source.read(0, 200_000))
        pd.DataFrame(events, columns=names).to_parquet(path := Path(folder, "a.parquet"))
        copy = replace(sample, source=open_event_table(path), gates=None, matrix_source="")
        probes = Probes(StudyFolder(Request(Path(folder))).store.cache)
        return compensated_once({copy.name: copy}, probes)[copy.name].looks_compensated


def main() -> None:
    """Print the tables of docs/benchmarks/compensation.md."""
    with tempfile.TemporaryDirectory() as store:
        single_stains(store)
        spectra(Path(store))
        ions()
        compensated_already(store)
    print("| Cohort |", " | ".join(f"{error:+.0%}" for error in ERRORS), "| Untouched |")
    for folder in COHORTS:
        with tempfile.TemporaryDirectory() as store:
            planted_errors(folder, store)


if __name__ == "__main__":
    main()
