"""The transfer in a cohort: its references, and what they say about each sample.

A reference's model is kept under its own events and gates alone, and a sample's result under the
few references that it uses. So one more sample, or one more verdict, leaves most results standing.
"""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Bools, Floats
from ..cohort import Cohort, Pending, Task, found_patients, known_columns, sheet_columns
from ..column_roles import is_batch
from ..embedding import choose_backend
from ..sampling.landmarks import Landmarks
from ..store.cache import Result, digest
from ..store.records import Record, from_result, to_result
from .alignment import Tally, Target
from .ensemble import ReferenceEnsemble
from .estimate import Estimate, estimate_proportions
from .landmarks import run_landmarks
from .model import Transfer
from .parameters import Parameters
from .reference import (
    UNGATED,
    Reference,
    ReferenceModel,
    fit_reference,
    label_table,
    marker_quantiles,
)
from .samples import GatedSample, GateHierarchy, thin

_LEARNING, _LANDMARKS = "Learning how each sample was gated", "Choosing events to label"


@dataclass(frozen=True)
class SampleLabels:
    """What the references say about a sample's landmarks.

    Attributes
    ----------
    labels, familiar
        As in `Probabilities`.
    least_shares
        Each label's smallest share among the voters that have it.
    estimate, nearest
        The weighted sums of ``labels``, and the name of the nearest reference.
    """

    labels: Floats
    familiar: Bools
    least_shares: Floats
    estimate: Estimate
    nearest: str


def sample_transfer(
    cohort: Cohort,
    sample: str,
    references: Collection[str] | None = None,
    *,
    hold_out: str | None = None,
    validate: bool = True,
) -> Transfer:
    """The transfer for one sample, which labels any of its scaled events.

    It never sees the sample's own gates, unless the sample is among ``references``. Fitting takes
    some tenths of a second, so keep what is derived from it under `transfer_key`.

    Parameters
    ----------
    references
        The samples to learn from; by default all the cohort's references but this one.
    hold_out
        A column of the sheet to treat as a patient or batch, besides those named like one.
    validate
        Let held-out references choose the blend. The first time, that takes some seconds.
    """
    ensemble, landmarks = reference_ensemble(cohort, hold_out), sample_landmarks(cohort, sample)
    key = digest(cohort.pipeline.events_key(sample), ensemble.parameters)
    return ensemble.fit(
        Target(key, landmarks.points, landmarks.weights, ensemble.parameters),
        hidden=_hidden(cohort, sample, references),
        groups=groups_of(cohort, sample, hold_out),
        validate=validate,
    )


def transfer_key(
    cohort: Cohort,
    sample: str,
    references: Collection[str] | None = None,
    *,
    hold_out: str | None = None,
    validate: bool = True,
) -> str:
    """Changes exactly when `sample_transfer` does, and fits nothing."""
    ensemble, hidden = reference_ensemble(cohort, hold_out), _hidden(cohort, sample, references)
    task = landmarks_task(cohort, sample)
    load = partial(cohort.results.load, _LANDMARKS, run_landmarks, sample, task, ("quantiles",))
    quantiles = cohort.results.memory.get((task.entry, "quantiles"), load)["quantiles"]
    near = [ensemble.references[place] for place in ensemble.candidates(quantiles, hidden)]
    held_out = [ensemble.references[place] for place in ensemble.held_out(hidden) if validate]
    return digest(
        task.entry.path.name,
        [one.key for one in near],
        [(one.key, one.groups) for one in held_out],
        groups_of(cohort, sample, hold_out) if validate else None,
    )


def sample_labels(
    cohort: Cohort,
    sample: str,
    references: Collection[str] | None = None,
    *,
    hold_out: str | None = None,
) -> SampleLabels:
    """The one result that a sample's proportions and its tree's make-up are both sums of."""

    def label() -> Result:
        transfer = sample_transfer(cohort, sample, references, hold_out=hold_out)
        landmarks = sample_landmarks(cohort, sample)
        total = cohort.gating.summaries[sample].n_events
        found = transfer.probabilities(landmarks.points, choose_backend(cohort.data.device))
        estimate = estimate_proportions(transfer, found, landmarks.weights, total=total)
        nearest = transfer.references[0].name
        return to_result(
            SampleLabels(found.labels, found.familiar, transfer.least_shares, estimate, nearest)
        )

    key = transfer_key(cohort, sample, references, hold_out=hold_out)
    result = cohort.results.cached("labels", key, label, stage="Labelling the events")
    return from_result(SampleLabels, result)


def landmarks_task(cohort: Cohort, sample: str) -> Task:
    """The pass of `run_landmarks`."""
    pipeline, seed = cohort.pipeline, cohort.settings.seed
    entry = cohort.results.cache.entry("landmarks", (pipeline.events_key(sample), seed))
    arguments = (pipeline.reader(sample), pipeline.space, seed, entry)
    return Task(entry, arguments, cohort.gating.summaries[sample].n_events)


def choose_all_landmarks(cohort: Cohort, samples: Collection[str]) -> None:
    """See to it that the samples have their landmarks; on a cluster, all at once."""
    tasks = {sample: landmarks_task(cohort, sample) for sample in samples}
    cohort.results.ensure(_LANDMARKS, run_landmarks, tasks)


