"""The cohort's samples in the form that the review compares, cached one by one."""

from collections.abc import Sequence
from dataclasses import fields
from typing import TypeVar

import numpy as np

from ..arrays import Bools
from ..review.hierarchy import Hierarchy
from ..review.imitation import Imitation
from ..review.opinions import GatedCohort
from ..review.portraits import Portrait, portray
from ..review.samples import GatedSample, thin
from .cache import Result
from .cohort import Cohort
from .results import Pending, Progress

Record = TypeVar("Record", GatedSample, Portrait, Imitation)


def gated_cohort(cohort: Cohort) -> GatedCohort:
    """The samples that have gates, in the order of ``cohort.gated`` and ``cohort.gates``."""
    portraits = []
    for done, sample in enumerate(cohort.gated):
        stored = _stored(cohort, sample, done / len(cohort.gated))
        portraits.append(_record(Portrait, {**stored, "imitation": _record(Imitation, stored)}))
    return GatedCohort(
        portraits=portraits,
        events=lambda position: thinned(cohort, cohort.gated[position]),
        hierarchy=hierarchy(cohort),
        markers=cohort.markers,
        opinions={},
    )


def hierarchy(cohort: Cohort) -> Hierarchy:
    """How the cohort's gates nest."""
    return Hierarchy.from_paths(list(cohort.index.paths.values()))


def thinned(cohort: Cohort, sample: str) -> GatedSample:
    """A few thousand weighted events of a gated sample, rich in each gate and around it."""
    return _record(GatedSample, _stored(cohort, sample, 0))


def rejected_gates(cohort: Cohort, samples: Sequence[str]) -> Bools:
    """Samples x gates: which were rejected, or lie within one that was."""
    marks = [[(sample, gate) in cohort.rejected for gate in cohort.gates] for sample in samples]
    return hierarchy(cohort).with_descendants(np.array(marks))


def samples_key(cohort: Cohort) -> object:
    """Changes with any sample's events or gates, but not with the verdicts."""
    keys = cohort.memo("review", lambda: [(s, cohort.sample_key(s)) for s in cohort.samples])
    return keys, cohort.gates, cohort.settings.seed


def _stored(cohort: Cohort, sample: str, done: float) -> Result:
    results, seed = cohort.results, cohort.settings.seed
    entry = results.cache.entry("portrait", (cohort.sample_key(sample), cohort.gates, seed))
    stored = results.memory.get(entry, entry.load)
    if stored is None:
        if not results.compute:
            raise Pending
        results.progress(Progress("Learning how each sample was gated", sample, done))
        events = thin(_whole(cohort, sample), seed=seed)
        portrait = vars(portray(events, seed=seed)).copy()
        stored = {**vars(events), **vars(portrait.pop("imitation")), **portrait}
        entry.save(stored)
    return stored


def _whole(cohort: Cohort, sample: str) -> GatedSample:
    preview, counts = cohort.preview(sample), cohort.counts(sample)
    drawn = np.array([gate in counts for gate in cohort.gates])
    membership = np.zeros((len(drawn), len(preview.events)), bool)
    membership[drawn] = preview.members
    every_count = np.array([counts.get(gate, 0) for gate in cohort.gates])
    total = round(float(preview.weights.sum()))
    return GatedSample(preview.events, preview.weights, membership, every_count, drawn, total)


def _record(kind: type[Record], stored: Result) -> Record:
    return kind(**{field.name: stored[field.name] for field in fields(kind)})
