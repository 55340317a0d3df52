"""The public cohorts ``hipc`` and ``cytof`` as scaled arrays, for the benchmarks."""

import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gatescope.core.arrays import Floats, Ints
from gatescope.core.cytometry.names import UNGATED
from gatescope.core.study.cohort import Cohort
from gatescope.core.study.loading.folder import Request, StudyFolder

TRANSFORMS = {"hipc": "none", "cytof": "asinh:5"}


@dataclass(frozen=True)
class PublicCohort:
    """Each sample's scaled events, and its labels as positions in ``populations``.

    ``ungated`` is the last population, where there are such events. The sheet is indexed by
    sample, in the order of ``samples``.
    """

    name: str
    samples: tuple[str, ...]
    markers: tuple[str, ...]
    populations: tuple[str, ...]
    events: tuple[Floats, ...]
    labels: tuple[Ints, ...]
    sheet: pd.DataFrame

    def proportions(self, sample: int) -> Floats:
        """The manual gates' share of each population."""
        labels = self.labels[sample]
        return np.bincount(labels, minlength=len(self.populations)) / len(labels)


def cohort_folder(name: str) -> Path:
    """Where GATESCOPE_DATA keeps a cohort."""
    if not os.environ.get("GATESCOPE_DATA"):
        sys.exit("Set GATESCOPE_DATA to the folder of public data.")
    return Path(os.environ["GATESCOPE_DATA"]) / "cohorts" / name


def load_cohort(name: str) -> PublicCohort:
    """``hipc`` or ``cytof``, read, transformed and scaled as gatescope does it."""
    with tempfile.TemporaryDirectory() as store:
        options = {"transform": TRANSFORMS[name]}
        cohort = Cohort.of(
            StudyFolder(Request(cohort_folder(name), Path(store), options)).snapshot()
        )
        samples = tuple(pd.read_csv(cohort_folder(name) / "samples.csv")["sample"])
        # These samples are small enough for a preview to hold all their events.
        events = tuple(cohort.pipeline.preview(sample).events for sample in samples)
        names = [
            np.array([*cohort.populations, UNGATED])[cohort.pipeline.labels(s)] for s in samples
        ]
        sheet = cohort.sheet.loc[list(samples)].rename_axis("sample")
    met = np.unique(np.concatenate(names)).tolist()
    populations = sorted(met, key=lambda population: population == UNGATED)
    return PublicCohort(
        name=name,
        samples=samples,
        markers=tuple(cohort.markers),
        populations=tuple(populations),
        events=events,
        labels=tuple(pd.Index(populations).get_indexer(column) for column in names),
        sheet=sheet,
    )
