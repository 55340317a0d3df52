"""A small synthetic cohort with a hierarchy, in which faults are planted by hand."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gatescope.core.review.check import check_gates
from gatescope.core.store.cache import digest
from gatescope.core.transfer.ensemble import ReferenceEnsemble, in_memory
from gatescope.core.transfer.parameters import Parameters
from gatescope.core.transfer.reference import reference_of
from gatescope.core.transfer.samples import GatedSample, GateHierarchy

MARKERS = ("CD3", "CD4", "CD8", "CD19", "CD45")
PATHS = (("T",), ("T", "CD4"), ("T", "CD8"), ("B",), ("NK",))
T, CD4, CD8, B, NK = range(5)
_KEPT = in_memory()
"""Most tests share most of their samples, and so their models and alignments."""
CENTRES = np.array(
    [
        [0.8, 0.8, 0.2, 0.2, 0.7],
        [0.8, 0.2, 0.8, 0.2, 0.7],
        [0.2, 0.2, 0.2, 0.8, 0.7],
        [0.2, 0.2, 0.5, 0.2, 0.7],
        [0.2, 0.2, 0.2, 0.2, 0.1],
    ]
)


def make_sample(seed, *, shares=(0.3, 0.2, 0.1, 0.1, 0.3), shift=0.0, events=2500):
    """CD4, CD8, B and NK cells and ungated debris, all rightly gated."""
    random = np.random.default_rng(seed)
    kinds = random.choice(5, events, p=np.array(shares) / np.sum(shares))
    centres = CENTRES + random.normal(0, 0.015, CENTRES.shape) + shift
    values = centres[kinds] + random.normal(0, 0.05, (events, len(MARKERS)))
    membership = np.array([kinds < 2, *(kinds == kind for kind in range(4))])
    return GatedSample.from_membership(values.astype(np.float32), membership)


def regated(sample, changes):
    """The sample with some gates' events replaced; children keep within their parent."""
    membership = sample.membership.copy()
    for gate, members in changes.items():
        membership[gate] = members
    membership[[CD4, CD8]] &= membership[T]
    return replace(GatedSample.from_membership(sample.events, membership), drawn=sample.drawn)


def cohort_of(samples, rejected=None, seed=0):
    parameters = Parameters(seed=seed)
    references = []
    for at, sample in enumerate(samples):
        key = digest(sample.events, sample.membership, sample.drawn, at, seed)
        one = _KEPT(key, partial(reference_of, sample, parameters, name=str(at)))
        valid = one.valid & ~np.append(
            np.zeros(5, bool) if rejected is None else rejected[at], [False] * 2
        )
        references.append(replace(one, key=key, valid=valid))
    hierarchy = GateHierarchy(tuple(path[-1] for path in PATHS), np.array([-1, T, T, -1, -1]))
    return ReferenceEnsemble(references, hierarchy, parameters, _KEPT)


def check(samples, *, rejected=None, seed=0, **options):
    """The findings by (sample, gate)."""
    findings = check_gates(
        cohort_of(samples, rejected, seed), MARKERS, samples.__getitem__, **options
    )
    return {(one.sample, one.gate): one for one in findings}


def flagged(findings):
    return {key for key, finding in findings.items() if finding.flagged}


def write_study(folder, samples, sheet=None):
    """Event tables S1, S2, ... labelled with the leaves; a sample without gates has no labels."""
    folder.mkdir(exist_ok=True)
    for number, sample in enumerate(samples, start=1):
        table = pd.DataFrame(sample.events, columns=MARKERS)
        if sample.membership.any():
            table["label"] = "ungated"
            for gate in (CD4, CD8, B, NK):
                table.loc[sample.membership[gate], "label"] = PATHS[gate][-1]
        table.to_csv(folder / f"S{number}.csv", index=False, float_format="%.4f")
    if sheet:
        names = [f"S{number + 1}" for number in range(len(samples))]
        pd.DataFrame({"sample": names, **sheet}).to_csv(folder / "samples.csv", index=False)
    return folder
