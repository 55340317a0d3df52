"""The public cohorts ``hipc`` and ``cytof`` as scaled arrays, for the benchmarks."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import flowio
import numpy as np
import pandas as pd

from gatescope.core.arrays import Floats, Ints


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
    """``hipc`` or ``cytof``, transformed, with the 0.5th to 99.5th percentiles spanning 0 to 1."""
    folder = cohort_folder(name)
    sheet = pd.read_csv(folder / "samples.csv", dtype=str, index_col="sample")
    files = [flowio.FlowData(str(folder / f"{sample}.fcs")) for sample in sheet.index]
    events = [file.as_array() for file in files]
    if name == "cytof":
        events = [np.arcsinh(values / 5) for values in events]
    low, high = np.percentile(np.vstack(events), [0.5, 99.5], axis=0)
    names = [pd.read_csv(folder / f"{sample}.labels.csv")["label"] for sample in sheet.index]
    populations = sorted(pd.concat(names).unique(), key=lambda name: (name == "ungated", name))
    return PublicCohort(
        name=name,
        samples=tuple(sheet.index),
        markers=tuple(
            label or channel
            for channel, label in zip(files[0].pnn_labels, files[0].pns_labels, strict=True)
        ),
        populations=tuple(populations),
        events=tuple(((values - low) / (high - low)).astype(np.float32) for values in events),
        labels=tuple(pd.Index(populations).get_indexer(column) for column in names),
        sheet=sheet,
    )