def sample_landmarks(cohort: Cohort, sample: str) -> Landmarks:
    """Up to 30,000 weighted events that stand for the sample, chosen without regard to gates."""
    task = landmarks_task(cohort, sample)
    load = partial(cohort.results.load, _LANDMARKS, run_landmarks, sample, task)
    return from_result(Landmarks, cohort.results.memory.get(task.entry, load))


def reference_ensemble(cohort: Cohort, hold_out: str | None = None) -> ReferenceEnsemble:
    """The cohort's references, in order, with all its gates and populations as columns."""

    def assemble() -> ReferenceEnsemble:
        index, results = cohort.index, cohort.results
        places = {gate: place for place, gate in enumerate(cohort.gates)}
        parents = np.array([places.get(index.parents[gate] or "", -1) for gate in places], int)
        made = results.for_each(cohort.references, partial(_reference, cohort), stage=_LEARNING)
        return ReferenceEnsemble(
            references=list(made.values()),
            hierarchy=GateHierarchy(tuple(index.short[gate] for gate in places), parents),
            parameters=Parameters(seed=cohort.settings.seed),
            remember=results.memory.get,
            store=partial(kept, cohort, Tally),
            progress=lambda done: results.report("Measuring the error", fraction=done),
        )

    def grouped() -> ReferenceEnsemble:
        plain = cohort.results.memo("ensemble", assemble)
        references = [
            replace(one, groups=groups_of(cohort, one.name, hold_out)) for one in plain.references
        ]
        return replace(plain, references=references)

    return cohort.results.memo(("ensemble", hold_out), grouped)


def kept(cohort: Cohort, kind: type[Record], key: Hashable, make: Callable[[], Record]) -> Record:
    """A record from the store, or else made and stored. It reports nothing, so threads may ask."""
    results = cohort.results
    entry = results.cache.entry(kind.__name__.lower(), key)

    def fetch() -> Record:
        if saved := entry.load():
            return from_result(kind, saved)
        if not results.compute:
            raise Pending(stage=_LEARNING)
        entry.save(to_result(record := make()))
        return record

    return results.memory.get(entry, fetch)


def taught(cohort: Cohort, sample: str) -> Bools:
    """For each label, whether the sample shows what its cells look like."""
    return _known(cohort, sample) & (cohort.gating.label_counts(sample) > 0)


def known_populations(cohort: Cohort, sample: str) -> list[int]:
    """The places of the populations that are `taught`."""

    def find() -> list[int]:
        return np.flatnonzero(taught(cohort, sample)[:UNGATED]).tolist()

    return cohort.results.memo(("known populations", sample), find)


def hold_out_columns(cohort: Cohort) -> list[str]:
    """The sheet's columns that name patients or batches."""
    patients = found_patients(cohort)
    return [one.name for one in sheet_columns(cohort) if is_batch(one.name) or one == patients]


def groups_of(cohort: Cohort, sample: str, hold_out: str | None = None) -> dict[str, str]:
    """The sample's patient, batch and the like, and its value in the column ``hold_out``."""
    columns = [*hold_out_columns(cohort), *([hold_out] if hold_out else [])]
    known, row = known_columns(cohort), cohort.samples.index(sample)
    return {column: known[column].values[row] for column in columns}


def _hidden(cohort: Cohort, sample: str, references: Collection[str] | None) -> set[int]:
    used = set(cohort.references) - {sample} if references is None else set(references)
    return {place for place, name in enumerate(cohort.references) if name not in used}


def _known(cohort: Cohort, sample: str) -> Bools:
    unknown = cohort.gating.unknown_populations(sample)
    return np.array([*(name not in unknown for name in cohort.populations), True, True])


def _reference(cohort: Cohort, sample: str) -> Reference:
    gating, parameters = cohort.gating, Parameters(seed=cohort.settings.seed)
    summary, own = gating.summaries[sample], (cohort.pipeline.sample_key(sample), parameters)
    columns = np.array([cohort.index.columns[sample].get(gate, -1) for gate in cohort.gates], int)
    members, drawn = summary.members[:, columns] & (columns >= 0), columns >= 0
    sound = [(sample, gate) not in gating.excluded for gate in cohort.gates]
    valid = np.concatenate([drawn & sound, _known(cohort, sample)])
    table = label_table(members, gating.stratum_labels(sample), valid)

    def subsample() -> GatedSample:
        preview, every = cohort.pipeline.preview(sample), np.ones(len(summary.paths), bool)
        whole = GatedSample(preview.events, preview.weights, preview.strata, summary.members, every)
        return thin(whole, parameters)

    def describe() -> Result:
        return {"quantiles": marker_quantiles(thinned().events, thinned().weights)}

    thinned = partial(kept, cohort, GatedSample, own, subsample)
    return Reference(
        name=sample,
        key=digest(sample, own, table, valid, cohort.index.parents),
        table=table,
        sizes=summary.stratum_counts.astype(float),
        drawn=drawn,
        valid=valid,
        quantiles=cohort.results.cached("deciles", own, describe, stage=_LEARNING)["quantiles"],
        sample=lambda: replace(thinned(), members=members, drawn=drawn),
        model=partial(
            kept, cohort, ReferenceModel, own, lambda: fit_reference(thinned(), parameters)
        ),
    )
