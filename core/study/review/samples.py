"""The cohort's samples in the form that the review compares, cached one by one."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TypeVar

import numpy as np

from ...arrays import Bools, Floats
from ...review.hierarchy import Hierarchy
from ...review.imitation import Imitation
from ...review.opinions import GatedCohort
from ...review.portraits import FEWEST_EVENTS, Portrait, portray
from ...review.samples import GatedSample, thin
from ..cohort import Cohort
from ..results import Pending, Progress
from ..storage.cache import Result

Record = TypeVar("Record", GatedSample, Portrait, Imitation)
_MOST_EXAMINED = 20_000


def gated_cohort(cohort: Cohort, samples: Sequence[str]) -> GatedCohort:
    """These gated samples, with all the cohort's gates in their order."""
    portraits = []
    for done, sample in enumerate(samples):
        stored = _stored(cohort, sample, done / len(samples))
        portraits.append(_record(Portrait, {**stored, "imitation": _record(Imitation, stored)}))
    return GatedCohort(
        portraits=portraits,
        events=lambda position: _record(GatedSample, _stored(cohort, samples[position], 0)),
        hierarchy=Hierarchy.from_paths(list(cohort.index.paths.values())),
        markers=cohort.markers,
        opinions={},
    )


def disputed_examples(
    cohort: Cohort, sample: str, gate: str, peers: Sequence[str]
) -> tuple[Floats, Floats]:
    """Some events that these peers would take out of a gate, and some that they would add."""
    gated = gated_cohort(cohort, [*peers, sample])
    gated = replace(gated, events=lambda _: _whole(cohort, sample, most=_MOST_EXAMINED))
    usable = np.array([one.counts >= FEWEST_EVENTS for one in gated.portraits[:-1]])
    dispute = gated.dispute(len(peers), range(len(peers)), usable & ~rejected_gates(cohort, peers))
    column, events = cohort.gates.index(gate), dispute.sample.events
    return events[dispute.disputed.extra[:, column] > 0], events[
        dispute.disputed.lost[:, column] > 0
    ]


def rejected_gates(cohort: Cohort, samples: Sequence[str]) -> Bools:
    """Samples x gates: which were rejected, or lie within one that was."""
    return np.array(
        [[(name, gate) in cohort.gating.excluded for gate in cohort.gates] for name in samples]
    )


def samples_key(cohort: Cohort) -> object:
    """Changes with any sample's events or gates, but not with the verdicts."""
    keys = cohort.results.memo(
        "review", lambda: [(s, cohort.pipeline.sample_key(s)) for s in cohort.samples]
    )
    return keys, cohort.gates, cohort.settings.seed


def _stored(cohort: Cohort, sample: str, done: float) -> Result:
    results, seed = cohort.results, cohort.settings.seed
    entry = results.cache.entry(
        "portrait", (cohort.pipeline.sample_key(sample), cohort.gates, seed)
    )
    stored = results.memory.get(entry, entry.load)
    if stored is None:
        if not results.compute:
            raise Pending
        results.progress(
            Progress("Learning how each sample was gated", sample, done, checkpoint=True)
        )
        events = thin(_whole(cohort, sample), seed=seed)
        portrait = vars(portray(events, seed=seed)).copy()
        stored = {**vars(events), **vars(portrait.pop("imitation")), **portrait}
        entry.save(stored)
    return stored


def _whole(cohort: Cohort, sample: str, *, most: int | None = None) -> GatedSample:
    """The sample's preview, or an even part of it."""
    preview, counts = cohort.pipeline.preview(sample), cohort.gating.counts(sample)
    step = 1 if most is None else -(-len(preview.events) // most)
    drawn = np.array([gate in counts for gate in cohort.gates])
    membership = np.zeros((len(drawn), len(preview.events)), bool)
    membership[drawn] = preview.members
    return GatedSample(
        events=preview.events[::step],
        weights=preview.weights[::step] * step,
        membership=membership[:, ::step],
        counts=np.array([counts.get(gate, 0) for gate in cohort.gates]),
        drawn=drawn,
        total=int(cohort.gating.summaries[sample].stratum_counts.sum()),
    )


def _record(kind: type[Record], stored: Result) -> Record:
    return kind(**{field.name: stored[field.name] for field in fields(kind)})
