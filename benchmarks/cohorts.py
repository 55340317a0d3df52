"""The gated public cohorts as scaled arrays, for the benchmarks."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from gatescope.core.arrays import Floats, Ints
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.cytometry.names import UNGATED
from gatescope.core.simulate.demo import write_demo
from gatescope.core.transfer.cohort import reference_ensemble
from gatescope.core.transfer.ensemble import ReferenceEnsemble
from gatescope.core.transfer.parameters import Parameters
from gatescope.core.transfer.reference import reference_of
from gatescope.core.transfer.samples import GatedSample

COHORTS = {
    "hipc": ("cohorts", {"transform": "none"}),
    "cytof": ("cohorts", {"transform": "asinh:5"}),
    "gvhd": ("cohorts", {"transform": "none"}),
    "activation": ("cohorts", {}),
    "tissues": ("workspaces", {}),
    "infants": ("workspaces", {"workspace": "FlowJoWSP_OpenedCopy.wsp"}),
    "signalling": ("cohorts", {"transform": "none"}),
}


@dataclass(frozen=True)
class PublicCohort:
    """Each sample's scaled events and gates, and its labels as positions in ``populations``.

    ``ungated`` is the last population, where there are such events. The sheet is indexed by
    sample, in the order of ``samples``, which is also that of the ``ensemble``.
    """

    name: str
    samples: tuple[str, ...]
    markers: tuple[str, ...]
    populations: tuple[str, ...]
    gated: tuple[GatedSample, ...]
    labels: tuple[Ints, ...]
    sheet: pd.DataFrame
    ensemble: ReferenceEnsemble
    population_gates: Ints

    @property
    def events(self) -> tuple[Floats, ...]:
        return tuple(sample.events for sample in self.gated)

    def proportions(self, sample: int) -> Floats:
        """The manual gates' share of each population."""
        labels = self.labels[sample]
        return np.bincount(labels, minlength=len(self.populations)) / len(labels)


def cohort_folder(name: str) -> Path:
    """Where GATESCOPE_DATA keeps a cohort."""
    if not os.environ.get("GATESCOPE_DATA"):
        sys.exit("Set GATESCOPE_DATA to the folder of public data.")
    kind = COHORTS[name][0] if name in COHORTS else "cohorts"
    return Path(os.environ["GATESCOPE_DATA"]) / kind / name


@contextmanager
def open_study(name: str) -> Iterator[Cohort]:
    """One of `COHORTS`, or ``demo``: the simulated demo without its faults."""
    with tempfile.TemporaryDirectory() as scratch:
        if name == "demo":
            request = Request(write_demo(Path(scratch), faults=False).resolve())
        else:
            request = Request(cohort_folder(name), Path(scratch), COHORTS[name][1])
        yield Cohort.of(StudyFolder(request).snapshot())


def load_cohort(name: str, *, seed: int = 0) -> PublicCohort:
    """A study read, transformed and scaled as gatescope does it."""
    with open_study(name) as study:
        return in_memory(name, study, seed=seed)


def in_memory(name: str, cohort: Cohort, *, seed: int = 0) -> PublicCohort:
    """The gated samples of a study that is small enough for its previews to hold all events."""
    stored, parameters = reference_ensemble(cohort), Parameters(seed=seed)
    gated, references, n_gates = [], [], len(cohort.gates)
    for one in stored.references:
        preview, labels = cohort.pipeline.preview(one.name), one.table[:, n_gates:].argmax(axis=1)
        own = replace(one.sample(), events=preview.events, weights=preview.weights)
        gated.append(replace(own, strata=preview.strata))
        given = {"labels": labels, "known": one.valid[n_gates:-2], "groups": one.groups}
        references.append(reference_of(gated[-1], parameters, name=one.name, **given))
    labels = tuple(cohort.pipeline.labels(sample) for sample in cohort.references)
    ungated = any((own == len(cohort.populations)).any() for own in labels)
    return PublicCohort(
        name=name,
        samples=cohort.references,
        markers=cohort.markers,
        populations=(*cohort.populations, *[UNGATED] * ungated),
        gated=tuple(gated),
        labels=labels,
        sheet=cohort.sheet.loc[list(cohort.references)].rename_axis("sample"),
        ensemble=ReferenceEnsemble(references, stored.hierarchy, parameters),
        population_gates=np.array([cohort.gates.index(gate) for gate in cohort.populations]),
    )
